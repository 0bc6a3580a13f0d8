"""Functions that make arrays. Their sizes may be traced."""

import math
from typing import Any

import numpy as np

from pir.dialects.tensor import layout, matrices, promotion, shapes
from pir.dialects.tensor.constants import as_array
from pir.errors import DomainError
from pir.ir import Value
from pir.ir.dtypes import FLOAT64, INT64, DType, as_dtype
from pir.numpy._arguments import (
    axes_argument,
    check_device,
    common_shape,
    integer,
    loses_imaginary_part,
    not_complex,
    of_rank,
    option,
    promoted,
    require,
    shape_argument,
    size_argument,
)
from pir.numpy._dtypes import result_type
from pir.tracing.tracer import (
    Tracer,
    active_trace,
    apply,
    contains_arrays,
    lift,
    on_values,
    value_of,
    wrap,
)

__all__ = [
    "arange", "array", "asarray", "ascontiguousarray", "astype", "copy", "diag", "diagonal",
    "empty", "empty_like", "eye", "from_dlpack", "full", "full_like", "identity", "linspace",
    "logspace", "meshgrid", "ones", "ones_like", "tri", "tril", "triu", "vander", "zeros",
    "zeros_like",
]  # fmt: skip


def asarray(x: Any, /, dtype: Any = None, *, device: Any = None, copy: Any = None) -> Tracer:
    check_device(device)
    if copy is False and isinstance(x, Tracer) and x.is_array:
        if dtype is not None and as_dtype(dtype) != x.dtype:
            raise DomainError("another dtype needs a copy, and copy=False forbids one")
        return x
    if dtype is not None and isinstance(x, int | float | list | tuple) and not contains_arrays(x):
        return wrap(active_trace().builder.constant(x, dtype))
    return _converted(lift(x), None if dtype is None else as_dtype(dtype))


def _converted(x: Tracer, dtype: DType | None) -> Tracer:
    if loses_imaginary_part(x, dtype):  # so that a function for reals cannot drop it unnoticed
        not_complex(x, f"an array that becomes {dtype}")
    made = wrap(x.value if dtype is None else promotion.astype(x.value, dtype))
    made.is_negation = x.is_negation and x.dtype == made.dtype
    return made


def array(x: Any, /, dtype: Any = None, *, copy: Any = True, ndmin: int = 0) -> Any:
    x = asarray(x, dtype, copy=copy)
    return x[(None,) * (ndmin - x.ndim)] if x.ndim < ndmin else x


def ascontiguousarray(x: Any, /, dtype: Any = None) -> Any:
    return array(x, dtype, ndmin=1)


def from_dlpack(x: Any, /, *, device: Any = None, copy: Any = None) -> Any:
    return asarray(x if isinstance(x, Tracer) else np.from_dlpack(x), device=device, copy=copy)


def copy(x: Any, /) -> Any:
    return asarray(x)


def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Tracer:
    check_device(device)
    if not copy and isinstance(x, Tracer) and x.is_array and x.dtype == as_dtype(dtype):
        return x
    return _converted(lift(x), as_dtype(dtype))


def full(shape: Any, fill_value: Any, dtype: Any = None, *, device: Any = None) -> Tracer:
    fill = asarray(fill_value, dtype, device=device)
    return wrap(shapes.broadcast_to(fill.value, shape_argument(shape)))


def zeros(shape: Any, dtype: Any = None, *, device: Any = None) -> Any:
    return full(shape, 0, FLOAT64 if dtype is None else dtype, device=device)


def ones(shape: Any, dtype: Any = None, *, device: Any = None) -> Any:
    return full(shape, 1, FLOAT64 if dtype is None else dtype, device=device)


def full_like(
    x: Any, /, fill_value: Any, dtype: Any = None, *, shape: Any = None, device: Any = None
) -> Any:
    x = lift(x)
    dtype = x.dtype if dtype is None else dtype
    return full(x.shape if shape is None else shape, fill_value, dtype, device=device)


def zeros_like(x: Any, /, dtype: Any = None, *, shape: Any = None, device: Any = None) -> Any:
    return full_like(x, 0, dtype, shape=shape, device=device)


def ones_like(x: Any, /, dtype: Any = None, *, shape: Any = None, device: Any = None) -> Any:
    return full_like(x, 1, dtype, shape=shape, device=device)


empty, empty_like = zeros, zeros_like


def iota(n: Any) -> Tracer:
    """0, 1, ..., n - 1."""
    return wrap(shapes.arange(active_trace().builder, size_argument(n)))


