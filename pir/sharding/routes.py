"""Resharding (boxing): the steps from one layout to another, and who sends what to whom in each.

Steps that shrink the data come first, then reductions, and last the one that moves what is left.
That is a `Transfer`, in which each rank gets just what it lacks, straight from a rank that has it.
Within a group it is the direct algorithm for all-gather, all-to-all or reduce-scatter; between any
other two layouts it is slice boxing.
"""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from attrs import evolve, frozen

from pir.dialects.dist.layouts import WHOLE, Box, Dims, Layout, Mesh, edge
from pir.ir.types import Array, Shape

SMALL = 1 << 13
"""Up to this many elements an all-reduce takes a tree, with fewer messages for the same bytes."""


class Sent(NamedTuple):
    """What each rank of a mesh sends, in the mesh's order."""

    elements: Array
    messages: Array


class Overlap(NamedTuple):
    """What a rank's shard has in common with another's, as a subscript of the former."""

    peer: int
    box: Box


def _grid(mesh: Mesh) -> Array:
    """The coordinates of each rank: a row for each mesh dim."""
    return np.indices(mesh.shape).reshape(mesh.ndim, -1)


def bounds(shape: Shape, layout: Layout) -> tuple[Array, Array]:
    """Where each rank's shard starts and ends: a row for each dim of the tensor."""
    grid = _grid(layout.mesh)
    ends = np.zeros((2, len(shape), layout.mesh.size), np.int64)
    for axis, (size, m) in enumerate(zip(shape, layout.dims_mapping, strict=True)):
        parts, part = (1, 0) if m == WHOLE else (layout.mesh.shape[m], grid[m])
        ends[0, axis], ends[1, axis] = edge(size, parts, part), edge(size, parts, part + 1)
    return ends[0], ends[1]


@frozen(cache_hash=True)
class Transfer:
    """Sends each overlap of a source box and a target box. Terms that meet there are reduced.

    Where a partial target gets nothing, it holds the identity of its reduction.
    """

    shape: Shape
    source: Layout
    target: Layout

    @property
    def is_within_mesh(self) -> bool:
        return self.source.mesh == self.target.mesh

    @property
    def reduced(self) -> Dims:
        """The partial dims of the source whose terms meet."""
        kept = self.target.partial if self.is_within_mesh else ()
        return tuple(m for m in self.source.partial if m not in kept)

    @property
    def padded(self) -> Dims:
        """The partial dims of the target along which each element is on one rank only."""
        new = self.target.partial
        if self.is_within_mesh:
            new = tuple(m for m in new if m not in self.source.partial)
        if self.target.reduction in ("sum", "prod"):
            return new
        return tuple(m for m in new if self.is_within_mesh and m in self.source.cuts)

    @cached_property
    def name(self) -> str:
        if self.reduced:
            return "reduce-scatter" if self.is_within_mesh else "reduce"
        before, after = self.source.cuts, self.target.cuts
        moved = [m for m in before if after.get(m) != before[m] and m not in self.target.partial]
        takes_over = any(after[m] in before.values() for m in after.keys() - before)
        if takes_over or not self.is_within_mesh:
            return "slice boxing"
        if not moved:
            return "pad" if self.target.partial != self.source.partial else "slice"
        if after.keys().isdisjoint(moved):
            return "all-gather"
        return "all-to-all" if len(moved) == 1 else "slice boxing"

    @property
    def _local_dims(self) -> Dims:
        """The dims of the source mesh along which nothing travels."""
        return *self.source.copies, *(self.target.partial if self.is_within_mesh else ())

    @property
    def travelled_dims(self) -> Dims:
        """Within one mesh: the dims along which a rank's peers differ from it."""
        before, after = self.source.cuts, self.target.cuts
        still = {*self._local_dims, *(m for m in before if after.get(m) == before[m])}
        return tuple(m for m in range(self.source.mesh.ndim) if m not in still)

    def _receivers(self) -> Array:
        """Which target ranks receive data. Of replicas that become partial, only the first."""
        cuts = self.source.cuts if self.is_within_mesh else ()
        lone = [m for m in self.padded if m not in cuts]
        return np.asarray(_grid(self.target.mesh)[lone].sum(axis=0) == 0)

    def overlaps(self, rank: int, is_sender: bool) -> list[Overlap]:
        """What a rank sends, or receives, in the order of its peers. One may be the rank itself."""
        source, target = self.source, self.target
        own, other = (source, target) if is_sender else (target, source)
        if rank not in own.mesh:
            return []
        here, all_there = [own.mesh.ranks.index(rank)], slice(None)
        i, j = (here, all_there) if is_sender else (all_there, here)
        # A rank reads the replica with its own coordinates. Ranks of another mesh take turns.
        position = {member: n for n, member in enumerate(source.mesh.ranks)}
        homes = [position.get(x, n % len(position)) for n, x in enumerate(target.mesh.ranks)]
        grid = _grid(source.mesh)[list(self._local_dims)]
        (starts, ends), (firsts, lasts) = bounds(self.shape, source), bounds(self.shape, target)
        low, high = np.maximum(starts[:, i], firsts[:, j]), np.minimum(ends[:, i], lasts[:, j])
        is_read = (grid[:, i] == grid[:, homes][:, j]).all(0)
        meet = is_read & (low < high).all(0) & self._receivers()[j]
        corner = (starts if is_sender else firsts)[:, here]
        low, high = (low - corner).T.tolist(), (high - corner).T.tolist()
        return [
            Overlap(other.mesh.ranks[peer], tuple(map(slice, low[peer], high[peer])))
            for peer in np.flatnonzero(meet)
        ]

    @cached_property
    def sent(self) -> Sent:
        """The traffic within one mesh, counted dim by dim so as not to list the pairs of ranks."""
        assert self.is_within_mesh
        sizes, target = self.source.mesh.shape, self.target
        starts, ends = bounds(self.shape, self.source)
        firsts, lasts = bounds(self.shape, target)
        kept = np.maximum(np.minimum(ends, lasts) - np.maximum(starts, firsts), 0)
        copies = math.prod(sizes[m] for m in target.copies if m not in self._local_dims)
        elements = messages = self._receivers() * copies
        for axis, m in enumerate(target.dims_mapping):
            start, end = starts[axis], ends[axis]
            if m == WHOLE or m in self._local_dims:
                length, peers = kept[axis], 1
            else:
                edges = edge(self.shape[axis], sizes[m], np.arange(sizes[m] + 1))
                length = end - start
                peers = edges.searchsorted(end) - edges.searchsorted(start, "right") + 1
            elements, messages = elements * length, messages * peers * (length > 0)
        own = kept.prod(axis=0) * self._receivers()
        return Sent(elements - own, messages - (own > 0))


