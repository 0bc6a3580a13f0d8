"""Linear systems, least squares, inverses and determinants."""

from typing import Any

import numpy as np

from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy._arguments import double, option, promoted
from pir.numpy._linalg import identity_like, mirrored
from pir.numpy._operators import raise_if
from pir.scipy.linalg._arguments import checked, square
from pir.scipy.linalg._banded import bands_of
from pir.scipy.linalg._builders import toeplitz
from pir.scipy.linalg._factors import cho_factor, cho_solve
from pir.tracing.tracer import Tracer, apply

__all__ = [
    "det", "inv", "lstsq", "norm", "pinv", "pinvh", "solve", "solve_toeplitz", "solve_triangular",
]  # fmt: skip

_ABBREVIATIONS = {
    "gen": "general",
    "sym": "symmetric",
    "her": "hermitian",
    "pos": "positive definite",
}
_WIDTHS = {"diagonal": 0, "tridiagonal": 1}
_STRUCTURES = [
    *(None, "banded", "lower triangular", "upper triangular"),
    *(*_WIDTHS, *_ABBREVIATIONS, *_ABBREVIATIONS.values()),
]


def det(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return linalg.det(double(checked(a, check_finite)))


def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Any:
    return linalg.norm(checked(a, check_finite), ord, axis, keepdims)


def solve(
    a: Any,
    b: Any,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Any:
    """Only the elements that a structure has are read."""
    structure = _ABBREVIATIONS.get(option(assume_a, "assume_a", _STRUCTURES), assume_a)
    a, b = square(a, check_finite), checked(b, check_finite)
    b = b if b.ndim else b[None]
    if structure in ("lower triangular", "upper triangular"):
        return linalg.solve_triangular(a, b, int(transposed), structure == "lower triangular")
    if transposed:
        a, lower = a.mT, not lower
    if structure == "positive definite":
        return cho_solve(cho_factor(a, lower, check_finite=False), b, check_finite=False)
    if (width := _WIDTHS.get(structure or "")) is not None:
        return linalg.solve_by("solve_banded", bands_of(a, width), b, lower=width, upper=width)
    if structure in ("symmetric", "hermitian"):
        a = mirrored(a, lower, conjugate=structure == "hermitian")
    return linalg.solve(a, b)


def inv(
    a: Any,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Any:
    a = checked(a, check_finite)
    if assume_a is None:
        return linalg.inv(a)
    return solve(a, identity_like(a), lower, check_finite=False, assume_a=assume_a)


def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    a, b = checked(a, check_finite), checked(b, check_finite)
    return linalg.solve_triangular(a, b, trans, lower, unit_diagonal)


def solve_toeplitz(c_or_cr: Any, b: Any, check_finite: bool = True) -> Any:
    """By LU, on the whole matrix."""
    a = toeplitz(*c_or_cr) if isinstance(c_or_cr, tuple) else toeplitz(c_or_cr)
    return solve(double(checked(a, False)), b, check_finite=check_finite)


def lstsq(
    a: Any,
    b: Any,
    cond: Any = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[Any, ...]:
    """A tall system with one right side has a residual of rank 0, whatever the rank of `a`."""
    option(lapack_driver, "lapack_driver", [None, "gelsd", "gelss", "gelsy"])
    a, b = promoted(checked(a, check_finite), checked(b, check_finite))
    x, residuals, rank, s = linalg.lstsq(a, b, np.finfo(a.dtype).eps if cond is None else cond)
    rank = xp.astype(rank, xp.int64)
    if lapack_driver == "gelsy":
        return x, xp.zeros(0, x.dtype), rank, None
    if b.ndim == 1 and (a.shape[0] > a.shape[1]) is not False:
        residuals = xp.sum(abs(b - a @ x) ** 2)
    return x, residuals, rank, s


def _pseudo_inverse(a: Tracer, atol: Any, rtol: Any, return_rank: bool) -> Any:
    rtol = linalg.cutoff(a, None) if rtol is None else rtol
    for name, x in {"atol": atol, "rtol": rtol}.items():
        if x is not None:
            raise_if(xp.any(xp.asarray(x) < 0), ValueError, f"{name} must not be negative")
    if atol is not None:
        largest = linalg.matrix_norm(apply("stop_gradient", a), ord=2)
        rtol = rtol + atol / xp.where(largest == 0, 1, largest)
    inverse = linalg.pinv(a, rtol=rtol)
    return (inverse, linalg.matrix_rank(a, rtol=rtol)) if return_rank else inverse


def pinv(
    a: Any,
    *,
    atol: Any = None,
    rtol: Any = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    return _pseudo_inverse(checked(a, check_finite), atol, rtol, return_rank)


def pinvh(
    a: Any,
    atol: Any = None,
    rtol: Any = None,
    lower: bool = True,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    return _pseudo_inverse(mirrored(square(a, check_finite), lower), atol, rtol, return_rank)
