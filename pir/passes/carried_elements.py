"""Hands the element that a trip writes to the next trip, if that would read it back.

    for i in range(1, n):                     for i in range(1, n):
        a[i] = f(a[i - 1])        becomes         a[i] = last = f(a[i - 1] if i == 1 else last)

A recurrence then waits for its arithmetic alone, and not for a store and a load as well. The first
trip still reads, so a bad index fails where it did.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pir.analysis.dependence import Dependence
from pir.analysis.in_place import InPlace
from pir.analysis.ranges import Ranges
from pir.dialects.tensor.indexing import INDEX, INDEX_SET
from pir.ir import Block, Builder, Operation, Program, Rewriter, Value, types_of


def carry_elements(program: Program) -> Program:
    """Make a state of each element that a loop writes on one trip and reads on the next."""
    ranges, in_place = Ranges(), InPlace()
    loops = (op for op in program.walk() if op.is_loop)
    found = {op: reads for op in loops if (reads := _reads_back(op, ranges, in_place))}
    return _Carrier(found).run(program) if found else program


def _reads_back(loop: Operation, ranges: Ranges, in_place: InPlace) -> dict[Operation, Value]:
    """For each read of what the trip before wrote, the value that a trip writes."""
    (body,), found, dependence = loop.regions, {}, None
    for state in body.arguments:
        versions = in_place.versions(state)
        write = versions[1].made_by(INDEX_SET) if len(versions) == 2 else None
        if write is None or write.result.tensor.size <= 1 or write.operands[1].ndim:
            continue
        dependence = dependence or Dependence(loop, ranges)
        for read in state.users:
            is_own = read.definition is INDEX and next(read.block.enclosing_loops()) is loop
            if is_own and dependence.is_a_trip_behind(read, write):
                found[read] = write.operands[1]
    return found


class _Carrier(Rewriter):
    def __init__(self, found: dict[Operation, dict[Operation, Value]]) -> None:
        super().__init__(Builder())
        self.found = found
        self.carried: dict[Operation, tuple[Value, Value]] = {}
        """For each read, whether this is the first trip, and the element if it is not."""

    def copy(self, op: Operation) -> Sequence[Value]:
        read = partial(super().copy, op)
        if op not in self.carried:
            return read()
        is_first, element = self.carried[op]
        return self.builder.branch(is_first, read, lambda: [element])

    def loop(self, op: Operation) -> Sequence[Value]:
        if op not in self.found:
            return super().loop(op)
        reads, n = self.found[op], len(op.results)

        def trip(body: Block, *state: Value) -> Sequence[Any]:
            *elements, is_first = state[n:]
            self.carried.update((x, (is_first, y)) for x, y in zip(reads, elements, strict=True))
            return [*self.region(body, state[:n]), *self.map(reads.values()), False]

        added = [
            *map(self.builder.placeholder, types_of(reads.values())),
            self.builder.constant(True),
        ]
        types = types_of([*op.results, *added])
        return self.rebuild(op, [*self.map(op.operands), *added], trip, types)[:n]
