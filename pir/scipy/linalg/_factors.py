"""The Cholesky, LU and QR factorizations, and the solves that use their factors."""

from typing import Any

from pir.dialects.tensor.lu import swap_rows
from pir.ir.dtypes import real_dtype
from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy._arguments import common_shape, option, same_size
from pir.scipy.linalg._arguments import checked, is_lower, matrix, square
from pir.tracing.tracer import Tracer, lift, value_of, wrap

__all__ = ["cho_factor", "cho_solve", "cholesky", "lu", "lu_factor", "lu_solve", "qr"]


def cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    return linalg.cholesky(square(a, check_finite), upper=not lower)


def cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Any, bool]:
    """As in LAPACK, the other triangle keeps what `a` has there."""
    a = square(a, check_finite)
    rest = xp.triu(a, 1) if lower else xp.tril(a, -1)
    return linalg.cholesky(a, upper=not lower) + rest, lower


def cho_solve(
    c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    c, lower = square(c_and_lower[0], check_finite), is_lower(c_and_lower[1])

    def solve(b: Tracer) -> Any:
        for trans in ("N", "C") if lower else ("C", "N"):
            b = linalg.solve_triangular(c, b, trans, lower)
        return b

    return linalg.on_columns(solve, checked(b, check_finite))


def lu_factor(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> tuple[Any, ...]:
    return tuple(linalg.factors("lu", matrix(a, check_finite)))


def _swapped(x: Tracer, pivots: Tracer, undo: bool = False) -> Tracer:
    batch = common_shape(x.shape[:-2], pivots.shape[:-1])
    x = xp.broadcast_to(x, (*batch, *x.shape[-2:]))
    return wrap(swap_rows(value_of(x), value_of(pivots), undo))


def lu(
    a: Any,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
) -> tuple[Any, ...]:
    packed, pivots = lu_factor(a, check_finite=check_finite)
    m, k = packed.shape[-2], pivots.shape[-1]
    lower = xp.tril(packed[..., :k], -1) + xp.eye(m, k, dtype=packed.dtype)
    upper = xp.triu(packed[..., :k, :])
    if permute_l:
        return _swapped(lower, pivots, undo=True), upper
    rows = _swapped(xp.arange(m, dtype=xp.int32)[:, None], pivots, undo=True)
    p = rows[..., 0] if p_indices else xp.astype(rows == xp.arange(m), real_dtype(packed.dtype))
    return p, lower, upper


def lu_solve(
    lu_and_piv: Any, b: Any, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    packed, pivots = square(lu_and_piv[0], False), lift(lu_and_piv[1])
    option(trans, "trans", [0, 1, 2])

    def solve(b: Tracer) -> Any:
        for rows in (b.shape[-2], pivots.shape[-1]):
            same_size(packed.shape[-1], rows, "the factors, the pivots and the right side")
        b = b if trans else _swapped(b, pivots)
        for lower in (False, True) if trans else (True, False):
            b = linalg.solve_triangular(packed, b, trans, lower, unit_diagonal=lower)
        return _swapped(b, pivots, undo=True) if trans else b

    return linalg.on_columns(solve, checked(b, check_finite))


def qr(
    a: Any,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    check_finite: bool = True,
) -> tuple[Any, ...]:
    """`lwork` only sizes LAPACK's workspace, which pir does itself."""
    is_economic = option(mode, "mode", ["full", "economic", "r"]) == "economic"
    q, r = linalg.qr(checked(a, check_finite), "reduced" if is_economic else "complete")
    return (r,) if mode == "r" else (q, r)
