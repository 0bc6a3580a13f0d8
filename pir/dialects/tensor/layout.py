"""Ops that move elements without reading them: new axes, transposes, rolls and joins."""

from collections.abc import Sequence
from typing import Any

from pir.dialects.tensor.families import check_same_dtype, index_map
from pir.dialects.tensor.shapes import Size, apply, dim, may_equal
from pir.errors import ShapeError, TypeMismatchError
from pir.ir import Operation, Value, attributes
from pir.ir.attributes import normal_axes, normal_axis
from pir.ir.core import Cotangent, Field
from pir.ir.definition import always, define, when_static
from pir.ir.dimensions import Signature, squeezing
from pir.ir.traits import MANY
from pir.ir.types import DYNAMIC, INDEX, Shape, TensorType, Type

_CONCAT_GROUP = 64


def _new_axes(given: Any, op: Operation) -> tuple[int, ...]:
    axes = attributes.integers(given, op)
    return tuple(sorted(normal_axes(axes, op.operands[0].ndim + len(axes))))


@index_map(
    "tensor.expand_dims",
    attributes={"axis": Field(_new_axes)},
    dimensions=lambda op: squeezing(op.result.shape, op.attributes["axis"]).inverse(),
    safe=always,
    vjp=lambda op, g: [apply("squeeze", g, **op.attributes)],
    simplify=lambda x, axis: None if axis else x,
)
def EXPAND_DIMS(op: Operation) -> Sequence[Type]:
    """The operand with new axes of size 1, which `axis` counts in the result."""
    (x,) = op.operands
    shape = list(x.shape)
    for axis in op.attributes["axis"]:
        shape.insert(axis, 1)
    return [TensorType(tuple(shape), x.dtype)]


def expand_dims(x: Value, *axes: int) -> Value:
    return apply("expand_dims", x, axis=axes) if axes else x


def _simpler_squeeze(x: Value, *, axis: Shape) -> Value | None:
    inner = x.made_by(EXPAND_DIMS)
    if inner and inner.attributes["axis"] == axis:
        return inner.operands[0]
    return None if axis else x


@index_map(
    "tensor.squeeze",
    attributes={"axis": Field(attributes.axes)},
    dimensions=lambda op: squeezing(op.operands[0].shape, op.attributes["axis"]),
    vjp=lambda op, g: [expand_dims(g, *op.attributes["axis"])],
    simplify=_simpler_squeeze,
)
def SQUEEZE(op: Operation) -> Sequence[Type]:
    """The operand without the axes in `axis`, each of which must have size 1."""
    (x,), axes = op.operands, op.attributes["axis"]
    for axis in axes:
        if x.shape[axis] not in (1, DYNAMIC):
            raise ShapeError(f"expected axis {axis} to have size 1, found {x.shape[axis]}")
    return [TensorType(tuple(n for axis, n in enumerate(x.shape) if axis not in axes), x.dtype)]


def squeeze(x: Value, *axes: int) -> Value:
    return apply("squeeze", x, axis=axes) if axes else x


def _permutation(given: Any, op: Operation) -> tuple[int, ...]:
    axes, rank = attributes.integers(given, op), op.operands[0].ndim
    if len(axes) != rank:
        raise ShapeError(f"expected a permutation of {rank} axes, found {list(axes)}")
    return normal_axes(axes, rank)


def _permute_dimensions(op: Operation) -> Signature:
    return Signature([tuple(range(op.result.ndim))], [op.attributes["axes"]], additive=(0,))


def _permute_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    return [permute_dims(g, [op.attributes["axes"].index(axis) for axis in range(g.ndim)])]


def _simpler_permutation(x: Value, *, axes: Shape) -> Value:
    if inner := x.made_by(PERMUTE_DIMS):
        return permute_dims(inner.operands[0], [inner.attributes["axes"][a] for a in axes])
    return permute_dims(x, axes)


@index_map(
    "tensor.permute_dims",
    attributes={"axes": Field(_permutation)},
    dimensions=_permute_dimensions,
    safe=always,
    vjp=_permute_vjp,
    simplify=_simpler_permutation,
)
def PERMUTE_DIMS(op: Operation) -> Sequence[Type]:
    """The operand with its axes in another order: axis `i` of the result is its `axes[i]`."""
    (x,) = op.operands
    return [TensorType(tuple(x.shape[axis] for axis in op.attributes["axes"]), x.dtype)]


