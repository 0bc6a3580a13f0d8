"""From a Python function to a program, and from a program back into the active trace."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple

from attrs import frozen

from pir.dialects.builtin import declare_input
from pir.errors import TypeMismatchError, UnsupportedError
from pir.ir import Program, Rewriter, Value
from pir.ir.types import TensorType
from pir.location import caller
from pir.providers import provider
from pir.scopes import setting
from pir.tracing import trees
from pir.tracing.tracer import Trace, Tracer, active_trace, current_trace, lift, value_of

CAPTURING: ContextVar[bool] = ContextVar("capturing", default=True)


class Abstract(NamedTuple):
    """All that tracing knows of an array."""

    type: TensorType
    weak: bool = False

    @staticmethod
    def of(x: Tracer) -> "Abstract":
        # A pullback's records are lists. They are only ever handed on.
        return Abstract(x.type, x.weak and x.dtype.kind != "b")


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
    return Rewriter(active_trace().builder).inline(program, inputs)


def check_callable(function: Any) -> None:
    if not callable(function):
        raise TypeMismatchError(f"expected a function, found {function!r:.60}", caller())


def captured(function: Callable[..., Any]) -> Callable[..., Any]:
    """A user's function, as a transform calls it: with its plain Python traced too."""
    check_callable(function)

    @wraps(function, updated=())
    def entry(*args: Any, **kwargs: Any) -> Any:
        if current_trace() is None:
            return function(*args, **kwargs)
        return provider("capture").enter(function, args, kwargs)

    return entry


def captured_body(function: Callable[..., Any]) -> Callable[..., Any]:
    """Likewise for the body of a functional loop or branch, which has only its result to give."""
    entry = captured(function)

    @wraps(function, updated=())
    def body(*args: Any) -> Any:
        trace = active_trace()
        trace.is_repeated = True
        result = entry(*trees.map_leaves(lift, args))
        if trace.changed():
            raise UnsupportedError(
                "this function writes to an array from outside it; pass the array in and return "
                "it, or use Python's own `while`, `for` and `if`",
                caller(),
            )
        return result

    return body


def no_capture(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, traced as it is: neither it nor what it calls is rewritten.

    A Python loop in it is unrolled, and a condition must be known while tracing.
    """
    entry = captured(function)

    @wraps(function, updated=())
    def uncaptured(*args: Any, **kwargs: Any) -> Any:
        with setting(CAPTURING, False):
            return entry(*args, **kwargs)

    return uncaptured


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
        for x in tracers:
            x.cell.is_ordered = True  # it is the function's own copy
        leaves, structure = trees.flatten(function(*tracers))
        results = [lift(leaf) for leaf in leaves]
        for position, result in enumerate(results):
            trace.builder.output(f"out{position}", result.value)
    program = trace.builder.finish(check=False)
    return Staged(program, trace.hidden, structure, [Abstract.of(x) for x in results])
