"""A whole program: a block with named inputs and outputs, and the functions that it calls."""

from collections.abc import Iterator
from typing import Any

from pir.ir.core import Block, Operation, Value
from pir.ir.printer import print_program
from pir.ir.types import Array
from pir.providers import provider


class Program:
    """A block with named inputs and outputs. Transforms make new programs, and leave it alone."""

    def __init__(self, block: Block) -> None:
        self.block = block

    def _ports(self, is_input: bool) -> Iterator[tuple[str, Operation]]:
        for op in self.block.ops:
            port = op.definition.port
            if port is not None and port.is_input == is_input:
                yield op.attributes[port.key], op

    @property
    def inputs(self) -> dict[str, Value]:
        return {name: op.result for name, op in self._ports(is_input=True)}

    @property
    def outputs(self) -> dict[str, Value]:
        return {name: op.operands[0] for name, op in self._ports(is_input=False)}

    @property
    def defaults(self) -> dict[str, Array]:
        """The values of the inputs that may be left out, such as a saved model's parameters."""
        found = ((name, op.attributes.get("default")) for name, op in self._ports(is_input=True))
        return {name: default.array for name, default in found if default is not None}

    def walk(self) -> Iterator[Operation]:
        """Every op: those of the main block, and then those of each function."""
        return self.block.walk_with_callees()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run it like a traced function: on arrays, or inside `jit`, `grad` and the like."""
        return provider("call")(self, args, kwargs)

    def __str__(self) -> str:
        return print_program(self.block)

    def __repr__(self) -> str:
        return f"<pir.Program ({', '.join(self.inputs)}) -> ({', '.join(self.outputs)})>"


def parameters(program: Program) -> list[Value]:
    """The inputs by position."""
    return list(program.inputs.values())


def results(program: Program) -> list[Value]:
    """The outputs by position."""
    return list(program.outputs.values())
