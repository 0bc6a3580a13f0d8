"""Searches warn, since their derivatives are wrong. Code that merely compares does not."""

import linecache
import math

import numpy as np
import pytest

import pir
import pir.numpy as xp

GRID = np.linspace(0, 4, 40_001)


def bisect(a, high=10.0):
    low = 0.0
    while high - low > 1e-12:
        middle = 0.5 * (low + high)
        if middle**3 < a:  # blind
            low = middle
        else:
            high = middle
    return 0.5 * (low + high)


def bisect_with_exits(a):
    low, high, at_low = 0.0, 10.0, -a
    for _ in range(60):
        middle = low + (high - low) / 2
        at_middle = middle**3 - a
        if np.sign(at_middle) == np.sign(at_low):  # blind
            low, at_low = middle, at_middle
        elif at_middle != 0:  # blind
            high = middle
        else:
            break
    return middle


@pytest.mark.parametrize("sign", [np.sign, lambda x: math.copysign(1, x)])
def test_a_search_that_steps_by_a_sign(sign):
    def anomaly(eccentricity, mean):
        x, step = 1.5, 0.75
        while step > 1e-10:
            x, step = x + step * sign(mean - x + eccentricity * math.sin(x)), step / 2
        return x * eccentricity

    with pytest.warns(pir.DerivativeWarning, match="pir.root"):
        pir.grad(anomaly, (0, 1))(0.1, 1.0)


def bisect_as_functions(a):
    def halve(i, state):
        low, high, a = state
        middle = (low + high) / 2
        is_low = middle**3 < a  # blind
        return xp.where(is_low, middle, low), xp.where(is_low, high, middle), a

    return pir.fori_loop(0, 60, halve, (0 * pir.stop_gradient(a), a, a))[0]


def halving_steps(a):
    x, step = 0.0, 4.0
    while step > 1e-12:
        x += step if x**3 < a else -step  # blind
        step /= 2
    return x


def cost(x, a):
    return x**4 / 4 - a * x


def golden(a, high=10.0):
    low, ratio = 0.0, (math.sqrt(5) - 1) / 2
    while high - low > 1e-9:
        left, right = high - ratio * (high - low), low + ratio * (high - low)
        if cost(left, a) < cost(right, a):  # blind
            high = right
        else:
            low = left
    return (low + high) / 2


def grid_loop(a):
    best, least = 0.0, math.inf
    for i in range(40_000):
        x = i * 1e-4
        if cost(x, a) < least:  # blind
            best, least = x, cost(x, a)
    return best


def grid_array(a):
    return GRID[np.argmin(cost(GRID, a))]  # blind


def event_time(a):
    t = 0.0
    while t**3 < a:  # blind
        t += 1e-4
    return t


def steps_by_sign(a):
    x = 0.0
    for i in range(50):
        x -= 4 * 0.5**i * np.sign(x**3 - a)  # blind
    return x


def table_lookup(a):
    return GRID[int(a * 1000)]  # blind


SEARCHES = [bisect, bisect_with_exits, halving_steps, golden, grid_loop, grid_array]
WRONG = {
    **{
        f.__name__: f
        for f in (*SEARCHES, event_time, bisect_as_functions, steps_by_sign, table_lookup)
    },
    "times the input": lambda a: a * bisect(a),
    "with exits, times the input": lambda a: a * bisect_with_exits(a),
    "a bracket from the input": lambda a: bisect(a, a),
    "a golden bracket from the input": lambda a: golden(a, a),
    "in a loop": lambda a: pir.fori_loop(0, 2, lambda i, y: y + bisect(y), a),
}


def warned(function, *args, about="`a`"):
    with pytest.warns(
        pir.DerivativeWarning, match=rf"on {about} .*(comparison|rounding).*pir\.root"
    ) as caught:
        result = function(*args)
    assert all(linecache.getline(w.filename, w.lineno).endswith("# blind\n") for w in caught)
    return result


def differences(f, a=8.0):
    return (f(a + 0.05) - f(a - 0.05)) / 0.1


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_derivative_warns_at_the_comparison(name):
    f = WRONG[name]
    program = warned(pir.trace, pir.grad(f), 8.0)
    if not name.startswith(("grid", "event")):
        assert abs(program(8.0) - differences(f)) > 0.02


@pytest.mark.parametrize(
    "transform",
    [
        pir.jacfwd,
        pir.jacrev,
        pir.hessian,
        lambda f: lambda a: pir.jvp(f, (a,), (1.0,)),
        lambda f: lambda a: pir.vjp(f, a)[0],
        lambda f: pir.jit(pir.grad(f), engine="interpreter"),
        lambda f: lambda a: pir.grad(lambda a: pir.vmap(f)(a).sum())(np.array([a, a])),
    ],
)
def test_every_transform_warns(transform):
    warned(transform(bisect), 8.0)


