"""Writes the code of a block step by step: its loops and branches, and the ends of its values."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from executor.native import callbacks
from executor.native.kernel import make_room
from executor.native.llvm.code import blaming, module
from executor.native.llvm.flow import branch, repeat
from executor.native.llvm.registers import Reg, constant
from executor.native.ops.forms import FORMS
from executor.native.ops.shapes import reshaped
from executor.native.parallel import run_kernel, run_lanes, threaded_lanes
from executor.native.schedule import Kernel, Single, is_reduction, schedule
from executor.native.storage.faults import TANK, on_trip, outlined, pass_on, poll, require, spend
from executor.native.storage.meters import measure, start_clock, stop_clock
from executor.native.storage.tensors import Scalar, Tensor
from executor.native.storage.values import Held, from_parts, settle, to_parts
from executor.ownership import lifetimes, moves
from pir.dialects.cf.control import IF, WHILE
from pir.dialects.cf.lanes import Lanes
from pir.dialects.tensor.constants import CONSTANT
from pir.errors import ShapeError
from pir.ir import Block, Operation, Value, types_of
from pir.ir.definition import Family

_LONGEST = 300
"""The most ops in a row in one function: LLVM's time grows faster than a function's length."""


class _Part:
    """Steps that get a function of their own."""

    def __init__(self, steps: Sequence[Single | Kernel]) -> None:
        self.steps = steps
        made = {x: None for step in steps for x in step.writes}
        self.reads = list({x: None for step in steps for x in step.reads if x not in made})
        self.writes = list(made)


class _Ends:
    """The reads that end a region: those of its yield, or of a program's outputs."""

    writes: Sequence[Value] = ()

    def __init__(self, reads: Sequence[Value]) -> None:
        self.reads = reads


def _weight(step: Single | Kernel) -> int:
    inner = sum(1 for _ in step.op.walk()) if isinstance(step, Single) else 0
    return len(step.fused) + inner


def _in_parts(steps: Sequence[Single | Kernel]) -> Sequence[Any]:
    groups: list[list[Single | Kernel]] = [[]]
    weight = 0
    for step in steps:
        if weight > _LONGEST:
            groups.append([])
            weight = 0
        groups[-1].append(step)
        weight += _weight(step)
    return steps if len(groups) == 1 else [_Part(group) for group in groups]


class Writer:
    def __init__(self, values: Mapping[Value, Held]) -> None:
        self.values: dict[Value, Any] = dict(values)

    def region(self, block: Block, given: Iterable[Value], results: Sequence[Value]) -> list[Held]:
        """Run a block that owns the `given` values, and return these results of it."""
        return self._ops([op for op in block.body if op.definition.port is None], given, results)

    def _ops(
        self, ops: Sequence[Operation], given: Iterable[Value], results: Sequence[Value]
    ) -> list[Any]:
        return self._run(_in_parts(schedule(ops)), given, results)

    def _run(
        self, steps: Sequence[Any], given: Iterable[Value], results: Sequence[Value]
    ) -> list[Held]:
        life = lifetimes([*steps, _Ends(results)], given)
        self._release(life.unused)
        for step, ending in zip(steps, life.ending, strict=False):
            if isinstance(step, _Part):
                self._part(step, ending)
            elif isinstance(step, Kernel):
                with blaming(step.fused[-1]):
                    self._kernel(step, ending)
            else:
                with blaming(step.op):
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
        if op.definition is WHILE:
            lanes = threaded_lanes(op)
            start_clock()
            results = self._loop(op, ending) if lanes is None else self._lanes(op, lanes, ending)
            stop_clock()
            measure("runs", lambda: 1)
            return results
        if op.definition is IF:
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
        inherited = [value for value in ending if value.op is not op]
        for value in inherited:
            del ending[value]

        def side(region: Block) -> list[Reg]:
            return to_parts(self.region(region, inherited, region.yielded), types)

        return from_parts(branch(condition, *(partial(side, r) for r in op.regions)), types)

    def _part(self, part: _Part, ending: dict[Value, None]) -> None:
        constants = [x for x in part.reads if x.made_by(CONSTANT) and x.tensor.size == 1]
        reads = [x for x in part.reads if not (x.made_by(CONSTANT) and x.tensor.size == 1)]
        owned = [x for x in reads if x in ending]
        results = [x for x in part.writes if x not in ending]

        def body(*parameters: Reg) -> list[Reg]:
            inner = Writer({x: self.values[x] for x in constants})
            inner.values.update(zip(reads, from_parts(parameters, types_of(reads)), strict=True))
            return to_parts(inner._run(part.steps, owned, results), types_of(results))

        failed, read = outlined(body, to_parts([self.values[x] for x in reads], types_of(reads)))
        pass_on(failed)
        spend(TANK)
        module().function.calls_parts = True
        self.values.update(zip(results, from_parts(read(), types_of(results)), strict=True))
        for x in results:
            if (op := x.made_by(CONSTANT)) and x.tensor.size == 1:
                self.values[x] = FORMS[op.name].write(op)
        ending.clear()


def _fuse(step: Single | Kernel, values: Mapping[Value, Any]) -> dict[Value, Any]:
    """What the step reads, with the lazy results of its fused ops."""
    known = {x: values[x] for x in step.reads}
    for op in step.fused:
        if not is_reduction(op):
            with blaming(op):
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
