"""Each elementwise function and its derivatives against mpmath, over its whole range.

An error is relative, in units of the dtype's epsilon. `docs/numpy.md` states the bounds.
"""

from functools import cache
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
import pytest

import pir
from pir import numpy as xp
from pir import special
from pir.ir.definition import DEFINITIONS
from pir.ir.traits import Family
from tests.ops.harness import THOROUGH

COUNT = 3000 if THOROUGH else 40
ULPS = 8
"""The bound for all but the cases that say otherwise."""


class Case(NamedTuple):
    function: Any
    exact: Any
    slopes: Any
    """The derivative by each argument, in closed form."""
    low: float = -np.inf
    high: float = np.inf
    near: tuple[float, ...] = ()
    """Zeros and poles, to be approached from both sides."""
    value_bound: Any = lambda y, *xs: ULPS
    slope_bound: Any = lambda y, *xs: ULPS
    headroom: int = 1
    """A derivative may overflow when it is within this factor of doing so."""


def through_zero(y, x):
    """Absolute error where the result is below 1."""
    return ULPS * max(1, 1 / abs(y)) if y else mp.inf


def like_an_exponential(y, *xs):
    """`exp(t)` magnifies the rounding of `t` by `abs(t)`."""
    return ULPS + 4 * abs(mp.log(abs(y))) if y else mp.inf


def like_digamma(y, x):
    """For negative `x` it is a difference of two terms of about `log(-x)`."""
    return through_zero(y, x) * (1 + mp.log(max(1, -x)))


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def cbrt(x):
    return mp.sign(x) * mp.cbrt(abs(x))


def bell(x):
    return 2 / mp.sqrt(mp.pi) * mp.exp(-x * x)


def erfc(x):
    return mp.erfc(max(min(x, 100), -100))


def sinc_slope(x):
    with mp.extraprec(2 * max(0, -mp.mag(x))):
        return (mp.cospi(x) - mp.sincpi(x)) / x


