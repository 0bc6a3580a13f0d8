"""Kernels of the reductions, scans and searches."""

from functools import partial
from typing import Any

import numpy as np

from executor.kernels.tables import DTypes, Kernel, KernelTable
from pir.devices import Device
from pir.ir import Operation
from pir.ir.dtypes import BOOL, NUMBERS

KERNELS = KernelTable()

_REDUCTIONS: dict[str, tuple[np.ufunc, DTypes]] = {
    "sum": (np.add, NUMBERS),
    "prod": (np.multiply, NUMBERS),
    "max": (np.maximum, None),
    "min": (np.minimum, None),
    "all": (np.logical_and, [BOOL]),
    "any": (np.logical_or, [BOOL]),
}
_SCANS: dict[str, np.ufunc] = {
    "cumulative_sum": np.add,
    "cumulative_prod": np.multiply,
}


def _bind(method: Kernel, op: Operation) -> Kernel:
    return partial(method, dtype=op.result.dtype, **op.attributes)


def _by_name(name: str, ufunc: np.ufunc, device: Device, x: Any, **attributes: Any) -> Any:
    """The library's function of the same name. If it has none, the op runs on the host."""
    if ufunc in (np.add, np.multiply):  # or it would widen small integers
        attributes["dtype"] = x.dtype
    return getattr(device.xp, name)(x, **attributes)


def _position(name: str, device: Device, x: Any, *, axis: tuple[int], keepdims: bool) -> Any:
    return getattr(device.xp, name)(x, axis=axis[0], keepdims=keepdims)


for _name, (_ufunc, _dtypes) in _REDUCTIONS.items():
    KERNELS.binder(f"tensor.{_name}", _dtypes)(partial(_bind, _ufunc.reduce))
    KERNELS.portable(f"tensor.{_name}", _dtypes)(partial(_by_name, _name, _ufunc))
for _name, _ufunc in _SCANS.items():
    KERNELS.binder(f"tensor.{_name}", NUMBERS)(partial(_bind, _ufunc.accumulate))
    KERNELS.portable(f"tensor.{_name}", NUMBERS)(partial(_by_name, _name, _ufunc))
for _name in ("argmax", "argmin"):
    KERNELS.portable(f"tensor.{_name}", None, "numpy")(partial(_position, _name))
    KERNELS.portable(f"tensor.{_name}", NUMBERS)(partial(_position, _name))


@KERNELS.kernel("tensor.sort")
def _sort(x: Any, axis: int) -> Any:
    """NumPy's quickest sort is not stable, which shows in the signs of zeros."""
    ordered = np.sort(x, axis)
    if x.dtype.kind == "f" and not x.all():
        lines, given = np.moveaxis(ordered, axis, -1), np.moveaxis(x, axis, -1)
        lines[lines == 0] = given[given == 0]
    return ordered


KERNELS.portable("tensor.sort", NUMBERS)(
    lambda device, x, axis: device.xp.sort(x, axis=axis, stable=True)
)
KERNELS.kernel("tensor.argsort")(lambda x, axis: np.argsort(x, axis, kind="stable"))
KERNELS.portable("tensor.argsort", NUMBERS)(
    lambda device, x, axis: device.xp.argsort(x, axis=axis, stable=True)
)
KERNELS.kernel("tensor.nonzero", [BOOL])(np.flatnonzero)
KERNELS.portable("tensor.nonzero", [BOOL])(lambda device, x: device.xp.nonzero(x)[0])
KERNELS.kernel("tensor.searchsorted")(np.searchsorted)


@KERNELS.portable("tensor.searchsorted", NUMBERS)
def _searchsorted(device: Device, x: Any, keys: Any, *, side: str) -> Any:
    xp = device.xp
    numbers = x.shape[0] - int(xp.count_nonzero(x != x))
    known, flat = xp.asarray(x[:numbers], copy=True), xp.reshape(keys, (-1,), copy=True)
    found = xp.reshape(xp.searchsorted(known, flat, side=side), keys.shape)
    return xp.where(keys == keys, found, numbers if side == "left" else x.shape[0])
