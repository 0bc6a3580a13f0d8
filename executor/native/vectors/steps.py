"""A loop's body as steps that neighbouring trips can take together; or the reason that it is not.

Branches are flattened: both sides run, under masks. Inner loops stay, and so must take the same
trips in every lane. Nothing fails in a vector. Every check comes before the first write, and if one
does not pass, the scalar loop takes those trips and raises the error, or wraps the negative index.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from executor.native.chunks import MAX_CHUNK_OPS
from executor.native.ops.elementwise import has_function
from pir.analysis.counters import step_of
from pir.analysis.dependence import Dependence, indices_of
from pir.analysis.in_place import InPlace
from pir.analysis.ranges import Ranges
from pir.analysis.reductions import Reduction, reduction_of
from pir.dialects.cf.assertions import ASSERT
from pir.dialects.cf.control import IF
from pir.dialects.cf.lists import APPEND, SPLIT_LAST
from pir.dialects.tensor.constants import CONSTANT, number_of
from pir.dialects.tensor.indexing import INDEX, INDEX_ADD, INDEX_SET
from pir.ir import Block, Operation, Value
from pir.ir.dtypes import FLOAT16, INT64
from pir.ir.types import TensorType

ACCESSES = (INDEX, INDEX_SET, INDEX_ADD)
_WRITES = (INDEX_SET, INDEX_ADD, APPEND)
_CHANGES = (*_WRITES, SPLIT_LAST)
_MIN_PERIOD = 64
_MAX_STRIDE = 1 << 32

Mask: TypeAlias = tuple[tuple[Value, bool], ...]
"""The condition of each branch around a step, and which side the step is on."""


class ScalarLoopError(Exception):
    """Why a loop's trips must run one at a time."""


class Action(Enum):
    RUN = auto()
    CHECK = auto()
    """Leave the vector loop if the op could fail in some lane."""
    MERGE = auto()
    """Give one result of a branch the value of the side that each lane took."""


class Step(NamedTuple):
    action: Action
    op: Operation
    mask: Mask
    reads: Sequence[Value]
    writes: Sequence[Value] = ()
    inner: Sequence["Step"] = ()
    """The steps of a loop's body."""

    def walk(self) -> Iterator["Step"]:
        yield self
        for step in self.inner:
            yield from step.walk()

    @property
    def may_leave(self) -> bool:
        return any(x.action is Action.CHECK or _is_pop(x) for x in self.walk())


def _is_pop(step: Step) -> bool:
    return step.op.definition is SPLIT_LAST


