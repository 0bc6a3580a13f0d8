"""Kernels of the sparse product, factorization and solve, by NumPy and SciPy's SuperLU."""

from typing import Any

import numpy as np

from executor.kernels.tables import KernelTable
from pir.dialects.tensor.sparse import FACTOR_DTYPES, PRODUCT_DTYPES, Factors, check_entries
from pir.errors import ShapeError
from pir.ir.dtypes import INT32
from pir.ir.types import Array

KERNELS = KernelTable()

DAMAGED = "these are not the factors of a matrix of this size"


def _within(values: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> list[Array]:
    """The entries that lie inside a matrix of this shape."""
    is_inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    return [x if is_inside.all() else x[..., is_inside] for x in (values, rows, columns)]


@KERNELS.kernel("tensor.sparse_product", PRODUCT_DTYPES)
def _product(values: Array, x: Array, rows: Array, columns: Array, size: Any) -> Array:
    check_entries(values.shape, rows.shape, columns.shape)
    values, rows, columns = _within(values, rows, columns, (size, x.shape[-1]))
    stack = np.broadcast_shapes(values.shape[:-1], x.shape[:-1])
    values, x = (np.broadcast_to(a, (*stack, a.shape[-1])) for a in (values, x))
    y = np.zeros((*stack, size), x.dtype)
    for i in np.ndindex(stack):
        np.add.at(y[i], rows, values[i] * x[i][columns])
    return y


def _singular(n: int, dtype: Any) -> Factors[Array]:
    empty = np.zeros(0, dtype), np.zeros(0, INT32), np.zeros(n + 1, INT32)
    return Factors(*empty, *empty, np.full(n, np.nan, dtype), *[np.arange(n, dtype=INT32)] * 2)


@KERNELS.kernel("tensor.sparse_lu", FACTOR_DTYPES)
def _lu(
    values: Array, rows: Array, columns: Array, *, size: int, ordering: str, **options: float
) -> Factors[Array]:
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import spilu, splu

    if not size or not values.shape == rows.shape == columns.shape or np.isnan(values).any():
        return _singular(size, values.dtype)
    values, *positions = _within(values, rows, columns, (size, size))
    factor, matrix = (
        spilu if "drop_tol" in options else splu,
        csc_array((values, positions), (size, size)),
    )
    try:
        return Factors.of(factor(matrix, permc_spec=ordering, **options))
    except RuntimeError:
        return _singular(size, values.dtype)


def _triangle(values: Array, rows: Array, starts: Array, n: int) -> Any:
    from scipy.sparse import csc_array

    try:
        (made := csc_array((values, rows, starts), (n, n), copy=True)).check_format()
    except ValueError:
        raise ShapeError(DAMAGED) from None
    return made


@KERNELS.kernel("tensor.sparse_solve", FACTOR_DTYPES)
def _solve(b: Array, *operands: Array, transposed: bool, incomplete: bool) -> Any:
    from scipy.sparse.linalg import spsolve_triangular

    factors, n = Factors(*operands[3:]), b.shape[-1]
    lower, upper = _triangle(*factors[:3], n), _triangle(*factors[3:6], n)
    before, after = factors.row_order, factors.column_order
    if not b.size or np.isnan(factors.diagonal).any():
        return np.full_like(b, np.nan)
    if transposed:
        lower, upper, before, after = upper.T, lower.T, after, before
    work = np.zeros((n, b.size // n), b.dtype)
    work[before] = b.reshape(-1, n).T
    for triangle in (lower, upper):
        is_lower = triangle is lower
        options = {"overwrite_A": True, "unit_diagonal": is_lower != transposed}
        work = spsolve_triangular(triangle, work, is_lower, **options)
    return work[after].T.reshape(b.shape).astype(b.dtype, "C")
