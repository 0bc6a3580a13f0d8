"""Small programs that are known to break differentiable control flow, with their true answers."""

from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pir
import pir.numpy as xp
from executor import Executor
from pir import cond, fori_loop, while_loop


def power(x):
    return while_loop(lambda y: y < 10, lambda y: y * x, x)


def constant_carry(x):
    return while_loop(lambda s: s[0] < 10, lambda s: (s[0] * x, s[1] + s[0]), (x, 0.0))[1]


def late_dependence(x):
    return while_loop(lambda s: s[0] < 1, lambda s: (s[1], s[2], s[2] + x), (0.0, 0.0, 0.0))[0]


def trading_places(a, b):
    a, b = while_loop(lambda s: s[0] + s[1] < 10, lambda s: (s[1], s[0] * s[1]), (a, b))
    return a + 2 * b


def overwritten(i, x):
    return while_loop(lambda s: s[0] < 3.5, lambda s: (s[0] + 1, s[0] * s[0]), (i, x))[1]


def several_roles(x):
    return sum(while_loop(lambda s: s[0] < 10, lambda s: (s[0] * s[1] + x,) * 2, (x, x)))


def used_after(x):
    s = while_loop(lambda s: s < 10, lambda s: s + x, 5.0)
    return s * s


def changing_branch(x):
    return while_loop(lambda y: y < 10, lambda y: cond(y < 3, lambda: y * x, lambda: y * y), x)


def inner_trips(x):
    def step(s):
        y, i = s
        return fori_loop(0, i, lambda _, y: y * x, y) + 1, i + 1

    return while_loop(lambda s: s[0] < 10, step, (x, 0))[0]


def break_and_continue(x, v):
    def step(state):
        i, s = state
        return i + 1, cond(v[i] < 0, lambda: s, lambda: s * x + v[i])

    return while_loop(lambda s: (s[0] < 5) & ~(s[1] > 5), step, (0, 0.0))[1]


def exit_test(x):
    return while_loop(lambda z: z <= 10, lambda z: (z + x) ** 2, x * x)


def part_way(v):
    return while_loop(lambda s: s[0] < 10, lambda s: (s[0] + v[s[1]] ** 2, s[1] + 1), (0.0, 0))[0]


def one_buffer(x, b):
    return xp.sum(fori_loop(1, len(b), lambda i, b: b.at[i].set(b[i - 1] * x), b))


def growing(x):
    grow = lambda v: xp.concat([v, v[-1:] * x])  # noqa: E731
    return xp.sum(while_loop(lambda v: xp.sum(v) < 10, grow, x[None]))


def repeated_index(v):
    return xp.sum(v[[0, 0, 2]] ** 2)


def broadcast_capture(w):
    return xp.sum(while_loop(lambda v: xp.sum(v) < 20, lambda v: v * w, xp.asarray([1.0, 2, 3])))


def untaken_branch(x):
    return cond(x > 0, xp.sqrt, lambda x: 2 * x, x)


def untaken_choice(x):
    return xp.where(x > 0, xp.sqrt(x), 2 * x)


def returns_its_input(x):
    return cond(x > 0, xp.sqrt, lambda x: x, x)


def rejecting(choose):
    def discarded_work(x):
        def step(s):
            y, t, h = s
            z = xp.sqrt(y - h)
            return choose(xp.isfinite(z), (z + 1, t + h, h), (y, t, h / 2))

        return while_loop(lambda s: s[1] < 2, step, (x, 0.0, 2.0))[0]

    return discarded_work


by_branch = rejecting(lambda ok, new, old: cond(ok, lambda: new, lambda: old))
by_choice = rejecting(lambda ok, new, old: tuple(map(xp.where, [ok] * 3, new, old)))


def unused_carry(x):
    return while_loop(lambda s: s[0] < 10, lambda s: (s[0] * x, xp.sqrt(s[0] - s[0])), (x, x))[0]


def zero_powers(x):
    return x**0 + x**1 + x**2


