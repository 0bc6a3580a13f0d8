"""Element loops against Python: those that run in vectors, and those that almost do."""

import math
import re

import numpy as np
import pytest

import pir
from executor import Executor

N = 43
X, Y = np.random.default_rng(0).uniform(0.1, 1, (2, N))
M = np.random.default_rng(1).uniform(0.1, 1, (N, N))
KEYS = np.random.default_rng(2).integers(0, 5, N)


def dot(x):
    total = 0.0
    for i in range(N):
        if x[i] > 0.4:
            total += math.sqrt(x[i]) * Y[N - 1 - i]
    return total


def greatest(x):
    top = -1.0
    for i in range(N):
        if x[i] * Y[i] > top:
            top = x[i] * Y[i]
    return top


def stencil(x):
    y = np.zeros(N)
    for i in range(1, N - 2):
        y[i] = x[i - 1] * x[i] - x[i + 2] * x[i + 1]
    return y @ Y


def lattice(x):
    y = x.copy()
    for i in range(N - 1):
        y[i] = math.sin(y[i + 1]) * y[i]
    return y @ Y


def added_then_read(x):
    y, total = x.copy(), 0.0
    for i in range(1, N):
        y[i] += math.exp(x[i])
        total += y[i] * Y[i]
        y[i - 1] += x[i]
    return total + y @ Y


def wrapping(x):
    y = np.zeros(N)
    for i in range(N):
        y[i] = math.exp(x[i - 2] * x[i])
    return y @ Y


def periodic(x):
    long, n, total = np.tile(x, 3), 100 + (x[0] > 2), 0.0
    for i in range(120):
        total += math.sin(long[(i + 7) % n] * i)
    return total


def bins(x):
    counts = np.zeros(5)
    for i in range(N):
        counts[KEYS[i]] += np.exp(x[i])
    return counts @ counts


def rows_of_three(x):
    p = np.outer(x, Y[:3])
    q = np.zeros((N, 3))
    for i in range(N - 1, -1, -1):
        for k in range(3):
            q[i, k] += math.exp(p[i, k] * p[i, 2 - k])
    return (q * M[:, :3]).sum()


def polynomial(x):
    total = 0.0
    for i in range(N):
        value = 0.0
        for j in range(9):
            value = value * x[i] + Y[j]
        total += value
    return total


def left_of_the_sum(x):
    a = np.outer(x, Y)
    for j in range(N):
        for k in range(j):
            a[3, j] -= 0.01 * a[3, k] * M[j, k]
    return a[3] @ Y


def recurrence(x):
    y = x.copy()
    for i in range(1, N):
        y[i] = math.sin(y[i - 1]) * y[i]
    return y @ Y


def reversed_view(x):
    y = x.copy()
    backwards = y[::-1]
    for i in range(N):
        backwards[i] = math.sin(y[i])
    return y @ Y


