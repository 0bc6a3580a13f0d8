"""Elementwise arithmetic."""

from collections.abc import Callable

from pir.dialects.tensor import elementwise
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, dims, may_equal
from pir.ir import Value
from pir.ir.dtypes import FLOAT32, FLOAT64
from pir.ir.types import TensorType
from pir.paddle.ops.creation import scalar
from pir.paddle.ops.operands import Scalar, Tensor, Vec
from pir.paddle.ops.rules import Site

_UNARY = """
    abs sign sqrt exp expm1 log log1p log2 log10 floor ceil trunc erf erfinv lgamma
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
    isnan isinf isfinite logical_not bitwise_not
"""
_BINARY = """
    add subtract multiply floor_divide remainder elementwise_pow maximum minimum atan2 copysign
    nextafter equal not_equal less_than less_equal greater_than greater_equal
    logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor
"""
_RENAMED = {
    "bitwise_not": "bitwise_invert",
    "lgamma": "gammaln",
    "less_than": "less",
    "greater_than": "greater",
    "elementwise_pow": "pow",
}
"""The ops above are pir's own. These have another name in pir."""


def _as_printed(y: Value, site: Site) -> Value:
    """Where dtypes are mixed, Paddle's promotion is not NumPy's, and the printed type tells it."""
    hint = site.hints[0]
    return astype(y, hint.dtype) if isinstance(hint, TensorType) else y


def _unary(name: str) -> Callable[..., Value]:
    def rule(x: Tensor, *, site: Site) -> Value:
        y = apply(name, x)
        if y.dtype.kind == "f" != x.dtype.kind:  # Paddle's printed type may be the integer's
            return astype(y, FLOAT64 if _as_printed(y, site).dtype == FLOAT64 else FLOAT32)
        return y

    return rule


def _binary(name: str) -> Callable[..., Value]:
    def rule(x: Tensor, y: Tensor, *, site: Site) -> Value:
        result = apply(name, x, y)
        is_plain = x.dtype == y.dtype == result.dtype or result.dtype.kind == "b"
        return result if is_plain else _as_printed(result, site)

    return rule


def divide(x: Tensor, y: Tensor, *, site: Site) -> Value:
    """Where the printed result is an integer, it is truncated."""
    return x / y if x.dtype == y.dtype and x.dtype.kind == "f" else _as_printed(x / y, site)


def scale(x: Tensor, scale: Scalar, *, bias: float = 0, bias_after_scale: bool = True) -> Value:
    """The factor and the bias first become numbers of the operand's dtype."""

    def shifted(y: Value) -> Value:
        return y + scalar(x.builder, bias, x.dtype) if bias else y

    def scaled(y: Value) -> Value:
        is_one = not isinstance(scale, Value) and scale == 1
        return y if is_one else y * scalar(x.builder, scale, x.dtype)

    return shifted(scaled(x)) if bias_after_scale else scaled(shifted(x))


def increment(x: Tensor, *, value: float = 1) -> Value:
    return x + scalar(x.builder, value, x.dtype)


def add_n(x: Vec) -> Value:
    return sum(x[1:], x[0])


def _pow(x: Tensor, *, y: float = 1) -> Value:
    return x ** scalar(x.builder, y, x.dtype)


def square(x: Tensor) -> Value:
    return x * x


def reciprocal(x: Tensor) -> Value:
    return 1 / x


def rsqrt(x: Tensor) -> Value:
    return 1 / apply("sqrt", x)


def _round(x: Tensor, *, decimals: int = 0) -> Value:
    if x.dtype.kind != "f":
        return x
    return apply("round", x * 10.0**decimals) / 10.0**decimals if decimals else apply("round", x)


def clip(x: Tensor, low: Scalar, high: Scalar) -> Value:
    least, most = (scalar(x.builder, bound, x.dtype) for bound in (low, high))
    return elementwise.where(x < least, least, elementwise.where(x > most, most, x))


def where(condition: Tensor, x: Tensor, y: Tensor) -> Value:
    return elementwise.where(condition, x, y)


def masked_fill(x: Tensor, mask: Tensor, value: Tensor) -> Value:
    return elementwise.where(mask, astype(value, x.dtype), x)


def fmax(x: Tensor, y: Tensor) -> Value:
    return elementwise.where((x >= y) | (y != y), x, y)


def fmin(x: Tensor, y: Tensor) -> Value:
    return elementwise.where((x <= y) | (y != y), x, y)


def heaviside(x: Tensor, y: Tensor) -> Value:
    return elementwise.where(x == 0, y, astype(x > 0, y.dtype))


def lerp(x: Tensor, y: Tensor, weight: Tensor) -> Value:
    return x + weight * (y - x)


def isclose(x: Tensor, y: Tensor, rtol: Scalar, atol: Scalar, *, equal_nan: bool = False) -> Value:
    a, b = astype(x, FLOAT64), astype(y, FLOAT64)
    close = (a == b) | ((abs(a - b) <= atol + rtol * abs(b)) & apply("isfinite", b))
    return close | ((a != a) & (b != b)) if equal_nan else close


def allclose(x: Tensor, y: Tensor, rtol: Scalar, atol: Scalar, *, equal_nan: bool = False) -> Value:
    return apply("all", isclose(x, y, rtol, atol, equal_nan=equal_nan))


def equal_all(x: Tensor, y: Tensor) -> Value:
    if not may_equal(x.shape, y.shape):
        return x.builder.constant(False)
    alike = x.builder.constant(True)
    for m, n in zip(dims(x), dims(y), strict=True):
        alike = alike & (m == n)
    return x.builder.branch(alike, lambda: [apply("all", x == y)], lambda: [False])[0]


def logit(x: Tensor, *, eps: float = 0) -> Value:
    p = clip(x, eps, 1 - eps) if eps else x
    return apply("log", p / (1 - p))


OTHER_RULES = {
    **{name: _unary(_RENAMED.get(name, name)) for name in _UNARY.split()},
    **{name: _binary(_RENAMED.get(name, name)) for name in _BINARY.split()},
    "pow": _pow,
    "round": _round,
}