def newton(a, y):
    return while_loop(lambda y: abs(y * y - a) > 1e-12, lambda y: (y + a / y) / 2, y)


def clipped(step_size):
    def last_step(end):
        def step(s):
            h = step_size(xp.minimum(0.25, end - s[1]))
            return s[0] - h * s[0], s[1] + h

        return while_loop(lambda s: s[1] < end - 1e-12, step, (1.0, 0.0))[0]

    return last_step


def stopped(x):
    return while_loop(lambda y: y < 10, lambda y: y * pir.stop_gradient(x), x)


def event(q):
    return while_loop(lambda s: s[0] < q, lambda s: (s[0] + 0.5, s[1] + 0.25), (0.0, 0.0))


def located(q):
    u, t = event(q)
    return t - (u - q) / 2


class Case(NamedTuple):
    function: Any
    arguments: list
    value: float
    gradient: list
    second: Any = None
    """By the first argument."""


CASES = {
    "1 power": Case(power, [1.5], 11.390625, [45.5625], 151.875),
    "2 no trip": Case(power, [11.0], 11, [1], 0),
    "2 one trip": Case(power, [4.0], 16, [8], 2),
    "4 constant carry": Case(constant_carry, [1.5], 19.78125, [49.5625], 105.5),
    "4 late dependence": Case(late_dependence, [0.4], 1.2, [3]),
    "5 trading places": Case(trading_places, [1.5, 2.0], 42, [52, 60], 32),
    "6 overwritten": Case(overwritten, [1.0, 7.0], 9, [6, 0], 2),
    "6 not overwritten": Case(overwritten, [4.0, 7.0], 7, [0, 1]),
    "7 several roles": Case(several_roles, [1.5], 31.125, [62]),
    "8 used after": Case(used_after, [2.0], 121, [66], 18),
    "9 changing branch": Case(changing_branch, [1.5], 11.390625, [45.5625], 151.875),
    "10 inner trips": Case(inner_trips, [1.5], 11.6875, [23.25], 38),
    "11 break": Case(break_and_continue, [2.0, [1.0, -1, 2, 3, 9]], 11, [6, [4, 0, 2, 1, 0]], 2),
    "11 exit test": Case(exit_test, [1.5], 14.0625, [30]),
    "12 part way": Case(part_way, [[1.0, 2, 3, 4, 5]], 14, [[2, 4, 6, 0, 0]]),
    "13 one buffer": Case(one_buffer, [2.0, [1.0, 5, 5, 5]], 15, [17, [15, 0, 0, 0]], 14),
    "14 growing": Case(growing, [1.5], 12.1875, [24.25], 38),
    "15 repeated index": Case(repeated_index, [[1.0, 2, 3]], 11, [[4, 0, 6]]),
    "15 broadcast capture": Case(broadcast_capture, [2.0], 24, [24], 12),
    "16 untaken branch": Case(untaken_branch, [-1.0], -2, [2], 0),
    "16 untaken choice": Case(untaken_choice, [-1.0], -2, [2], 0),
    "16 returns its input": Case(returns_its_input, [-1.0], -1, [1]),
    "17 rejected by a branch": Case(by_branch, [1.25], 1 + 0.5**0.5, [0.5**0.5]),
    "17 rejected by a choice": Case(by_choice, [1.25], 1 + 0.5**0.5, [0.5**0.5]),
    "17 unused carry": Case(unused_carry, [1.5], 11.390625, [45.5625], 151.875),
    "19 zero powers": Case(zero_powers, [0.0], 1, [1], 2),
    "19 product": Case(lambda v: xp.prod(v), [[2.0, 0, 3]], 0, [[0, 6, 0]]),
    "19 logsumexp": Case(
        lambda v: pir.special.logsumexp(v),
        [[1000, 1000, -np.inf]],
        1000 + np.log(2),
        [[0.5, 0.5, 0]],
    ),
    "20 norm": Case(lambda v: xp.linalg.norm(v) ** 2, [[0.0, 0.0]], 0, [[0, 0]]),
    "20 maximum": Case(lambda x: xp.maximum(x, x), [0.5], 0.5, [1]),
    "20 max": Case(lambda v: xp.max(v), [[3.0, 3, 1]], 3, [[0.5, 0.5, 0]]),
    "21 cold start": Case(lambda a: newton(a, 1.0), [4.0], 2, [0.25], -0.03125),
    "21 warm start, unrolled": Case(lambda a: newton(a, 2.0), [4.0], 2, [0]),
    "22 last step": Case(clipped(lambda h: h), [0.6], 0.50625, [-0.5625]),
    "22 stopped step": Case(clipped(pir.stop_gradient), [0.6], 0.50625, [0]),
    "22 stopped factor": Case(stopped, [1.5], 11.390625, [7.59375], 0),
    "23 event": Case(lambda q: event(q)[1], [1.2], 0.75, [0], 0),
    "23 located event": Case(located, [1.2], 0.6, [0.5]),
}

