"""Sliding windows and pixel shuffles."""

from typing import Any

import numpy as np

from executor.kernels.layout import read_sizes
from executor.kernels.registry import NUMBERS, kernel
from pir.dialects.tensor.images import check_channels, shuffle_steps
from pir.dialects.tensor.windows import check_windows, count_windows
from pir.ir.types import Array, Shape


def _view(x: Array, window: Shape, stride: Shape, dilation: Shape) -> Array:
    n = len(window)
    counts = count_windows(x.shape[-n:], window, stride, dilation)
    steps = np.multiply([dilation, stride], x.strides[-n:]).ravel().tolist()
    shape = x.shape[:-n] + window + counts
    return np.lib.stride_tricks.as_strided(x, shape, [*x.strides[:-n], *steps])


kernel("tensor.windows")(_view)


@kernel("tensor.overlap_add", dtypes=NUMBERS)
def _overlap_add(
    x: Array, *sizes: Any, shape: Shape, window: Shape, stride: Shape, dilation: Shape
) -> Array:
    shape = read_sizes(shape, sizes)
    check_windows(x.shape, shape, window, stride, dilation)
    total = np.zeros(x.shape[: -2 * len(window)] + shape, x.dtype)
    places = _view(total, window, stride, dilation)
    for place in np.ndindex(window):
        key: Any = (..., *place, *[slice(None)] * len(window))
        places[key] += x[key]
    return total


@kernel("tensor.pixel_shuffle")
def _pixel_shuffle(x: Array, *, factor: int, data_format: str) -> Array:
    check_channels(x.shape[data_format.index("C")], factor)
    split, order, shape = shuffle_steps(x.shape, factor, data_format)
    return x.reshape(split).transpose(order).reshape(shape)
