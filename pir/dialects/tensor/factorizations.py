"""Cholesky, QR, eigenvalues and singular values, on the last two axes.

A Hermitian matrix is read from its lower triangle, so its upper one has no derivative. Where a
result is one basis of many (the columns that `full` adds), the derivative is that of a basis
which does not rotate within its span: right for any function that does not depend on the choice.
So it is with the vectors of equal values, of which `autodiff/ties.py` says more, and with the phase
of a complex vector, which `pir.numpy.linalg` then fixes.
"""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from pir.dialects.tensor.complex import conj, real
from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.layout import concat
from pir.dialects.tensor.layout import matrix_transpose as transpose
from pir.dialects.tensor.matrices import adjoint, diagonal, tril, triu
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, broadcast_to, dims, full_like, least
from pir.dialects.tensor.solves import (
    check_matrices,
    define_on_matrices,
    identity_like,
    solve_triangular,
    square_type,
)
from pir.ir import Operation, Value, attributes
from pir.ir.core import OPTIONAL, Cotangent, Field
from pir.ir.dtypes import complex_dtype, is_complex, real_dtype
from pir.ir.types import TensorType, Type

_FULL = {"full": Field(attributes.boolean, False)}


def _with_conjugates(rule: Callable[..., Sequence[Value]]) -> Callable[..., Sequence[Cotangent]]:
    """Adapt a rule that is written with adjoints, and so for the conjugates of the cotangents."""

    @wraps(rule)
    def vjp(op: Operation, *cotangents: Value | None) -> Sequence[Cotangent]:
        return list(map(conj, rule(op, *(g if g is None else conj(g) for g in cotangents))))

    return vjp


def _lower_half(x: Value) -> Value:
    """The lower triangle, with half of the diagonal."""
    return tril(x) * (1 - 0.5 * identity_like(x))


def _to_lower_triangle(g: Value) -> Value:
    """The cotangent of a Hermitian matrix, as that of the triangle which it was read from."""
    return _lower_half(g + adjoint(g))


def _divide_right(x: Value, triangle: Value, lower: bool) -> Value:
    """`x @ adjoint(inverse(triangle))`."""
    return adjoint(solve_triangular(triangle, adjoint(x), lower))


def largest_magnitude(x: Value) -> Value:
    """Along the last axis, which stays. It is 0 if that is empty."""
    zero = broadcast_to(x.builder.constant(0, real_dtype(x.dtype)), [*dims(x)[:-1], 1])
    return apply("max", concat([abs(x), zero], -1), axis=-1, keepdims=True)


def noise_floor(values: Value) -> Value:
    """How far rounding moves eigenvalues or singular values, relative to the largest.

    The matrix was rounded to its dtype, and is then factored in float64.
    """
    n = astype(values.builder.value(dims(values)[-1]), real_dtype(values.dtype))
    return 4 * float(np.finfo(values.dtype).eps) + n * (16 * float(np.finfo(float).eps))


def _is_noise(x: Value, values: Value) -> Value:
    return x <= noise_floor(values) * largest_magnitude(values)[..., None]


def are_tied(values: Value) -> Value:
    """For each pair of values, whether they are so close that their gap has few right digits."""
    across, down = values[..., None, :], values[..., :, None]
    margin = abs(across + down) * float(np.finfo(values.dtype).eps) ** (2 / 3)
    return _is_noise(abs(across - down) - margin, values)


def are_zeros(s: Value) -> Value:
    """For each pair of singular values, whether both are lost in rounding."""
    return _is_noise(s[..., None, :] + s[..., :, None], s)


def _quotient(g: Value, divisors: Value, is_dropped: Value) -> Value:
    return scale(g, astype(where(is_dropped, 0, 1 / where(is_dropped, 1, divisors)), g.dtype))


def _skew(x: Value) -> Value:
    return x - adjoint(x)


def _or_zeros(g: Value | None, like: Value) -> Value:
    return full_like(like, 0) if g is None else g


@_with_conjugates
def _cholesky_vjp(op: Operation, g: Value) -> Sequence[Value]:
    upper = adjoint(op.result)
    inner = solve_triangular(upper, _lower_half(upper @ tril(g)), lower=False)
    return [_to_lower_triangle(_divide_right(inner, upper, lower=False))]


@define_on_matrices("tensor.cholesky", vjp=_cholesky_vjp)
def CHOLESKY(op: Operation) -> Sequence[Type]:
    """The lower `l` of `a = l @ conj(l).mT`. A matrix that is not positive definite is an error."""
    return [square_type(op.operands[0])]


@_with_conjugates
def _eigh_vjp(op: Operation, by_w: Value | None, by_v: Value | None) -> Sequence[Value]:
    w, v = op.results
    left = v * _or_zeros(by_w, w)[..., None, :]
    if by_v is not None:
        gaps = w[..., None, :] - w[..., :, None]
        left = left + v @ _quotient(_skew(adjoint(v) @ by_v), 2 * gaps, are_tied(w))
    return [_to_lower_triangle(left @ adjoint(v))]


@define_on_matrices(
    "tensor.eigh", attributes={"mrrr": Field(attributes.boolean, OPTIONAL)}, vjp=_eigh_vjp
)
def EIGH(op: Operation) -> Sequence[Type]:
    """The eigenvalues of a Hermitian matrix in rising order, and its eigenvectors as columns.

    With `mrrr` the algorithm is SciPy's and not NumPy's, which may give a vector the other sign.
    """
    type = square_type(op.operands[0])
    return [TensorType(type.shape[:-1], real_dtype(type.dtype)), type]


