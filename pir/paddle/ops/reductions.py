"""Reductions, scans and sorting. An empty list of axes means all of them."""

import math
from collections.abc import Sequence

from pir.dialects.tensor import ordering, reductions, scans, special
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import along, flip
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, reshape
from pir.ir import Value
from pir.ir.attributes import normal_axis
from pir.ir.dtypes import BOOL, INT64, DType
from pir.paddle.ops.operands import Axes, Axis, Integer, Tensor
from pir.paddle.ops.rules import Ints, RuleTable
from pir.paddle.ops.shapes import ravel

RULES = RuleTable()


def _axes(x: Value, axis: Sequence[int], reduce_all: bool = False) -> tuple[int, ...]:
    if reduce_all or not axis or not x.ndim:
        return tuple(range(x.ndim))
    return tuple(sorted({normal_axis(a, x.ndim) for a in axis}))


@RULES.add_as("sum")
def total(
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


@RULES.add
def mean(x: Tensor, axis: Axes, *, keepdim: bool = False, reduce_all: bool = False) -> Value:
    return astype(reductions.mean(x, _axes(x, axis, reduce_all), keepdim), x.dtype)


@RULES.add
def mean_all(x: Tensor) -> Value:
    return mean(x, [])


def _define_reduction(name: str) -> None:
    @RULES.add_as(name)
    def reduce(x: Tensor, axis: Axes, *, keepdim: bool = False, reduce_all: bool = False) -> Value:
        return apply(name, x, axis=_axes(x, axis, reduce_all), keepdims=keepdim)


def _define_extremum(name: str) -> None:
    @RULES.add_as(f"a{name}")
    def extremum(x: Tensor, *, axis: Ints = (), keepdim: bool = False) -> Value:
        return apply(name, x, axis=_axes(x, axis), keepdims=keepdim)

    @RULES.add_as(f"arg{name}")
    def position(
        x: Tensor,
        axis: Axis,
        *,
        keepdims: bool = False,
        flatten: bool = False,
        dtype: DType = INT64,
    ) -> Value:
        if flatten or not x.ndim:
            found = reshape(apply(f"arg{name}", ravel(x), axis=0), [1] * x.ndim * keepdims)
        else:
            found = apply(f"arg{name}", x, axis=axis, keepdims=keepdims)
        return astype(found, dtype)


def _define_logical(name: str) -> None:
    @RULES.add_as(name)
    def logical(x: Tensor, *, axis: Ints = (), keepdim: bool = False) -> Value:
        return apply(name, astype(x, BOOL), axis=_axes(x, axis), keepdims=keepdim)


for _name in ("max", "min", "prod"):
    _define_reduction(_name)
for _name in ("max", "min"):
    _define_extremum(_name)
for _name in ("all", "any"):
    _define_logical(_name)


@RULES.add
def logsumexp(
    x: Tensor, *, axis: Ints = (), keepdim: bool = False, reduce_all: bool = False
) -> Value:
    return special.logsumexp(x, _axes(x, axis, reduce_all), keepdim)


@RULES.add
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


@RULES.add
def frobenius_norm(
    x: Tensor, axis: Axes, *, keep_dim: bool = False, reduce_all: bool = False
) -> Value:
    return apply("sqrt", total(x * x, axis, keepdim=keep_dim, reduce_all=reduce_all))


@RULES.add
def dist(x: Tensor, y: Tensor, *, p: float = 2) -> Value:
    return p_norm(x - y, porder=p, asvector=True)


@RULES.add
def squared_l2_norm(x: Tensor) -> Value:
    return reshape(apply("sum", x * x), [1])


def _scan(name: str, start: int, x: Value, axis: int, exclusive: bool, reverse: bool) -> Value:
    axis = normal_axis(axis, x.ndim)
    y = apply(name, flip(x, axis) if reverse else x, axis=axis)
    y = scans.prepend(y, start, axis)[along(axis, slice(-1))] if exclusive else y
    return flip(y, axis) if reverse else y


@RULES.add
def cumsum(
    x: Tensor, axis: Axis, *, flatten: bool = False, exclusive: bool = False, reverse: bool = False
) -> Value:
    y = _scan(
        "cumulative_sum", 0, ravel(x) if flatten or not x.ndim else x, axis, exclusive, reverse
    )
    return y if flatten or x.ndim else y[0]


@RULES.add
def cumprod(x: Tensor, *, dim: int, exclusive: bool = False, reverse: bool = False) -> Value:
    return _scan("cumulative_prod", 1, x, dim, exclusive, reverse)


@RULES.add
def argsort(x: Tensor, *, axis: int = -1, descending: bool = False) -> tuple[Value, Value]:
    """The sorted elements, and where they were."""
    order = ordering.argsort(x, axis, descending)
    return ordering.take_along_axis(x, order, axis), order


@RULES.add
def topk(x: Tensor, k: Integer, *, axis: int = -1, largest: bool = True) -> tuple[Value, Value]:
    order = ordering.argsort(x, axis, largest)[along(normal_axis(axis, x.ndim), slice(k))]
    return ordering.take_along_axis(x, order, axis), order
