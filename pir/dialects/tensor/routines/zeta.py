"""Sums of powers by the formula of Euler and Maclaurin, in ops that have their own derivatives.

SciPy exports no routine for Hurwitz's zeta function, of which the polygamma functions are cases.
"""

import math
from collections.abc import Sequence
from typing import Any

from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.routines.rules import call, exp
from pir.dialects.tensor.shapes import apply
from pir.dialects.tensor.special import SHIFT, STIRLING
from pir.ir import Value


def _of_positive(s: Any, q: Any) -> Value:
    """The sum of `(q + k) ** -s` over all `k` from 0, continued to any `s` above -1."""

    def power(z: Any) -> Any:
        return (1 / z) ** s if isinstance(s, int) else z**-s

    far = q + SHIFT
    series: Any = 0.0
    for j, coefficient in reversed([*enumerate(STIRLING)]):
        growth = (s + (2 * j + 1)) * (s + (2 * j + 2)) / ((2 * j + 2) * (2 * j + 3))
        series = coefficient + series * growth / (far * far)
    factor, last = far / (s - 1) + 0.5 + series * s / far, power(far)
    total = scale(last, factor)
    for k in reversed(range(SHIFT)):
        total = total + power(q + k)
    return total


def hurwitz(s: Any, q: Value) -> Value:
    """`scipy.special.zeta(s, q)`, for `s` above 1."""

    def mirrored() -> Sequence[Value]:
        """The sum over all integers `k` has period 1 in `q`, if `s` is an integer."""
        part, sign = q - apply("floor", q), 1 - 2 * (s % 2)
        both = _of_positive(s, part) + sign * (_of_positive(s, 1 - part) - _of_positive(s, 1 - q))
        negative = where(part == 0, math.inf, where((part > 0) & (s % 1 == 0), both, math.nan))
        return [where(q < 0, negative, positive)]

    positive = _of_positive(s, q)
    return q.builder.branch(apply("any", q < 0), mirrored, lambda: [positive])[0]


def trigamma(x: Value) -> Value:
    """`hurwitz(2, x)`, with no branch, so that it fuses."""
    is_mirrored = x < 0
    y = _of_positive(2, where(is_mirrored, 1 - x, x))
    sine = apply("sin", math.pi * where(is_mirrored, x - apply("round", x), 0.5))
    return where(is_mirrored, (math.pi / sine) ** 2 - y, y)


def riemann(s: Value) -> Value:
    is_mirrored = s < -0.01
    y = _of_positive(where(is_mirrored, 1 - s, s), 1.0)
    half = apply("round", s / 2)
    sine = (1 - 2 * (half % 2)) * apply("sin", math.pi * (s / 2 - half))
    size = 2 * exp(apply("gammaln", 1 - s) + (s - 1) * math.log(2 * math.pi))
    return where(is_mirrored, scale(sine, size) * y, y)


def digamma_gap(a: Value, b: Value) -> Value:
    """`digamma(a + b) - digamma(a)`, which stays accurate when `b` is far the smaller."""
    far = a + SHIFT
    u, v = 1 / far, 1 / (far + b)
    # Horner's rule for Stirling's series at `v`, and for its divided difference from `u`.
    series: Any = 0.0
    divided: Any = 0.0
    for coefficient in reversed(STIRLING):
        divided = divided * (u * u) + (series + coefficient)
        series = (series + coefficient) * (v * v)
    total = u * v * (0.5 + divided * (u + v))
    for k in reversed(range(SHIFT)):
        total = total + 1 / (a + k) / (a + b + k)
    is_close = (a > 0) & (abs(b) < a)
    close = apply("log1p", b * u) + b * total
    return where(is_close, close, call("psi", a + b) - call("psi", a))
