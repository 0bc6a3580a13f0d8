"""Reductions, scans and sorting. An empty list of axes means all of them."""

import math
from collections.abc import Callable, Sequence

from pir.dialects.tensor import ordering, reductions, scans, special
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import along, flip
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, ravel, reshape
from pir.ir import Value
from pir.ir.attributes import normal_axis
from pir.ir.dtypes import BOOL, INT64, DType
from pir.paddle.ops.operands import Axes, Axis, Integer, Tensor
from pir.paddle.ops.rules import Ints


def _axes(x: Value, axis: Sequence[int], reduce_all: bool = False) -> tuple[int, ...]:
    if reduce_all or not axis or not x.ndim:
        return tuple(range(x.ndim))
    return tuple(sorted({normal_axis(a, x.ndim) for a in axis}))


def _sum(
    x: Tensor,
    axis: Axes,
    *,
    dtype: DType | None = None,
    keepdim: bool = False,
    reduce_all: bool = False,
) -> Value:
    dtype = dtype or (x.dtype if x.dtype.kind == "f" else INT64)
    terms = astype(x, INT64 if dtype == BOOL else dtype)
    return astype(apply("sum", terms, axis=_axes(x, axis, reduce_all), keepdims=keepdim), dtype)


def mean(x: Tensor, axis: Axes, *, keepdim: bool = False, reduce_all: bool = False) -> Value:
    return astype(reductions.mean(x, _axes(x, axis, reduce_all), keepdim), x.dtype)


def mean_all(x: Tensor) -> Value:
    return mean(x, [])


def _axes_as_operand(name: str) -> Callable[..., Value]:
    def rule(x: Tensor, axis: Axes, *, keepdim: bool = False, reduce_all: bool = False) -> Value:
        return apply(name, x, axis=_axes(x, axis, reduce_all), keepdims=keepdim)

    return rule


def _axes_as_attribute(name: str, dtype: DType | None = None) -> Callable[..., Value]:
    def rule(
        x: Tensor, *, axis: Ints = (), keepdim: bool = False, reduce_all: bool = False
    ) -> Value:
        return apply(
            name, astype(x, dtype or x.dtype), axis=_axes(x, axis, reduce_all), keepdims=keepdim
        )

    return rule


def _position(name: str) -> Callable[..., Value]:
    def rule(
        x: Tensor,
        axis: Axis,
        *,
        keepdims: bool = False,
        flatten: bool = False,
        dtype: DType = INT64,
    ) -> Value:
        if flatten or not x.ndim:
            found = reshape(apply(name, ravel(x), axis=0), [1] * x.ndim * keepdims)
        else:
            found = apply(name, x, axis=axis, keepdims=keepdims)
        return astype(found, dtype)

    return rule


def logsumexp(
    x: Tensor, *, axis: Ints = (), keepdim: bool = False, reduce_all: bool = False
) -> Value:
    return special.logsumexp(x, _axes(x, axis, reduce_all), keepdim)


def p_norm(
    x: Tensor, *, porder: float = 2, axis: int = -1, keepdim: bool = False, asvector: bool = False
) -> Value:
    """At zero, its derivative is zero."""
    over = {"axis": _axes(x, [axis], asvector), "keepdims": keepdim}
    if math.isinf(porder):
        return apply("max" if porder > 0 else "min", abs(x), **over)
    if porder == 0:
        return apply("sum", astype(x != 0, x.dtype), **over)
    powers = apply("sum", abs(x) ** porder, **over)
    return where(powers == 0, 0, apply("sqrt", powers) if porder == 2 else powers ** (1 / porder))


def frobenius_norm(
    x: Tensor, axis: Axes, *, keep_dim: bool = False, reduce_all: bool = False
) -> Value:
    return apply("sqrt", _sum(x * x, axis, keepdim=keep_dim, reduce_all=reduce_all))


def dist(x: Tensor, y: Tensor, *, p: float = 2) -> Value:
    return p_norm(x - y, porder=p, asvector=True)


def squared_l2_norm(x: Tensor) -> Value:
    return reshape(apply("sum", x * x), [1])


def _scan(name: str, start: int, x: Value, axis: int, exclusive: bool, reverse: bool) -> Value:
    if not x.ndim:
        return _scan(name, start, ravel(x), axis, exclusive, reverse)[0]
    axis = normal_axis(axis, x.ndim)
    y = apply(name, flip(x, axis) if reverse else x, axis=axis)
    y = scans.prepend(y, start, axis)[along(axis, slice(-1))] if exclusive else y
    return flip(y, axis) if reverse else y


def cumsum(
    x: Tensor, axis: Axis, *, flatten: bool = False, exclusive: bool = False, reverse: bool = False
) -> Value:
    return _scan("cumulative_sum", 0, ravel(x) if flatten else x, axis, exclusive, reverse)


def cumprod(x: Tensor, *, dim: int, exclusive: bool = False, reverse: bool = False) -> Value:
    return _scan("cumulative_prod", 1, x, dim, exclusive, reverse)


def argsort(x: Tensor, *, axis: int = -1, descending: bool = False) -> tuple[Value, Value]:
    """The sorted elements, and where they were."""
    if not x.ndim:
        return x, x.builder.constant(0, INT64)
    order = ordering.argsort(x, axis, descending)
    return ordering.take_along_axis(x, order, axis), order


def topk(x: Tensor, k: Integer, *, axis: int = -1, largest: bool = True) -> tuple[Value, Value]:
    if not x.ndim:
        return argsort(x)
    order = ordering.argsort(x, axis, largest)[along(normal_axis(axis, x.ndim), slice(k))]
    return ordering.take_along_axis(x, order, axis), order


OTHER_RULES = {
    "sum": _sum,
    **{name: _axes_as_operand(name) for name in ("max", "min", "prod")},
    **{f"a{name}": _axes_as_attribute(name) for name in ("max", "min")},
    **{name: _axes_as_attribute(name, BOOL) for name in ("all", "any")},
    **{name: _position(name) for name in ("argmax", "argmin")},
}
