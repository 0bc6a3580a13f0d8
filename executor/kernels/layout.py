"""Kernels that make tensors, measure them, or move their elements."""

from typing import Any

import numpy as np

from executor.kernels.registry import Kernel, binder, kernel
from pir.dialects.tensor.layout import along
from pir.dialects.tensor.shapes import merge_sizes
from pir.errors import ShapeError
from pir.ir import Operation
from pir.ir.dtypes import DType
from pir.ir.types import Array, Shape, check_size

_QUICKER_TO_COPY = 4096
"""Up to this size, filling an array takes less time than NumPy does to make a view."""


def read_sizes(shape: Shape, operands: tuple[Any, ...]) -> Shape:
    for size in operands:
        if size < 0:
            raise ShapeError(f"expected a size that is not negative, found {int(size)}")
    return tuple(merge_sizes(shape, [int(size) for size in operands])) if operands else shape


def read_length(shape: Shape, operands: tuple[Any, ...]) -> int:
    """Of an `arange`. NumPy counts in floats, and gives no elements if that rounds up to 2⁶³."""
    sizes = read_sizes(shape, operands)
    check_size(sizes)
    return sizes[0]


@binder("tensor.constant")
def _constant(op: Operation) -> Kernel:
    value = op.attributes["value"].array[()]
    return lambda: value


@kernel("tensor.dim")
def _dim(x: Array, *, axis: int) -> np.int64:
    return np.int64(x.shape[axis])


@kernel("tensor.size")
def _size(x: Array) -> np.int64:
    return np.int64(x.size)


@kernel("tensor.eye")
def _eye(*sizes: Any, shape: Shape, dtype: DType) -> Array:
    rows, columns = read_sizes(shape, sizes)
    return np.eye(rows, columns, dtype=dtype)


@kernel("tensor.arange", dtypes=[np.int64])
def _arange(*sizes: Any, shape: Shape) -> Array:
    return np.arange(read_length(shape, sizes), dtype=np.int64)


@binder("tensor.broadcast_to")
def _broadcast_to(op: Operation) -> Kernel:
    shape, dtype = op.attributes["shape"], op.result.dtype

    def copied(x: Array) -> Array:
        result = np.empty(shape, dtype)
        result[...] = x
        return result

    if 0 <= op.result.tensor.size <= _QUICKER_TO_COPY:
        return copied
    return lambda x, *sizes: np.broadcast_to(x, read_sizes(shape, sizes))


@kernel("tensor.reshape")
def _reshape(x: Array, *sizes: Any, shape: Shape) -> Array:
    return x.reshape(read_sizes(shape, sizes))


@binder("tensor.expand_dims")
def _expand_dims(op: Operation) -> Kernel:
    key = tuple(None if a in op.attributes["axis"] else slice(None) for a in range(op.result.ndim))
    return lambda x: x[key]


@kernel("tensor.roll")
def _roll(x: Array, shift: Any, *, axis: int) -> Array:
    cut = -int(shift) % (x.shape[axis] or 1)
    return np.concatenate([x[along(axis, slice(cut, None))], x[along(axis, slice(cut))]], axis)


kernel("tensor.squeeze")(lambda x, axis: x.squeeze(axis))
kernel("tensor.permute_dims")(lambda x, axes: x.transpose(axes))
kernel("tensor.concat")(lambda *pieces, axis: np.concatenate(pieces, axis))
