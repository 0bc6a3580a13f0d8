"""Writes the code of a block step by step, and releases each value after its last use."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from executor.native.chunks import (
    MAX_CHUNK_OPS,
    MAX_OPTIMIZED_CHUNKS,
    Chunk,
    SharedFrame,
    split,
    width,
)
from executor.native.destinations import buffer_at
from executor.native.functions import call_function
from executor.native.fusion.bands import Step, Updates, join_updates
from executor.native.fusion.kernel import allocate_results
from executor.native.fusion.schedule import (
    Check,
    FusedLoop,
    SingleOp,
    is_reduction,
    is_scalar,
    schedule,
)
from executor.native.llvm.code import attributed_to, module
from executor.native.llvm.flow import branch
from executor.native.llvm.registers import Reg
from executor.native.loops import facts, write_loop
from executor.native.ops.elementwise import function_of
from executor.native.ops.forms import FORMS
from executor.native.parallel import is_for_threads, run_kernel, run_lanes, run_updates
from executor.native.python import callbacks
from executor.native.runtime.faults import (
    POLL_INTERVAL,
    consume_fuel,
    outlined,
    poll,
    propagate_failure,
    require_shape,
)
from executor.native.runtime.meters import measure
from executor.native.runtime.system import nanoseconds
from executor.native.values.bounds import with_bounds
from executor.native.values.held import Held, from_parts, to_parts, to_representation
from executor.native.values.tensors import Buffer, Pinned, Scalar, Tensor, stored
from pir.analysis.lanes import Lanes
from pir.analysis.ownership import inherited, lifetimes, moves
from pir.ir import Block, Function, Operation, Program, Value, types_of
from pir.ir.traits import Family

T = TypeVar("T")


class _FinalReads(NamedTuple):
    """A last step that reads what the block yields, or the program's outputs."""

    reads: Sequence[Value]
    writes: Sequence[Value] = ()


