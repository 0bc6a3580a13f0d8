"""Lowers reads and updates by subscript to one rank's ops.

An index into a cut dim belongs to one rank. The others read zeros there, which leaves a partial
sum, and write nothing. A slice of a cut dim is read whole, and then spliced into place.
"""

from collections.abc import Sequence

from pir.dialects.dist.layouts import WHOLE, Layout
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.indexing import INDEX, INDEX_ADD, INDEX_SET
from pir.dialects.tensor.layout import along, expand_dims
from pir.dialects.tensor.scans import prepend
from pir.dialects.tensor.shapes import apply, broadcast_to
from pir.dialects.tensor.subscripts import key_of, select
from pir.ir import Operation, Value
from pir.ir.core import OpDef
from pir.ir.dtypes import INT64
from pir.sharding.shards import LocalRank, Lowering, Shard, identity, splice

_ALL = slice(None)


class _LocalSubscript:
    """A subscript of the whole tensor, translated to this rank's shard."""

    def __init__(self, place: LocalRank, op: Operation, x: Shard, indices: Sequence[Shard]) -> None:
        self.place, self.x = place, x.value
        self.is_owned: Value | None = None
        """Which of the indices are this rank's, if it does not have them all."""
        self.padded: list[int] = []
        """The axes that have an extra first slot, which takes the indices of other ranks."""
        self.slices: list[tuple[int, int, range]] = []
        """For each slice of a cut dim: its axis in the selection, the dim's size, and the run."""
        key = list(key_of(op.attributes["at"], [index.value for index in indices]))
        windows, points, position = select(tuple(key), x.value.ndim)
        rank = max((index.value.ndim for index in indices), default=0)
        entries = [i for i, entry in enumerate(key) if entry is not None and entry is not ...]
        ellipsis = next((i for i, entry in enumerate(key) if entry is ...), len(key))
        for axis, i in enumerate(entries):
            axis += (x.value.ndim - len(entries)) * (i > ellipsis)
            size, m = x.shape[axis], x.layout.dims_mapping[axis]
            if m == WHOLE:
                continue
            if isinstance(key[i], slice):
                run, key[i] = range(size)[key[i]], _ALL
                at = [window and window[0] for window in windows].index(axis)
                if run != range(size):
                    self.slices.append((at + rank * (at >= position), size, run))
            else:
                if place.may_be_empty(size, m) or (rank and op.definition is INDEX_SET):
                    self.x = prepend(self.x, 0, axis)
                    self.padded.append(axis)
                key[i] = self._local_index(key[i], axis, size, m)
        self.key = tuple(key)
        if self.is_owned is not None and points:
            first, added = self.is_owned.ndim, len(windows) - position
            self.is_owned = expand_dims(self.is_owned, *range(first, first + added))

    def _local_index(self, given: int | Value, axis: int, size: int, m: int) -> Value:
        builder = self.place.builder
        index = builder.value(given)
        # Reading zeros of the whole size raises the error that the whole tensor would.
        zeros = broadcast_to(builder.constant(0, INT64), [*[1] * axis, size])
        index = zeros[(*[0] * axis, index)] + where(index < 0, index + size, index)
        own = index - self.place.start(size, m)
        is_owned = (own >= 0) & (own < self.place.extent(size, m))
        self.is_owned = is_owned if self.is_owned is None else self.is_owned & is_owned
        return where(is_owned, own + (axis in self.padded), 0)

    def masked(self, selected: Value, others: Value | None = None) -> Value:
        if self.is_owned is None:
            return selected
        nothing = self.place.builder.constant(identity("sum", selected.dtype))
        return where(self.is_owned, selected, nothing if others is None else others)

    def unsliced(self, selection: Shard) -> Shard:
        """What the key selects here: the slices of cut dims are whole, and nothing is masked."""
        shape = list(selection.shape)
        for axis, size, _ in self.slices:
            shape[axis] = size
        return Shard(self.x[self.key], tuple(shape), selection.layout)

    def updated(self, name: str, new: Value) -> Value:
        x = apply(name, self.x, new, key=self.key)
        for axis in self.padded:
            x = x[along(axis, slice(1, None))]
        return x


def _take(place: LocalRank, x: Shard, axis: int, run: range) -> Shard:
    return splice(place, axis, len(run), (x, run, range(len(run))))


def _put(
    place: LocalRank, old: Shard, new: Shard, slices: Sequence[tuple[int, int, range]]
) -> Shard:
    (axis, size, run), *rest = slices
    if rest:
        new = _put(place, _take(place, old, axis, run), new, rest)
    return splice(place, axis, size, (old, range(size), range(size)), (new, range(len(run)), run))


def _index(place: LocalRank, op: Operation, xs: Sequence[Shard], layout: Layout) -> Value:
    local = _LocalSubscript(place, op, xs[0], xs[1:])
    selected = local.unsliced(Shard(op.result, op.result.shape, layout))
    selected = selected._replace(value=local.masked(selected.value))
    for axis, _, run in local.slices:
        selected = _take(place, selected, axis, run)
    return selected.value


def _index_add(place: LocalRank, op: Operation, xs: Sequence[Shard], layout: Layout) -> Value:
    local, new = _LocalSubscript(place, op, xs[0], xs[2:]), xs[1]
    for axis, size, run in local.slices:
        new = splice(place, axis, size, (new, range(len(run)), run))
    return local.updated("index_add", local.masked(new.value))


def _index_set(place: LocalRank, op: Operation, xs: Sequence[Shard], layout: Layout) -> Value:
    local, new = _LocalSubscript(place, op, xs[0], xs[2:]), xs[1]
    old = local.unsliced(new)
    if local.slices:
        new = _put(place, old, new, local.slices)
    return local.updated("index_set", local.masked(new.value, old.value))


LOWERINGS: dict[OpDef, Lowering] = {INDEX: _index, INDEX_ADD: _index_add, INDEX_SET: _index_set}
