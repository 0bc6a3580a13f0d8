"""Where each value of a block is last used. Both engines free it there, or update it in place.

A block owns its arguments and what it makes, and only borrows what it captures; but a branch
also inherits the values whose last use is its `cf.if`, so that it too can update them in place.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from pir.ir import Operation, Value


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
        return [*self.op.operands, *self.op.captures()]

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


def moves(
    values: Sequence[Value], ending: Iterable[Value], kept: Iterable[Value] = ()
) -> list[bool]:
    """Which of these values can be handed on without being shared: those with no other use left."""
    free = set(ending).difference(kept)
    last = {value: position for position, value in enumerate(values)}
    return [value in free and last[value] == position for position, value in enumerate(values)]
