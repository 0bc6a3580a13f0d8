"""Programs as functions whose inputs and outputs go by position.

A rule outlines a region, transforms the program, and calls the result where it stands.
"""

from collections.abc import Iterable, Sequence

from pir.dialects.builtin import declare_input
from pir.dialects.cf.lists import has_cotangent
from pir.dialects.tensor.constants import CONSTANT
from pir.ir import Block, Builder, OpBuilder, Program, Rewriter, Value
from pir.ir.program import parameters
from pir.ir.types import Type
from pir.passes import optimize


def float_positions(values: Iterable[Value]) -> list[int]:
    return [i for i, value in enumerate(values) if has_cotangent(value.type)]


def take(builder: OpBuilder, types: Iterable[Type]) -> list[Value]:
    """Give the program that is being built more inputs."""
    first = len(Program(builder.root).inputs)
    return [declare_input(builder, f"in{i}", type) for i, type in enumerate(types, first)]


def give(builder: OpBuilder, values: Iterable[Value]) -> Program:
    """Finish the program that is being built, with more outputs."""
    for i, value in enumerate(values, len(Program(builder.root).outputs)):
        builder.output(f"out{i}", value)
    return Program(builder.root)


def call(builder: OpBuilder, program: Program, arguments: Sequence[Value]) -> list[Value]:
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
