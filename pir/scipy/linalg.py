"""pir's versions of the functions of `scipy.linalg`. None uses its leave to overwrite an array."""

from typing import Any

from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy._operators import raise_if

__all__ = ["cholesky", "det", "inv", "norm", "solve", "solve_triangular"]


def _checked(x: Any, check_finite: bool) -> Any:
    x = xp.asarray(x)
    if check_finite and x.dtype.kind == "f":
        raise_if(~xp.all(xp.isfinite(x)), ValueError, "array must not contain infs or NaNs")
    return x


def cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    return linalg.cholesky(_checked(a, check_finite), upper=not lower)


def det(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return linalg.det(_checked(a, check_finite))


def inv(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return linalg.inv(_checked(a, check_finite))


def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Any:
    return linalg.norm(_checked(a, check_finite), ord, axis, keepdims)


def solve(
    a: Any,
    b: Any,
    *,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    transposed: bool = False,
) -> Any:
    a, b = _checked(a, check_finite), _checked(b, check_finite)
    return linalg.solve(a.mT if transposed else a, b)


def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    a, b = _checked(a, check_finite), _checked(b, check_finite)
    return linalg.solve_triangular(a, b, trans, lower, unit_diagonal)
