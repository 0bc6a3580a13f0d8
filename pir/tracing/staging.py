"""From a Python function to a program, and from a program back into the active trace."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from pir.dialects.builtin import declare_input
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import may_equal, narrow
from pir.errors import InputError, listing
from pir.ir import Program, Rewriter, Value
from pir.ir.program import RECORD_CALL
from pir.ir.types import TensorType
from pir.passes.lowering import lower
from pir.scopes import setting
from pir.tracing import trees
from pir.tracing.tracer import Trace, Tracer, active_trace, lift, value_of, wrap


class Abstract(NamedTuple):
    """The type of an array, and whether it is a weakly typed Python number."""

    type: TensorType
    weak: bool = False

    @staticmethod
    def of(x: Tracer) -> "Abstract":
        # The type may be a list's, for a pullback's records, which are only passed through.
        return Abstract(x.type, x.weak and x.dtype.kind != "b")

    def __str__(self) -> str:
        return f"{self.type.dtype}{list(self.type.shape)}"


class Staged(NamedTuple):
    """A traced function. Its program takes the arguments' leaves, and then the hidden inputs."""

    program: Program
    hidden: Sequence[Any]
    structure: trees.Structure
    results: Sequence[Abstract]
    journal: Any = None

    def running(self) -> AbstractContextManager[None]:
        """The context in which the program, or a transform of it, has its effects on Python."""
        return nullcontext() if self.journal is None else self.journal.performance.running()

    def inline(self, arguments: Iterable[Value]) -> list[Value]:
        return inline(self.program, [*arguments, *map(value_of, self.hidden)])


def inline(program: Program, inputs: Sequence[Value]) -> list[Value]:
    """Copy a program into the active trace."""
    return Rewriter(active_trace().builder).inline(program, inputs)


def _record_call(program: Program, given: Mapping[str, Any]) -> list[Tracer]:
    """What `Program.__call__` does inside a trace."""
    program = lower(program)
    declared = program.inputs
    if unexpected := given.keys() - declared.keys():
        raise InputError(f"unexpected input {listing(sorted(unexpected))}")
    if missing := declared.keys() - given.keys():
        raise InputError(f"missing input {listing(sorted(missing))}")
    values = [_argument(name, given[name], x) for name, x in declared.items()]
    return [wrap(value) for value in inline(program, values)]


def _argument(name: str, given: Any, declared: Value) -> Value:
    value, type = value_of(given), declared.type
    if not isinstance(type, TensorType):
        return value
    if not (
        may_equal(value.shape, type.shape) and np.can_cast(value.dtype, type.dtype, "same_kind")
    ):
        raise InputError(f"input {name!r}: expected {type}, found {value.type}")
    return astype(narrow(value, TensorType(type.shape, value.dtype)), type.dtype)


def stage_with(
    tracer_class: type[Tracer],
    function: Callable[..., trees.Tree],
    arguments: Sequence[Abstract] = (),
    names: Sequence[str] | None = None,
    scalars_vary: bool = False,
) -> Staged:
    """Trace a function of flat arguments. Its outputs are called out0, out1, and so on."""
    trace = Trace(tracer_class, scalars_vary)
    names = names or [f"in{i}" for i in range(len(arguments))]
    with trace.recording(), setting(RECORD_CALL, _record_call):
        tracers = [
            trace.wrap(declare_input(trace.builder, name, argument.type), argument.weak)
            for name, argument in zip(names, arguments, strict=True)
        ]
        for x in tracers:
            x.cell.is_row_major = True  # the function gets its own copy
        leaves, structure = trees.flatten(function(*tracers))
        results = [lift(leaf) for leaf in leaves]
        for position, result in enumerate(results):
            trace.builder.output(f"out{position}", result.value)
    _fix_sizes(trace)
    program = trace.builder.finish(check=False)
    return Staged(
        program, trace.hidden, structure, [Abstract.of(x) for x in results], trace.journal
    )


def _fix_sizes(trace: Trace) -> None:
    """Use constants in place of the inputs that gave sizes, so that loops over them are bounded."""
    builder = trace.builder
    for size, number in trace.sizes.items():
        with builder.splice(builder.root, 0):
            fixed = builder.constant(number, size.dtype)
        for op in list(size.users):
            op.set_operands([fixed if x is size else x for x in op.operands])
