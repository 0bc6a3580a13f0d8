"""Batches one op: builds the ops that compute it for all the lanes of a `vmap` at once.

An operand that differs between lanes has them as an extra first axis, which shows in its rank.
Most ops are batched from their dimension signature alone. `_SPECIAL_RULES` has the others.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from pir.dialects.cf import lists
from pir.dialects.tensor.debug import WARN
from pir.dialects.tensor.images import PIXEL_SHUFFLE
from pir.dialects.tensor.indexing import INDEX, INDEX_ADD, INDEX_SET
from pir.dialects.tensor.layout import (
    PERMUTE_DIMS,
    expand_dims,
    matrix_transpose,
    permute_dims,
    squeeze,
)
from pir.dialects.tensor.products import MATMUL
from pir.dialects.tensor.shapes import (
    BROADCAST_TO,
    DIM,
    RESHAPE,
    SIZE,
    Size,
    apply,
    arange,
    broadcast_to,
    dim,
    dims,
    merge_sizes,
    product,
    reshape,
)
from pir.dialects.tensor.subscripts import Key, key_of, select
from pir.ir import Operation, Value, types_of
from pir.ir.core import OpDef
from pir.ir.types import DYNAMIC, ListType, TensorType, Type

_Rule: TypeAlias = Callable[[Operation, Sequence[Value], Size], Sequence[Value] | None]


def has_lanes(type: Type, without: Type) -> bool:
    """Whether the first type has the axis of lanes anywhere that the second lacks it."""
    if isinstance(type, ListType) and isinstance(without, ListType):
        return any(map(has_lanes, type.fields, without.fields))
    if isinstance(type, TensorType) and isinstance(without, TensorType):
        return len(type.shape) > len(without.shape)
    return False


def spread(x: Value, like: Type, lanes: Size) -> Value:
    """Broadcast `x` over the lanes, wherever `like` has lanes and `x` has none."""
    if not has_lanes(like, x.type):
        return x
    if isinstance(like, TensorType):
        return broadcast_to(x, [lanes, *dims(x)])
    return _map_list(partial(spread, lanes=lanes), x, like, _join_lanes(x.type, like))


def _map_list(function: Callable[[Value, Type], Value], x: Value, like: Type, type: Type) -> Value:
    """A list of this `type`, made from each field of `x` and that field's type in `like`."""
    assert isinstance(like, ListType)
    return lists.tabulate(x, type, lambda i: list(map(function, lists.get(x, i), like.fields)))


def _join_lanes(a: Type, b: Type) -> Type:
    if isinstance(a, ListType) and isinstance(b, ListType):
        return ListType(tuple(map(_join_lanes, a.fields, b.fields)))
    return b if has_lanes(b, a) else a


def one_lane(x: Value, type: Type, lane: Value) -> Value:
    """Extract one lane of `x`, as a value of the given type."""
    if not has_lanes(x.type, type):
        return x
    if isinstance(type, TensorType):
        return x[lane]
    return _map_list(partial(one_lane, lane=lane), x, type, type)


def _varying(op: Operation, operands: Sequence[Value]) -> list[bool]:
    return list(map(has_lanes, types_of(operands), types_of(op.operands)))


def _with_lanes(x: Value, old: Value, lanes: Size) -> Value:
    return spread(x, TensorType((DYNAMIC, *old.shape), old.dtype), lanes)


def _with_rank(x: Value, old: Value, rank: int) -> Value:
    """Insert axes after the lanes of `x`, so that it broadcasts against this rank with lanes."""
    return expand_dims(x, *range(1, 1 + rank - old.ndim)) if x.ndim > old.ndim else x


def _rebuild(op: Operation, operands: Sequence[Value], **changed: Any) -> Sequence[Value]:
    builder = operands[0].builder
    return builder.create(op.definition, operands, {**op.attributes, **changed}).results


def _by_signature(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value] | None:
    """Apply the same op, with the lanes as a new leading axis of its tensor operands."""
    if op.definition.dimensions is None:
        return None
    signature, new = op.definition.dimensions(op), list(operands)
    for i, (x, old) in enumerate(zip(operands, op.operands, strict=True)):
        if i >= len(signature.operands) or i in signature.fixed_rank:
            if x.ndim > old.ndim:
                return None
        elif signature.broadcasts:
            new[i] = _with_rank(x, old, op.results[0].ndim)
        else:
            new[i] = _with_lanes(x, old, lanes)
    if (axis := op.attributes.get("axis")) is None:
        return _rebuild(op, new)
    return _rebuild(op, new, axis=axis + 1 if isinstance(axis, int) else [a + 1 for a in axis])


def _measure(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value]:
    (x,) = operands
    size = dim(x, op.attributes["axis"] + 1) if op.definition is DIM else product(dims(x)[1:])
    return [x.builder.value(size)]


def _pixel_shuffle(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value]:
    """The op takes only rank 4, so the lanes are merged into the batch of images."""
    sizes = dims(operands[0])
    (merged,) = _rebuild(op, [reshape(operands[0], [product(sizes[:2]), *sizes[2:]])])
    return [reshape(merged, [*sizes[:2], *dims(merged)[1:]])]


def _warn(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value]:
    return _rebuild(op, [apply("any", operands[0])])


