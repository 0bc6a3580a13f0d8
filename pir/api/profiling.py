"""`profile`: where a function spends its time and its memory."""

import time
from collections.abc import Callable
from typing import Any

from pir.api.arguments import read_call
from pir.api.export import traced_alone
from pir.ir.backend import backend


def profile(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that compiles and runs `function` once on the native engine, and reports on it.

    The report prints as tables: trips and time per loop, bytes per stack with the values that
    fill it, compile time by stage, and any op that left native code.
    """

    def profiled(*args: Any) -> Any:
        start = time.perf_counter()
        program = traced_alone(function, args, as_called=True)
        stages = {"tracing and derivatives": time.perf_counter() - start}
        inputs = dict(zip(program.inputs, read_call(function, args, {}).arrays, strict=True))
        return backend().profile(program.block, inputs, stages)

    return profiled
