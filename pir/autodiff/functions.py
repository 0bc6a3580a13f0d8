"""Programs as functions of values, so that a rule can transform a region and call the result."""

from collections.abc import Sequence

from attrs import frozen

from pir.dialects.builtin import declare_input
from pir.dialects.tensor.constants import CONSTANT
from pir.ir import Block, Builder, Program, Rewriter, Value


@frozen
class Function:
    """A program whose inputs and outputs go by position."""

    program: Program
    captured: Sequence[Value] = ()

    @staticmethod
    def of(region: Block) -> "Function":
        """It takes the region's arguments, and then what the region captures."""
        copy = Rewriter(Builder())
        captured = [x for x in region.captures() if not x.made_by(CONSTANT)]
        with copy.builder.at(region.ops[-1].location):
            for i, value in enumerate([*region.arguments, *captured]):
                copy.values[value] = declare_input(copy.builder, f"in{i}", value.type)
            for value in region.captures():
                if constant := value.made_by(CONSTANT):
                    copy.visit(constant)
            for i, value in enumerate(copy.region(region, copy.map(region.arguments))):
                copy.builder.output(f"out{i}", value)
        return Function(copy.builder.finish(check=False), captured)

    def __call__(self, builder: Builder, *arguments: Value) -> list[Value]:
        given = dict(zip(self.program.inputs, arguments, strict=True))
        return list(Rewriter(builder).inline(self.program, given).values())
