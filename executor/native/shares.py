"""Splits the trips of a long loop over scalars into shares, which threads take.

The shares do not depend on the number of threads, and so neither does the rounding of a sum. If
every trip adds as many records to a list, or takes as many, each share has its own stretch of it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from attrs import evolve

from executor.native.llvm.flow import counting
from executor.native.llvm.memory import variable
from executor.native.llvm.registers import Reg, constant, select
from executor.native.ops.arithmetic import add
from executor.native.parallel import run_tasks
from executor.native.polling import takes_constant_time
from executor.native.values.bounds import ranges, with_bounds
from executor.native.values.held import Held, NativeList
from executor.native.values.positions import ORIGIN, Position
from executor.native.values.tensors import Buffer, Pinned, Scalar, blank, elements
from executor.native.vectors.memory import neutral
from executor.native.vectors.steps import ACCESSES
from executor.native.vectors.writer import COMBINE
from pir.analysis.counters import step_of
from pir.analysis.dependence import Dependence
from pir.analysis.in_place import InPlace
from pir.analysis.reductions import Reduction, reduction_of
from pir.dialects.cf.lists import APPEND, SPLIT_LAST
from pir.dialects.tensor.indexing import INDEX_ADD, INDEX_SET
from pir.ir import Operation, Value
from pir.ir.dtypes import FLOAT16
from pir.ir.traits import Effect, Family
from pir.ir.types import INDEX, TensorType

MIN_CYCLES = 200_000
MAX_OVERHEAD = 0.1
"""The most elements of private sums for each cycle of the loop."""
_SHARES = 32
_MAX_RECORDS = 1 << 40
_WORK_OF_A_CYCLE = 3


class Sharing(NamedTuple):
    loop: Operation
    cycles: float
    arrays: Sequence[Value]
    sums: Sequence[Value]
    """Small arrays that are only added to. Each share adds to zeros of its own."""
    reductions: Mapping[Value, Reduction]
    lists: Mapping[Value, int]
    """How many records a trip adds to each. It is negative if the trip takes them."""


def sharing_of(loop: Operation, cycles: float, in_place: InPlace) -> Sharing | None:
    """None unless the loop is long, and no trip touches an element that another writes."""
    count, (body,) = ranges().count(loop), loop.regions
    if cycles < MIN_CYCLES or count is None or not count.is_exact:
        return None
    ops = [op for op in body.walk() if not op.regions and op is not op.block.terminator]
    if loop.effects not in Effect.MAY_FAIL or not all(map(takes_constant_time, ops)):
        return None
    if not all(isinstance(x.type, TensorType) for x in loop.captures()):
        return None
    may_fail = not all(map(_cannot_fail, ops))
    arrays, sums, reductions, dependence = [], [], {}, Dependence(loop, ranges())
    lists = {}
    for x in body.arguments:
        if not isinstance(x.type, TensorType):
            if (growth := _growth(loop, in_place.versions(x))) is None:
                return None
            lists[x] = growth
        elif x.tensor.size > 1 and (versions := in_place.versions(x)):
            accesses = [op for y in versions for op in y.users if op.definition in ACCESSES]
            # After a fault every share runs again, and must then find what it found before.
            is_repeatable = not may_fail or all(op.definition is INDEX_SET for op in accesses)
            is_proved = is_repeatable and all(map(ranges().is_in_range, accesses))
            if is_proved and not dependence.conflict(accesses, in_lockstep=False):
                arrays.append(x)
            elif _is_small_sum(x, accesses, cycles):
                sums.append(x)
            else:
                return None
        elif x.type != INDEX or step_of(x) is None:
            if x.ndim or x.dtype.kind == "b" or x.dtype == FLOAT16 or not (kind := reduction_of(x)):
                return None
            reductions[x] = kind
    return Sharing(loop, cycles, arrays, sums, reductions, lists)


def _growth(loop: Operation, versions: Sequence[Value]) -> int | None:
    """What each trip adds to the length of a list that it only appends to, or only shortens."""
    changes = [op for x in versions for op in x.users if op.definition.family is Family.UPDATE]
    kinds = {op.definition for op in changes}
    if kinds not in ({APPEND}, {SPLIT_LAST}):
        return None
    total = sum(runs := [_runs_in_a_trip(op, loop) for op in changes])
    if not all(runs) or total * ranges().most_trips(loop) > _MAX_RECORDS:
        return None
    return total if APPEND in kinds else -total


def _runs_in_a_trip(op: Operation, loop: Operation) -> int:
    """How often an op runs on each trip of a loop around it, or 0 if that is not fixed."""
    parent = op.block.parent
    assert parent is not None
    if parent is loop:
        return 1
    return ((parent.is_loop and ranges().fixed_trips(parent)) or 0) * _runs_in_a_trip(parent, loop)


def _is_small_sum(x: Value, accesses: Sequence[Operation], cycles: float) -> bool:
    is_sum = all(op.definition is INDEX_ADD for op in accesses) and x.dtype != FLOAT16
    return is_sum and x.tensor.size * _SHARES <= cycles * MAX_OVERHEAD


def _cannot_fail(op: Operation) -> bool:
    if op.definition in (APPEND, SPLIT_LAST):
        return True  # `run_shares` sees to the room and the length first
    return ranges().is_in_range(op) if op.definition in ACCESSES else op.definition.safe(op)


def run_shares(
    sharing: Sharing,
    around: Mapping[Value, Any],
    initial: Sequence[Any],
    count_trips: Callable[[Mapping[Value, Any]], Reg],
    multiple: int,
    run: Callable[[Mapping[Value, Any], list[Held], Reg, Reg], Sequence[Any]],
) -> list[Held]:
    """`run(around, state, start, stop)` takes trips from a `multiple` on, and gives the state."""
    loop, _, arrays, sums, reductions, lists = sharing
    states, trips = dict(zip(loop.regions[0].arguments, initial, strict=True)), count_trips(around)
    work = constant(int(min(sharing.cycles * _WORK_OF_A_CYCLE, 1 << 60)))
    for x, growth in lists.items():
        length = states[x].length + trips * growth
        if growth > 0:
            states[x] = states[x].with_room(length)
        else:  # with too few records, one thread runs the shares in order, up to the fault
            work = select(length >= 0, work, -1)
    scalars = {x: held for x, held in states.items() if x not in {*arrays, *sums}}
    partials = {x: blank(x.dtype, [constant(_SHARES)], small=True) for x in reductions}
    for x in sums:
        partials[x] = blank(x.dtype, [constant(_SHARES), states[x].size], small=False)

    def share_length(trips: Reg) -> Reg:
        return (trips // (_SHARES * multiple) + 1) * multiple

    def advanced(x: Value, first: Any, trips: Reg) -> Held:
        if isinstance(first, NativeList):
            return evolve(first, length=first.length + trips * lists[x])
        return Scalar(first.item + trips * (step_of(x) or 0))

    def start(given: dict[Value, Any], views: list[Buffer]) -> Callable[[Reg], None]:
        values = {x: held if x in scalars else with_bounds(x, held) for x, held in given.items()}
        targets, trips = dict(zip([*arrays, *partials], views, strict=True)), count_trips(values)

        def entering(x: Value, share: Reg, trip: Reg) -> Any:
            if x in set(sums):
                return _zeros(targets[x], share, x.shape)
            if x not in scalars:
                return Pinned(targets[x])
            if x not in reductions:
                return advanced(x, values[x], trip)
            return (
                Scalar(constant(neutral(x.dtype), x.dtype)) if reductions[x] == "sum" else values[x]
            )

        def task(i: Reg) -> None:
            low, high = i * share_length(trips), (i + 1) * share_length(trips)
            state = [entering(x, i, low) for x in states]
            final = run(values, state, low, select(high < trips, high, trips))
            for x in reductions:
                targets[x].put([Position(i)], final[x.index].item)

        return task

    shares = (trips + share_length(trips) - 1) // share_length(trips)
    targets = [*(states[x] for x in arrays), *partials.values()]
    run_tasks(shares, work, {**around, **scalars}, targets, start)
    for x in sums:
        _add_rows(partials[x], shares, states[x])
        partials[x].release()
    for x, first in scalars.items():
        if x in reductions:
            total = variable(first.item)
            for i in counting(0, shares):
                total.set(COMBINE[reductions[x]](total.get(), partials[x].at([Position(i)])))
            states[x] = Scalar(total.get())
        else:
            states[x] = advanced(x, first, trips)
    return list(states.values())


def _row(rows: Buffer, i: Reg) -> Buffer:
    return Buffer(rows.dtype, rows.shape[1:], rows.address([Position(i), ORIGIN]), None)


def _zeros(rows: Buffer, i: Reg, shape: Sequence[int]) -> Pinned:
    row = _row(rows, i)
    for index in elements(row):
        row.put(index, constant(neutral(row.dtype), row.dtype))
    return Pinned(Buffer(row.dtype, list(map(constant, shape)), row.data, None))


def _add_rows(rows: Buffer, count: Reg, total: Buffer) -> None:
    flat = Buffer(total.dtype, rows.shape[1:], total.data, None)
    for i in counting(0, count):
        for index in elements(flat):
            flat.put(index, add(flat.at(index), _row(rows, i).at(index)))
