"""`interp1d`."""

import math
from typing import Any

from scipy import interpolate

from pir.capture.exceptions import is_lowered
from pir.capture.unwinding import fail_if
from pir.dialects.cf.assertions import check
from pir.errors import InputError
from pir.numpy import _functions as xp
from pir.numpy._arguments import double, option
from pir.numpy._untraced import unless_static
from pir.scipy._objects import StandIn, as_array, methods
from pir.scipy.interpolate._bsplines import convert, through
from pir.scipy.interpolate._samples import interval, placed, samples, widened
from pir.tracing.tracer import value_of

_DEGREES = {"zero": 0, "slinear": 1, "quadratic": 2, "cubic": 3}
_PLAIN = ("linear", "nearest", "nearest-up", "previous", "next")


def _extrapolates(fill_value: Any) -> bool:
    return isinstance(fill_value, str) and bool(option(fill_value, "`fill_value`", ["extrapolate"]))


class Table(StandIn):
    kind = interpolate.interp1d

    def __init__(
        self, x: Any, y: Any, kind: Any, axis: int, bounds_error: Any, fill_value: Any
    ) -> None:
        """`x` is sorted, and `kind` is the name of a plain rule, or a spline."""
        self.x, self._y, self.axis = samples(x, y, axis, least=1)
        self.y, self._rule, self.bounds_error, self.fill_value = y, kind, bounds_error, fill_value

    def _evaluate(self, x: Any) -> Any:
        knots, values, kind = self.x, self._y, self._rule
        if not isinstance(kind, str):
            return kind(x)
        if kind == "linear":
            i, rank = interval(knots, x), values.ndim - 1
            slope = (values[i + 1] - values[i]) / widened(knots[i + 1] - knots[i], rank)
            return values[i] + slope * widened(x - knots[i], rank)
        if kind.startswith("nearest"):
            middles = knots[:-1] / 2 + knots[1:] / 2
            return values[
                xp.searchsorted(middles, x, side="left" if kind == "nearest" else "right")
            ]
        is_previous = kind == "previous"
        i = xp.searchsorted(knots, x, side="right" if is_previous else "left") - is_previous
        nearest = xp.clip(i, 0, knots.shape[0] - 1)
        return xp.where(widened(i == nearest, values.ndim - 1), values[nearest], math.nan)

    def _check(self, x: Any, is_beyond: Any, end: int) -> None:
        message = f"a value in x_new is {'above' if end else 'below'} the interpolation range"
        if is_lowered(ValueError):
            fail_if(xp.any(is_beyond), ValueError, message)
        else:
            found = xp.max(xp.where(is_beyond, x, -math.inf), initial=-math.inf)
            holds, *shown = map(value_of, (~xp.any(is_beyond), found, self.x[end]))
            check(holds, ValueError, message + ": found {}, and it ends at {}", *shown)

    def __call__(self, x: Any) -> Any:
        x, fill = double(x), self.fill_value
        y, sides = self._evaluate(x), (x < self.x[0], x > self.x[-1])
        if self.bounds_error:
            self._check(x, sides[0], 0)
            self._check(x, sides[1], -1)
        elif not _extrapolates(fill):
            given = fill if isinstance(fill, tuple) and len(fill) == 2 else (fill, fill)
            fills = [xp.reshape(f, ()) if f.size == 1 else f for f in map(double, given)]
            y = xp.select([widened(side, y.ndim - x.ndim) for side in sides], fills, y)
        dtype = xp.asarray(self.y).dtype
        is_kept = dtype.kind in "fc" and isinstance(self._rule, str) and self._rule != "linear"
        return as_array(placed(xp.astype(y, dtype) if is_kept else y, x.ndim, self.axis))


@unless_static(interpolate.interp1d)
def _build(
    x: Any,
    y: Any,
    kind: Any = "linear",
    axis: int = -1,
    copy: bool = True,
    bounds_error: Any = None,
    fill_value: Any = math.nan,
    assume_sorted: bool = False,
) -> Table:
    if _extrapolates(fill_value) and bounds_error:
        raise InputError("expected no `bounds_error` with a `fill_value` of 'extrapolate'")
    bounds_error = not _extrapolates(fill_value) if bounds_error is None else bounds_error
    x, y = xp.asarray(x), xp.asarray(y)
    if not assume_sorted:
        samples(x, y, axis, least=1)
        order = xp.argsort(x, stable=True)
        x, y = x[order], xp.take(y, order, axis=axis)
    if isinstance(kind, str):
        kind = _DEGREES.get(option(kind, "`kind`", [*_PLAIN, *_DEGREES]), kind)
    if kind not in _PLAIN:
        kind = through(x, xp.moveaxis(y, axis, 0), kind, check_finite=False)
    return Table(x, y, kind, axis, bounds_error, fill_value)


def _convert(f: Any) -> Table:
    kind = f._kind
    if hasattr(f, "_spline"):
        kind = convert(f._spline)
        kind.c = kind.c.reshape(-1, *f._y_extra_shape)
    return Table(f.x, f.y, kind, f.axis, f.bounds_error, f.fill_value)


VERSIONS = {"interp1d": _build}
METHODS = methods("interp1d", _convert, "__call__")
