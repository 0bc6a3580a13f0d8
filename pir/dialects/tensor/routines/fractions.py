"""The derivatives of the incomplete gamma and beta functions by their shape parameters.

The smaller tail of each is an elementary factor over a continued fraction (DLMF 8.9 and 8.17). A
loop sums the fraction together with its derivative. SciPy supplies the tail itself, so only
logarithmic derivatives are computed here, and nothing underflows before the result does.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from attrs import frozen

from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.routines.rules import call, log
from pir.dialects.tensor.routines.zeta import digamma_gap
from pir.dialects.tensor.shapes import apply, full_like
from pir.ir import Value

_TOLERANCE = 2.0**-56
_MAX_TRIPS = 100_000
"""Enough for shapes up to about 1e13. Where it is not, the derivative is NaN."""


@frozen
class _Dual:
    """A number with its derivative by the one parameter."""

    value: Any
    slope: Any

    def __add__(self, other: Any) -> "_Dual":
        if isinstance(other, _Dual):
            return _Dual(self.value + other.value, self.slope + other.slope)
        return _Dual(self.value + other, self.slope)

    def __mul__(self, other: Any) -> "_Dual":
        if isinstance(other, _Dual):
            slope = self.slope * other.value + self.value * other.slope
            return _Dual(self.value * other.value, slope)
        return _Dual(self.value * other, self.slope * other)

    def inverse(self) -> "_Dual":
        inverse = 1 / self.value
        return _Dual(inverse, -self.slope * inverse * inverse)


def _either(condition: Value, a: _Dual, b: _Dual) -> _Dual:
    return _Dual(where(condition, a.value, b.value), where(condition, a.slope, b.slope))


def _log_slope(first: _Dual, terms: Callable[[Value], Sequence[_Dual]]) -> Value:
    """Of `1 + d1 / (1 + d2 / (1 + ...))`, by Steed's method. `terms(m)` gives d(2m), d(2m + 1)."""

    def is_open(total: _Dual, step: _Dual) -> Any:
        size = abs(total.slope) + abs(first.slope)
        is_moving = abs(step.value) > _TOLERANCE * abs(total.value)
        return is_moving | (abs(step.slope) > _TOLERANCE * size)

    def trip(m: Value, *state: Value) -> Sequence[Any]:
        total, step, ratio = map(_Dual, state[::2], state[1::2])
        for term in terms(m):
            product = term * ratio
            ratio = (product + 1).inverse()
            step = step * product * ratio * -1
            total = total + step
        goes_on = apply("any", is_open(total, step)) & (m < _MAX_TRIPS)
        return goes_on, m + 1, *(x for d in (total, step, ratio) for x in (d.value, d.slope))

    one, zero = full_like(first.value, 1), full_like(first.value, 0)
    start = 1.0, first.value + 1, first.slope, first.value, first.slope, one, zero
    _, *state = one.builder.loop(True, start, trip)
    total, step, _ = map(_Dual, state[::2], state[1::2])
    return where(is_open(total, step), math.nan, total.slope / total.value)


def _unless_idle(tail: Value, x: Value) -> Value:
    """A NaN stops the loop at once, where the arguments are invalid or the tail has underflowed."""
    return where(tail > 0, x, math.nan)


def gammainc_by_shape(a: Value, x: Value) -> Value:
    is_lower = x < a + 1
    tail = where(is_lower, call("gammainc", a, x), call("gammaincc", a, x))
    shape, z = _Dual(a, 1.0), _unless_idle(tail, x)

    def upper(m: Any) -> _Dual:
        return _Dual((m + 1 - a) / z, -1 / z)

    def terms(m: Value) -> Sequence[_Dual]:
        middle = shape + 2 * m
        even = (middle * (middle + -1)).inverse() * (m * z)
        odd = (shape + m) * (middle * (middle + 1)).inverse() * -z
        return _either(is_lower, even, _Dual(m / z, 0.0)), _either(is_lower, odd, upper(m))

    fraction = _log_slope(_either(is_lower, (shape + 1).inverse() * -z, upper(0)), terms)
    factor = log(x) - call("psi", where(is_lower, a + 1, a))
    return scale(where(is_lower, tail, -tail), factor - fraction)


def betainc_by_shape(position: int, a: Value, b: Value, x: Value, rest: Value) -> Value:
    """By `a` for position 0, and by `b` for 1. `rest` is `1 - x`, which may be known better."""
    is_lower = x < (a + 1) / (a + b + 2)
    p, q = where(is_lower, a, b), where(is_lower, b, a)
    tail = call("betainc", p, q, near := where(is_lower, x, rest))
    is_by_p = is_lower if position == 0 else ~is_lower
    seed, z = where(is_by_p, 1.0, 0.0), _unless_idle(tail, near)
    own, other = _Dual(p, seed), _Dual(q, 1 - seed)
    both = _Dual(p + q, 1.0)

    def terms(m: Value) -> Sequence[_Dual]:
        middle = own + 2 * m
        even = (other + -m) * (middle * (middle + -1)).inverse() * (m * z)
        return even, (own + m) * (both + m) * (middle * (middle + 1)).inverse() * -z

    fraction = _log_slope(both * (own + 1).inverse() * -z, terms)
    base, other_base = (x, rest) if position == 0 else (rest, x)
    power = where(base < 0.5, log(base), apply("log1p", -other_base))
    factor = power + digamma_gap(where(is_by_p, p + 1, q), where(is_by_p, q - 1, p))
    return scale(where(is_lower, tail, -tail), factor - fraction)
