"""The one dataflow solver: it finds the least facts that satisfy every transfer function.

An analysis chooses the facts, says how two of them join, and gives the transfer function of an op.
The solver adds the edges of loops, branches and calls (`pir.ir.regions`), visits everything once
in program order or against it, and visits again whatever read a fact that has since changed. Facts
only grow, so this ends.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, Generic, Self, TypeVar

from pir.ir import Operation, Program
from pir.ir.regions import Edge, edges_into, edges_out_of

Fact = TypeVar("Fact")


def outer_ops(program: Program) -> list[Operation]:
    """The ops that stand in no region: those of the main block, and of each function."""
    return [*program.block.ops, *(op for f in program.functions for op in f.body.body)]


class Analysis(Generic[Fact]):
    """`analysis[node]` is what is known of a value, or of any other node that it chooses to use."""

    is_backward = False
    follows_calls = True
    """Whether facts pass along the edges of calls. If not, `transfer` must account for a call."""

    def __init__(self, bottom: Fact) -> None:
        self.bottom = bottom
        self.facts: dict[Any, Fact] = {}
        self._readers: defaultdict[Hashable, set[int]] = defaultdict(set)
        self._visiting: int | None = None
        self._queue: deque[int] = deque()
        self._is_queued: list[bool] = []

    def join(self, node: Any, old: Fact, new: Fact) -> Fact:
        """The least fact that covers both. By default facts are sets, bit sets or booleans."""
        joined: Fact = old | new  # type: ignore[operator]
        return joined

    def transfer(self, op: Operation) -> None:
        """Read the facts that bear on an op, and `update` those that follow from them."""

    def transfer_edge(self, edge: Edge[Any]) -> None:
        source, target = reversed(edge) if self.is_backward else edge
        self.update(target, self[source])

    def __getitem__(self, node: Hashable) -> Fact:
        if self._visiting is not None:
            self._readers[node].add(self._visiting)
        return self.facts.get(node, self.bottom)

    def update(self, node: Hashable, fact: Fact) -> None:
        old = self.facts.get(node, self.bottom)
        if (new := self.join(node, old, fact)) != old:
            self.facts[node] = new
            for reader in self._readers.pop(node, ()):
                if not self._is_queued[reader]:
                    self._is_queued[reader] = True
                    self._queue.append(reader)

    def solve(self, ops: Iterable[Operation]) -> Self:
        """Find the facts of these ops, and of those in their regions."""
        return self.solve_points(self._points(ops))

    def solve_points(self, points: Iterable[Operation | Edge[Any]]) -> Self:
        """The same for just these ops and edges, which are given in program order."""
        ordered = list(points)[:: -1 if self.is_backward else 1]
        self._queue, self._is_queued = deque(range(len(ordered))), [True] * len(ordered)
        while self._queue:
            self._visiting = position = self._queue.popleft()
            self._is_queued[position] = False
            if isinstance(point := ordered[position], Operation):
                self.transfer(point)
            else:
                self.transfer_edge(point)
        self._visiting = None
        self._readers.clear()
        return self

    def _points(self, ops: Iterable[Operation]) -> Iterator[Operation | Edge[Any]]:
        for op in ops:
            yield op
            if op.regions or (self.follows_calls and op.callee):
                yield from edges_into(op)
                for region in op.regions:
                    yield from self._points(region.body)
                yield from edges_out_of(op)