def _arange_length(start: Any, stop: Any, step: Any) -> Any:
    if not any(isinstance(x, Tracer) for x in (start, stop, step)):
        start, stop, step = (as_array(x).item() for x in (start, stop, step))
        if step == 0 or not math.isfinite((stop - start) / step):
            raise DomainError(f"there is no range from {start} to {stop} in steps of {step}")
        is_whole = all(isinstance(x, int) for x in (start, stop, step))
        return max(-((start - stop) // step) if is_whole else math.ceil((stop - start) / step), 0)
    start, stop, step, _ = promoted(start, stop, step, np.int64(0))
    step = require(step != 0, step, "expected a step that is not zero")
    if step.dtype.kind == "f":
        return apply("maximum", astype(apply("ceil", (stop - start) / step), INT64), 0)
    return apply("maximum", -((start - stop) // step), 0)


def arange(
    start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None
) -> Any:
    """As `numpy.arange`. With a traced argument, its length is known only at run time."""
    check_device(device)
    start, stop = (0, start) if stop is None else (start, stop)
    step = 1 if step is None else step
    not_complex([start, stop, step], "a range")
    steps = iota(_arange_length(start, stop, step))
    dtype = result_type(start, stop, step, INT64) if dtype is None else as_dtype(dtype)
    if type(start) is type(step) is int and (start, step) == (0, 1):
        return astype(steps, dtype)
    wide = INT64 if dtype.kind not in "fc" else np.promote_types(dtype, np.float32)
    first, second = (astype(astype(x, dtype), wide) for x in (start, start + step))
    return astype(first + astype(steps, wide) * (second - first), dtype)


def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    check_device(device)
    start, stop, _ = promoted(start, stop, 0.0)
    width, gaps = stop - start, num - 1 if endpoint else num
    places = wrap(layout.expand_dims(iota(num).value, *range(1, 1 + width.ndim)))
    step = width / astype(apply("maximum", gaps, 1), width.dtype)
    points = astype(places, step.dtype) * step + start
    if endpoint:
        points = apply("where", (places == gaps) & (places > 0), stop, points)
    if dtype is not None and as_dtype(dtype).kind in "iu":
        points = apply("floor", points)
    points = asarray(on_values(lambda x: layout.moveaxis(x, 0, axis), points), dtype)
    return (points, apply("where", gaps > 0, step, math.nan)) if retstep else points


def logspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10.0, dtype: Any = None
) -> Any:
    if rank := lift(base).ndim:  # each base gets a whole series, along the first axis
        start = array(start, ndmin=rank)
    return asarray(apply("pow", base, linspace(start, stop, num, endpoint)), dtype)


def meshgrid(*arrays: Any, indexing: str = "xy", sparse: bool = False) -> tuple[Tracer, ...]:
    axes = list(range(len(arrays)))
    if option(indexing, "indexing", ["xy", "ij"]) == "xy":
        axes[:2] = axes[1::-1]
    grids = [
        lift(x).reshape([-1 if a == axis else 1 for a in range(len(axes))])
        for x, axis in zip(arrays, axes, strict=True)
    ]
    shape = common_shape(*(grid.shape for grid in grids))
    return tuple(grid if sparse else full(shape, grid) for grid in grids)


def eye(
    rows: Any,
    columns: Any = None,
    k: Any = 0,
    dtype: Any = None,
    *,
    M: Any = None,
    device: Any = None,
) -> Any:
    """Ones on the diagonal `k`, and zeros elsewhere. The sizes may be traced.

    `M` is NumPy's name for `columns`.
    """
    check_device(device)
    columns = M if columns is None else columns
    m, n = shape_argument([rows, rows if columns is None else columns])
    builder, dtype = active_trace().builder, as_dtype(FLOAT64 if dtype is None else dtype)
    if isinstance(k, int) and k == 0:
        return wrap(matrices.eye(builder, m, n, dtype))
    return astype(wrap(matrices.offsets(builder, m, n) == size_argument(k)), dtype)


def identity(n: Any, /, dtype: Any = None) -> Any:
    return eye(n, dtype=dtype)


def _rows(x: Any) -> Value:
    """The operand of `tril` or `triu`. As in NumPy, a vector is repeated into a square matrix."""
    x = lift(x)
    return value_of(full(x.shape * 2, x) if x.ndim == 1 else x)


def tril(x: Any, /, k: Any = 0) -> Tracer:
    return wrap(matrices.tril(_rows(x), size_argument(k)))


def triu(x: Any, /, k: Any = 0) -> Tracer:
    return wrap(matrices.triu(_rows(x), size_argument(k)))


def diagonal(x: Any, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tracer:
    value = value_of(x)
    matrices.check_matrix_rank(value)
    axes = axes_argument((axis1, axis2), value.ndim)
    return wrap(matrices.diagonal(value, integer(offset, "the offset"), axes))


def diag(x: Any, /, k: int = 0) -> Any:
    x, k = of_rank(x, 1, 2), integer(k, "the offset")
    if x.ndim == 2:
        return diagonal(x, k)
    steps = iota(x.shape[0])
    blank = zeros([x.shape[0] + abs(k)] * 2, x.dtype)
    return blank.at[steps + max(-k, 0), steps + max(k, 0)].set(x)


def tri(rows: Any, columns: Any = None, k: Any = 0, dtype: Any = None) -> Any:
    return tril(ones((rows, rows if columns is None else columns), dtype), k)


def vander(x: Any, /, N: Any = None, increasing: bool = False) -> Any:
    x = of_rank(x, 1)
    x = astype(x, np.promote_types(x.dtype, INT64))
    factors = apply("where", iota(x.shape[0] if N is None else N) > 0, x[:, None], 1)
    powers = apply("cumulative_prod", factors, axis=1)
    return powers if increasing else powers[:, ::-1]
