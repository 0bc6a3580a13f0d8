"""Sorting, searching, sets and arrays of indices. Some results have a size only at run time."""

import itertools
import math
from typing import Any, NamedTuple

from pir.dialects.tensor import layout, ordering
from pir.errors import InputError, TypeMismatchError
from pir.ir.dtypes import BOOL, FLOAT64, INT64
from pir.numpy._arguments import (
    axis_argument,
    common_shape,
    double,
    items,
    not_complex,
    of_rank,
    option,
    promoted,
    require,
    same_size,
)
from pir.numpy._creation import asarray, astype, iota, meshgrid, ones, tril, triu, zeros
from pir.numpy._elementwise import isfinite, isnan, maximum, minimum
from pir.numpy._indexing import flat_or_along, take
from pir.numpy._joining import concat, stack
from pir.numpy._manipulation import atleast_1d, broadcast_to, expand_dims, moveaxis, ravel
from pir.numpy._reductions import all, cumsum, diff, max
from pir.tracing.tracer import Tracer, apply, lift, wrap

__all__ = [
    "argsort", "argwhere", "bincount", "compress", "delete", "diag_indices", "digitize",
    "flatnonzero", "indices", "insert", "interp", "isin", "ix_", "nonzero", "searchsorted", "sort",
    "tril_indices", "triu_indices", "unique", "unique_all", "unique_counts", "unique_inverse",
    "unique_values", "unravel_index", "where",
]  # fmt: skip


def _check_kind(kind: Any) -> None:
    if kind is not None and str(kind)[:1].lower() not in [*"qmhs"]:  # as much as NumPy reads
        option(kind, "kind", ["quicksort", "mergesort", "heapsort", "stable"])


def argsort(
    x: Any,
    /,
    axis: int | None = -1,
    kind: Any = None,
    *,
    descending: bool = False,
    stable: Any = True,
) -> Tracer:
    """The sort is always stable, which is a right answer for any `kind`."""
    _check_kind(kind)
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
    """The sort is always stable, which is a right answer for any `kind`."""
    _check_kind(kind)
    x, axis = flat_or_along(x, axis if axis is None else axis_argument(axis, lift(x).ndim))
    return wrap(ordering.sort(x.value, axis, descending))


def searchsorted(x: Any, values: Any, /, side: str = "left", sorter: Any = None) -> Tracer:
    x, values = promoted(lift(x), asarray(values))
    return apply("searchsorted", x if sorter is None else x[sorter], values, side=side)


def digitize(x: Any, bins: Any, /, right: bool = False) -> Any:
    x, bins = not_complex(x, "x"), not_complex(bins, "the bins")
    bins, side = of_rank(bins, 1), "left" if right else "right"
    falling = bins.shape[0] - searchsorted(bins[::-1], x, side)
    return where(all(bins[:1] <= bins[-1:]), searchsorted(bins, x, side), falling)


def nonzero(x: Any, /) -> tuple[Tracer, ...]:
    return tuple(map(wrap, ordering.nonzero(astype(x, BOOL).value)))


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
    results = tuple(itertools.compress(_unique(x, equal_nan), wanted))
    return results if results[1:] else results[0]


def isin(x: Any, candidates: Any, /, *, invert: bool = False) -> Any:
    x, candidates = promoted(asarray(x), ravel(candidates))
    ordered = sort(candidates)
    is_found = (searchsorted(ordered, x) < searchsorted(ordered, x, "right")) & ~isnan(x)
    return ~is_found if invert else is_found


def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    x = of_rank(x, 1)
    if x.dtype.kind in "fc":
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
    x, xp, fp = astype(x, FLOAT64), astype(of_rank(xp, 1), FLOAT64), double(of_rank(fp, 1))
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


def indices(dimensions: Any, /, dtype: Any = INT64) -> Any:
    return stack(meshgrid(*map(iota, dimensions), indexing="ij"), dtype=dtype)


def ix_(*vectors: Any) -> Any:
    chosen = [flatnonzero(x) if lift(x).dtype == BOOL else of_rank(x, 1) for x in vectors]
    return meshgrid(*chosen, indexing="ij", sparse=True)


def diag_indices(n: Any, /, ndim: int = 2) -> Any:
    return (iota(n),) * ndim


def tril_indices(n: Any, /, k: Any = 0, m: Any = None) -> Any:
    return nonzero(tril(ones((n, n if m is None else m), BOOL), k))


def triu_indices(n: Any, /, k: Any = 0, m: Any = None) -> Any:
    return nonzero(triu(ones((n, n if m is None else m), BOOL), k))


def unravel_index(flat: Any, /, shape: Any) -> Any:
    flat, sizes = astype(flat, INT64), items(shape)
    is_inside = all((flat >= 0) & (flat < math.prod(sizes)))
    flat = require(is_inside, flat, "expected indices within the shape")
    return tuple(flat // math.prod(sizes[axis + 1 :]) % n for axis, n in enumerate(sizes))


def compress(condition: Any, x: Any, /, axis: int | None = None) -> Any:
    return take(x, flatnonzero(of_rank(condition, 1)), axis)


def delete(x: Any, places: Any, /, axis: int | None = None) -> Any:
    x, axis = flat_or_along(x, axis)
    if type(places) is int:  # so that the size stays known
        steps = iota(x.shape[axis] - 1)
        return take(x, steps + (steps >= iota(x.shape[axis])[places]), axis)
    return x[layout.along(axis, ones(x.shape[axis], BOOL).at[places].set(False))]


def insert(x: Any, places: Any, values: Any, /, axis: int | None = None) -> Any:
    x, axis = flat_or_along(x, axis)
    n, new, places = x.shape[axis], asarray(values, x.dtype), of_rank(places, 0, 1)
    new = expand_dims(new, range(x.ndim - new.ndim))
    new = new if places.ndim else moveaxis(new, 0, axis)
    places = atleast_1d(iota(n + 1)[where(places < 0, places - 1, places)])
    (count,) = common_shape(places.shape, [new.shape[axis]])
    new = broadcast_to(new, (*x.shape[:axis], count, *x.shape[axis + 1 :]))
    # The sort is stable, so each new element lands before the old one whose place it names.
    order = argsort(concat([broadcast_to(places, count), iota(n)]))
    return take(concat([new, x], axis), order, axis)
