"""Writes the code of a block step by step: its loops and branches, and the ends of its values."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from executor.native.functions import call_function
from executor.native.fusion.kernel import make_room
from executor.native.fusion.schedule import Kernel, Single, is_reduction, schedule
from executor.native.llvm.code import attributed_to, module
from executor.native.llvm.flow import branch, repeat
from executor.native.llvm.registers import Reg, constant
from executor.native.ops.forms import FORMS
from executor.native.ops.shapes import reshaped
from executor.native.parallel import run_kernel, run_lanes, threaded_lanes
from executor.native.parts import LONGEST, Frame, Part, split, width
from executor.native.python import callbacks
from executor.native.runtime.faults import (
    POLL_INTERVAL,
    on_trip,
    outlined,
    poll,
    propagate_failure,
    require,
    spend,
)
from executor.native.runtime.meters import measure, start_clock, stop_clock
from executor.native.values.held import Held, from_parts, settle, to_parts
from executor.native.values.tensors import Scalar, Tensor
from pir.analysis.lanes import Lanes
from pir.analysis.ownership import inherited, lifetimes, moves
from pir.errors import ShapeError
from pir.ir import Block, Function, Operation, Value, types_of
from pir.ir.traits import Family


class _Ends:
    """The reads that end a region: those of its yield, or of a program's outputs."""

    writes: Sequence[Value] = ()

    def __init__(self, reads: Sequence[Value]) -> None:
        self.reads = reads


class Writer:
    def __init__(self, values: Mapping[Value, Held]) -> None:
        self.values: dict[Value, Any] = dict(values)

    def region(self, block: Block, given: Iterable[Value], results: Sequence[Value]) -> list[Held]:
        """Run a block that owns the `given` values, and return these results of it."""
        return self._ops([op for op in block.body if op.definition.port is None], given, results)

    def _ops(
        self, ops: Sequence[Operation], given: Iterable[Value], results: Sequence[Value]
    ) -> list[Any]:
        groups = split(schedule(ops))
        if len(groups) == 1:
            return self._run(groups[0], given, results)
        return self._in_parts(list(map(Part, groups)), given, results)

    def _in_parts(
        self, parts: Sequence[Part], given: Iterable[Value], results: Sequence[Value]
    ) -> list[Held]:
        life = lifetimes([*parts, _Ends(results)], given)
        self._release(life.unused)
        made = {x for part in parts for x in part.writes}
        frame = Frame.of([*(x for part in parts for x in part.reads), *results])
        for x in frame.offsets:
            if x not in made:
                frame.store(x, self.values[x])
        for part, ending in zip(parts, life.ending, strict=False):
            propagate_failure(
                outlined(partial(_write_part, part, ending, frame), [frame.room.data])[0]
            )
        spend(POLL_INTERVAL)
        module().function.is_glue = True
        self.values.update((x, frame.load(x)) for x in dict.fromkeys(results) if x in made)
        frame.room.release()
        return self._take(results, life.ending[-1])

    def _run(
        self, steps: Sequence[Single | Kernel], given: Iterable[Value], results: Sequence[Value]
    ) -> list[Held]:
        life = lifetimes([*steps, _Ends(results)], given)
        self._release(life.unused)
        for step, ending in zip(steps, life.ending, strict=False):
            module().function.is_glue |= width(step) > LONGEST
            if isinstance(step, Kernel):
                with attributed_to(step.fused[-1]):
                    self._kernel(step, ending)
            else:
                with attributed_to(step.op):
                    self._define(zip(step.writes, self._single(step, ending), strict=True))
            self._release(ending)
        return self._take(results, life.ending[-1])

    def _define(self, results: Iterable[tuple[Value, Held]]) -> None:
        self.values.update([(value, settle(held, value.type)) for value, held in results])

    def _release(self, values: Iterable[Value]) -> None:
        for value in values:
            self.values[value].release()

    def _take(
        self, values: Sequence[Value], ending: dict[Value, None], kept: Iterable[Value] = ()
    ) -> list[Any]:
        """A reference to each value. One that ends here gives up its own, and leaves `ending`."""
        taken = []
        for value, is_moved in zip(values, moves(values, ending, kept), strict=True):
            taken.append(self.values[value] if is_moved else self.values[value].shared())
            if is_moved:
                del ending[value]
        return taken

    def _kernel(self, kernel: Kernel, ending: dict[Value, None]) -> None:
        tensors = _fuse(kernel, self.values)
        results = make_room(kernel, tensors, ending)
        run_kernel(kernel, tensors, results, partial(_fuse, kernel))
        self._define(results.items())

    def _single(self, step: Single, ending: dict[Value, None]) -> Sequence[Held]:
        op = step.op
        if op.is_loop:
            lanes = threaded_lanes(op)
            start_clock()
            results = self._loop(op, ending) if lanes is None else self._lanes(op, lanes, ending)
            stop_clock()
            measure("runs", lambda: 1)
            return results
        if op.callee:
            return call_function(op.callee, self._take(op.operands, ending))
        if op.regions:
            return self._branch(op, ending)
        known = _fuse(step, self.values)
        operands = [known[x] for x in op.operands]
        form = FORMS.get(op.name)
        if form is None:
            return callbacks.call_kernel(op, operands)
        if op.definition.family is Family.UPDATE:
            others = [*op.operands[1:], *(x for inner in step.fused for x in inner.operands)]
            operands[:1] = self._take(op.operands[:1], ending, others)
        made = form.write(op, *operands)
        if form.is_lazy:
            return [_keep(made, op, operands)]
        return made if isinstance(made, list) else [made]

    def _loop(self, op: Operation, ending: dict[Value, None]) -> Sequence[Held]:
        (body,), types = op.regions, types_of(op.results)

        def trip(number: Reg, *state: Reg) -> list[Reg]:
            self.values.update(zip(body.arguments, from_parts(state, types), strict=True))
            with on_trip(number):
                condition, *after = self.region(body, body.arguments, body.yielded)
                parts = [_truth(condition), number + 1, *to_parts(after, types)]
                condition.release()
                poll()
            return parts

        condition = _truth(self.values[op.operands[0]])
        initial = to_parts(self._take(op.operands[1:], ending, op.captures()), types)
        number, *final = repeat(condition, [constant(1), *initial], trip)
        measure("trips", lambda: number - 1)
        return from_parts(final, types)

    def _lanes(self, op: Operation, lanes: Lanes, ending: dict[Value, None]) -> Sequence[Held]:
        ops = [inner for inner in op.regions[0].body if inner not in lanes.writes]
        rows = [write.operands[1] for write in lanes.writes]
        is_entered = _truth(self.values[op.operands[0]])
        captures = {x: self.values[x] for x in op.captures()}
        state = self._take(op.operands[2:], ending, captures)
        lane = lambda values: Writer(values)._ops(ops, (), rows)  # noqa: E731
        return run_lanes(op, lanes, is_entered, captures, state, lane)

    def _branch(self, op: Operation, ending: dict[Value, None]) -> Sequence[Held]:
        types, condition = types_of(op.results), _truth(self.values[op.operands[0]])
        given = inherited(op, ending)
        for value in given:
            del ending[value]

        def side(region: Block) -> list[Reg]:
            return to_parts(self.region(region, given, region.yielded), types)

        return from_parts(branch(condition, *(partial(side, r) for r in op.regions)), types)


