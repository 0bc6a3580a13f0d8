"""Reductions, running totals and differences."""

import builtins
import math
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from pir.dialects.tensor import layout, scans
from pir.dialects.tensor.shapes import may_equal
from pir.errors import InputError, ShapeError
from pir.ir.dtypes import BOOL, INT64, DType, as_dtype
from pir.numpy._arguments import (
    axes_argument,
    axis_argument,
    floating,
    integer,
    of_rank,
    option,
    require,
    same_size,
)
from pir.numpy._creation import asarray, astype, full
from pir.numpy._elementwise import isclose
from pir.numpy._indexing import flat_or_along
from pir.numpy._joining import concat
from pir.numpy._manipulation import broadcast_to, expand_dims, moveaxis
from pir.tracing.tracer import Tracer, apply, lift, wrap

__all__ = [
    "all", "allclose", "amax", "amin", "any", "argmax", "argmin", "array_equal", "count_nonzero",
    "cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "diff", "gradient", "max", "min",
    "prod", "ptp", "sum", "trapezoid",
]  # fmt: skip

_IDENTITIES = {"sum": 0, "prod": 1, "all": True, "any": False}
_COMBINE = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}


def _axes(axis: Any, x: Tracer) -> tuple[int, ...]:
    return () if x.ndim == 0 and axis in (0, -1) else axes_argument(axis, x.ndim)


def _in_own_dtype(name: str, x: Tracer, **attributes: Any) -> Tracer:
    """The ops have no sums or products of booleans, which `dtype=bool` asks for."""
    if x.dtype == BOOL and name.endswith(("sum", "prod")):
        return astype(apply(name, astype(x, INT64), **attributes), BOOL)
    return apply(name, x, **attributes)


def _reduce(
    name: str, x: Tracer, axis: Any, keepdims: bool, initial: Any = None, where: Any = None
) -> Any:
    axes, neutral = _axes(axis, x), _IDENTITIES.get(name, initial)
    if where is not None and where is not True:
        if neutral is None:
            raise InputError(f"expected `initial` with `where`, since {name} has no identity")
        x = apply("where", broadcast_to(where, x.shape), x, asarray(neutral, x.dtype))

    def fold(name: str) -> Tracer:
        return _in_own_dtype(name, x, axis=axes, keepdims=bool(keepdims))

    if initial is None:
        return fold(name)
    start = asarray(initial, x.dtype)
    if name in ("sum", "prod"):
        return apply(_COMBINE[name], fold(name), start)
    # The maximum of no elements is `initial`. A sum gives its shape, and cannot fail.
    shape = apply("sum", full(x.shape, 0), axis=axes, keepdims=bool(keepdims)).shape
    is_filled = lift(math.prod(x.shape[a] for a in axes) > 0).value
    filled = lambda: [apply(_COMBINE[name], fold(name), start).value]  # noqa: E731
    if builtins.any(x.value.shape[a] == 0 for a in axes):
        return full(shape, start)
    return wrap(is_filled.builder.branch(is_filled, filled, lambda: [full(shape, start).value])[0])


def _total_dtype(x: Any, dtype: Any) -> DType:
    """The dtype of a sum or a product. As in NumPy, narrow integers are widened."""
    return as_dtype(np.zeros(0, lift(x).dtype).sum().dtype if dtype is None else dtype)


