"""Compiles a program for one device, with either engine."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from pir.devices import HOST, Device
from pir.errors import (
    InputError,
    PerformanceWarning,
    UnsupportedError,
    listing,
    suggestion,
    warn_at,
)
from pir.forks import delays_forks
from pir.ir import Program
from pir.ir.backend import Compiled
from pir.location import caller
from pir.passes.pipeline import Options, prepare_for_engine
from pir.progress import doing
from pir.thread_stack import with_room

ENGINES = ("native", "interpreter")


def check_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise InputError(
            f"expected one of the engines {listing(ENGINES)}, found {engine!r}"
            + suggestion(str(engine), ENGINES)
        )


@cache
def _has_native_engine() -> bool:
    try:
        from executor.native.llvm.machine import check_host

        check_host()
    except UnsupportedError as error:
        reason = error.message
    except (ImportError, OSError) as error:
        reason = f"native code needs llvmlite, which cannot be loaded ({error})"
    else:
        return True
    warn_at(caller(), f"{reason}; so pir uses its interpreter, which is slower", PerformanceWarning)
    return False


@with_room
@doing("compiling")
@delays_forks
def compile_for_device(program: Program, engine: str, device: Device, options: Options) -> Compiled:
    """Off the host only the interpreter can run. Each engine is imported on its first use."""
    if engine == "native" and device is HOST and _has_native_engine():
        from executor import native

        return native.compile_program(program, options)
    program = prepare_for_engine(program, "interpreter" if device is HOST else None, options)
    from executor import interpreter

    if device is HOST:
        return interpreter.compile_program(program, device)
    with device.with_wide_dtypes():
        run = interpreter.compile_program(program, device)

    def run_on_device(inputs: Sequence[Any]) -> Sequence[Any]:
        with device.with_wide_dtypes():
            return run(inputs)

    return run_on_device