def parent(position: int) -> int:
    """The parent of a position in a binomial tree whose root is 0."""
    return position & (position - 1)


def children(position: int, size: int) -> list[int]:
    below = (position + (1 << bit) for bit in range(size.bit_length()))
    return [child for child in below if child < size and parent(child) == position]


@lru_cache(maxsize=64)
def fan_out(size: int) -> Array:
    """How many children each position in a tree has."""
    return np.array([len(children(position, size)) for position in range(size)])


@frozen(cache_hash=True)
class AllReduce:
    """Each element is reduced by one rank, which hands it to the others: so all get equal bits."""

    shape: Shape
    source: Layout
    target: Layout
    name = "all-reduce"

    @property
    def reduced(self) -> Dims:
        return tuple(m for m in self.source.partial if m not in self.target.partial)

    @cached_property
    def sent(self) -> Sent:
        mesh, dims = self.source.mesh, list(self.reduced)
        sizes = [mesh.shape[m] for m in dims]
        parts, part = math.prod(sizes), np.ravel_multi_index(tuple(_grid(mesh)[dims]), sizes)
        starts, ends = bounds(self.shape, self.source)
        held = np.prod(ends - starts, axis=0)
        in_tree = (fan_out(parts)[part] + (part > 0)) * (held > 0)
        own = held // parts + (part < held % parts)
        is_small = is_for_tree(held, parts)
        return Sent(
            np.where(is_small, in_tree * held, held - own + (parts - 1) * own),
            np.where(is_small, in_tree, 2 * (parts - 1)),
        )


def is_for_tree(elements: Array | int, parts: int) -> Array | bool:
    return elements <= max(SMALL, parts)


Step: TypeAlias = Transfer | AllReduce


def _with_cuts(layout: Layout, cuts: dict[int, int]) -> Layout:
    """Let these replicated or partial mesh dims cut the given dims, where those are whole."""
    mapping = list(layout.dims_mapping)
    for m, axis in cuts.items():
        if mapping[axis] == WHOLE:
            mapping[axis] = m
    partial = tuple(m for m in layout.partial if m not in mapping)
    return evolve(layout, dims_mapping=tuple(mapping), partial=partial)


def _steps_within(source: Layout, target: Layout) -> Iterator[tuple[type[Step], Layout]]:
    kept = target.partial if target.reduction == source.reduction else ()
    if set(source.partial).difference(kept):
        for dims in (source.copies, source.partial):
            source = _with_cuts(source, {m: a for m, a in target.cuts.items() if m in dims})
            yield Transfer, source
        yield AllReduce, evolve(source, partial=tuple(m for m in source.partial if m in kept))


def _steps_before_leaving(shape: Shape, source: Layout) -> Iterator[tuple[type[Step], Layout]]:
    """Terms are reduced on their own mesh: scattered over the longest dims, or else on one rank."""
    whole = [axis for axis, m in enumerate(source.dims_mapping) if m == WHOLE]
    whole.sort(key=lambda axis: -shape[axis])
    source = _with_cuts(source, dict(zip(source.partial, whole, strict=False)))
    yield Transfer, source
    if source.partial:
        at = tuple(slice(1 if m in source.partial else None) for m in range(source.mesh.ndim))
        first = np.reshape(source.mesh.ranks, source.mesh.shape)[at]
        yield Transfer, Layout(Mesh(first.shape, first.ravel()), source.dims_mapping)


@lru_cache(maxsize=1024)
def route(shape: Shape, source: Layout, target: Layout) -> tuple[Step, ...]:
    """The steps that change the layout of a tensor; none if it is the same."""
    is_within = source.mesh == target.mesh
    stops = _steps_within(source, target) if is_within else _steps_before_leaving(shape, source)
    steps = []
    for kind, stop in [*stops, (Transfer, target)]:
        if stop != source:
            steps.append(kind(shape, source, stop))
            source = stop
    return tuple(steps)
