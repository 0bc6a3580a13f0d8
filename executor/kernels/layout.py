"""Kernels that make tensors, measure them, or move their elements."""

from typing import Any

import numpy as np

from executor.kernels.registry import Kernel, binder, kernel
from pir.dialects.tensor.shapes import merge_sizes
from pir.errors import ShapeError
from pir.ir import Operation
from pir.ir.types import Array, DType, Shape


def read_sizes(shape: Shape, operands: tuple[Any, ...]) -> Shape:
    for size in operands:
        if size < 0:
            raise ShapeError(f"expected a size that is not negative, found {int(size)}")
    return tuple(merge_sizes(shape, [int(size) for size in operands])) if operands else shape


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
    return np.arange(read_sizes(shape, sizes)[0], dtype=np.int64)


@kernel("tensor.broadcast_to")
def _broadcast_to(x: Array, *sizes: Any, shape: Shape) -> Array:
    return np.broadcast_to(x, read_sizes(shape, sizes))


@kernel("tensor.reshape")
def _reshape(x: Array, *sizes: Any, shape: Shape) -> Array:
    return x.reshape(read_sizes(shape, sizes))


@binder("tensor.expand_dims")
def _expand_dims(op: Operation) -> Kernel:
    key = tuple(None if a in op.attributes["axis"] else slice(None) for a in range(op.result.ndim))
    return lambda x: x[key]


kernel("tensor.squeeze")(lambda x, axis: x.squeeze(axis))
kernel("tensor.permute_dims")(lambda x, axes: x.transpose(axes))
kernel("tensor.roll")(lambda x, shift, axis: np.roll(x, int(shift), axis))
kernel("tensor.concat")(lambda *pieces, axis: np.concatenate(pieces, axis))
