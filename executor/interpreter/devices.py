"""Runs a program where its inputs are, if they are another array API library's."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from executor.interpreter import assembler
from executor.kernels.device import HOST, Device
from pir.errors import InputError
from pir.frontend.arrays import Sharded, is_foreign
from pir.ir import Program
from pir.location import caller
from pir.passes import lower, optimize
from pir.passes.specialization import specialize

RANKS = Device("pir", np, "the ranks of a mesh")
"""Where sharded values are. Any other array can go with them: it is given to every rank."""


def device_of(x: Any) -> Device | None:
    """Where an array is, or the arrays in a list of records. A number is in no place."""
    if isinstance(x, Sharded):
        return RANKS
    if is_foreign(x):
        import array_api_compat

        xp = array_api_compat.array_namespace(x)
        library = xp.__name__.removeprefix("array_api_compat.").partition(".")[0]
        return Device(library, xp, array_api_compat.device(x))
    if isinstance(x, list | tuple):
        return device_of(x[0]) if x else None
    return HOST if isinstance(x, np.ndarray) else None


def common_device(named: Iterable[tuple[str, Device | None]]) -> Device | None:
    """The one device that all of these are on, if any is on one."""
    found: dict[Device, str] = {}
    for name, device in named:
        if device is not None:
            found.setdefault(device, name)
    if RANKS in found:
        return RANKS
    if len(found) > 1:
        places = " and ".join(f"{name} in {device}" for device, name in found.items())
        raise InputError(f"expected arrays on one device, found {places}", caller())
    return next(iter(found), None)


def compile_program(program: Program, device: Device) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """The interpreter, with its values, stacks and results on the device."""
    return assembler.compile_program(optimize(specialize(lower(program), {})), device)