def _permute(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value]:
    return [permute_dims(operands[0], [0, *(axis + 1 for axis in op.attributes["axes"])])]


def _to_shape(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value] | None:
    if any(_varying(op, operands)[1:]):
        return None
    x, *given = operands
    sizes = [lanes, *merge_sizes(op.attributes["shape"], given)]
    if op.definition is RESHAPE:
        return [reshape(x, sizes)]
    return [broadcast_to(_with_rank(x, op.operands[0], op.result.ndim), sizes)]


def _matmul(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value]:
    (a, b), (left, right), varying = operands, op.operands, _varying(op, operands)

    def times(x: Value, y: Value) -> Value:
        return _rebuild(op, [x, y])[0]

    # Against a matrix that they share, the lanes are the rows of one product.
    if not varying[1] and right.ndim <= 2:
        *rows, depth = dims(a)
        return [reshape(times(reshape(a, [product(rows), depth]), b), [*rows, *dims(b)[1:]])]
    if not varying[0] and left.ndim <= 2 and right.ndim == 1:
        return [times(b, matrix_transpose(a) if left.ndim == 2 else a)]
    if not varying[0] and left.ndim == right.ndim == 2 and right.shape[1] == 1:
        return [expand_dims(times(squeeze(b, 2), matrix_transpose(a)), 2)]
    rank = max(left.ndim, right.ndim, 2)
    a, b = _with_rank(a, left, rank), expand_dims(b, -1) if right.ndim == 1 else b
    if varying[1]:
        b = expand_dims(b, *range(1, 1 + rank - max(right.ndim, 2)))
    ones = [axis for axis, old in ((-2, left), (-1, right)) if old.ndim == 1]
    return [squeeze(times(expand_dims(a, 0) if a.ndim == 1 else a, b), *ones)]


def _subscript(
    op: Operation, x: Value, indices: Sequence[Value], lanes: Size
) -> tuple[Key, list[int]] | None:
    """The key for all lanes, and where each axis that it selects belongs in the result."""
    at, rank = op.attributes["at"], op.operands[0].ndim
    before = op.operands[len(op.operands) - len(indices) :]
    selection = select(key_of(at, before), rank)
    points = {index for _, index in selection.points if isinstance(index, Value)}
    depth = max((index.ndim for index in points), default=0)
    pairs = list(zip(indices, before, strict=True))
    key = key_of(at, [_with_rank(index, old, depth) for index, old in pairs])
    bounds = (p for e in key if isinstance(e, slice) for p in (e.start, e.stop, e.step))
    if any(isinstance(bound, Value) and bound.ndim for bound in bounds):
        return None
    # The result has the lanes as axis 0, and then the axes that one lane selects.
    arrays = list(range(1 + selection.position, 1 + selection.position + depth))
    windows = [axis for axis in range(1, 1 + depth + len(selection.windows)) if axis not in arrays]
    if any(index.ndim > old.ndim for index, old in pairs):
        arrays.insert(0, 0)
        if x.ndim > rank:
            key = (expand_dims(arange(x.builder, lanes), *range(1, 1 + depth)), *key)
    else:
        windows.insert(0, 0)
        key = (slice(None), *key)
    position = select(key, x.ndim).position
    return key, windows[:position] + arrays + windows[position:]


def _index(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value] | None:
    x, *indices = operands
    if (found := _subscript(op, x, indices, lanes)) is None:
        return None
    key, axes = found
    return [permute_dims(x[key], [axes.index(axis) for axis in range(len(axes))])]


def _update(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value] | None:
    x, new = (_with_lanes(operands[i], op.operands[i], lanes) for i in range(2))
    if (found := _subscript(op, x, operands[2:], lanes)) is None:
        return None
    key, axes = found
    return [apply(op.name.removeprefix("tensor."), x, permute_dims(new, axes), key=key)]


def _read_list(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value] | None:
    return None if any(_varying(op, operands)[1:]) else _rebuild(op, operands)


def _write_list(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value] | None:
    first = 2 if op.definition is lists.SET else 1
    if any(_varying(op, operands)[1:first]):
        return None
    records = spread(operands[0], ListType(types_of(operands[first:])), lanes)
    fields = zip(operands[first:], lists.fields_of(records), strict=True)
    return _rebuild(op, [records, *operands[1:first], *(spread(x, t, lanes) for x, t in fields)])


_SPECIAL_RULES: dict[OpDef, _Rule] = {
    MATMUL: _matmul,
    PERMUTE_DIMS: _permute,
    PIXEL_SHUFFLE: _pixel_shuffle,
    WARN: _warn,
    INDEX: _index,
    **dict.fromkeys([INDEX_SET, INDEX_ADD], _update),
    **dict.fromkeys([RESHAPE, BROADCAST_TO], _to_shape),
    **dict.fromkeys([DIM, SIZE], _measure),
    **dict.fromkeys([lists.LENGTH, lists.GET, lists.SPLIT_LAST], _read_list),
    **dict.fromkeys([lists.SET, lists.APPEND], _write_list),
}


def batched(op: Operation, operands: Sequence[Value], lanes: Size) -> Sequence[Value] | None:
    """The op's results for all lanes, or None if each lane has to run it by itself."""
    return _SPECIAL_RULES.get(op.definition, _by_signature)(op, operands, lanes)
