"""Kernels of prints and assertions. Only the values that they show are copied to the host."""

from typing import Any

from executor.kernels.python import perform
from executor.kernels.tables import KernelTable
from pir.devices import Device
from pir.dialects.cf.assertions import error_class
from pir.dialects.tensor.debug import render

KERNELS = KernelTable()


@KERNELS.everywhere("tensor.print")
def _print(device: Device, *arrays: Any, message: str, end: str = "\n") -> None:
    text = render(message, [*map(device.get, arrays)])
    perform(lambda: print(text, end=end, flush=True))


@KERNELS.everywhere("cf.assert")
def _assert(device: Device, holds: Any, *arrays: Any, message: str, error: str = "") -> None:
    if not holds:
        raise error_class(error)(render(message, [*map(device.get, arrays)]))
