"""Work that is shared among threads gives what one thread gives, faults included."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pir
import pir.numpy as xp
from executor.native.program import write_program
from pir.passes.pipeline import Options, prepare_for_engine


@pytest.fixture(params=["1", "3"])
def threads(request, monkeypatch):
    monkeypatch.setenv("PIR_NUM_THREADS", request.param)


def uses_threads(function, *args):
    program = prepare_for_engine(pir.trace(function, *args), "native", Options())
    return write_program(program).uses_threads


def decay(x, rates):
    state = pir.while_loop(lambda y: xp.sum(y) > 1, lambda y: y * rates, x * xp.ones(40))
    return xp.sum(state * state)


def test_lanes(threads):
    xs, rates = np.linspace(0.01, 900, 500), np.linspace(0.5, 0.9, 40)
    each = pir.value_and_grad(decay, argnums=(0, 1))
    batched = pir.vmap(each, in_axes=(0, None))
    assert uses_threads(batched, xs, rates)
    values, (by_x, by_rates) = pir.jit(batched)(xs, rates)
    one = pir.jit(each)
    for i in range(0, 500, 7):
        value, gradient = one(xs[i], rates)
        np.testing.assert_allclose([values[i], by_x[i]], [value, gradient[0]], rtol=1e-13)
        np.testing.assert_allclose(by_rates[i], gradient[1], rtol=1e-13)


def test_the_fault_is_that_of_the_first_lane_to_fail(threads):
    def walk(start, table):
        return pir.while_loop(lambda i: i < 999, lambda i: i + table[i], start)

    table, starts = np.ones(999, int), np.zeros(4000, int)
    assert uses_threads(pir.vmap(walk, in_axes=(0, None)), starts, table)
    batched = pir.jit(pir.vmap(walk, in_axes=(0, None)))
    bad = starts.copy()
    bad[[1990, 2010, 3999]] = -5000, -6000, -7000
    with pytest.raises(IndexError, match=r"index -5000 .* \(on trip 1\)"):
        batched(bad, table)
    assert (batched(starts, table) == 999).all()


def test_large_kernels(threads):
    def function(np_, a):
        smooth = np_.tanh(a) + np_.roll(a, 1, 0) * np_.roll(a, -1, 1)
        return smooth, np_.exp(a * 0.5), np_.sum(np_.sin(a), axis=1), np_.max(np_.cos(a), axis=0)

    a = np.random.default_rng(0).normal(size=(701, 503))
    assert uses_threads(lambda a: function(xp, a), a)
    for found, expected in zip(pir.jit(lambda a: function(xp, a))(a), function(np, a), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)


def test_one_function_from_many_threads():
    gradient, rates = pir.jit(pir.grad(decay)), np.linspace(0.9, 0.99, 40)
    xs = np.linspace(1, 1e6, 200)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda x: gradient(x, rates), xs))
    np.testing.assert_array_equal(found, [gradient(x, rates) for x in xs])


@pytest.mark.parametrize("name", ["PIR_NUM_THREADS", "PIR_MEMORY_LIMIT"])
def test_a_setting_that_is_no_number_is_named(name, monkeypatch):
    monkeypatch.setenv(name, "lots")
    with pytest.raises(pir.Error, match=f"{name} .* found '(lots|LOTS)'"):
        pir.jit(xp.exp)(np.zeros(1_000_000))