class VectorBody:
    """Raises `ScalarLoopError` for a loop that has none."""

    def __init__(self, loop: Operation, ranges: Ranges, in_place: InPlace) -> None:
        count, (body,) = ranges.count(loop), loop.regions
        if count is None or not count.is_exact:
            raise ScalarLoopError("the number of its trips is not known when it starts")
        if sum(1 for _ in loop.walk()) > MAX_CHUNK_OPS:
            raise ScalarLoopError(f"it has more than {MAX_CHUNK_OPS} ops")
        self.loop, self.count, self._ranges = loop, count, ranges
        self.storage = {x: s for s in body.arguments for x in in_place.versions(s)}
        """For each version of an array or a list that the loop changes, the state that it is."""
        self.reductions: dict[Value, Reduction] = {}
        self.strides: dict[Value, int | None] = {}
        steps = list(self._flatten(body, ()))
        for state in body.arguments:
            self._classify(state)
        self._find_strides(steps)
        self._check_storage(steps)
        self.steps = _checks_first(steps)

    def defines(self, x: Value) -> bool:
        """Whether a scalar is the loop's own, and not from outside it."""
        return x in self.strides

    def stride(self, x: Value) -> int | None:
        """What a scalar grows by from one trip to the next; None if there is no such constant."""
        return self.strides.get(x, 0)

    def _flatten(self, block: Block, mask: Mask) -> Iterator[Step]:
        conditions = [condition for condition, _ in mask]
        for op in block.body:
            if op.definition is IF:
                for region, side in zip(op.regions, (True, False), strict=True):
                    yield from self._flatten(region, (*mask, (op.operands[0], side)))
                for x in op.results:
                    choices = [region.yielded[x.index] for region in op.regions]
                    yield Step(Action.MERGE, op, mask, [*op.operands, *choices], [x])
            elif op.is_loop and not mask:
                inner = list(self._flatten(op.regions[0], ()))
                yield Step(Action.RUN, op, mask, op.reads(), op.results, inner)
            elif op.definition is ASSERT:
                yield Step(Action.CHECK, op, mask, [op.operands[0], *conditions])
            else:
                if not _has_vector_form(op):
                    what = "a loop in a branch" if op.is_loop else f"{op.name} on whole arrays"
                    is_scalar = all(map(_is_scalar, (*op.operands, *op.results))) and not op.regions
                    raise ScalarLoopError(f"it has {op.name if is_scalar else what}{_line(op)}")
                if op.definition in ACCESSES and not self._ranges.is_in_range(op):
                    indices = [i for i in indices_of(op) or () if isinstance(i, Value)]
                    yield Step(Action.CHECK, op, mask, indices)
                yield Step(Action.RUN, op, mask, [*op.operands, *conditions], op.results)
                if self._is_periodic(op):
                    yield Step(Action.CHECK, op, mask, [op.result, op.operands[1]])
            if op.regions and not all(_is_scalar(x) or x in self.storage for x in op.results):
                raise ScalarLoopError(f"a trip replaces a whole array{_line(op)}")

    def _is_periodic(self, op: Operation) -> bool:
        """Whether it is an index like `(i + 1) % n`, which has a stride until it wraps around."""
        if op.name != "tensor.remainder" or op.result.dtype != INT64:
            return False
        (position, period), users = op.operands, op.result.users
        is_long = self._ranges.interval(period).most >= _MIN_PERIOD
        is_index = any(user.definition in ACCESSES for user in users)
        return is_long and is_index and self.loop.regions[0] in self._ranges.form(position).terms

    def _classify(self, state: Value) -> None:
        if state in self.storage:
            return
        step = step_of(state) if _is_scalar(state) and state.dtype == INT64 else None
        if step is not None and abs(step) < _MAX_STRIDE:
            self.strides[state] = step
        elif _is_scalar(state) and state.dtype.kind != "b" and (kind := reduction_of(state)):
            self.reductions[state], self.strides[state] = kind, None
        else:
            maker = state.block.yielded[1 + state.index].op or self.loop
            raise ScalarLoopError(f"each trip needs a value from the one before{_line(maker)}")

    def _find_strides(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if step.op.is_loop:
                self._find_strides_in(step)
            else:
                self.strides.update((x, self._stride_of(step)) for x in step.writes)

    def _find_strides_in(self, loop: Step) -> None:
        (body,), (condition, *initial) = loop.op.regions, loop.op.operands
        strides = list(map(self.stride, initial))
        while True:
            self.strides.update(zip(body.arguments, strides, strict=True))
            self._find_strides(loop.inner)
            after = map(self.stride, body.yielded[1:])
            joined = [a if a == b else None for a, b in zip(strides, after, strict=True)]
            if joined == strides:
                break
            strides = joined
        self.strides.update(zip(loop.writes, strides, strict=True))
        if self.stride(condition) != 0 or self.stride(body.yielded[0]) != 0:
            raise ScalarLoopError(f"the length of its inner loop varies{_line(loop.op)}")

    def _stride_of(self, step: Step) -> int | None:
        op = step.op
        operands = step.reads if step.action is Action.MERGE else op.operands
        strides = [self.stride(x) for x in operands if _is_scalar(x)]
        if op.definition is SPLIT_LAST or None in strides:
            return None
        if not any(strides):
            return 0
        match op.name, [stride or 0 for stride in strides]:
            case "tensor.add", (a, b):
                found = a + b
            case "tensor.subtract", (a, b):
                found = a - b
            case "tensor.remainder", (a, 0) if self._is_periodic(op):
                found = a
            case "tensor.negative", (a,):
                found = -a
            case "tensor.multiply", (a, b) if factor := number_of(op.operands[bool(a)]):
                found = factor * (a or b)
            case _:
                return None
        return found if abs(found) < _MAX_STRIDE else None

    def _check_storage(self, steps: Sequence[Step]) -> None:
        uses: dict[Value, list[Operation]] = {}
        for step in _walk(steps):
            op = step.op
            if step.action is Action.RUN and op.operands and not op.regions:
                uses.setdefault(self.storage.get(op.operands[0], op.operands[0]), []).append(op)
        dependence = Dependence(self.loop, self._ranges)
        for x, ops in uses.items():
            if x not in self.storage:
                if changer := next((op for op in ops if op.definition in _CHANGES), None):
                    raise ScalarLoopError(f"each trip copies an array{_line(changer)}")
            elif ops[0].definition not in ACCESSES:
                if len(ops) > 1 or next(ops[0].block.enclosing_loops()) is not self.loop:
                    raise ScalarLoopError(f"a trip has several records of a list{_line(ops[0])}")
            elif conflict := dependence.conflict(ops):
                raise ScalarLoopError(f"two trips may use the same element{_line(*conflict)}")


def _walk(steps: Iterable[Step]) -> Iterator[Step]:
    return (inner for step in steps for inner in step.walk())


def _line(*ops: Operation) -> str:
    lines = sorted({op.location.line for op in ops})
    return f" (line{'s' * (len(lines) > 1)} {' and '.join(map(str, lines))})"


def _is_scalar(x: Value) -> bool:
    return isinstance(x.type, TensorType) and not x.ndim and x.dtype != FLOAT16


def _has_vector_form(op: Operation) -> bool:
    if op.definition in ACCESSES:
        array = op.operands[0].tensor
        return array.size > 1 and array.dtype != FLOAT16 and indices_of(op) is not None
    if op.definition in (APPEND, SPLIT_LAST):
        return all(map(_is_scalar, (*op.operands[1:], *op.results[1:])))
    is_scalar = all(map(_is_scalar, (*op.operands, *op.results)))
    return is_scalar and (
        op.definition is CONSTANT or (has_function(op) and op.definition.safe(op))
    )


def _checks_first(steps: Sequence[Step]) -> list[Step]:
    """The steps that may leave the loop and those that they read, and then the others."""
    early: list[Step] = []
    late: list[Step] = []
    needed: set[Value] = set()
    for step in reversed(steps):
        is_early = step.may_leave or not needed.isdisjoint(step.writes)
        (early if is_early else late).append(step)
        needed.update(step.reads if is_early else ())
    for step in _walk(early):
        if step.action is Action.RUN and step.op.definition in _WRITES:
            raise ScalarLoopError(f"a check has to follow a write{_line(step.op)}")
    return [*reversed(early), *reversed(late)]
