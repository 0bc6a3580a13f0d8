"""Linear systems and determinants, on the last two axes of tensors in LAPACK's four dtypes."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from pir.dialects.tensor.complex import imag
from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.families import check_same_dtype, on_last_axes
from pir.dialects.tensor.layout import matrix_transpose as transpose
from pir.dialects.tensor.matrices import check_matrix_rank, eye, tril, triu
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, arange, broadcast_to, dim, dims, full_like, may_equal
from pir.errors import ShapeError, TypeMismatchError
from pir.ir import Operation, Value, attributes
from pir.ir.core import Cotangent, Field
from pir.ir.definition import define
from pir.ir.dtypes import INT64, LAPACK_DTYPES, is_complex, real_dtype
from pir.ir.types import DYNAMIC, Shape, TensorType, Type

define_on_matrices = partial(define, dimensions=on_last_axes, takes_complex=True)


def check_matrices(a: Value) -> None:
    if a.dtype not in LAPACK_DTYPES:
        raise TypeMismatchError(
            f"expected float32, float64, complex64 or complex128, found {a.dtype}"
        )
    check_matrix_rank(a)


def square_shape(shape: Shape) -> Shape:
    rows, columns = shape[-2:]
    if rows != columns and DYNAMIC not in (rows, columns):
        raise ShapeError(f"expected square matrices, found shape {list(shape)}")
    return (*shape[:-2], *[max(rows, columns)] * 2)


def square_type(a: Value) -> TensorType:
    check_matrices(a)
    return TensorType(square_shape(a.shape), a.dtype)


def check_system(a: Shape, b: Shape) -> None:
    if not may_equal(square_shape(a)[:-1], b[:-1]):
        raise ShapeError(
            f"expected shapes [..., n, n] and [..., n, k], found {list(a)} and {list(b)}"
        )


def _solution_type(op: Operation) -> Sequence[Type]:
    a, b = op.operands
    check_matrices(a)
    check_same_dtype(a, b)
    check_system(a.shape, b.shape)
    return [b.type]


def identity_like(a: Value) -> Value:
    n = dim(a, a.ndim - 1)
    return eye(a.builder, n, n, a.dtype)


def inverse(a: Value) -> Value:
    square_type(a)
    return apply("solve", a, broadcast_to(identity_like(a), dims(a)))


def _solve_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    by_b = apply("solve", transpose(op.operands[0]), g)
    return -(by_b @ transpose(op.result)), by_b


@define_on_matrices("tensor.solve", operands=2, vjp=_solve_vjp)
def SOLVE(op: Operation) -> Sequence[Type]:
    """The `x` of `a @ x = b`, by LU with partial pivoting. A singular `a` is an error."""
    return _solution_type(op)


def solve_triangular(a: Value, b: Value, lower: bool) -> Value:
    return apply("solve_triangular", a, b, lower=lower)


def _triangular_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    lower = op.attributes["lower"]
    by_b = solve_triangular(transpose(op.operands[0]), g, not lower)
    return (tril if lower else triu)(-(by_b @ transpose(op.result))), by_b


@define_on_matrices(
    "tensor.solve_triangular",
    operands=2,
    attributes={"lower": Field(attributes.boolean, False)},
    vjp=_triangular_vjp,
)
def SOLVE_TRIANGULAR(op: Operation) -> Sequence[Type]:
    """The `x` of `a @ x = b`, reading one triangle of `a`. A zero on its diagonal is an error."""
    return _solution_type(op)


def _is_singular(a: Value) -> Value:
    """Test the sign from `slogdet`, since the determinant itself can underflow to zero."""
    sign: Value = a.builder.op("tensor.slogdet", a)[0]
    return sign == 0


def _cofactors(a: Value) -> Value:
    """Find each cofactor as the determinant with a row replaced: slow, but always defined."""
    builder, n = a.builder, dim(a, a.ndim - 1)
    units, rows = identity_like(a)[:, None, :], arange(builder, n)[:, None]

    def trip(i: Value, made: Value) -> Sequence[Value]:
        row = apply("det", where(rows == i, units, a[..., None, :, :]))
        return i + 1 < n, i + 1, apply("index_set", made, row, key=(..., i, slice(None)))

    first = builder.constant(0, INT64)
    return builder.loop(first < n, [first, full_like(a, 0)], trip)[1]


def _scaled_inverse(a: Value, det: Value) -> Value:
    """`det * inverse(a).mT`, with `det` in two factors where it alone overflows or underflows."""
    sign, log = (x[..., None, None] for x in a.builder.op("tensor.slogdet", a))
    det, half, slope = det[..., None, None], apply("exp", log / 2), transpose(inverse(a))
    is_normal = (apply("abs", det) >= float(np.finfo(a.dtype).tiny)) & apply("isfinite", det)
    return where(is_normal, det * slope, sign * half * (half * slope))


def _det_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    (a,) = op.operands
    (slope,) = a.builder.branch(
        apply("any", _is_singular(a)),
        lambda: [_cofactors(a)],
        lambda: [_scaled_inverse(a, op.result)],
    )
    return [scale(g[..., None, None], slope)]


@define_on_matrices("tensor.det", vjp=_det_vjp)
def DET(op: Operation) -> Sequence[Type]:
    """The determinant. Its derivatives are right at a singular matrix too."""
    type = square_type(op.operands[0])
    return [TensorType(type.shape[:-2], type.dtype)]


def _slogdet_vjp(op: Operation, by_sign: Value | None, g: Value | None) -> Sequence[Cotangent]:
    if by_sign is not None and is_complex(by_sign.dtype):
        turn = imag(by_sign * op.results[0]) * 1j
        g = turn if g is None else g + turn
    if g is None:
        return ()
    (a,), is_singular = op.operands, (op.results[0] == 0)[..., None, None]
    slope = transpose(inverse(where(is_singular, identity_like(a), a)))
    return [scale(astype(g, a.dtype)[..., None, None], where(is_singular, math.nan, slope))]


@define_on_matrices("tensor.slogdet", vjp=_slogdet_vjp)
def SLOGDET(op: Operation) -> Sequence[Type]:
    """The sign of the determinant and the logarithm of its size: 0 and -inf if it is singular."""
    type = square_type(op.operands[0])
    return [TensorType(type.shape[:-2], dtype) for dtype in (type.dtype, real_dtype(type.dtype))]
