"""The elementwise ops that NumPy has as ufuncs, each with its partial derivatives."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.elementwise import broadcasts_safely, costly, elementwise, where
from pir.dialects.tensor.shapes import apply
from pir.ir import Operation, Value
from pir.ir.dtypes import BOOL, is_integer


def _without_one(a: Value, b: Value) -> Value | None:
    return a if number_of(b) == 1 else b if number_of(a) == 1 else None


def _without_zero(a: Value, b: Value) -> Value | None:
    """Adding zero can be dropped only for integers, since -0.0 + 0.0 is not -0.0."""
    if a.dtype != BOOL and not is_integer(a.dtype):
        return None
    return a if number_of(b) == 0 else b if number_of(a) == 0 else None


def _less_zero(a: Value, b: Value) -> Value | None:
    return a if is_integer(a.dtype) and number_of(b) == 0 else None


def _simpler_pow(a: Value, b: Value) -> Value | None:
    exponent = number_of(b)
    return a if exponent == 1 else a * a if exponent == 2 else None


def _pow_partials(y: Value, a: Value, b: Value) -> Sequence[Any]:
    # At a = 0 the plain formulas would multiply 0 by infinity.
    if number_of(b) is None:
        by_base: Any = b * a ** where((a == 0) & (b == 0), 1, b - 1)
        return by_base, y * apply("log", where(a == 0, 1, a))
    return (b * a ** (b - 1) if number_of(b) else None), None


def _extremum_partials(y: Value, a: Value, b: Value) -> Sequence[Any]:
    """Equal operands share the derivative."""
    share = where(a == b, y.builder.constant(0.5, y.dtype), 1)
    return where(a == y, share, 0), where(b == y, share, 0)


def _hypot_partials(y: Value, a: Value, b: Value) -> Sequence[Any]:
    """At the origin they are zero, as the derivative of `abs` is."""
    radius = where(y == 0, 1, y)
    return a / radius, b / radius


def _atan2_partials(y: Value, a: Value, b: Value) -> Sequence[Any]:
    radius = apply("hypot", a, b)
    return b / radius / radius, -a / radius / radius


def _pow_is_safe(op: Operation) -> bool:
    return op.result.dtype.kind != "i" and broadcasts_safely(op)


def _scaled(op: Operation, factors: Sequence[int] = (1, 0)) -> Sequence[int]:
    """The operand that a constant scales. An infinite factor would turn a term of 0 into NaN."""
    numbers = ((i, number_of(op.operands[i])) for i in factors)
    return [1 - i for i, number in numbers if number and math.isfinite(number)][:1]


def _logaddexp_partials(y: Value, a: Value, b: Value) -> Sequence[Any]:
    gap = where((a == b) & apply("isinf", a), 0, a - b)
    return apply("expit", gap), apply("expit", -gap)


_PIECEWISE_CONSTANT = """
    sign floor ceil trunc isnan isinf isfinite signbit equal not_equal less less_equal greater
    greater_equal logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor
    bitwise_invert bitwise_left_shift bitwise_right_shift
"""

_linear = partial(elementwise, additive=lambda op: range(len(op.operands)))
_product = partial(elementwise, additive=_scaled)
_quotient = partial(costly, additive=partial(_scaled, factors=[1]))

UFUNC_OPS = (
    ADD := _linear("add", np.add, lambda y, a, b: (1, 1), simplify=_without_zero),
    SUBTRACT := _linear("subtract", np.subtract, lambda y, a, b: (1, -1), simplify=_less_zero),
    _linear("negative", np.negative, lambda y, x: [-1]),
    MULTIPLY := _product("multiply", np.multiply, lambda y, a, b: (b, a), simplify=_without_one),
    _quotient("divide", np.divide, lambda y, a, b: (1 / b, -y * (1 / b))),
    elementwise("positive", np.positive, lambda y, x: [1], doc="A copy that no pass removes."),
    elementwise("abs", np.absolute, lambda y, x: [apply("sign", x)]),
    elementwise("maximum", np.maximum, _extremum_partials),
    elementwise("minimum", np.minimum, _extremum_partials),
    elementwise(
        "copysign", np.copysign, lambda y, a, b: (apply("sign", a) * apply("sign", y), None)
    ),
    costly("floor_divide", np.floor_divide),
    costly("remainder", np.remainder, lambda y, a, b: (1, -(a // b))),
    POW := costly("pow", np.power, _pow_partials, simplify=_simpler_pow, safe=_pow_is_safe),
    SQRT := costly("sqrt", np.sqrt, lambda y, x: [0.5 / y]),
    costly("cbrt", np.cbrt, lambda y, x: [(1 / 3) / (y * y)]),
    HYPOT := costly("hypot", np.hypot, _hypot_partials),
    costly("nextafter", np.nextafter, lambda y, a, b: (1, None)),
    costly("exp", np.exp, lambda y, x: [y]),
    costly("expm1", np.expm1, lambda y, x: [apply("exp", x)]),
    costly("log", np.log, lambda y, x: [1 / x]),
    costly("log1p", np.log1p, lambda y, x: [1 / (1 + x)]),
    costly("log2", np.log2, lambda y, x: [(1 / math.log(2)) / x]),
    costly("log10", np.log10, lambda y, x: [(1 / math.log(10)) / x]),
    costly("sin", np.sin, lambda y, x: [apply("cos", x)]),
    costly("cos", np.cos, lambda y, x: [-apply("sin", x)]),
    costly("tan", np.tan, lambda y, x: [1 + y * y]),
    costly("asin", np.arcsin, lambda y, x: [1 / apply("sqrt", (1 - x) * (1 + x))]),
    costly("acos", np.arccos, lambda y, x: [-1 / apply("sqrt", (1 - x) * (1 + x))]),
    costly("atan", np.arctan, lambda y, x: [1 / (1 + x * x)]),
    costly("atan2", np.arctan2, _atan2_partials),
    costly("sinh", np.sinh, lambda y, x: [apply("cosh", x)]),
    costly("cosh", np.cosh, lambda y, x: [apply("sinh", x)]),
    costly("tanh", np.tanh, lambda y, x: [apply("sech_squared", x)]),
    costly("asinh", np.arcsinh, lambda y, x: [1 / apply("hypot", x, 1)]),
    costly("acosh", np.arccosh, lambda y, x: [1 / (apply("sqrt", x - 1) * apply("sqrt", x + 1))]),
    costly("atanh", np.arctanh, lambda y, x: [1 / ((1 - x) * (1 + x))]),
    costly("logaddexp", np.logaddexp, _logaddexp_partials),
    elementwise("round", np.rint),
    *(elementwise(name, getattr(np, name)) for name in _PIECEWISE_CONSTANT.split()),
)