def sum(
    x: Any,
    /,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Any:
    return _reduce("sum", astype(x, _total_dtype(x, dtype)), axis, keepdims, initial, where)


def prod(
    x: Any,
    /,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Any:
    return _reduce("prod", astype(x, _total_dtype(x, dtype)), axis, keepdims, initial, where)


def max(
    x: Any, /, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = None
) -> Any:
    """Elements that tie share the derivative equally."""
    return _reduce("max", lift(x), axis, keepdims, initial, where)


def min(
    x: Any, /, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = None
) -> Any:
    """Elements that tie share the derivative equally."""
    return _reduce("min", lift(x), axis, keepdims, initial, where)


amax, amin = max, min


def ptp(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims)


def all(x: Any, /, axis: Any = None, *, keepdims: bool = False, where: Any = None) -> Any:
    return _reduce("all", astype(x, BOOL), axis, keepdims, where=where)


def any(x: Any, /, axis: Any = None, *, keepdims: bool = False, where: Any = None) -> Any:
    return _reduce("any", astype(x, BOOL), axis, keepdims, where=where)


def count_nonzero(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    return sum(astype(x, BOOL), axis, keepdims=keepdims)


def allclose(a: Any, b: Any, /, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return all(isclose(a, b, rtol, atol, equal_nan))


def array_equal(a: Any, b: Any, /, equal_nan: bool = False) -> Any:
    a, b = lift(a), lift(b)
    if not may_equal(a.value.shape, b.value.shape):
        return asarray(False)
    is_alike = all([True, *(m == n for m, n in zip(a.shape, b.shape, strict=True))]).value

    def compared() -> Any:
        return [all((a == b) | ((a != a) & (b != b)) if equal_nan else a == b).value]

    return wrap(is_alike.builder.branch(is_alike, compared, lambda: [False])[0])


def _position(name: str, x: Any, axis: int | None, keepdims: bool) -> Any:
    rank, (along, chosen) = lift(x).ndim, flat_or_along(x, axis)
    found = apply(name, along, axis=chosen)
    return expand_dims(found, range(rank) if along.ndim == 1 else chosen) if keepdims else found


def argmax(x: Any, /, axis: int | None = None, *, keepdims: bool = False) -> Any:
    return _position("argmax", x, axis, keepdims)


def argmin(x: Any, /, axis: int | None = None, *, keepdims: bool = False) -> Any:
    return _position("argmin", x, axis, keepdims)


def _running(name: str, x: Any, axis: int | None, dtype: Any, initial: int | None) -> Tracer:
    if axis is None and lift(x).ndim > 1:
        raise ShapeError(f"expected `axis`, for an array of rank {lift(x).ndim}")
    x, axis = flat_or_along(astype(x, _total_dtype(x, dtype)), axis)
    totals = _in_own_dtype(name, x, axis=axis)
    return totals if initial is None else wrap(scans.prepend(totals.value, initial, axis))


def cumulative_sum(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Tracer:
    return _running("cumulative_sum", x, axis, dtype, 0 if include_initial else None)


def cumulative_prod(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Tracer:
    return _running("cumulative_prod", x, axis, dtype, 1 if include_initial else None)


def cumsum(x: Any, /, axis: int | None = None, dtype: Any = None) -> Tracer:
    return _running("cumulative_sum", *flat_or_along(x, axis), dtype, None)


def cumprod(x: Any, /, axis: int | None = None, dtype: Any = None) -> Tracer:
    return _running("cumulative_prod", *flat_or_along(x, axis), dtype, None)


def _neighbours(x: Tracer, axis: int) -> tuple[Tracer, Tracer]:
    return x[layout.along(axis, slice(-1))], x[layout.along(axis, slice(1, None))]


def diff(x: Any, /, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    x = asarray(x)
    axis = axis_argument(axis, x.ndim)
    if integer(n, "the order") < 0:
        raise InputError(f"expected an order that is not negative, found {n}")
    if n and (prepend is not None or append is not None):
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        pieces = [lift(piece) for piece in (prepend, x, append) if piece is not None]
        x = concat([piece if piece.ndim else full(edge, piece) for piece in pieces], axis)
    for _ in range(n):
        before, after = _neighbours(x, axis)
        x = after != before if x.dtype == BOOL else after - before
    return x


def trapezoid(y: Any, /, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = lift(y)
    axis = axis_argument(axis, y.ndim)
    if x is not None:
        dx = (
            diff(x, axis=axis)
            if lift(x).ndim > 1
            else expand_dims(diff(x), range(1, y.ndim - axis))
        )
    before, after = _neighbours(y, axis)
    return sum(dx * (after + before) / 2.0, axis)


def _slopes(y: Tracer, edge_order: int, spacing: Any, axis: int) -> Any:
    y = moveaxis(y, axis, -1)
    message = f"expected at least {edge_order + 1} elements along each axis"
    rises = diff(require(y.shape[-1] > edge_order, y, message))
    if not lift(spacing).ndim:
        slopes = rises / spacing
        inner = (slopes[..., :-1] + slopes[..., 1:]) / 2
    else:
        n = same_size(y.shape[-1], of_rank(spacing, 1).shape[0], "the values and their places")
        steps = diff(floating(spacing)[:n])
        slopes, (before, after) = rises / steps, _neighbours(steps, 0)
        inner = (after * slopes[..., :-1] + before * slopes[..., 1:]) / (before + after)
    first, last = slopes[..., :1], slopes[..., -1:]
    if edge_order == 2:  # a chord of a parabola has the mean of the slopes at its ends
        first, last = 2 * first - inner[..., :1], 2 * last - inner[..., -1:]
    return moveaxis(concat([first, inner, last], -1, dtype=y.dtype), -1, axis)


def gradient(y: Any, /, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """Central differences, and one-sided ones at the ends. For a derivative, see `pir.grad`."""
    y = floating(y)
    axes = axes_argument(axis, y.ndim)
    if len(spacings) not in (0, 1, len(axes)):
        raise InputError(f"expected one spacing or {len(axes)}, found {len(spacings)}")
    found = tuple(
        map(
            partial(_slopes, y, option(edge_order, "edge_order", [1, 2])),
            cycle(spacings or [1.0]),
            axes,
        )
    )
    return found[0] if len(found) == 1 else found
