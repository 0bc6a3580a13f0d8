"""Piecewise cubics through samples. They differ only in how they choose the slopes."""

from inspect import unwrap
from typing import Any

from scipy import interpolate

from pir.capture.unwinding import fail_if
from pir.errors import InputError, ShapeError
from pir.numpy import _functions as xp
from pir.numpy._arguments import double, is_sequence, option, require
from pir.numpy._untraced import unless_static
from pir.scipy.interpolate._piecewise import Piecewise
from pir.scipy.interpolate._samples import check_finite, check_increasing, samples, widened
from pir.scipy.linalg._banded import solve_banded

NAMED_ENDS = {"natural": (2, 0.0), "clamped": (1, 0.0)}
"""The order of a derivative, and its value."""


class _Chords:
    """The samples, with the width and the slope of the chord over each interval."""

    def __init__(self, x: Any, y: Any, axis: Any) -> None:
        self.x, self.y, self.axis = samples(x, y, axis, least=2)
        check_finite(x=self.x, y=self.y)
        check_increasing(self.x)
        self.count = len(self.x) if self.x.type.is_static else None
        self.widths = widened(xp.diff(self.x), self.y.ndim - 1)
        self.slopes = xp.diff(self.y, axis=0) / self.widths

    def require_count(self, least: int) -> None:
        """Fewer points need formulas of their own, which are chosen while tracing."""
        message = f"expected at least {least} points, as their number is traced"
        self.slopes = require(self.x.shape[0] >= least, self.slopes, message)

    def cubic(self, kind: type, slopes: Any, extrapolate: Any) -> Piecewise:
        """The one that has these slopes at the samples."""
        left, right = slopes[:-1] - self.slopes, slopes[1:] - self.slopes
        rows = [(left + right) / self.widths**2, -(2 * left + right) / self.widths]
        made = Piecewise(
            xp.stack([*rows, slopes[:-1], self.y[:-1]]), self.x, extrapolate, self.axis
        )
        made.kind = kind
        return made


def _end_equation(chords: _Chords, end: Any, is_last: bool, is_parabola: bool) -> tuple[Any, ...]:
    """The factors of the slopes at an end and beside it, and the value of their sum."""
    outer, inner = (-1, -2) if is_last else (0, 1)
    h, d = chords.x[1:] - chords.x[:-1], chords.slopes
    if not isinstance(end, str) or end in NAMED_ENDS:
        order, value = NAMED_ENDS[end] if isinstance(end, str) else end
        if not isinstance(end, str) and xp.shape(value) != d.shape[1:]:
            raise ShapeError(f"expected derivatives of shape {d.shape[1:]} in `bc_type`")
        if option(order, "the order of a derivative in `bc_type`", [1, 2]) == 1:
            return 1.0, 0.0, value + xp.zeros_like(d[0])
        return 2.0, 1.0, 3 * d[outer] + (1 if is_last else -1) * double(value) * h[outer] / 2
    option(end, "`bc_type`", ["not-a-knot", "periodic", *NAMED_ENDS])
    if end == "periodic":
        raise InputError("expected `bc_type` to be 'periodic' at both ends or at neither")
    if chords.count == 2:
        return 1.0, 0.0, d[0]
    if is_parabola:
        return 1.0, 1.0, 2 * d[outer]
    chords.require_count(3 if chords.count else 4)
    near, far = h[outer], h[inner]
    value = ((3 * near + 2 * far) * far * d[outer] + near * near * d[inner]) / (near + far)
    return far, near + far, value


def _continuity(chords: _Chords) -> Any:
    """The right sides of the equations that make the curvature continuous."""
    h, d = chords.widths, chords.slopes
    return 3 * (h[1:] * d[:-1] + h[:-1] * d[1:])


def _solve(chords: _Chords, first: tuple[Any, ...], inner: Any, last: tuple[Any, ...]) -> Any:
    def framed(head: list[Any], middle: Any, tail: list[Any]) -> Any:
        return xp.concat(
            [*(double(x)[None] for x in head), middle, *(double(x)[None] for x in tail)]
        )

    h = xp.diff(chords.x)
    bands = [
        framed([0.0, first[1]], h[:-1], []),
        framed([first[0]], 2 * (h[:-1] + h[1:]), [last[0]]),
        framed([], h[1:], [last[1], 0.0]),
    ]
    values = framed([first[2]], inner, [last[2]])
    columns = values.reshape(values.shape[0], -1)
    return solve_banded((1, 1), xp.stack(bands), columns, check_finite=False).reshape(values.shape)


def _periodic_slopes(chords: _Chords) -> Any:
    """They are linear in the common slope at the ends, which makes the curvatures there equal."""
    h, d, y = chords.widths, chords.slopes, chords.y
    is_closed = xp.all(xp.isclose(y[0], y[-1], rtol=1e-15, atol=1e-15))
    fail_if(~is_closed, ValueError, "expected the first and last `y` to be equal, for 'periodic'")
    level, unit = (1.0, 0.0, xp.zeros_like(d[0])), (1.0, 0.0, xp.ones_like(h[0]))
    base = _solve(chords, level, _continuity(chords), level)
    change = _solve(chords, unit, xp.zeros_like(h[1:]), unit)

    def at_seam(s: Any) -> Any:
        return h[0] * s[-2] + 2 * (h[0] + h[-1]) * s[0] + h[-1] * s[1]

    return base + change * (3 * (h[0] * d[-1] + h[-1] * d[0]) - at_seam(base)) / at_seam(change)


