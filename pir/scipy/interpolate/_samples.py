"""Reads the samples that an interpolator is built from, and finds points among them."""

from typing import Any

from pir.capture.unwinding import fail_if
from pir.errors import InputError
from pir.numpy import _functions as xp
from pir.numpy._arguments import axis_argument, double, integer, of_rank, require, same_size


def order_argument(nu: Any) -> int:
    if (order := integer(nu, "the order of the derivative")) < 0:
        raise InputError(f"expected a derivative whose order is not negative, found {order}")
    return order


def check_finite(**arrays: Any) -> None:
    for name, x in arrays.items():
        fail_if(~xp.all(xp.isfinite(x)), ValueError, f"expected only finite values in `{name}`")


def check_increasing(x: Any, name: str = "x") -> None:
    fail_if(~xp.all(x[1:] > x[:-1]), ValueError, f"expected `{name}` to be strictly increasing")


def samples(x: Any, y: Any, axis: Any, least: int) -> tuple[Any, Any, int]:
    """`x`, and `y` with `axis` moved to the front, and that axis counted from the front."""
    x, y = of_rank(double(x), 1), double(y)
    axis = axis_argument(axis, y.ndim)
    same_size(x.shape[0], y.shape[axis], f"`x` and axis {axis} of `y`")
    x = require(x.shape[0] >= least, x, f"expected at least {least} points in `x`")
    return x, xp.moveaxis(y, axis, 0), axis


def widened(x: Any, count: int) -> Any:
    """With this many axes of size 1 at the end, so that it broadcasts against values."""
    x = xp.asarray(x)
    return x[(..., *[None] * count)] if count else x


def interval(knots: Any, x: Any, margin: int = 0) -> Any:
    """The index of the knot that starts each point's interval, or the nearest interval."""
    return xp.clip(xp.searchsorted(knots, x, side="right") - 1, margin, knots.shape[0] - margin - 2)


def wrapped(x: Any, low: Any, high: Any) -> Any:
    return low + (x - low) % (high - low)


def placed(y: Any, rank: int, axis: int) -> Any:
    """Move the points' axes, which are the first `rank`, to where the samples' axis was."""
    return xp.moveaxis(y, [*range(rank)], [*range(axis, axis + rank)]) if axis and rank else y
