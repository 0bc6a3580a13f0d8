"""Splits a long block into functions, since LLVM's time grows faster than a function's length.

Values pass between the chunks through a frame in memory. So the function that calls them holds
nothing itself, however many values are alive, and neither does the C stack.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from attrs import evolve, frozen

from executor.native.fusion.bands import Step
from executor.native.fusion.schedule import SingleOp
from executor.native.llvm.memory import StructLayout, offset
from executor.native.llvm.registers import Reg, constant
from executor.native.ops.forms import FORMS
from executor.native.values.held import Held, from_parts, kinds, to_parts
from executor.native.values.tensors import Buffer, blank
from pir.dialects.tensor.constants import CONSTANT
from pir.ir import Value
from pir.ir.dtypes import UINT8
from pir.ir.types import TensorType, Type

MAX_CHUNK_OPS = 300
"""The most ops in a row in one function."""
MAX_OPTIMIZED_CHUNKS = 16
"""In a longer block, code that runs once is compiled quickly rather than well."""
_ON_STACK = 1 << 14


class Chunk:
    """Steps that get a function of their own."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        made = {x: None for step in steps for x in step.writes}
        self.reads = list({x: None for step in steps for x in step.reads if x not in made})
        self.writes = list(made)

    @property
    def runs_once(self) -> bool:
        """Whether no instruction of it runs twice in a call: it has only scalars, and no loop."""
        ops = [step.op for step in self.steps if isinstance(step, SingleOp)]
        types = (x.type for op in ops for x in (*op.operands, *op.results))
        is_scalar = all(isinstance(type, TensorType) and type.size == 1 for type in types)
        is_flat = len(ops) == len(self.steps) and not any(op.definition.flow for op in ops)
        return is_scalar and is_flat and ops[0].block is ops[0].block.builder.root


def width(step: Step) -> int:
    """How many values a step holds at once."""
    return len(step.op.operands) + len(step.op.results) if isinstance(step, SingleOp) else 0


def split(steps: Iterable[Step]) -> list[Sequence[Step]]:
    groups: list[list[Step]] = [[]]
    total = 0
    for step in steps:
        weight = len(step.fused) + (len([*step.op.walk()]) if isinstance(step, SingleOp) else 0)
        is_wide = width(step) > MAX_CHUNK_OPS
        if total > MAX_CHUNK_OPS or (is_wide and total):
            groups.append([])
            total = 0
        groups[-1].append(step)
        total += weight + is_wide * MAX_CHUNK_OPS
    return list(groups)


def _literal(x: Value) -> "Held | None":
    """A scalar constant needs no slot: it is written out at each use."""
    op = x.made_by(CONSTANT)
    return FORMS[op.name].write(op) if op and x.tensor.size == 1 else None


@frozen(eq=False)
class SharedFrame:
    """A slot for each value that crosses between chunks. It owns that value's reference."""

    buffer: Buffer
    offsets: Mapping[Value, int]
    layouts: Mapping[Type, StructLayout]

    @staticmethod
    def of(values: Iterable[Value]) -> "SharedFrame":
        slots = [x for x in dict.fromkeys(values) if _literal(x) is None]
        layouts = {type: StructLayout(kinds(type)) for type in {x.type for x in slots}}
        *starts, size = accumulate((layouts[x.type].size for x in slots), initial=0)
        buffer = blank(UINT8, [constant(size)], small=size <= _ON_STACK)
        return SharedFrame(buffer, dict(zip(slots, starts, strict=True)), layouts)

    def at(self, start: Reg) -> "SharedFrame":
        """The same frame, as a chunk sees it."""
        return evolve(self, buffer=Buffer(UINT8, self.buffer.shape, start, None))

    def store(self, x: Value, held: Held) -> None:
        start = offset(self.buffer.data, self.offsets[x])
        self.layouts[x.type].store(start, to_parts([held], [x.type]))

    def load(self, x: Value) -> Held:
        if literal := _literal(x):
            return literal
        start = offset(self.buffer.data, self.offsets[x])
        return from_parts(self.layouts[x.type].load(start), [x.type])[0]
