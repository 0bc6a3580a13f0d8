"""Special functions, sums of exponentials that must not overflow, and activations."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pir.dialects.tensor.elementwise import costly, scale, where
from pir.dialects.tensor.layout import squeeze
from pir.dialects.tensor.promotion import astype, widen
from pir.dialects.tensor.reductions import mean
from pir.dialects.tensor.shapes import apply, dim, full_like, product
from pir.ir import Value

_ERF_SLOPE = 2 / math.sqrt(math.pi)
STIRLING = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12, -3617 / 8160)
"""B(2k) / 2k for the Bernoulli numbers B. From `SHIFT` on, the next term is below 1e-17."""
SHIFT = 10


def _special(name: str, partials: Callable[..., Sequence[Any]]) -> None:
    """Define a function of one float, which has the dtypes of `exp`."""
    costly(name, np.exp, partials, doc=f"As `scipy.special.{name}`.")


def digamma(x: Value) -> Value:
    """The derivative of gammaln, in elementary ops so that it has derivatives of its own."""
    wide = widen(x)
    is_mirrored = wide < 0
    z = where(is_mirrored, 1 - wide, wide)
    far = z + SHIFT
    square, series = 1 / (far * far), full_like(far, 0)
    for coefficient in reversed(STIRLING):
        series = (series + coefficient) * square
    small = series + 0.5 / far
    for k in reversed(range(SHIFT)):
        small = small + 1 / (z + k)
    result = apply("log", far) - small
    turn = where(is_mirrored, wide - apply("round", wide), 0.25)
    mirrored = result - math.pi / apply("tan", math.pi * turn)
    return astype(where(is_mirrored, mirrored, result), x.dtype)


_special("erf", lambda y, x: [_ERF_SLOPE * apply("exp", -x * x)])
_special("erfc", lambda y, x: [-_ERF_SLOPE * apply("exp", -x * x)])
_special("erfinv", lambda y, x: [(1 / _ERF_SLOPE) * apply("exp", y * y)])
_special("gammaln", lambda y, x: [digamma(x)])
_special("gamma", lambda y, x: [y * digamma(x)])
_special("expit", lambda y, x: [0.25 * apply("sech_squared", 0.5 * x)])
costly(
    "sech_squared",
    np.exp,
    lambda y, x: [-2 * y * apply("tanh", x)],
    doc="""`1 / cosh(x)**2`, the slope of `tanh`.

    `1 - tanh(x)**2` loses every digit in the tails. A form in `exp` or `cosh` keeps them, but its
    own derivatives cancel near 0 or overflow.
    """,
)


def _maximum(x: Value, axes: Sequence[int]) -> Value:
    """The largest element, to subtract before `exp`. It cancels, so it needs no derivative."""
    constant = apply("stop_gradient", x)

    def reduced(name: str) -> Sequence[Value]:
        return [apply(name, constant, axis=tuple(axes), keepdims=True)]

    n = product([dim(x, axis) for axis in axes])
    if isinstance(n, int):
        return reduced("max" if n else "sum")[0]
    return x.builder.branch(n > 0, lambda: reduced("max"), lambda: reduced("sum"))[0]


def _finite_maximum(x: Value, axes: Sequence[int]) -> Value:
    largest = _maximum(x, axes)
    return where(apply("isfinite", largest), largest, 0)


def _log_sum(x: Value, axes: Sequence[int], weights: Value | None = None) -> Value:
    terms = apply("exp", x) if weights is None else scale(apply("exp", x), weights)
    return apply("log", apply("sum", terms, axis=tuple(axes), keepdims=True))


def _log_sum_near_one(x: Value, axes: Sequence[int]) -> Value:
    """Sum the maxima's terms of 1 separately, so that they do not round small terms away."""
    ones = astype(x == 0, x.dtype)
    rest, count = (
        apply("sum", y, axis=tuple(axes), keepdims=True) for y in (apply("exp", x) - ones, ones)
    )
    return apply("log1p", rest + (count - 1))


def logsumexp(
    x: Value, axes: Sequence[int], keepdims: bool = False, weights: Value | None = None
) -> Value:
    wide = widen(x)
    if weights is None:
        largest = _finite_maximum(wide, axes)
        total = _log_sum_near_one(wide - largest, axes)
    else:
        largest = _finite_maximum(where(weights == 0, -math.inf, wide), axes)
        total = _log_sum(wide - largest, axes, weights)
    result = astype(total + largest, x.dtype)
    return result if keepdims else squeeze(result, *axes)


def softmax(x: Value, axes: Sequence[int]) -> Value:
    wide = widen(x)
    weights = apply("exp", wide - _maximum(wide, axes))
    return astype(weights / apply("sum", weights, axis=tuple(axes), keepdims=True), x.dtype)


def log_softmax(x: Value, axes: Sequence[int]) -> Value:
    wide = widen(x)
    shifted = wide - _finite_maximum(wide, axes)
    return astype(shifted - _log_sum(shifted, axes), x.dtype)


def relu(x: Value) -> Value:
    """Its derivative at 0 is 0, where that of `maximum(x, 0)` is a half."""
    return where(x <= 0, x.builder.constant(0, x.dtype), x)


def gelu(x: Value, approximate: bool = False) -> Value:
    if approximate:
        return x * apply("expit", math.sqrt(8 / math.pi) * (x + 0.044715 * (x * x * x)))
    return 0.5 * x * apply("erfc", x * -math.sqrt(0.5))


def standardize(x: Value, axes: Sequence[int], epsilon: float | Value) -> Value:
    """`x` with mean 0 and variance 1 over these axes: a layer norm before its weight and bias."""
    wide = widen(x)
    centred = wide - mean(wide, axes, keepdims=True)
    variance = mean(centred * centred, axes, keepdims=True)
    return astype(centred * (1 / apply("sqrt", variance + epsilon)), x.dtype)
