"""Solves and factorizations, by NumPy's and SciPy's LAPACK."""

from collections.abc import Callable
from typing import Any

import numpy as np

from executor.kernels.registry import kernel, portable
from pir.devices import Device
from pir.dialects.tensor.solves import check_system, square_shape
from pir.errors import LinAlgError
from pir.ir.types import Array

FAULTS = {
    "tensor.solve": "the matrix is singular",
    "tensor.solve_triangular": "the matrix is singular: it has a zero on its diagonal",
    "tensor.cholesky": "the matrix is not positive definite",
    "tensor.eigh": "the eigenvalues did not converge",
    "tensor.svd": "the singular values did not converge",
}
_DTYPES = (np.float32, np.float64)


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


def _of_square(name: str) -> Callable[..., Any]:
    def function(xp: Any, a: Any) -> Any:
        square_shape(tuple(a.shape))
        return getattr(xp.linalg, name)(a)

    return function


def _register(name: str, function: Callable[..., Any]) -> None:
    @kernel(name, dtypes=_DTYPES)
    def on_host(*operands: Array, **attributes: Any) -> Any:
        try:
            return function(np, *operands, **attributes)
        except np.linalg.LinAlgError as error:
            raise LinAlgError(FAULTS.get(name, str(error))) from None

    @portable(name, _DTYPES)
    def on_device(device: Device, *operands: Any, **attributes: Any) -> Any:
        return function(device.xp, *operands, **attributes)


_register("tensor.solve", _solve)
_register("tensor.solve_triangular", _solve_triangular)
_register("tensor.qr", lambda xp, a, full: xp.linalg.qr(a, mode="complete" if full else "reduced"))
_register("tensor.svd", _svd)
for _name in ("det", "slogdet", "cholesky", "eigh"):
    _register(f"tensor.{_name}", _of_square(_name))
