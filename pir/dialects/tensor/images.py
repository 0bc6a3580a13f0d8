"""Convolution, pooling and pixel shuffles, on batches of images."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

from attrs import evolve

from pir.dialects.tensor.families import index_map, on_last_axes
from pir.dialects.tensor.layout import permute_dims
from pir.dialects.tensor.shapes import Size, apply, at_least_zero, dims, product, reshape
from pir.dialects.tensor.windows import pad, windows
from pir.errors import ProgramError, ShapeError
from pir.ir import Operation, Value, attributes
from pir.ir.core import Field
from pir.ir.dtypes import limits
from pir.ir.types import DYNAMIC, TensorType, Type

Padding: TypeAlias = Sequence[Sequence[Size]]
"""((top, bottom), (left, right))."""

CHANNELS = "expected a number of channels that {} (the factor {}, squared) divides, found {}"


def check_images(x: Value, data_format: str = "NCHW") -> None:
    if data_format not in ("NCHW", "NHWC"):
        raise ProgramError(f"expected the data format 'NCHW' or 'NHWC', found {data_format!r}")
    if x.ndim != 4:
        raise ShapeError(f"expected images of rank 4, as {data_format}, found {x.type}")


def same_padding(x: Value, spans: Sequence[int], stride: Sequence[int]) -> list[tuple[Size, Size]]:
    """The padding that leaves room for `ceil(size / stride)` windows. An odd pixel goes last."""
    triples = zip(dims(x)[2:], spans, stride, strict=True)
    totals = [at_least_zero(k - 1 - ((n - 1) % step if step != 1 else 0)) for n, k, step in triples]
    return [(total // 2, total - total // 2) for total in totals]


def _check_filters(x: Value, filters: Value, groups: int) -> None:
    if filters.ndim != 4 or DYNAMIC in filters.shape[2:]:
        raise ShapeError(
            f"expected filters as [out, in / groups, height, width], with a known height and "
            f"width, found {filters.type}"
        )
    outputs, inputs = filters.shape[:2]
    if groups < 1 or (outputs != DYNAMIC and outputs % groups):
        raise ShapeError(f"expected groups that divide the {outputs} filters, found {groups}")
    if DYNAMIC not in (x.shape[1], inputs) and x.shape[1] != inputs * groups:
        raise ShapeError(
            f"expected {inputs * groups} channels, for filters of {inputs} with groups={groups}, "
            f"found {x.shape[1]}"
        )


def conv2d(
    x: Value,
    filters: Value,
    stride: Sequence[int] = (1, 1),
    padding: Padding = ((0, 0), (0, 0)),
    dilation: Sequence[int] = (1, 1),
    groups: int = 1,
) -> Value:
    """The cross-correlation of NCHW images with OIHW filters."""
    check_images(x)
    _check_filters(x, filters, groups)
    window = filters.shape[2:]
    patches = pad(x, padding)
    if (*window, *stride, *dilation) != (1,) * 6:
        patches = windows(patches, window, stride, dilation)
    batch, *_, height, width = dims(patches)
    outputs, inputs = dims(filters)[:2]
    if filters.shape[:2] == (groups, 1) and x.shape[1] == groups and patches.ndim == 6:
        # A depthwise convolution does too little work to repay the copy that a product needs.
        return apply("sum", patches * filters[:, 0, :, :, None, None], axis=(2, 3))
    depth = product([inputs, *window])
    columns = reshape(patches, [batch, groups, depth, product([height, width])])
    rows = reshape(filters, [groups, outputs // groups, depth])
    return reshape(rows @ columns, [batch, outputs, height, width])


def _pool(
    name: str, x: Value, window: Sequence[int], stride: Sequence[int], padding: Padding
) -> Value:
    check_images(x)
    padded = pad(x, padding, limits(x.dtype)[0] if name == "max" else 0)
    return apply(name, windows(padded, window, stride, (1, 1)), axis=(2, 3))


max_pool2d = partial(_pool, "max")
sum_pool2d = partial(_pool, "sum")


def _factor(given: Any, op: Operation) -> int:
    factor = attributes.integer(given, op)
    if factor < 1:
        raise ShapeError(f"expected a factor of at least 1, found {factor}")
    return factor


def check_channels(channels: int, factor: int) -> None:
    if channels != DYNAMIC and channels % factor**2:
        raise ShapeError(CHANNELS.format(factor**2, factor, channels))


def shuffle_steps(sizes: Sequence[Any], factor: int, data_format: str) -> tuple[list[Any], ...]:
    """A pixel shuffle is a reshape, a permutation and a reshape: these are their arguments."""
    if data_format == "NCHW":
        n, c, h, w = sizes
        c = c // factor**2
        return [n, c, factor, factor, h, w], [0, 1, 4, 2, 5, 3], [n, c, h * factor, w * factor]
    n, h, w, c = sizes
    c = c // factor**2
    return [n, h, w, c, factor, factor], [0, 1, 4, 2, 5, 3], [n, h * factor, w * factor, c]


@index_map(
    "tensor.pixel_shuffle",
    attributes={"factor": Field(_factor), "data_format": Field(attributes.string, "NCHW")},
    dimensions=lambda op: evolve(on_last_axes(op, 3), fixed_rank=[0]),
    vjp=lambda op, g: [pixel_unshuffle(g, **op.attributes)],
)
def PIXEL_SHUFFLE(op: Operation) -> Sequence[Type]:
    """Images `factor` times as high and as wide, with their new pixels taken from the channels.

    For a factor `r`, channel `c*r*r + i*r + j` goes to row `i` and column `j` of each block of
    channel `c`. `data_format` is "NCHW" or "NHWC".
    """
    (x,), factor, data_format = op.operands, op.attributes["factor"], op.attributes["data_format"]
    check_images(x, data_format)
    check_channels(x.shape[data_format.index("C")], factor)
    *_, shape = shuffle_steps(x.shape, factor, data_format)
    return [TensorType(tuple(max(n, DYNAMIC) for n in shape), x.dtype)]


def pixel_shuffle(x: Value, factor: int, data_format: str = "NCHW") -> Value:
    return apply("pixel_shuffle", x, factor=factor, data_format=data_format)


def pixel_unshuffle(x: Value, factor: int, data_format: str = "NCHW") -> Value:
    """The inverse of `pixel_shuffle`, and so its adjoint."""
    check_images(x, data_format)
    found = [x.shape[data_format.index(letter)] for letter in "HW"]
    if factor < 1 or any(n != DYNAMIC and n % factor for n in found):
        raise ShapeError(
            f"expected a factor that divides the height and width {found}, found {factor}"
        )
    sizes = [
        n // factor if letter in "HW" else n * factor**2 if letter == "C" else n
        for n, letter in zip(dims(x), data_format, strict=True)
    ]
    split, order, _ = shuffle_steps(sizes, factor, data_format)
    blocks = reshape(x, [split[axis] for axis in order])
    return reshape(permute_dims(blocks, [order.index(axis) for axis in range(6)]), sizes)
