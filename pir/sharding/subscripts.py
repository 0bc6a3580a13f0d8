"""Reads and updates by subscript, on one rank.

An index into a cut dim is some one rank's: the others read nothing there, which leaves a partial
sum, and write nothing. A slice of a cut dim is taken whole, and then spliced into place.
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
from pir.sharding.shards import Lowering, Place, Shard, identity, splice

_ALL = slice(None)


class _Access:
    """A subscript of the whole tensor, as one of this rank's shard."""

    def __init__(self, place: Place, op: Operation, x: Shard, indices: Sequence[Shard]) -> None:
        self.place, self.x = place, x.value
        self.is_mine: Value | None = None
        """Which of the indices are this rank's, if it does not have them all."""
        self.padded: list[int] = []
        """The axes that have a first slot more, for the indices of other ranks."""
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
                key[i] = self._own(key[i], axis, size, m)
        self.key = tuple(key)
        if self.is_mine is not None and points:
            first = self.is_mine.ndim
            self.is_mine = expand_dims(self.is_mine, *range(first, first + len(windows) - position))

    def _own(self, given: int | Value, axis: int, size: int, m: int) -> Value:
        builder = self.place.builder
        index = builder.value(given)
        # Reading zeros of the whole size raises the error that the whole tensor would.
        zeros = broadcast_to(builder.constant(0, INT64), [*[1] * axis, size])
        index = zeros[(*[0] * axis, index)] + where(index < 0, index + size, index)
        own = index - self.place.start(size, m)
        is_mine = (own >= 0) & (own < self.place.extent(size, m))
        self.is_mine = is_mine if self.is_mine is None else self.is_mine & is_mine
        return where(is_mine, own + (axis in self.padded), 0)

    def only_mine(self, selected: Value, others: Value | None = None) -> Value:
        if self.is_mine is None:
            return selected
        nothing = self.place.builder.constant(identity("sum", selected.dtype))
        return where(self.is_mine, selected, nothing if others is None else others)

    def uncut(self, selection: Shard) -> Shard:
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


def _take(place: Place, x: Shard, axis: int, run: range) -> Shard:
    return splice(place, axis, len(run), (x, run, range(len(run))))


def _put(place: Place, old: Shard, new: Shard, slices: Sequence[tuple[int, int, range]]) -> Shard:
    (axis, size, run), *rest = slices
    if rest:
        new = _put(place, _take(place, old, axis, run), new, rest)
    return splice(place, axis, size, (old, range(size), range(size)), (new, range(len(run)), run))


def _index(place: Place, op: Operation, xs: Sequence[Shard], layout: Layout) -> Value:
    access = _Access(place, op, xs[0], xs[1:])
    selected = access.uncut(Shard(op.result, op.result.shape, layout))
    selected = selected.holding(access.only_mine(selected.value))
    for axis, _, run in access.slices:
        selected = _take(place, selected, axis, run)
    return selected.value


def _index_add(place: Place, op: Operation, xs: Sequence[Shard], layout: Layout) -> Value:
    access, new = _Access(place, op, xs[0], xs[2:]), xs[1]
    for axis, size, run in access.slices:
        new = splice(place, axis, size, (new, range(len(run)), run))
    return access.updated("index_add", access.only_mine(new.value))


def _index_set(place: Place, op: Operation, xs: Sequence[Shard], layout: Layout) -> Value:
    access, new = _Access(place, op, xs[0], xs[2:]), xs[1]
    old = access.uncut(new)
    if access.slices:
        new = _put(place, old, new, access.slices)
    return access.updated("index_set", access.only_mine(new.value, old.value))


LOWERINGS: dict[OpDef, Lowering] = {INDEX: _index, INDEX_ADD: _index_add, INDEX_SET: _index_set}
