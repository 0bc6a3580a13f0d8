"""The functions of `pir.numpy.linalg`."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from pir.dialects.tensor import matrices, solves
from pir.dialects.tensor.complex import abs_squared
from pir.dialects.tensor.matrix_functions import pseudo_inverse
from pir.errors import InputError, LinAlgError, ShapeError
from pir.ir.dtypes import is_complex, real_dtype
from pir.numpy._arguments import (
    axes_argument,
    common_shape,
    floating,
    integer,
    of_rank,
    option,
    promoted,
)
from pir.numpy._creation import asarray, astype, tril, triu
from pir.numpy._elementwise import real, sqrt
from pir.numpy._manipulation import broadcast_to, expand_dims, matrix_transpose, moveaxis
from pir.numpy._phases import phases_of_first, phases_of_largest, with_singular_phases
from pir.numpy._products import cross, matmul, outer, tensordot, vecdot
from pir.numpy._reductions import max, min, sum
from pir.tracing.tracer import Tracer, apply, lift, on_values, wrap

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals",
    "eigvalsh", "inv", "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank",
    "matrix_transpose", "multi_dot", "norm", "outer", "pinv", "qr", "slogdet", "solve",
    "solve_triangular", "svd", "svdvals", "tensordot", "trace", "vecdot", "vector_norm",
]  # fmt: skip

_PINV_RTOL = 1e-15
_UNIT_ROUNDOFF = 2.0**-53
"""LAPACK's cutoff for an `rcond` that is not between 0 and 1. NumPy calls it in float64."""


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


class QRResult(NamedTuple):
    Q: Any
    R: Any


class EigResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def factors(name: str, a: Any, **attributes: Any) -> list[Tracer]:
    value = floating(a).value
    return [wrap(x) for x in value.builder.op(f"tensor.{name}", value, **attributes)]


def adjoint(a: Any) -> Tracer:
    return on_values(matrices.adjoint, a)


def identity_like(a: Any) -> Tracer:
    return on_values(solves.identity_like, a)


def mirrored(a: Any, lower: bool = True, conjugate: bool = True) -> Any:
    """The Hermitian or the symmetric matrix that has this triangle."""
    strict = tril(a, -1) if lower else triu(a, 1)
    mirror, middle = (adjoint(strict), real(a)) if conjugate else (strict.mT, a)
    return apply("where", identity_like(a) == 1, middle, strict + mirror)


def broadcast_stacks(arrays: Sequence[Tracer], rank: int = 2) -> list[Tracer]:
    """Give the arrays one shape before their last `rank` axes."""
    if all(x.ndim == rank for x in arrays):
        return list(arrays)
    batch = common_shape(*(x.shape[:-rank] for x in arrays))
    return [broadcast_to(x, (*batch, *x.shape[-rank:])) for x in arrays]


def on_columns(solve: Callable[[Tracer], Any], b: Tracer) -> Any:
    """Apply a solver of matrices to a right side that may be one vector."""
    if not b.ndim:
        raise ShapeError("expected a vector or matrices on the right, found an array of rank 0")
    return solve(b[:, None])[..., 0] if b.ndim == 1 else solve(b)


def solve_by(name: str, a: Any, b: Any, **attributes: Any) -> Any:
    """Solve by an op. As in NumPy, `b` is a vector if it has rank 1, and else matrices."""
    a, b = promoted(floating(a), floating(b))
    solves.check_matrices(a.value)
    return on_columns(lambda b: apply(name, *broadcast_stacks([a, b]), **attributes), b)


def solve(a: Any, b: Any, /) -> Any:
    return solve_by("solve", a, b)


def solve_triangular(
    a: Any, b: Any, /, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False
) -> Any:
    """As `scipy.linalg.solve_triangular`."""
    a = floating(a)
    if option(trans, "trans", [0, 1, 2, "N", "T", "C"]) not in (0, "N"):
        a, lower = a.mT if trans in (1, "T") else adjoint(a), not lower
    if unit_diagonal:
        a = apply("where", identity_like(a), 1, a)
    return solve_by("solve_triangular", a, b, lower=bool(lower))


