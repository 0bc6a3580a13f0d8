"""Reads matrices as `scipy.linalg` does."""

from typing import Any

from pir.dialects.tensor import solves
from pir.numpy import _functions as xp
from pir.numpy._arguments import floating, static
from pir.numpy._operators import raise_if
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


def is_lower(flag: Any) -> bool:
    """The flag beside a factor, which a loop or a call may have made a traced value."""
    return bool(static(flag, "the flag `lower`"))
