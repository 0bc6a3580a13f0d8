"""Layers of neural networks. Images have the axes NCHW: batch, channel, height and width."""

from typing import Any

from pir.dialects.tensor import images, special
from pir.dialects.tensor.promotion import widen
from pir.errors import InputError
from pir.ir.types import Shape
from pir.numpy import astype, ones
from pir.numpy._arguments import (
    axes_argument,
    floating,
    integer,
    items,
    not_complex,
    of_rank,
    option,
    promoted,
    same_size,
    shape_argument,
)
from pir.numpy._eager import traceable
from pir.tracing.tracer import Tracer, lift, on_values, value_of, wrap

__all__ = [
    "avg_pool2d",
    "conv2d",
    "gelu",
    "layer_norm",
    "max_pool2d",
    "pixel_shuffle",
    "pixel_unshuffle",
    "relu",
]


@traceable
def relu(x: Any, /) -> Tracer:
    """`maximum(x, 0)`, with the derivative 0 at 0."""
    return on_values(special.relu, x)


@traceable
def gelu(x: Any, /, approximate: bool | str = False) -> Tracer:
    """`x` times the normal distribution function; with `approximate`, its form in `tanh`."""
    is_rough = option(approximate, "approximate", [False, True, "none", "tanh"]) in (True, "tanh")
    return wrap(special.gelu(floating(x).value, is_rough))


@traceable
def layer_norm(
    x: Any, /, weight: Any = None, bias: Any = None, *, axis: Any = -1, eps: Any = 1e-5
) -> Any:
    """`x` with mean 0 and variance 1 over `axis`, times `weight`, plus `bias`."""
    x = floating(not_complex(x, "the input"))
    epsilon = astype(eps, widen(x.value).dtype).value
    result = wrap(special.standardize(x.value, axes_argument(axis, x.ndim), epsilon))
    result = result if weight is None else result * weight
    return result if bias is None else result + bias


def _pair(given: Any, role: str) -> Shape:
    numbers = [integer(n, role) for n in items(given)]
    if len(numbers) not in (1, 2) or min(numbers) < 1:
        raise InputError(f"expected {role} as one or two positive integers, found {given!r}")
    return numbers[0], numbers[-1]


def _padding(given: Any, x: Tracer, spans: Shape, stride: Shape) -> images.Padding:
    images.check_images(x.value)
    if not isinstance(given, str):
        sides = [shape_argument(side) for side in items(given)]
        if len(sides) not in (1, 2) or any(len(side) not in (1, 2) for side in sides):
            raise InputError(f"expected padding for the height and the width, found {given!r}")
        return [(side[0], side[-1]) for side in (sides[0], sides[-1])]
    if option(given.lower(), "padding", ["valid", "same"]) == "valid":
        return (0, 0), (0, 0)
    return images.same_padding(x.value, spans, stride)


@traceable
def conv2d(
    x: Any,
    weight: Any,
    /,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    """The cross-correlation of images with a `weight` of shape [out, in / groups, height, width].

    `padding` is a number, one for each of height and width, ((top, bottom), (left, right)),
    "valid", or "same", which gives `ceil(size / stride)` and puts an odd pixel at the end.
    """
    x, weight = promoted(lift(x), of_rank(weight, 4))
    stride, dilation = _pair(stride, "the stride"), _pair(dilation, "the dilation")
    spans = tuple((k - 1) * d + 1 for k, d in zip(weight.value.shape[2:], dilation, strict=True))
    sides, groups = _padding(padding, x, spans, stride), integer(groups, "groups")
    result = wrap(images.conv2d(x.value, weight.value, stride, sides, dilation, groups))
    if bias is None:
        return result
    bias = of_rank(bias, 1)
    return result + bias.reshape(same_size(bias.shape[0], weight.shape[0], "bias and weight"), 1, 1)


def _geometry(x: Tracer, kernel_size: Any, stride: Any, padding: Any) -> tuple[Shape, Shape, Any]:
    window = _pair(kernel_size, "the kernel size")
    steps = window if stride is None else _pair(stride, "the stride")
    return window, steps, _padding(padding, x, window, steps)


@traceable
def max_pool2d(x: Any, /, kernel_size: Any, stride: Any = None, padding: Any = 0) -> Tracer:
    """The largest element of each window. `stride` is the window's size unless it is given."""
    x = lift(not_complex(x, "the input"))
    return wrap(images.max_pool2d(x.value, *_geometry(x, kernel_size, stride, padding)))


@traceable
def avg_pool2d(
    x: Any,
    /,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    *,
    count_include_pad: bool = True,
) -> Any:
    """The mean of each window. Padding counts as zeros, unless `count_include_pad` is false."""
    x = floating(x)
    window, steps, sides = _geometry(x, kernel_size, stride, padding)

    def totals(of: Tracer) -> Tracer:
        return wrap(images.sum_pool2d(widen(of.value), window, steps, sides))

    if count_include_pad:
        return astype(totals(x) / (window[0] * window[1]), x.dtype)
    return astype(totals(x) / totals(ones((1, 1, *x.shape[2:]), x.dtype)), x.dtype)


@traceable
def pixel_shuffle(x: Any, /, factor: int, data_format: str = "NCHW") -> Tracer:
    """Images `factor` times as high and as wide, with their new pixels taken from the channels."""
    return wrap(images.pixel_shuffle(value_of(x), integer(factor, "the factor"), data_format))


@traceable
def pixel_unshuffle(x: Any, /, factor: int, data_format: str = "NCHW") -> Tracer:
    """The inverse of `pixel_shuffle`."""
    return wrap(images.pixel_unshuffle(value_of(x), integer(factor, "the factor"), data_format))
