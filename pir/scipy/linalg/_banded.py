"""Banded systems. A matrix is given by its diagonals, as `pir.dialects.tensor.bands` describes."""

from typing import Any

from pir.api.control_flow import fori_loop
from pir.dialects.tensor.bands import transposed
from pir.dialects.tensor.matrices import check_matrix_rank
from pir.errors import LinAlgError
from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy._arguments import integer, of_rank, size_argument
from pir.numpy._operators import raise_if
from pir.scipy.linalg._arguments import checked, is_lower
from pir.tracing.tracer import Tracer, value_of, wrap

__all__ = ["cho_solve_banded", "cholesky_banded", "solve_banded", "solveh_banded"]


def bands_of(a: Tracer, width: int) -> Any:
    """The diagonals of a full matrix, up to this far from the main one."""
    columns = xp.arange(a.shape[-1])
    rows = xp.clip(columns + xp.arange(-width, width + 1)[:, None], 0, a.shape[-1] - 1)
    return a[..., rows, columns]


def _adjoint(bands: Tracer, lower: bool) -> Any:
    """Of a triangular matrix."""
    below = size_argument(bands.shape[-2] - 1 if lower else 0)
    return xp.conj(wrap(transposed(value_of(bands), below)))


def _lower_bands(ab: Any, lower: bool, check_finite: bool) -> Any:
    bands = checked(ab, check_finite)
    check_matrix_rank(value_of(bands))
    return bands if lower else _adjoint(bands, lower)


def solve_banded(
    l_and_u: Any,
    ab: Any,
    b: Any,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    lower, upper = (integer(n, "each number of diagonals") for n in l_and_u)
    ab, b = checked(ab, check_finite), checked(b, check_finite)
    return linalg.solve_by("solve_banded", ab, b, lower=lower, upper=upper)


def solveh_banded(
    ab: Any,
    b: Any,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    lower: bool = False,
    check_finite: bool = True,
) -> Any:
    bands = _lower_bands(ab, lower, check_finite)
    return linalg.solve_by("solve_definite_banded", bands, checked(b, check_finite))


def cholesky_banded(
    ab: Any, overwrite_ab: bool = False, lower: bool = False, check_finite: bool = True
) -> Any:
    """Each step finishes one column, and takes its share from the next few."""
    given = of_rank(checked(ab, check_finite), 2)
    (width, n), steps = given.shape, xp.arange(given.shape[0])
    rows = steps[:, None] + xp.arange(n)
    is_inside = rows < n if lower else rows >= width - 1
    start = xp.where(rows < n, _lower_bands(given, lower, False), 0)
    below = steps[1:, None] + steps

    def step(j: Any, columns: Any) -> Any:
        pivot = xp.real(columns[j, 0])
        raise_if(~(pivot > 0), LinAlgError, "the matrix is not positive definite")
        column = xp.where(steps == 0, pivot, columns[j]) / xp.sqrt(pivot)
        share = xp.pad(column, (0, width))[below] * xp.conj(column[1:, None])
        return columns.at[j].set(column).at[j + steps[1:]].add(-share)

    factor = fori_loop(0, n, step, xp.pad(start.T, ((0, width), (0, 0))))[:n].T
    return xp.where(is_inside, factor if lower else _adjoint(factor, True), given)


def cho_solve_banded(
    cb_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    bands = _lower_bands(cb_and_lower[0], is_lower(cb_and_lower[1]), check_finite)
    width = integer(bands.shape[-2] - 1, "the number of diagonals")

    def solve(b: Tracer) -> Any:
        y = linalg.solve_by("solve_banded", bands, b, lower=width, upper=0)
        return linalg.solve_by("solve_banded", _adjoint(bands, True), y, lower=0, upper=width)

    return linalg.on_columns(solve, checked(b, check_finite))
