"""Native forms of the elementwise ops: for each, one function of registers."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from executor.native.llvm.code import attributed_to
from executor.native.llvm.registers import FALSE, Reg, intrinsic, select
from executor.native.ops import arithmetic, routines, transcendental
from executor.native.ops.arithmetic import bits, is_nan, narrowed
from executor.native.ops.shapes import broadcast_together
from executor.native.ops.tables import FormTable
from executor.native.ops.transcendental import library
from executor.native.values import half
from executor.native.values.tensors import Lazy, Tensor
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.random import threefry
from pir.ir import Operation
from pir.ir.dtypes import BOOL, FLOAT16, INT64

FORMS = FormTable()


def _comparison(compare: Callable[[Reg, Reg], Reg]) -> Callable[[Reg, Reg], Reg]:
    return lambda a, b: compare(*arithmetic.ordered(a, b))


def _logical(combine: Callable[..., Reg]) -> Callable[..., Reg]:
    return lambda *operands: combine(*(x.to(BOOL) for x in operands))


def _rounding(name: str) -> Callable[[Reg], Reg]:
    return lambda x: intrinsic(name, x) if x.dtype.kind == "f" else x


def _is_infinite(x: Reg) -> Reg:
    return abs(x) == np.inf if x.dtype.kind == "f" else FALSE


def _next_half(a: Reg, b: Reg) -> Reg:
    now = half.pack(a)
    neighbour = select((a < b) == (a > 0), now + 1, now - 1)
    moved = select(a == 0, (half.pack(b) & 0x8000) + 1, neighbour)
    return select(is_nan(a) | is_nan(b), a + b, select(a == b, a, half.unpack(moved)))


def _power(a: Reg, b: Reg) -> Reg:
    return transcendental.power(a, b) if a.dtype.kind == "f" else arithmetic.integer_power(a, b)


_FROM_LIBM = (
    *("expm1", "log1p", "log2", "log10", "nextafter", "cbrt"),
    *("tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "asinh", "acosh", "atanh"),
)
_FROM_SCIPY = ("erfinv", "gamma", "gammaln")

_FUNCTIONS: dict[str, Callable[..., Reg]] = {
    **{
        name: getattr(arithmetic, name)
        for name in ("add", "multiply", "scale", "maximum", "minimum", "sign")
    },
    "subtract": operator.sub,
    "divide": operator.truediv,
    "floor_divide": lambda a, b: arithmetic.divide_down(a, b)[0],
    "remainder": arithmetic.remainder,
    "negative": operator.neg,
    "positive": lambda x: x,
    "abs": abs,
    "pow": _power,
    "where": select,
    "copysign": partial(intrinsic, "copysign"),
    "sqrt": partial(intrinsic, "sqrt"),
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    "round": _rounding("rint"),
    "isnan": is_nan,
    "isinf": _is_infinite,
    "isfinite": lambda x: ~(_is_infinite(x) | is_nan(x)),
    "signbit": lambda x: bits(x) < 0,
    "equal": _comparison(operator.eq),
    "not_equal": _comparison(operator.ne),
    "less": _comparison(operator.lt),
    "less_equal": _comparison(operator.le),
    "greater": _comparison(operator.gt),
    "greater_equal": _comparison(operator.ge),
    "logical_and": _logical(operator.and_),
    "logical_or": _logical(operator.or_),
    "logical_xor": _logical(operator.xor),
    "logical_not": _logical(operator.invert),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_invert": operator.invert,
    "bitwise_left_shift": arithmetic.shift_left,
    "bitwise_right_shift": arithmetic.shift_right,
    **{name: getattr(transcendental, name) for name in ("exp", "log", "tanh", "sin", "cos")},
    **{name: getattr(transcendental, name) for name in ("erf", "erfc", "sech_squared", "hypot")},
    "logaddexp": transcendental.log_add_exp,
    "threefry": partial(threefry, astype=Reg.to),
    "expit": lambda x: 1 / (1 + transcendental.exp(-x)),
    **{name: library(name) for name in _FROM_LIBM},
    **{name: partial(routines.of_one_float, name) for name in _FROM_SCIPY},
}
_NAMES = dict.fromkeys(f"tensor.{name}" for name in ("astype", "special", *_FUNCTIONS))

_OF_SCALARS: dict[str, Callable[..., Reg]] = {
    **{name: library(name) for name in ("pow", "log", "erfc")},
    "sin": transcendental.scalar_sin,
    "cos": transcendental.scalar_cos,
}
"""For a scalar, code with a table or a branch is quicker than the code that vectorises."""

_POWERS: dict[float, Callable[[Reg, Reg], Reg]] = {
    -1: lambda x, _: 1 / x,
    0.5: lambda x, _: intrinsic("sqrt", x),
    3: lambda x, _: x * x * x,
    4: lambda x, _: (x * x) * (x * x),
}
"""Quicker ways to raise a float to a constant. NumPy, too, takes a root for 0.5."""


def has_function(op: Operation) -> bool:
    return op.name in _NAMES


def is_lane_by_lane(op: Operation) -> bool:
    """Whether a vector takes as long as all its elements would."""
    name = op.name.removeprefix("tensor.")
    if name == "astype":  # few processors convert vectors between floats and int64
        ends = op.operands[0].dtype, op.result.dtype
        return INT64 in ends and any(dtype.kind == "f" for dtype in ends)
    return name in (*_FROM_LIBM, *_FROM_SCIPY, "special", "floor_divide", "remainder")


def _on_behalf_of(op: Operation, function: Callable[..., Reg]) -> Callable[..., Reg]:
    """A fused loop belongs to its last op, but an import has to name the op that needs it."""

    def attributed(*operands: Reg) -> Reg:
        with attributed_to(op):
            return function(*operands)

    return attributed


def function_of(op: Operation, is_scalar: bool) -> Callable[..., Reg]:
    """The op as a function of registers."""
    name, dtype = op.name.removeprefix("tensor."), op.result.dtype
    if name == "astype":
        return lambda x: arithmetic.convert(x, dtype)
    if name == "special":
        return _on_behalf_of(op, partial(routines.special, op))
    if name == "nextafter" and dtype == FLOAT16:
        return _next_half
    function = _FUNCTIONS[name]
    if name in _FROM_SCIPY:
        function = _on_behalf_of(op, function)
    if dtype.kind == "f" and is_scalar:
        function = _OF_SCALARS.get(name, function)
    if name == "pow" and dtype.kind == "f":
        function = _POWERS.get(number_of(op.operands[1]), function)
    return (lambda *xs: narrowed(function(*xs), dtype)) if dtype == FLOAT16 else function


@FORMS.lazy(*_NAMES)
def _elementwise(op: Operation, *operands: Tensor) -> Tensor:
    function, dtype = function_of(op, is_scalar=False), op.result.dtype
    wide = broadcast_together(operands)
    stretched = [x.stretched for x in wide]
    return Lazy(dtype, wide[0].shape, lambda i: function(*(x.at(i) for x in wide)), stretched)
