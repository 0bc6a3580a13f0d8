"""How values pass into and out of the regions of an op, as its `RegionFlow` states it.

    r = while (c, x) { ^a ... yield (d, y) }      x -> a, y -> a, a -> r      c and d decide
    r = if (c) { yield y } else { yield z }       y -> r, z -> r              c decides
    r = call f(x), where f is { ^a ... yield y }  x -> a, y -> r

Analyses read these edges, and so need not know which op they are in.
"""

from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from pir.ir.core import Block, Operation, Value

T = TypeVar("T")


class Edge(NamedTuple, Generic[T]):
    """The target may be the very value that the source is."""

    source: T
    target: T


def bodies(op: Operation) -> Sequence[Block]:
    """The blocks that an op may run, unless it is opaque."""
    flow = op.definition.flow
    if flow is None or flow.is_opaque:
        return ()
    return [op.callee.body] if op.callee else op.regions


def conditions(op: Operation) -> list[Value]:
    """The values that decide which of an op's regions run, and how often."""
    flow = op.definition.flow
    if flow is None:
        return []
    sources = [op.operands, *(region.yielded for region in op.regions if flow.repeats)]
    return [x for values in sources for x in values[: flow.conditions]]


def entering(op: Operation) -> Sequence[Value]:
    """The operands that become the arguments of a body."""
    flow = op.definition.flow
    return op.operands[flow.conditions :] if flow else ()


def leaving(body: Block) -> Sequence[Value]:
    """What a body yields, without the conditions of a loop's next trip."""
    flow = body.parent.definition.flow if body.parent else None
    return body.yielded[flow.conditions :] if flow and flow.repeats else body.yielded


def edges_into(op: Operation) -> Iterator[Edge[Value]]:
    for body in bodies(op):
        yield from map(Edge, entering(op), body.arguments)


def edges_out_of(op: Operation) -> Iterator[Edge[Value]]:
    for body in bodies(op):
        if op.is_loop:
            yield from map(Edge, leaving(body), body.arguments)
        yield from map(Edge, body.arguments if op.is_loop else leaving(body), op.results)
