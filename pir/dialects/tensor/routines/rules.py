"""A row of the tables of routines, and what their derivatives are written with."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply
from pir.ir import Value
from pir.ir.dtypes import FLOAT64, INT64, DType

Slope: TypeAlias = Callable[..., Any]
"""`(result, *operands)` -> a partial derivative. For several results, `(*operands)` -> a tuple."""

COMPLEX = "complex_"
"""The prefix of a routine whose last two operands, and whose two results, are complex parts."""
_DTYPES = {"degree": (INT64, FLOAT64), "integer": (INT64,)}
_STENCIL = (4 / 5, -1 / 5, 4 / 105, -1 / 280)


class Routine(NamedTuple):
    parameters: Sequence[str]
    dtypes: Sequence[Sequence[DType]]
    slopes: Sequence[Slope | None]
    results: int


def routine(results: int = 1, **slopes: Slope | None) -> Routine:
    """The keywords are its parameters in order, each with the derivative by it, if pir has one.

    One called `integer` is an int64, and a `degree` may be.
    """
    dtypes = [_DTYPES.get(name, (FLOAT64,)) for name in slopes]
    return Routine([*slopes], dtypes, [*slopes.values()], results)


def call(name: str, *operands: Any, result: int = 0) -> Value:
    """Add a call of a routine. A Python int becomes an int64, and a float a float64."""
    builder = next(x.builder for x in operands if isinstance(x, Value))
    made: Value = builder.op("tensor.special", *operands, function=name, result=result)
    return made


def real(n: Value) -> Value:
    return astype(n, FLOAT64)


def exp(x: Value) -> Value:
    return apply("exp", x)


def log(x: Value) -> Value:
    return apply("log", x)


def polynomial(x: Any, coefficients: Sequence[Any]) -> Any:
    """The constant term is first."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = x * total + coefficient
    return total


def central_difference(function: Callable[[Value], Value], x: Value, step: Value) -> Value:
    """The slope of an analytic function, with an error of the eighth order in `step`."""
    # As a power of two the step adds almost no rounding, and has no derivative of its own.
    h = 2.0 ** apply("floor", apply("log2", step))
    terms = [w * (function(x + k * h) - function(x - k * h)) for k, w in enumerate(_STENCIL, 1)]
    return sum(terms[1:], terms[0]) / h
