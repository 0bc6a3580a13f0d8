import numpy as np
import pytest

import pir
from executor import Executor

ANSWER = {"y": 11.390625, "grad_x": 45.5625}


def test_differentiate(engine):
    b = pir.Builder()
    x = b.input("x", shape=(), dtype="float64")
    with b.while_loop(x < 10, [x]) as loop:
        after = b.op("tensor.multiply", loop.state[0], x)
        loop.next(after < 10, [after])
    b.output("y", loop.results[0])
    program = b.finish()
    gradient = pir.differentiate(program, wrt=["x"])
    assert Executor(gradient, engine=engine).run({"x": 1.5}) == ANSWER
    assert list(program.outputs) == ["y"]


def by_hand():
    b = pir.Builder()
    x = b.input("x")
    stack, inlet, outlet = b.op("cf.create_stack")
    with b.while_loop(x < 10, [x]) as forward:
        b.op("cf.push", inlet, forward.state[0])
        after = forward.state[0] * x
        forward.next(after < 10, [after])
    with b.while_loop(b.op("cf.has_elements", stack), [1.0, 0.0]) as backward:
        seed, total = backward.state
        saved = b.op("cf.pop", outlet)
        backward.next(b.op("cf.has_elements", stack), [seed * x, total + seed * saved])
    b.output("y", forward.results[0])
    b.output("grad_x", backward.results[0] + backward.results[1])
    return b.finish()


@pytest.mark.parametrize("optimize", [False, True])
def test_stack_ops_by_hand(engine, optimize):
    assert Executor(by_hand(), engine, optimize=optimize).run({"x": 1.5}) == ANSWER


def test_stack_ops_are_differentiated_again_and_again(engine):
    second = pir.differentiate(pir.parse(str(by_hand())), "x", of="grad_x")
    third = pir.differentiate(pir.parse(str(second)), "x", of="grad_x_2")
    results = Executor(third, engine).run({"x": 1.5})
    assert results == {**ANSWER, "grad_x_2": 151.875, "grad_x_3": 405}


def test_record_that_is_never_popped_gets_no_gradient(engine):
    b = pir.Builder()
    x = b.input("x", (-1,))
    _, inlet, outlet = b.op("cf.create_stack")
    b.op("cf.push", inlet, x * 3)
    b.op("cf.push", inlet, x[1:] * x[1:])
    b.output("y", b.op("tensor.sum", b.op("cf.pop", outlet)))
    results = Executor(pir.differentiate(b.finish(), "x"), engine).run({"x": [1.0, 2.0, 5.0]})
    assert results["grad_x"].tolist() == [0, 4, 10]


def test_state_changes_shape(engine):
    b = pir.Builder()
    x = b.input("x", (1,))
    with b.while_loop(True, [x]) as loop:
        longer = b.op("tensor.concat", loop.state[0], loop.state[0][-1:] * 2)
        loop.next(longer[-1] < 8, [longer])
    b.output("y", loop.results[0])
    assert loop.results[0].shape == (-1,)
    assert Executor(b.finish(), engine).run({"x": [1.0]})["y"].tolist() == [1, 2, 4, 8]


def test_updating_a_list_records_only_sizes(engine):
    b = pir.Builder()
    x = b.input("x", (-1,))
    one = b.op("cf.append", b.op("cf.list", types=[pir.ir.types.ListType((x.type,))]), x)
    with b.while_loop(True, [one, 1]) as loop:
        records, n = loop.state
        loop.next(n < 2, [b.op("cf.set", records, 0, b.op("cf.get", records, 0)[1:] * 3), n + 1])
    b.output("y", b.op("tensor.sum", b.op("cf.get", loop.results[0], 0)))
    gradient = pir.differentiate(b.finish(), "x")
    assert Executor(gradient, engine).run({"x": np.ones(4)})["grad_x"].tolist() == [0, 0, 9, 9]
    pushes = [op for op in gradient.block.walk() if op.name == "cf.push"]
    assert {str(value.type) for op in pushes for value in op.operands[1:]} == {"tensor<i64>"}


def test_users_follow_the_program():
    b = pir.Builder()
    x = b.input("x")
    with b.while_loop(x < 1, [x]) as loop:
        loop.next(False, [loop.state[0] + x])
    assert sorted(op.name for op in x.users) == ["cf.while", "tensor.add", "tensor.less"]
