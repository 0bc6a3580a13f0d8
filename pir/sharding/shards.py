"""Lowers an op to one rank's ops, where it cannot simply be applied to the shards."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from pir.dialects import dist
from pir.dialects.dist.layouts import WHOLE, Layout, Mesh, span
from pir.dialects.tensor.layout import CONCAT, ROLL
from pir.dialects.tensor.matrices import EYE
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.reductions import MAX, MIN
from pir.dialects.tensor.scans import prepend
from pir.dialects.tensor.shapes import (
    ARANGE,
    BROADCAST_TO,
    RESHAPE,
    Size,
    apply,
    arange,
    broadcast_to,
    merge_sizes,
    reshape,
)
from pir.ir import Block, OpBuilder, Operation, Value
from pir.ir.core import OpDef
from pir.ir.dtypes import INT64, DType, limits
from pir.ir.types import DYNAMIC, Shape, TensorType


def identity(reduction: str, dtype: DType) -> Any:
    """The identity element of a reduction. For a sum of floats it is -0.0, which keeps signs."""
    if reduction not in ("max", "min"):
        return dtype.type(1 if reduction == "prod" else -0.0)
    return dtype.type(limits(dtype)[reduction == "min"])


class LocalRank:
    """The rank that a local program is for. If that is None, uneven sizes are run-time values."""

    def __init__(self, builder: OpBuilder, mesh: Mesh, rank: int | None) -> None:
        self.builder, self.mesh = builder, mesh
        self.uneven: set[tuple[int, int]] = set()
        """The sizes, with their mesh dims, that make one rank's program differ from another's."""
        self._at = None if rank is None else mesh.coordinates(rank)
        self.home = builder.block
        """The main block or the function's body that is being written."""
        self._coordinates: dict[tuple[Block, int], Value] = {}

    def coordinate(self, m: int) -> Value:
        """The coordinate is read at run time, so that ranks with equal shapes share their code."""
        if (self.home, m) not in self._coordinates:
            with self.builder.inside(self.home):
                op = self.builder.create(dist.ops.COORDINATE, [], {"mesh_dim": m})
            self._coordinates[self.home, m] = op.result
        return self._coordinates[self.home, m]

    def start(self, size: int, m: int) -> Value:
        each, longer = divmod(size, self.mesh.shape[m])
        part = self.coordinate(m)
        return part * each + apply("minimum", part, longer) if longer else part * each

    def _known_extent(self, size: int, m: int) -> int:
        if m == WHOLE:
            return size
        each, longer = divmod(size, self.mesh.shape[m])
        if not longer:
            return each
        self.uneven.add((size, m))
        return DYNAMIC if self._at is None else len(span(size, self.mesh.shape[m], self._at[m]))

    def extent(self, size: Size, m: int) -> Size:
        if isinstance(size, Value):
            return size
        if (known := self._known_extent(size, m)) != DYNAMIC:
            return known
        each, longer = divmod(size, self.mesh.shape[m])
        return astype(self.coordinate(m) < longer, INT64) + each

    def type(self, whole: TensorType, layout: Layout) -> TensorType:
        shape = map(self._known_extent, whole.shape, layout.dims_mapping)
        return TensorType(tuple(shape), whole.dtype)

    def may_be_empty(self, size: int, m: int) -> bool:
        return m != WHOLE and size < self.mesh.shape[m]


class Shard(NamedTuple):
    value: Value
    shape: Shape
    """The shape of the whole tensor."""
    layout: Layout


Lowering: TypeAlias = Callable[[LocalRank, Operation, Sequence[Shard], Layout], Value | None]
"""Takes the operands and the layout of the result. None means: apply the op to the shards."""


def _along(shape: Shape, layout: Layout, axis: int) -> dict[str, Any]:
    mapping = layout.dims_mapping
    return {"mesh": layout.mesh.shape, "shape": shape, "dims_mapping": mapping, "axis": axis}


def splice(place: LocalRank, axis: int, length: int, *pieces: tuple[Shard, range, range]) -> Shard:
    """Assemble a tensor of this length along a cut axis, from (source, reads, writes) pieces."""
    shards, reads, writes = zip(*pieces, strict=True)
    first: Shard = shards[0]
    shape = (*first.shape[:axis], length, *first.shape[axis + 1 :])
    given = _along(shape, first.layout, axis) | {
        "sizes": tuple(x.shape[axis] for x in shards),
        "reads": tuple((run.start, run.stop, run.step) for run in reads),
        "writes": tuple((run.start, run.stop, run.step) for run in writes),
    }
    type = place.type(TensorType(shape, first.value.dtype), first.layout)
    op = place.builder.create(dist.ops.SPLICE, [x.value for x in shards], given, types=[type])
    return Shard(op.result, shape, first.layout)


def _positions(place: LocalRank, size: Size, m: int) -> Value:
    """The global positions along a dim that this rank holds."""
    own = arange(place.builder, place.extent(size, m))
    return own + place.start(size, m) if isinstance(size, int) and m != WHOLE else own


def _sizes(op: Operation, given: Sequence[Shard]) -> list[Size]:
    return merge_sizes(op.attributes["shape"], [x.value for x in given])


def _to_shape(place: LocalRank, op: Operation, xs: Sequence[Shard], layout: Layout) -> Value:
    sizes = list(map(place.extent, _sizes(op, xs[1:]), layout.dims_mapping))
    return (reshape if op.definition is RESHAPE else broadcast_to)(xs[0].value, sizes)


def _from_positions(place: LocalRank, op: Operation, xs: Sequence[Shard], layout: Layout) -> Value:
    rows, *columns = map(partial(_positions, place), _sizes(op, xs), layout.dims_mapping)
    return rows if op.definition is ARANGE else astype(rows[:, None] == columns[0], op.result.dtype)


def _roll(place: LocalRank, op: Operation, xs: Sequence[Shard], layout: Layout) -> Value | None:
    axis = op.attributes["axis"]
    if layout.dims_mapping[axis] == WHOLE:
        return None
    given = _along(op.result.shape, layout, axis)
    return place.builder.create(dist.ops.ROLL, [x.value for x in xs], given).result


def _concat(place: LocalRank, op: Operation, xs: Sequence[Shard], layout: Layout) -> Value | None:
    axis, pieces, end = op.attributes["axis"], [], 0
    if layout.dims_mapping[axis] == WHOLE:
        return None
    for x in xs:
        start, end = end, end + x.shape[axis]
        pieces.append((x, range(end - start), range(start, end)))
    return splice(place, axis, end, *pieces).value


def _extremum(place: LocalRank, op: Operation, xs: Sequence[Shard], layout: Layout) -> Value:
    """An empty shard has no largest element, so it is padded with the identity."""
    ((x, shape, cut),) = xs
    for axis in op.attributes["axis"]:
        if place.may_be_empty(shape[axis], cut.dims_mapping[axis]):
            x = prepend(x, identity(layout.reduction, x.dtype), axis)
    return place.builder.create(op.definition, [x], op.attributes).result


LOWERINGS: dict[OpDef, Lowering] = {
    BROADCAST_TO: _to_shape,
    RESHAPE: _to_shape,
    ARANGE: _from_positions,
    EYE: _from_positions,
    ROLL: _roll,
    CONCAT: _concat,
    MAX: _extremum,
    MIN: _extremum,
}
