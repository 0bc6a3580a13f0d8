"""Reads matrices as `scipy.linalg` does."""

from collections.abc import Callable
from typing import Any

from pir.dialects.tensor import solves
from pir.errors import ShapeError
from pir.numpy import _functions as xp
from pir.numpy._arguments import floating
from pir.numpy._operators import raise_if
from pir.tracing.static_values import require_static
from pir.tracing.tracer import Tracer


def checked(x: Any, check_finite: bool = True) -> Tracer:
    array = floating(xp.asarray(x))
    if check_finite:
        raise_if(~xp.all(xp.isfinite(array)), ValueError, "array must not contain infs or NaNs")
    return array


def matrix(x: Any, check_finite: bool = True) -> Tracer:
    """A number is a matrix of one element, and a vector is a row."""
    array = checked(x, check_finite)
    return array if array.ndim > 1 else array.reshape(1, -1)


def square(x: Any, check_finite: bool = True) -> Tracer:
    array = matrix(x, check_finite)
    solves.square_shape(array.value.shape)
    return array


def in_double(a: Tracer) -> Tracer:
    return xp.astype(a, xp.result_type(a.dtype, xp.float64))


def on_columns(solve: Callable[[Tracer], Any], b: Tracer) -> Any:
    """Apply a solver of matrices to a right side that may be one vector."""
    if not b.ndim:
        raise ShapeError("expected a vector or matrices on the right, found an array of rank 0")
    return solve(b[:, None])[..., 0] if b.ndim == 1 else solve(b)


def is_lower(flag: Any) -> bool:
    """The flag beside a factor, which a loop or a call may have made a traced value."""
    if isinstance(flag, Tracer):
        flag = require_static(flag, "the flag `lower`", "pass it as a constant")
    return bool(flag)
