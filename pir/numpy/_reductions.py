"""Reductions and products."""

from typing import Any

import numpy as np

from pir.dialects.tensor import reductions
from pir.frontend.eager import traceable
from pir.frontend.tracing import Tracer, apply, lift, on_values
from pir.ir.attributes import normal_axes
from pir.ir.types import BOOL
from pir.numpy._creation import astype


def _reduce(name: str, x: Any, axis: Any, keepdims: bool) -> Tracer:
    return on_values(lambda x: x.builder.op(f"tensor.{name}", x, axis=axis, keepdims=keepdims), x)


@traceable
def sum(x: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tracer:
    x = lift(x)
    dtype = np.zeros(0, x.dtype).sum().dtype if dtype is None else dtype
    return _reduce("sum", astype(x, dtype), axis, keepdims)


@traceable
def mean(x: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tracer:
    x = lift(x)
    dtype = np.ones(1, x.dtype).mean().dtype if dtype is None else dtype
    axes = tuple(range(x.ndim) if axis is None else np.ravel(axis).tolist())
    return on_values(
        lambda x: reductions.mean(x, normal_axes(axes, x.ndim), keepdims), astype(x, dtype)
    )


@traceable
def max(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Tracer:
    return _reduce("max", x, axis, keepdims)


@traceable
def min(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Tracer:
    return _reduce("min", x, axis, keepdims)


@traceable
def all(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Tracer:
    return _reduce("all", astype(x, BOOL), axis, keepdims)


@traceable
def any(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Tracer:
    return _reduce("any", astype(x, BOOL), axis, keepdims)


@traceable
def matmul(a: Any, b: Any, /) -> Tracer:
    return apply("matmul", a, b)
