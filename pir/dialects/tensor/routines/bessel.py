"""Bessel functions, and those of Airy and Struve."""

import math
from functools import partial
from typing import Any

from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.routines.rules import (
    Routine,
    call,
    central_difference,
    exp,
    log,
    polynomial,
    real,
    routine,
)
from pir.dialects.tensor.shapes import apply
from pir.ir import Value

_HANKEL_TERMS, _HANKEL_FROM = 16, 40
"""From this far beyond the order's square, the next term of the expansion is below 1e-16."""
_FIRST_ORDER = [0.5 / (4**k * math.factorial(k) * math.factorial(k + 1)) for k in range(8)]


def _over_x(y: Value, x: Value, sign: int, factor: Any = 1) -> Value:
    """`y / x`, where `y` is `factor` times J1 or I1. Its series keeps it smooth at 0."""
    return where(abs(x) < 0.5, factor * polynomial(sign * x * x, _FIRST_ORDER), y / x)


def _neighbours(name: str, below: float, above: float, v: Value, x: Value) -> Value:
    return below * call(name, real(v) - 1, x) + above * call(name, real(v) + 1, x)


def _scaled(sign: int, y: Value, v: Any, x: Value, unscaled: Value) -> Value:
    """The slope of `y`, which is I or K times `exp(sign * abs(x))`.

    Far out, the product rule cancels, and Hankel's expansion takes its place.
    """
    v = v if not isinstance(v, Value) or number_of(v) is None else number_of(v)
    terms: list[Any] = [1.0]
    for k in range(1, _HANKEL_TERMS):
        terms.append(terms[-1] * (4 * v * v - (2 * k - 1) ** 2) * (sign / (8 * k)))
    inverse = 1 / abs(x)
    slopes = [(k + 0.5) * term for k, term in enumerate(terms)]
    far = -y / x * polynomial(inverse, slopes) / polynomial(inverse, terms)
    return where(abs(x) > _HANKEL_FROM + v * v, far, unscaled + sign * apply("sign", x) * y)


def order_step(v: Value, size: Value) -> Value:
    """For differences by the order, in which no Bessel function grows faster than this rate."""
    rate = math.pi + log(1 + 2 * (1 + abs(v)) / apply("maximum", size, 1e-300))
    return 0.05 / rate


def _by_order(name: str, y: Value, v: Value, x: Value) -> Value:
    return central_difference(lambda order: call(name, order, x), v, order_step(v, abs(x)))


def _cylinder(name: str, below: float, above: float, scaling: int = 0) -> Routine:
    def slope(y: Value, v: Value, x: Value) -> Value:
        unscaled = _neighbours(name, below, above, v, x)
        return _scaled(scaling, y, v, x, unscaled) if scaling else unscaled

    return routine(v=partial(_by_order, name), x=slope)


def _of_integer_order(name: str, below: float, above: float) -> Routine:
    """SciPy truncates an order that is a float."""
    return routine(
        degree=None, x=lambda y, n, x: _neighbours(name, below, above, apply("trunc", n), x)
    )


def _spherical(name: str, below: int, above: int) -> Routine:
    def slope(y: Value, n: Value, x: Value) -> Value:
        lower = scale(real(n), call(name, abs(n - 1), x))
        return (below * lower + above * (n + 1) * call(name, n + 1, x)) / (2 * n + 1)

    return routine(integer=None, x=slope)


def _struve(name: str, above: float) -> Routine:
    def slope(y: Value, v: Value, x: Value) -> Value:
        power = (x / 2) ** v * call("rgamma", v + 1.5) / (2 * math.sqrt(math.pi))
        return _neighbours(name, 0.5, above, v, x) + power

    return routine(v=None, x=slope)


def _airy(x: Value) -> tuple[Value, ...]:
    ai, ai_slope, bi, bi_slope = (call("airy", x, result=k) for k in range(4))
    return ai_slope, x * ai, bi_slope, x * bi


def _i1e(y: Value, x: Value) -> Value:
    return _scaled(-1, y, 1, x, call("i0e", x) - _over_x(y, x, 1, exp(-abs(x))))


TABLE = {
    "j0": routine(x=lambda y, x: -call("j1", x)),
    "j1": routine(x=lambda y, x: call("j0", x) - _over_x(y, x, -1)),
    "y0": routine(x=lambda y, x: -call("y1", x)),
    "y1": routine(x=lambda y, x: call("y0", x) - y / x),
    "i0": routine(x=lambda y, x: call("i1", x)),
    "i1": routine(x=lambda y, x: call("i0", x) - _over_x(y, x, 1)),
    "k0": routine(x=lambda y, x: -call("k1", x)),
    "k1": routine(x=lambda y, x: -call("k0", x) - y / x),
    "i0e": routine(x=lambda y, x: _scaled(-1, y, 0, x, call("i1e", x))),
    "i1e": routine(x=_i1e),
    "k0e": routine(x=lambda y, x: _scaled(1, y, 0, x, -call("k1e", x))),
    "k1e": routine(x=lambda y, x: _scaled(1, y, 1, x, -call("k0e", x) - y / x)),
    **{name: _cylinder(name, 0.5, -0.5) for name in ("jv", "jve", "yv", "yve")},
    "iv": _cylinder("iv", 0.5, 0.5),
    "kv": _cylinder("kv", -0.5, -0.5),
    "ive": _cylinder("ive", 0.5, 0.5, scaling=-1),
    "kve": _cylinder("kve", -0.5, -0.5, scaling=1),
    "yn": _of_integer_order("yv", 0.5, -0.5),
    "kn": _of_integer_order("kv", -0.5, -0.5),
    "spherical_jn": _spherical("spherical_jn", 1, -1),
    "spherical_yn": _spherical("spherical_yn", 1, -1),
    "spherical_in": _spherical("spherical_in", 1, 1),
    "spherical_kn": _spherical("spherical_kn", -1, -1),
    "airy": routine(4, x=_airy),
    "struve": _struve("struve", -0.5),
    "modstruve": _struve("modstruve", 0.5),
}
