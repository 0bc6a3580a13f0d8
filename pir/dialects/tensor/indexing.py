"""Reading and updating by subscript. An index out of range is an error, never clamped.

The derivative of each costs what the access cost, however large the tensor.
"""

from collections.abc import Sequence
from functools import partial
from operator import is_
from typing import Any

import numpy as np

from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.families import Arguments, index_map
from pir.dialects.tensor.layout import squeeze
from pir.dialects.tensor.promotion import astype, convert
from pir.dialects.tensor.shapes import (
    apply,
    arange,
    broadcast_to,
    dims,
    full_like,
    may_equal,
    product,
    reshape,
)
from pir.dialects.tensor.subscripts import Key, key_of, select, selected_shape, spell_key
from pir.errors import ShapeError, TypeMismatchError
from pir.ir import OpBuilder, Operation, Value, attributes
from pir.ir.core import Cotangent, Field, Sparse
from pir.ir.definition import define, when_static
from pir.ir.dimensions import Label, Labels, Signature, broadcast_labels
from pir.ir.dtypes import INT64
from pir.ir.traits import MANY, Family
from pir.ir.types import DYNAMIC, TensorType, Type

_AT = {"at": Field(attributes.string)}


def _indices(op: Operation) -> Sequence[Value]:
    return op.operands[2 if op.definition.family is Family.UPDATE else 1 :]


def key(op: Operation) -> Key:
    """The op's subscript, with its index operands in place."""
    return key_of(op.attributes["at"], _indices(op))


def have_one_key(a: Operation, b: Operation) -> bool:
    """Whether two reads or updates have the same subscript, made of the very same values."""
    return a.attributes == b.attributes and all(map(is_, _indices(a), _indices(b)))


def _with_key(builder: OpBuilder, operands: Sequence[Any], given: dict[str, Any]) -> Arguments:
    """Lets `Builder.op` take `key=`, as Python has it, in place of `at=` and its operands."""
    if "key" in given:
        given["at"], indices = spell_key(builder, given.pop("key"))
        operands = [*operands, *indices]
    return operands, given


def _dimensions(op: Operation, keeps_order: bool = False) -> Signature:
    """An indexed axis is summed over, as if by a product with rows of the identity matrix.

    With `keeps_order` the index arrays are needed whole, so that the last of equal indices wins.
    """
    is_update = op.definition.family is Family.UPDATE
    x, indices = op.operands[0], op.operands[1 + is_update :]
    windows, points, position = select(key(op), x.ndim)
    places: Labels = tuple(("place", a) for a in range(max((i.ndim for i in indices), default=0)))
    by_index = [broadcast_labels(index.shape, places) for index in indices]
    selected: list[Label | None] = [window and window[0] for window in windows]
    selected[position:position] = [p if any(p in i for i in by_index) else None for p in places]
    whole = [*(axis for axis, _ in points if x.shape[axis] == 0), *places * keeps_order]
    shifted = []
    for axis, window in filter(None, windows):
        bounds, size = (window.start, window.stop, window.step), x.shape[axis]
        if size == DYNAMIC or any(isinstance(bound, Value) for bound in bounds):
            whole.append(axis)
        elif range(size)[window] != range(size):
            shifted.append(axis)
    own, part = tuple(range(x.ndim)), tuple(selected)
    tensors, result = ([own, part], own) if is_update else ([own], part)
    additive = range(len(tensors))
    signature = Signature([*tensors, *by_index], [result], additive=additive, shifted=shifted)
    return signature.without(whole)


def _is_in_range(op: Operation) -> bool:
    x, *indices = op.operands
    if indices or not when_static(op):
        return False
    return all(-x.shape[axis] <= i < x.shape[axis] for axis, i in select(key(op), x.ndim).points)


def _simpler_index(x: Value, *indices: Value, at: str) -> Value | None:
    entries = key_of(at, indices)
    if not indices and all(entry is ... or entry == slice(None) for entry in entries):
        return x
    return x[entries] if any(number_of(i) is not None for i in indices) else None


@index_map(
    "tensor.index",
    operands=(1, MANY),
    attributes=_AT,
    dimensions=_dimensions,
    safe=_is_in_range,
    vjp=lambda op, g: [Sparse(lambda total: apply("index_add", total, g, key=key(op)))],
    simplify=_simpler_index,
    sugar=_with_key,
)
def INDEX(op: Operation) -> Sequence[Type]:
    """`x[at]`, as in NumPy."""
    x = op.operands[0]
    return [TensorType(selected_shape(x.shape, key(op)), x.dtype)]


def _update_type(op: Operation) -> Sequence[Type]:
    x, new = op.operands[:2]
    if new.dtype != x.dtype:
        raise TypeMismatchError(f"expected new elements of dtype {x.dtype}, found {new.type}")
    shape = selected_shape(x.shape, key(op))
    if not may_equal(shape, new.shape):
        raise ShapeError(f"expected new elements of shape {list(shape)}, found {list(new.shape)}")
    return [x.type]


def _simpler_update(name: str, x: Value, new: Value, *indices: Value, at: str) -> Value | None:
    if any(number_of(i) is not None for i in indices):
        return apply(name, x, new, key=key_of(at, indices))
    return None


def _set_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    at = key(op)
    by_new = g[at]
    if any(index.ndim for index in op.operands[2:]):
        # Of several writes to one position only the last counts, and writing their numbers finds
        # it. Those elements of `g` are about to be cleared, so they hold the numbers if these fit.
        sizes = dims(by_new)
        numbers = reshape(arange(g.builder, product(sizes)), sizes)
        digits = np.finfo(g.dtype).nmant
        if digits > 50 or 0 <= by_new.tensor.size < 2**digits:
            numbers = astype(numbers, g.dtype)
            g = marked = apply("index_set", g, numbers, key=at)
        else:
            marked = apply("index_set", full_like(g, 0, INT64), numbers, key=at)
        by_new = where(marked[at] == numbers, by_new, 0)
    return apply("index_set", g, full_like(by_new, 0), key=at), by_new


_update = partial(
    define, operands=(2, MANY), attributes=_AT, family=Family.UPDATE, linear=True, sugar=_with_key
)


@_update(
    "tensor.index_set",
    dimensions=partial(_dimensions, keeps_order=True),
    vjp=_set_vjp,
    simplify=partial(_simpler_update, "index_set"),
)
def INDEX_SET(op: Operation) -> Sequence[Type]:
    """The first operand with `x[at]` replaced by the second. Of equal indices, the last wins."""
    return _update_type(op)


@_update(
    "tensor.index_add",
    dimensions=_dimensions,
    vjp=lambda op, g: (g, g[key(op)]),
    simplify=partial(_simpler_update, "index_add"),
)
def INDEX_ADD(op: Operation) -> Sequence[Type]:
    """The first operand with the second added to `x[at]`. Equal indices each add their part."""
    return _update_type(op)


def update(name: str, x: Value, subscript: Any, new: Any) -> Value:
    """`index_set` or `index_add`, with `new` cast and broadcast as NumPy's assignment would."""
    at, indices = spell_key(x.builder, subscript)
    entries = key_of(at, indices)
    shape = selected_shape(x.shape, entries)
    value = convert(x.builder, new, x.dtype)
    value = squeeze(value, *range(value.ndim - len(shape)))
    value = broadcast_to(value, dims(x[entries]) if DYNAMIC in shape else shape)
    return apply(name, x, value, *indices, at=at)
