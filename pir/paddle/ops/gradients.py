"""The `*_grad` ops of Paddle's backward programs.

Most are the derivative that pir finds for the rule of their forward op, and need only a line that
names their operands. Those that are not given the forward op's operands are written out.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve

from pir.autodiff import pullback
from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.images import pixel_shuffle, pixel_unshuffle
from pir.dialects.tensor.layout import expand_dims, permute_dims, stack
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, arange, dim, dims, full_like, reshape, unbroadcast
from pir.ir import Value
from pir.ir.attributes import normal_axes, normal_axis
from pir.paddle.ops.operands import OperandKind, OperandSpec, Tensor, Unread, Vec, poison
from pir.paddle.ops.rules import Ints, Rule, leaves, map_leaves

_UNREAD = OperandSpec(tuple(OperandKind))
_COTANGENT = OperandSpec((OperandKind.TENSOR,))

_SIGNATURES = {
    "add subtract multiply maximum minimum elementwise_pow fmax fmin": "x y dout -> x y",
    "atan2 remainder heaviside copysign matmul bmm mv dot": "x y dout -> x y",
    "divide dist": "x y _ dout -> x y",
    "abs log log1p log2 log10 square pow sin cos tan asin acos atan sinh cosh": "x dout -> x",
    "asinh acosh atanh erf lgamma gelu leaky_relu celu softplus softsign mish": "x dout -> x",
    "swish hardswish hardtanh hardshrink softshrink tanh_shrink logsigmoid": "x dout -> x",
    "stanh thresholded_relu logit mean_all squared_l2_norm": "x dout -> x",
    "silu elu amax amin logsumexp p_norm cumprod": "x _ dout -> x",
    "diag diagonal trace repeat_interleave": "x dout -> x",
    "sum mean cumsum": "x dout axis -> x",
    "max min prod frobenius_norm": "x _ dout axis -> x",
    "clip": "x dout low high -> x",
    "where": "condition x y dout -> x y",
    "masked_fill": "x mask value dout -> x value",
    "masked_select": "x mask dout -> x",
    "argsort": "_ x dout -> x",
    "topk": "x _ dout k -> x",
    "lerp": "x y weight _ dout -> x y",
    "einsum": "x _ dout -> x",
    "addmm": "input x y dout -> input x y",
    "linear_v2": "x weight bias dout -> x weight bias",
    "prelu": "x alpha dout -> x alpha",
    "concat": "x dout axis -> x",
    "stack": "x dout -> x",
    "expand": "x dout shape -> x",
    "tile": "x dout repeat_times -> x",
    "roll": "x dout shifts -> x",
    "tril triu channel_shuffle": "x=dout -> x",
    "slice": "x dout starts ends -> x",
    "strided_slice": "x dout starts ends strides -> x",
    "set_value_with_tensor": "values x=dout starts ends steps -> x values",
    "gather": "x index dout axis -> x",
    "gather_nd index_select index_sample": "x index dout -> x",
    "take_along_axis": "x indices dout -> x",
    "put_along_axis": "x indices values _ dout -> x values",
    "scatter scatter_nd_add": "index updates x=dout -> x updates",
    "index_add": "index add_value x=dout -> x add_value",
    "index_put": "x indices value dout -> x value",
    "embedding": "x weight dout -> weight",
    "conv2d depthwise_conv2d": "x filter dout -> x filter",
    "conv2d_transpose depthwise_conv2d_transpose": "x filter dout output_size -> x filter",
    "pool2d": "x _ dout kernel_size -> x",
    "max_pool2d_with_index": "x _ dout -> x",
    "nearest_interp linear_interp": "x out_size size_tensor scale_tensor dout -> x",
    "bilinear_interp trilinear_interp": "x out_size size_tensor scale_tensor dout -> x",
    "pad": "x dout pad_value -> x",
    "pad3d": "x dout paddings -> x",
    "layer_norm": "x scale bias _ _ dout -> x scale bias",
    "instance_norm": "x scale bias _ _ dout -> x scale bias",
    "group_norm": "x scale bias _ _ _ dout -> x scale bias",
    "batch_norm": "x scale bias mean variance _ _ _ dout -> x scale bias",
    "bce_loss kldiv_loss": "x label dout -> x",
    "nll_loss": "x label weight _ dout -> x",
    "sigmoid_cross_entropy_with_logits": "x label pos_weight dout -> x",
}
"""The operands of each gradient op, and whose cotangents it gives, by the forward rule's names.

