"""From a Python function to a program, and from a program back into the active trace."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from attrs import frozen

from pir.dialects.builtin import declare_input
from pir.errors import TypeMismatchError
from pir.frontend import trees
from pir.frontend.tracing import Trace, Tracer, active_trace, lift, value_of
from pir.ir import Program, Rewriter, Value
from pir.ir.types import TensorType
from pir.location import caller


class Abstract(NamedTuple):
    """All that tracing knows of an array."""

    type: TensorType
    weak: bool = False

    @staticmethod
    def of(x: Tracer) -> "Abstract":
        return Abstract(x.value.tensor, x.weak)


@frozen
class Staged:
    """A traced function. Its program takes the arguments' leaves, and then the hidden inputs."""

    program: Program
    hidden: Sequence[Any]
    structure: trees.Structure
    results: Sequence[Abstract]

    def inline(self, arguments: Iterable[Value]) -> list[Value]:
        return inline(self.program, [*arguments, *map(value_of, self.hidden)])


def inline(program: Program, inputs: Sequence[Value]) -> list[Value]:
    """Copy a program into the active trace."""
    given = dict(zip(program.inputs, inputs, strict=True))
    return list(Rewriter(active_trace().builder).inline(program, given).values())


def check_callable(function: Any) -> None:
    if not callable(function):
        raise TypeMismatchError(f"expected a function, found {function!r:.60}", caller())


def stage(
    function: Callable[..., trees.Tree],
    arguments: Sequence[Abstract] = (),
    names: Sequence[str] | None = None,
    numbers_vary: bool = False,
) -> Staged:
    """Trace a function of flat arguments. Its outputs are called out0, out1, and so on."""
    trace = Trace(numbers_vary)
    names = names or [f"in{i}" for i in range(len(arguments))]
    with trace.recording():
        tracers = [
            Tracer(declare_input(trace.builder, name, argument.type), trace, argument.weak)
            for name, argument in zip(names, arguments, strict=True)
        ]
        leaves, structure = trees.flatten(function(*tracers))
        results = [lift(leaf) for leaf in leaves]
        for position, result in enumerate(results):
            trace.builder.output(f"out{position}", result.value)
    program = trace.builder.finish(check=False)
    return Staged(program, trace.hidden, structure, [Abstract.of(x) for x in results])
