"""NumPy's rules for mixing dtypes. Ops themselves never convert: these add the casts."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from attrs import frozen

from pir.dialects.tensor.shapes import apply
from pir.errors import TypeMismatchError
from pir.ir import OpBuilder, Value
from pir.ir.dtypes import FLOAT16, FLOAT32, DType, as_dtype


@frozen(eq=False)
class Weak:
    """A weakly typed value: it stands for a Python number, and takes the dtype of an array."""

    value: Value


WEAK_TYPES = (int, float, complex)
"""Python's numbers, which take the dtype of an array beside them."""

Kind: TypeAlias = DType | type[int] | type[float] | type[complex]
"""What promotion needs to know of an operand: its dtype, or that it is a Python number."""


def weak_kind(dtype: DType) -> Kind:
    """The kind of a weakly typed value of this dtype."""
    return {"i": int, "f": float, "c": complex}.get(dtype.kind, dtype)


def kind_of(operand: Any) -> Kind:
    if isinstance(operand, Weak):
        return weak_kind(operand.value.dtype)
    kind: Kind = type(operand) if type(operand) in WEAK_TYPES else operand.dtype
    return kind


def lift(builder: OpBuilder, operands: Sequence[Any]) -> list[Any]:
    """Turn the operands into values, except Python numbers, whose dtype is not decided yet."""
    return [
        x if isinstance(x, Weak) or type(x) in WEAK_TYPES else builder.value(x) for x in operands
    ]


def astype(x: Value, dtype: DType) -> Value:
    return x if x.dtype == dtype else apply("astype", x, dtype=dtype)


def widen(x: Value) -> Value:
    """Convert float16 to float32, for intermediate results that would overflow or round in it."""
    return astype(x, FLOAT32) if x.dtype == FLOAT16 else x


def convert(builder: OpBuilder, operand: Any, dtype: DType) -> Value:
    value = operand.value if isinstance(operand, Weak) else operand
    return astype(value, dtype) if isinstance(value, Value) else builder.constant(value, dtype)


def common_dtype(kinds: Sequence[Kind]) -> DType:
    return as_dtype(np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds)))


def promote(builder: OpBuilder, operands: Sequence[Any]) -> list[Value]:
    """The operands as values of one dtype."""
    operands = lift(builder, operands)
    dtype = common_dtype([kind_of(x) for x in operands])
    return [convert(builder, x, dtype) for x in operands]


def resolve_dtypes(ufunc: np.ufunc, kinds: Sequence[Kind]) -> tuple[DType, ...]:
    """The dtypes to which NumPy would convert these operands, followed by that of the result."""
    # The cache is keyed by names, because `np.dtype("int64") == int`.
    return _resolve_dtypes(
        ufunc, tuple(k.__name__ if isinstance(k, type) else k.str for k in kinds)
    )


@cache
def _resolve_dtypes(ufunc: np.ufunc, names: tuple[str, ...]) -> tuple[DType, ...]:
    weak = {kind.__name__: kind for kind in WEAK_TYPES}
    if all(name in weak for name in names):
        weak = {}
    kinds: list[Any] = [weak.get(name) or np.dtype(name) for name in names]
    try:
        return tuple(map(as_dtype, ufunc.resolve_dtypes((*kinds, None))))
    except TypeError:
        found = " and ".join(str(np.dtype(name)) for name in names)
        raise TypeMismatchError(f"it is not defined for {found}") from None
