"""Sorting, searching and sets. The sizes of some results are known only at run time."""

from itertools import compress
from typing import Any, NamedTuple

from pir.dialects.tensor import ordering, shapes
from pir.errors import InputError, ShapeError, TypeMismatchError
from pir.ir.dtypes import BOOL, FLOAT64, INT64
from pir.numpy._arguments import axis_argument, of_rank, promoted, require, same_size
from pir.numpy._creation import asarray, astype, zeros
from pir.numpy._elementwise import isfinite, isnan, maximum, minimum
from pir.numpy._indexing import flat_or_along, positions
from pir.numpy._joining import concat, stack
from pir.numpy._manipulation import ravel
from pir.numpy._reductions import all, cumsum, diff, max
from pir.tracing.tracer import Tracer, apply, lift, wrap

__all__ = [
    "argsort", "argwhere", "bincount", "digitize", "flatnonzero", "interp", "isin", "nonzero",
    "searchsorted", "sort", "unique", "unique_all", "unique_counts", "unique_inverse",
    "unique_values", "where",
]  # fmt: skip


def argsort(
    x: Any,
    /,
    axis: int | None = -1,
    kind: Any = None,
    *,
    descending: bool = False,
    stable: Any = True,
) -> Tracer:
    """The sort is always stable."""
    x, axis = flat_or_along(x, axis)
    return wrap(ordering.argsort(x.value, axis, descending))


def sort(
    x: Any,
    /,
    axis: int | None = -1,
    kind: Any = None,
    *,
    descending: bool = False,
    stable: Any = True,
) -> Tracer:
    """The sort is always stable."""
    x, axis = flat_or_along(x, axis if axis is None else axis_argument(axis, lift(x).ndim))
    return wrap(ordering.sort(x.value, axis, descending))


def searchsorted(x: Any, values: Any, /, side: str = "left", sorter: Any = None) -> Tracer:
    x, values = promoted(lift(x), asarray(values))
    return apply("searchsorted", x if sorter is None else x[sorter], values, side=side)


def digitize(x: Any, bins: Any, /, right: bool = False) -> Any:
    bins, side = of_rank(bins, 1), "left" if right else "right"
    falling = bins.shape[0] - searchsorted(bins[::-1], x, side)
    return where(all(bins[:1] <= bins[-1:]), searchsorted(bins, x, side), falling)


def nonzero(x: Any, /) -> tuple[Tracer, ...]:
    mask = astype(x, BOOL).value
    if mask.ndim == 0:
        raise ShapeError("expected at least 1 dimension, found an array of rank 0")
    return tuple(map(wrap, positions(mask, shapes.dims(mask))))


def flatnonzero(x: Any, /) -> Any:
    return nonzero(ravel(x))[0]


def argwhere(x: Any, /) -> Any:
    return stack(nonzero(x), 1) if lift(x).ndim else flatnonzero(x)[:, None][:, :0]


def where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    """`x` where the condition holds, else `y`. NaNs on the side not taken spoil no gradient."""
    if (x is None) != (y is None):
        raise InputError("expected both of the choices, or neither")
    return nonzero(condition) if x is None else apply("where", condition, x, y)


class UniqueAllResult(NamedTuple):
    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCountsResult(NamedTuple):
    values: Any
    counts: Any


class UniqueInverseResult(NamedTuple):
    values: Any
    inverse_indices: Any


def _unique(x: Any, equal_nan: bool = False) -> UniqueAllResult:
    flat = ravel(x)
    order = argsort(flat)
    before, after = flat[order[:-1]], flat[order[1:]]
    differs = (before != after) & ~isnan(before) if equal_nan else before != after
    is_first = concat([order[:1] >= 0, differs])
    starts = flatnonzero(is_first)
    inverse = zeros(flat.shape, INT64).at[order].set(cumsum(is_first) - 1)
    counts, indices = diff(starts, append=flat.shape[0]), order[starts]
    return UniqueAllResult(flat[indices], indices, inverse.reshape(lift(x).shape), counts)


def unique_all(x: Any, /) -> UniqueAllResult:
    return _unique(x)


def unique_counts(x: Any, /) -> UniqueCountsResult:
    found = _unique(x)
    return UniqueCountsResult(found.values, found.counts)


def unique_inverse(x: Any, /) -> UniqueInverseResult:
    found = _unique(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


def unique_values(x: Any, /) -> Any:
    """The values come sorted."""
    return _unique(x).values


def unique(
    x: Any,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    wanted = True, return_index, return_inverse, return_counts
    results = tuple(compress(_unique(x, equal_nan), wanted))
    return results if results[1:] else results[0]


def isin(x: Any, candidates: Any, /, *, invert: bool = False) -> Any:
    x, candidates = promoted(asarray(x), ravel(candidates))
    ordered = sort(candidates)
    is_found = (searchsorted(ordered, x) < searchsorted(ordered, x, "right")) & ~isnan(x)
    return ~is_found if invert else is_found


def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    x = of_rank(x, 1)
    if x.dtype.kind == "f":
        raise TypeMismatchError(f"expected integers to count, found {x.dtype}")
    x = require(all(x >= 0), astype(x, INT64), "expected numbers that are not negative")
    size = maximum(max(x, initial=-1) + 1, minlength)
    if weights is None:
        return zeros(size, INT64).at[x].add(1)
    weights = astype(of_rank(weights, 1), FLOAT64)
    return (
        zeros(size).at[x[: same_size(x.shape[0], weights.shape[0], "x and weights")]].add(weights)
    )


def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    """It has derivatives by the points `x`, the knots `xp` and the values `fp`."""
    x, xp, fp = (astype(a, FLOAT64) for a in (x, of_rank(xp, 1), of_rank(fp, 1)))
    n = same_size(xp.shape[0], fp.shape[0], "xp and fp")
    n = require(n > 0, n, "expected at least one point to interpolate")
    if period is not None:
        period = abs(period)
        order = argsort(xp % period)
        xp, fp = xp[order] % period, fp[order]
        xp = concat([xp[-1:] - period, xp, xp[:1] + period])
        x, fp, n = x % period, concat([fp[-1:], fp, fp[:1]]), n + 2
    low = maximum(searchsorted(xp, x, "right") - 1, 0)
    high = minimum(low + 1, n - 1)
    slope = (fp[high] - fp[low]) / where(high > low, xp[high] - xp[low], 1)
    inside = where((x == xp[low]) & ~isfinite(slope), fp[low], slope * (x - xp[low]) + fp[low])
    left, right = fp[0] if left is None else left, fp[-1] if right is None else right
    return where(x < xp[0], left, where(x > xp[-1], right, inside))
