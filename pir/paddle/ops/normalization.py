"""Normalisation layers."""

from collections.abc import Sequence

from pir.dialects.tensor.layout import moveaxis
from pir.dialects.tensor.promotion import astype, widen
from pir.dialects.tensor.reductions import mean
from pir.dialects.tensor.shapes import Size, apply, dims, reshape
from pir.dialects.tensor.special import standardize
from pir.ir import Value
from pir.ir.attributes import normal_axis
from pir.paddle.ops.operands import MaybeTensor, Tensor
from pir.paddle.ops.rules import Rule


def _moments(x: Value, axes: Sequence[int]) -> tuple[Value, Value]:
    wide = widen(x)
    centred = wide - mean(wide, axes, keepdims=True)
    return mean(wide, axes), mean(centred * centred, axes)


def _affine(y: Value, scale: Value | None, bias: Value | None, sizes: Sequence[Size]) -> Value:
    """`y * scale + bias`, with those two laid out in these sizes."""
    if scale is not None:
        y = y * reshape(astype(scale, y.dtype), sizes)
    return y if bias is None else y + reshape(astype(bias, y.dtype), sizes)


def _per_channel(x: Value, axis: int = 1) -> list[Size]:
    return [dims(x)[axis], *[1] * (x.ndim - axis - 1)]


def _channel_axis(x: Value, data_format: str) -> int:
    return normal_axis(1 if data_format.startswith("NC") else -1, x.ndim)


def layer_norm(
    x: Tensor,
    scale: MaybeTensor,
    bias: MaybeTensor,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> tuple[Value, Value, Value]:
    axes = range(normal_axis(begin_norm_axis, x.ndim), x.ndim)
    y = _affine(standardize(x, axes, epsilon), scale, bias, dims(x)[axes.start :])
    return y, *_moments(x, axes)


def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: MaybeTensor,
    bias: MaybeTensor,
    *,
    is_test: bool,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> tuple[Value | None, ...]:
    """The result, the new running statistics, and the mean and inverse deviation that it used."""
    axis = _channel_axis(x, data_format)
    centre, spread = mean, variance
    if not (use_global_stats or (is_test and not trainable_statistics)):
        centre, spread = _moments(x, [a for a in range(x.ndim) if a != axis])
        mean = momentum * mean + (1 - momentum) * centre
        variance = momentum * variance + (1 - momentum) * spread
    inverse, sizes = 1 / apply("sqrt", spread + epsilon), _per_channel(x, axis)
    factor = inverse if scale is None else inverse * scale
    y = _affine(x - reshape(centre, sizes), factor, bias, sizes)
    return astype(y, x.dtype), mean, variance, centre, inverse, None


def instance_norm(
    x: Tensor, scale: MaybeTensor, bias: MaybeTensor, *, epsilon: float = 1e-5
) -> tuple[Value, None, None]:
    y = standardize(x, range(2, x.ndim), epsilon)
    return _affine(y, scale, bias, _per_channel(x)), None, None


def group_norm(
    x: Tensor,
    scale: MaybeTensor,
    bias: MaybeTensor,
    *,
    epsilon: float = 1e-5,
    groups: int,
    data_format: str = "NCHW",
) -> tuple[Value, Value, Value]:
    axis = _channel_axis(x, data_format)
    x = moveaxis(x, axis, 1)
    batch, channels, *rest = sizes = dims(x)
    grouped, axes = reshape(x, [batch, groups, channels // groups, *rest]), range(2, x.ndim + 1)
    y = _affine(reshape(standardize(grouped, axes, epsilon), sizes), scale, bias, _per_channel(x))
    return moveaxis(y, 1, axis), *_moments(grouped, axes)


OTHER_RULES = {"pd_op.batch_norm_": Rule.of(batch_norm, writes={1: 1, 2: 2})}
