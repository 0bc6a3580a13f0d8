"""Python's functions of numbers, where they promise more than NumPy's do.

`round` and `math.fsum` give the exact result, rounded once. Both rest on sums and products that
return their rounding errors as well (Knuth; Dekker, 1971).
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from pir.dialects.tensor.indexing import update
from pir.errors import TypeMismatchError
from pir.ir import Value
from pir.ir.dtypes import FLOAT64, INT64
from pir.numpy import _functions as xp
from pir.numpy import _special as special
from pir.numpy._operators import MAX_INT, as_number, raise_if
from pir.tracing.tracer import Tracer, apply, wrap

_EXACT_POWERS = range(23)
"""The powers of ten that a float holds."""
_DIGITS = range(-308, 324)
"""With fewer digits than these every float rounds to zero, and with more to itself."""


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def _halves(x: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits that sum to `x`."""
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def _times_power_of_ten(x: Tracer, n: int) -> tuple[Any, Any]:
    """The product, and its rounding error to about 50 bits."""
    exponent = round(n * math.log2(10))
    factor = Fraction(10) ** n / Fraction(2) ** exponent
    # The power of two goes on in two steps, on either side, so that nothing leaves the range.
    first, second = 2.0 ** (exponent // 2), 2.0 ** (exponent - exponent // 2)
    x, high = x * first, float(factor)
    (a, b), (c, d), product = _halves(x), _halves(high), x * high
    error = (((a * c - product) + a * d + b * c) + b * d) + x * float(factor - Fraction(high))
    product, error = _two_sum(product, error)
    result = product * second
    # A subnormal result has been rounded twice, which this undoes.
    lost = ((product - result / second) + error) * second
    return xp.where(abs(result) < np.finfo(float).tiny, result + lost, result), error * second


def _round_float(x: Tracer, digits: int) -> Any:
    if digits not in _DIGITS:
        return x if digits > 0 else xp.where(xp.isfinite(x), x * 0.0, x)
    scaled, error = _times_power_of_ten(x, digits)
    if digits not in _EXACT_POWERS:  # a true tie leaves the error of the power itself
        error = xp.where(abs(error) > abs(scaled) * 2.0**-102, error, 0.0)
    units = xp.rint(scaled)
    is_false_tie = (abs(scaled - units) == 0.5) & (error != 0)
    units = xp.where(is_false_tie, scaled + xp.copysign(0.5, error), units)
    if digits in _EXACT_POWERS:
        result = units / 10.0**digits
    else:
        result = _times_power_of_ten(units, -digits)[0]
    result = xp.where(abs(scaled) < 2.0**53, xp.copysign(result, x), x)
    if digits < 0:
        is_lost = xp.isinf(result) & xp.isfinite(x)
        raise_if(is_lost, OverflowError, "rounded value too large to represent")
    return result


def _round_int(x: Tracer, digits: int) -> Any:
    if digits >= 0:
        return x
    if (unit := 10**-digits) >= MAX_INT:
        is_lost = (x > unit // 2) | (x < -unit // 2) if unit // 2 < MAX_INT else False
        raise_if(xp.asarray(is_lost), OverflowError, "this int does not fit in 64 bits")
        return x * 0
    units, rest = x // unit, x % unit
    return (units + as_number(rest + units % 2 > unit // 2, INT64, 1)) * unit


def round_number(x: Tracer, digits: int) -> Tracer:
    """`round(x, digits)` for a Python number. NumPy's rounds `x * 10**digits` before it looks."""
    if x.dtype.kind != "f":
        return _round_int(as_number(x, INT64, x.bound), digits)  # type: ignore[no-any-return]
    return as_number(_round_float(apply("stop_gradient", x), digits), FLOAT64)


def _distilled(terms: Value) -> Tracer:
    """Terms with the same exact sum, in which each is too small to change the next.

    A sweep carries the rounded sum to the end, and leaves the errors behind. The terms settle in
    two or three sweeps, unless they cancel at many scales.
    """
    builder, n = terms.builder, wrap(terms).shape[0]
    last = xp.asarray(n - 1).value

    def step(i: Value, terms: Value, has_changed: Value) -> tuple[Value, ...]:
        low, high = terms[i], terms[i + 1]
        total, error = _two_sum(low, high)
        terms = update("index_set", update("index_set", terms, i, error), i + 1, total)
        return i + 1 < last, i + 1, terms, has_changed | (total != high)

    def sweep(terms: Value) -> tuple[Value, ...]:
        _, terms, has_changed = builder.loop(True, [0, terms, False], step)
        return has_changed & builder.op("tensor.isfinite", terms[last]), terms

    return wrap(builder.loop(True, [terms], sweep)[0])


def fsum(items: Any) -> Tracer:
    x = xp.asarray(items, FLOAT64)
    if x.ndim != 1:
        raise TypeMismatchError(f"expected a sequence of numbers, found {x.type}")
    is_finite = xp.isfinite(x)
    finite = xp.where(is_finite, x, 0.0)
    constant = apply("stop_gradient", finite)
    terms = _distilled(xp.concat([xp.zeros(3), constant]).value)
    tiny, low, high = terms[-3], terms[-2], terms[-1]
    raise_if(~xp.isfinite(high), OverflowError, "intermediate overflow in fsum")
    raise_if(xp.any(x == np.inf) & xp.any(x == -np.inf), ValueError, "-inf + inf in fsum")
    # If `low` is just half a unit of `high`, what lies below it breaks the tie.
    other = high + 2 * low
    is_beyond = (other - high == 2 * low) & (xp.sign(tiny) == xp.sign(low))
    # This is zero with the derivative of a sum, or else the sum of what is not finite.
    rest = xp.sum(x - constant)
    return as_number(xp.where(is_beyond, other, high) + rest, FLOAT64)


def gamma(x: Tracer) -> Any:
    raise_if(x == -math.inf, ValueError, "math domain error")
    return special.gamma(x)
