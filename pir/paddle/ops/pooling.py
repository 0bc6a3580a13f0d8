"""Pooling."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pir.dialects.tensor import images, windows
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import expand_dims, squeeze
from pir.dialects.tensor.ordering import take_along_axis
from pir.dialects.tensor.promotion import astype, widen
from pir.dialects.tensor.shapes import Size, apply, arange, broadcast_to, dim, dims, least, reshape
from pir.errors import ProgramError, ShapeError, UnsupportedError
from pir.ir import Value
from pir.ir.dtypes import INT32
from pir.ir.types import DYNAMIC
from pir.paddle.ops.images import channels_first, padding_of
from pir.paddle.ops.operands import Integers, Tensor
from pir.paddle.ops.rules import Ints

_MAX_UNROLLED = 25
"""The largest window whose maximum is found by a chain of comparisons, which engines fuse."""


def _first_maximum(patches: Value, places: Value) -> tuple[Value, Value]:
    """The maximum of each window, and its place. Of equals it is the first, as in Paddle."""
    batch, channels, _, _, *rest = dims(patches)
    rows, columns = patches.shape[2:4]
    if rows * columns > _MAX_UNROLLED:
        sizes = [batch, channels, rows * columns, *rest]
        return _first_along(reshape(patches, sizes), reshape(places, sizes), 2)
    (best, place), *others = (
        (patches[:, :, i, j], places[:, :, i, j]) for i, j in np.ndindex(rows, columns)
    )
    for other, its_place in others:
        is_better = (other > best) | (other != other)
        best, place = where(is_better, other, best), where(is_better, its_place, place)
    return best, place


def _first_along(x: Value, places: Value, axis: int) -> tuple[Value, Value]:
    first = apply("argmax", x, axis=axis, keepdims=True)
    best, place = (squeeze(take_along_axis(y, first, axis), axis) for y in (x, places))
    return best, place


def _in_bins(x: Value, axis: int, bins: Size, fill: float) -> Value:
    """Split an axis in two: bins that cover it evenly and overlap where they must, and members."""
    n, sizes = dim(x, axis), dims(x)
    if isinstance(bins, int) and (
        bins == 1 or (x.shape[axis] != DYNAMIC and x.shape[axis] % bins == 0)
    ):
        sizes[axis : axis + 1] = bins, n // bins
        return reshape(x, sizes)
    i, places = expand_dims(arange(x.builder, bins), 1), arange(x.builder, n)
    inside = (places >= i * n // bins) & (places * bins < (i + 1) * n)
    return where(expand_dims(inside, *range(2, x.ndim + 1 - axis)), expand_dims(x, axis), fill)


def _ones(x: Value) -> Value:
    return broadcast_to(x.builder.constant(1, x.dtype), [1, 1, *dims(x)[2:]])


def _places(x: Value) -> Value:
    """The number of each pixel within its channel."""
    rows, columns = dims(x)[2:]
    numbers = astype(arange(x.builder, rows * columns), INT32)
    return broadcast_to(reshape(numbers, [rows, columns]), dims(x))


def _adaptive_mean(x: Value, bins: Sequence[Size]) -> Value:
    x, counts, dtype = widen(x), _ones(widen(x)), x.dtype
    for axis in 3, 2:
        x, counts = (
            apply("sum", _in_bins(y, axis, bins[axis - 2], 0), axis=axis + 1) for y in (x, counts)
        )
    return astype(x / counts, dtype)


def _adaptive_maximum(x: Value, bins: Sequence[Size]) -> tuple[Value, Value]:
    places = _places(x)
    for axis in 3, 2:
        n = bins[axis - 2]
        x, places = _first_along(
            _in_bins(x, axis, n, -np.inf), _in_bins(places, axis, n, 0), axis + 1
        )
    return x, places


class _Windows(NamedTuple):
    sizes: Sequence[int]
    strides: Ints
    padding: Sequence[tuple[Size, Size]]

    @staticmethod
    def on(
        x: Value, given: Sequence[Size], strides: Ints, paddings: Ints, algorithm: str, ceil: bool
    ) -> "_Windows":
        sizes = [k for k in given if isinstance(k, int)]
        if len(sizes) != len(given):
            raise UnsupportedError("expected a window whose size is fixed")
        padding = padding_of(x, paddings, algorithm, sizes, strides)
        if ceil:
            sides = zip(padding, dims(x)[2:], sizes, strides, strict=True)
            padding = [(a, b + (k - n - a - b) % stride) for (a, b), n, k, stride in sides]
        return _Windows(sizes, strides, padding)

    def maximum(self, x: Value) -> tuple[Value, Value]:
        def patches(y: Value, fill: Any) -> Value:
            padded = windows.pad(y, self.padding, fill)
            return windows.windows(padded, self.sizes, self.strides, (1, 1))

        return _first_maximum(patches(x, np.finfo(x.dtype).min), patches(_places(x), -1))

    def mean(self, x: Value, exclusive: bool) -> Value:
        """Where padding counts, Paddle takes that after the image to be as wide as that before."""
        near = [(before, least(before, after)) for before, after in self.padding]
        far = [(0, all - some) for (_, all), (_, some) in zip(self.padding, near, strict=True)]
        counted = windows.pad(_ones(x), near, 0 if exclusive else 1)
        total = images.sum_pool2d(x, self.sizes, self.strides, self.padding)
        return total / images.sum_pool2d(counted, self.sizes, self.strides, far)


def _bins(kernel_size: Sequence[Size], is_global: bool, is_adaptive: bool) -> Sequence[Size] | None:
    if len(kernel_size) != 2:
        raise ShapeError(f"expected a window of 2 sizes, found {len(kernel_size)}")
    return [1, 1] if is_global else kernel_size if is_adaptive else None


def pool2d(
    x: Tensor,
    kernel_size: Integers,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: str = "NCHW",
    pooling_type: str,
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
) -> Value:
    if pooling_type not in ("max", "avg"):
        raise ProgramError(f"expected the pooling type 'max' or 'avg', found {pooling_type!r}")
    is_max, bins = pooling_type == "max", _bins(kernel_size, global_pooling, adaptive)

    def pool(x: Value) -> Value:
        if bins:
            return _adaptive_maximum(x, bins)[0] if is_max else _adaptive_mean(x, bins)
        each = _Windows.on(x, kernel_size, strides, paddings, padding_algorithm, ceil_mode)
        return each.maximum(x)[0] if is_max else each.mean(x, exclusive)

    return channels_first(x, data_format, pool)


def max_pool2d_with_index(
    x: Tensor,
    *,
    kernel_size: Ints,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
) -> tuple[Value, Value]:
    """The maxima, and the number of each one's pixel within its channel."""
    images.check_images(x, "NCHW")
    if bins := _bins(kernel_size, global_pooling, adaptive):
        return _adaptive_maximum(x, bins)
    return _Windows.on(x, kernel_size, strides, paddings, "EXPLICIT", ceil_mode).maximum(x)
