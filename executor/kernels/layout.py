"""Kernels that make tensors, measure them, or move their elements."""

import math
from typing import Any

import numpy as np

from executor.kernels.tables import Kernel, KernelTable
from pir.devices import HOST, Device
from pir.dialects.tensor.layout import along
from pir.dialects.tensor.shapes import merge_sizes
from pir.errors import ShapeError
from pir.ir import Operation
from pir.ir.dtypes import INT64, DType
from pir.ir.types import Array, Shape, check_size

KERNELS = KernelTable()

_QUICKER_TO_COPY = 4096
"""Up to this size, NumPy fills an array in less time than it takes to make a broadcast view."""


def read_sizes(shape: Shape, operands: tuple[Any, ...]) -> Shape:
    for size in operands:
        if size < 0:
            raise ShapeError(f"expected a size that is not negative, found {int(size)}")
    return tuple(merge_sizes(shape, [int(size) for size in operands])) if operands else shape


@KERNELS.binder("tensor.constant")
def _constant(op: Operation) -> Kernel:
    value = op.attributes["value"].array[()]
    return lambda: value


@KERNELS.binder("tensor.broadcast_to")
def _broadcast_to(op: Operation) -> Kernel:
    shape, dtype = op.attributes["shape"], op.result.dtype

    def copied(x: Array) -> Array:
        result = np.empty(shape, dtype)
        result[...] = x
        return result

    if 0 <= op.result.tensor.size <= _QUICKER_TO_COPY:
        return copied
    return lambda x, *sizes: np.broadcast_to(x, read_sizes(shape, sizes))


@KERNELS.kernel("tensor.reshape")
def _reshape(x: Array, *sizes: Any, shape: Shape) -> Array:
    return x.reshape(read_sizes(shape, sizes))


@KERNELS.binder("tensor.expand_dims")
def _expand_dims(op: Operation) -> Kernel:
    key = tuple(None if a in op.attributes["axis"] else slice(None) for a in range(op.result.ndim))
    return lambda x: x[key]


@KERNELS.kernel("tensor.roll")
def _roll(x: Array, shift: Any, *, axis: int) -> Array:
    cut = -int(shift) % (x.shape[axis] or 1)
    return np.concatenate([x[along(axis, slice(cut, None))], x[along(axis, slice(cut))]], axis)


KERNELS.kernel("tensor.dim")(lambda x, axis: np.int64(x.shape[axis]))
KERNELS.kernel("tensor.size")(lambda x: np.int64(x.size))
KERNELS.kernel("tensor.squeeze")(lambda x, axis: x.squeeze(axis))
KERNELS.kernel("tensor.permute_dims")(lambda x, axes: x.transpose(axes))
KERNELS.kernel("tensor.concat")(lambda *pieces, axis: np.concatenate(pieces, axis))

KERNELS.portable("tensor.constant")(lambda device, value: device.put(value.array))
KERNELS.portable("tensor.dim")(lambda device, x, axis: device.put(np.int64(x.shape[axis])))
KERNELS.portable("tensor.size")(lambda device, x: device.put(np.int64(math.prod(x.shape))))
KERNELS.portable("tensor.squeeze")(lambda device, x, axis: device.xp.squeeze(x, axis=axis))
KERNELS.portable("tensor.permute_dims")(lambda device, x, axes: device.xp.permute_dims(x, axes))
KERNELS.portable("tensor.roll")(
    lambda device, x, shift, axis: device.xp.roll(x, int(shift), axis=axis)
)
KERNELS.portable("tensor.concat")(lambda device, *pieces, axis: device.xp.concat(pieces, axis=axis))


@KERNELS.everywhere("tensor.eye")
def _eye(device: Device, *sizes: Any, shape: Shape, dtype: DType) -> Any:
    own = dtype if device is HOST else device.dtype(dtype)
    return device.xp.eye(*read_sizes(shape, sizes), dtype=own, device=device.place)


@KERNELS.everywhere("tensor.arange", [INT64])
def _arange(device: Device, *sizes: Any, shape: Shape) -> Any:
    check_size(shape := read_sizes(shape, sizes))  # NumPy gives no elements for a size near 2⁶³
    return device.xp.arange(shape[0], dtype=device.xp.int64, device=device.place)


@KERNELS.portable("tensor.broadcast_to")
def _broadcast_on_device(device: Device, x: Any, *sizes: Any, shape: Shape) -> Any:
    return device.xp.broadcast_to(x, read_sizes(shape, sizes))


@KERNELS.portable("tensor.reshape")
def _reshape_on_device(device: Device, x: Any, *sizes: Any, shape: Shape) -> Any:
    return device.xp.reshape(x, read_sizes(shape, sizes))


@KERNELS.portable("tensor.expand_dims")
def _expand_on_device(device: Device, x: Any, *, axis: Shape) -> Any:
    for each in axis:
        x = device.xp.expand_dims(x, axis=each)
    return x
