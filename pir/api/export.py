"""`trace`: a Python function as a program that stands alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pir.api.arguments import declare, read_call
from pir.api.capturing import captured
from pir.errors import NeedsPythonError, ProgramError
from pir.ir import Program
from pir.location import caller
from pir.numpy._tracer import stage
from pir.passes.replacing import replace_ops
from pir.progress import doing
from pir.state.journal import journal
from pir.tracing import trees
from pir.tracing.staging import Staged
from pir.tracing.surrogates import parts_of
from pir.tracing.tracer import active_trace


@doing("tracing")
def trace(function: Callable[..., Any], *example_args: Any) -> Program:
    """The program that a function amounts to, for arguments of these shapes and dtypes.

    Its inputs have the names of the function's parameters, and its outputs are out0, out1, and so
    on. It stands alone: the arrays that the function closes over are constants in it.
    """
    entry, call = captured(function), read_call(function, example_args, {})
    for name, leaf in zip(trees.argument_names(function, call.structure), call.leaves, strict=True):
        if parts_of(leaf):
            raise NeedsPythonError(
                f"the argument `{name}` is a {type(leaf).__name__}, and a program's inputs are "
                "arrays; pass its `data`, and build it inside the function",
                caller(),
            )

    def record() -> Any:
        active_trace().is_repeated = journal().is_exported = True
        return entry(*call.structure.unflatten(declare(function, call))[0])

    return standalone(stage(record))


def standalone(staged: Staged) -> Program:
    """A staged function's program, with constants in place of its hidden inputs."""
    if not all(isinstance(x, np.ndarray) for x in staged.hidden):
        raise ProgramError("expected a function that closes over NumPy arrays only", caller())
    inputs = [x.op for x in staged.program.inputs.values() if x.op]
    arrays = dict(zip(reversed(inputs), reversed(staged.hidden), strict=False))
    return replace_ops(staged.program, arrays, lambda copy, op: [copy.builder.constant(arrays[op])])
