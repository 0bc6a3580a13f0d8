"""`vmap` against a Python loop over the lanes, in NumPy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pir
import pir.numpy as xp
from pir.analysis.lanes import lanes_of

RNG = np.random.default_rng(0)
LANES = 3


def check_every_mapping(function, arguments, engine, oracle=None):
    """Each argument comes with lanes. Map over every choice of them, and share the others."""
    mappings = list(itertools.product([0, None], repeat=len(arguments)))[:-1]

    def given(xs, axes, lane=slice(None)):
        return [x[0] if axis is None else x[lane] for x, axis in zip(xs, axes, strict=True)]

    def mapped(*xs):
        return [pir.vmap(function, axes)(*given(xs, axes)) for axes in mappings]

    for axes, found in zip(mappings, pir.jit(mapped, engine=engine)(*arguments), strict=True):
        wanted = [(oracle or function)(*given(arguments, axes, i)) for i in range(LANES)]
        assert_allclose(found, np.stack(wanted), atol=1e-12, strict=True, err_msg=str(axes))


SHAPES = [(4,), (4, 4), (2, 4, 4), (5, 1, 4, 4)]


@pytest.mark.parametrize(("left", "right"), list(itertools.product(SHAPES, SHAPES)))
def test_matmul(left, right):
    arguments = [RNG.normal(size=(LANES, *shape)) for shape in (left, right)]
    check_every_mapping(lambda a, b: a @ b, arguments, "interpreter")


KEYS = {
    "points": lambda i, j: (i, 1, i),
    "array after a slice": lambda i, j: (slice(1, None), j),
    "arrays apart": lambda i, j: (j, slice(None), i),
    "arrays together": lambda i, j: (..., j[:, None], j),
    "new axes": lambda i, j: (None, i, None, slice(None, None, -1)),
    "a moving window": lambda i, j: (j, slice(i, i + 1)),
}


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_subscripts(key, engine):
    def updated(x, i, j):
        return x.at[key(i, j)].set(x[key(i, j)] ** 2).at[key(i, j)].add(1)

    def in_numpy(x, i, j):
        x = x.copy()
        x[key(i, j)] **= 2
        np.add.at(x, key(i, j), 1)
        return x

    arguments = [RNG.normal(size=(LANES, 3, 4, 5)), np.arange(3), RNG.integers(0, 3, (LANES, 2))]
    check_every_mapping(lambda x, i, j: x[key(i, j)], arguments, engine)
    check_every_mapping(updated, arguments, engine, in_numpy)


def test_linear_algebra():
    def f(a, b):
        return np.linalg.solve(a, b) * np.linalg.det(a) + np.linalg.svd(a)[1] + np.cumsum(b)

    arguments = [RNG.normal(size=(LANES, 4, 4)), RNG.normal(size=(LANES, 4))]
    check_every_mapping(f, arguments, "interpreter")
    assert "cf.while" not in str(pir.trace(pir.vmap(f), *arguments))


def test_axes_trees_and_nesting(engine):
    def f(pair, scale, *, shift):
        return {"sum": pair[0] * scale + pair[1] + shift, "same": pair[1] * 2, "one": 1.0}

    a, b, shift = RNG.normal(size=(2, 3)), RNG.normal(size=2), np.arange(3.0)
    mapped = pir.vmap(f, [(1, None), None], {"sum": -1, "same": None, "one": 0})
    found = pir.jit(mapped, engine=engine)((a, b), 2.0, shift=shift)
    assert_allclose(found["sum"], a * 2 + b[:, None] + shift)
    assert_allclose(found["same"], b * 2, strict=True)
    assert_allclose(found["one"], np.ones(3), strict=True)

    def power(x, limit):
        return pir.while_loop(lambda y: y < limit, lambda y: y * x, x)

    table = pir.vmap(pir.vmap(pir.grad(power), (None, 0)), (0, None))
    found = pir.jit(table, engine=engine)(np.array([2.0, 3.0]), np.array([1.0, 5.0, 10.0]))
    assert found.tolist() == [[1, 12, 32], [1, 6, 27]]


def test_no_lanes_and_only_a_count(engine):
    doubling = pir.vmap(lambda x: pir.while_loop(lambda y: y < 9, lambda y: y * 2, x))
    assert pir.jit(doubling, engine=engine)(np.ones(0)).shape == (0,)
    assert pir.jit(pir.vmap(lambda: 2.0, axis_size=3), engine=engine)().tolist() == [2, 2, 2]


def test_lanes_counted_at_run_time(engine):
    def f(v, n):
        halve = lambda x: pir.while_loop(lambda y: y > 1, lambda y: y / 2, x)  # noqa: E731
        return pir.vmap(halve)(v[:n]).sum()

    gradient = pir.jit(pir.grad(f), engine=engine)(np.array([3.0, 0.5, 9.0, 5.0]), 3)
    assert gradient.tolist() == [0.25, 1, 0.0625, 0]


def test_results_of_one_length_are_stacked_and_others_refused(engine):
    def doublings(x):
        return pir.while_loop(lambda y: y < 9, lambda y: (y * 2, y), x, collect=True)[1]

    mapped = pir.jit(pir.vmap(doublings), engine=engine)
    assert mapped(np.array([3.0, 4.0])).tolist() == [[3, 6], [4, 8]]
    with pytest.raises(pir.Error, match=r"test_vmap\.py.*shape"):
        mapped(np.array([3.0, 1.0]))


def products(function, *arguments):
    ops = pir.trace(function, *arguments).block.walk()
    return [op.result.shape for op in ops if op.name == "tensor.matmul"]


def test_products_are_batched_while_lanes_move_together(engine):
    w = RNG.normal(size=(4, 4))

    def cell(h):
        step = lambda _, h: pir.cond(h[0] > 0, xp.tanh, xp.sin, h @ w)  # noqa: E731
        return pir.fori_loop(0, 3, step, h)

    def in_numpy(h):
        for _ in range(3):
            h = (np.tanh if h[0] > 0 else np.sin)(h @ w)
        return h

    assert products(pir.vmap(cell), np.ones((7, 4))) == [(7, 4)]
    check_every_mapping(cell, [RNG.normal(size=(LANES, 4))], engine, in_numpy)
    loss = lambda h: pir.fori_loop(0, 3, lambda _, h: xp.tanh(w @ h), h).sum()  # noqa: E731
    assert set(products(pir.vmap(pir.grad(loss)), np.ones((7, 4)))) == {(7, 4)}


def test_only_independent_trips_count_as_lanes():
    def outermost(function):
        program = pir.passes.optimize(pir.trace(function, np.ones(5)))
        (loop,) = (op for op in program.block.ops if op.name == "cf.while")
        return lanes_of(loop)

    power = lambda x: pir.while_loop(lambda y: y < 10, lambda y: y * x, x)  # noqa: E731
    assert outermost(pir.vmap(pir.value_and_grad(power)))
    assert not outermost(lambda v: pir.fori_loop(0, 5, lambda i, v: v.at[i].set(v[i - 1]), v))
    assert not outermost(lambda v: pir.fori_loop(0, 5, lambda i, b: b.at[i // 2].set(v[i]), v))
    assert not outermost(lambda v: pir.scan(lambda c, x: (c + x, c), 0.0, v)[1])


def test_each_lane_has_its_effects_in_order(engine, capsys):
    def f(x):
        pir.debug.print("a {}", x)
        pir.debug.print("b")
        return x

    pir.jit(pir.vmap(f), engine=engine)(np.arange(2))
    assert capsys.readouterr().out.split("\n") == ["a 0", "b", "a 1", "b", ""]


@pytest.mark.parametrize(
    ("message", "options", "arguments"),
    [
        ("2 for `x`, 3 for `y`", {}, (np.ones(2), np.ones(3))),
        ("`y` has no axis", {}, (np.ones(2), 1.0)),
        ("`x`: axis 1 is out of range", {"in_axes": 1}, (np.ones(2), np.ones(2))),
        (r"a prefix of \(\*, \*\)", {"in_axes": (0,)}, (np.ones(2), np.ones(2))),
        ("an argument to map over", {"in_axes": None}, (1.0, 1.0)),
        ("integers or None", {"in_axes": "0"}, (np.ones(2), np.ones(2))),
        ("`result` may differ", {"out_axes": None}, (np.ones(2), np.ones(2))),
    ],
)
def test_faults(message, options, arguments):
    with pytest.raises(pir.Error, match=rf"test_vmap\.py:\d+: vmap: .*{message}"):
        pir.vmap(lambda x, y: x + y, **options)(*arguments)


def settle(x, rates, scale):
    y = x * scale
    while y > 0.1:
        y = y * rates[0] - rates[1] * np.sin(y)
    return y, x * y


def test_a_gradient_around_lanes_that_diverge_gives_each_a_tape_of_its_own(engine):
    def loss(xs, rates):
        ys, zs = pir.vmap(settle, (0, None, 0))(xs, rates, xs[::-1])
        return np.sum(ys * xs) + zs[3]

    def plain(xs, rates):
        ys, zs = np.transpose([settle(x, rates, s) for x, s in zip(xs, xs[::-1], strict=True)])
        return np.sum(ys * xs) + zs[3]

    xs, rates, h = np.linspace(1, 2, 20), np.array([0.8, 0.03]), 1e-7
    slopes = pir.grad(loss, (0, 1))
    by_xs, by_rates = pir.jit(slopes, engine=engine)(xs, rates)
    wanted = (plain(xs + h * xs, rates + h) - plain(xs - h * xs, rates - h)) / (2 * h)
    assert by_xs @ xs + by_rates.sum() == pytest.approx(wanted, rel=1e-6)
    assert "backward, threaded" in pir.explain(slopes, xs, rates)
    curvature = pir.jit(pir.grad(lambda rates: slopes(xs, rates)[1][0]), engine=engine)(rates)
    nudged = [pir.jit(slopes, engine=engine)(xs, rates + step)[1][0] for step in (h, -h)]
    assert curvature.sum() == pytest.approx((nudged[0] - nudged[1]) / (2 * h), rel=1e-5)