@unless_static(interpolate.CubicSpline)
def _spline(
    x: Any, y: Any, axis: int = 0, bc_type: Any = "not-a-knot", extrapolate: Any = None
) -> Piecewise:
    chords, ends = _Chords(x, y, axis), (bc_type,) * 2 if isinstance(bc_type, str) else bc_type
    if len(ends) != 2:
        raise InputError(f"expected two conditions in `bc_type`, found {len(ends)}")
    if isinstance(bc_type, str) and bc_type == "periodic":
        extrapolate = "periodic" if extrapolate is None else extrapolate
        return chords.cubic(interpolate.CubicSpline, _periodic_slopes(chords), extrapolate)
    is_parabola = chords.count == 3 and all(isinstance(x, str) and x == "not-a-knot" for x in ends)
    first, last = (_end_equation(chords, end, i == 1, is_parabola) for i, end in enumerate(ends))
    return chords.cubic(
        interpolate.CubicSpline, _solve(chords, first, _continuity(chords), last), extrapolate
    )


@unless_static(interpolate.CubicHermiteSpline)
def _hermite(x: Any, y: Any, dydx: Any, axis: int = 0, extrapolate: Any = None) -> Piecewise:
    chords, dydx = _Chords(x, y, axis), double(dydx)
    check_finite(dydx=dydx)
    if dydx.type.shape != double(y).type.shape:
        raise ShapeError(f"expected `dydx` to have the shape of `y`, found {dydx.shape}")
    return chords.cubic(
        interpolate.CubicHermiteSpline, xp.moveaxis(dydx, chords.axis, 0), extrapolate
    )


def _monotone_end(near: Any, far: Any, d: Any, next_d: Any) -> Any:
    """The slope of the parabola through three samples, kept from making an overshoot."""
    slope = ((2 * near + far) * d - near * next_d) / (near + far)
    overshoots = (xp.sign(d) != xp.sign(next_d)) & (abs(slope) > 3 * abs(d))
    return xp.select([xp.sign(slope) != xp.sign(d), overshoots], [0.0, 3 * d], slope)[None]


def _straight(chords: _Chords) -> Any:
    return xp.concat([chords.slopes] * 2)


@unless_static(interpolate.PchipInterpolator)
def _pchip(x: Any, y: Any, axis: int = 0, extrapolate: Any = None) -> Piecewise:
    """By Fritsch and Butland: a weighted harmonic mean of the chords' slopes, or 0 at a turn."""
    chords = _Chords(x, y, axis)
    if chords.count == 2:
        return chords.cubic(interpolate.PchipInterpolator, _straight(chords), extrapolate)
    chords.require_count(3)
    h, d = chords.widths, chords.slopes
    before, after = 2 * h[1:] + h[:-1], h[1:] + 2 * h[:-1]
    mean = (before + after) / (before / d[:-1] + after / d[1:])
    inner = xp.where(xp.sign(d[:-1]) * xp.sign(d[1:]) > 0, mean, 0.0)
    first, last = _monotone_end(h[0], h[1], d[0], d[1]), _monotone_end(h[-1], h[-2], d[-1], d[-2])
    return chords.cubic(interpolate.PchipInterpolator, xp.concat([first, inner, last]), extrapolate)


@unless_static(interpolate.Akima1DInterpolator)
def _akima(
    x: Any, y: Any, axis: int = 0, *, method: str = "akima", extrapolate: Any = None
) -> Piecewise:
    """Each of two chords is weighted by how much the slope changes beyond the other."""
    chords, extrapolate = _Chords(x, y, axis), extrapolate or False
    is_modified = option(method, "`method`", ["akima", "makima"]) == "makima"
    if chords.count == 2:
        return chords.cubic(interpolate.Akima1DInterpolator, _straight(chords), extrapolate)
    chords.require_count(3)
    d = chords.slopes
    for _ in range(2):
        d = xp.concat([2 * d[:1] - d[1:2], d, 2 * d[-1:] - d[-2:-1]])
    weights = abs(d[1:] - d[:-1]) + is_modified * abs(d[1:] + d[:-1]) / 2
    total = weights[2:] + weights[:-2]
    mean = (weights[2:] * d[1:-2] + weights[:-2] * d[2:-1]) / total
    slopes = xp.where(total > 1e-9 * xp.max(total), mean, (d[3:] + d[:-3]) / 2)
    return chords.cubic(interpolate.Akima1DInterpolator, slopes, extrapolate)


def _pchip_interpolate(xi: Any, yi: Any, x: Any, der: Any = 0, axis: int = 0) -> Any:
    curve = unwrap(_pchip)(xi, yi, axis)
    return [curve(x, nu) for nu in der] if is_sequence(der) else curve(x, der)


VERSIONS = {
    "Akima1DInterpolator": _akima,
    "CubicHermiteSpline": _hermite,
    "CubicSpline": _spline,
    "PchipInterpolator": _pchip,
    "pchip_interpolate": _pchip_interpolate,
}
METHODS: dict[str, Any] = {}
