"""Where a native run spends its time and its memory."""

import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from attrs import frozen

from executor.inputs import read_inputs
from executor.native.program import Executable, NativeProgram, write_program
from pir.ir import Operation, Program, Value, verify
from pir.ir.types import TensorType
from pir.location import Location
from pir.passes import lower
from pir.passes.pipeline import Options, prepare_for_engine
from pir.thread_stack import with_room

T = TypeVar("T")
_Counts: TypeAlias = dict[Hashable, int]
_NUMBERS = ("time", "runs", "trips", "records", "bytes", "calls")


class LoopProfile(NamedTuple):
    location: Location
    depth: int
    runs: int
    trips: int
    seconds: float
    """The time of the loop and its inner loops, summed over threads."""


class FieldProfile(NamedTuple):
    """One value of a record: the op that made it, or "state" for a loop's own."""

    source: str
    location: Location
    type: str
    bytes: int


class StackProfile(NamedTuple):
    location: Location
    records: int
    fields: Sequence[FieldProfile]

    @property
    def bytes(self) -> int:
        return sum(field.bytes for field in self.fields)


class CallbackProfile(NamedTuple):
    op: str
    location: Location
    calls: int


@frozen(repr=False)
class Profile:
    """One run of a program. It prints as tables."""

    outputs: Mapping[str, Any]
    stages: Mapping[str, float]
    """The seconds of each stage of compiling, and of the run."""
    loops: Sequence[LoopProfile]
    stacks: Sequence[StackProfile]
    """The total that each push, or each append to a list, has added."""
    callbacks: Sequence[CallbackProfile]
    """The ops that left native code."""

    def __repr__(self) -> str:
        stages = [(name, _duration(seconds)) for name, seconds in self.stages.items()]
        loops = [
            (
                "  " * x.depth + x.location.short,
                "backward" if x.location.is_backward else "forward",
                *(f"{x.runs:,}", f"{x.trips:,}", _duration(x.seconds)),
            )
            for x in self.loops
        ]
        calls = [(x.op, x.location.short, f"{x.calls:,}") for x in self.callbacks]
        tables = [
            _table("Stages", ("stage", "time"), stages),
            _table("Loops", ("loop", "way", "runs", "trips", "time"), loops),
            _table("Stacks", ("stack", "type", "records", "bytes"), list(self._stack_rows())),
            _table("Ops that left native code", ("op", "line", "calls"), calls),
        ]
        return "\n\n".join(tables)

    def _stack_rows(self) -> Iterator[Sequence[str]]:
        for stack in self.stacks:
            yield stack.location.short, "", f"{stack.records:,}", f"{stack.bytes:,}"
            for x in sorted(stack.fields, key=lambda field: -field.bytes):
                yield f"  {x.source} at {x.location.short}", x.type, "", f"{x.bytes:,}"


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:,.3f} ms"


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return f"{title}: none"
    columns = []
    for cells in zip(header, *rows, strict=True):
        align = str.rjust if cells[0] in _NUMBERS else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    lines = ("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True))
    return "\n".join([title, *lines])


@with_room
def profile_program(
    program: Program, inputs: Mapping[str, Any], earlier: Mapping[str, float] | None = None
) -> Profile:
    """Compile a program with counters, and run it once. `earlier` has the stages before this."""
    stages = dict(earlier or {})

    def timed(stage: str, work: Callable[[], T]) -> T:
        start = time.perf_counter()
        result = work()
        stages[stage] = stages.get(stage, 0) + time.perf_counter() - start
        return result

    verify(program)
    lowered = timed("passes", lambda: lower(program))
    values = read_inputs(lowered.inputs, inputs)
    types = {n: TensorType(x.shape, x.dtype) for n, x in values.items() if hasattr(x, "dtype")}
    options = Options(input_types=tuple(types.items()))
    ready = timed("passes", lambda: prepare_for_engine(lowered, "native", options))
    module = timed("fusion and code generation", lambda: write_program(ready, metered=True))
    compiled = timed("LLVM", lambda: NativeProgram(Executable.of(module)))
    results = timed("run", lambda: compiled(list(values.values())))

    counts: dict[Operation, _Counts] = {}
    for (op, what), counter in (module.meters or {}).items():
        assert op is not None
        counts.setdefault(op, {})[what] = counter.value
    callbacks = {op: n["callbacks"] for op, n in counts.items() if n.get("callbacks")}
    return Profile(
        dict(zip(ready.outputs, results, strict=True)),
        stages,
        [_loop(op, n) for op, n in counts.items() if op.is_loop],
        [_stack(op, n) for op, n in counts.items() if n.get("records")],
        [CallbackProfile(op.name, op.location, calls) for op, calls in callbacks.items()],
    )


def _loop(op: Operation, counts: _Counts) -> LoopProfile:
    depth = len(list(op.block.enclosing_loops()))
    return LoopProfile(
        op.location, depth, counts["runs"], counts["trips"], counts.get("nanoseconds", 0) / 1e9
    )


def _stack(op: Operation, counts: _Counts) -> StackProfile:
    fields = [_field(x, counts[position]) for position, x in enumerate(op.operands[1:])]
    return StackProfile(op.location, counts["records"], fields)


def _field(x: Value, size: int) -> FieldProfile:
    maker = x.op or x.block.parent or x.block.ops[0]
    return FieldProfile(x.op.name if x.op else "state", maker.location, str(x.type), size)