MODES = ["forward", "reverse"]

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)

# Two cases, the stopped step and the event, are flat on purpose.
pytestmark = pytest.mark.filterwarnings(
    "ignore:the result depends on `(end|q|x)` only through .*(< end|< q):pir.DerivativeWarning"
)


def check(found, wanted):
    for a, b in zip(found, wanted, strict=True):
        assert_allclose(a, np.asarray(b, float), rtol=1e-9, atol=1e-12, strict=True)


@cache
def compiled(transform, function, count, engine):
    """Cases that differ only in their arguments' values share one compilation."""
    return pir.jit(transform(function, tuple(range(count))), engine=engine)


@every_case
def test_gradient(case, engine):
    arguments = list(map(np.array, case.arguments))
    both = compiled(pir.value_and_grad, case.function, len(arguments), engine)
    value, gradient = both(*arguments)
    check([value, *gradient], [case.value, *case.gradient])
    check(arguments, case.arguments)


def derivative(function, mode):
    return pir.grad(function) if mode == "reverse" else lambda x: pir.jvp(function, [x], [1.0])[1]


@every_case
def test_forward_mode(case, engine):
    jacobian = compiled(pir.jacfwd, case.function, len(case.arguments), engine)
    check(jacobian(*map(np.array, case.arguments)), case.gradient)


def every_mix(function, _):
    def by_first(x, *others):
        f = lambda x: function(x, *others)  # noqa: E731
        return [derivative(derivative(f, a), b)(x) for a, b in product(MODES, MODES)]

    return by_first


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.second is not None])
def test_second_derivative(name, engine):
    function, (first, *others), *_, second = CASES[name]
    check(compiled(every_mix, function, 1, engine)(first, *map(np.array, others)), [second] * 4)


@pytest.mark.parametrize("modes", list(product(MODES, repeat=3)), ids="-".join)
def test_third_derivative(modes, engine):
    function = power
    for mode in modes:
        function = derivative(function, mode)
    check([pir.jit(function, engine=engine)(1.5)], [405])


@pytest.mark.parametrize("modes", list(product(MODES, MODES)), ids="-".join)
def test_discarded_work_leaves_higher_derivatives_alone(modes, engine):
    def seconds(x):
        chain = lambda x: xp.where(x < 2, x**3, xp.log(xp.sqrt(x - 2)))  # noqa: E731
        return [derivative(derivative(f, modes[0]), modes[1])(x) for f in (chain, by_choice)]

    # The steps taken are sqrt(x - 1) + 1, and sqrt of that less 1, plus 1.
    check(pir.jit(seconds, engine=engine)(1.25), [7.5, -3 / 16 * 0.25**-1.75])


def shrinking(y):
    return while_loop(lambda y: y > 0, lambda y: xp.sqrt(y) - 1, y)


def guarded(y):
    return cond(y > 0, lambda: while_loop(lambda y: y < 10, lambda y: y * 2, y), lambda: y)


