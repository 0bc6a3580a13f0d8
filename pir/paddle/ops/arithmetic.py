"""Elementwise arithmetic."""

from pir.dialects.tensor import elementwise
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, dims, may_equal
from pir.ir import Value
from pir.ir.types import FLOAT64, TensorType
from pir.paddle.ops.creation import scalar
from pir.paddle.ops.operands import Scalar, Tensor, Vec
from pir.paddle.ops.table import Site, rule, rule_for

_UNARY = {
    **{name: name for name in ("abs", "sign", "sqrt", "exp", "expm1", "floor", "ceil", "trunc")},
    **{name: name for name in ("log", "log1p", "log2", "log10", "isnan", "isinf", "isfinite")},
    **{
        f"{a}{f}{h}": f"{a}{f}{h}"
        for a in ("", "a")
        for f in ("sin", "cos", "tan")
        for h in ("", "h")
    },
    "logical_not": "logical_not",
    "bitwise_not": "bitwise_invert",
    "erf": "erf",
    "erfinv": "erfinv",
    "lgamma": "gammaln",
}
_BINARY = {
    **{name: name for name in ("add", "subtract", "multiply", "floor_divide", "remainder")},
    **{name: name for name in ("maximum", "minimum", "atan2", "copysign", "nextafter")},
    **{name: name for name in ("equal", "not_equal", "less_equal", "greater_equal")},
    **{f"{a}_{f}": f"{a}_{f}" for a in ("logical", "bitwise") for f in ("and", "or", "xor")},
    "less_than": "less",
    "greater_than": "greater",
    "elementwise_pow": "pow",
}
"""Paddle's names for pir's own ops."""


def _as_printed(y: Value, site: Site) -> Value:
    """Where dtypes are mixed, Paddle's promotion is not NumPy's, and the printed type tells it."""
    hint = site.hints[0]
    return astype(y, hint.dtype) if isinstance(hint, TensorType) else y


def _define_unary(name: str, own: str) -> None:
    @rule_for(name)
    def unary(x: Tensor, *, site: Site) -> Value:
        y = apply(own, x)
        return y if y.dtype == x.dtype else _as_printed(y, site)


def _define_binary(name: str, own: str) -> None:
    @rule_for(name)
    def binary(x: Tensor, y: Tensor, *, site: Site) -> Value:
        result = apply(own, x, y)
        is_plain = x.dtype == y.dtype == result.dtype or result.dtype.kind == "b"
        return result if is_plain else _as_printed(result, site)


for _name, _own in _UNARY.items():
    _define_unary(_name, _own)
for _name, _own in _BINARY.items():
    _define_binary(_name, _own)


@rule
def divide(x: Tensor, y: Tensor, *, site: Site) -> Value:
    """Where the printed result is an integer, it is truncated."""
    return x / y if x.dtype == y.dtype and x.dtype.kind == "f" else _as_printed(x / y, site)


@rule
def scale(x: Tensor, scale: Scalar, *, bias: float = 0, bias_after_scale: bool = True) -> Value:
    """The factor and the bias first become numbers of the operand's dtype."""

    def shifted(y: Value) -> Value:
        return y + scalar(x.builder, bias, x.dtype) if bias else y

    def scaled(y: Value) -> Value:
        is_one = not isinstance(scale, Value) and scale == 1
        return y if is_one else y * scalar(x.builder, scale, x.dtype)

    return shifted(scaled(x)) if bias_after_scale else scaled(shifted(x))


@rule
def increment(x: Tensor, *, value: float = 1) -> Value:
    return x + scalar(x.builder, value, x.dtype)


@rule
def add_n(x: Vec) -> Value:
    return sum(x[1:], x[0])


@rule_for("pow")
def power(x: Tensor, *, y: float = 1) -> Value:
    return x ** scalar(x.builder, y, x.dtype)


@rule
def square(x: Tensor) -> Value:
    return x * x


@rule
def reciprocal(x: Tensor) -> Value:
    return 1 / x


@rule
def rsqrt(x: Tensor) -> Value:
    return 1 / apply("sqrt", x)


@rule_for("round")
def rounded(x: Tensor, *, decimals: int = 0) -> Value:
    if x.dtype.kind != "f":
        return x
    return apply("round", x * 10.0**decimals) / 10.0**decimals if decimals else apply("round", x)


@rule
def clip(x: Tensor, low: Scalar, high: Scalar) -> Value:
    least, most = (scalar(x.builder, bound, x.dtype) for bound in (low, high))
    return elementwise.where(x <= least, least, elementwise.where(x >= most, most, x))


@rule
def where(condition: Tensor, x: Tensor, y: Tensor) -> Value:
    return elementwise.where(condition, x, y)


@rule
def masked_fill(x: Tensor, mask: Tensor, value: Tensor) -> Value:
    return elementwise.where(mask, astype(value, x.dtype), x)


@rule
def fmax(x: Tensor, y: Tensor) -> Value:
    return elementwise.where((x >= y) | (y != y), x, y)


@rule
def fmin(x: Tensor, y: Tensor) -> Value:
    return elementwise.where((x <= y) | (y != y), x, y)


@rule
def heaviside(x: Tensor, y: Tensor) -> Value:
    return elementwise.where(x == 0, y, astype(x > 0, y.dtype))


@rule
def lerp(x: Tensor, y: Tensor, weight: Tensor) -> Value:
    return x + weight * (y - x)


@rule
def isclose(x: Tensor, y: Tensor, rtol: Scalar, atol: Scalar, *, equal_nan: bool = False) -> Value:
    a, b = astype(x, FLOAT64), astype(y, FLOAT64)
    close = (a == b) | ((abs(a - b) <= atol + rtol * abs(b)) & apply("isfinite", b))
    return close | ((a != a) & (b != b)) if equal_nan else close


@rule
def allclose(x: Tensor, y: Tensor, rtol: Scalar, atol: Scalar, *, equal_nan: bool = False) -> Value:
    return apply("all", isclose(x, y, rtol, atol, equal_nan=equal_nan))


@rule
def equal_all(x: Tensor, y: Tensor) -> Value:
    if not may_equal(x.shape, y.shape):
        return x.builder.constant(False)
    alike = x.builder.constant(True)
    for m, n in zip(dims(x), dims(y), strict=True):
        alike = alike & (m == n)
    return x.builder.branch(alike, lambda: [apply("all", x == y)], lambda: [False])[0]


@rule
def logit(x: Tensor, *, eps: float = 0) -> Value:
    p = clip(x, eps, 1 - eps) if eps else x
    return apply("log", p / (1 - p))
