"""Compiles a program for one device, with either engine."""

from collections.abc import Sequence
from typing import Any

from pir.devices import HOST, Device
from pir.errors import InputError, listing, suggestion
from pir.forks import delays_forks
from pir.ir import Program
from pir.ir.backend import Compiled
from pir.passes.pipeline import Options, prepare_for_engine
from pir.thread_stack import with_room

ENGINES = ("native", "interpreter")


def check_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise InputError(
            f"expected one of the engines {listing(ENGINES)}, found {engine!r}"
            + suggestion(str(engine), ENGINES)
        )


@with_room
@delays_forks
def compile_for_device(program: Program, engine: str, device: Device, options: Options) -> Compiled:
    """Off the host only the interpreter can run. Each engine is imported on its first use."""
    program = prepare_for_engine(program, engine if device is HOST else None, options)
    if engine == "native" and device is HOST:
        from executor import native

        compiled = native.compile_program(program)
        if not options.keeps_memory:
            compiled.keep_little()
        return compiled
    from executor import interpreter

    if device is HOST:
        return interpreter.compile_program(program, device)
    with device.with_wide_dtypes():
        run = interpreter.compile_program(program, device)

    def run_on_device(inputs: Sequence[Any]) -> Sequence[Any]:
        with device.with_wide_dtypes():
            return run(inputs)

    return run_on_device
