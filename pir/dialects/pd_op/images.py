"""Convolution, pooling and shuffles of images."""

from collections.abc import Callable, Sequence
from itertools import product as combinations

import numpy as np

from pir.dialects.pd_op.operands import Integers, Scalar, Tensor
from pir.dialects.pd_op.table import Ints, rule, rule_for
from pir.dialects.tensor import images, windows
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import along, expand_dims, moveaxis, permute_dims, squeeze
from pir.dialects.tensor.ordering import take_along_axis
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.reductions import mean
from pir.dialects.tensor.shapes import (
    Size,
    apply,
    arange,
    broadcast_to,
    dim,
    dims,
    reshape,
)
from pir.errors import ProgramError, ShapeError, UnsupportedError, listing
from pir.ir import Value
from pir.ir.types import DYNAMIC

_MOST_UNROLLED = 25
"""The largest window whose maximum is found by a chain of comparisons, which engines fuse."""


def channels_first(x: Value, data_format: str, function: Callable[[Value], Value]) -> Value:
    """Apply a function of NCHW images to images in either layout."""
    images.check_images(x, "NCHW" if data_format == "AnyLayout" else data_format)
    return moveaxis(function(moveaxis(x, -1, 1)), 1, -1) if data_format == "NHWC" else function(x)


def _at_least_zero(n: Size) -> Size:
    return apply("maximum", n, 0) if isinstance(n, Value) else max(n, 0)


