"""Turns a program into instructions, once."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from executor.devices import HOST, Device
from executor.interpreter import instructions as ins
from executor.kernels.registry import fault, resolve
from pir.analysis.ownership import OpStep, lifetimes, moves
from pir.dialects.cf import lists, stacks
from pir.dialects.cf.control import IF, WHILE, YIELD
from pir.dialects.tensor.constants import CONSTANT
from pir.dialects.tensor.indexing import INDEX
from pir.dialects.tensor.shapes import DIM, SIZE
from pir.ir import Block, Operation, Program, Value
from pir.ir.traits import Family
from pir.ir.types import HandleType, TensorType
from pir.scopes import collector_paused
from pir.tracing.arrays import is_foreign

_FRESH_FAMILIES = (Family.ELEMENTWISE, Family.REDUCTION, Family.CONTRACTION)
_READERS = (INDEX, DIM, SIZE, lists.GET, lists.LENGTH)


@collector_paused()
def compile_program(
    program: Program, device: Device = HOST
) -> Callable[[Sequence[Any]], Sequence[Any]]:
    assembler = _Assembler(device)
    inputs = assembler.slots(program.inputs.values())
    outputs = [(assembler.slot(op.operands[0]), op) for op in program.block.ops if _is_output(op)]
    code = assembler.block(program.block, kept=set(program.outputs.values()))
    blank = assembler.initial

    def run(values: Sequence[Any]) -> Sequence[Any]:
        slots = blank.copy()
        for slot, value in zip(inputs, values, strict=True):
            slots[slot] = _import(value, device)
        with np.errstate(all="ignore"):
            code.run(slots, set())
        return [_export(slots[slot], op, device) for slot, op in outputs]

    return run


def _is_output(op: Operation) -> bool:
    return op.definition.port is not None and not op.definition.port.is_input


def _import(value: Any, device: Device) -> Any:
    if isinstance(value, np.ndarray):
        return value[()] if device is HOST else device.put(value)
    if device is not HOST and is_foreign(value):
        # Else torch would keep a record of its own of every trip.
        return value.detach() if device.library == "torch" else value
    return list(value)


def _export(value: Any, op: Operation, device: Device) -> Any:
    if isinstance(value, list):
        return [tuple(_export(field, op, device) for field in record) for record in value]
    try:
        return device.copy(value)
    except MemoryError as error:
        raise fault(error, op) from None


def _is_storage(value: Value) -> bool:
    """Whether freeing it, or updating it in place, is worth an instruction's while."""
    return not isinstance(value.type, HandleType) and (
        not isinstance(value.type, TensorType) or value.ndim > 0
    )


def _may_be_owned(value: Value) -> bool:
    op = value.op
    return op is None or bool(op.regions) or op.definition.family is Family.UPDATE


class _Assembler:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.numbers: dict[object, int] = {}
        self.initial: list[Any] = []
        """What each slot holds when a run starts: its constant, or None."""

    def slot(self, key: object) -> int:
        if key not in self.numbers:
            self.numbers[key] = len(self.initial)
            self.initial.append(None)
        return self.numbers[key]

    def slots(self, values: Iterable[Value]) -> list[int]:
        return [self.slot(value) for value in values]

    def block(
        self,
        block: Block,
        inherited: Iterable[Value] = (),
        targets: Sequence[int] = (),
        kept: Collection[Value] = (),
    ) -> ins.Code:
        """`targets` are the slots that the yield fills, and `kept` outlives the block."""
        steps: list[tuple[ins.Instruction, Operation, list[int]]] = []
        life = lifetimes([OpStep(op) for op in block.ops], [*block.arguments, *inherited])
        for op, last_uses in zip(block.ops, life.ending, strict=True):
            if op.definition is CONSTANT:
                self.initial[self.slot(op.result)] = self.constant(op)
            elif op.definition.port is None:
                ending = [value for value in last_uses if value not in kept]
                freed = self.slots(x for x in ending if _is_storage(x) and not x.made_by(CONSTANT))
                *first, last = self.instructions(op, ending, targets)
                steps += [(instruction, op, []) for instruction in first]
                steps.append((last, op, [slot for slot in freed if slot not in targets]))
        return ins.Code(steps)

    def constant(self, op: Operation) -> Any:
        try:
            return resolve(op, self.device)()
        except Exception as error:
            raise fault(error, op) from None

    def instructions(
        self, op: Operation, ending: Sequence[Value], targets: Sequence[int]
    ) -> Iterator[ins.Instruction]:
        definition = op.definition
        if definition is YIELD:
            yield self.move(op.operands, targets, moves(op.operands, ending))
        elif definition is WHILE:
            yield self.loop(op, ending)
        elif definition is IF:
            inherited = [value for value in ending if value.op is not op]
            sides = (self.block(side, inherited, self.slots(op.results)) for side in op.regions)
            yield ins.If(self.slot(op.operands[0]), *sides)
        else:
            if shared := [x for x in _retained(op, self.device) if _may_be_owned(x)]:
                yield ins.Share(self.slots(shared))
            yield self.simple(op, ending)

    def loop(self, op: Operation, ending: Sequence[Value]) -> ins.While:
        (body,) = op.regions
        state = [self.slot(op), *self.slots(body.arguments)]
        enter = self.move(op.operands, state, moves(op.operands, ending, kept=op.captures()))
        leave = self.move(body.arguments, self.slots(op.results), [True] * len(op.results))
        return ins.While(enter, state[0], self.block(body, targets=state), leave)

    def move(self, values: Sequence[Value], targets: Sequence[int], moved: list[bool]) -> ins.Move:
        sources = self.slots(values)
        handed_over = [
            (source, target)
            for value, source, target, is_moved in zip(values, sources, targets, moved, strict=True)
            if is_moved and _may_be_owned(value) and sources.count(source) == 1
        ]
        return ins.Move(sources, targets, handed_over, [*sources, *targets])

    def simple(self, op: Operation, ending: Sequence[Value]) -> ins.Instruction:
        operands, results = self.slots(op.operands), self.slots(op.results)
        match op.definition:
            case stacks.CREATE_STACK | stacks.OPEN:
                return ins.CreateStack(operands[0] if operands else None, results)
            case stacks.PUSH:
                return ins.Push(operands[0], operands[1:])
            case stacks.POP:
                return ins.Pop(operands[0], results)
            case stacks.HAS_ELEMENTS:
                return ins.HasElements(
                    operands[0], results[0], [self.device.put(x)[()] for x in (False, True)]
                )
            case stacks.FREEZE:
                return ins.Freeze(operands[0], results[0])
        kernel = resolve(op, self.device)
        if op.definition.family is Family.UPDATE:
            copy = self.device.copy if isinstance(op.operands[0].type, TensorType) else list
            return ins.Update(kernel, copy, operands, results, op.operands[0] in set(ending))
        if len(results) == 1 and len(operands) == 1:
            return ins.Unary(kernel, operands[0], results[0])
        if len(results) == 1 and len(operands) == 2:
            return ins.Binary(kernel, operands[0], operands[1], results[0])
        return ins.Call(kernel, operands, results)


def _retained(op: Operation, device: Device) -> Sequence[Value]:
    """The operands that the op's results, or a stack, may refer to afterwards."""
    definition = op.definition
    # Only NumPy is known never to hand back an operand as its result.
    if (definition.family in _FRESH_FAMILIES and device is HOST) or definition in _READERS:
        return ()
    return op.operands[1:] if definition.family is Family.UPDATE else op.operands
