"""`trace` and `compile`: a Python function as a program, or an object file, that stands alone."""

import os
from collections.abc import Callable
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any, cast

import numpy as np

from pir.api.arguments import declare, read_call
from pir.api.capturing import captured
from pir.errors import InputError, NeedsPythonError, ProgramError, located
from pir.ir import Program
from pir.ir.backend import backend
from pir.location import caller
from pir.numpy._tracer import stage
from pir.passes.replacing import replace_ops
from pir.progress import doing
from pir.state.journal import journal
from pir.tracing import trees
from pir.tracing.staging import Staged
from pir.tracing.surrogates import parts_of
from pir.tracing.tracer import Tracer, active_trace


def trace(function: Callable[..., Any], *example_args: Any) -> Program:
    """The program that a function amounts to, for arguments of these shapes and dtypes.

    Its inputs have the names of the function's parameters, and its outputs are out0, out1, and so
    on. It stands alone: the arrays that the function closes over are constants in it.
    """
    return traced_alone(function, example_args, as_called=False)


@doing("tracing")
def traced_alone(function: Callable[..., Any], args: tuple[Any, ...], as_called: bool) -> Program:
    """With `as_called`, the program does the work of this very call under `jit`.

    The caller's arrays that it writes to are further outputs, and an int may decide a shape.
    """
    entry, call = captured(function), read_call(function, args, {})
    for name, leaf in zip(trees.argument_names(function, call.structure), call.leaves, strict=True):
        if parts_of(leaf):
            raise NeedsPythonError(
                f"the argument `{name}` is a {type(leaf).__name__}, and a program's inputs are "
                "arrays; pass its `data`, and build it inside the function",
                caller(),
            )

    def record() -> Any:
        current = active_trace()
        current.is_repeated = journal().is_exported = True
        given = declare(function, call)
        for x, leaf in zip(given, call.leaves, strict=True):
            if as_called and isinstance(x, Tracer) and isinstance(leaf, Integral):
                current.sources[x.value] = np.asarray(leaf).item()
        result = entry(*call.structure.unflatten(given)[0])
        arrays = [*given, *(read.tracer for read in current.arrays.values())]
        written = [x for x in arrays if isinstance(x, Tracer) and x.cell in current.written]
        return (result, written) if as_called else result

    return standalone(stage(record))


@located
def compile(
    subject: Program | Callable[..., Any],
    *example_args: Any,
    output: str | os.PathLike[str],
    name: str | None = None,
    target: str | None = None,
    cpu: str | None = None,
) -> tuple[Path, Path]:
    """Write NAME.o and NAME.h in the folder `output`, for a C, C++ or Fortran program to link.

    `subject` is a program, or a function with example arguments, as `trace` takes it. `name` is by
    default the function's. `target` is another system, such as "aarch64-linux-gnu", and `cpu` the
    oldest processor to run on, or "native". Returns the paths of the object file and the header.
    """
    name = getattr(subject, "__name__", None) if name is None else name
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(f"expected a `name` that C allows for a function, found {name!r}")
    is_ready = isinstance(subject, Program) and not example_args
    program = cast(Program, subject) if is_ready else trace(subject, *example_args)
    image, header = backend().export(program.block, name, target, cpu)
    folder = Path(output)
    files = folder / f"{name}.o", folder / f"{name}.h"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file, contents in zip(files, (image, header.encode()), strict=True):
            file.write_bytes(contents)
    except OSError as error:
        for file in files:  # or a build would take a part for the whole
            with suppress(OSError):
                file.unlink()
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    return files


def standalone(staged: Staged) -> Program:
    """A staged function's program, with constants in place of its hidden inputs."""
    if not all(isinstance(x, np.ndarray) for x in staged.hidden):
        raise ProgramError("expected a function that closes over NumPy arrays only", caller())
    inputs = [x.op for x in staged.program.inputs.values() if x.op]
    arrays = dict(zip(reversed(inputs), reversed(staged.hidden), strict=False))
    return replace_ops(staged.program, arrays, lambda copy, op: [copy.builder.constant(arrays[op])])