TURNS = tuple(np.pi / 2 * k for k in (1, 2, 3, 29, 29_327, 204_551))
CASES = {
    "sqrt": Case(xp.sqrt, mp.sqrt, lambda x: 0.5 / mp.sqrt(x), 0),
    "cbrt": Case(xp.cbrt, cbrt, lambda x: 1 / (3 * cbrt(x) ** 2)),
    "reciprocal": Case(xp.reciprocal, lambda x: 1 / x, lambda x: -1 / x**2),
    "square": Case(xp.square, lambda x: x * x, lambda x: 2 * x),
    "deg2rad": Case(xp.deg2rad, mp.radians, lambda x: mp.pi / 180),
    "rad2deg": Case(xp.rad2deg, mp.degrees, lambda x: 180 / mp.pi),
    "exp": Case(xp.exp, mp.exp, mp.exp, -800, 800),
    "exp2": Case(xp.exp2, lambda x: 2**x, lambda x: 2**x * mp.ln2, -1100, 1100),
    "expm1": Case(xp.expm1, mp.expm1, mp.exp, -800, 800),
    "log": Case(xp.log, mp.log, lambda x: 1 / x, 0, near=(1,)),
    "log2": Case(xp.log2, lambda x: mp.log(x, 2), lambda x: 1 / (x * mp.ln2), 0, near=(1,)),
    "log10": Case(xp.log10, mp.log10, lambda x: 1 / (x * mp.ln10), 0, near=(1,)),
    "log1p": Case(xp.log1p, mp.log1p, lambda x: 1 / (1 + x), -1),
    "sin": Case(xp.sin, mp.sin, mp.cos, near=TURNS),
    "cos": Case(xp.cos, mp.cos, lambda x: -mp.sin(x), near=TURNS),
    "tan": Case(xp.tan, mp.tan, lambda x: mp.sec(x) ** 2, near=TURNS),
    "asin": Case(xp.asin, mp.asin, lambda x: 1 / mp.sqrt(1 - x * x), -1, 1),
    "acos": Case(xp.acos, mp.acos, lambda x: -1 / mp.sqrt(1 - x * x), -1, 1),
    "atan": Case(xp.atan, mp.atan, lambda x: 1 / (1 + x * x)),
    "sinh": Case(xp.sinh, mp.sinh, mp.cosh, -800, 800),
    "cosh": Case(xp.cosh, mp.cosh, mp.sinh, -800, 800),
    "tanh": Case(xp.tanh, mp.tanh, lambda x: mp.sech(x) ** 2),
    "sech_squared": Case(
        pir.grad(lambda x: xp.tanh(x).sum()),
        lambda x: mp.sech(x) ** 2,
        lambda x: -2 * mp.tanh(x) * mp.sech(x) ** 2,
    ),
    "asinh": Case(xp.asinh, mp.asinh, lambda x: 1 / mp.sqrt(1 + x * x)),
    "acosh": Case(xp.acosh, mp.acosh, lambda x: 1 / mp.sqrt(x * x - 1), 1),
    "atanh": Case(xp.atanh, mp.atanh, lambda x: 1 / (1 - x * x), -1, 1),
    "sinc": Case(
        xp.sinc,
        mp.sincpi,
        sinc_slope,
        -1e30,
        1e30,
        value_bound=lambda y, x: ULPS if abs(x) < 0.5 else through_zero(y, x),
        slope_bound=lambda y, x: ULPS if abs(x) < 0.5 else through_zero(y, x),
    ),
    "expit": Case(special.expit, sigmoid, lambda x: sigmoid(x) * sigmoid(-x)),
    "erf": Case(special.erf, lambda x: mp.erf(x), bell, slope_bound=like_an_exponential),
    "erfc": Case(
        special.erfc,
        erfc,
        lambda x: -bell(x),
        value_bound=like_an_exponential,
        slope_bound=like_an_exponential,
    ),
    "erfinv": Case(
        special.erfinv,
        mp.erfinv,
        lambda x: 1 / bell(mp.erfinv(x)),
        -1,
        1,
        slope_bound=like_an_exponential,
    ),
    "gammaln": Case(
        special.gammaln,
        lambda x: mp.log(abs(mp.gamma(x))),
        mp.digamma,
        near=(1, 2, -1, -30, 1.4616321449683622),
        value_bound=through_zero,
        slope_bound=like_digamma,
    ),
    "gamma": Case(
        special.gamma,
        mp.gamma,
        lambda x: mp.gamma(x) * mp.digamma(x),
        -180,
        180,
        near=(-1, -30, 1.4616321449683622),
        slope_bound=lambda y, x: ULPS + like_digamma(mp.digamma(x), x),
    ),
    "gelu": Case(
        pir.nn.gelu,
        lambda x: x * erfc(-x / mp.sqrt(2)) / 2,
        lambda x: erfc(-x / mp.sqrt(2)) / 2 + x * mp.npdf(x),
        value_bound=like_an_exponential,
        slope_bound=lambda y, x: (through_zero if -2 < x < 0 else like_an_exponential)(y, x),
    ),
    "divide": Case(xp.divide, lambda a, b: a / b, lambda a, b: (1 / b, -a / b**2)),
    "hypot": Case(xp.hypot, mp.hypot, lambda a, b: (a / mp.hypot(a, b), b / mp.hypot(a, b))),
    "atan2": Case(xp.atan2, mp.atan2, lambda a, b: (b / (a * a + b * b), -a / (a * a + b * b))),
    "pow": Case(
        lambda a, b: abs(a) ** b,
        lambda a, b: abs(a) ** b,
        lambda a, b: (b * abs(a) ** b / a, abs(a) ** b * mp.log(abs(a))),
        near=(1,),
        slope_bound=like_an_exponential,
        headroom=1000,
    ),
    "logaddexp": Case(
        xp.logaddexp,
        lambda a, b: max(a, b) + mp.log1p(mp.exp(-abs(a - b))),
        lambda a, b: (sigmoid(a - b), sigmoid(b - a)),
        value_bound=lambda y, a, b: through_zero(y, a) if max(a, b) < 0 else like_an_exponential(y),
        slope_bound=like_an_exponential,
    ),
}


