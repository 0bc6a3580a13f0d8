"""Checkpoints change memory, and nothing else."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pir
import pir.numpy as xp
from executor.kernels import registry


@pytest.mark.parametrize("budget", [1, 2, 3, 7])
def test_every_number_of_trips(budget, engine):
    def f(x, n):
        return pir.fori_loop(0, n, lambda i, y: xp.sin(y) + i / 9, x, checkpoints=budget)

    gradient = pir.jit(pir.grad(f), engine=engine)
    y, slope = 0.3, 1.0
    for n in range(30):
        assert_allclose(gradient(0.3, n), slope, rtol=1e-12)
        y, slope = np.sin(y) + n / 9, slope * np.cos(y)


@pytest.mark.parametrize(("budget", "repeats"), [(3, 5), (10, 3), (30, 2)])
def test_repeats_are_as_few_as_the_binomial_bound(budget, repeats, monkeypatch):
    steps = []
    key = registry.KernelKey("tensor.sin", "numpy", np.dtype("float64"))
    monkeypatch.setitem(registry._BINDERS, key, lambda *_: lambda x: steps.append(x) or np.sin(x))
    trips = math.comb(budget + repeats, repeats)
    f = lambda x: pir.fori_loop(0, trips, lambda _, y: xp.sin(y), x, checkpoints=budget)  # noqa: E731
    pir.jit(pir.grad(f), engine="interpreter")(1.0)
    optimal = repeats * trips - math.comb(budget + repeats, repeats - 1)
    assert trips < len(steps) <= optimal + trips


def peak_states(function, x):
    """The interpreter's peak memory for a gradient, in arrays like `x`."""
    gradient = pir.jit(pir.grad(function), engine="interpreter")
    gradient(x)
    tracemalloc.start()
    try:
        gradient(x)
        return tracemalloc.get_traced_memory()[1] / x.nbytes
    finally:
        tracemalloc.stop()


def test_loop_keeps_its_budget():
    def f(budget):
        return lambda x: pir.fori_loop(0, 100, lambda _, y: y * y, x, checkpoints=budget).sum()

    assert peak_states(f(8), np.ones(10_000)) < 8 + 8 < 100 < peak_states(f(None), np.ones(10_000))


def test_function_is_run_again(engine):
    def block(x):
        for _ in range(8):
            x = xp.tanh(x)
        return x

    def f(wrap):
        return lambda x: wrap(block)(wrap(block)(wrap(block)(wrap(block)(x)))).sum()

    x = np.linspace(0, 1, 10_000)
    assert peak_states(f(pir.checkpoint), x) < 20 < 32 < peak_states(f(lambda g: g), x)
    slopes = [pir.jit(pir.grad(f(pir.checkpoint)), engine=engine)(x[:5]), np.ones(5)]
    for _ in range(32):
        x = np.tanh(x)
        slopes[1] *= 1 - x[:5] ** 2
    assert_allclose(*slopes)


def test_outputs_of_a_scan_are_not_kept(engine):
    def f(xs, budget=3):
        _, ys = pir.scan(lambda c, x: (xp.sin(c + x), c * x), 0.5, xs, checkpoints=budget)
        return (ys * ys).sum()

    xs = np.linspace(0, 1, 50)
    ops = pir.trace(pir.grad(f), xs).block.walk()
    assert {x.shape for op in ops if op.name == "cf.append" for x in op.operands[1:]} == {()}
    wanted = pir.jit(pir.grad(lambda xs: f(xs, None)), engine="interpreter")(xs)
    assert_allclose(pir.jit(pir.grad(f), engine=engine)(xs), wanted)


@pytest.mark.parametrize(
    "wrap",
    [
        pir.checkpoint,
        lambda f: lambda y: pir.fori_loop(0, 2, lambda _, y: f(y), y, checkpoints=1),
        lambda f: lambda y: pir.fixed_point(f, y),
    ],
)
def test_element_read_in_a_replay_costs_one_element(wrap):
    def f(v):
        return pir.fori_loop(0, 99, lambda i, y: wrap(lambda y: xp.cos(y) * v[i])(y), 0.5)

    loops = [op for op in pir.trace(pir.grad(f), np.ones(99)).block.ops if op.regions]
    whole = (op for loop in loops for op in loop.walk() if op.results and not op.regions)
    assert {op.name for op in whole if str(op.results[0].type) == "tensor<99xf64>"} == {
        "tensor.index_add"
    }


def test_replay_repeats_no_effect(engine, capsys):
    @pir.checkpoint
    def step(i, y):
        pir.debug.print("{}", i)
        return xp.sin(y)

    pir.jit(pir.grad(lambda x: pir.fori_loop(0, 6, step, x, checkpoints=2)), engine=engine)(1.0)
    assert capsys.readouterr().out.split() == list("012345")


def test_replay_repeats_no_push(engine):
    b = pir.Builder()
    x = b.input("x")
    stack, inlet, outlet = b.op("cf.create_stack")

    def trip(y):
        b.op("cf.push", inlet, y * y)
        return y * x < 10, y * x

    b.loop(x < 10, [x], trip, checkpoints=2)
    with b.while_loop(b.op("cf.has_elements", stack), [0.0]) as loop:
        total = loop.state[0] + b.op("cf.pop", outlet)
        loop.next(b.op("cf.has_elements", stack), [total])
    b.output("sum", loop.results[0])
    gradient = pir.jit(pir.differentiate(b.finish(), "x"), engine=engine)
    assert gradient(2.0) == (4 + 16 + 64, 4 + 32 + 192)


@pytest.mark.parametrize("budget", [0, -1, 2.5, True])
def test_bad_budget(budget):
    with pytest.raises(pir.Error, match=r"test_checkpoints\.py:\d+: expected `checkpoints`"):
        pir.while_loop(lambda y: y < 1, lambda y: y + 1, 0, checkpoints=budget)
