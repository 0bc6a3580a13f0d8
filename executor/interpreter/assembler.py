"""Turns a program into instructions, once."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from executor.interpreter import instructions as ins
from executor.interpreter.machine import BasicBlock, Code, Exit, If, Invoke, Jump, Machine, While
from executor.kernels.python import Raised, quietly
from executor.kernels.registry import fault, resolve
from pir.analysis.ownership import OpStep, Updated, inherited, lifetimes, moves
from pir.devices import HOST, Device, is_foreign
from pir.dialects.builtin import OUTPUT
from pir.dialects.cf import lists, stacks
from pir.dialects.cf.control import YIELD
from pir.dialects.tensor.constants import CONSTANT
from pir.dialects.tensor.indexing import INDEX
from pir.dialects.tensor.shapes import DIM, SIZE
from pir.ir import Block, Function, Operation, Program, Value
from pir.ir.traits import Family
from pir.ir.types import ListType, TensorType
from pir.scopes import collector_paused
from pir.thread_stack import with_room

_FRESH_FAMILIES = (Family.ELEMENTWISE, Family.REDUCTION, Family.CONTRACTION)
_NOTHING = ins.Share(())
_READERS = (INDEX, DIM, SIZE, lists.GET, lists.LENGTH)


@collector_paused()
def compile_program(
    program: Program, device: Device = HOST
) -> Callable[[Sequence[Any]], Sequence[Any]]:
    codes = {function: Code() for function in program.functions}
    updated, main = Updated(program), Code()
    for function, code in codes.items():
        _Assembler(code, codes, updated, device).function(function)
    assembler = _Assembler(main, codes, updated, device)
    inputs = assembler.slots(program.inputs.values())
    ports = (op for op in program.block.ops if op.definition is OUTPUT)
    outputs = [(assembler.slot(op.operands[0]), op) for op in ports]
    assembler.block(program.block, kept=set(program.outputs.values()))

    @with_room
    def run(values: Sequence[Any]) -> Sequence[Any]:
        frame = main.new_frame()
        for slot, value in zip(inputs, values, strict=True):
            frame.slots[slot] = _import(value, device)
        try:
            quietly(Machine(frame).run, main.entry)
        except Raised as raised:
            raised.unwrap()
        return [_export(frame.slots[slot], op, device) for slot, op in outputs]

    return run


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
    """Whether it is large enough to be worth freeing early."""
    return value.ndim > 0 if isinstance(value.type, TensorType) else type(value.type) is ListType


class _Assembler:
    """Fills one code. A function's first slots are its parameters, and the next its results."""

    def __init__(
        self, code: Code, codes: Mapping[Function, Code], updated: Updated, device: Device
    ) -> None:
        self.codes, self.updated, self.device = codes, updated, device
        self.current, self.initial = code.entry, code.initial
        self.numbers: dict[object, int] = {}

    def slot(self, key: object) -> int:
        if key not in self.numbers:
            self.numbers[key] = len(self.initial)
            self.initial.append(None)
        return self.numbers[key]

    def slots(self, keys: Iterable[object]) -> list[int]:
        return [self.slot(key) for key in keys]

    def function(self, function: Function) -> None:
        self.slots(function.body.arguments)
        self.block(function.body, targets=self.slots(range(len(function.results))))

    def block(
        self,
        block: Block,
        given: Iterable[Value] = (),
        targets: Sequence[int] = (),
        kept: Collection[Value] = (),
    ) -> None:
        """`targets` are the slots that the yield fills, and `kept` outlives the block."""
        life = lifetimes([OpStep(op) for op in block.ops], [*block.arguments, *given])
        for op, last_uses in zip(block.ops, life.ending, strict=True):
            if op.definition is CONSTANT:
                self.initial[self.slot(op.result)] = self.constant(op)
            elif op.definition.port is None:
                ending = [value for value in last_uses if value not in kept]
                freed = self.slots(x for x in ending if _is_storage(x) and not x.made_by(CONSTANT))
                last = self.assemble(op, ending, targets)
                if last is not _NOTHING or freed:
                    self.add(last, op, [slot for slot in freed if slot not in targets])

    def add(self, instruction: ins.Instruction, op: Operation, freed: Sequence[int] = ()) -> None:
        self.current.steps.append((instruction, op, freed))

    def end(self, exit: Exit, op: Operation, following: BasicBlock) -> None:
        self.current.exit, self.current = (exit, op), following

    def constant(self, op: Operation) -> Any:
        try:
            return resolve(op, self.device)()
        except Exception as error:
            raise fault(error, op) from None

    def assemble(
        self, op: Operation, ending: Sequence[Value], targets: Sequence[int]
    ) -> ins.Instruction:
        """Add an op's instructions but for the last one, which is returned."""
        if op.definition is YIELD:
            return self.move(op.operands, targets, moves(op.operands, ending))
        if op.is_loop:
            return self.loop(op, ending)
        if op.definition.flow is not None:
            return self.call(op, op.callee, ending) if op.callee else self.branch(op, ending)
        if shared := [x for x in _retained(op, self.device) if self.updated[x]]:
            self.add(ins.Share(self.slots(shared)), op)
        return self.simple(op, ending)

    def loop(self, op: Operation, ending: Sequence[Value]) -> ins.ParallelCopy:
        """The body ends by moving the next condition and state to where it reads them."""
        (region,), trip = op.regions, self.slot((op, "trip"))
        state = self.slots([op, *region.arguments])
        body, after = BasicBlock(trip), BasicBlock(self.current.trip)
        self.add(self.move(op.operands, state, moves(op.operands, ending, op.captures())), op)
        self.end(While(state[0], trip, True, body, after), op, body)
        self.block(region, targets=state)
        self.end(While(state[0], trip, False, body, after), op, after)
        return self.move(region.arguments, self.slots(op.results), [True] * len(op.results))

    def branch(self, op: Operation, ending: Sequence[Value]) -> ins.Instruction:
        then, otherwise, after = (BasicBlock(self.current.trip) for _ in range(3))
        self.end(If(self.slot(op.operands[0]), then, otherwise), op, then)
        for region, following in zip(op.regions, (otherwise, after), strict=True):
            self.block(region, inherited(op, ending), self.slots(op.results))
            self.end(Jump(after), op, following)
        return _NOTHING

    def call(self, op: Operation, callee: Function, ending: Sequence[Value]) -> ins.Instruction:
        n, results, after = len(op.operands), self.slots(op.results), BasicBlock(self.current.trip)
        arguments = self.move(op.operands, range(n), moves(op.operands, ending))
        returned = range(n, n + len(results))
        back = ins.ParallelCopy(returned, results, list(zip(returned, results, strict=True)), ())
        self.end(Invoke(self.codes[callee], arguments, back, after), op, after)
        return _NOTHING

    def move(
        self, values: Sequence[Value], targets: Sequence[int], moved: list[bool]
    ) -> ins.ParallelCopy:
        sources = self.slots(values)
        handed_over = [
            (source, target)
            for value, source, target, is_moved in zip(values, sources, targets, moved, strict=True)
            if is_moved and self.updated[value] and sources.count(source) == 1
        ]
        return ins.ParallelCopy(sources, targets, handed_over, [*sources, *targets])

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
                truths = [self.device.put(x)[()] for x in (False, True)]
                return ins.HasElements(operands[0], results[0], truths)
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
        return ins.General(kernel, operands, results)


def _retained(op: Operation, device: Device) -> Sequence[Value]:
    """The operands that the op's results, or a stack, may refer to afterwards."""
    definition = op.definition
    # Only NumPy is known never to hand back an operand as its result.
    if (definition.family in _FRESH_FAMILIES and device is HOST) or definition in _READERS:
        return ()
    return op.operands[1:] if definition.family is Family.UPDATE else op.operands
