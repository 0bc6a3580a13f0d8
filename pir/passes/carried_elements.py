"""Hands the element that a trip writes to the next trip, if that would read it back.

    for i in range(1, n):                          last = a[0]
        a[i] = f(a[i - 1])          becomes        for i in range(1, n): a[i] = last = f(last)

A recurrence then waits for its arithmetic alone, and not for a store and a load as well.
"""

from collections.abc import Sequence

from pir.analysis.counters import initial_of
from pir.analysis.dependence import Dependence
from pir.analysis.in_place import InPlace
from pir.analysis.ranges import Ranges
from pir.dialects.tensor.indexing import INDEX, INDEX_SET
from pir.ir import Block, Builder, Operation, Program, Rewriter, Value, types_of
from pir.ir.traits import Family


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
            is_proved = is_own and ranges.is_in_range(read)
            if is_proved and dependence.is_a_trip_behind(read, write) and _sources(read, body):
                found[read] = write.operands[1]
    return found


def _sources(read: Operation, body: Block) -> list[Operation] | None:
    """A read and the ops of the loop that compute its indices, if they are plain arithmetic."""
    needed, ops = {*read.operands}, [read]
    for op in reversed([*body.walk()]):
        if not needed.isdisjoint(op.results):
            if op.definition.family is not Family.ELEMENTWISE or not op.definition.safe(op):
                return None
            needed.update(op.operands)
            ops.append(op)
    return ops[::-1]


class _Carrier(Rewriter):
    def __init__(self, found: dict[Operation, dict[Operation, Value]]) -> None:
        super().__init__(Builder())
        self.found = found
        self.carried: dict[Operation, Value] = {}

    def copy(self, op: Operation) -> Sequence[Value]:
        return [self.carried[op]] if op in self.carried else super().copy(op)

    def loop(self, op: Operation) -> Sequence[Value]:
        if op not in self.found:
            return super().loop(op)
        (body,), reads, n = op.regions, self.found[op], len(op.results)
        operands, types = self.map(op.operands), types_of(reads.values())

        def first_reads() -> list[Value]:
            first = Rewriter(self.builder)
            first.values = self.values | {x: self.values[initial_of(x)] for x in body.arguments}
            for source in dict.fromkeys(x for read in reads for x in _sources(read, body) or ()):
                first.visit(source)
            return first.map(read.result for read in reads)

        def trip(body: Block, *state: Value) -> Sequence[Value]:
            self.carried.update(zip(reads, state[n:], strict=True))
            return [*self.region(body, state[:n]), *self.map(reads.values())]

        unused = lambda: list(map(self.builder.placeholder, types))  # noqa: E731
        firsts = self.builder.branch(operands[0], first_reads, unused)
        return self.rebuild(op, [*operands, *firsts], trip, [*types_of(op.results), *types])[:n]