def arity(case):
    return case.slopes.__code__.co_argcount if case.slopes.__name__ == "<lambda>" else 1


def points(case, dtype, seed):
    """Every magnitude, the middle, where exponentials overflow, and beside each special place."""
    random, info = np.random.default_rng(seed), np.finfo(dtype)
    signs = random.choice([-1, 1], (3, COUNT))
    gaps = signs[0] * 2 ** random.uniform(-info.nmant - 1, 0, COUNT)
    places = [x for x in (*case.near, case.low, case.high) if x and np.isfinite(x)]
    x = np.concatenate(
        [
            signs[1] * 2 ** random.uniform(info.minexp, info.maxexp - 1e-3, COUNT),
            signs[2] * 2 ** random.uniform(-4, 10, 2 * COUNT).reshape(2, -1),
            random.uniform(-3, 3, COUNT),
            random.choice(places or [0.5], COUNT) * (1 + gaps),
            case.near,
        ],
        axis=None,
    ).astype(dtype)
    is_pole = (x < 0) & (x % 1 == 0) & (-1 in case.near)
    return random.permutation(x[(x > case.low) & (x < case.high) & ~is_pole])


@cache
def expected(name, dtype):
    case = CASES[name]
    xs = [points(case, dtype, seed) for seed in range(arity(case))]
    with mp.workprec(160):
        rows = [tuple(map(mp.mpf, map(float, row))) for row in zip(*xs, strict=True)]
        return xs, rows, [[case.exact(*row), *np.ravel([case.slopes(*row)])] for row in rows]


def is_normal(y, info):
    return float(info.tiny) <= abs(y) <= float(info.max)


def error(found, wanted, info):
    if abs(wanted) < float(info.tiny):
        return 0 if abs(found) <= info.tiny else mp.inf
    if abs(wanted) > float(info.max):
        return 0 if found == float(mp.sign(wanted)) * np.inf else mp.inf
    return abs(float(found) / wanted - 1) / float(info.eps) if np.isfinite(found) else mp.inf


def excesses(name, columns):
    """The results that are beyond their bounds, the worst first. Column 0 has the values."""
    case, info = CASES[name], np.finfo(columns[0].dtype)
    _, rows, wanted = expected(name, info.dtype.name)
    found = []
    for order, column in enumerate(columns):
        bound = case.slope_bound if order else case.value_bound
        for y, xs, exact in zip(column, rows, wanted, strict=True):
            size = error(y, exact[order], info)
            is_early = np.isinf(y) and 1 < float(info.max) / abs(exact[order]) < case.headroom
            is_excused = order and (is_early or not is_normal(exact[0], info))
            if size > bound(exact[order], *xs) and not is_excused:
                found.append((float(size), info.dtype.name, order, *map(float, xs)))
    return sorted(found, reverse=True)[:3]


@pytest.mark.parametrize("name", CASES)
def test_within_its_bound(name, engine):
    function = CASES[name].function

    def with_slopes(*xs):
        y, pullback = pir.vjp(function, *xs)
        return y, *pullback(xp.ones_like(y))

    def everything(narrow, wide):
        one_by_one = pir.scan(lambda _, xs: (0, function(*xs)), 0, wide)[1]
        return with_slopes(*narrow), with_slopes(*wide), [one_by_one]

    arguments = (expected(name, dtype)[0] for dtype in ("float32", "float64"))
    results = pir.jit(everything, engine=engine, capture=False)(*arguments)
    with mp.workprec(160):
        beyond = [x for columns in results for x in excesses(name, columns)]
    assert not beyond, str(beyond)


def test_every_op_that_approximates_has_a_case():
    costly = {
        name.removeprefix("tensor.")
        for name, op in DEFINITIONS.items()
        if op.is_builtin and op.family == Family.ELEMENTWISE and not op.cheap
    }
    exact = {"floor_divide", "remainder", "nextafter", "threefry"}
    assert costly - CASES.keys() <= {*exact, "special"}  # it has `test_special_accuracy.py`
