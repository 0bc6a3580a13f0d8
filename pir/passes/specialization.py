"""Readies a program for an engine, once the shapes of its inputs are known."""

from collections.abc import Mapping, Sequence

from pir.dialects.builtin import INPUT, declare_input
from pir.dialects.tensor.elementwise import STOP_GRADIENT
from pir.ir import Builder, Operation, Program, Value
from pir.ir.types import Type
from pir.passes.simplification import SIMPLIFIED, Simplifier


def specialize(program: Program, inputs: Mapping[str, Type] | None = None) -> Program:
    """Narrow each type as far as the types of the inputs allow, and simplify.

    The result is for running only: it has lost its `stop_gradient`s.
    """
    stops = (op.definition is STOP_GRADIENT for op in program.walk())
    if not inputs and program in SIMPLIFIED and not any(stops):
        return program
    return _Specializer(inputs or {}).run(program)


class _Specializer(Simplifier):
    narrows = True

    def __init__(self, inputs: Mapping[str, Type]) -> None:
        super().__init__(Builder())
        self.inputs = inputs

    def copy(self, op: Operation) -> Sequence[Value]:
        if op.definition is STOP_GRADIENT:
            return self.map(op.operands)
        if op.definition is INPUT:
            name = op.attributes["name"]
            return [declare_input(self.builder, name, self.inputs.get(name, op.result.type))]
        return super().copy(op)
