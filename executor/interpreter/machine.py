"""Runs basic blocks. Calls wait on a list, so their depth does not count against Python's limit."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from attrs import define, field, frozen

from executor.interpreter.instructions import Binary, Frame, Instruction, ParallelCopy
from executor.kernels.registry import fault
from pir.dialects.cf.calls import MAX_DEPTH, TOO_DEEP, CallDepthError
from pir.errors import Error, ShapeError, on_trip
from pir.ir import Operation


class Exit(Protocol):
    """Ends a basic block, and says which one is next."""

    def follow(self, machine: "Machine") -> "BasicBlock | None": ...


@define(eq=False)
class BasicBlock:
    trip: int | None
    """The slot that counts the trips of the innermost loop around it."""
    steps: list[tuple[Instruction, Operation, Sequence[int]]] = field(factory=list)
    """Each instruction with its op, and the slots to free after it."""
    exit: tuple[Exit, Operation] | None = None


@define(eq=False)
class Code:
    """A function, or the main block."""

    entry: BasicBlock = field(factory=lambda: BasicBlock(None))
    initial: list[Any] = field(factory=list)
    """What each slot holds at the start: its constant, or None."""

    def new_frame(self) -> Frame:
        return Frame(self.initial.copy(), set())


class _Caller(NamedTuple):
    frame: Frame
    call: "Invoke"


class Machine:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.callers: list[_Caller] = []

    def run(self, entry: BasicBlock) -> None:
        block = entry
        following: BasicBlock | None = entry
        try:
            while following is not None:
                block, (slots, owned) = following, self.frame
                for instruction, op, freed in block.steps:  # noqa: B007 (a fault names the op)
                    if type(instruction) is Binary:  # most are, and a call doubles their cost
                        slots[instruction.result] = instruction.kernel(
                            slots[instruction.left], slots[instruction.right]
                        )
                    else:
                        instruction.run(slots, owned)
                    if freed:
                        for slot in freed:
                            slots[slot] = None
                if block.exit is None:
                    following = self._return()
                else:
                    exit, op = block.exit
                    following = exit.follow(self)
        except Exception as error:
            raise self._with_trip(fault(error, op), block) from None

    def _return(self) -> BasicBlock | None:
        if not self.callers:
            return None
        finished, (self.frame, call) = self.frame, self.callers.pop()
        call.results.between(finished, self.frame)
        return call.after

    def _with_trip(self, error: Exception, block: BasicBlock) -> Exception:
        outer = ((frame, call.after) for frame, call in reversed(self.callers))
        for frame, place in ((self.frame, block), *outer):
            if place.trip is not None and isinstance(error, Error):
                return on_trip(error, frame.slots[place.trip])
        return error


def _holds(condition: Any) -> bool:
    if condition.ndim and (size := math.prod(condition.shape)) != 1:
        raise ShapeError(f"expected a condition of one element, found {size}")
    return bool(condition)


@frozen
class Jump:
    target: BasicBlock

    def follow(self, machine: Machine) -> BasicBlock:
        return self.target


@frozen
class If:
    condition: int
    then: BasicBlock
    otherwise: BasicBlock

    def follow(self, machine: Machine) -> BasicBlock:
        return self.then if _holds(machine.frame.slots[self.condition]) else self.otherwise


@frozen
class While:
    """Stands before a loop and at the end of its body, and counts the trips."""

    condition: int
    trip: int
    is_first: bool
    body: BasicBlock
    after: BasicBlock

    def follow(self, machine: Machine) -> BasicBlock:
        slots = machine.frame.slots
        if not _holds(slots[self.condition]):
            return self.after
        slots[self.trip] = 1 if self.is_first else slots[self.trip] + 1
        return self.body


@frozen
class Invoke:
    callee: Code
    arguments: ParallelCopy
    results: ParallelCopy
    after: BasicBlock

    def follow(self, machine: Machine) -> BasicBlock:
        if len(machine.callers) == MAX_DEPTH:
            raise CallDepthError(TOO_DEEP)
        caller, machine.frame = machine.frame, self.callee.new_frame()
        self.arguments.between(caller, machine.frame)
        machine.callers.append(_Caller(caller, self))
        return self.callee.entry
