"""Boxing: the steps from one layout to another, and who sends what to whom in each.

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
    return np.indices(mesh.shape, np.int32).reshape(mesh.ndim, -1)


def bounds(shape: Shape, layout: Layout) -> tuple[Array, Array]:
    """Where each rank's shard starts and ends: a row for each dim of the tensor."""
    grid = _grid(layout.mesh).astype(np.int64)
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
        if not self.is_within_mesh or any(
            after[m] in before.values() for m in after.keys() - before
        ):
            return "slice boxing"
        if not moved:
            return "pad" if self.target.partial != self.source.partial else "slice"
        if after.keys().isdisjoint(moved):
            return "all-gather"
        return "all-to-all" if len(moved) == 1 else "slice boxing"

    def _pairs(self, senders: Array, receivers: Array) -> tuple[Array, Array, Array, Array]:
        """Which of these positions in the two meshes share elements, and in what boxes."""
        source, target = self.source, self.target
        # A rank's home is where it is in the source mesh. Guests are spread over the replicas.
        position = {rank: i for i, rank in enumerate(source.mesh.ranks)}
        homes = [position.get(rank, i % len(position)) for i, rank in enumerate(target.mesh.ranks)]
        grid = _grid(source.mesh)
        stays = [*source.copies, *(target.partial if self.is_within_mesh else ())]
        lone = [m for m in self.padded if not (self.is_within_mesh and m in source.cuts)]
        receivers = receivers[_grid(target.mesh)[lone].sum(axis=0)[receivers] == 0]
        meet = np.ones((len(senders), len(receivers)), bool)
        for m in stays:
            meet &= grid[m, senders, None] == grid[m, homes][receivers]
        (starts, ends), (firsts, lasts) = bounds(self.shape, source), bounds(self.shape, target)
        for start, end, first, last in zip(starts, ends, firsts, lasts, strict=True):
            start, end = start[senders, None], end[senders, None]
            first, last = first[receivers], last[receivers]
            meet &= (start < last) & (first < end) & (start < end) & (first < last)
        i, j = np.nonzero(meet)
        i, j = senders[i], receivers[j]
        low = np.maximum(starts.take(i, 1), firsts.take(j, 1))
        return i, j, low, np.minimum(ends.take(i, 1), lasts.take(j, 1))

    def overlaps(self, rank: int, is_sender: bool) -> list[Overlap]:
        """What a rank sends, or receives, in the order of its peers. One may be the rank itself."""
        own, other = (self.source, self.target) if is_sender else (self.target, self.source)
        if rank not in own.mesh:
            return []
        sides = np.array([own.mesh.ranks.index(rank)]), np.arange(other.mesh.size)
        i, j, low, high = self._pairs(*(sides if is_sender else sides[::-1]))
        corner = bounds(self.shape, own)[0][:, sides[0]]
        peers, starts, ends = j if is_sender else i, (low - corner).T, (high - corner).T
        return [
            Overlap(other.mesh.ranks[peer], tuple(map(slice, start, end)))
            for peer, start, end in zip(peers, starts.tolist(), ends.tolist(), strict=True)
        ]

    @cached_property
    def sent(self) -> Sent:
        senders, receivers = np.array(self.source.mesh.ranks), np.array(self.target.mesh.ranks)
        i, j, low, high = self._pairs(np.arange(len(senders)), np.arange(len(receivers)))
        leaves = senders[i] != receivers[j]
        weights = (np.prod(high - low, axis=0) * leaves, leaves)
        return Sent(*(np.bincount(i, w, len(senders)).astype(np.int64) for w in weights))


def parent(position: int) -> int:
    """In a binomial tree whose root is 0."""
    return position & (position - 1)


def children(position: int, size: int) -> list[int]:
    below = (position + (1 << bit) for bit in range(size.bit_length()))
    return [child for child in below if child < size and parent(child) == position]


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
    """The layout with these mesh dims, replicated or partial, cutting those dims that are whole."""
    mapping = list(layout.dims_mapping)
    for m, axis in cuts.items():
        if mapping[axis] == WHOLE:
            mapping[axis] = m
    partial = tuple(m for m in layout.partial if m not in mapping)
    return evolve(layout, dims_mapping=tuple(mapping), partial=partial)


def _stops_within(source: Layout, target: Layout) -> Iterator[tuple[type[Step], Layout]]:
    kept = target.partial if target.reduction == source.reduction else ()
    if set(source.partial).difference(kept):
        for dims in (source.copies, source.partial):
            source = _with_cuts(source, {m: a for m, a in target.cuts.items() if m in dims})
            yield Transfer, source
        yield AllReduce, evolve(source, partial=tuple(m for m in source.partial if m in kept))


def _stops_before_leaving(shape: Shape, source: Layout) -> Iterator[tuple[type[Step], Layout]]:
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
    stops = _stops_within(source, target) if is_within else _stops_before_leaving(shape, source)
    steps = []
    for kind, stop in [*stops, (Transfer, target)]:
        if stop != source:
            steps.append(kind(shape, source, stop))
            source = stop
    return tuple(steps)
