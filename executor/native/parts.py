"""Splits a long block into functions, since LLVM's time grows faster than a function's length.

Values pass between the parts through a frame in memory. So the function that calls them holds
nothing itself, however many values are alive, and neither does the C stack.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from attrs import evolve, frozen

from executor.native.fusion.schedule import Kernel, Single
from executor.native.llvm.memory import Cell, Layout, offset
from executor.native.llvm.registers import UINT8, Reg, constant
from executor.native.ops.forms import FORMS
from executor.native.values.held import Held, from_parts, kinds, to_parts
from executor.native.values.tensors import Buffer, blank
from pir.dialects.tensor.constants import CONSTANT
from pir.ir import Value

LONGEST = 300
"""The most ops in a row in one function."""
_ON_STACK = 1 << 14


class Part:
    """Steps that get a function of their own."""

    def __init__(self, steps: Sequence[Single | Kernel]) -> None:
        self.steps = steps
        made = {x: None for step in steps for x in step.writes}
        self.reads = list({x: None for step in steps for x in step.reads if x not in made})
        self.writes = list(made)


def width(step: Single | Kernel) -> int:
    """How many values a step holds at once."""
    return len(step.op.operands) + len(step.op.results) if isinstance(step, Single) else 0


def split(steps: Iterable[Single | Kernel]) -> list[Sequence[Single | Kernel]]:
    groups: list[list[Single | Kernel]] = [[]]
    total = 0
    for step in steps:
        weight = len(step.fused) + (len([*step.op.walk()]) if isinstance(step, Single) else 0)
        is_wide = width(step) > LONGEST
        if total > LONGEST or (is_wide and total):
            groups.append([])
            total = 0
        groups[-1].append(step)
        total += weight + is_wide * LONGEST
    return list(groups)


def _literal(x: Value) -> "Held | None":
    """A number is written where it is used."""
    op = x.made_by(CONSTANT)
    return FORMS[op.name].write(op) if op and x.tensor.size == 1 else None


@frozen(eq=False)
class Frame:
    """A slot for each of some values, which takes over that value's reference."""

    room: Buffer
    offsets: Mapping[Value, int]

    @staticmethod
    def of(values: Iterable[Value]) -> "Frame":
        slots = [x for x in dict.fromkeys(values) if _literal(x) is None]
        *starts, size = accumulate((Layout(kinds(x.type)).size for x in slots), initial=0)
        room = blank(UINT8, [constant(size)], small=size <= _ON_STACK)
        return Frame(room, dict(zip(slots, starts, strict=True)))

    def at(self, start: Reg) -> "Frame":
        """The same frame, as a part sees it."""
        return evolve(self, room=Buffer(UINT8, self.room.shape, start, None))

    def _cells(self, x: Value) -> list[Cell]:
        return Layout(kinds(x.type)).cells(offset(self.room.data, self.offsets[x]))

    def store(self, x: Value, held: Held) -> None:
        for cell, part in zip(self._cells(x), to_parts([held], [x.type]), strict=True):
            cell.set(part)

    def load(self, x: Value) -> Held:
        return _literal(x) or from_parts([cell.get() for cell in self._cells(x)], [x.type])[0]
