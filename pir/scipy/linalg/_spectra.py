"""Eigenvalues and singular values."""

from typing import Any

from pir.errors import InputError
from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy._arguments import of_rank, option, promoted, require, same_size
from pir.numpy._linalg import mirrored
from pir.numpy._phases import phases_of_largest
from pir.scipy.linalg._arguments import checked, square
from pir.tracing.tracer import Tracer

__all__ = [
    "eig", "eigh", "eigh_tridiagonal", "eigvals", "eigvalsh", "eigvalsh_tridiagonal", "svd",
    "svdvals",
]  # fmt: skip


def _pencil(a: Any, b: Any, check_finite: bool) -> list[Tracer]:
    a, b = promoted(square(a, check_finite), square(b, check_finite))
    same_size(a.shape[-1], b.shape[-1], "the matrices a and b")
    return [a, b]


def eig(
    a: Any,
    b: Any = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    """`b` must not be singular, since the problem is solved as that of `inv(b) @ a`."""
    if b is None:
        w, v = linalg.eig(square(a, check_finite))
    else:
        a, b = _pencil(a, b, check_finite)
        w, v = linalg.eig(linalg.solve(b, a))
    if not left:
        return (w, v) if right else w
    duals = linalg.adjoint(linalg.inv(v if b is None else b @ v))
    duals = duals * phases_of_largest(duals) / linalg.vector_norm(duals, axis=-2, keepdims=True)
    return (w, duals, v) if right else (w, duals)


def eigvals(a: Any, b: Any = None, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return eig(a, b, right=False, check_finite=check_finite)


def _generalized(a: Tracer, b: Tracer, lower: bool, type: int) -> tuple[Any, Any]:
    """The Cholesky factor of `b` turns each of LAPACK's three types into a plain problem."""
    a, factor = mirrored(a, lower), linalg.cholesky(b if lower else linalg.adjoint(b))
    if type == 1:
        half = linalg.solve_triangular(factor, a, lower=True)
        w, y = linalg.eigh(linalg.solve_triangular(factor, linalg.adjoint(half), lower=True))
    else:
        w, y = linalg.eigh(linalg.adjoint(factor) @ a @ factor)
    return w, factor @ y if type == 3 else linalg.solve_triangular(factor, y, "C", lower=True)


def _subset(w: Tracer, v: Tracer, by_index: Any, by_value: Any) -> tuple[Any, Any]:
    if by_index is not None and by_value is not None:
        raise InputError("expected `subset_by_index` or `subset_by_value`, not both")
    if by_index is not None:
        low, high = by_index
        message = "expected the range of indices to have 0 <= low <= high < n"
        w = require((low >= 0) & (low <= high) & (high < w.shape[-1]), w, message)
        return w[..., low : high + 1], v[..., low : high + 1]
    if by_value is not None:
        is_wanted = (of_rank(w, 1) > by_value[0]) & (w <= by_value[1])
        return w[is_wanted], v[:, is_wanted]
    return w, v


def eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: str | None = None,
) -> Any:
    """A subset is cut from the whole decomposition, which its derivative needs."""
    if b is None:
        a = square(a, check_finite)
        mrrr = option(driver, "driver", [None, "ev", "evd", "evr", "evx"]) in (None, "evr")
        w, v = linalg.hermitian_eig(a if lower else linalg.adjoint(a), mrrr=mrrr)
    else:
        option(driver, "driver", [None, "gv", "gvd", "gvx"])
        a, b = _pencil(a, b, check_finite)
        w, v = _generalized(a, b, lower, option(type, "type", [1, 2, 3]))
    w, v = _subset(w, v, subset_by_index, subset_by_value)
    return w if eigvals_only else (w, v)


def eigvalsh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: str | None = None,
) -> Any:
    subset = {"subset_by_index": subset_by_index, "subset_by_value": subset_by_value}
    return eigh(a, b, lower=lower, type=type, check_finite=check_finite, driver=driver, **subset)[0]


def eigh_tridiagonal(
    d: Any,
    e: Any,
    eigvals_only: bool = False,
    select: Any = "a",
    select_range: Any = None,
    check_finite: bool = True,
) -> Any:
    """It decomposes the whole matrix, in cubic time."""
    d, e = (of_rank(checked(x, check_finite), 1) for x in (d, e))
    same_size(d.shape[0] - 1, e.shape[0], "all of d but one element, and e,")
    kind = option(select, "select", ["a", "all", "i", "index", "v", "value"])[0]
    ranges = (select_range if kind == x else None for x in "iv")
    w, v = _subset(*linalg.eigh(xp.diag(d) + xp.diag(e, -1)), *ranges)
    return w if eigvals_only else (w, v)


def eigvalsh_tridiagonal(
    d: Any, e: Any, select: Any = "a", select_range: Any = None, check_finite: bool = True
) -> Any:
    return eigh_tridiagonal(d, e, True, select, select_range, check_finite)


def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    option(lapack_driver, "lapack_driver", ["gesdd", "gesvd"])
    factors = linalg.svd(checked(a, check_finite), full_matrices, compute_uv)
    return tuple(factors) if compute_uv else factors


def svdvals(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return linalg.svdvals(checked(a, check_finite))
