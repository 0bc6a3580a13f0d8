"""Operators on traced values. On traced Python numbers they follow Python's rules.

An int is an int64, and raises `OverflowError` where Python's would grow. Each traced int carries a
bound on its magnitude, which proves most of those checks unnecessary.
"""

import math
from typing import Any

from pir.dialects.cf.assertions import check
from pir.dialects.tensor.promotion import WEAK_TYPES
from pir.dialects.tensor.shapes import reshape
from pir.errors import TypeMismatchError
from pir.ir.dtypes import FLOAT64, INT64, is_complex
from pir.location import caller
from pir.numpy._creation import astype
from pir.numpy._layouts import of_ufunc
from pir.tracing.tracer import (
    MAX_COUNT,
    DynamicList,
    Tracer,
    active_trace,
    apply,
    lift,
    value_of,
    wrap,
)

MAX_INT = 2.0**63
_SMALL_STEP = 64
_ORDERINGS = {"less", "less_equal", "greater", "greater_equal"}
_LOGICAL = {"bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_invert"}
"""These keep a bool a bool. Python's own `~True` is -2, which it deprecates and no one means."""


def raise_if(condition: Any, error: type[Exception], message: str) -> None:
    check(~reshape(value_of(condition), []), error, message)


def is_number(x: Any) -> bool:
    return x.weak if isinstance(x, Tracer) else type(x) in (bool, *WEAK_TYPES)


def as_number(x: Any, dtype: Any, bound: float = MAX_INT) -> Tracer:
    """Convert a scalar to a traced Python number of this dtype."""
    made = astype(x, dtype)
    made.weak, made.bound = True, bound
    return made


def ordered(x: Any) -> Any:
    """Return a number, where Python takes any but a complex one."""
    if isinstance(x, complex) or (isinstance(x, Tracer) and is_complex(x.dtype)):
        raise TypeMismatchError(
            "expected a real number, found a complex one; take its .real or its abs()", caller()
        )
    return x


def _as_int(x: Any) -> Any:
    """Convert a bool to an int, as Python's arithmetic does."""
    if isinstance(x, Tracer):
        return as_number(x, INT64, 1) if x.dtype.kind == "b" else x
    return int(x) if type(x) is bool else x


def _repeats(times: Any, items: Any) -> bool:
    is_scalar = isinstance(times, Tracer) and not times.is_array
    is_count = is_scalar and times.dtype.kind in ("biu" if times.weak else "iu")
    return is_count and isinstance(items, list | tuple | DynamicList)


def operate(name: str, *operands: Any) -> Any:
    if name == "multiply" and (_repeats(*operands) or _repeats(*operands[::-1])):
        return NotImplemented
    if not all(map(is_number, operands)):
        result = apply(name, *operands)
        result.cell.layout = of_ufunc(name, result, operands)
        return result
    if name in _ORDERINGS:
        operands = tuple(map(ordered, operands))
    if name not in _LOGICAL:
        operands = tuple(map(_as_int, operands))
    if name == "pow":
        operands = operands[0], _exponent(*operands)
    result = apply(name, *operands)
    result.weak = True
    if result.dtype == INT64:
        result.bound = _bound(
            name, *(x.bound if isinstance(x, Tracer) else abs(x) for x in operands)
        )
        if (
            result.bound > MAX_COUNT
            and (overflows := _overflows(name, result, *operands)) is not None
        ):
            raise_if(overflows, OverflowError, "this int does not fit in 64 bits; use a float")
            if name == "pow" or all(isinstance(x, Tracer) for x in operands):
                for trace in active_trace().ancestry():
                    trace.has_growing_ints |= name in ("pow", "multiply")
        result.bound = min(result.bound, MAX_INT)
    return result


def _exponent(base: Any, n: Any) -> Any:
    """The exponent of `base ** n`: a float for `2 ** -k`, and an int for `2 ** k`."""
    if not isinstance(n, Tracer):
        return float(n) if type(n) is int and n < 0 else n
    if n.dtype == INT64 and lift(base).dtype == INT64:
        if lift(n).is_negation:
            return as_number(n, FLOAT64)
        raise_if(n < 0, ValueError, "this power of an int would be a float; make the base a float")
    return n


def _bound(name: str, a: float, b: float = 0) -> float:
    match name:
        case "add" | "subtract":
            return a + b if min(a, b) > _SMALL_STEP or max(a, b) < MAX_COUNT / 2 else max(a, b)
        case "multiply":
            return float(a) * b
        case "remainder":
            return b
        case "pow" | "bitwise_left_shift":
            base, factor = (max(a, 1), 1) if name == "pow" else (2, a)
            return factor * math.exp2(min(b * math.log2(base), 64))
        case "bitwise_and" | "bitwise_or" | "bitwise_xor" | "bitwise_invert":
            return 2 * max(a, b) + 1
    return a


def _overflows(name: str, result: Tracer, *operands: Any) -> Any:
    r, a, b = (wrap(lift(x).value) for x in (result, operands[0], operands[-1]))
    match name:
        case "add":
            return ((a ^ r) & (b ^ r)) < 0
        case "subtract":
            return ((a ^ b) & (a ^ r)) < 0
        case "negative" | "abs":
            return (a & r) < 0
        case "floor_divide":
            return (a & b & r) < 0
        case "bitwise_left_shift":
            return (r >> b) != a
        case "multiply" | "pow":
            # A result that wrapped around is off by at least 2**64; any other is nearly exact.
            estimate = apply(name, astype(a, FLOAT64), astype(b, FLOAT64))
            return abs(estimate - astype(r, FLOAT64)) > MAX_INT
    return None


def to_int(x: Any, rounding: str = "trunc") -> Tracer:
    """Round a scalar to a traced Python int, for `int(x)`, `math.floor(x)` and the like."""
    x = lift(ordered(x))
    if x.dtype.kind != "f":
        return as_number(
            x, INT64, x.bound if x.weak else min(2.0 ** (8 * x.dtype.itemsize), MAX_INT)
        )
    x = apply(rounding, astype(x, FLOAT64))
    raise_if(x != x, ValueError, "cannot convert float NaN to integer")
    raise_if(abs(x) > MAX_COUNT, OverflowError, "this float is too large for an int of 64 bits")
    return as_number(x, INT64, MAX_COUNT)