def write_function(function: Function, arguments: Sequence[Held]) -> list[Held]:
    body = function.body
    writer = Writer(dict(zip(body.arguments, arguments, strict=True)))
    return writer.region(body, body.arguments, body.yielded)


def _write_part(part: Part, ending: Collection[Value], frame: Frame, start: Reg) -> list[Reg]:
    frame = frame.at(start)
    writer = Writer({x: frame.load(x) for x in part.reads})
    owned = [x for x in part.reads if x in ending]
    kept = [x for x in part.writes if x in frame.offsets]
    for x, held in zip(kept, writer._run(part.steps, owned, kept), strict=True):
        frame.store(x, held)
    return []


def _fuse(step: Single | Kernel, values: Mapping[Value, Any]) -> dict[Value, Any]:
    """What the step reads, with the lazy results of its fused ops."""
    known = {x: values[x] for x in step.reads}
    for op in step.fused:
        if not is_reduction(op):
            with attributed_to(op):
                known[op.result] = FORMS[op.name].write(op, *(known[x] for x in op.operands))
    return known


def _keep(lazy: Tensor, op: Operation, operands: Sequence[Tensor]) -> Tensor:
    """A lazy op runs alone if it has one element, or if it only changes its operand's shape."""
    if op.result.tensor.size == 1:
        return Scalar(lazy.item, lazy.dtype, len(lazy.shape))
    return reshaped(operands[0], lazy.shape)


def _truth(condition: Any) -> Reg:
    size = condition.size
    require(size == 1, ShapeError, "expected a condition of one element, found {}", size)
    item: Reg = condition.item
    return item