class BlockWriter:
    def __init__(self, values: Mapping[Value, Held]) -> None:
        self.values: dict[Value, Any] = dict(values)
        self.destinations: dict[Value, Reg] = {}
        """The addresses at which some values are wanted in the end."""

    def region(self, block: Block, given: Iterable[Value], results: Sequence[Value]) -> list[Held]:
        """Write a block that owns the `given` values, and return references to its `results`."""
        return self._ops([op for op in block.body if op.definition.port is None], given, results)

    def _ops(
        self, ops: Sequence[Operation], given: Iterable[Value], results: Sequence[Value]
    ) -> list[Any]:
        steps = join_updates(schedule(ops))
        groups = split(steps)
        # A pinned array cannot pass between chunks, and is only in a loop that is short enough.
        if len(groups) == 1 or any(isinstance(self.values.get(x), Pinned) for x in _reads(steps)):
            return self._run(steps, given, results)
        return self._in_chunks(list(map(Chunk, groups)), given, results)

    def _in_chunks(
        self, chunks: Sequence[Chunk], given: Iterable[Value], results: Sequence[Value]
    ) -> list[Held]:
        life = lifetimes([*chunks, _FinalReads(results)], given)
        self._release(life.unused)
        made = {x for chunk in chunks for x in chunk.writes}
        frame = SharedFrame.of([*(x for chunk in chunks for x in chunk.reads), *results])
        for x in frame.offsets:
            if x not in made:
                frame.store(x, self.values[x])
        consume_fuel(POLL_INTERVAL)  # each chunk has fuel of its own, which it may never use up
        poll()
        hasty = [len(chunks) > MAX_OPTIMIZED_CHUNKS and chunk.runs_once for chunk in chunks]
        module().runs_once |= all(hasty)
        for chunk, ending, is_hasty in zip(chunks, life.ending, hasty, strict=False):
            write = partial(_write_chunk, chunk, ending, frame, is_hasty)
            failed, _ = outlined(write, [frame.buffer.data])
            propagate_failure(failed)
        module().function.only_moves_values = True
        self.values.update((x, frame.load(x)) for x in dict.fromkeys(results) if x in made)
        frame.buffer.release()
        return self._take(results, life.ending[-1])

    def _run(
        self,
        steps: Sequence[Step],
        given: Iterable[Value],
        results: Sequence[Value],
    ) -> list[Held]:
        life = lifetimes([*steps, _FinalReads(results)], given)
        self._release(life.unused)
        for step, ending in zip(steps, life.ending, strict=False):
            if isinstance(step, FusedLoop):
                with attributed_to(step.fused[-1]):
                    self._kernel(step, ending)
            elif isinstance(step, Updates):
                self._updates(step, ending)
            elif isinstance(step, Check):
                with attributed_to(step.op):
                    known = _fuse(step, self.values)
                    FORMS[step.op.name].write(step.op, *(known[x] for x in step.op.operands))
            elif is_scalar(step.op):
                self._scalar(step.op)
                continue
            elif is_for_threads(step):
                self._updates(Updates([step]), ending)
            else:
                module().function.only_moves_values |= width(step) > MAX_CHUNK_OPS
                with attributed_to(step.op):
                    self._define(zip(step.writes, self._single(step, ending), strict=True))
            self._release(ending)
        return self._take(results, life.ending[-1])

    def _define(self, results: Iterable[tuple[Value, Held]]) -> None:
        for value, held in results:
            self.values[value] = with_bounds(value, to_representation(held, value.type))

    def _release(self, values: Iterable[Value]) -> None:
        for value in values:
            self.values[value].release()

    def _take(
        self, values: Sequence[Value], ending: dict[Value, None], kept: Iterable[Value] = ()
    ) -> list[Any]:
        """A reference to each value. One that ends here is moved, and removed from `ending`."""
        taken = []
        for value, is_moved in zip(values, moves(values, ending, kept), strict=True):
            taken.append(self.values[value] if is_moved else self.values[value].shared())
            if is_moved:
                del ending[value]
        return taken

    def _scalar(self, op: Operation) -> None:
        (result,), values = op.results, self.values
        with attributed_to(op):
            reg = function_of(op, is_scalar=True)(*[values[x].reg for x in op.operands])
        values[result] = with_bounds(result, Scalar(reg, result.dtype))

    def _kernel(self, kernel: FusedLoop, ending: dict[Value, None]) -> None:
        tensors = _fuse(kernel, self.values)
        placed = (x for x in kernel.maps if x in self.destinations)
        given = {x: buffer_at(self.destinations[x], x.tensor) for x in placed}
        results = allocate_results(kernel, tensors, ending, given)
        run_kernel(kernel, tensors, results, partial(_fuse, kernel))
        self._define(results.items())

    def _updates(self, updates: Updates, ending: dict[Value, None]) -> None:
        with attributed_to(updates.steps[0].op):
            (old,) = self._take([updates.target], ending)
            new = old.unshared()
            run_updates(updates, new, {x: self.values[x] for x in updates.sources}, _fuse)
        self._define([(updates.writes[0], old if isinstance(old, Pinned) else new)])

    def _single(self, step: SingleOp, ending: dict[Value, None]) -> Sequence[Held]:
        op = step.op
        if op.is_loop:
            lanes = facts().lanes(op)
            measure("nanoseconds", lambda: -nanoseconds())
            results = self._loop(op, ending) if lanes is None else self._lanes(op, lanes, ending)
            measure("nanoseconds", nanoseconds)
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
        if form.fills and (place := self.destinations.get(op.result)) is not None:
            return [form.write(op, *operands, into=buffer_at(place, op.result.tensor))]
        made = form.write(op, *operands)
        if form.is_lazy:
            return [_materialize(made, op)]
        return made if isinstance(made, list) else [made]

    def _loop(self, op: Operation, ending: dict[Value, None]) -> Sequence[Held]:
        (body,), captures = op.regions, op.captures()

        def trip(around: Mapping[Value, Held], state: Sequence[Held]) -> tuple[Reg, Sequence[Held]]:
            writer = BlockWriter(around)
            writer._define(zip(body.arguments, state, strict=True))
            condition, *after = writer.region(body, body.arguments, body.yielded)
            again = _condition(condition)
            condition.release()
            return again, after

        condition = _condition(self.values[op.operands[0]])
        scalars = (x for x in op.operands if isinstance(self.values[x], Scalar))
        around = {x: self.values[x] for x in (*captures, *scalars)}
        return write_loop(
            op, condition, self._take(op.operands[1:], ending, captures), around, trip
        )

    def _lanes(self, op: Operation, lanes: Lanes, ending: dict[Value, None]) -> Sequence[Held]:
        ops = [inner for inner in op.regions[0].body if inner not in lanes.writes]
        rows = [write.operands[1] for write in lanes.writes]
        is_entered = _condition(self.values[op.operands[0]])
        captures = {x: self.values[x] for x in op.captures()}
        state = self._take(op.operands[2:], ending, captures)
        lane = lambda values: BlockWriter(values)._ops(ops, (), rows)  # noqa: E731
        return run_lanes(op, lanes, is_entered, captures, state, lane)

    def _branch(self, op: Operation, ending: dict[Value, None]) -> Sequence[Held]:
        types, condition = types_of(op.results), _condition(self.values[op.operands[0]])
        given = inherited(op, ending)
        for value in given:
            del ending[value]

        pinned: dict[int, Held] = {}

        def moving(items: Sequence[T]) -> list[T]:
            return [x for i, x in enumerate(items) if i not in pinned]

        def side(region: Block) -> list[Reg]:
            made = self.region(region, given, region.yielded)
            pinned.update((i, x) for i, x in enumerate(made) if isinstance(x, Pinned))
            return to_parts(moving(made), moving(types))

        parts = branch(condition, *(partial(side, region) for region in op.regions))
        rest = iter(from_parts(parts, moving(types)))
        return [pinned[i] if i in pinned else next(rest) for i in range(len(types))]


