"""Programs as functions whose inputs and outputs go by position.

A rule outlines a region, transforms the program, and calls the result where it stands.
"""

from collections.abc import Iterable, Sequence

from pir.dialects.builtin import declare_input
from pir.dialects.cf.lists import has_cotangent
from pir.dialects.cf.rules import CUSTOM_VJP
from pir.dialects.tensor.constants import CONSTANT
from pir.ir import Block, Builder, Operation, Program, Rewriter, Value
from pir.ir.definition import Effect
from pir.ir.types import Type
from pir.passes import optimize
from pir.passes.stack_threading import thread_stacks


def parameters(program: Program) -> list[Value]:
    return list(program.inputs.values())


def results(program: Program) -> list[Value]:
    return list(program.outputs.values())


def float_positions(values: Iterable[Value]) -> list[int]:
    return [i for i, value in enumerate(values) if has_cotangent(value.type)]


def take(builder: Builder, types: Iterable[Type]) -> list[Value]:
    """Give the program that is being built more inputs."""
    first = len(Program(builder.root).inputs)
    return [declare_input(builder, f"in{i}", type) for i, type in enumerate(types, first)]


def give(builder: Builder, values: Iterable[Value]) -> Program:
    """Finish the program that is being built, with more outputs."""
    for i, value in enumerate(values, len(Program(builder.root).outputs)):
        builder.output(f"out{i}", value)
    return builder.finish(check=False)


def call(builder: Builder, program: Program, arguments: Sequence[Value]) -> list[Value]:
    return Rewriter(builder).inline(program, arguments)


def outline(region: Block) -> tuple[Program, list[Value]]:
    """The region as a program, and what it captures: the inputs that follow its arguments."""
    copy = Rewriter(Builder())
    captured = [value for value in region.captures() if not value.made_by(CONSTANT)]
    with copy.builder.at(region.ops[-1].location):
        inputs = [*region.arguments, *captured]
        copy.values.update(zip(inputs, take(copy.builder, (x.type for x in inputs)), strict=True))
        for value in region.captures():
            if constant := value.made_by(CONSTANT):
                copy.visit(constant)
        return give(copy.builder, copy.region(region, copy.map(region.arguments))), captured


def keep(program: Program, positions: Iterable[int]) -> Program:
    """The program with only these outputs, and only what they need."""
    builder = Builder()
    outputs = call(builder, program, take(builder, (x.type for x in parameters(program))))
    return optimize(give(builder, [outputs[i] for i in positions]))


def pure(program: Program) -> Program:
    """The program as transforms take it: lowered, simplified, and with lists for stacks."""
    return thread_stacks(optimize(program))


def silence(program: Program) -> Program:
    """The program as it is run for a second time: without its effects."""
    return _Silencer(Builder()).run(program)


class _Silencer(Rewriter):
    def visit(self, op: Operation) -> None:
        definition = op.definition
        is_effect = definition.effect is Effect.OBSERVABLE and not (definition.port or op.results)
        if not is_effect or _is_in_backward_rule(op):  # which has yet to run for the first time
            super().visit(op)


def _is_in_backward_rule(op: Operation) -> bool:
    parent = op.block.parent
    if parent is None:
        return False
    is_rule = parent.definition is CUSTOM_VJP and op.block is parent.regions[2]
    return is_rule or _is_in_backward_rule(parent)
