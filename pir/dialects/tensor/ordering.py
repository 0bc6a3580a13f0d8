"""Sorting and searching. Most of the ops give positions, and a read at those has the derivative."""

from collections.abc import Sequence
from typing import Any

from pir.dialects.tensor.families import along_axis, check_same_dtype
from pir.dialects.tensor.layout import expand_dims, flip
from pir.dialects.tensor.shapes import apply, arange, dim, dims, full_like, ravel
from pir.errors import ProgramError, ShapeError, TypeMismatchError
from pir.ir import Operation, Value, attributes
from pir.ir.attributes import normal_axis
from pir.ir.core import Field
from pir.ir.definition import always, define
from pir.ir.dimensions import Signature
from pir.ir.dtypes import BOOL, INT64
from pir.ir.types import DYNAMIC, TensorType, Type

_LONG = 4096


@define(
    "tensor.argsort",
    attributes={"axis": Field(attributes.axis, -1)},
    dimensions=along_axis,
    safe=always,
)
def ARGSORT(op: Operation) -> Sequence[Type]:
    """The positions that put `axis` in rising order. NaNs go last, and equals keep their order."""
    return [TensorType(op.operands[0].shape, INT64)]


def argsort(x: Value, axis: int = -1, descending: bool = False) -> Value:
    if not descending:
        return apply("argsort", x, axis=axis)
    backward = flip(apply("argsort", flip(x, axis), axis=axis), axis)
    return dim(x, axis % x.ndim) - 1 - backward


def key_along_axis(x: Value, indices: Value, axis: int, sized_like: Value) -> tuple[Value, ...]:
    """The subscript with `indices` on one axis, and each position of `sized_like` on the rest."""
    if indices.ndim != x.ndim:
        raise ShapeError(f"expected indices of rank {x.ndim}, found {indices.type}")
    ranges = [arange(x.builder, n) for n in dims(sized_like)]
    key = [expand_dims(steps, *range(1, x.ndim - a)) for a, steps in enumerate(ranges)]
    key[normal_axis(axis, x.ndim)] = indices
    return tuple(key)


def take_along_axis(x: Value, indices: Value, axis: int = -1) -> Value:
    return x[key_along_axis(x, indices, axis, sized_like=x)]


def _sort_vjp(op: Operation, g: Value) -> Sequence[Value]:
    (x,), axis = op.operands, op.attributes["axis"]
    key = key_along_axis(x, argsort(x, axis), axis, sized_like=x)
    return [apply("index_add", full_like(g, 0), g, key=key)]


@define(
    "tensor.sort",
    attributes={"axis": Field(attributes.axis, -1)},
    dimensions=along_axis,
    safe=always,
    vjp=_sort_vjp,
)
def SORT(op: Operation) -> Sequence[Type]:
    """The elements at the positions of `tensor.argsort`. It is NumPy's kernel, for long axes."""
    return [op.operands[0].tensor]


def sort(x: Value, axis: int = -1, descending: bool = False) -> Value:
    if x.ndim and x.shape[normal_axis(axis, x.ndim)] >= _LONG and not descending:
        return apply("sort", x, axis=axis)
    return take_along_axis(x, argsort(x, axis, descending), axis)


def _side(given: Any, op: Operation) -> str:
    if given not in ("left", "right"):
        raise ProgramError(f"expected 'left' or 'right', found {given!r}")
    return str(given)


def _search_dimensions(op: Operation) -> Signature:
    labels = tuple(range(op.result.ndim))
    return Signature([(None,), labels], [labels], fixed_rank=[0])


@define(
    "tensor.searchsorted",
    operands=2,
    attributes={"side": Field(_side, "left")},
    dimensions=_search_dimensions,
    safe=always,
)
def SEARCHSORTED(op: Operation) -> Sequence[Type]:
    """Where in a sorted vector each element of the second operand belongs, to `side` of equals."""
    x, keys = op.operands
    if x.ndim != 1:
        raise ShapeError(f"expected a vector to search, found {x.type}")
    check_same_dtype(x, keys)
    return [TensorType(keys.shape, INT64)]


@define("tensor.nonzero", safe=always)
def NONZERO(op: Operation) -> Sequence[Type]:
    """The positions at which a vector of booleans is true."""
    (x,) = op.operands
    if x.dtype != BOOL or x.ndim != 1:
        raise TypeMismatchError(f"expected a vector of booleans, found {x.type}")
    return [TensorType((DYNAMIC,), INT64)]


def nonzero(mask: Value) -> list[Value]:
    """Where a mask is true, as an index array for each of its axes."""
    if mask.ndim == 0:
        raise ShapeError("expected at least 1 dimension, found an array of rank 0")
    flat, indices = apply("nonzero", ravel(mask)), []
    for size in dims(mask)[:0:-1]:
        indices.append(flat % size)
        flat = flat // size
    return [flat, *reversed(indices)]
