"""Arrays of indices, and the functions that insert and remove by them."""

import math
from typing import Any

from pir.dialects.tensor import layout
from pir.ir.dtypes import BOOL, INT64
from pir.numpy._arguments import common_shape, items, of_rank, require
from pir.numpy._creation import asarray, astype, iota, meshgrid, ones, tril, triu
from pir.numpy._indexing import flat_or_along, take
from pir.numpy._joining import concat, stack
from pir.numpy._manipulation import atleast_1d, broadcast_to, expand_dims, moveaxis
from pir.numpy._reductions import all
from pir.numpy._searching import argsort, flatnonzero, nonzero, where
from pir.tracing.tracer import lift

__all__ = [
    "compress", "delete", "diag_indices", "indices", "insert", "ix_", "tril_indices",
    "triu_indices", "unravel_index",
]  # fmt: skip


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