`dout` is the cotangent of the first result, and `_` is not needed. `x=dout` says that the op is
linear in `x`, which has the shape of `dout`.
"""


def derive(forward: Mapping[str, Rule]) -> dict[str, Rule]:
    """The rules for the gradient ops in `_SIGNATURES`, given those for their forward ops."""
    return {
        f"pd_op.{name}_grad": _gradient_rule(forward[f"pd_op.{name}"], signature)
        for names, signature in _SIGNATURES.items()
        for name in names.split()
    }


def _gradient_rule(forward: Rule, signature: str) -> Rule:
    operands, wanted = (side.split() for side in signature.split("->"))

    def build(*given: Any, **keywords: Any) -> tuple[Any, ...]:
        named = {n: x for names, x in zip(operands, given, strict=True) for n in names.split("=")}
        primals, dout = [named[n] for n in wanted], named["dout"]

        def function(*values: Value) -> Any:
            rest = iter(values)
            now = named | dict(zip(wanted, map_leaves(lambda _: next(rest), primals), strict=True))
            results = forward.build(*(now[n] for n in forward.operands), **keywords)
            return astype(results[0] if isinstance(results, tuple) else results, dout.dtype)

        cotangents = iter(pullback(function, leaves(primals), dout))
        return tuple(map_leaves(lambda _: next(cotangents), primals))

    specs = {
        f"{n}{i}" if n == "_" else n: _UNREAD if n == "_" else forward.operands.get(n, _COTANGENT)
        for i, n in enumerate(operands)
    }
    return evolve(forward, build=build, operands=specs)


_BY_RESULT: dict[str, Callable[[Value], Value]] = {
    "tanh": lambda y: 1 - y * y,
    "sigmoid": lambda y: y * (1 - y),
    "exp": lambda y: y,
    "expm1": lambda y: y + 1,
    "sqrt": lambda y: 0.5 / y,
    "rsqrt": lambda y: -0.5 * y * y * y,
    "reciprocal": lambda y: -y * y,
    "erfinv": lambda y: math.sqrt(math.pi) / 2 * apply("exp", y * y),
    "relu": lambda y: astype(y > 0, y.dtype),
    "relu6": lambda y: astype((y > 0) & (y < 6), y.dtype),
}
"""The derivatives of ops whose gradient op is given only their result."""


def _by_result(derivative: Callable[[Value], Value]) -> Callable[..., Value]:
    def rule(out: Tensor, dout: Tensor) -> Value:
        return scale(dout, derivative(out))

    return rule


def _zero_grad(dout: Tensor) -> Value:
    return full_like(dout, 0)


def hardsigmoid_grad(out: Tensor, dout: Tensor, *, slope: float) -> Value:
    return where((out > 0) & (out < 1), dout * slope, 0)


def selu_grad(out: Tensor, dout: Tensor, *, scale: float, alpha: float) -> Value:
    return dout * where(out > 0, scale, out + scale * alpha)


def _total(x: Value, axis: int) -> Value:
    return apply("sum", x, axis=axis, keepdims=True) if x.ndim else x


def softmax_grad(out: Tensor, dout: Tensor, *, axis: int = -1) -> Value:
    return out * (dout - _total(out * dout, axis))


def log_softmax_grad(out: Tensor, dout: Tensor, *, axis: int = -1) -> Value:
    return dout - apply("exp", out) * _total(dout, axis)


def cross_entropy_with_softmax_grad(
    label: Tensor,
    softmax: Tensor,
    dloss: Tensor,
    *,
    soft_label: bool = False,
    use_softmax: bool = True,
    ignore_index: int = -100,
    axis: int = -1,
) -> Value:
    if not soft_label:
        label = label if label.ndim == softmax.ndim else expand_dims(label, axis)
        axis = normal_axis(axis, softmax.ndim)
        classes = arange(label.builder, dim(softmax, axis))
        is_class = label == expand_dims(classes, *range(1, softmax.ndim - axis))
        label = astype(is_class & (label != ignore_index), softmax.dtype)
    return dloss * (
        softmax * _total(label, axis) - label if use_softmax else -scale(label, 1 / softmax)
    )


def huber_loss_grad(residual: Tensor, dout: Tensor, *, delta: float) -> tuple[Value, Value]:
    by_label = dout * apply("minimum", apply("maximum", residual, -delta), delta)
    return -by_label, by_label


def reshape_grad(x: Tensor, dout: Tensor) -> Value:
    return reshape(dout, dims(x))


def squeeze_grad(x: Tensor, dout: Tensor, axis: Unread) -> Value:
    return reshape(dout, dims(x))


def transpose_grad(dout: Tensor, *, perm: Ints) -> Value:
    return permute_dims(dout, [normal_axes(perm, dout.ndim).index(a) for a in range(dout.ndim)])


def pixel_shuffle_grad(dout: Tensor, *, upscale_factor: int, data_format: str = "NCHW") -> Value:
    return pixel_unshuffle(dout, upscale_factor, data_format)


def pixel_unshuffle_grad(
    dout: Tensor, *, downscale_factor: int, data_format: str = "NCHW"
) -> Value:
    return pixel_shuffle(dout, downscale_factor, data_format)


def expand_as_grad(x: Tensor, dout: Tensor) -> Value:
    return unbroadcast(dout, x)


def unstack_grad(dout: Vec, *, axis: int = 0) -> Value:
    return stack(dout, axis)


def meshgrid_grad(x: Vec, dout: Vec) -> list[Value]:
    return [
        reshape(apply("sum", g, axis=tuple(a for a in range(g.ndim) if a != axis)), dims(line))
        for axis, (line, g) in enumerate(zip(x, dout, strict=True))
    ]


def set_value_grad(dout: Tensor) -> Value:
    """Paddle does not say where the write was. That is an error only if the result is needed."""
    message = "Paddle's gradient of this write is wrong; differentiate the forward program with pir"
    return poison(dout, message, dout.type)


OTHER_RULES = {
    **{f"{name}_grad": _by_result(derivative) for name, derivative in _BY_RESULT.items()},
    **{f"{name}_grad": _zero_grad for name in ("floor", "ceil", "round", "trunc")},
    "flatten_grad": reshape_grad,
    "unsqueeze_grad": squeeze_grad,
}
