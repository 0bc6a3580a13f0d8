"""Checks do not stop `vmap` from batching, and the error is the one that a loop meets first."""

import itertools
import math

import numpy as np
import pytest

import pir
from executor.native.program import write_program
from pir.passes.pipeline import Options, prepare_for_engine

W = np.random.default_rng(0).normal(size=(4, 4))


def with_math(h):
    y = np.tanh(W @ h)
    return y / math.sqrt(y @ y)


def with_raise(h):
    y = W @ h
    if y[0] > 1e9:
        raise ValueError("too large")
    return W @ y


def with_check_in_loop(h):
    def step(_, h):
        pir.debug.check(h[0] < 1e9, "too large")
        return W @ h

    return pir.fori_loop(0, 3, step, h)


@pytest.mark.parametrize("f", [with_math, with_raise, with_check_in_loop])
def test_products_stay_batched(f, engine):
    def products(function, *shape):
        ops = pir.passes.optimize(pir.trace(function, np.ones(shape))).block.walk()
        taken = (op for op in ops if not (op.block.parent and op.block.parent.name == "cf.if"))
        return {op.result.shape for op in taken if op.name == "tensor.matmul"}

    assert (7, 4) in products(pir.vmap(f), 7, 4)
    assert (14, 4) in products(pir.vmap(pir.vmap(f)), 2, 7, 4)
    hs = np.random.default_rng(1).normal(size=(2, 7, 4))
    found = pir.jit(pir.vmap(pir.vmap(f)), engine=engine)(hs)
    np.testing.assert_allclose(found, [[f(h) for h in row] for row in hs], 1e-12)


def three_checks(x):
    """The second stands in a loop whose trips differ between lanes."""
    if x < 0:
        raise ValueError(f"first {x}")
    y = x
    while y < 10:
        if y == 4:
            raise KeyError(f"second {x}")
        y = y * 2 + 2
    if x > 20:
        raise OverflowError(f"third {x}")
    return y


def two_checks(x):
    if x < 0:
        raise ValueError(f"first {x}")
    if x > 20:
        raise OverflowError(f"second {x}")
    return x


@pytest.mark.parametrize("f", [two_checks, three_checks])
@pytest.mark.parametrize("shape", [(4,), (2, 2)])
def test_the_lowest_lane_fails_first(f, shape, engine):
    mapped = pir.jit(pir.vmap(f if len(shape) == 1 else pir.vmap(f)), engine=engine)
    for xs in itertools.permutations([-1.0, 1.0, 30.0, 3.0]):
        with pytest.raises(Exception) as wanted:
            list(map(f, xs))
        with pytest.raises(wanted.type, match=wanted.value.args[0]):
            mapped(np.reshape(xs, shape))


def test_no_lane_means_no_failure(engine):
    def f(x, limit):
        pir.debug.check(limit > 0, "bad limit")
        return x

    mapped = pir.jit(pir.vmap(f, (0, None)), engine=engine)
    assert mapped(np.ones(0), -1.0).shape == (0,)
    with pytest.raises(AssertionError, match="bad limit"):
        mapped(np.ones(2), -1.0)


def test_lanes_with_checks_run_on_threads_and_the_lowest_fails(monkeypatch):
    monkeypatch.setenv("PIR_NUM_THREADS", "3")

    def settle(x):
        y = x
        while abs(y - 1) > 1e-12:
            pir.debug.check(y > 0, "{:.0f} is negative", y)
            y = math.sqrt(y)
        return y

    xs = np.linspace(2, 9, 30_000)
    program = prepare_for_engine(pir.trace(pir.vmap(settle), xs), "native", Options())
    assert write_program(program).uses_threads
    mapped = pir.jit(pir.vmap(settle))
    np.testing.assert_allclose(mapped(xs), 1, 1e-11)
    for first in (9_990, 10_000, 19_999):
        bad = np.where(np.arange(len(xs)) < first, xs, -np.arange(len(xs)))
        with pytest.raises(AssertionError, match=f" -{first} is negative"):
            mapped(bad)


def test_a_check_stays_although_nothing_reads_its_value(engine):
    def f(x):
        math.sqrt(x)
        return x

    with pytest.raises(ValueError, match="math domain error"):
        pir.jit(pir.grad(f), engine=engine)(-1.0)
