"""Activations and normalisation, composed of other ops."""

import math
from collections.abc import Sequence

from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.promotion import astype, widen
from pir.dialects.tensor.reductions import mean
from pir.dialects.tensor.shapes import apply
from pir.ir import Value


def relu(x: Value) -> Value:
    """Its derivative at 0 is 0, where that of `maximum(x, 0)` is a half."""
    return where(x <= 0, x.builder.constant(0, x.dtype), x)


def gelu(x: Value, approximate: bool = False) -> Value:
    if approximate:
        return x * apply("expit", math.sqrt(8 / math.pi) * (x + 0.044715 * (x * x * x)))
    return 0.5 * x * (1 + apply("erf", x * math.sqrt(0.5)))


def standardize(x: Value, axes: Sequence[int], epsilon: float | Value) -> Value:
    """`x` with mean 0 and variance 1 over these axes: a layer norm before its weight and bias."""
    wide = widen(x)
    centred = wide - mean(wide, axes, keepdims=True)
    variance = mean(centred * centred, axes, keepdims=True)
    return astype(centred * (1 / apply("sqrt", variance + epsilon)), x.dtype)
