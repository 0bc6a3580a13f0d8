"""Means, spreads and quantiles."""

import math
from typing import Any

from pir.dialects.tensor import reductions
from pir.dialects.tensor.promotion import widen
from pir.errors import InputError, ShapeError
from pir.frontend.eager import traceable
from pir.frontend.tracing import Tracer, apply, lift, on_values, wrap
from pir.ir.types import INT64
from pir.numpy._arguments import axes_argument, floating, promoted, require
from pir.numpy._creation import asarray, astype
from pir.numpy._elementwise import isnan, maximum, minimum, sqrt
from pir.numpy._manipulation import broadcast_to, expand_dims, moveaxis, pad
from pir.numpy._reductions import all, any, max, min, sum
from pir.numpy._searching import sort

__all__ = [
    "average", "mean", "median", "nanmax", "nanmean", "nanmin", "nansum", "percentile", "quantile",
    "std", "var",
]  # fmt: skip


def _count(x: Tracer, axes: tuple[int, ...]) -> Any:
    return math.prod(x.shape[axis] for axis in axes)


@traceable
def mean(x: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tracer:
    x = floating(x) if dtype is None else astype(x, dtype)
    return wrap(reductions.mean(x.value, axes_argument(axis, x.ndim), keepdims))


@traceable
def average(x: Any, /, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return mean(x, axis, keepdims=keepdims)
    x, weights = map(floating, promoted(lift(x), lift(weights)))
    if weights.ndim != x.ndim:
        axes = axes_argument(axis, x.ndim)
        if len(axes) != weights.ndim:
            raise ShapeError(
                f"expected weights of rank {x.ndim} or {len(axes)}, found {weights.ndim}"
            )
        weights = moveaxis(expand_dims(weights, range(len(axes), x.ndim)), range(len(axes)), axes)
    total = sum(broadcast_to(weights, x.shape), axis, keepdims=keepdims)
    return sum(x * weights, axis, keepdims=keepdims) / total


@traceable
def var(
    x: Any,
    /,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = None,
    correction: Any = None,
    keepdims: bool = False,
) -> Any:
    if ddof is not None and correction is not None:
        raise InputError("expected `ddof` or `correction`, not both")
    x = floating(x) if dtype is None else astype(x, dtype)
    axes, wide = axes_argument(axis, x.ndim), on_values(widen, x)
    centred = wide - mean(wide, axes, keepdims=True)
    lost = next((n for n in (ddof, correction) if n is not None), 0)
    freedom = astype(maximum(_count(x, axes) - lost, 0), centred.dtype)
    return astype(sum(centred * centred, axes, keepdims=keepdims) / freedom, x.dtype)


@traceable
def std(
    x: Any,
    /,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = None,
    correction: Any = None,
    keepdims: bool = False,
) -> Any:
    return sqrt(var(x, axis, dtype, ddof=ddof, correction=correction, keepdims=keepdims))


@traceable
def quantile(x: Any, q: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    """By NumPy's default method, "linear". Of no elements, or with a NaN among them, it is NaN."""
    x, q = floating(x), lift(q)
    axes = axes_argument(axis, x.ndim)
    n, rest = _count(x, axes), [x.shape[a] for a in range(x.ndim) if a not in axes]
    ordered = sort(moveaxis(x, axes, range(len(axes))).reshape([n, *rest]), 0)
    ordered = pad(ordered, [(0, 1), *[(0, 0)] * len(rest)], constant_values=math.nan)
    last = maximum(n - 1, 0)
    place = require(all((q >= 0) & (q <= 1)), q * last, "expected quantiles from 0 to 1")
    below = astype(place, INT64)
    share = expand_dims(place - below, range(q.ndim, q.ndim + len(rest)))
    share = astype(share, x.dtype) if q.weak else share
    low, high = ordered[below], ordered[minimum(below + 1, last)]
    between = apply("where", share == 0, low, low * (1 - share) + high * share)
    result = apply("where", isnan(ordered[last]), math.nan, between)
    return expand_dims(result, [q.ndim + a for a in axes]) if keepdims else result


@traceable
def percentile(x: Any, q: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return quantile(x, lift(q) / 100, axis, keepdims=keepdims)


def median(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return quantile(x, 0.5, axis, keepdims=keepdims)


@traceable
def nansum(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return sum(x, axis, keepdims=keepdims, where=~isnan(x))


@traceable
def nanmean(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    x = floating(x)
    total = nansum(on_values(widen, x), axis, keepdims=keepdims)
    return astype(total / sum(~isnan(x), axis, total.dtype, keepdims=keepdims), x.dtype)


def _skipping_nans(extremum: Any, worst: float, x: Any, axis: Any, keepdims: bool) -> Any:
    x = asarray(x)
    if x.dtype.kind != "f":
        return extremum(x, axis, keepdims=keepdims)
    best = extremum(apply("where", isnan(x), worst, x), axis, keepdims=keepdims)
    return apply("where", any(~isnan(x), axis, keepdims=keepdims), best, math.nan)


@traceable
def nanmax(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _skipping_nans(max, -math.inf, x, axis, keepdims)


@traceable
def nanmin(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _skipping_nans(min, math.inf, x, axis, keepdims)