def same_element(x):
    y = x.copy()
    for i in range(N):
        y[i // 2] = math.sin(x[i])
    return y @ Y


def running_sum(x):
    total, y = 0.0, np.zeros(N)
    for i in range(N):
        total += x[i]
        y[i] = total * total
    return y @ Y


def alternating(x):
    total = 0.0
    for i in range(N):
        total = x[i] * x[i] - total
    return total


def position_of_the_greatest(x):
    top, where = -1.0, 0
    for i in range(N):
        if x[i] > top:
            top, where = x[i], i
    return top * where


def leaving_early(x):
    total = 0.0
    for i in range(N):
        if i > 20 and x[i] > 0.9:
            break
        total += x[i] * x[i]
    return total


VECTORISED = [
    lattice,
    added_then_read,
    dot,
    greatest,
    stencil,
    wrapping,
    periodic,
    bins,
    rows_of_three,
    polynomial,
]
VECTORISED += [left_of_the_sum]
ALMOST = [recurrence, reversed_view, same_element, running_sum, alternating]
ALMOST += [position_of_the_greatest, leaving_early]


@pytest.mark.parametrize("f", VECTORISED + ALMOST)
def test_value_and_gradient_are_pythons(f):
    assert ("vectorised" in pir.explain(f, X)) == (f in VECTORISED)
    assert pir.jit(f)(X) == pytest.approx(f(X), rel=1e-12)
    slope = (f(X + 1e-6 * Y) - f(X - 1e-6 * Y)) / 2e-6
    assert pir.jit(pir.grad(f))(X) @ Y == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize("trip", [1, 19, N])
def test_a_fault_in_a_vector_names_its_line_and_its_trip(trip):
    def roots(x, n):
        y = np.zeros(N)
        for i in range(n):
            y[i] = 1.0
            y[i] += math.sqrt(x[i])
        return y

    assert "vectorised" in pir.explain(roots, X, N)
    compiled, first = pir.jit(roots), roots.__code__.co_firstlineno
    with pytest.raises(ValueError, match=rf":{first + 4}:.*trip {trip}\b"):
        compiled(np.where(np.arange(N) >= trip - 1, -1, X), N)
    with pytest.raises(IndexError, match=rf":{first + 3}:.*trip {N + 1}\b"):
        compiled(X, N + trip)


def test_a_slice_that_waits_for_its_user_still_fails_first():
    def f(n):
        counts, total = np.zeros(N), 0.0
        for j in range(n):
            column = M[:, j]
            counts[j] += 1
            total += column @ Y
        return total, counts

    with pytest.raises(IndexError, match=rf":{f.__code__.co_firstlineno + 3}:.*axis 1"):
        pir.jit(f)(N + 1)


def test_an_array_that_a_loop_updates_keeps_its_other_names():
    def f(x):
        small, old = x[:9].copy(), x.copy()
        before, new = small.copy(), old.copy()
        for i in range(N):
            small[KEYS[i]] += 1
            new[i] = old[N - 1 - i]
        return before, small, old, new

    np.testing.assert_equal(pir.jit(f)(X), f(X))


def recorded_bytes(f, *args):
    sizes = re.findall(r"about ([\d,]+) bytes", pir.explain(pir.grad(f), *args))
    return sum(int(size.replace(",", "")) for size in sizes)


def test_a_gradient_records_neither_counters_nor_reads_of_inputs():
    def convolution(taps, signal):
        total = 0.0
        for i in range(N - 9):
            y = 0.0
            for j in range(9):
                y += taps[j] * signal[i + j]
            total += y * y
        return total

    assert recorded_bytes(convolution, X[:9], Y) == 8 * (N - 9)


def substitution(x):
    y = np.zeros(N)
    for i in range(N):
        rest = x[i]
        for k in range(i):
            rest -= 0.05 * y[k] * y[i - 1 - k]
        if i % 3:
            y[i] = rest
        else:
            y[i] += 2 * rest
    return y @ Y


def test_an_array_that_is_read_often_is_rewound_to_any_order(engine):
    assert recorded_bytes(substitution, X) <= 2 * 8 * N
    slope = pir.jit(pir.grad(substitution), engine=engine)
    curvature = pir.jit(pir.grad(lambda x: pir.grad(substitution)(x) @ Y), engine=engine)(X)
    step = 1e-6 * Y
    assert slope(X) @ Y == pytest.approx((substitution(X + step) - substitution(X - step)) / 2e-6)
    np.testing.assert_allclose(curvature, (slope(X + step) - slope(X - step)) / 2e-6, 1e-6, 1e-8)


def test_a_skipped_loser_still_has_its_second_derivative():
    def nearest(x, weight):
        best = math.inf
        for i in range(5):
            distance = 0.0
            for k in range(N):
                distance += (x[k] - M[i, k]) ** 2
            best = min(best, distance)
        return weight * best

    winner = M[((X - M[:5]) ** 2).sum(1).argmin()]
    np.testing.assert_allclose(pir.jit(pir.grad(nearest))(X, 1.0), 2 * (X - winner))
    mixed = pir.jit(pir.grad(lambda weight: pir.grad(nearest)(X, weight) @ Y))(0.0)
    assert mixed == pytest.approx(2 * (X - winner) @ Y)


def test_products_of_slices_with_computed_bounds():
    def f(m):
        total = 0.0
        for i in range(N + 1):
            total += m[i:, 2] @ m[3, i:] + (m[:i, 1] @ m[:i, i:]).sum()
            total += (m[i:, :i] @ m[0, :i]).sum() + (m[i::-1, :i].T @ m[i::-1, i:]).sum()
            total += (m[i // 2 : i // 2 + 3, :4] @ m[:4, i : i + 2]).sum()
        return total

    assert pir.jit(f)(M) == pytest.approx(f(M), rel=1e-12)


def test_a_shrinking_slice_may_be_written_to():
    def f(x):
        rest, total = x * 2, 0.0
        while len(rest) > 2:
            rest[1] += 0.5 * rest[0]
            total, rest = total + rest[1], rest[1:]
        return total, np.sin(rest)

    for found, wanted in zip(pir.jit(f)(X), f(X), strict=True):
        np.testing.assert_allclose(found, wanted, 1e-12)


def table(x, y):
    out, total, least, seen = np.zeros((len(x), len(y))), 0.0, math.inf, 7
    for i in range(len(x)):
        for j in range(len(y)):
            term = math.sqrt(x[i] + y[j])
            out[i, j] = term
            total += term
            least = min(least, term)
        seen += 2
    return out, total, least, seen


def test_long_loops_share_their_trips_among_threads():
    x, y = np.linspace(3, 1, 1501), np.linspace(0, 1, 1003)
    assert "threaded" in pir.explain(table, x, y)
    compiled, wanted = pir.jit(table), np.sqrt(x[:, None] + y)
    out, *totals = compiled(x, y)
    np.testing.assert_array_equal(out, wanted)
    np.testing.assert_allclose(totals, [wanted.sum(), 1, 7 + 2 * len(x)], 1e-12)
    x[700], x[1400] = -0.001, -5
    y[5] = -2.5
    with pytest.raises(ValueError, match=r"trip 6\b"):
        compiled(x[::-1].copy(), y)


def test_threads_add_to_one_array_through_sums_of_their_own():
    def columns(x, y):
        out = y.copy()
        for i in range(len(x)):
            for j in range(len(y)):
                out[j] += x[i] * y[j]
        return out

    x, y = np.ones(4000), np.arange(2000.0)
    assert "threaded" in pir.explain(columns, x, y)
    np.testing.assert_array_equal(pir.jit(columns)(x, y), 4001 * y)


def test_a_loop_with_very_many_branches_in_a_row():
    b = pir.Builder()

    def trip(y):
        for _ in range(600):
            (y,) = b.branch(y < 5, lambda y=y: [y + 1], lambda y=y: [y])
        return y < 5, y

    b.output("y", b.loop(True, [b.input("x")], trip)[0])
    assert Executor(b.finish(), "interpreter").run({"x": 0.5})["y"] == 5.5
