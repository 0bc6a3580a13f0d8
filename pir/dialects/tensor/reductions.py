"""Ops that reduce the axes in `axis` (all, if it is left out), and keep them if `keepdims`."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from attrs import evolve

from pir.dialects.tensor.elementwise import scale
from pir.dialects.tensor.families import check_dtype
from pir.dialects.tensor.layout import expand_dims, flip, permute_dims, squeeze
from pir.dialects.tensor.promotion import astype, widen
from pir.dialects.tensor.scans import products_before
from pir.dialects.tensor.shapes import apply, broadcast_to, dim, dims, product, reshape
from pir.errors import ShapeError
from pir.ir import Operation, Value, attributes
from pir.ir.core import Cotangent, Field, OpDef
from pir.ir.definition import always, register
from pir.ir.dimensions import Signature, reducing
from pir.ir.dtypes import BOOL, DTYPES, INT64, NUMBERS, DType
from pir.ir.traits import Family
from pir.ir.types import Shape, TensorType, Type


def _infer(dtypes: Collection[DType], dtype: DType | None, op: Operation) -> Sequence[Type]:
    (x,), axes = op.operands, op.attributes["axis"]
    check_dtype(x, dtypes)
    if op.attributes["keepdims"]:
        shape = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))
    else:
        shape = tuple(n for axis, n in enumerate(x.shape) if axis not in axes)
    return [TensorType(shape, x.dtype if dtype is None else dtype)]


def _dimensions(combine: str | None, op: Operation) -> Signature:
    shape, axes = op.operands[0].shape, op.attributes["axis"]
    found = reducing(shape, axes, op.attributes["keepdims"], combine or "sum")
    found = evolve(found, additive=(0,)) if op.definition.linear else found
    return found.without([axis for axis in axes if combine is None or shape[axis] == 0])


def _skip_unit_axes(x: Value, *, axis: Shape, keepdims: bool) -> Value | None:
    if any(x.shape[a] != 1 for a in axis):
        return None
    return x if keepdims else squeeze(x, *axis)


def _not_empty(op: Operation) -> bool:
    return all(op.operands[0].shape[axis] > 0 for axis in op.attributes["axis"])


def _one_axis(given: Any, op: Operation) -> Shape:
    axes = attributes.axes(given, op)
    if len(axes) != 1:
        raise ShapeError(f"expected one axis, found {list(axes)}")
    return axes


def reduction(
    name: str,
    doc: str,
    dtypes: Collection[DType] = DTYPES,
    *,
    combine: str | None = None,
    result: DType | None = None,
    axes: Callable[[Any, Operation], Shape] = attributes.axes,
    safe: Callable[[Operation], bool] = always,
    **facts: Any,
) -> OpDef:
    """Define a reduction of these `dtypes`, to the same dtype unless `result` names another.

    `combine` is the `Signature.reduction` that makes its result from those for parts of an axis.
    If there is none, the reduced axes are needed whole.
    """
    return register(
        OpDef(
            f"tensor.{name}",
            doc,
            partial(_infer, dtypes, result),
            attributes={"axis": Field(axes, None), "keepdims": Field(attributes.boolean, False)},
            dimensions=partial(_dimensions, combine),
            family=Family.REDUCTION,
            safe=safe,
            **facts,
        )
    )


def _kept(op: Operation, reduced: Value) -> Value:
    """A value with the shape of the op's result, ready to broadcast against its operand."""
    return reduced if op.attributes["keepdims"] else expand_dims(reduced, *op.attributes["axis"])


def _sum_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    return [broadcast_to(_kept(op, g) if g.ndim else g, dims(op.operands[0]))]


def _prod_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    """Multiply by the product of all the other elements, without dividing: some may be zero."""
    (x,), axes = op.operands, op.attributes["axis"]
    order = [*(axis for axis in range(x.ndim) if axis not in axes), *axes]
    moved = permute_dims(x, order)
    sizes, last = dims(moved), x.ndim - len(axes)
    rows = reshape(moved, [*sizes[:last], product(sizes[last:])])
    others = products_before(rows, last) * flip(products_before(flip(rows, last), last), last)
    others = permute_dims(reshape(others, sizes), [order.index(axis) for axis in range(x.ndim)])
    return [scale(_kept(op, g), others)]


def _extremum_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    """Ties share the derivative equally."""
    (x,) = op.operands
    winners = astype(x == _kept(op, op.result), x.dtype)
    ties = apply("sum", winners, axis=op.attributes["axis"], keepdims=True)
    return [scale(_kept(op, g), winners / ties)]


_extremum: Callable[..., OpDef] = partial(
    reduction, safe=_not_empty, vjp=_extremum_vjp, simplify=_skip_unit_axes
)
_position: Callable[..., OpDef] = partial(reduction, result=INT64, axes=_one_axis, safe=_not_empty)

SUM = reduction(
    "sum", "The sum, in the operand's dtype.", NUMBERS, combine="sum", vjp=_sum_vjp, linear=True
)
reduction("prod", "The product, in the operand's dtype.", NUMBERS, combine="prod", vjp=_prod_vjp)
_position("argmax", "Where along one axis the first NaN is, or else the first largest element.")
_position("argmin", "Where along one axis the first NaN is, or else the first smallest element.")
MAX = _extremum(
    "max", "The largest element, or NaN if there is one. An empty axis is an error.", combine="max"
)
MIN = _extremum(
    "min", "The smallest element, or NaN if there is one. An empty axis is an error.", combine="min"
)
reduction("all", "Whether every element is true.", [BOOL], combine="min", simplify=_skip_unit_axes)
reduction("any", "Whether some element is true.", [BOOL], combine="max", simplify=_skip_unit_axes)


def mean(x: Value, axis: Sequence[int], keepdims: bool = False) -> Value:
    n = product([dim(x, a) for a in axis])
    total = apply("sum", widen(x), axis=tuple(axis), keepdims=keepdims)
    return astype(total / (astype(n, total.dtype) if isinstance(n, Value) else n), x.dtype)
