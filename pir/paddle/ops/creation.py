"""Ops that make a tensor from numbers, and conversions."""

import math
from typing import Any

import numpy as np

from pir.dialects.tensor import matrices, shapes
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import expand_dims
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, at_least_zero, broadcast_to, dim, dims
from pir.errors import DomainError, ShapeError
from pir.ir import OpBuilder, Value
from pir.ir.dtypes import FLOAT32, FLOAT64, INT64, DType, is_integer, limits
from pir.ir.types import TensorType
from pir.paddle.ops.operands import Integer, Integers, Scalar, Tensor
from pir.paddle.ops.rules import Ints, Numbers, Site


def _fit(number: float, dtype: DType) -> float:
    """Paddle holds numbers as floats, so the limits of an integer dtype come rounded outwards."""
    if not is_integer(dtype):
        return number
    if math.isnan(number):
        raise DomainError(f"expected a number that {dtype} can hold, found nan")
    lowest, highest = limits(dtype)
    return int(max(lowest, min(number, highest)))


def scalar(builder: OpBuilder, x: Value | float, dtype: DType) -> Value:
    return astype(x, dtype) if isinstance(x, Value) else builder.constant(_fit(x, dtype), dtype)


def tensor_of(builder: OpBuilder, values: Numbers, shape: Ints, dtype: DType) -> Value:
    if min(shape, default=0) < 0 or len(values) != math.prod(shape):
        raise ShapeError(f"expected values to fill shape {list(shape)}, found {len(values)}")
    with np.errstate(over="ignore"):
        return builder.constant(np.array([_fit(x, dtype) for x in values], dtype).reshape(shape))


def full(*, shape: Ints, value: float, dtype: DType, site: Site) -> Value:
    """With an empty `shape` but a printed type that is no scalar, it is an unset variable."""
    hint = site.hints[0]
    if not shape and isinstance(hint, TensorType) and hint.shape:
        shape, dtype = tuple(map(abs, hint.shape)), hint.dtype
    return broadcast_to(scalar(site.builder, value, dtype), shape)


def full_int_array(*, value: Ints, dtype: DType = INT64, site: Site) -> Value:
    return tensor_of(site.builder, value, (len(value),), dtype)


def full_with_tensor(value: Tensor, shape: Integers, *, dtype: DType) -> Value:
    return broadcast_to(astype(shapes.reshape(value, []), dtype), shape)


def full_like(x: Tensor, value: Scalar, *, dtype: DType | None = None) -> Value:
    return broadcast_to(scalar(x.builder, value, dtype or x.dtype), dims(x))


def full_batch_size_like(
    x: Tensor, *, shape: Ints, dtype: DType, value: float, input_dim_idx: int, output_dim_idx: int
) -> Value:
    sizes: list[Size] = list(shape)
    sizes[output_dim_idx] = dim(x, input_dim_idx)
    return broadcast_to(scalar(x.builder, value, dtype), sizes)


def fill(x: Tensor, value: Scalar) -> Value:
    return full_like(x, value)


def empty(shape: Integers, *, dtype: DType, site: Site) -> Value:
    return broadcast_to(site.builder.constant(0, dtype), shape)


def empty_like(x: Tensor, *, dtype: DType | None = None) -> Value:
    return full_like(x, 0, dtype=dtype)


def assign_value(*, shape: Ints, dtype: DType, values: Numbers, site: Site) -> Value:
    return tensor_of(site.builder, values, shape, dtype)


def assign_value_(output: Tensor, *, shape: Ints, dtype: DType, values: Numbers) -> Value:
    return tensor_of(output.builder, values, shape, dtype)


def cast(x: Tensor, *, dtype: DType) -> Value:
    return astype(x, dtype)


def arange(start: Scalar, end: Scalar, step: Scalar, *, dtype: DType, site: Site) -> Value:
    builder = site.builder
    exact = FLOAT64 if dtype.kind == "f" else INT64
    bounds: list[Any] = [
        astype(x, exact) if isinstance(x, Value) else _fit(x, exact) for x in (start, end, step)
    ]
    first, last, stride = bounds
    if not isinstance(stride, Value) and stride == 0:
        raise DomainError("expected a step that is not zero")
    n = -((first - last) // stride) if exact == INT64 else _ceiling((last - first) / stride)
    return astype(astype(shapes.arange(builder, at_least_zero(n)), exact) * stride + first, dtype)


def _ceiling(x: Value | float) -> Size:
    return astype(apply("ceil", x), INT64) if isinstance(x, Value) else math.ceil(x)


def linspace(start: Scalar, stop: Scalar, number: Integer, *, dtype: DType, site: Site) -> Value:
    first, last, n = (scalar(site.builder, x, FLOAT64) for x in (start, stop, number))
    i = shapes.arange(site.builder, number)
    points = first + i * ((last - first) / apply("maximum", n - 1, 1))
    return astype(where((i == n - 1) & (i > 0), last, points), dtype)


def eye(rows: Integer, columns: Integer, *, dtype: DType, site: Site) -> Value:
    if isinstance(columns, int) and columns == -1:
        columns = rows
    return matrices.eye(site.builder, rows, columns, dtype)


def tril(x: Tensor, *, diagonal: int = 0) -> Value:
    return matrices.tril(x, diagonal)


def triu(x: Tensor, *, diagonal: int = 0) -> Value:
    return matrices.triu(x, diagonal)


def one_hot(x: Tensor, num_classes: Integer) -> Value:
    return astype(expand_dims(x, -1) == shapes.arange(x.builder, num_classes), FLOAT32)
