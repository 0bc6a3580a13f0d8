"""Kernels of sliding windows and pixel shuffles."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from executor.kernels.layout import read_sizes
from executor.kernels.tables import KernelTable
from pir.devices import Device
from pir.dialects.tensor.images import check_channels, shuffle_steps
from pir.dialects.tensor.windows import check_windows, count_windows
from pir.ir.dtypes import NUMBERS
from pir.ir.types import Array, Shape

KERNELS = KernelTable()


@KERNELS.kernel("tensor.windows")
def _strided_view(x: Array, *, window: Shape, stride: Shape, dilation: Shape) -> Array:
    n = len(window)
    counts = count_windows(x.shape[-n:], window, stride, dilation)
    steps = np.multiply([dilation, stride], x.strides[-n:]).ravel().tolist()
    shape = x.shape[:-n] + window + counts
    return np.lib.stride_tricks.as_strided(x, shape, [*x.strides[:-n], *steps])


def _places(
    sizes: Shape, window: Shape, stride: Shape, dilation: Shape
) -> Iterator[tuple[Shape, tuple[slice, ...]]]:
    """Each position within a window, with the slices that select it in all the windows."""
    counts = count_windows(sizes, window, stride, dilation)
    for place in product(*map(range, window)):
        axes = zip(place, dilation, counts, stride, strict=True)
        yield place, tuple(slice(k * d, k * d + (n - 1) * s + 1, s) for k, d, n, s in axes)


@KERNELS.portable("tensor.windows")
def _windows(device: Device, x: Any, *, window: Shape, **steps: Shape) -> Any:
    n = len(window)
    pieces = [x[..., *slices] for _, slices in _places(tuple(x.shape[-n:]), window, **steps)]
    shape = (*x.shape[:-n], *window, *pieces[0].shape[-n:])
    return device.xp.reshape(device.xp.stack(pieces, axis=-n - 1), shape)


@KERNELS.everywhere("tensor.overlap_add", NUMBERS)
def _overlap_add(device: Device, x: Any, *sizes: Any, shape: Shape, **geometry: Shape) -> Any:
    shape, n = read_sizes(shape, sizes), len(shape)
    check_windows(tuple(x.shape), shape, **geometry)
    total = device.xp.zeros((*x.shape[: -2 * n], *shape), dtype=x.dtype, device=device.place)
    for place, slices in _places(shape, **geometry):
        total[..., *slices] += x[..., *place, *[slice(None)] * n]
    return total


@KERNELS.everywhere("tensor.pixel_shuffle")
def _pixel_shuffle(device: Device, x: Any, *, factor: int, data_format: str) -> Any:
    check_channels(x.shape[data_format.index("C")], factor)
    split, order, shape = map(tuple, shuffle_steps(x.shape, factor, data_format))
    return device.xp.reshape(device.xp.permute_dims(device.xp.reshape(x, split), order), shape)