def permute_dims(x: Value, axes: Sequence[int]) -> Value:
    return x if list(axes) == list(range(x.ndim)) else apply("permute_dims", x, axes=tuple(axes))


def matrix_transpose(x: Value) -> Value:
    if x.ndim < 2:
        raise ShapeError(f"expected at least 2 dimensions to transpose, found {x.type}")
    return permute_dims(x, [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])


def moveaxis(x: Value, source: int, destination: int) -> Value:
    order = [axis for axis in range(x.ndim) if axis != normal_axis(source, x.ndim)]
    order.insert(normal_axis(destination, x.ndim), source % x.ndim)
    return permute_dims(x, order)


def along(axis: int, entry: Any) -> tuple[Any, ...]:
    """The subscript that has `entry` at one axis, which must not be negative."""
    return (*[slice(None)] * axis, entry)


def flip(x: Value, axis: int) -> Value:
    return x[along(normal_axis(axis, x.ndim), slice(None, None, -1))]


def _shifting(op: Operation, tensors: int) -> Signature:
    labels = tuple(range(op.result.ndim))
    return Signature([labels] * tensors, [labels], shifted=[op.attributes["axis"]])


@index_map(
    "tensor.roll",
    operands=2,
    attributes={"axis": Field(attributes.axis)},
    dimensions=lambda op: _shifting(op, 1),
    safe=always,
    vjp=lambda op, g: [apply("roll", g, -op.operands[1], **op.attributes)],
)
def ROLL(op: Operation) -> Sequence[Type]:
    """The first operand, shifted along `axis` by the second. What falls off comes round again."""
    x, shift = op.operands
    if shift.type != INDEX:
        raise TypeMismatchError(f"expected the shift as {INDEX}, found {shift.type}")
    return [x.tensor]


def _concat_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    axis, pieces = op.attributes["axis"], []
    start: Size = 0
    for x in op.operands:
        stop = start + dim(x, axis)
        pieces.append(g[along(axis, slice(start, stop))])
        start = stop
    return pieces


def _simpler_concat(*pieces: Value, axis: int) -> Value | None:
    """Very many pieces are joined in groups, so that no op holds them all at once."""
    if len(pieces) <= 2 * _CONCAT_GROUP:
        return None if pieces[1:] else pieces[0]
    groups = [
        concat(pieces[i : i + _CONCAT_GROUP], axis) for i in range(0, len(pieces), _CONCAT_GROUP)
    ]
    joined = _simpler_concat(*groups, axis=axis)
    return concat(groups, axis) if joined is None else joined


@define(
    "tensor.concat",
    operands=(1, MANY),
    attributes={"axis": Field(attributes.axis, 0)},
    dimensions=lambda op: _shifting(op, len(op.operands)),
    safe=when_static,
    cheap=True,
    vjp=_concat_vjp,
    linear=True,
    simplify=_simpler_concat,
)
def CONCAT(op: Operation) -> Sequence[Type]:
    """The operands, one after another along `axis`."""
    first, axis = op.operands[0], op.attributes["axis"]
    shape = [DYNAMIC] * first.ndim
    for x in op.operands:
        check_same_dtype(first, x)
        if not may_equal(x.shape, tuple(shape)):
            raise ShapeError(
                f"expected shapes that differ only in axis {axis}, "
                f"found {list(first.shape)} and {list(x.shape)}"
            )
        shape = [max(m, n) for m, n in zip(shape, x.shape, strict=True)]
        shape[axis] = DYNAMIC
    lengths = [x.shape[axis] for x in op.operands]
    shape[axis] = DYNAMIC if DYNAMIC in lengths else sum(lengths)
    return [TensorType(tuple(shape), first.dtype)]


def concat(pieces: Sequence[Value], axis: int = 0) -> Value:
    return apply("concat", *pieces, axis=axis)


def stack(pieces: Sequence[Value], axis: int = 0) -> Value:
    return concat([expand_dims(x, axis) for x in pieces], axis)