def write_main(program: Program, placed: Sequence[Value], *parts: Reg) -> list[Reg]:
    """`parts` has the address at which each of `placed` is wanted, and then the inputs."""
    inputs, outputs = list(program.inputs.values()), list(program.outputs.values())
    values = from_parts(parts[len(placed) :], types_of(inputs))
    writer = BlockWriter(dict(zip(inputs, values, strict=True)))
    writer.destinations.update(zip(placed, parts, strict=False))
    return to_parts(writer.region(program.block, inputs, outputs), types_of(outputs))


def write_function(function: Function, arguments: Sequence[Held]) -> list[Held]:
    body = function.body
    writer = BlockWriter(dict(zip(body.arguments, arguments, strict=True)))
    return writer.region(body, body.arguments, body.yielded)


def _write_chunk(
    chunk: Chunk, ending: Collection[Value], frame: SharedFrame, is_hasty: bool, start: Reg
) -> list[Reg]:
    frame, module().function.runs_once = frame.at(start), is_hasty
    writer = BlockWriter({x: frame.load(x) for x in chunk.reads})
    owned = [x for x in chunk.reads if x in ending]
    kept = [x for x in chunk.writes if x in frame.offsets]
    for x, held in zip(kept, writer._run(chunk.steps, owned, kept), strict=True):
        frame.store(x, held)
    return []


def _reads(steps: Sequence[Step]) -> Iterable[Value]:
    return (x for step in steps for x in step.reads)


def _fuse(step: SingleOp | FusedLoop, values: Mapping[Value, Any]) -> dict[Value, Any]:
    """The values that the step reads, and a lazy tensor for each of its fused ops."""
    known = {x: values[x] for x in step.reads}
    for op in step.fused:
        if not is_reduction(op):
            with attributed_to(op):
                known[op.result] = FORMS[op.name].write(op, *(known[x] for x in op.operands))
    return known


def _materialize(lazy: Tensor, op: Operation) -> Tensor:
    """The result of a lazy op that is not fused: it has one element, or needs no copy."""
    if op.result.tensor.size == 1:
        return Scalar(lazy.item, lazy.dtype, len(lazy.shape))
    view = lazy.strided
    if view is None:  # of a single element
        return stored(lazy)
    return Buffer(view.dtype, view.shape, view.data, view.owner).shared()


def _condition(condition: Any) -> Reg:
    size = condition.size
    require_shape(size == 1, "expected a condition of one element, found {}", size)
    item: Reg = condition.item
    return item
