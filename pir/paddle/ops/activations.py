"""Activation functions. At a kink each has the derivative that Paddle gives it."""

from pir.dialects.tensor import special
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import expand_dims
from pir.dialects.tensor.shapes import apply, full_like
from pir.errors import UnsupportedError
from pir.ir import Value
from pir.ir.attributes import normal_axis
from pir.paddle.ops.operands import MaybeTensor, Scalar, Tensor


def relu(x: Tensor) -> Value:
    return special.relu(x)


def hardtanh(x: Tensor, *, t_min: float = 0, t_max: float = 24) -> Value:
    return where(x <= t_min, t_min, where(x >= t_max, t_max, x))


def relu6(x: Tensor) -> Value:
    return hardtanh(x, t_min=0, t_max=6)


def hardsigmoid(x: Tensor, *, slope: float = 0.2, offset: float = 0.5) -> Value:
    return hardtanh(x * slope + offset, t_min=0, t_max=1)


def hardswish(x: Tensor) -> Value:
    return x * relu6(x + 3) / 6


def leaky_relu(x: Tensor, *, negative_slope: float = 0.02) -> Value:
    return where(x < 0, x * negative_slope, x)


def prelu(x: Tensor, alpha: Tensor, *, data_format: str = "NCHW", mode: str = "all") -> Value:
    if mode == "channel" and data_format.startswith("NC"):
        alpha = expand_dims(alpha, *range(1, x.ndim - 1))
    return where(x > 0, x, x * (alpha if x.ndim else apply("sum", alpha)))


def thresholded_relu(x: Tensor, *, threshold: float = 1, value: float = 0) -> Value:
    return where(x > threshold, x, value)


def elu(x: Tensor, *, alpha: float = 1) -> Value:
    return where(x > 0, x, alpha * apply("expm1", x))


def celu(x: Tensor, *, alpha: float = 1) -> Value:
    return where(x > 0, x, alpha * apply("expm1", x / alpha))


def selu(x: Tensor, *, scale: float, alpha: float) -> Value:
    return scale * elu(x, alpha=alpha)


def gelu(x: Tensor, *, approximate: bool = False) -> Value:
    return special.gelu(x, approximate)


def sigmoid(x: Tensor) -> Value:
    return apply("expit", x)


def silu(x: Tensor) -> Value:
    return x * sigmoid(x)


def logsigmoid(x: Tensor) -> Value:
    return -apply("logaddexp", -x, 0)


def softplus(x: Tensor, *, beta: float = 1, threshold: float = 20) -> Value:
    return where(x * beta > threshold, x, apply("logaddexp", x * beta, 0) / beta)


def mish(x: Tensor, *, lambda_: float = 20) -> Value:
    return x * apply("tanh", softplus(x, threshold=lambda_))


def softsign(x: Tensor) -> Value:
    return x / (1 + abs(x))


def stanh(x: Tensor, *, scale_a: float, scale_b: float) -> Value:
    return scale_b * apply("tanh", scale_a * x)


def tanh_shrink(x: Tensor) -> Value:
    return x - apply("tanh", x)


def hardshrink(x: Tensor, *, threshold: float = 0.5) -> Value:
    return where(abs(x) < threshold, 0, x)


def softshrink(x: Tensor, *, threshold: float = 0.5) -> Value:
    return x - where(x < -threshold, -threshold, where(x > threshold, threshold, x))


def softmax(x: Tensor, *, axis: int = -1) -> Value:
    return special.softmax(x, [normal_axis(axis, x.ndim)] if x.ndim else [])


def log_softmax(x: Tensor, *, axis: int = -1) -> Value:
    return special.log_softmax(x, [normal_axis(axis, x.ndim)] if x.ndim else [])


def dropout(
    x: Tensor, seed: MaybeTensor, p: Scalar, *, is_test: bool = False, mode: str
) -> tuple[Value, Value]:
    """Evaluation only, because pir cannot draw the random numbers that Paddle would."""
    if not is_test and not isinstance(p, Value) and p == 1:
        return full_like(x, 0), full_like(x, 0, "uint8")
    if not is_test and (isinstance(p, Value) or p != 0):
        raise UnsupportedError("it is random in training; call `eval()` on the layer to export it")
    return x if mode == "upscale_in_train" else x * (1 - p), full_like(x, 1, "uint8")


OTHER_RULES = {"swish": silu}
