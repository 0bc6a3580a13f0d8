"""Kernels of prints, warnings and assertions. Only what they show is copied to the host."""

from typing import Any

from executor.kernels.python import perform
from executor.kernels.tables import Kernel, KernelTable
from pir.devices import Device
from pir.dialects.cf.assertions import error_class
from pir.dialects.tensor.debug import render
from pir.errors import DerivativeWarning, warn_at
from pir.ir import Operation

KERNELS = KernelTable()


@KERNELS.everywhere("tensor.print")
def _print(device: Device, *arrays: Any, message: str, end: str = "\n") -> None:
    text = render(message, [*map(device.get, arrays)])
    perform(lambda: print(text, end=end, flush=True))


@KERNELS.binder_everywhere("tensor.warn")
def _warn(op: Operation, device: Device) -> Kernel:
    def run(is_due: Any) -> None:
        if is_due:
            perform(lambda: warn_at(op.location, op.attributes["message"], DerivativeWarning))

    return run


@KERNELS.everywhere("cf.assert")
def _assert(device: Device, holds: Any, *arrays: Any, message: str, error: str = "") -> None:
    if not holds:
        raise error_class(error)(render(message, [*map(device.get, arrays)]))
