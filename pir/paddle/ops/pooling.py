"""Pooling."""

import numpy as np

from pir.dialects.tensor import images, windows
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import expand_dims, squeeze
from pir.dialects.tensor.ordering import take_along_axis
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.reductions import mean
from pir.dialects.tensor.shapes import Size, apply, arange, broadcast_to, dim, dims, reshape
from pir.errors import ProgramError, ShapeError, UnsupportedError
from pir.ir import Value
from pir.ir.types import DYNAMIC
from pir.paddle.ops.images import channels_first, padding_of
from pir.paddle.ops.operands import Integers, Tensor
from pir.paddle.ops.rules import Ints

_MAX_UNROLLED = 25
"""The largest window whose maximum is found by a chain of comparisons, which engines fuse."""


def _first_maximum(patches: Value) -> Value:
    """The maximum of each window. Its derivative goes to the first of equals, as in Paddle."""
    batch, channels, _, _, *places = dims(patches)
    rows, columns = patches.shape[2:4]
    if rows * columns > _MAX_UNROLLED:
        return _first_along(reshape(patches, [batch, channels, rows * columns, *places]), 2)
    best, *others = (patches[:, :, i, j] for i, j in np.ndindex(rows, columns))
    for other in others:
        best = where((other > best) | (other != other), other, best)
    return best


def _first_along(x: Value, axis: int) -> Value:
    return squeeze(take_along_axis(x, apply("argmax", x, axis=axis, keepdims=True), axis), axis)


def _adaptive(x: Value, axis: int, bins: Size, is_max: bool) -> Value:
    """Pool one axis into bins that cover it evenly, and overlap where they must."""
    n, sizes = dim(x, axis), dims(x)
    if isinstance(bins, int) and (
        bins == 1 or (x.shape[axis] != DYNAMIC and x.shape[axis] % bins == 0)
    ):
        sizes[axis : axis + 1] = bins, n // bins
        split = reshape(x, sizes)
        return _first_along(split, axis + 1) if is_max else mean(split, [axis + 1])
    i, places = expand_dims(arange(x.builder, bins), 1), arange(x.builder, n)
    inside = (places >= i * n // bins) & (places * bins < (i + 1) * n)
    inside = expand_dims(inside, *range(2, x.ndim + 1 - axis))
    chosen = where(inside, expand_dims(x, axis), -np.inf if is_max else 0)
    if is_max:
        return _first_along(chosen, axis + 1)
    return apply("sum", chosen, axis=axis + 1) / apply("sum", astype(inside, x.dtype), axis=1)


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
    is_max = pooling_type == "max"
    if len(kernel_size) != 2:
        raise ShapeError(f"expected a window of 2 sizes, found {len(kernel_size)}")

    def pool_adaptively(x: Value) -> Value:
        rows, columns = [1, 1] if global_pooling else kernel_size
        return _adaptive(_adaptive(x, 3, columns, is_max), 2, rows, is_max)

    def pool(x: Value) -> Value:
        window = [k for k in kernel_size if isinstance(k, int)]
        if len(window) != 2:
            raise UnsupportedError("expected a window whose size is fixed")
        given = padding = padding_of(x, paddings, padding_algorithm, window, strides)
        if ceil_mode:
            sides = zip(given, dims(x)[2:], window, strides, strict=True)
            padding = [(a, b + (k - n - a - b) % stride) for (a, b), n, k, stride in sides]
        if is_max:
            padded = windows.pad(x, padding, np.finfo(x.dtype).min)
            return _first_maximum(windows.windows(padded, window, strides, (1, 1)))
        counted = broadcast_to(x.builder.constant(1, x.dtype), [1, 1, *dims(x)[2:]])
        counted = windows.pad(counted, given, 0 if exclusive else 1)
        beyond = [(0, all - some) for (_, all), (_, some) in zip(padding, given, strict=True)]
        total = images.sum_pool2d(x, window, strides, padding)
        return total / images.sum_pool2d(counted, window, strides, beyond)

    return channels_first(x, data_format, pool_adaptively if adaptive or global_pooling else pool)


def max_pool2d_with_index(
    x: Tensor,
    *,
    kernel_size: Ints,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
) -> tuple[Value, None]:
    """Only the maxima are computed. The indices are absent."""
    y = pool2d(
        x,
        list(kernel_size),
        strides=strides,
        paddings=paddings,
        ceil_mode=ceil_mode,
        pooling_type="max",
        global_pooling=global_pooling,
        adaptive=adaptive,
    )
    return y, None
