"""What the definitions of many tensor ops share: dimension signatures, and checks of dtypes."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

from pir.errors import TypeMismatchError
from pir.ir import Operation, Value
from pir.ir.definition import define, when_static
from pir.ir.dimensions import Signature, along, broadcasting
from pir.ir.dtypes import DType
from pir.ir.traits import Family
from pir.ir.types import Shape

Arguments: TypeAlias = tuple[Sequence[Any], dict[str, Any]]
"""Operands and attributes, as an op's `sugar` returns them."""

index_map = partial(define, family=Family.INDEX_MAP, safe=when_static, cheap=True)
"""Defines an op whose elements are each one of its first operand's, or a function of the index."""


def shapes_of(values: Iterable[Value]) -> list[Shape]:
    return [x.shape for x in values]


def along_axis(op: Operation) -> Signature:
    return along([op.attributes["axis"]], shapes_of(op.operands), shapes_of(op.results))


def on_last_axes(op: Operation, count: int = 2, tensors: int | None = None) -> Signature:
    """For an op on the last `count` axes of its first `tensors` operands; by default, of all."""
    axes = range(op.operands[0].ndim - count, max(x.ndim for x in (*op.operands, *op.results)))
    return along(axes, shapes_of(op.operands[:tensors]), shapes_of(op.results))


def from_sizes(op: Operation) -> Signature:
    """For an op that is given only the shape of its result."""
    return broadcasting([], op.result.shape)


def check_dtype(x: Value, dtypes: Collection[DType]) -> None:
    if x.dtype not in dtypes:
        raise TypeMismatchError(f"it is not defined for {x.dtype}; convert with tensor.astype")


def check_same_dtype(a: Value, b: Value) -> None:
    if a.dtype != b.dtype:
        raise TypeMismatchError(f"expected one dtype, found {a.dtype} and {b.dtype}")