@pytest.mark.parametrize(
    ("function", "lanes", "slopes"),
    [
        (power, [1.5, 2, 3, 11], [45.5625, 32, 27, 1]),
        (shrinking, [0.25, 100], [1, 0.00228893]),
        (guarded, [1.0, -1], [16, 1]),
    ],
)
def test_lanes_take_their_own_trips(function, lanes, slopes, engine):
    def every_way(xs):
        inside = [pir.vmap(derivative(function, mode))(xs) for mode in MODES]
        total = pir.grad(lambda xs: pir.vmap(function)(xs).sum())(xs)
        return [*inside, total, pir.jvp(pir.vmap(function), [xs], [xp.ones_like(xs)])[1]]

    assert_allclose(pir.jit(every_way, engine=engine)(np.array(lanes)), [slopes] * 4, atol=1e-8)


def test_warm_start_with_an_implicit_rule(engine):
    def derivatives(a, start):
        solves = [
            lambda a: pir.fixed_point(lambda y: (y + a / y) / 2, start),
            lambda a: pir.root(lambda y: y * y - a, start),
        ]
        return [(f(a), pir.grad(f)(a), pir.jacfwd(f)(a), pir.hessian(f)(a)) for f in solves]

    compiled = pir.jit(derivatives, engine=engine)
    check([*compiled(4.0, 1.0), *compiled(4.0, 2.0)], [[2, 0.25, 0.25, -0.03125]] * 4)


def conjugate_gradients(residual, x):
    def step(state):
        x, r, p = state
        image = residual(p) - residual(0 * p)
        length = (r @ r) / (p @ image)
        rest = r - length * image
        return x + length * p, rest, rest + (rest @ rest) / (r @ r) * p

    return while_loop(lambda s: s[1] @ s[1] > 1e-24, step, (x, -residual(x), -residual(x)))[0]


def test_solver_that_stops_early(engine):
    def gradients(b):
        solve = lambda how, b: how(lambda x: xp.asarray([1, 2]) * x - b, xp.zeros(2)).sum()  # noqa: E731
        ways = [conjugate_gradients, partial(pir.root, solver=conjugate_gradients)]
        return [pir.grad(partial(solve, how))(b) for how in ways]

    check(pir.jit(gradients, engine=engine)(np.array([1.0, 0.0])), [[1, 1], [1, 0.5]])


@pytest.mark.parametrize("budget", [1, 2, 4])
@pytest.mark.parametrize(
    "names", [["2 no trip", "2 one trip"], ["10 inner trips"], ["12 part way"]]
)
def test_any_budget_gives_the_same_numbers(names, budget, engine, monkeypatch):
    for loop in (while_loop, fori_loop):
        monkeypatch.setitem(globals(), loop.__name__, partial(loop, checkpoints=budget))
    both = pir.jit(pir.value_and_grad(CASES[names[0]].function), engine=engine)
    for _, (x,), value, gradient, _ in map(CASES.get, names):
        check(both(np.array(x)), [value, *gradient])


def test_replay_sees_the_same_draws(engine):
    def step(state):
        key, draw = pir.random.split(state[1])
        return state[0] * (1 + pir.random.uniform(draw)), key

    def walk(x):
        return while_loop(lambda s: s[0] < 1e4, step, (x, pir.random.key(0)), checkpoints=3)[0]

    y, slope = pir.jit(pir.value_and_grad(walk), engine=engine)(1.5)
    assert_allclose(slope, y / 1.5, rtol=1e-12)


@every_case
def test_gradient_through_text_and_without_passes(case):
    program = pir.parse(str(pir.trace(case.function, *map(np.array, case.arguments))))
    inputs = dict(zip(program.inputs, case.arguments, strict=True))
    gradient = pir.parse(str(pir.differentiate(program, list(inputs))))
    results = Executor(gradient, "interpreter", optimize=False).run(inputs)
    check(results.values(), [case.value, *case.gradient])


