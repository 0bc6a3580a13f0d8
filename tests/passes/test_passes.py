"""Each pass does its job, and none changes what a program gives or raises."""

from collections import Counter

import numpy as np
import pytest

import pir
import pir.numpy as xp
from executor import Executor
from pir.passes.pipeline import PASSES, optimize


def names(ops):
    return Counter(op.name.partition(".")[2] for op in ops)


def after(name, function, *arguments):
    program = PASSES["dce"](PASSES[name](pir.trace(function, *arguments)))
    pir.verify(program)
    return program


def only_loop(program):
    (loop,) = (op for op in program.block.ops if op.name == "cf.while")
    return loop


def test_constants_and_known_branches_are_folded():
    def f(x):
        return pir.cond(xp.asarray(2.0) * 3 > 5, lambda: x * 1.0 + xp.exp(0.0), lambda: xp.sin(x))

    program = after("fold", f, 1.0)
    assert names(program.block.walk()) == {"input": 1, "constant": 1, "add": 1, "output": 1}
    assert Executor(program, "interpreter").run({"x": 2.0}) == {"out0": 3}


def test_subexpressions_are_merged_but_not_across_branches():
    def f(x):
        inner = pir.cond(x > 0, lambda: xp.sin(x) + xp.cos(x), lambda: xp.cos(x))
        return inner + xp.cos(x)

    found = names(after("cse", lambda x: xp.sin(x) * f(x), 1.0).block.walk())
    assert (found["sin"], found["cos"]) == (1, 3)


def test_dead_state_is_dropped():
    def f(x):
        return pir.while_loop(lambda s: s[0] < 9, lambda s: (s[0] * 2, xp.sin(s[1])), (x, x))[0]

    program = after("dce", f, 1.0)
    assert len(only_loop(program).results) == 1
    assert "sin" not in names(program.block.walk())


def test_invariants_leave_the_loop():
    program = after(
        "licm", lambda x: pir.while_loop(lambda y: y < 9, lambda y: y * xp.exp(x), x), 1.0
    )
    assert names(program.block.ops)["exp"] == 1
    assert "exp" not in names(only_loop(program).walk())


def test_bad_index_that_is_not_reached_raises_nothing(engine):
    def f(v, i, x):
        y = pir.while_loop(lambda y: y < 0, lambda y: y + v[i] + v[7], x)
        return pir.fori_loop(0, 2, lambda _, y: pir.cond(y < 0, lambda: v[i], lambda: y * 2), y)

    value, gradient = pir.jit(pir.value_and_grad(f, 2), engine=engine)(np.ones(3), 5, 1.5)
    assert (value, gradient) == (6, 4)


def test_equal_pushes_and_pops_stay_apart(engine):
    b = pir.Builder()
    x = b.input("x")
    stack, inlet, outlet = b.op("cf.create_stack")
    for value in (x, x * 2, x * 2, x * 3):
        b.op("cf.push", inlet, value, b.op("tensor.sin", x))
    _, first, second = (b.op("cf.pop", outlet)[0] for _ in range(3))
    b.output("sum", first + second)
    b.output("some", b.op("cf.has_elements", stack))
    b.output("last", b.op("cf.pop", outlet)[0])
    b.output("more", b.op("cf.has_elements", stack))
    program = optimize(b.finish())
    assert "sin" not in names(program.block.walk())
    results = Executor(program, engine).run({"x": 1.0})
    assert results == {"sum": 4, "some": True, "last": 1, "more": False}


def test_records_with_no_live_field_still_count(engine):
    b = pir.Builder()
    x = b.input("x")
    stack, inlet, outlet = b.op("cf.create_stack")
    b.op("cf.push", inlet, x)
    b.op("cf.push", inlet, x)
    with b.while_loop(b.op("cf.has_elements", stack), [0]) as loop:
        b.op("cf.pop", outlet)
        loop.next(b.op("cf.has_elements", stack), [loop.state[0] + 1])
    b.output("count", loop.results[0])
    assert Executor(b.finish(), engine).run({"x": 1.0}) == {"count": 2}


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: x / 0.0 - x / -0.0, 1.0),
        (lambda x: x * 0, np.inf),
        (lambda x: 1 / (x + 0.0), -0.0),
        (lambda x: x - x, np.inf),
    ],
)
def test_zeros_and_infinities_are_kept(function, x, engine):
    with np.errstate(all="ignore"):
        np.testing.assert_equal(pir.jit(function, engine=engine)(x), function(np.float64(x)))
