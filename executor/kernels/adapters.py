"""Wrappers around a kernel: the detour through the host, and the checks on a user's kernel."""

import logging
from functools import cache
from typing import Any

import numpy as np

from executor.kernels.tables import Kernel
from pir.devices import HOST, Device, is_foreign
from pir.dialects.tensor.constants import as_array
from pir.dialects.tensor.shapes import may_equal
from pir.errors import Error, ShapeError, TypeMismatchError, count
from pir.ir import Operation
from pir.ir.dtypes import DType
from pir.ir.types import TensorType
from pir.tracing.arrays import type_of

_LOG = logging.getLogger("pir.devices")


@cache
def _log_once(name: str, device: Device, dtype: DType | None) -> None:
    _LOG.warning("%s has no kernel for %s on %s: copying to the host and back", device, name, dtype)


def on_host(kernel: Kernel, op: Operation, device: Device, dtype: DType | None) -> Kernel:
    """NumPy's kernel, for arrays on another device."""

    def detour(*operands: Any) -> Any:
        made = kernel(*map(device.get, operands))
        _log_once(op.name, device, dtype)
        return device.put(made) if len(op.results) == 1 else tuple(map(device.put, made or ()))

    return detour


def or_else(kernel: Kernel, detour: Kernel) -> Kernel:
    """Fall back on NumPy if a library raises, so that results and errors are the host's."""

    def attempt(*operands: Any) -> Any:
        try:
            return kernel(*operands)
        except Error:
            raise
        except Exception:
            return detour(*operands)

    return attempt


def _conformed(made: Any, type: TensorType, device: Device) -> Any:
    if device is HOST:
        made = as_array(made)
    elif not is_foreign(made):
        made = device.put(as_array(made))
    found = type_of(made)
    if not may_equal(found.shape, type.shape):
        raise ShapeError(f"expected its kernel to give a {type}, found a {found}")
    if not np.can_cast(found.dtype, type.dtype, "same_kind"):
        raise TypeMismatchError(f"expected its kernel to give a {type}, found a {found}")
    return device.xp.astype(made, device.dtype(type.dtype))


def checked(kernel: Kernel, op: Operation, device: Device) -> Kernel:
    """Check a user's kernel, and copy its operands and results, so that it may keep them."""
    types = [result.tensor for result in op.results]

    def run(*operands: Any) -> Any:
        made = kernel(*map(device.copy, operands))
        if len(types) == 1:
            return _conformed(made, types[0], device)
        if not isinstance(made, tuple | list) or len(made) != len(types):
            wanted = count(len(types), "result")
            raise TypeMismatchError(f"expected its kernel to give {wanted}, found {made!r:.80}")
        return tuple(_conformed(x, type, device) for x, type in zip(made, types, strict=True))

    return run
