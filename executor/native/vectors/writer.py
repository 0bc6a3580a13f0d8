"""Writes the vector loops that take the first trips of a loop, and leave the rest to a scalar one.

A value that is the same in every lane is a scalar register. So is an integer with a stride, which
holds the first trip's value. Any other is a vector.
"""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from operator import mul
from typing import Any

from attrs import evolve

from executor.native.llvm import flow
from executor.native.llvm.code import attributed_to, once
from executor.native.llvm.memory import variable
from executor.native.llvm.registers import (
    Reg,
    any_lane,
    constant,
    extended,
    fold_lanes,
    select,
    shuffle,
    splat,
)
from executor.native.ops.arithmetic import add, maximum, minimum
from executor.native.ops.elementwise import function_of
from executor.native.ops.forms import FORMS
from executor.native.polling import Polling
from executor.native.runtime.meters import measure
from executor.native.values.bounds import ranges
from executor.native.values.held import Held, NativeList
from executor.native.values.positions import ORIGIN, Position, every
from executor.native.values.tensors import Buffer, Scalar
from executor.native.vectors import memory
from executor.native.vectors.costs import VectorPlan
from executor.native.vectors.steps import ACCESSES, Action, Step
from executor.native.vectors.sums import DelayedSum, FixedSum
from pir.analysis.counters import step_of
from pir.analysis.dependence import indices_of
from pir.dialects.cf.assertions import ASSERT
from pir.dialects.cf.lists import APPEND, SPLIT_LAST
from pir.dialects.tensor.constants import CONSTANT
from pir.dialects.tensor.indexing import INDEX, INDEX_ADD, INDEX_SET
from pir.ir import Operation, Value
from pir.ir.dtypes import INT64, UINT64

_MAX_UNROLLED_STEPS = 64
COMBINE = {"sum": add, "max": maximum, "min": minimum}


def run_vectors(
    plan: VectorPlan, polling: Polling, around: Mapping[Value, Held], state: list[Held], trips: Reg
) -> tuple[Reg, list[Held]]:
    """Take as many of these trips as fill whole vectors. Returns how many, and the new state."""
    done = constant(0)
    for lanes in plan.widths:
        taken, state = _VectorLoop(plan, polling, around, lanes).write(state, trips - done)
        done += taken
    return done, state


