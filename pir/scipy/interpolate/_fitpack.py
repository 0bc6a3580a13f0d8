"""FITPACK's splines. Any can be evaluated, but only one that interpolates can be built."""

from collections.abc import Callable
from typing import Any

from scipy import interpolate

from pir.capture.unwinding import fail_if
from pir.errors import InputError, UnsupportedError
from pir.numpy import _functions as xp
from pir.numpy._arguments import double, of_rank, option
from pir.numpy._untraced import unless_static
from pir.scipy._objects import StandIn, as_array, methods
from pir.scipy.interpolate._bsplines import BSpline, basis, combine, convert, through
from pir.scipy.interpolate._samples import order_argument

_BEYOND = ("extrapolate", "zeros", "raise", "const")


def _interpolating(name: str, s: Any) -> None:
    if type(s) not in (int, float) or s != 0:
        raise UnsupportedError(
            f"scipy.interpolate.{name} cannot be traced with smoothing: give `s=0`, "
            "or call it through pir.callback"
        )


class Univariate(StandIn):
    kind = interpolate.UnivariateSpline

    def __init__(self, spline: BSpline, ext: Any) -> None:
        self._spline, self.ext = spline, ext

    def __call__(self, x: Any, nu: int = 0, ext: Any = None) -> Any:
        ext = option(self.ext if ext is None else ext, "`ext`", [0, 1, 2, 3, *_BEYOND])
        beyond, spline, x = ext if ext in _BEYOND else _BEYOND[ext], self._spline, double(x)
        if nu > spline.k:
            raise InputError(f"expected a derivative of order at most {spline.k}, found {nu}")
        is_outside = (x < spline.t[spline.k]) | (x > spline.t[-spline.k - 1])
        if beyond == "raise":
            fail_if(xp.any(is_outside), ValueError, "expected `x` to lie within the knots")
        # For a derivative, FITPACK takes "const" as "extrapolate".
        y = spline(spline._limit(x) if beyond == "const" and not nu else x, nu, extrapolate=True)
        return as_array(xp.where(is_outside, 0.0, y)) if beyond == "zeros" else y

    def derivative(self, n: int = 1) -> "Univariate":
        return Univariate(self._spline.derivative(n), 1 if self.ext in (3, "const") else self.ext)

    def antiderivative(self, n: int = 1) -> "Univariate":
        return Univariate(self._spline.antiderivative(n), self.ext)

    def integral(self, a: Any, b: Any) -> Any:
        return self._spline.integrate(a, b, extrapolate=False)[()]


@unless_static(interpolate.InterpolatedUnivariateSpline)
def _interpolated(x: Any, y: Any, *, k: int = 3, ext: Any = 0, check_finite: bool = False) -> Any:
    return Univariate(through(x, of_rank(y, 1), k, check_finite=check_finite), ext)


@unless_static(interpolate.UnivariateSpline)
def _smoothed(
    x: Any, y: Any, *, k: int = 3, s: Any = None, ext: Any = 0, check_finite: bool = False
) -> Any:
    _interpolating("UnivariateSpline", s)
    return _interpolated(x, y, k=k, ext=ext, check_finite=check_finite)


@unless_static(interpolate.splrep)
def _splrep(x: Any, y: Any, *, k: int = 3, s: Any = 0) -> Any:
    _interpolating("splrep", s)
    t, c, k = through(x, of_rank(y, 1), k, check_finite=False).tck
    return t, xp.concat([c, xp.zeros(k + 1)]), k


def _for_each_curve(tck: Any, function: Callable[[BSpline], Any]) -> Any:
    """A parametric spline has a list of coefficients, one array for each coordinate."""
    if isinstance(tck, BSpline | interpolate.BSpline):
        return function(convert(tck))
    t, c, k = tck
    if isinstance(c, list | tuple) and xp.ndim(c[0]):
        return [function(BSpline(t, each, k)) for each in c]
    return function(BSpline(t, of_rank(c, 1), k))


def _splev(x: Any, tck: Any, der: int = 0, ext: int = 0) -> Any:
    if isinstance(tck, BSpline | interpolate.BSpline):
        return convert(tck)(x, der, extrapolate=option(ext, "`ext`, for a BSpline,", [0]) == 0)
    return _for_each_curve(tck, lambda spline: Univariate(spline, ext)(x, der))


def _splint(a: Any, b: Any, tck: Any) -> Any:
    return _for_each_curve(tck, lambda spline: Univariate(spline, 0).integral(a, b))


class Bivariate(StandIn):
    kind = interpolate.BivariateSpline

    def __init__(self, tck: Any, degrees: Any) -> None:
        self.tck, self.degrees = (*map(double, tck),), degrees

    def __call__(self, x: Any, y: Any, dx: int = 0, dy: int = 0, grid: bool = True) -> Any:
        """Beyond its knots it has the value at the nearest point."""
        points, (*knots, c) = [double(x), double(y)], self.tck
        if grid:
            for name, p in zip("xy", points := [*map(xp.ravel, points)], strict=True):
                fail_if(xp.any(p[1:] < p[:-1]), ValueError, f"expected `{name}` not to decrease")
            points[0] = points[0][:, None]
        axes, shape = [], []
        for t, k, p, nu in zip(knots, self.degrees, points, (dx, dy), strict=True):
            if order_argument(nu) >= k:
                raise InputError(f"expected a derivative of order below {k}, found {nu}")
            nearest = xp.select([p < t[k], p > t[-k - 1]], [t[k], t[-k - 1]], p)
            axes.append(basis(t, k, nearest, nu))
            shape.append(t.shape[0] - k - 1)
        return as_array(combine(c.reshape(shape), axes))

    def ev(self, xi: Any, yi: Any, dx: int = 0, dy: int = 0) -> Any:
        return self(xi, yi, dx, dy, grid=False)


@unless_static(interpolate.RectBivariateSpline)
def _on_rectangle(x: Any, y: Any, z: Any, *, kx: int = 3, ky: int = 3, s: Any = 0) -> Bivariate:
    _interpolating("RectBivariateSpline", s)
    along_y = through(y, of_rank(z, 2), ky, axis=1, check_finite=False)
    along_x = through(x, along_y.c, kx, axis=1, check_finite=False)
    return Bivariate((along_x.t, along_y.t, xp.ravel(along_x.c)), (kx, ky))


VERSIONS = {
    "InterpolatedUnivariateSpline": _interpolated,
    "RectBivariateSpline": _on_rectangle,
    "UnivariateSpline": _smoothed,
    "splev": _splev,
    "splint": _splint,
    "splrep": _splrep,
}
METHODS = {
    **methods(
        "UnivariateSpline", lambda x: Univariate(BSpline(*x._eval_args), x.ext), "__call__ integral"
    ),
    **methods("BivariateSpline", lambda x: Bivariate(x.tck[:3], x.degrees), "__call__ ev"),
}
