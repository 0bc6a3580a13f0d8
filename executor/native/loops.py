"""Writes a `cf.while`: its state, its polls, and the vectors and threads that take its trips."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from executor.native.chunks import MAX_CHUNK_OPS
from executor.native.llvm.code import module
from executor.native.llvm.flow import repeat
from executor.native.llvm.registers import TRUE, Reg, constant, select
from executor.native.parallel import threaded_lanes
from executor.native.polling import Polling
from executor.native.runtime.faults import on_trip
from executor.native.runtime.meters import measure
from executor.native.shares import Sharing, run_shares, sharing_of
from executor.native.values.bounds import ranges
from executor.native.values.held import Held, from_parts, to_parts, to_representation
from executor.native.values.tensors import Buffer, Pinned
from executor.native.vectors.costs import Planner
from executor.native.vectors.writer import run_vectors
from pir.analysis.in_place import InPlace
from pir.analysis.lanes import Lanes
from pir.ir import Operation, Value

Body: TypeAlias = Callable[[Mapping[Value, Any], Sequence[Held]], tuple[Reg, Sequence[Held]]]
"""Writes a loop's body: reads what is around it, takes over a state, and gives what it yields."""


class LoopFacts:
    """What the analyses have found about the program that is being written."""

    def __init__(self) -> None:
        self.in_place = InPlace()
        self.planner, self.polling = Planner(ranges(), self.in_place), Polling(ranges())

    def sharing(self, loop: Operation) -> Sharing | None:
        if not _is_short(loop):
            return None
        return sharing_of(loop, self.planner.cycles(loop), self.in_place)

    def lanes(self, loop: Operation) -> Lanes | None:
        """A loop is not run lane by lane if vectors can take it, or if it is in a thread's task."""
        is_taken = module().function.is_worker or not isinstance(self.planner.plan(loop), str)
        return None if is_taken else threaded_lanes(loop)


def _is_short(loop: Operation) -> bool:
    """Whether its code is one function, as that of a loop with pinned arrays must be."""
    return sum(1 for _ in loop.walk()) <= MAX_CHUNK_OPS


def facts() -> LoopFacts:
    return module().shared(LoopFacts)


def write_loop(
    op: Operation, condition: Reg, initial: Sequence[Held], around: Mapping[Value, Any], body: Body
) -> list[Held]:
    """`initial` has a reference for each state, and `around` the values that the loop reads."""
    state, plan = _State(op, initial), facts().planner.plan(op)
    facts().polling.before(op)
    if not module().function.is_worker and (sharing := facts().sharing(op)):

        def share(around: Mapping[Value, Any], first: list[Held], start: Reg, stop: Reg) -> Any:
            own = _State(op, first)
            return own.held(_Loop(op, own, around, body).write(TRUE, start, stop)[1:])

        multiple = 1 if isinstance(plan, str) else plan.widths[0]
        final = run_shares(sharing, around, state.first, partial(_trips, op), multiple, share)
        measure("trips", lambda: _trips(op, around))
        return state.final(state.parts(final))
    done, *parts = _Loop(op, state, around, body).write(condition, constant(0), None)
    measure("trips", lambda: done)
    return state.final(parts)


def _trips(loop: Operation, around: Mapping[Value, Any]) -> Reg:
    """Of a loop that has an exact count."""
    count = ranges().count(loop)
    assert count is not None
    trips = around[count.high].item - around[count.low].item + count.offset
    return select(around[loop.operands[0]].item, trips, 0)


class _State:
    """A loop's state. An array that is only changed in place is pinned, and has no registers."""

    def __init__(self, loop: Operation, initial: Sequence[Held]) -> None:
        self._arguments = loop.regions[0].arguments
        self.first = list(map(to_representation, initial, (x.type for x in self._arguments)))
        self._pinned: dict[int, Buffer] = {}
        is_short = _is_short(loop)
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

    def __init__(
        self, op: Operation, state: _State, around: Mapping[Value, Any], body: Body
    ) -> None:
        self._op, self._state, self._around, self._body = op, state, around, body

    def write(self, condition: Reg, done: Reg, stop: Reg | None) -> Sequence[Reg]:
        """Take the trips after the first `done`, to the loop's end or to number `stop`."""
        plan, start = facts().planner.plan(self._op), [done, *self._state.parts(self._state.first)]
        if isinstance(plan, str):
            return self._scalar(condition, stop, *start)
        last = _trips(self._op, self._around) if stop is None else stop
        may_leave = any(step.may_leave for step in plan.body.steps)

        def stretch(done: Reg, *parts: Reg) -> Sequence[Reg]:
            with on_trip(done + 1):
                polling, before = facts().polling, self._state.held(parts)
                taken, after = run_vectors(plan, polling, self._around, before, last - done)
                done, rest = done + taken, self._state.parts(after)
            # After a check has stopped the vectors, a few scalar trips get them going again.
            pause = done + plan.widths[0] if may_leave else stop
            if pause is not None and stop is not None:
                pause = select(pause < stop, pause, stop)
            return self._scalar(condition & (done != last), pause, done, *rest)

        def again(*parts: Reg) -> list[Reg]:
            done, *rest = stretch(*parts)
            return [done != last, done, *rest]

        return repeat(condition, start, again) if may_leave else stretch(*start)

    def _scalar(self, condition: Reg, stop: Reg | None, *start: Reg) -> Sequence[Reg]:
        def trip(done: Reg, *parts: Reg) -> list[Reg]:
            with on_trip(number := done + 1):
                again, after = self._body(self._around, self._state.held(parts))
                following = self._state.parts(after)
                facts().polling.after_trip(self._op)
            return [again & (TRUE if stop is None else number < stop), number, *following]

        return start if condition.known == 0 else repeat(condition, start, trip)