def _padding(
    x: Value, paddings: Ints, algorithm: str, window: Sequence[int], strides: Ints
) -> list[tuple[Size, Size]]:
    """What goes before and after the rows, and the columns."""
    if algorithm == "VALID":
        return [(0, 0), (0, 0)]
    if algorithm == "SAME":
        triples = zip(dims(x)[2:], window, strides, strict=True)
        totals = [_at_least_zero((n - 1) // stride * stride + k - n) for n, k, stride in triples]
        return [(total // 2, total - total // 2) for total in totals]
    if len(paddings) == 2:
        return [(n, n) for n in paddings]
    top, bottom, left, right = paddings
    return [(top, bottom), (left, right)]


@rule_for("conv2d", "depthwise_conv2d")
def conv2d(
    x: Tensor,
    filter: Tensor,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    padding_algorithm: str = "EXPLICIT",
    dilations: Ints = (1, 1),
    groups: int = 1,
    data_format: str = "NCHW",
) -> Value:
    """Padding to the same size also turns dilation off, as it does in Paddle."""

    def convolve(x: Value) -> Value:
        padding = _padding(x, paddings, padding_algorithm, filter.shape[2:], strides)
        spacing = (1, 1) if padding_algorithm == "SAME" else dilations
        return images.conv2d(x, filter, strides, padding, spacing, groups)

    return channels_first(x, data_format, convolve)


@rule_for("conv2d_transpose", "depthwise_conv2d_transpose")
def conv2d_transpose(
    x: Tensor,
    filter: Tensor,
    output_size: Integers,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    output_padding: Ints = (),
    padding_algorithm: str = "EXPLICIT",
    groups: int = 1,
    dilations: Ints = (1, 1),
    data_format: str = "NCHW",
) -> Value:
    """The adjoint of a convolution: one of the spread-out images with the mirrored filters."""
    inputs, outputs, *window = filter.shape
    spacing = (1, 1) if padding_algorithm == "SAME" else dilations

    def convolve(x: Value) -> Value:
        padding = _padding(x, paddings, padding_algorithm, window, strides)
        margins, spread, kept = [], [], []
        for i, (n, (before, after)) in enumerate(zip(dims(x)[2:], padding, strict=True)):
            reach, span = spacing[i] * (window[i] - 1), (n - 1) * strides[i] + 1
            size = span + reach - before - after + (output_padding[i] if output_padding else 0)
            size = output_size[i] if output_size else size
            margins.append(slice(reach, reach + span, strides[i]))
            spread.append(span + 2 * reach + _at_least_zero(before + size - span - reach))
            kept.append(slice(before, before + size + reach))
        blank = broadcast_to(x.builder.constant(0, x.dtype), [*dims(x)[:2], *spread])
        padded = apply("index_set", blank, x, key=(..., *margins))[(..., *kept)]
        grouped = reshape(filter[..., ::-1, ::-1], [groups, inputs // groups, outputs, *window])
        turned = reshape(moveaxis(grouped, 1, 2), [groups * outputs, inputs // groups, *window])
        return images.conv2d(padded, turned, dilation=spacing, groups=groups)

    return channels_first(x, data_format, convolve)


def _first_maximum(patches: Value) -> Value:
    """The maximum of each window. Its derivative goes to the first of equals, as in Paddle."""
    batch, channels, _, _, *places = dims(patches)
    rows, columns = patches.shape[2:4]
    if rows * columns > _MOST_UNROLLED:
        return _first_along(reshape(patches, [batch, channels, rows * columns, *places]), 2)
    best, *others = (patches[:, :, i, j] for i, j in combinations(range(rows), range(columns)))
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


@rule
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
        given = padding = _padding(x, paddings, padding_algorithm, window, strides)
        if ceil_mode:
            sides = zip(given, dims(x)[2:], window, strides, strict=True)
            padding = [(a, b + (k - n - a - b) % stride) for (a, b), n, k, stride in sides]
        if is_max:
            padded = windows.pad(x, padding, -np.inf)
            return _first_maximum(windows.windows(padded, window, strides, (1, 1)))
        counted = broadcast_to(x.builder.constant(1, x.dtype), [1, 1, *dims(x)[2:]])
        counted = windows.pad(counted, given, 0 if exclusive else 1)
        beyond = [(0, all - some) for (_, all), (_, some) in zip(padding, given, strict=True)]
        total = images.sum_pool2d(x, window, strides, padding)
        return total / images.sum_pool2d(counted, window, strides, beyond)

    return channels_first(x, data_format, pool_adaptively if adaptive or global_pooling else pool)


@rule
def pixel_shuffle(x: Tensor, *, upscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    return images.pixel_shuffle(x, upscale_factor, data_format)


@rule
def pixel_unshuffle(x: Tensor, *, downscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    return images.pixel_unshuffle(x, downscale_factor, data_format)


@rule
def channel_shuffle(x: Tensor, *, groups: int, data_format: str = "NCHW") -> Value:
    def shuffle(x: Value) -> Value:
        batch, channels, *rest = dims(x)
        grouped = reshape(x, [batch, groups, channels // groups, *rest])
        return reshape(permute_dims(grouped, [0, 2, 1, 3, 4]), dims(x))

    return channels_first(x, data_format, shuffle)


@rule
def pad(x: Tensor, pad_value: Scalar, *, paddings: Ints) -> Value:
    return windows.pad(x, list(zip(paddings[::2], paddings[1::2], strict=True)), pad_value)


@rule
def pad3d(
    x: Tensor,
    paddings: Integers,
    *,
    mode: str = "constant",
    pad_value: float = 0,
    data_format: str = "NCDHW",
) -> Value:
    """The widths come last axis first."""
    widths = list(zip(paddings[::2], paddings[1::2], strict=True))[::-1]
    first = 2 if data_format == "NCDHW" else 1
    if mode == "constant":
        return windows.pad(x, widths + [(0, 0)] * (2 - first), pad_value)
    for axis, (before, after) in enumerate(widths, first):
        n = dim(x, axis)
        i = arange(x.builder, before + n + after) - before
        sources = {
            "reflect": n - 1 - abs(n - 1 - abs(i)),
            "replicate": apply("minimum", apply("maximum", i, 0), n - 1),
            "circular": i % n,
        }
        if mode not in sources:
            raise ProgramError(f"expected 'constant' or one of {listing(sources)}, found {mode!r}")
        x = x[along(axis, sources[mode])]
    return x
