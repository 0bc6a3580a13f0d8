"""Kernels that tell the user something. Only what they show leaves a device."""

from collections.abc import Callable
from typing import Any

from executor.kernels.registry import Kernel, portable
from pir.devices import HOST, Device
from pir.dialects.cf.assertions import error_class
from pir.dialects.tensor.debug import render


def _everywhere(op: str) -> Callable[[Kernel], Kernel]:
    return lambda function: portable(op)(portable(op, backend=HOST.library)(function))


@_everywhere("tensor.print")
def _print(device: Device, *arrays: Any, message: str, end: str = "\n") -> None:
    print(render(message, [*map(device.get, arrays)]), end=end, flush=True)


@_everywhere("cf.assert")
def _check(device: Device, holds: Any, *arrays: Any, message: str, error: str = "") -> None:
    if not holds:
        raise error_class(error)(render(message, [*map(device.get, arrays)]))
