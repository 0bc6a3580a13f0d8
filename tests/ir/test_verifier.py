"""A program that breaks each rule, and the message that it gets."""

import pytest

import pir
from pir.ir.dtypes import FLOAT64
from pir.ir.types import TensorType


def loop(b, condition, state, again, after):
    with b.while_loop(condition, state) as opened:
        opened.next(again, after)


def leaked(b, x):
    with b.while_loop(x < 1, [x]) as opened:
        inner = opened.state[0] + 1
        opened.next(False, [inner])
    b.output("y", inner)


def out_of_order(b, x):
    b.output("y", -x)
    b.root.ops[1:] = b.root.ops[:0:-1]


def retyped(b, x):
    (-x).type = TensorType((2,), FLOAT64)


def unended(b, x):
    with b.while_loop(x < 1, [x]):
        pass


def stack(b, *records):
    handles = b.op("cf.create_stack")
    for record in records:
        b.op("cf.push", handles[1], *record)
    return handles


def late_push(b, x):
    _, inlet, outlet = stack(b)
    b.op("cf.pop", outlet, types=[x.type])
    b.op("cf.push", inlet, x < 1)


FAULTS = {
    "used before it is defined": out_of_order,
    "used outside the region that defines it": leaked,
    "belongs to another program": lambda b, x: b.output("y", pir.Builder().input("z")),
    r"expected results \(tensor<f64>\), found \(tensor<2xf64>\)": retyped,
    "expected 2 operands, found 1": lambda b, x: b.op("tensor.add", x),
    "expected 2 regions, found 0": lambda b, x: b.op("cf.if", x < 1),
    "did you mean 'tensor.sin'": lambda b, x: b.op("tensor.sine", x),
    "unknown attribute 'axes'": lambda b, x: b.op("tensor.sum", x, axes=0),
    "expected an attribute 'axis'": lambda b, x: b.op("tensor.squeeze", x),
    "already an input named 'x'": lambda b, x: b.input("x"),
    "already an output named 'y'": lambda b, x: [b.output("y", x), b.output("y", x)],
    "only as the last op of a region": lambda b, x: b.op("cf.yield", x),
    "at the top level": lambda b, x: b.branch(x < 1, lambda: [b.input("z")], lambda: [x]),
    "to end with `loop.next`": unended,
    "condition of one boolean.*found tensor<f64>": lambda b, x: loop(b, x, [x], False, [x]),
    "condition of one boolean.*tensor<2xb>": lambda b, x: loop(b, True, [x], [True, True], [x]),
    "condition and 1 state value, found 3": lambda b, x: loop(b, True, [x], False, [x, x]),
    "state 0 as tensor<f64>, found tensor<b>": lambda b, x: loop(b, True, [x], False, [x < 1]),
    "second branch to yield": lambda b, x: b.branch(x < 1, lambda: [x], lambda: [x, x]),
    "at least 1, found 0": lambda b, x: b.loop(False, [x], lambda y: [False, y], checkpoints=0),
    r"record of \(tensor<f64>\), like that of": lambda b, x: stack(b, [x], [x < 1]),
    r"record of \(tensor<b>\), as the cf.push": late_push,
    "expected a cf.inlet first, found cf.outlet": lambda b, x: b.op("cf.push", stack(b)[2], x),
    "to be pushed, found cf.stack": lambda b, x: stack(b, stack(b)[:1]),
    "to be an output, found cf.stack": lambda b, x: b.output("y", stack(b)[0]),
    "expected a list, found tensor<f64>": lambda b, x: b.op("cf.open", x),
    "neither true nor false": lambda b, x: bool(x < 1),
}


@pytest.mark.parametrize("message", FAULTS)
def test_fault(message):
    b = pir.Builder()
    with pytest.raises(pir.Error, match=message) as raised:
        FAULTS[message](b, b.input("x"))
        b.finish()
    assert raised.value.location.file == __file__


def test_finished_program_cannot_grow():
    b = pir.Builder()
    x = b.input("x")
    b.finish()
    with pytest.raises(pir.Error, match="is finished"):
        x + 1