def test_result_of_no_trips_is_not_the_input(engine):
    x = np.array([11.0, 12.0])
    y = pir.jit(lambda x: while_loop(lambda y: y[0] < 10, lambda y: y * 2, x), engine=engine)(x)
    y[0] = 0
    assert x[0] == 11


def test_long_loop_is_traced_once(engine):
    traces = []
    both = pir.value_and_grad(lambda x: traces.append(None) or power(x))
    both = pir.jit(both, engine=engine, capture=False)  # or it would append at each call
    check(both(1.5), [11.390625, 45.5625])
    check(both(1.00001), [10.00003394, 2302584.789])
    assert len(traces) == 1


def test_growing_carry_is_not_padded(engine):
    def grow(x):
        return while_loop(lambda v: v.sum() < 10, lambda v: xp.concat([v, v[-1:] * x]), x[None])

    check([pir.jit(grow, engine=engine)(1.5)], [[1.5, 2.25, 3.375, 5.0625]])


def recorded(function, *arguments):
    """The shapes that each trip of a gradient pushes."""
    program = pir.trace(pir.grad(function, tuple(range(len(arguments)))), *arguments)
    pushes = [op for op in program.block.walk() if op.name == "cf.push"]
    return [value.shape for op in pushes for value in op.operands[1:]]


def test_updated_buffer_is_not_recorded():
    assert recorded(one_buffer, 2.0, np.ones(1000)) == [()]


def test_invariant_matrix_is_not_recorded():
    def cell(w, h):
        return xp.sum(fori_loop(0, 5, lambda _, h: xp.tanh(w @ h), h))

    assert set(recorded(cell, np.eye(7), np.ones(7))) == {(7,)}


def test_pullbacks_keep_their_own_records(engine):
    def pull(a, b):
        (_, first), (_, second) = pir.vjp(power, a), pir.vjp(power, b)
        return *second(1.0), *first(1.0), *first(2.0)

    check(pir.jit(pull, engine=engine)(1.5, 2.0), [32, 45.5625, 91.125])


def test_call_that_raised_leaves_nothing_behind(engine):
    gradient = pir.jit(pir.grad(part_way), engine=engine)
    with pytest.raises(IndexError):
        gradient(np.ones(5))
    check([gradient(np.arange(1.0, 6))], [[2, 4, 6, 0, 0]])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(3, 2, 2), (5, 1, 9), (21, 37, 19), (2, 6, 4, 3)])
def test_masked_rows_that_hold_nans_stay_out_of_a_products_gradient(shape, dtype, engine):
    def loss(x, w, is_known):
        return xp.where(is_known[..., None], xp.tanh(x @ w), 0).sum()

    rng = np.random.default_rng(0)
    x, w = (rng.uniform(-0.5, 0.5, size).astype(dtype) for size in (shape[:-1], shape[-2:]))
    is_known = np.arange(x[..., 0].size).reshape(shape[:-2]) % 3 == 1
    spoiled = np.where(
        is_known[..., None], x, np.resize([np.nan, np.inf, 1], x.shape).astype(dtype)
    )
    by_y = is_known[..., None] / np.cosh(x.astype(float) @ w) ** 2
    by_w = x.reshape(-1, len(w)).T @ by_y.reshape(-1, shape[-1])
    tolerance = 50 * np.finfo(dtype).eps
    gradient = pir.grad(loss, (0, 1))
    found = pir.jit(gradient, engine=engine)(spoiled, w, is_known)
    np.testing.assert_allclose(found[0], by_y @ w.T, 0, tolerance)
    np.testing.assert_allclose(found[1], by_w, 0, tolerance)
    mapped = pir.jit(pir.vmap(gradient, (None, 0, None)), engine=engine)
    np.testing.assert_allclose(
        mapped(spoiled, np.stack([w, w]), is_known)[1][1], by_w, 0, tolerance
    )
    assert np.isnan(pir.jit(gradient, engine=engine)(spoiled, w, ~is_known)[1]).any()