def inv(a: Any, /) -> Tracer:
    return on_values(solves.inverse, floating(a))


def det(a: Any, /) -> Tracer:
    return apply("det", floating(a))


def slogdet(a: Any, /) -> SlogdetResult:
    return SlogdetResult(*factors("slogdet", a))


def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    return apply("cholesky", floating(a).mT).mT if upper else apply("cholesky", floating(a))


def qr(a: Any, /, mode: str = "reduced") -> Any:
    q, r = factors("qr", a, full=option(mode, "mode", ["reduced", "complete", "r"]) == "complete")
    return r if mode == "r" else QRResult(q, r)


def eigh(a: Any, /, UPLO: str = "L") -> EighResult:
    is_upper = option(UPLO.upper(), "UPLO", ["L", "U"]) == "U"
    return hermitian_eig(adjoint(a) if is_upper else a)


def hermitian_eig(a: Any, **attributes: Any) -> EighResult:
    w, v = factors("eigh", a, **attributes)
    return EighResult(w, v * phases_of_first(v) if is_complex(v.dtype) else v)


def eig(a: Any, /) -> EigResult:
    """Both results are complex, even where NumPy would find that they can be real."""
    w, v = factors("eig", a)
    return EigResult(w, v * phases_of_largest(v))


def eigvals(a: Any, /) -> Tracer:
    return factors("eig", a)[0]


def eigvalsh(a: Any, /, UPLO: str = "L") -> Any:
    return eigh(a, UPLO).eigenvalues


