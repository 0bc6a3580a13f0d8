"""Means, spreads and quantiles."""

import math
from typing import Any

from pir.dialects.tensor import reductions
from pir.dialects.tensor.complex import abs_squared
from pir.dialects.tensor.promotion import widen
from pir.errors import InputError, NeedsPythonError, ShapeError
from pir.ir.dtypes import INT32, INT64, as_dtype, has_derivative, real_dtype
from pir.numpy._arguments import (
    axes_argument,
    double,
    floating,
    not_complex,
    of_rank,
    promoted,
    require,
)
from pir.numpy._creation import asarray, astype, linspace, zeros
from pir.numpy._elementwise import isnan, maximum, minimum, sqrt
from pir.numpy._joining import concat
from pir.numpy._manipulation import broadcast_to, expand_dims, moveaxis, pad
from pir.numpy._reductions import all, any, max, min, sum
from pir.numpy._searching import searchsorted, sort
from pir.tracing.tracer import Tracer, apply, lift, on_values, wrap

__all__ = [
    "average", "corrcoef", "cov", "histogram", "mean", "median", "nanmax", "nanmean", "nanmin",
    "nansum", "percentile", "quantile", "std", "var",
]  # fmt: skip


def _count(x: Tracer, axes: tuple[int, ...]) -> Any:
    return math.prod(x.shape[axis] for axis in axes)


def _in_dtype(x: Any, dtype: Any, kinds: str) -> Tracer:
    if dtype is not None and as_dtype(dtype).kind not in kinds:
        raise NeedsPythonError(f"expected `dtype` to be a float's, found {as_dtype(dtype)}")
    return floating(x) if dtype is None else astype(x, dtype)


def mean(
    x: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None
) -> Any:
    x = _in_dtype(x, dtype, "iufc")
    if where is not None:
        total = sum(on_values(widen, x), axis, keepdims=keepdims, where=where)
        count = sum(broadcast_to(where, x.shape), axis, total.dtype, keepdims=keepdims)
        return astype(total / count, x.dtype)
    return wrap(reductions.mean(x.value, axes_argument(axis, x.ndim), keepdims))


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
    x = _in_dtype(x, dtype, "fc")
    axes, wide = axes_argument(axis, x.ndim), on_values(widen, x)
    centred = wide - mean(wide, axes, keepdims=True)
    lost = next((n for n in (ddof, correction) if n is not None), 0)
    squares = sum(on_values(abs_squared, centred), axes, keepdims=keepdims)
    freedom = astype(maximum(_count(x, axes) - lost, 0), squares.dtype)
    return astype(squares / freedom, real_dtype(x.dtype) if dtype is None else dtype)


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


def quantile(x: Any, q: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    """By NumPy's default method, "linear". Of no elements, or with a NaN among them, it is NaN."""
    return _quantile(floating(not_complex(x, "the data")), lift(q), axis, keepdims)


def _quantile(x: Tracer, q: Tracer, axis: Any, keepdims: bool) -> Any:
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


def percentile(x: Any, q: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return quantile(x, lift(q) / 100, axis, keepdims=keepdims)


def median(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _quantile(floating(x), lift(0.5), axis, keepdims)


def nansum(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return sum(x, axis, keepdims=keepdims, where=~isnan(x))


def nanmean(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return mean(x, axis, keepdims=keepdims, where=~isnan(x))


def _skipping_nans(extremum: Any, worst: float, x: Any, axis: Any, keepdims: bool) -> Any:
    x = asarray(x)
    if not has_derivative(x.dtype):
        return extremum(x, axis, keepdims=keepdims)
    best = extremum(apply("where", isnan(x), worst, x), axis, keepdims=keepdims)
    return apply("where", any(~isnan(x), axis, keepdims=keepdims), best, math.nan)


def nanmax(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _skipping_nans(max, -math.inf, x, axis, keepdims)


def nanmin(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _skipping_nans(min, math.inf, x, axis, keepdims)


def cov(x: Any, /, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    pieces = [double(of_rank(a, 1, 2)) for a in (x, y) if a is not None]
    rows = concat([a[None] if a.ndim == 1 else a if rowvar else a.T for a in pieces])
    centred = rows - mean(rows, 1, keepdims=True)
    lost = int(not bias) if ddof is None else ddof
    result = centred @ centred.T.conj() / maximum(rows.shape[1] - lost, 0)
    return result[0, 0] if result.value.shape == (1, 1) else result


def corrcoef(x: Any, /, y: Any = None, rowvar: bool = True) -> Any:
    c = cov(x, y, rowvar)
    if not c.ndim:
        return c / c
    spreads = sqrt(c.diagonal().real)
    return c / spreads[:, None] / spreads


def _search_even(edges: Tracer, x: Tracer) -> Any:
    """`searchsorted(edges, x, "right")` for even edges: a guess, which is off by at most one."""
    bins = edges.shape[0] - 1
    edges, x = (apply("stop_gradient", y) for y in (edges, x))
    guess = (x - edges[0]) * (bins / (edges[-1] - edges[0]))
    guess = apply("where", guess > 0, minimum(guess, bins - 1), 0)
    # Processors convert whole vectors only to int32.
    below = astype(astype(guess, INT32) if isinstance(bins, int) and bins < 2**24 else guess, INT64)
    return below + (x >= edges[below]) + (x >= edges[below + 1])


def histogram(x: Any, /, bins: Any = 10, range: Any = None, *, weights: Any = None) -> Any:
    x = floating(not_complex(x, "the data")).ravel()
    if isinstance(bins, str):
        raise NeedsPythonError(f"expected `bins` as a number or as edges, found {bins!r}")
    if lift(bins).ndim:
        edges = of_rank(bins, 1)
        slots = searchsorted(edges, x, "right")
    else:
        low, high = (min(x), max(x)) if range is None else (astype(end, x.dtype) for end in range)
        margin = astype(low == high, x.dtype) / 2
        edges = linspace(low - margin, high + margin, bins + 1)
        slots = _search_even(edges, x)
    # The first slot and the last take what falls outside; the last edge itself is inside.
    slots = slots - (x == edges[-1])
    amounts = lift(1 if weights is None else weights).ravel()
    return zeros(edges.shape[0] + 1, amounts.dtype).at[slots].add(amounts)[1:-1], edges
