import numpy as np
import pytest

import pir
from executor import Executor
from pir.ir.attributes import Default
from pir.ir.types import TensorType

PAYLOAD_NAN = np.array(0xFFF8_0000_0000_0123, np.uint64).view(np.float64)
CONSTANTS = [
    *map(np.array, [0.1 + 0.2, 5e-324, -0.0, np.inf, -np.inf, np.nan, 2**63 - 1, -(2**63), True]),
    PAYLOAD_NAN,
    np.zeros((0, 3)),
    np.array([[1e22, 1e-7], [3.0, -1.7976931348623157e308]]),
    np.array([0.1, 1e-45, 3.4028235e38, -0.0, np.nan], np.float32),
    np.array([0.1, 6e-8, 65504], np.float16),
    np.array([2**64 - 1], np.uint64),
    np.array([[7]], np.int8),
]


def reparsed(program):
    text = str(program)
    again = pir.parse(text)
    assert str(again) == text
    return again


@pytest.mark.parametrize("value", CONSTANTS, ids=lambda x: f"{x.dtype}:{x.tolist()}")
def test_constants_survive_bit_for_bit(value):
    b = pir.Builder()
    b.output("c", b.constant(value))
    found = Executor(reparsed(b.finish()), "interpreter").run()["c"]
    assert (found.dtype, found.shape, found.tobytes()) == (
        value.dtype,
        value.shape,
        value.tobytes(),
    )


@pytest.mark.parametrize("name", ['a "b" \\', "%x -> {y}, // z", "温度\n\t\0\x1b", "\\u{41}", ""])
def test_names_survive(name):
    b = pir.Builder()
    b.output(name, b.input(name))
    program = reparsed(b.finish())
    assert list(program.inputs) == list(program.outputs) == [name]


def power(x):
    return pir.while_loop(lambda y: y < 10, lambda y: y * x, x)


def test_a_printed_gradient_runs_and_can_be_differentiated_again(engine):
    first = reparsed(pir.differentiate(pir.trace(power, 1.5), ["x"]))
    second = reparsed(pir.differentiate(first, ["x"], of="grad_x"))
    assert list(Executor(second, engine).run({"x": 1.5}).values()) == [11.390625, 45.5625, 151.875]


def test_the_shared_example(shared, engine):
    program = reparsed(pir.load(shared / "power.pir"))
    assert Executor(program, engine).run({"x": 1.5}) == {"y": 11.390625, "grad_x": 45.5625}


def test_a_default_survives_printing_and_differentiation(engine):
    b, weights = pir.Builder(), np.array([0.1, -2.5], np.float32)
    type = TensorType(weights.shape, weights.dtype)
    w = b.op("builtin.input", name="w", default=Default(weights), types=[type])
    b.output("y", b.op("tensor.sum", w * w))
    executor = Executor(reparsed(pir.differentiate(reparsed(b.finish()), ["w"])), engine)
    np.testing.assert_array_equal(executor.run()["grad_w"], 2 * weights)
    assert executor.run({"w": [1, 2]})["y"] == 5


def test_types_that_are_left_out_widen_with_the_state(engine):
    program = pir.parse("""{
        (%x) = "builtin.input" () {name:"x"} -> tensor<1xf64>
        (%ten) = "tensor.constant" () {value:10.0}
        (%go) = "tensor.constant" () {value:true}
        (%v) = "cf.while" (cond=%go, inputs=%x) {checkpoints:2} { ^%a
            (%b) = "tensor.concat" (%a, %a)
            (%total) = "tensor.sum" (%b)
            (%again) = "tensor.less" (%total, %ten)
            () = "cf.yield" (%again, %b)
        }
        () = "builtin.output" (%v) {name:"v"}
    }""")
    assert "{checkpoints:2} -> tensor<-1xf64>" in str(program)
    assert Executor(reparsed(program), engine).run({"x": [3]})["v"].tolist() == [3] * 4


def test_regions_with_arguments_of_their_own():
    program = pir.parse("""{
        (%x) = "builtin.input" () {name:"x"} -> tensor<f64>
        (%y) = "cf.custom_jvp" (%x) {name:"f"} -> tensor<f64> {
        ^%a: tensor<f64>
            () = "cf.yield" (%a)
        } else {
        ^%b: tensor<f64>, %t: tensor<f64>
            () = "cf.yield" (%b, %t)
        }
        (%z) = "cf.checkpoint" () -> tensor<f64> { () = "cf.yield" (%y) }
        () = "builtin.output" (%z) {name:"z"}
    }""")
    rule = reparsed(program).block.ops[1].regions[1]
    assert [str(x.type) for x in rule.arguments] == ["tensor<f64>"] * 2