def svd(a: Any, /, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if not compute_uv:
        return svdvals(a)
    u, s, vh = factors("svd", a, full=bool(full_matrices))
    return (
        SVDResult(*with_singular_phases(u, s, vh)) if is_complex(u.dtype) else SVDResult(u, s, vh)
    )


def svdvals(a: Any, /) -> Tracer:
    return factors("svd", a)[1]


def pinv(a: Any, /, rcond: Any = None, *, hermitian: bool = False, rtol: Any = _PINV_RTOL) -> Any:
    """As in NumPy, `rtol=None` asks for the standard's cutoff, which grows with the matrix."""
    if rcond is not None and rtol is not _PINV_RTOL and rtol is not None:
        raise InputError("expected `rcond` or `rtol`, not both")
    a = mirrored(floating(a)) if hermitian else floating(a)
    return _pseudo_inverse(a, rtol if rcond is None else rcond)


def _pseudo_inverse(a: Tracer, rtol: Any) -> Tracer:
    return on_values(pseudo_inverse, a, cutoff(a, rtol))


def matrix_power(a: Any, n: int, /) -> Any:
    a, n = asarray(a), integer(n, "the exponent")
    matrices.check_matrix_rank(a.value)
    solves.square_shape(a.value.shape)
    if n < 0:
        return matrix_power(inv(a), -n)
    if n < 2:
        return a if n else broadcast_to(identity_like(a), a.shape)
    half = matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    """The derivative at a vector of zeros is zero."""
    x, ord = floating(x), ord.item() if isinstance(ord, np.generic) else ord
    if not isinstance(ord, int | float):
        raise InputError(f"expected the order of a vector's norm as a number, found {ord!r}")
    if ord == 2:
        return sqrt(sum(on_values(abs_squared, x), axis, keepdims=keepdims))
    if ord == math.inf:
        return _largest(abs(x), axis, keepdims)
    if ord == -math.inf:
        return min(abs(x), axis, keepdims=keepdims)
    if ord == 0:
        return sum(astype(x != 0, real_dtype(x.dtype)), axis, keepdims=keepdims)
    return sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


def _largest(x: Any, axis: Any, keepdims: bool = False) -> Any:
    is_filled = all(x.value.shape[a] > 0 for a in axes_argument(axis, x.ndim))
    return max(x, axis, keepdims=keepdims, initial=None if is_filled else 0)


def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    x = floating(x)
    option(ord, "ord", ["fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf])
    if ord == "fro":
        result = vector_norm(x, axis=(-2, -1))
    elif ord == "nuc":
        result = sum(svdvals(x), -1)
    else:
        sizes = svdvals(x) if abs(ord) == 2 else sum(abs(x), -2 if abs(ord) == 1 else -1)
        result = _largest(sizes, -1) if ord > 0 else min(sizes, -1)
    return expand_dims(result, (-2, -1)) if keepdims else result


def norm(x: Any, /, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """The derivative at zero is zero."""
    x = floating(x)
    axes = axes_argument(axis, x.ndim)
    if len(axes) == 1 or (ord is None and axis is None):
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ShapeError(f"expected the axes of a vector or of a matrix, found {list(axes)}")
    result = matrix_norm(moveaxis(x, axes, (-2, -1)), ord="fro" if ord is None else ord)
    return expand_dims(result, axes) if keepdims else result


def cond(a: Any, /, p: Any = 2) -> Any:
    """That of a singular matrix is infinite."""
    a = floating(a)
    if p in (2, -2, None):
        s = svdvals(a)
        first, last = s[..., 0], s[..., -1]
        return apply("where", first == 0, math.inf, last / first if p == -2 else first / last)
    is_singular = slogdet(a).sign == 0
    inverse = inv(apply("where", is_singular[..., None, None], identity_like(a), a))
    return apply(
        "where", is_singular, math.inf, matrix_norm(a, ord=p) * matrix_norm(inverse, ord=p)
    )


def cutoff(a: Tracer, rtol: Any) -> Any:
    """The share of the largest singular value up to which the others count as zero."""
    dtype = real_dtype(a.dtype)
    if rtol is None:
        return astype(apply("maximum", *a.shape[-2:]), dtype) * np.finfo(dtype).eps
    return asarray(rtol, dtype=dtype)


def _is_significant(a: Tracer, s: Tracer, rtol: Any) -> Any:
    return s > cutoff(floating(a), rtol)[..., None] * _largest(s, -1, keepdims=True)


def matrix_rank(a: Any, /, tol: Any = None, *, hermitian: bool = False, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise InputError("expected `tol` or `rtol`, not both")
    if lift(a).ndim < 2:
        return astype(sum(lift(a) != 0) > 0, np.int64)
    a = mirrored(floating(a)) if hermitian else a
    if tol is not None:
        return sum(svdvals(a) > asarray(tol)[..., None], -1)
    return sum(_is_significant(lift(a), svdvals(a), rtol), -1)


def lstsq(a: Any, b: Any, /, rcond: Any = None) -> tuple[Any, ...]:
    """The solution, the residuals, the rank and the singular values, as in NumPy."""
    a, b = promoted(floating(of_rank(a, 2)), floating(of_rank(b, 1, 2)))
    (m, n), s = a.shape, svdvals(a)
    if rcond is not None:
        rcond = apply("where", (rcond > 0) & (rcond < 1), rcond, _UNIT_ROUNDOFF)
    rank = sum(_is_significant(a, s, rcond))

    def by_qr() -> Any:
        q, r = qr(a)
        return solve_triangular(r[:, : r.shape[0]], adjoint(q) @ b)

    def by_svd() -> Any:
        inverse = _pseudo_inverse(a, rcond)
        x = inverse @ b
        return x + inverse @ (b - a @ x)  # which regains the digits that forming an inverse lost

    if isinstance(m < n, bool) and m < n:
        x = by_svd()
    else:
        is_full, builder = (rank == n).value, a.value.builder
        x = wrap(*builder.branch(is_full, lambda: [by_qr().value], lambda: [by_svd().value]))
    squares = sum(on_values(abs_squared, b - a @ x), 0).ravel()
    return x, squares[: squares.shape[0] * ((rank == n) & (m > n))], astype(rank, np.int32), s


def multi_dot(arrays: Any, /) -> Any:
    return reduce(matmul, arrays)


def diagonal(x: Any, /, *, offset: int = 0) -> Any:
    return lift(x).diagonal(offset, -2, -1)


def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return sum(diagonal(x, offset=offset), -1, dtype)