@pytest.mark.parametrize("search", SEARCHES)
def test_each_input_and_each_result_counts(search):
    product = pir.grad(lambda p: p["w"] * search(p["a"]))
    warned(pir.trace, product, {"a": 8.0, "w": 2.0}, about=r"`p\['a'\]`")
    warned(pir.trace, pir.jacfwd(lambda a: {"square": a * a, "root": search(a)}), 8.0)


def test_through_calls_and_in_programs():
    b, number = pir.Builder(), ((), "float64")
    halve = b.function("halve", [number] * 3, [number])

    def body(low, high, a):
        middle = (low + high) / 2
        is_low = middle * middle < a  # blind
        bracket = b.branch(is_low, lambda: [middle, high], lambda: [low, middle])
        return b.branch(high - low > 1e-9, lambda: b.call(halve, *bracket, a), lambda: [middle])

    b.define(halve, body)
    b.output("y", *b.call(halve, 0.0, 9.0, b.input("a")))
    program = b.finish()
    warned(pir.trace, pir.grad(lambda a: program(a)), 8.0)
    warned(pir.differentiate, pir.trace(lambda a: a * bisect(a), 8.0), "a")


def newton(a, x=1.0):
    steps = 0.0
    while abs(x**3 - a) > 1e-12:
        x, steps = x - (x**3 - a) / (3 * x * x), steps + 1
    return x, steps


def adaptive(a, tol=1e-9, y=1.0):
    t, h, accepted = 0.0, 0.1, 0.0
    while t < 1:
        h = min(h, 1 - t)
        first, second = -a * y, -a * (y - h * a * y) + 0 * (t + h)
        if abs(h * (second - first)) < math.sqrt(tol):
            t, y, h, accepted = t + h, y + h * (first + second) / 2, h * 1.5, accepted + 1
        else:
            h = h / 2
    return y, t, h, accepted


def descent(a, slack=1e-4):
    x = 1.0
    for _ in range(50):
        slope, t = x**3 - a, 1.0
        while True:
            if cost(x - t * slope, a) <= cost(x, a) - slack * t * slope**2:
                break
            t /= 2
        x = x - t * slope
    return x


def interpolate(a):
    low, high = 0, len(GRID) - 1
    while high - low > 1:
        middle = (low + high) // 2
        if GRID[middle] < a / 3:
            low = middle
        else:
            high = middle
    return GRID[low] ** 2 + (a / 3 - GRID[low]) * (GRID[low] + GRID[high])


def running_best(a):
    best, records = -math.inf, 0.0
    for i in range(100):
        if np.sin(a * i) > best:
            best, records = np.sin(a * i), records + 1
    return best, records


def masked_sum(a, threshold):
    total = 0.0
    for i in range(100):
        if GRID[i] > threshold:
            total += GRID[i]
    return total * a


def polished(a):
    x = bisect(a)
    return x - (x**3 - a) / (3 * x * x)


ruled = pir.custom_jvp(bisect)
ruled.defjvp(lambda a, t: (ruled(*a), t[0] / (3 * ruled(*a) ** 2)))


def implicit(a):
    return pir.root(lambda x: x**3 - a, 1.0, solver=lambda g, start: bisect(a))


RIGHT = {
    "a rule": ruled,
    "pir.root": implicit,
    "a step of Newton's": polished,
    "a start for Newton's": lambda a: newton(a, bisect(a) + 0.1)[0],
    "the least cost": lambda a: cost(golden(a), a),
    "the least cost on a grid": lambda a: cost(grid_array(a), a),
    "a binary search in a table": interpolate,
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_search_with_the_right_derivative_is_quiet(name):
    assert pir.grad(RIGHT[name])(8.0) == pytest.approx(differences(RIGHT[name]), rel=2e-3)


@pytest.mark.parametrize(
    "f",
    [
        lambda a, b: newton(a),
        lambda a, b: newton(a)[0] * newton(b)[1],
        lambda a, b: adaptive(a, b),
        lambda a, b: adaptive(2.0, b * a, a),
        lambda a, b: descent(a, b),
        lambda a, b: running_best(a),
        masked_sum,
        lambda a, b: (a - int(a), GRID[int(b)] * a),
        lambda a, b: (np.where(a > b, a, 0.0), max(a, 0.0), (a > b) * 1.0),
        lambda a, b: (np.sign(a), np.floor(a), np.round(b), a // b),
        lambda a, b: a * pir.stop_gradient(bisect(b)),
        lambda a, b: bisect(pir.stop_gradient(a)),
        lambda a, b: (a * GRID)[np.argmax(b * GRID)],
        lambda a, b: pir.grad(lambda x: x if x > b else 0.0)(a),
        lambda a, b: pir.jvp(lambda x: x if x > b else 0.0, (a,), (1.0,))[1],
    ],
)
def test_other_comparisons_are_quiet(f):
    pir.trace(lambda a, b: pir.jvp(f, (a, b), (1.0, 1.0)), 8.0, 1e-6)


def test_aux_is_not_differentiated():
    pir.trace(pir.grad(lambda a: (a * a, bisect(a)), has_aux=True), 8.0)
