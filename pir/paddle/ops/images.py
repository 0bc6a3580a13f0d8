"""Convolutions and shuffles of images."""

from collections.abc import Callable, Sequence

from pir.dialects.tensor import images
from pir.dialects.tensor.layout import moveaxis, permute_dims
from pir.dialects.tensor.shapes import Size, apply, at_least_zero, broadcast_to, dims, reshape
from pir.ir import Value
from pir.paddle.ops.operands import Integers, Tensor
from pir.paddle.ops.rules import Ints


def channels_first(x: Value, data_format: str, function: Callable[[Value], Value]) -> Value:
    """Apply a function of NCHW images to images in either layout."""
    images.check_images(x, "NCHW" if data_format == "AnyLayout" else data_format)
    return moveaxis(function(moveaxis(x, -1, 1)), 1, -1) if data_format == "NHWC" else function(x)


def padding_of(
    x: Value, paddings: Ints, algorithm: str, window: Sequence[int], strides: Ints
) -> list[tuple[Size, Size]]:
    """The padding before and after the rows, and before and after the columns."""
    if algorithm == "VALID":
        return [(0, 0), (0, 0)]
    if algorithm == "SAME":
        return images.same_padding(x, window, strides)
    if len(paddings) == 2:
        return [(n, n) for n in paddings]
    top, bottom, left, right = paddings
    return [(top, bottom), (left, right)]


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
        padding = padding_of(x, paddings, padding_algorithm, filter.shape[2:], strides)
        spacing = (1, 1) if padding_algorithm == "SAME" else dilations
        return images.conv2d(x, filter, strides, padding, spacing, groups)

    return channels_first(x, data_format, convolve)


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
    """The adjoint of a convolution: convolves the dilated images with the flipped filters."""
    inputs, outputs, *window = filter.shape
    spacing = (1, 1) if padding_algorithm == "SAME" else dilations

    def convolve(x: Value) -> Value:
        padding = padding_of(x, paddings, padding_algorithm, window, strides)
        margins, spread, kept = [], [], []
        for i, (n, (before, after)) in enumerate(zip(dims(x)[2:], padding, strict=True)):
            reach, span = spacing[i] * (window[i] - 1), (n - 1) * strides[i] + 1
            size = span + reach - before - after + (output_padding[i] if output_padding else 0)
            size = output_size[i] if output_size else size
            margins.append(slice(reach, reach + span, strides[i]))
            spread.append(span + 2 * reach + at_least_zero(before + size - span - reach))
            kept.append(slice(before, before + size + reach))
        blank = broadcast_to(x.builder.constant(0, x.dtype), [*dims(x)[:2], *spread])
        padded = apply("index_set", blank, x, key=(..., *margins))[(..., *kept)]
        grouped = reshape(filter[..., ::-1, ::-1], [groups, inputs // groups, outputs, *window])
        turned = reshape(moveaxis(grouped, 1, 2), [groups * outputs, inputs // groups, *window])
        return images.conv2d(padded, turned, dilation=spacing, groups=groups)

    return channels_first(x, data_format, convolve)


def pixel_shuffle(x: Tensor, *, upscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    return images.pixel_shuffle(x, upscale_factor, data_format)


def pixel_unshuffle(x: Tensor, *, downscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    return images.pixel_unshuffle(x, downscale_factor, data_format)


def channel_shuffle(x: Tensor, *, groups: int, data_format: str = "NCHW") -> Value:
    def shuffle(x: Value) -> Value:
        batch, channels, *rest = dims(x)
        grouped = reshape(x, [batch, groups, channels // groups, *rest])
        return reshape(permute_dims(grouped, [0, 2, 1, 3, 4]), dims(x))

    return channels_first(x, data_format, shuffle)


OTHER_RULES = {"depthwise_conv2d": conv2d, "depthwise_conv2d_transpose": conv2d_transpose}
