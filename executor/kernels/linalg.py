"""Kernels of the solves, factorizations and matrix products, by NumPy and SciPy."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from executor.kernels.tables import Kernel, KernelTable
from pir.devices import HOST, Device
from pir.dialects.tensor.bands import check_bands
from pir.dialects.tensor.solves import check_system, square_shape
from pir.dialects.tensor.sylvester import NO_REAL_ROOT, check_equation
from pir.errors import DomainError, LinAlgError
from pir.ir import Operation
from pir.ir.dtypes import LAPACK_DTYPES, complex_dtype, is_complex, real_dtype
from pir.ir.types import Array, Shape

KERNELS = KernelTable()

FAULTS = {
    "tensor.solve": "the matrix is singular",
    "tensor.solve_triangular": "the matrix is singular: it has a zero on its diagonal",
    "tensor.solve_banded": "the matrix is singular",
    "tensor.solve_definite_banded": "the matrix is not positive definite",
    "tensor.eig": "the eigenvalues did not converge: the matrix may have an infinity or a NaN",
    "tensor.cholesky": "the matrix is not positive definite",
    "tensor.eigh": "the eigenvalues did not converge",
    "tensor.svd": "the singular values did not converge",
}


def _solve(xp: Any, a: Any, b: Any) -> Any:
    check_system(tuple(a.shape), tuple(b.shape))
    return xp.linalg.solve(a, b)


def _each(function: Callable[..., Any], operands: list[Array], *results: Array) -> Any:
    """Fill the results from a function of SciPy that takes one matrix, and no empty one.

    Like NumPy's functions and native code, it computes in double precision.
    """
    wide = [x.astype(np.result_type(x, float), copy=False) for x in operands]
    for i in np.ndindex(operands[0].shape[:-2]) if results[0].size else ():
        made = function(*(x[i] for x in wide))
        for result, x in zip(results, made if results[1:] else [made], strict=True):
            result[i] = x
    return results if results[1:] else results[0]


def _scipy(name: str, **options: Any) -> Callable[..., Any]:
    return partial(getattr(import_module("scipy.linalg"), name), **options)


def _like(x: Array, shape: Shape | None = None, dtype: Any = None) -> Array:
    return np.empty(x.shape if shape is None else shape, dtype or x.dtype)


def _solve_triangular(xp: Any, a: Any, b: Any, *, lower: bool) -> Any:
    if xp is not np:
        return _solve(xp, xp.tril(a) if lower else xp.triu(a), b)
    check_system(a.shape, b.shape)
    return _each(_scipy("solve_triangular", lower=lower, check_finite=False), [a, b], _like(b))


def _solve_banded(xp: Any, bands: Array, b: Array, *, lower: int, upper: int) -> Any:
    check_bands(bands.shape, b.shape, lower + upper + 1)
    if bands.shape[-1] == 1 and not bands[..., upper, 0].all():  # SciPy would divide by it
        raise np.linalg.LinAlgError
    solve = partial(_scipy("solve_banded", check_finite=False), (lower, upper))
    return _each(solve, [bands, b], _like(b))


def _solve_definite_banded(xp: Any, bands: Array, b: Array) -> Any:
    check_bands(bands.shape, b.shape)
    solve = _scipy("solveh_banded", lower=True, check_finite=False)
    return _each(solve, [bands[..., : max(bands.shape[-1], 1), :], b], _like(b))


def _lu(xp: Any, a: Array) -> Any:
    """`lu_factor` would warn of a singular matrix."""
    getrf = getattr(
        import_module("scipy.linalg.lapack"), "zgetrf" if is_complex(a.dtype) else "dgetrf"
    )
    pivots = _like(a, (*a.shape[:-2], min(a.shape[-2:])), np.int32)
    return _each(lambda x: getrf(x)[:2], [a], _like(a), pivots)


def _eigh(xp: Any, a: Any, *, mrrr: bool = False) -> Any:
    if not (mrrr and xp is np):
        return _of_square("eigh", xp, a)
    square_shape(a.shape)
    if not np.isfinite(np.tril(a)).all():  # LAPACK may never return
        raise np.linalg.LinAlgError
    values = _like(a, a.shape[:-1], real_dtype(a.dtype))
    return _each(_scipy("eigh", check_finite=False), [a], values, _like(a))


def _eig(xp: Any, a: Array) -> Any:
    return tuple(x.astype(complex_dtype(a.dtype)) for x in _of_square("eig", xp, a))


def _solve_sylvester(xp: Any, a: Array, b: Array, q: Array) -> Any:
    check_equation(a.shape, b.shape, q.shape)

    def solve(*matrices: Array) -> Any:
        is_finite = all(np.isfinite(x).all() for x in matrices)
        return _scipy("solve_sylvester")(*matrices) if is_finite else np.nan

    return _each(solve, [a, b, q], _like(q))


def _sqrtm(xp: Any, a: Array) -> Any:
    square_shape(a.shape)
    # The root of an eigenvalue that only rounding has made negative is this small.
    noise = np.sqrt(100 * a.shape[-1] * np.finfo(a.dtype).eps)

    def root(x: Array) -> Any:
        if not np.isfinite(x).all():
            return np.nan
        found = _scipy("sqrtm")(x)
        if found.dtype.kind == a.dtype.kind:
            return found
        if abs(found.imag).max() > noise * abs(found).max():
            raise DomainError(NO_REAL_ROOT)
        return found.real

    return _each(root, [a], _like(a))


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
    "tensor.eigh": _eigh,
    "tensor.qr": _qr,
    "tensor.svd": _svd,
    **{f"tensor.{x}": partial(_of_square, x) for x in ("det", "slogdet", "cholesky")},
}
for _name, _function in _FUNCTIONS.items():
    KERNELS.everywhere(_name, LAPACK_DTYPES)(partial(_run, _name, _function))

_ON_THE_HOST: dict[str, Kernel] = {
    "tensor.solve_banded": _solve_banded,
    "tensor.solve_definite_banded": _solve_definite_banded,
    "tensor.lu": _lu,
    "tensor.eig": _eig,
    "tensor.solve_sylvester": _solve_sylvester,
    "tensor.sqrtm": _sqrtm,
}
for _name, _function in _ON_THE_HOST.items():
    KERNELS.kernel(_name, LAPACK_DTYPES)(partial(_run, _name, _function, HOST))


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
