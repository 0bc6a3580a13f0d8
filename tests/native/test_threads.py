"""Work that is shared among threads gives what one thread gives, faults included."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pir
import pir.numpy as xp
from executor import Executor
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


def window(rng, size, length, step=1):
    start = int(rng.integers(0, size - (length - 1) * step))
    return slice(start, start + (length - 1) * step + 1, step)


@pytest.mark.parametrize("shape", [(131, 67), (37, 23, 19), (4099, 3), (613, 411)])
def test_updates_of_one_array_keep_their_order(threads, shape):
    rng = np.random.default_rng(len(shape) + shape[0])
    x, y = rng.normal(size=(2, *shape))
    updates = []
    for kind in "+++=+r+=++":
        lengths = [int(rng.integers(1 if kind == "=" else n // 2 + 1, n + 1)) for n in shape]
        updates.append([kind, *(tuple(map(window, [rng] * 3, shape, lengths)) for _ in "xy")])
    updates.insert(2, ["+", *[(slice(1, None, 2),)] * 2])
    updates.insert(7, ["+", (slice(2, None), slice(None, None, -1)), (slice(None, -2),)])

    def function(x, y):
        for _ in range(2):
            for kind, to, source in updates:
                if kind == "=":
                    x[to] = -y[source]
                else:
                    x[to] += 0.5 * (x if kind == "r" else y)[source]

    found, wanted = x.copy(), x.copy()
    pir.jit(function)(found, y)
    function(wanted, y)
    np.testing.assert_array_equal(found, wanted)


def chains(x, factors):
    total = 0.0
    for i in range(len(x)):
        y = x[i]
        for j in range(len(factors)):
            y = np.sin(y) * factors[j]
        total += y
    return total


def test_a_gradient_records_and_replays_on_threads(threads):
    x, factors = np.linspace(0.1, 1, 5003), np.linspace(0.9, 1.4, 37)
    both = pir.grad(lambda x, factors: chains(x, factors) + chains(x[:4001], factors), (0, 1))
    assert pir.explain(both, x, factors).count("threaded") == 4
    by_x, by_factors = pir.jit(both)(x, factors)
    z = x + 1e-30j * (np.arange(38) == 37)[:, None]
    for column in (factors + 1e-30j * np.eye(38, 37)).T:
        z = np.sin(z) * column[:, None]
    slopes = z.imag * 1e30 * (1 + (np.arange(len(x)) < 4001))
    np.testing.assert_allclose(by_x, slopes[37], 1e-11)
    np.testing.assert_allclose(by_factors, slopes[:37].sum(1), 1e-11)


def test_threads_that_take_too_many_records_fail_on_the_trip_that_finds_none(threads):
    b = pir.Builder()
    _, inlet, outlet = b.op("cf.create_stack")
    n, x = b.input("n", dtype="int64"), b.input("x")

    def push(i, y):
        b.op("cf.push", inlet, y)
        return i + 1 < n, i + 1, y + 1

    def pop(i, total):
        y = b.op("cf.pop", outlet)
        return i + 1 < 1_000_000, i + 1, total + b.op("tensor.sqrt", y)

    b.loop(True, [0, x], push)
    b.output("total", b.loop(True, [0, 0.0], pop)[1])
    program = b.finish()
    assert write_program(prepare_for_engine(program, "native", Options())).uses_threads
    executor = Executor(program, "native")
    with pytest.raises(IndexError, match=r"trip 700001\b"):
        executor.run({"n": 700_000, "x": 0.0})
    total = executor.run({"n": 1_000_003, "x": 0.0})["total"]
    np.testing.assert_allclose(total, np.sqrt(np.arange(3, 1_000_003)).sum(), 1e-12)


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
