"""A whole program: a block with named inputs and outputs, and the functions that it calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from itertools import chain
from typing import Any, Self

from pir.errors import InputError, count, listing, located
from pir.forks import computed_once
from pir.ir.backend import CompiledByName, backend
from pir.ir.core import Block, Function, OpBuilder, Operation, Value, with_callees
from pir.ir.pickling import Flat, flatten, unflatten
from pir.ir.printer import print_program
from pir.ir.types import Array
from pir.thread_stack import with_room


class Program:
    """A block with named inputs and outputs. Transforms make new programs, and leave it alone."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self._loaded: CompiledByName | None = None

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

    @computed_once
    def functions(self) -> list[Function]:
        """Those that the program calls, however indirectly."""
        return with_callees(self.block.callees())

    def walk(self) -> Iterator[Operation]:
        """Every op: those of the main block, and then those of each function."""
        return chain(self.block.walk(), *[function.body.walk() for function in self.functions])

    @located
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run it like a traced function: on arrays, or inside `jit`, `grad` and the like.

        Positional arguments are the inputs that have no default, in order; any input has a keyword.
        The result is the program's output, or a tuple if it has not exactly one.
        """
        given, record = self._bind(args, kwargs), RECORD_CALL.get()
        if record is not None:
            outputs = record(self, given)
        else:
            self._loaded = self._loaded or backend().load(self.block)
            outputs = self._loaded(given)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        defaults = self.defaults
        required = [name for name in self.inputs if name not in defaults]
        if len(args) > len(required):
            raise InputError(
                f"expected at most {count(len(required), 'positional argument')}, for "
                f"{listing(required)}; found {len(args)}"
            )
        given = dict(zip(required, args, strict=False))
        if twice := given.keys() & kwargs.keys():
            raise InputError(f"input {listing(twice)} is given both by position and by name")
        return {**defaults, **given, **kwargs}

    @with_room
    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self.block.builder), flatten(self.block))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __str__(self) -> str:
        return print_program(self.block)

    def __repr__(self) -> str:
        return f"<pir.Program ({', '.join(self.inputs)}) -> ({', '.join(self.outputs)})>"


@with_room
def _unpickle(new_builder: Callable[[], OpBuilder], flat: Flat) -> Program:
    unflatten(flat, builder := new_builder())
    return Program(builder.root)


RECORD_CALL: ContextVar[Callable[[Program, Mapping[str, Any]], Sequence[Any]] | None]
RECORD_CALL = ContextVar("record_call", default=None)
"""While a function is being traced: what records a call of a program, in place of running it."""


def parameters(program: Program) -> list[Value]:
    """The inputs by position."""
    return list(program.inputs.values())


def results(program: Program) -> list[Value]:
    """The outputs by position."""
    return list(program.outputs.values())
