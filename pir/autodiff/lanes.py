"""Reverse mode for independent lanes that each iterate until they converge, as under `vmap`.

One tape for all lanes would keep both passes on one thread. So the forward loop records nothing,
and the backward loop runs each lane again with a tape of its own, which then stays in the cache.
What the lanes share gets a row of cotangents from each, and those are summed afterwards.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from pir.analysis.lanes import lanes_of
from pir.analysis.ranges import Ranges
from pir.autodiff.cotangents import Cotangents
from pir.autodiff.programs import call, outline
from pir.dialects.cf import lists
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.indexing import INDEX
from pir.dialects.tensor.shapes import apply
from pir.ir import Operation, Program, Rewriter, Value, types_of
from pir.ir.types import TensorType

_MIN_LANES = 16
_MAX_SHARED_ELEMENTS = 1 << 22
"""Of the rows for all that is shared."""

Pullback: TypeAlias = Callable[[Program, Sequence[int], Sequence[int]], Program]
"""Makes the program that gives the cotangents of some inputs from those of some outputs."""


class Lanewise(NamedTuple):
    loop: Operation
    lanes: int
    writes: Sequence[Operation]
    reads: Sequence[Operation]
    """Of a lane's own row of an active array."""
    shared: Sequence[Value]
    """The other active values from outside."""


def lanewise(loop: Operation, active: set[Value], ranges: Ranges) -> Lanewise | None:
    (body,), lanes = loop.regions, lanes_of(loop)
    count = lanes and number_of(loop.operands[0]) and number_of(lanes.stop)
    if not lanes or not count or count < _MIN_LANES or not active.isdisjoint(loop.operands):
        return None
    if not any(op.is_loop and ranges.count(op) is None for op in body.walk()):
        return None
    captured = [x for x in loop.captures() if x in active]
    if not all(isinstance(x.type, TensorType) and x.type.is_static for x in captured):
        return None
    inside = set(body.walk())

    def is_row(op: Operation) -> bool:
        is_read = op.definition is INDEX and op.block is body and op.attributes["at"] == "?"
        return is_read and op.operands[1] is body.arguments[0] and op.operands[0].shape[0] == count

    shared = [x for x in captured if not all(map(is_row, inside.intersection(x.users)))]
    rowed = set(captured) - set(shared)
    reads = [op for op in body.ops if is_row(op) and op.operands[0] in rowed]
    fits = count * sum(x.tensor.size for x in shared) <= _MAX_SHARED_ELEMENTS
    has_all_rows = all(write.result.shape[0] == count for write in lanes.writes)
    return Lanewise(loop, count, lanes.writes, reads, shared) if fits and has_all_rows else None


def reverse_lanes(
    lanes: Lanewise,
    cotangents: Cotangents,
    pullback: Pullback,
) -> None:
    loop, count, writes, reads, shared = lanes
    (body,), rows = loop.regions, [read.result for read in reads]
    builder, counter = body.builder, body.arguments[0]
    seeds = {i: cotangents.take(x) for i, x in enumerate(loop.results[1:]) if x in cotangents}

    def one_lane(*arguments: Value) -> Sequence[Value]:
        copy = Rewriter(builder)
        copy.values.update(zip([counter, *rows], arguments, strict=True))
        skipped = {*reads, *writes}
        for op in (op for op in body.body if op not in skipped):
            copy.visit(op)
        return copy.map(write.operands[1] for write in writes)

    region = builder.region(one_lane, types_of([counter, *rows]))
    program, captured = outline(region)
    region.discard()
    places = {x: i for i, x in enumerate([counter, *rows, *captured])}
    derivative = pullback(program, [places[x] for x in (*rows, *shared)], [*seeds])

    def trip(i: Value, *totals: Value) -> Sequence[Value]:
        own = (read.operands[0][i] for read in reads)
        terms = call(builder, derivative, [i, *own, *captured, *(g[i] for g in seeds.values())])
        return [lists.collect(i, *pair) for pair in zip(totals, terms, strict=True)]

    empty = [lists.collector(builder, x.tensor, count) for x in (*rows, *shared)]
    totals = repeat(builder, count, empty, trip)
    for read, total in zip(reads, totals, strict=False):
        cotangents.add(read.operands[0], total)
    for x, total in zip(shared, totals[len(reads) :], strict=True):
        cotangents.add(x, apply("sum", total, axis=0))
