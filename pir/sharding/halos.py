"""Halo exchanges: the elements that change shard in a roll, slice or join along a cut dim."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from pir.dialects.dist.layouts import edge

Runs: TypeAlias = tuple[tuple[range, range], ...]
"""Pairs of ranges along a dim: the positions to read, and as many to write."""


class Piece(NamedTuple):
    """Part of a run that goes from one shard to one. Positions are counted within the shards."""

    run: int
    sender: int
    receiver: int
    reads: range
    writes: range


def roll_runs(size: int, shift: int) -> Runs:
    turn = size - shift % size if size else 0
    return (range(turn), range(size - turn, size)), (range(turn, size), range(size - turn))


def _by_shard(run: range, edges: Sequence[int]) -> Iterator[tuple[int, slice]]:
    """The shards that a run passes through, each with the part of the run that is in it."""
    start, sign = 0, 1 if run.step > 0 else -1
    while start < len(run):
        part = bisect_right(edges, run[start]) - 1
        beyond = edges[part + 1] if sign > 0 else edges[part] - 1
        stop = bisect_left(run, sign * beyond, key=lambda position: sign * position)
        yield part, slice(start, stop)
        start = stop


def _from(run: range, origin: int) -> range:
    return range(run.start - origin, run.stop - origin, run.step)


@lru_cache(maxsize=1024)
def pieces(runs: Runs, sizes: tuple[int, ...], length: int, parts: int) -> Sequence[Piece]:
    """Split the runs at the edges of shards. Each reads a dim of its size, and writes `length`."""
    found = []
    after = edge(length, parts, np.arange(parts + 1)).tolist()
    for run, ((reads, writes), size) in enumerate(zip(runs, sizes, strict=True)):
        before = edge(size, parts, np.arange(parts + 1)).tolist()
        for sender, some in _by_shard(reads, before):
            for receiver, fewer in _by_shard(writes[some], after):
                read = _from(reads[some][fewer], before[sender])
                written = _from(writes[some][fewer], after[receiver])
                found.append(Piece(run, sender, receiver, read, written))
    return found
