"""The gamma and beta functions, their incomplete forms, and the inverses of those."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.routines.fractions import betainc_by_shape, gammainc_by_shape
from pir.dialects.tensor.routines.rules import Routine, call, exp, log, routine
from pir.dialects.tensor.routines.zeta import digamma_gap, trigamma
from pir.dialects.tensor.shapes import apply
from pir.ir import Value

_FLAT_POWER = 8
"""From this power on, every derivative of an order in use is 0 at the root."""


def _psi(x: Value) -> Value:
    return call("psi", x)


def _rgamma_slope(x: Value) -> Value:
    """By reflection on the left, where the plain formula is 0 times infinity at each pole."""
    whole = apply("round", x)
    angle, sign = math.pi * (x - whole), 1 - 2 * (whole % 2)
    turning = apply("cos", angle) - _psi(1 - x) * apply("sin", angle) / math.pi
    return where(x < 0.5, sign * apply("gamma", 1 - x) * turning, -call("rgamma", x) * _psi(x))


def _binom_slope(y: Value, n: Value, k: Value, plain: Value, signs: tuple[int, int]) -> Value:
    """Where the coefficient is 0, the slope comes from the factor that vanishes."""
    low, high = k + 1, n - k + 1
    first = _rgamma_slope(low) * call("rgamma", high)
    second = call("rgamma", low) * _rgamma_slope(high)
    at_zero = apply("gamma", n + 1) * (signs[0] * first + signs[1] * second)
    return where(y == 0, at_zero + y * _psi(n + 1) * (signs[0] == 0), y * plain)


def split_power(x: Value, a: Value, log_x: Value) -> tuple[Value, Value]:
    """`x**a` as a factor and the logarithm of the rest, which alone would have no slope at 0."""
    is_root = (x == 0) & (a > 0) & (a < _FLAT_POWER)
    return where(is_root, x**a, 1), where(is_root, 0, scale(a, log_x))


def gamma_density(a: Value, x: Value) -> Value:
    factor, logarithm = split_power(x, a - 1, log(x))
    return where(x == math.inf, 0, factor * exp(logarithm - x - apply("gammaln", a)))


def beta_density(a: Value, b: Value, x: Value) -> Value:
    left, log_left = split_power(x, a - 1, log(x))
    right, log_right = split_power(1 - x, b - 1, apply("log1p", -x))
    return left * right * exp(log_left + log_right - call("betaln", a, b))


def _student_density(df: Value, t: Value) -> Value:
    height = call("poch", df / 2, 0.5) / apply("sqrt", math.pi * df)
    density = height * exp(-(df + 1) / 2 * apply("log1p", t * t / df))
    return where(df == math.inf, exp(-t * t / 2) / math.sqrt(2 * math.pi), density)


def _student_by_freedom(df: Value, t: Value) -> Value:
    """At `t` = 0 the beta function has a cusp, and only a series keeps the next derivative."""
    x, rest = 1 / (1 + t * t / df), 1 / (1 + df / (t * t))
    half, area = t.builder.constant(0.5), scale(_student_density(df, t), t)
    far = -apply("sign", t) * betainc_by_shape(0, df / 2, half, x, rest) / 4
    return where(t == 0, area * digamma_gap(df / 2, half) / 2, far) - area / (2 * df)


def chi_squared_density(x: Value, df: Value, nc: Value) -> Value:
    """Of the noncentral distribution."""
    order, z = df / 2 - 1, apply("sqrt", nc * x)
    gap = apply("sqrt", x) - apply("sqrt", nc)
    far = exp(order / 2 * log(x / nc) - gap * gap / 2) * call("ive", order, z)
    near = gamma_density(df / 2, x / 2) * exp(-nc / 2) * call("hyp0f1", df / 2, nc * x / 4)
    return where(nc * x < 100, near, far) / 2


def _distribution(
    name: str, inverse: str, sign: int, slopes: Mapping[str, Callable[..., Value]]
) -> dict[str, Routine]:
    """A distribution function, or with `sign` -1 its complement, and the inverse of that.

    The last of `slopes` is the density. The inverse has the implicit function's derivatives.
    """
    *shapes, variable = slopes
    density = slopes[variable]

    def forward(slope: Callable[..., Value], y: Value, *operands: Value) -> Value:
        return sign * slope(*operands)

    def by_shape(slope: Callable[..., Value], x: Value, *operands: Value) -> Value:
        return -scale(slope(*operands[:-1], x), 1 / density(*operands[:-1], x))

    direct: dict[str, Any] = {key: partial(forward, slope) for key, slope in slopes.items()}
    implicit: dict[str, Any] = {key: partial(by_shape, slopes[key]) for key in shapes}
    by_probability = lambda x, *operands: sign / density(*operands[:-1], x)  # noqa: E731
    return {name: routine(**direct), inverse: routine(**implicit, p=by_probability)}


_GAMMA = {"a": gammainc_by_shape, "x": gamma_density}
_BETA: dict[str, Callable[..., Value]] = {
    "a": lambda a, b, x: betainc_by_shape(0, a, b, x, 1 - x),
    "b": lambda a, b, x: betainc_by_shape(1, a, b, x, 1 - x),
    "x": beta_density,
}

TABLE = {
    "psi": routine(x=lambda y, x: trigamma(x)),
    "loggamma": routine(x=lambda y, x: _psi(x)),
    "rgamma": routine(x=lambda y, x: _rgamma_slope(x)),
    "gammasgn": routine(x=lambda y, x: 0.0),
    "beta": routine(
        a=lambda y, a, b: -y * digamma_gap(a, b), b=lambda y, a, b: -y * digamma_gap(b, a)
    ),
    "betaln": routine(a=lambda y, a, b: -digamma_gap(a, b), b=lambda y, a, b: -digamma_gap(b, a)),
    "poch": routine(
        z=lambda y, z, m: where(
            y == 0, apply("gamma", z + m) * _rgamma_slope(z), y * digamma_gap(z, m)
        ),
        m=lambda y, z, m: y * _psi(z + m),
    ),
    "binom": routine(
        n=lambda y, n, k: _binom_slope(y, n, k, digamma_gap(n - k + 1, k), (0, 1)),
        k=lambda y, n, k: _binom_slope(y, n, k, digamma_gap(k + 1, n - 2 * k), (1, -1)),
    ),
    **_distribution("gammainc", "gammaincinv", 1, _GAMMA),
    **_distribution("gammaincc", "gammainccinv", -1, _GAMMA),
    **_distribution("betainc", "betaincinv", 1, _BETA),
    **_distribution("betaincc", "betainccinv", -1, _BETA),
    **_distribution("stdtr", "stdtrit", 1, {"df": _student_by_freedom, "t": _student_density}),
    "chndtr": routine(
        x=lambda y, x, df, nc: chi_squared_density(x, df, nc),
        df=None,
        nc=lambda y, x, df, nc: -chi_squared_density(x, df + 2, nc),
    ),
}
