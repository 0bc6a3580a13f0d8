"""Interpolation on a rectilinear grid, as a product of weights along each axis."""

import math
from functools import reduce
from typing import Any

from scipy import interpolate

from pir.capture.unwinding import fail_if
from pir.errors import InputError, ShapeError
from pir.numpy import _functions as xp
from pir.numpy._arguments import double, of_rank, option, same_size
from pir.numpy._untraced import unless_static
from pir.scipy._objects import StandIn, as_array, methods
from pir.scipy.interpolate._bsplines import Weights, basis, combine, through
from pir.scipy.interpolate._samples import check_increasing, interval, order_argument, widened

_DEGREES = {"slinear": 1, "cubic": 3, "quintic": 5}
_METHODS = ["linear", "nearest", *_DEGREES]


def _neighbours(knots: Any, x: Any, method: str) -> Weights:
    if knots.type.shape == (1,):
        return [(xp.zeros_like(x, int), 1.0)]
    i = interval(knots, x)
    share = (x - knots[i]) / (knots[i + 1] - knots[i])
    return [(i, 1 - share), (i + 1, share)] if method == "linear" else [(i + (share > 0.5), 1.0)]


class Grid(StandIn):
    kind = interpolate.RegularGridInterpolator

    def __init__(self, grid: Any, values: Any, method: str, bounds_error: bool, fill_value: Any):
        self.grid, self.values, self.method = (*map(double, grid),), values, method
        self.bounds_error, self.fill_value = bounds_error, fill_value
        self._splines: dict[str, tuple[Any, Any]] = {}
        """The knots and the coefficients for a method, if they were found beforehand."""

    def _fit(self, method: str) -> tuple[Any, Any]:
        knots, c = [], self.values
        for axis, x in enumerate(self.grid):
            spline = through(x, c, _DEGREES[method], axis=axis, check_finite=False)
            c = xp.moveaxis(spline.c, 0, axis)
            knots.append(spline.t)
        return knots, c

    def _coordinates(self, xi: Any) -> Any:
        """A tuple has an array for each axis, and an array has the coordinates along its last."""
        rank = len(self.grid)
        if isinstance(xi, tuple) and len(xi) > 1:
            found = [*xp.broadcast_arrays(*map(double, xi))]
        else:
            points = double(xi[0] if isinstance(xi, tuple) else xi)
            points = points.reshape(-1, rank) if points.ndim == 1 else points
            found = [points[..., k] for k in range(points.shape[-1])] if points.ndim else []
        if len(found) != rank:
            raise ShapeError(f"expected points with {rank} coordinates, found {len(found)}")
        return found

    def __call__(self, xi: Any, method: Any = None, *, nu: Any = None) -> Any:
        method = option(method or self.method, "`method`, for traced values,", _METHODS)
        points, is_outside = self._coordinates(xi), []
        for axis, (knots, x) in enumerate(zip(self.grid, points, strict=True)):
            is_outside.append((x < knots[0]) | (x > knots[-1]))
            if self.bounds_error:
                message = f"one of the requested xi is out of bounds in dimension {axis}"
                fail_if(xp.any(is_outside[-1] | xp.isnan(x)), ValueError, message)
        if method in _DEGREES:
            all_knots, c = self._splines.get(method) or self._fit(method)
            orders = map(order_argument, [0] * len(points) if nu is None else nu)
            triples = zip(all_knots, points, orders, strict=True)
            y = combine(
                double(c), [basis(double(t), _DEGREES[method], x, n) for t, x, n in triples]
            )
        elif nu is not None:
            raise InputError(f"expected no `nu` with the method {method!r}, which is not a spline")
        else:
            axes = [_neighbours(*pair, method) for pair in zip(self.grid, points, strict=True)]
            y = combine(double(self.values), axes)
        rank = y.ndim - points[0].ndim
        if not self.bounds_error and self.fill_value is not None:
            y = xp.where(widened(reduce(xp.logical_or, is_outside), rank), self.fill_value, y)
        is_missing = reduce(xp.logical_or, map(xp.isnan, points))
        return as_array(xp.where(widened(is_missing, rank), math.nan, y))


def _build(
    points: Any,
    values: Any,
    method: str = "linear",
    bounds_error: bool = True,
    fill_value: Any = math.nan,
) -> Grid:
    grid, values = [of_rank(double(x), 1) for x in points], double(values)
    if len(grid) > values.ndim:
        raise ShapeError(f"expected `values` to have {len(grid)} axes or more, found {values.ndim}")
    for axis, x in enumerate(grid):
        same_size(x.shape[0], values.shape[axis], f"the points and the values along axis {axis}")
        is_reversed = x[0] > x[-1]
        grid[axis] = xp.where(is_reversed, x[::-1], x)
        values = xp.where(is_reversed, xp.flip(values, axis), values)
        check_increasing(grid[axis], f"points[{axis}]")
    made = Grid(grid, values, method, bounds_error, fill_value)
    if option(method, "`method`, for traced values,", _METHODS) in _DEGREES:
        made._splines[method] = made._fit(method)
    return made


def _interpn(
    points: Any,
    values: Any,
    xi: Any,
    method: str = "linear",
    bounds_error: bool = True,
    fill_value: Any = math.nan,
) -> Any:
    return _build(points, values, method, bounds_error, fill_value)(xi)


def _convert(f: Any) -> Grid:
    made = Grid(f.grid, f.values, f.method, f.bounds_error, f.fill_value)
    if spline := getattr(f, "_spline", None):
        made._splines[f.method] = spline.t, spline.c
    return made


VERSIONS = {
    "RegularGridInterpolator": unless_static(interpolate.RegularGridInterpolator)(_build),
    "interpn": _interpn,
}
METHODS = methods("RegularGridInterpolator", _convert, "__call__")