def turns_of_eigenvectors(v: Value, g: Value) -> Value:
    """The cotangent of adding each vector to each other one, which then regains its length."""
    inner = transpose(v) @ g
    return inner - (transpose(v) @ conj(v)) * diagonal(inner, 0)[..., None, :]


def _eig_vjp(op: Operation, by_w: Value | None, by_v: Value | None) -> Sequence[Cotangent]:
    (a,), (w, v) = op.operands, op.results
    right = _or_zeros(by_w, w)[..., None] * transpose(v)
    if by_v is not None:
        gaps = w[..., None, :] - w[..., :, None]
        right = right + _quotient(turns_of_eigenvectors(v, by_v), gaps, are_tied(w)) @ transpose(v)
    by_a = apply("solve", transpose(v), right)
    return [by_a if is_complex(a.dtype) else real(by_a)]


@define_on_matrices("tensor.eig", vjp=_eig_vjp)
def EIG(op: Operation) -> Sequence[Type]:
    """The complex eigenvalues of any square matrix, and its eigenvectors as columns of length 1."""
    shape, dtype = square_type(op.operands[0]).shape, complex_dtype(op.operands[0].dtype)
    return [TensorType(shape[:-1], dtype), TensorType(shape, dtype)]


def _factor_types(op: Operation, *labels: str) -> Sequence[Type]:
    """For an m by n operand, with k the smaller: a result for each string of these letters.

    A vector is real.
    """
    (a,) = op.operands
    check_matrices(a)
    m, n = a.shape[-2:]
    sizes = {"m": m, "n": n, "k": min(m, n)}
    shapes = (tuple(sizes[x] for x in label) for label in labels)
    return [TensorType(a.shape[:-2] + x, a.dtype if x[1:] else real_dtype(a.dtype)) for x in shapes]


def _reduced(basis: Value, g: Value | None, k: Size, full: bool) -> tuple[Value, Any]:
    """The first `k` columns of an orthogonal basis, and a cotangent that covers the rest too."""
    if not full:
        return basis, g
    first, rest = basis[..., :k], basis[..., k:]
    return first, None if g is None else g[..., :k] - rest @ (adjoint(g[..., k:]) @ first)


@_with_conjugates
def _qr_vjp(op: Operation, by_q: Value | None, by_r: Value | None) -> Sequence[Value]:
    """A wide matrix is split into a square one and more columns, whose `r` is `q.mT @ columns`."""
    (a,), (q, r) = op.operands, op.results
    k = least(*dims(a)[-2:])
    q, by_q = _reduced(q, by_q, k, op.attributes["full"])
    by_r = triu(_or_zeros(by_r, r))
    square, by_square, by_rest = r[..., :k, :k], by_r[..., :k, :k], by_r[..., :k, k:]
    by_q = _or_zeros(by_q, q) + a[..., k:] @ adjoint(by_rest)
    inner = _lower_half(square @ adjoint(by_square) - adjoint(by_q) @ q)
    by_first = _divide_right(by_q + q @ (inner + adjoint(inner)), square, lower=False)
    return [concat([by_first, q @ by_rest], -1)]


@define_on_matrices("tensor.qr", attributes=_FULL, vjp=_qr_vjp)
def QR(op: Operation) -> Sequence[Type]:
    """`q` with orthonormal columns, square if `full`, and the upper `r` of `a = q @ r`."""
    return _factor_types(op, *(("mm", "mn") if op.attributes["full"] else ("mk", "kn")))


def _outside_span(basis: Value, g: Value, s: Value) -> Value:
    """The part of `g` outside the span of the basis, divided by `s`; zero for a square basis.

    The vector of a zero singular value is not unique, and is taken not to rotate.
    """
    rows, columns = dims(basis)[-2:]
    is_tall = basis.builder.value(rows > columns)
    return scale(
        where(is_tall, g - basis @ (adjoint(basis) @ g), 0),
        astype(1 / where(s == 0, math.inf, s), g.dtype)[..., None, :],
    )


@_with_conjugates
def _svd_vjp(op: Operation, by_u: Any, by_s: Value | None, by_vh: Any) -> Sequence[Value]:
    (u, s, vh), k, full = op.results, least(*dims(op.operands[0])[-2:]), op.attributes["full"]
    u, by_u = _reduced(u, by_u, k, full)
    v, by_v = _reduced(adjoint(vh), None if by_vh is None else adjoint(by_vh), k, full)
    left = u * _or_zeros(by_s, s)[..., None, :]
    if by_u is None and by_v is None:
        return [left @ adjoint(v)]
    by_u, by_v = _or_zeros(by_u, u), _or_zeros(by_v, v)
    turn_u, turn_v = _skew(adjoint(u) @ by_u), _skew(adjoint(v) @ by_v)
    across, down = s[..., None, :], s[..., :, None]
    together = _quotient(turn_u + turn_v, 2 * (across - down), are_tied(s))
    apart = _quotient(turn_u - turn_v, 2 * (across + down), are_zeros(s))
    left = left + u @ (together + apart) + _outside_span(u, by_u, s)
    return [left @ adjoint(v) + u @ adjoint(_outside_span(v, by_v, s))]


@define_on_matrices("tensor.svd", attributes=_FULL, vjp=_svd_vjp)
def SVD(op: Operation) -> Sequence[Type]:
    """`u`, the singular values in falling order, and `vh`. With `full` the two are square."""
    return _factor_types(op, *(("mm", "k", "nn") if op.attributes["full"] else ("mk", "k", "kn")))
