"""Kernels of the solves, factorizations and matrix products, by NumPy and SciPy."""

from functools import partial
from typing import Any

import numpy as np

from executor.kernels.tables import Kernel, KernelTable
from pir.devices import Device
from pir.dialects.tensor.solves import check_system, square_shape
from pir.errors import LinAlgError
from pir.ir import Operation
from pir.ir.dtypes import LAPACK_DTYPES
from pir.ir.types import Array

KERNELS = KernelTable()

FAULTS = {
    "tensor.solve": "the matrix is singular",
    "tensor.solve_triangular": "the matrix is singular: it has a zero on its diagonal",
    "tensor.cholesky": "the matrix is not positive definite",
    "tensor.eigh": "the eigenvalues did not converge",
    "tensor.svd": "the singular values did not converge",
}


def _solve(xp: Any, a: Any, b: Any) -> Any:
    check_system(tuple(a.shape), tuple(b.shape))
    return xp.linalg.solve(a, b)


def _solve_triangular(xp: Any, a: Any, b: Any, *, lower: bool) -> Any:
    if xp is not np:
        return _solve(xp, xp.tril(a) if lower else xp.triu(a), b)
    from scipy.linalg import solve_triangular

    check_system(a.shape, b.shape)
    x: Array = np.empty(b.shape, b.dtype)
    for i in np.ndindex(a.shape[:-2]):
        x[i] = solve_triangular(a[i], b[i], lower=lower, check_finite=False)
    return x


def _svd(xp: Any, a: Any, *, full: bool) -> Any:
    if not xp.all(xp.isfinite(a)):  # LAPACK may never return from an infinity
        raise LinAlgError(FAULTS["tensor.svd"])
    return xp.linalg.svd(a, full_matrices=full)


def _qr(xp: Any, a: Any, *, full: bool) -> Any:
    return xp.linalg.qr(a, mode="complete" if full else "reduced")


def _of_square(name: str, xp: Any, a: Any) -> Any:
    square_shape(tuple(a.shape))
    return getattr(xp.linalg, name)(a)


def _run(name: str, function: Kernel, device: Device, *operands: Any, **attributes: Any) -> Any:
    try:
        return function(device.xp, *operands, **attributes)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(FAULTS.get(name, str(error))) from None


_FUNCTIONS: dict[str, Kernel] = {
    "tensor.solve": _solve,
    "tensor.solve_triangular": _solve_triangular,
    "tensor.qr": _qr,
    "tensor.svd": _svd,
    **{f"tensor.{x}": partial(_of_square, x) for x in ("det", "slogdet", "cholesky", "eigh")},
}
for _name, _function in _FUNCTIONS.items():
    KERNELS.everywhere(_name, LAPACK_DTYPES)(partial(_run, _name, _function))


def _term_by_term(xp: Any, a: Any, b: Any, shape: tuple[int, ...]) -> Any:
    """The product in which zero times anything is zero. Only its finite terms go to BLAS."""
    a, b = a[None, :] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    is_finite = xp.all(xp.isfinite(a), axis=tuple(range(a.ndim - 1)))
    is_finite &= xp.all(xp.isfinite(b), axis=(*range(b.ndim - 2), b.ndim - 1))
    total = xp.where(is_finite, a, 0) @ xp.where(is_finite[:, None], b, 0)
    for k in map(int, xp.nonzero(~is_finite)[0]):
        x, y = a[..., k : k + 1], b[..., k : k + 1, :]
        total += xp.where((x == 0) | (y == 0), 0, x * y)
    return xp.reshape(total, shape)


def _scaling(a: Array, b: Array) -> Any:
    product = a @ b
    squares = np.vdot(product, product)  # the quickest way to ask whether any is NaN
    return product if squares == squares else _term_by_term(np, a, b, product.shape)[()]


@KERNELS.binder("tensor.matmul")
def _matmul(op: Operation) -> Kernel:
    return _scaling if op.attributes.get("scales") else np.matmul


@KERNELS.portable("tensor.matmul")
def _matmul_on_device(device: Device, a: Any, b: Any, *, scales: bool = False) -> Any:
    xp, product = device.xp, device.xp.matmul(a, b)
    has_nans = scales and xp.any(product != product)
    return _term_by_term(xp, a, b, tuple(product.shape)) if has_nans else product
