"""The identity matrix, and the diagonals and triangles of matrices."""

from collections.abc import Sequence
from typing import Any

from pir.dialects.tensor.complex import conj
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.families import from_sizes, index_map
from pir.dialects.tensor.layout import matrix_transpose, permute_dims
from pir.dialects.tensor.shapes import (
    Size,
    arange,
    dim,
    given_shape,
    least,
    merge_sizes,
    split_sizes,
)
from pir.errors import ShapeError
from pir.ir import OpBuilder, Operation, Value, attributes
from pir.ir.core import Field
from pir.ir.dtypes import FLOAT64, DType
from pir.ir.types import Shape, TensorType, Type


def _simpler_eye(*sizes: Value, shape: Shape, dtype: DType) -> Value | None:
    if not sizes:
        return None
    rows, columns = merge_sizes(shape, sizes)
    return eye(sizes[0].builder, rows, columns, dtype)


@index_map(
    "tensor.eye",
    operands=(0, 2),
    attributes={"shape": Field(attributes.shape), "dtype": Field(attributes.dtype, FLOAT64)},
    dimensions=from_sizes,
    simplify=_simpler_eye,
)
def EYE(op: Operation) -> Sequence[Type]:
    """A matrix of the given `shape` and `dtype`, with ones on its diagonal and zeros elsewhere."""
    shape = given_shape(op, op.operands)
    if len(shape) != 2:
        raise ShapeError(f"expected a shape of rank 2, found {list(shape)}")
    return [TensorType(shape, op.attributes["dtype"])]


def eye(builder: OpBuilder, rows: Size, columns: Size, dtype: Any = FLOAT64) -> Value:
    shape, operands = split_sizes([rows, columns])
    return builder.create(EYE, operands, {"shape": shape, "dtype": dtype}).result


def offsets(builder: OpBuilder, rows: Size, columns: Size) -> Value:
    """The diagonal that each element of a matrix is on: 0 is the main one, and 1 is above it."""
    return arange(builder, columns) - arange(builder, rows)[:, None]


def check_matrix_rank(x: Value) -> None:
    if x.ndim < 2:
        raise ShapeError(f"expected at least 2 dimensions, found {x.type}")


def _offsets_of(x: Value) -> Value:
    check_matrix_rank(x)
    return offsets(x.builder, dim(x, x.ndim - 2), dim(x, x.ndim - 1))


def tril(x: Value, k: Size = 0) -> Value:
    return where(_offsets_of(x) <= k, x, x.builder.constant(0, x.dtype))


def triu(x: Value, k: Size = 0) -> Value:
    return where(_offsets_of(x) >= k, x, x.builder.constant(0, x.dtype))


def adjoint(x: Value) -> Value:
    """The conjugate transpose."""
    return conj(matrix_transpose(x))


def diagonal(x: Value, k: int, axes: tuple[int, ...] = (-2, -1)) -> Value:
    last = attributes.normal_axes(axes, x.ndim)
    x = permute_dims(x, [*(axis for axis in range(x.ndim) if axis not in last), *last])
    row, column = max(-k, 0), max(k, 0)
    rest = x[..., row:, column:] if k else x
    steps = arange(x.builder, least(dim(rest, x.ndim - 2), dim(rest, x.ndim - 1)))
    return x[..., steps + row, steps + column]
