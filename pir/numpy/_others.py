"""Functions of NumPy that `pir.numpy` does not export, and whose own Python cannot be captured."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pir.errors import NeedsPythonError, ShapeError
from pir.ir import Value
from pir.ir.dtypes import FLOAT64, INT32, INT64
from pir.numpy import _functions as xp
from pir.numpy._arguments import axis_argument, floating, not_complex, require
from pir.numpy._manipulation import pairs
from pir.numpy._views import maybe_shared
from pir.tracing.tracer import Tracer, apply, lift, wrap


def _inexact(x: Any) -> Any:
    """In the narrowest float that holds it, as for any ufunc."""
    x = not_complex(x, "the number")
    return xp.astype(x, np.promote_types(x.dtype, np.float16))


def _ldexp(x: Any, n: Any) -> Any:
    """In three steps that stay in range, of which only the last can round."""
    x, n = _inexact(x), xp.astype(n, INT64)
    last = xp.clip(n, -1022, 1023)
    rest, y = xp.clip(n - last, -2044, 2046), xp.astype(x, FLOAT64)
    for step in (rest // 2, rest - rest // 2, last):
        y = y * xp.exp2(step)
    return xp.astype(y, x.dtype)


def _frexp(x: Any) -> tuple[Any, Any]:
    x = _inexact(x)
    size = xp.astype(abs(apply("stop_gradient", x)), FLOAT64)
    size = xp.where(xp.isfinite(size) & (size != 0), size, 0.5)
    guess = xp.astype(xp.rint(xp.log2(size)), INT32)
    exponent = guess + (_ldexp(size, -guess) >= 1)
    return _ldexp(x, -exponent), exponent


def _modf(x: Any) -> tuple[Any, Any]:
    whole = xp.trunc(x := _inexact(x))
    return xp.copysign(xp.where(xp.isinf(x), 0.0, x - whole), x), whole


def running_extremum(name: str, x: Any, axis: int = 0, dtype: Any = None) -> Tracer:
    """Each pass doubles the reach of the last."""
    x = xp.asarray(x, dtype)
    axis = axis_argument(axis, x.ndim)
    n = x.shape[axis]
    places, count = xp.arange(n).value, lift(n).value

    def widen(reach: Value, best: Value) -> tuple[Value, ...]:
        earlier = xp.take(wrap(best), xp.maximum(wrap(places - reach), 0), axis)
        return 2 * reach < count, 2 * reach, apply(name, wrap(best), earlier).value

    return wrap(count.builder.loop(count > 1, [1, x.value], widen)[1])


def _nanvar(x: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    x = floating(x)
    is_kept = ~xp.isnan(x)
    squares = abs(xp.where(is_kept, x - xp.nanmean(x, axis, keepdims=True), 0)) ** 2
    freedom = xp.sum(is_kept, axis, squares.dtype, keepdims=keepdims) - ddof
    return xp.where(freedom > 0, xp.sum(squares, axis, keepdims=keepdims) / freedom, math.nan)


def _nanstd(x: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    return xp.sqrt(_nanvar(x, axis, ddof=ddof, keepdims=keepdims))


def _ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    steps = xp.diff(xp.ravel(ary))
    pieces = [xp.ravel(x) for x in (to_begin, steps, to_end) if x is not None]
    return xp.concat(pieces, dtype=steps.dtype)


def _median(
    x: Any, axis: Any = None, *, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    return xp.median(x, axis, keepdims=keepdims)


_STATISTICS: dict[str, Callable[..., Any]] = {
    "maximum": xp.max,
    "mean": xp.mean,
    "median": xp.median,
    "minimum": xp.min,
}


def _pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    if callable(mode) or mode == "linear_ramp":
        raise NeedsPythonError(f"numpy.pad cannot be traced with `mode={mode!r}`")
    if mode not in _STATISTICS or not isinstance(constant_values, int) or constant_values:
        mode = "constant" if mode == "empty" else mode
        return xp.pad(array, pad_width, mode, constant_values=constant_values)
    x = xp.asarray(array)
    for axis, widths in enumerate(pairs(pad_width, x.ndim)):
        level = _STATISTICS[mode](x, axis, keepdims=True)
        level = xp.astype(xp.rint(level) if level.dtype != x.dtype else level, x.dtype)
        before, after = (xp.repeat(level, width, axis) for width in widths)
        x = xp.concat([before, x, after], axis)
    return x


def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    windows = x = lift(x)
    widths = window_shape if isinstance(window_shape, tuple | list) else [window_shape]
    axes = range(x.ndim) if axis is None else axis if isinstance(axis, tuple | list) else [axis]
    if len(widths) != len(axes):
        raise ShapeError(f"expected {len(axes)} sizes in `window_shape`, found {len(widths)}")
    for width, along in zip(widths, (axis_argument(a, x.ndim) for a in axes), strict=True):
        count = windows.shape[along] - width + 1
        count = require(count > 0, count, "expected a window no larger than the array")
        places = xp.arange(count)[:, None] + xp.arange(width)
        windows = xp.moveaxis(xp.take(windows, places, along), along + 1, -1)
    maybe_shared(windows, x)
    return windows


UFUNCS: dict[str, Callable[..., Any]] = {
    "frexp": _frexp,
    "ldexp": _ldexp,
    "logaddexp2": lambda a, b: xp.logaddexp(a * math.log(2), b * math.log(2)) / math.log(2),
    "modf": _modf,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **UFUNCS,
    "diagflat": lambda v, k=0: xp.diag(xp.ravel(v), k),
    "ediff1d": _ediff1d,
    "median": _median,
    "nanstd": _nanstd,
    "nanvar": _nanvar,
    "pad": _pad,
}
