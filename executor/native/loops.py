"""Writes a `cf.while`: its state, its polls, and the vector loops that take most of its trips."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from executor.native.chunks import MAX_CHUNK_OPS
from executor.native.llvm.code import module
from executor.native.llvm.flow import repeat
from executor.native.llvm.registers import TRUE, Reg, constant, select
from executor.native.polling import Polling
from executor.native.runtime.faults import on_trip
from executor.native.runtime.meters import measure
from executor.native.values.bounds import ranges
from executor.native.values.held import Held, from_parts, to_parts, to_representation
from executor.native.values.tensors import Buffer, Pinned
from executor.native.vectors.costs import Planner, VectorPlan
from executor.native.vectors.writer import run_vectors
from pir.analysis.in_place import InPlace
from pir.ir import Operation, Value

Trip: TypeAlias = Callable[[Sequence[Held]], tuple[Reg, Sequence[Held]]]
"""Writes a loop's body: takes over a state, and gives the next condition and state."""


class LoopFacts:
    """What the analyses have found about the program that is being written."""

    def __init__(self) -> None:
        self.in_place = InPlace()
        self.planner, self.polling = Planner(ranges(), self.in_place), Polling(ranges())


def facts() -> LoopFacts:
    return module().shared(LoopFacts)


def write_loop(
    op: Operation, condition: Reg, initial: Sequence[Held], around: Mapping[Value, Any], trip: Trip
) -> list[Held]:
    """`initial` has a reference for each state, and `around` the values outside the loop."""
    state, plan = _State(op, initial), facts().planner.plan(op)
    facts().polling.before(op)
    loop = _Loop(op, state, trip)
    if isinstance(plan, str):
        done, *parts = loop.scalar(condition, constant(0), state.parts(state.first))
    else:
        count = plan.body.count
        trips = around[count.high].item - around[count.low].item + count.offset
        trips = select(condition, trips, 0)
        done, *parts = loop.in_vectors(plan, around, condition, trips)
    measure("trips", lambda: done)
    return state.final(parts)


class _State:
    """A loop's state. An array that is only changed in place is pinned, and has no registers."""

    def __init__(self, loop: Operation, initial: Sequence[Held]) -> None:
        self._arguments = loop.regions[0].arguments
        self.first = list(map(to_representation, initial, (x.type for x in self._arguments)))
        self._pinned: dict[int, Buffer] = {}
        is_short = sum(1 for _ in loop.walk()) <= MAX_CHUNK_OPS
        for i, (x, held) in enumerate(zip(self._arguments, self.first, strict=True)):
            if isinstance(held, Buffer) and is_short and facts().in_place.versions(x):
                self._pinned[i] = held = held.unshared()
                self.first[i] = held if isinstance(held, Pinned) else Pinned(held)
        self._types = [x.type for x in self._arguments if x.index not in self._pinned]

    def parts(self, state: Sequence[Held]) -> list[Reg]:
        assert all(state[i] is self.first[i] for i in self._pinned)
        return to_parts([x for i, x in enumerate(state) if i not in self._pinned], self._types)

    def held(self, parts: Sequence[Reg]) -> list[Held]:
        rest = iter(from_parts(parts, self._types))
        return [x if i in self._pinned else next(rest) for i, x in enumerate(self.first)]

    def final(self, parts: Sequence[Reg]) -> list[Held]:
        return [self._pinned.get(i, x) for i, x in enumerate(self.held(parts))]


class _Loop:
    """Its methods give the number of trips taken so far, and then the parts of the state."""

    def __init__(self, op: Operation, state: _State, trip: Trip) -> None:
        self._op, self._state, self._trip = op, state, trip

    def scalar(
        self, condition: Reg, done: Reg, parts: Sequence[Reg], stop: Reg | None = None
    ) -> Sequence[Reg]:
        def trip(done: Reg, *parts: Reg) -> list[Reg]:
            with on_trip(number := done + 1):
                again, after = self._trip(self._state.held(parts))
                following = self._state.parts(after)
                facts().polling.after_trip(self._op)
            return [again & (TRUE if stop is None else number < stop), number, *following]

        return [done, *parts] if condition.known == 0 else repeat(condition, [done, *parts], trip)

    def in_vectors(
        self, plan: VectorPlan, around: Mapping[Value, Held], condition: Reg, trips: Reg
    ) -> Sequence[Reg]:
        """After a check has stopped the vectors, a few scalar trips get them going again."""
        state, may_leave = self._state, any(step.may_leave for step in plan.body.steps)

        def stretch(done: Reg, *parts: Reg) -> Sequence[Reg]:
            with on_trip(done + 1):
                polling, before = facts().polling, state.held(parts)
                taken, after = run_vectors(plan, polling, around, before, trips - done)
                done, rest = done + taken, state.parts(after)
            is_unfinished = condition & (done != trips)
            return self.scalar(
                is_unfinished, done, rest, done + plan.widths[0] if may_leave else None
            )

        def again(*parts: Reg) -> list[Reg]:
            done, *rest = stretch(*parts)
            return [done != trips, done, *rest]

        start = [constant(0), *state.parts(state.first)]
        return repeat(condition, start, again) if may_leave else stretch(*start)
