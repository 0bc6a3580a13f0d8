"""Kernels that make tensors, measure them, or move their elements."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from executor.kernels.layout import read_length, read_sizes
from executor.kernels.registry import NUMBERS, portable
from pir.devices import Device
from pir.dialects.tensor.images import check_channels, shuffle_steps
from pir.dialects.tensor.windows import check_windows, count_windows
from pir.ir.dtypes import INT64, DType
from pir.ir.types import Shape

portable("tensor.constant")(lambda device, value: device.put(value.array))
portable("tensor.dim")(lambda device, x, axis: device.put(np.int64(x.shape[axis])))
portable("tensor.size")(lambda device, x: device.put(np.int64(math.prod(x.shape))))
portable("tensor.squeeze")(lambda device, x, axis: device.xp.squeeze(x, axis=axis))
portable("tensor.permute_dims")(lambda device, x, axes: device.xp.permute_dims(x, axes))
portable("tensor.roll")(lambda device, x, shift, axis: device.xp.roll(x, int(shift), axis=axis))
portable("tensor.concat")(lambda device, *pieces, axis: device.xp.concat(pieces, axis=axis))


@portable("tensor.eye")
def _eye(device: Device, *sizes: Any, shape: Shape, dtype: DType) -> Any:
    return device.xp.eye(*read_sizes(shape, sizes), dtype=device.dtype(dtype), device=device.place)


@portable("tensor.arange", [INT64])
def _arange(device: Device, *sizes: Any, shape: Shape) -> Any:
    n = read_length(shape, sizes)
    return device.xp.arange(n, dtype=device.dtype(INT64), device=device.place)


@portable("tensor.broadcast_to")
def _broadcast_to(device: Device, x: Any, *sizes: Any, shape: Shape) -> Any:
    return device.xp.broadcast_to(x, read_sizes(shape, sizes))


@portable("tensor.reshape")
def _reshape(device: Device, x: Any, *sizes: Any, shape: Shape) -> Any:
    return device.xp.reshape(x, read_sizes(shape, sizes))


@portable("tensor.expand_dims")
def _expand_dims(device: Device, x: Any, *, axis: Shape) -> Any:
    for each in axis:
        x = device.xp.expand_dims(x, axis=each)
    return x


@portable("tensor.pixel_shuffle")
def _pixel_shuffle(device: Device, x: Any, *, factor: int, data_format: str) -> Any:
    check_channels(x.shape[data_format.index("C")], factor)
    split, order, shape = map(tuple, shuffle_steps(x.shape, factor, data_format))
    return device.xp.reshape(device.xp.permute_dims(device.xp.reshape(x, split), order), shape)


def _places(
    sizes: Shape, window: Shape, stride: Shape, dilation: Shape
) -> Iterator[tuple[Shape, tuple[slice, ...]]]:
    """Each place within a window, with the slices that find it in all the windows."""
    counts = count_windows(sizes, window, stride, dilation)
    for place in product(*map(range, window)):
        axes = zip(place, dilation, counts, stride, strict=True)
        yield place, tuple(slice(k * d, k * d + (n - 1) * s + 1, s) for k, d, n, s in axes)


@portable("tensor.windows")
def _windows(device: Device, x: Any, *, window: Shape, **steps: Shape) -> Any:
    n = len(window)
    pieces = [x[..., *slices] for _, slices in _places(tuple(x.shape[-n:]), window, **steps)]
    shape = (*x.shape[:-n], *window, *pieces[0].shape[-n:])
    return device.xp.reshape(device.xp.stack(pieces, axis=-n - 1), shape)


@portable("tensor.overlap_add", NUMBERS)
def _overlap_add(device: Device, x: Any, *sizes: Any, shape: Shape, **geometry: Shape) -> Any:
    shape, n = read_sizes(shape, sizes), len(shape)
    check_windows(tuple(x.shape), shape, **geometry)
    total = device.xp.zeros((*x.shape[: -2 * n], *shape), dtype=x.dtype, device=device.place)
    for place, slices in _places(shape, **geometry):
        total[..., *slices] += x[..., *place, *[slice(None)] * n]
    return total
