"""Padding and resizing."""

from functools import reduce
from operator import or_
from typing import Any

from pir.dialects.tensor import windows
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import along, expand_dims
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, arange, at_least_zero, dim
from pir.errors import ProgramError, ShapeError, listing
from pir.ir import Value
from pir.ir.dtypes import FLOAT32, INT64
from pir.paddle.ops.operands import Integers, MaybeTensor, MaybeVec, Scalar, Tensor, entries
from pir.paddle.ops.rules import Ints, Numbers


def pad(x: Tensor, pad_value: Scalar, *, paddings: Ints) -> Value:
    return windows.pad(x, list(zip(paddings[::2], paddings[1::2], strict=True)), pad_value)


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
        for axis, (before, after) in enumerate(widths, first):  # a negative width crops
            if not all(isinstance(n, int) and n >= 0 for n in (before, after)):
                x = x[
                    along(axis, slice(at_least_zero(-before), dim(x, axis) - at_least_zero(-after)))
                ]
        widths = [(at_least_zero(before), at_least_zero(after)) for before, after in widths]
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


def _resize(
    x: Value, axis: int, size: Size, factor: Any, method: str, corners: bool, mode: int
) -> Value:
    """Resample one axis. Positions are float32, as Paddle's are, so that they round alike.

    `factor` is the scale that was asked for, or 0.
    """
    builder, real = x.builder, FLOAT32
    old, new = (astype(builder.value(n), real) for n in (dim(x, axis), size))
    factor = astype(builder.value(factor), real)
    step = where(factor > 0, 1 / factor, old / new)
    step = where(new > 1, (old - 1) / (new - 1) if corners else step, 0)
    i, last = astype(arange(builder, size), real), dim(x, axis) - 1

    def at(position: Value) -> Value:
        return x[along(axis, apply("minimum", astype(position, INT64), last))]

    if method == "nearest":
        return at(i * step + 0.5 * corners)
    position = i * step if corners or mode else apply("maximum", (i + 0.5) * step - 0.5, 0)
    weight = astype(expand_dims(position % 1, *range(1, x.ndim - axis)), x.dtype)
    return at(position) * (1 - weight) + at(position + 1) * weight


def _interpolate(
    x: Tensor,
    out_size: MaybeTensor,
    size_tensor: MaybeVec,
    scale_tensor: MaybeTensor,
    *,
    data_format: str = "NCHW",
    out_d: int = 0,
    out_h: int = 0,
    out_w: int = 0,
    scale: Numbers = (),
    interp_method: str,
    align_corners: bool = True,
    align_mode: int = 1,
) -> Value:
    """Resamples the axes other than the batch and the channels, of which there are one to three."""
    if not 3 <= x.ndim <= 5:
        raise ShapeError(f"expected a tensor of rank 3 to 5, found {x.type}")
    rank, given = x.ndim - 2, out_size if size_tensor is None else size_tensor
    axes = range(2, x.ndim) if data_format.startswith("NC") else range(1, x.ndim - 1)
    old = [dim(x, axis) for axis in axes]
    factors = list(scale) if scale_tensor is None else entries(scale_tensor)
    factors = (factors * rank)[:rank] if factors and given is None else [0] * rank
    asked = [out_d, out_h, out_w][-rank:] if given is None else entries(given)
    sizes = [_scaled(*each) for each in zip(old, factors, asked, strict=True)]
    # A scale that leaves every size as it was moves nothing.
    changes = reduce(or_, (m != n for m, n in zip(old, sizes, strict=True)))
    for axis, size, factor in zip(axes, sizes, factors, strict=True):
        x = _resize(x, axis, size, factor * changes, interp_method, align_corners, align_mode)
    return x


def _scaled(old: Size, factor: Any, asked: Any) -> Size:
    size = old * factor if isinstance(factor, Value) or factor > 0 else asked
    return astype(size, INT64) if isinstance(size, Value) else int(size)


OTHER_RULES = {
    f"{method}_interp": _interpolate for method in ("nearest", "linear", "bilinear", "trilinear")
}
