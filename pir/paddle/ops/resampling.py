"""Padding and resizing."""

from pir.dialects.tensor import windows
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import along, expand_dims
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, arange, dim
from pir.errors import ProgramError, UnsupportedError, listing
from pir.ir import Value
from pir.ir.dtypes import FLOAT32, INT64
from pir.paddle.ops.images import channels_first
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
    x: Value, axis: int, size: Size, factor: float, method: str, corners: bool, mode: int
) -> Value:
    """Resample one axis. Positions are float32, as Paddle's are, so that they round alike."""
    builder, real = x.builder, FLOAT32
    old, new = (astype(builder.value(n), real) for n in (dim(x, axis), size))
    step = builder.constant(1 / factor, real) if factor > 0 else old / new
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
    out_h: int = 0,
    out_w: int = 0,
    scale: Numbers = (),
    interp_method: str,
    align_corners: bool = True,
    align_mode: int = 1,
) -> Value:
    given = out_size if size_tensor is None else size_tensor
    factors = list(scale) if scale_tensor is None else entries(scale_tensor)
    if any(isinstance(factor, Value) for factor in factors):
        raise UnsupportedError("expected a scale that is fixed; give the size instead")
    factors = (factors * 2)[:2] if factors and given is None else [0, 0]

    def resize(x: Value) -> Value:
        sizes = [out_h, out_w] if given is None else entries(given)
        for axis, size, factor in zip((2, 3), sizes, factors, strict=True):
            size = dim(x, axis) * factor if factor > 0 else size
            size = astype(size, INT64) if isinstance(size, Value) else int(size)
            x = _resize(x, axis, size, factor, interp_method, align_corners, align_mode)
        return x

    return channels_first(x, data_format, resize)


OTHER_RULES = {"nearest_interp": _interpolate, "bilinear_interp": _interpolate}
