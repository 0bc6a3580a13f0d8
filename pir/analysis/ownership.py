"""Who owns the storage of each value, so that engines can free it or update it in place.

A block owns its arguments and what it makes, until their last use, and only borrows what it
captures. A region that runs at most once also inherits the values whose last use is its op.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from pir.analysis.dataflow import Analysis, outer_ops
from pir.ir import Operation, Program, Value
from pir.ir.traits import Family


class Updated(Analysis[bool]):
    """Whether a value may be the result of an update, which nothing else refers to yet."""

    def __init__(self, program: Program) -> None:
        super().__init__(False)
        if any(op.definition.family is Family.UPDATE for op in program.walk()):
            self.solve(outer_ops(program))

    def transfer(self, op: Operation) -> None:
        if op.definition.family is Family.UPDATE:
            self.update(op.results[0], True)


class Step(Protocol):
    """What an engine runs as one unit: an op, or several that are fused."""

    @property
    def reads(self) -> Sequence[Value]: ...

    @property
    def writes(self) -> Sequence[Value]: ...


class OpStep(NamedTuple):
    op: Operation

    @property
    def reads(self) -> Sequence[Value]:
        return self.op.reads()

    @property
    def writes(self) -> Sequence[Value]:
        return self.op.results


class Lifetimes(NamedTuple):
    unused: list[Value]
    """What the block is given and never reads."""
    ending: list[dict[Value, None]]
    """For each step, the owned values that no later step reads, its own results among them."""


def lifetimes(steps: Sequence[Step], given: Iterable[Value]) -> Lifetimes:
    last = dict.fromkeys(given, -1)
    for position, step in enumerate(steps):
        last.update((value, position) for value in step.reads if value in last)
        last.update((value, position) for value in step.writes)
    ending: list[dict[Value, None]] = [{} for _ in range(len(steps) + 1)]
    for value, position in last.items():
        ending[position][value] = None
    return Lifetimes(list(ending.pop()), ending)


def inherited(op: Operation, ending: Iterable[Value]) -> list[Value]:
    """Of the values that end at an op, those that its regions take over."""
    return [] if op.is_loop else [value for value in ending if value.op is not op]


def moves(
    values: Sequence[Value], ending: Iterable[Value], kept: Iterable[Value] = ()
) -> list[bool]:
    """Which of these values can be handed on without being shared: those with no other use left."""
    free = set(ending).difference(kept)
    last = {value: position for position, value in enumerate(values)}
    return [value in free and last[value] == position for position, value in enumerate(values)]