class _VectorLoop:
    def __init__(
        self, plan: VectorPlan, polling: Polling, around: Mapping[Value, Held], lanes: int
    ) -> None:
        self.body, self.polling, self.around, self.lanes = plan.body, polling, around, lanes
        self.trips = range(lanes)[:: plan.direction]
        """For each lane, how many trips it is after the first."""
        self.regs: dict[Value, Reg] = {}
        self.stored: dict[Value, Any] = {}
        """The arrays and lists that the loop changes, by their state."""
        self.sums = {op: FixedSum(op.result.dtype, lanes) for op in plan.accesses.fixed_sums}
        for op, lead in plan.accesses.leads.items():
            if op.definition is INDEX_ADD and lead < lanes:
                stride = plan.accesses.strides[op] or 0
                self.sums[op] = DelayedSum(op.result.dtype, self.trips, lead, stride)
        self.interleaved = plan.accesses.interleaved
        self.terms: dict[Operation, Reg] = {}
        """What each of the interleaved additions adds on this trip."""
        self.exit = ""

    def write(self, initial: Sequence[Any], trips: Reg) -> tuple[Reg, list[Held]]:
        body, lanes, (block,) = self.body, self.lanes, self.body.loop.regions
        first = dict(zip(block.arguments, initial, strict=True))
        lists = [x for x in first if isinstance(first[x], NativeList)]
        self.stored = {x: first[x] for x in first if x in body.storage}
        totals = {x: variable(self._spread(x, first[x].item)) for x in body.reductions}
        ends = {x: (variable(first[x].block), variable(first[x].length)) for x in lists}
        done, may_leave = variable(constant(0)), any(step.may_leave for step in body.steps)

        def enter(trip: Reg) -> None:
            self.regs.update((x, total.get()) for x, total in totals.items())
            for x, (start, length) in ends.items():
                self.stored[x] = evolve(first[x], block=start.get(), length=length.get())
            for x in first:
                if x not in self.stored and x not in totals:
                    self.regs[x] = first[x].item + trip * (step_of(x) or 0)

        with flow.escapable() as self.exit:
            for trip in flow.counting(0, trips - (lanes - 1), lanes):
                enter(trip)
                self._steps(body.steps)
                for x, total in totals.items():
                    total.set(self._vector(block.yielded[1 + x.index]))
                for x, (start, length) in ends.items():
                    start.set(self.stored[x].block)
                    length.set(self.stored[x].length)
                done.set(trip + lanes)
                self.polling.after_trip(body.loop, lanes)
        is_fixed = trips.known is not None and not may_leave
        taken = trips // lanes * lanes if is_fixed else done.get()
        enter(taken)
        with flow.when(taken > 0):
            for op, held_back in self.sums.items():
                held_back.finish(self._array(op))
        for x, kind in body.reductions.items():
            self.regs[x] = fold_lanes(self.regs[x], COMBINE[kind])
        return taken, [self.stored[x] if x in self.stored else Scalar(self.regs[x]) for x in first]

    def _spread(self, state: Value, first: Reg) -> Reg:
        """What the lanes of a reduction start from."""
        if self.body.reductions[state] == "sum":
            return extended(first, 1, self.lanes, memory.neutral(first.dtype))
        return splat(first, self.lanes)

    def _reg(self, x: Value) -> Reg:
        outer: Any = self.around
        return self.regs[x] if x in self.regs else outer[x].item

    def _position(self, x: Value | int) -> Position:
        if isinstance(x, int):
            return Position(constant(x))
        stride = self.body.stride(x)
        return Position(self._reg(x), tuple(stride * n for n in self.trips) if stride else ())

    def _each(self, x: Value) -> Reg:
        """A vector, or a scalar that stands for every lane."""
        return self._position(x).each

    def _vector(self, x: Value) -> Reg:
        return splat(self._each(x), self.lanes)

    def _held_as(self, x: Value, like: Value) -> Reg:
        return self._vector(x) if self.body.stride(like) is None else self._reg(x)

    def _mask(self, step: Step) -> Reg:
        sides = (self._each(x) if side else ~self._each(x) for x, side in step.mask)
        return every(sides)

    def _steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            with attributed_to(step.op):
                if step.action is Action.CHECK:
                    self._check(step)
                elif step.action is Action.MERGE:
                    self._merge(*step.writes, *step.reads)
                elif step.op.is_loop:
                    self._inner_loop(step)
                else:
                    self._run(step.op, self._mask(step))

    def _leave_if(self, condition: Reg) -> None:
        if condition.known != 0:
            once((self.exit, condition.text), lambda: flow.jump(self.exit, flow.rarely(condition)))

    def _check(self, step: Step) -> None:
        """An index is checked even in a masked lane, so that no access needs a mask."""
        op = step.op
        if op.definition is ASSERT:
            self._leave_if(any_lane(self._mask(step) & ~self._each(op.operands[0])))
        elif op.definition in ACCESSES:
            for index, size in zip(indices_of(op) or (), op.operands[0].shape, strict=True):
                self._check_below(self._position(index), constant(size))
        elif self.body.stride(op.result):
            self._check_below(self._position(op.result), self._reg(op.operands[1]))

    def _check_below(self, position: Position, size: Reg) -> None:
        low, high = min(position.offsets, default=0), max(position.offsets, default=0)
        room = select(size > high - low, size - (high - low), 0)
        self._leave_if(any_lane((position.start + low).to(UINT64) >= room.to(UINT64)))

    def _merge(self, result: Value, condition: Value, then: Value, otherwise: Value) -> None:
        if result not in self.body.storage:
            chosen = select(*map(self._each, (condition, then, otherwise)))
            self.regs[result] = splat(chosen, 1 if self.body.stride(result) == 0 else self.lanes)

    def _inner_loop(self, step: Step) -> None:
        op, (block,) = step.op, step.op.regions
        carried = [x for x in block.arguments if x not in self.body.storage]

        def trip(*state: Reg) -> list[Reg]:
            self.regs.update(zip(carried, state, strict=True))
            self._steps(step.inner)
            measure("trips", lambda: self.lanes)
            self.polling.after_trip(op, self.lanes)
            after = (self._held_as(block.yielded[1 + x.index], x) for x in carried)
            return [self._reg(block.yielded[0]), *after]

        measure("runs", lambda: self.lanes)
        self.polling.before(op, self.lanes)
        initial = [self._held_as(op.operands[1 + x.index], x) for x in carried]
        final: Sequence[Reg] = initial
        if trips := _unrolled_trips(step):
            for _ in range(trips):
                final = trip(*final)[1:]
        else:
            final = flow.repeat(self._reg(op.operands[0]), initial, trip)
        self.regs.update((op.results[x.index], reg) for x, reg in zip(carried, final, strict=True))

    def _run(self, op: Operation, mask: Reg) -> None:
        if op.definition is CONSTANT:
            self.regs[op.result] = FORMS[op.name].write(op).item
        elif op.definition is INDEX:
            self._define(op.result, memory.read(*self._place(op)))
        elif op.definition is INDEX_SET:
            memory.write(*self._place(op), self._each(op.operands[1]), mask)
        elif op.definition is INDEX_ADD:
            terms = select(mask, self._vector(op.operands[1]), memory.neutral(op.result.dtype))
            self._add(op, terms)
        elif op.definition is APPEND:
            self._append(op, self._present(mask))
        elif op.definition is SPLIT_LAST:
            self._split_last(op, self._present(mask))
        elif self.body.stride(op.result) is None:
            operands = map(self._vector, op.operands)
            self._define(op.result, function_of(op, is_scalar=False)(*operands))
        else:
            self.regs[op.result] = function_of(op, is_scalar=True)(*map(self._reg, op.operands))

    def _add(self, op: Operation, terms: Reg) -> None:
        group = next((columns for columns in self.interleaved if op in columns), None)
        if group is None:
            (self.sums[op].add if op in self.sums else memory.accumulate)(*self._place(op), terms)
            return
        self.terms[op] = terms
        if all(other in self.terms for other in group):
            array, place = self._place(op)
            columns = (
                reduce(add, [self.terms[other] for other in group if group[other] == column])
                for column in range(max(group.values()) + 1)
            )
            memory.accumulate_rows(array, place + constant(-group[op]), list(columns))

    def _define(self, x: Value, reg: Reg) -> None:
        self.regs[x] = splat(reg, self.lanes) if self.body.stride(x) is None else reg

    def _array(self, op: Operation) -> Buffer:
        x = op.operands[0]
        array = self.stored[self.body.storage[x]] if x in self.body.storage else self.around[x]
        assert isinstance(array, Buffer)
        return array

    def _place(self, op: Operation) -> tuple[Buffer, Position]:
        array, place = self._array(op), ORIGIN
        for index, stride in zip(indices_of(op) or (), array.strides, strict=True):
            place += self._position(index) * stride
        return array, place if any(place.offsets) else Position(place.start)

    def _present(self, mask: Reg) -> list[Reg]:
        """Whether each trip in turn runs the op."""
        return [shuffle(mask, [lane]) for lane in self.trips]

    def _append(self, op: Operation, present: Sequence[Reg]) -> None:
        state, count = self.body.storage[op.operands[0]], _count(present)
        old = self.stored[state]
        new = old.with_room(old.length + self.lanes)
        fields = [shuffle(self._vector(x), self.trips) for x in op.operands[1:]]
        memory.store_records(new.record(old.length), fields, present)
        self.stored[state] = evolve(new, length=old.length + count)
        measure("records", lambda: count)
        for position, x in enumerate(op.operands[1:]):
            measure(position, partial(mul, count, x.dtype.itemsize))

    def _split_last(self, op: Operation, present: Sequence[Reg]) -> None:
        """The first trip takes the last record."""
        state, fields = self.body.storage[op.operands[0]], op.results[1:]
        old = self.stored[state]
        rest = self.stored[state] = evolve(old, length=old.length - _count(present))
        self._leave_if(rest.length < 0)
        dtypes = [x.dtype for x in fields]
        for x, reg in zip(fields, memory.load_records(rest, dtypes, present[::-1]), strict=True):
            self.regs[x] = shuffle(reg, self.trips[::-1])


def _unrolled_trips(loop: Step) -> int | None:
    """The trips of an inner loop, if they are few and fixed."""
    trips = ranges().fixed_trips(loop.op)
    if trips is None or any(step.inner for step in loop.inner):
        return None
    return trips if trips * len(loop.inner) <= _MAX_UNROLLED_STEPS else None


def _count(present: Sequence[Reg]) -> Reg:
    return sum((constant(1) if x.known else x.to(INT64) for x in present), constant(0))
