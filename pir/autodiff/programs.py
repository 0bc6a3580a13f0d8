"""Programs as functions whose inputs and outputs go by position.

A rule outlines a region, transforms the program, and calls the result where it stands.
"""

from collections.abc import Iterable, Sequence

from pir.dialects.builtin import declare_input
from pir.dialects.cf.lists import conform, has_cotangent
from pir.dialects.tensor.constants import CONSTANT
from pir.ir import Block, Builder, OpBuilder, Program, Rewriter, Value, types_of
from pir.ir.core import with_callees
from pir.ir.program import parameters
from pir.ir.traits import Effect
from pir.ir.types import Type
from pir.passes import optimize
from pir.passes.effects import remove_effects
from pir.passes.stack_threading import thread_stacks


def float_positions(values: Iterable[Value]) -> list[int]:
    return [i for i, value in enumerate(values) if has_cotangent(value.type)]


def add_inputs(builder: OpBuilder, types: Iterable[Type]) -> list[Value]:
    """Give the program that is being built more inputs."""
    first = len(Program(builder.root).inputs)
    return [declare_input(builder, f"in{i}", type) for i, type in enumerate(types, first)]


def add_outputs(builder: OpBuilder, values: Iterable[Value]) -> Program:
    """Finish the program that is being built, with more outputs."""
    for i, value in enumerate(values, len(Program(builder.root).outputs)):
        builder.output(f"out{i}", value)
    return finish(builder)


def finish(builder: OpBuilder) -> Program:
    """A function may use no stack from outside it, so any that reverse mode left become lists."""
    program = Program(builder.root)
    return thread_stacks(program) if captured_by_callees(program.block) else program


def captured_by_callees(block: Block) -> list[Value]:
    return [x for function in with_callees(block.callees()) for x in function.captures]


def call(builder: OpBuilder, program: Program, arguments: Sequence[Value]) -> list[Value]:
    """Inline a program. Its calls need the types that it was built for, and no wider ones."""
    narrowed = map(conform, arguments, types_of(parameters(program)))
    return Rewriter(builder).inline(program, list(narrowed))


def outline(region: Block) -> tuple[Program, list[Value]]:
    """The region as a program, and what it captures: the inputs that follow its arguments."""
    copy = Rewriter(Builder())
    captured = [value for value in region.captures() if not value.made_by(CONSTANT)]
    with copy.builder.at(region.ops[-1].location):
        inputs = [*region.arguments, *captured]
        copy.values.update(zip(inputs, add_inputs(copy.builder, types_of(inputs)), strict=True))
        for value in region.captures():
            if constant := value.made_by(CONSTANT):
                copy.visit(constant)
        return add_outputs(copy.builder, copy.region(region, copy.map(region.arguments))), captured


def keep_outputs(program: Program, positions: Iterable[int]) -> Program:
    """The program with only these outputs, and only what they need."""
    builder = Builder()
    outputs = call(builder, program, add_inputs(builder, types_of(parameters(program))))
    return optimize(add_outputs(builder, [outputs[i] for i in positions]))


def quiet_outputs(program: Program, positions: Iterable[int]) -> Program:
    """Like `keep_outputs`, with no print, and only the callbacks that those outputs need."""
    return optimize(remove_effects(keep_outputs(program, positions), Effect.OBSERVABLE))
