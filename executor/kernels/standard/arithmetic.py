"""Elementwise ops, reductions and searches. NumPy settles what the standard leaves open."""

from functools import partial
from typing import Any

import numpy as np

from executor.kernels.elementwise import NEGATIVE_POWER, dtypes_of
from executor.kernels.registry import FLOATS, INTEGERS, NUMBERS, portable
from pir.devices import Device
from pir.dialects.tensor.elementwise import UFUNCS
from pir.dialects.tensor.random import threefry
from pir.dialects.tensor.special import SCIPY_NAMES
from pir.errors import DomainError
from pir.ir.dtypes import UINT64, DType
from pir.ir.types import Shape


def _call(name: str, device: Device, *operands: Any, **attributes: Any) -> Any:
    return getattr(device.xp, name)(*operands, **attributes)


def _logical(name: str, device: Device, *operands: Any) -> Any:
    return _call(name, device, *(device.xp.astype(x, device.xp.bool) for x in operands))


def _in_own_dtype(name: str, device: Device, x: Any, **attributes: Any) -> Any:
    return getattr(device.xp, name)(x, dtype=x.dtype, **attributes)


def _position(name: str, device: Device, x: Any, *, axis: Shape, keepdims: bool) -> Any:
    return getattr(device.xp, name)(x, axis=axis[0], keepdims=keepdims)


for _name, _ufunc in UFUNCS.items():
    portable(_name, dtypes_of(_ufunc))(partial(_call, _name.removeprefix("tensor.")))
for _name in ("where", "max", "min"):
    portable(f"tensor.{_name}")(partial(_call, _name))
for _name in ("all", "any"):
    portable(f"tensor.{_name}", [bool])(partial(_call, _name))
for _name in ("sum", "prod", "cumulative_sum", "cumulative_prod"):
    portable(f"tensor.{_name}", NUMBERS)(partial(_in_own_dtype, _name))
for _name in ("argmax", "argmin"):
    portable(f"tensor.{_name}", NUMBERS)(partial(_position, _name))

for _name in ("logical_and", "logical_or", "logical_xor", "logical_not"):
    portable(f"tensor.{_name}")(partial(_logical, _name))

portable("tensor.argsort", NUMBERS)(partial(_call, "argsort", stable=True))
portable("tensor.nonzero", [bool])(lambda device, x: device.xp.nonzero(x)[0])
portable("tensor.stop_gradient")(lambda device, x: x)


@portable("tensor.astype")
def _astype(device: Device, x: Any, *, dtype: DType) -> Any:
    return device.xp.astype(x, device.dtype(dtype))


@portable("tensor.scale", NUMBERS)
def _scale(device: Device, g: Any, factor: Any) -> Any:
    return device.xp.where((g == 0) | (factor == 0), device.xp.zeros_like(g), g * factor)


@portable("tensor.expit", FLOATS)
def _expit(device: Device, x: Any) -> Any:
    return 1 / (1 + device.xp.exp(-x))


@portable("tensor.threefry", [UINT64])
def _threefry(device: Device, key: Any, counter: Any) -> Any:
    return threefry(key, counter, lambda x, dtype: _astype(device, x, dtype=dtype))


@portable("tensor.searchsorted", NUMBERS)
def _searchsorted(device: Device, x: Any, keys: Any, *, side: str) -> Any:
    xp = device.xp
    numbers = x.shape[0] - int(xp.count_nonzero(x != x))
    found = xp.searchsorted(
        xp.asarray(x[:numbers], copy=True), xp.reshape(keys, (-1,), copy=True), side=side
    )
    found = xp.reshape(found, keys.shape)
    return xp.where(keys == keys, found, numbers if side == "left" else x.shape[0])


@portable("tensor.remainder", FLOATS)
def _float_remainder(device: Device, a: Any, b: Any) -> Any:
    return device.xp.copysign(a % b, b)


@portable("tensor.nextafter", [np.float16])
def _next_half(device: Device, a: Any, b: Any) -> Any:
    """Of two zeros, NumPy gives the first in this dtype alone."""
    return device.xp.where(a == b, a, device.xp.nextafter(a, b))


def _divisor(xp: Any, b: Any) -> Any:
    """1 in place of the divisors at which a processor may trap: 0, and -1 for the lowest number."""
    is_risky = (b == 0) | (b == -1) if xp.iinfo(b.dtype).min else b == 0
    return xp.where(is_risky, xp.ones_like(b), b)


@portable("tensor.floor_divide", INTEGERS)
def _floor_divide(device: Device, a: Any, b: Any) -> Any:
    divisor = _divisor(device.xp, b)
    return device.xp.where(divisor == b, a // divisor, a * b)


@portable("tensor.remainder", INTEGERS)
def _remainder(device: Device, a: Any, b: Any) -> Any:
    return a % _divisor(device.xp, b)


@portable("tensor.pow", INTEGERS)
def _pow(device: Device, a: Any, b: Any) -> Any:
    if device.xp.any(device.xp.broadcast_arrays(a, b)[1] < 0):
        raise DomainError(NEGATIVE_POWER)
    return a**b


def _torch_special(name: str, device: Device, x: Any) -> Any:
    wide = _astype(device, x, dtype=np.dtype("float64"))
    result = device.xp.astype(getattr(device.xp.special, name)(wide), x.dtype)
    return device.xp.where(x == -np.inf, x, result) if name == "gammaln" else result


for _name in SCIPY_NAMES:
    portable(f"tensor.{_name}", FLOATS, "torch")(partial(_torch_special, _name))
