"""Splines in the basis of B-splines."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import interpolate

from pir.capture.unwinding import fail_if
from pir.errors import InputError
from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy._arguments import axis_argument, double, integer, of_rank, option, require
from pir.numpy._indexing import At
from pir.numpy._untraced import unless_static
from pir.scipy._objects import methods
from pir.scipy.interpolate import _samples
from pir.scipy.interpolate._cubics import NAMED_ENDS
from pir.scipy.interpolate._piecewise import Spline, SplineFrame
from pir.scipy.interpolate._samples import check_increasing, interval, samples, widened
from pir.scipy.linalg._banded import solve_banded
from pir.tracing.surrogates import Parts

Weights = Sequence[tuple[Any, Any]]
"""For each point, some indices of coefficients, each with its weight."""


def _ratio(a: Any, b: Any) -> Any:
    """A B-spline whose knots all coincide is zero."""
    return xp.where(b == 0, 0.0, a / b)


def basis(t: Any, k: int, x: Any, nu: int = 0) -> Weights:
    """The `k + 1` B-splines that do not vanish at `x`, by de Boor's recurrence."""
    i = interval(t, x, margin=k)
    knots = {j: t[i + j] for j in range(1 - k, k + 1)}
    values = [xp.full_like(x, nu <= k)]
    for degree in range(1, k + 1):
        raised: list[Any] = [0.0]
        for j, value in enumerate(values, 1):
            low, high = knots[j - degree], knots[j]
            share = _ratio(value, high - low)
            down, up = (-degree, degree) if degree > k - nu else (high - x, x - low)
            raised[-1:] = raised[-1] + down * share, up * share
        values = raised
    return [(i + (j - k), value) for j, value in enumerate(values)]


def combine(c: Any, axes: Sequence[Weights]) -> Any:
    """The weighted sum of the elements of `c`, over as many of its axes as there are weights."""

    def over(indices: tuple[Any, ...]) -> Any:
        if len(indices) == len(axes):
            return c[indices]
        pairs = axes[len(indices)]
        terms = [widened(w, c.ndim - len(axes)) * over((*indices, i)) for i, w in pairs]
        return sum(terms[1:], terms[0])

    return over(())


class BSpline(Spline):
    kind = interpolate.BSpline

    def __init__(self, t: Any, c: Any, k: int, extrapolate: Any = True, axis: int = 0) -> None:
        self.t, self.c, self.k = double(t), double(c), integer(k, "the degree `k`")
        self.extrapolate, self.axis = extrapolate, axis

    @property
    def tck(self) -> tuple[Any, Any, int]:
        return self.t, self.c, self.k

    def parts(self) -> Parts | None:
        settings = self.k, self.extrapolate, self.axis
        return SplineFrame(type(self), self.kind, settings), {"t": self.t, "c": self.c}

    def _ends(self) -> tuple[Any, Any]:
        return self.t[self.k], self.t[-self.k - 1]

    def _limit(self, x: Any) -> Any:
        low, high = self._ends()
        return xp.select([x < low, x > high], [low, high], x)

    def _evaluate(self, x: Any, nu: int) -> Any:
        return combine(self.c, [basis(self.t, self.k, x, nu)])

    def _used(self) -> Any:
        return self.c[: self.t.shape[0] - self.k - 1]

    def _with(self, t: Any, c: Any, k: int) -> Self:
        """SciPy pads the coefficients to the length of the knots."""
        c = xp.concat([c, xp.zeros((k + 1, *c.shape[1:]))])
        return type(self)(t, c, k, self.extrapolate, self.axis)

    def _derivative(self) -> Self:
        t, k = self.t, self.k
        if k == 0:
            raise InputError("expected the order of a derivative to be at most the degree")
        spans = t[k + 1 : -1] - t[1 : -k - 1]
        fail_if(xp.any(spans == 0), ValueError, "the knots repeat too often for this derivative")
        c = k * xp.diff(self._used(), axis=0) / widened(spans, self.c.ndim - 1)
        return self._with(t[1:-1], c, k - 1)

    def _antiderivative(self) -> Self:
        t, k = self.t, self.k
        areas = self._used() * widened(t[k + 1 :] - t[: -k - 1], self.c.ndim - 1) / (k + 1)
        c = xp.cumulative_sum(areas, axis=0, include_initial=True)
        return self._with(xp.concat([t[:1], t, t[-1:]]), c, k + 1)


@unless_static(interpolate.BSpline)
def _from_coefficients(t: Any, c: Any, k: int, extrapolate: Any = True, axis: int = 0) -> BSpline:
    t, c, k = of_rank(double(t), 1), double(c), integer(k, "the degree `k`")
    axis, count = axis_argument(axis, c.ndim), t.shape[0] - k - 1
    t = require(k >= 0, t, f"expected a degree that is not negative, found {k}")
    t = require(count > k, t, f"expected at least {2 * k + 2} knots for degree {k}")
    c = require(c.shape[axis] >= count, c, "expected at least `len(t) - k - 1` coefficients")
    _samples.check_finite(t=t)
    fail_if(xp.any(t[1:] < t[:-1]), ValueError, "expected the knots not to decrease")
    return BSpline(t, xp.moveaxis(c, axis, 0), k, extrapolate, axis)


def _repeated_ends(x: Any, inner: Any, k: int) -> Any:
    return xp.concat([x[:1]] * (k + 1) + [inner] + [x[-1:]] * (k + 1))


def not_a_knot(x: Any, k: int) -> Any:
    """Knots for as many coefficients as points: at the points, or for an even `k` between them."""
    if k == 0:
        return xp.concat([x, x[-1:]])
    sites, skipped = (x, (k + 1) // 2) if k % 2 else ((x[1:] + x[:-1]) / 2, k // 2)
    return _repeated_ends(x, sites[skipped:-skipped], k)


def _matrix(rows: Sequence[Weights]) -> tuple[Any, Any, Any]:
    """The row, the column and the value of each entry."""
    columns, values = (
        xp.concat([xp.stack([pair[j] for pair in block], axis=-1) for block in rows])
        for j in (0, 1)
    )
    return xp.arange(columns.shape[0])[:, None], columns, values


def collocate(x: Any, y: Any, t: Any, k: int, ends: Sequence[Any] = ((), ())) -> Any:
    """The coefficients of the spline through samples, with the derivatives of `ends` at each."""
    shape = (1, *y.shape[1:])
    first, last = (
        [(basis(t, k, at, nu), xp.broadcast_to(value, shape[1:])[None]) for nu, value in conditions]
        for at, conditions in zip((x[:1], x[-1:]), ends, strict=True)
    )
    rows, sides = zip(*first, (basis(t, k, x), y), *last, strict=True)
    (i, j, values), b = _matrix(rows), xp.concat(sides)
    count = b.shape[0]
    values = require(count == t.shape[0] - k - 1, values, _MISCOUNTED)
    fail_if(xp.any(abs(i - j) > k), np.linalg.LinAlgError, "the knots do not suit the points")
    bands = At(xp.zeros((2 * k + 1, count)), (k + i - j, j)).add(values)
    return solve_banded((k, k), bands, b.reshape(count, -1), check_finite=False).reshape(b.shape)


_MISCOUNTED = "expected `len(t) - k - 1` to be the number of points and derivatives at the ends"


def _periodic(x: Any, y: Any, k: int) -> tuple[Any, Any]:
    """The knots repeat with the period, and so do the coefficients."""
    is_closed = xp.all(xp.isclose(y[0], y[-1], atol=1e-15))
    fail_if(~is_closed, ValueError, "expected the first and last `y` to be equal, for 'periodic'")
    count = x.shape[0] - 1
    sites = x[:-1] if k % 2 else xp.concat([x[:1], (x[1:-1] + x[:-2]) / 2])
    places = xp.arange(-k, count + k + 1)
    t = sites[places % count] + places // count * (x[-1] - x[0])
    i, j, values = _matrix([basis(t, k, x[:-1])])
    matrix = At(xp.zeros((count, count)), (i, j % count)).add(values)
    c = linalg.solve(matrix, y[:-1].reshape(count, -1)).reshape(y[:-1].shape)
    return t, c[xp.arange(count + k) % count]


def _conditions(end: Any) -> list[Any]:
    if isinstance(end, str):
        return [NAMED_ENDS[option(end, "`bc_type`", [*NAMED_ENDS])]]
    return [(integer(nu, "the order of a derivative"), double(x)) for nu, x in end or ()]


def through(
    x: Any,
    y: Any,
    k: int = 3,
    t: Any = None,
    bc_type: Any = None,
    axis: int = 0,
    check_finite: bool = True,
) -> BSpline:
    """`make_interp_spline`."""
    k, kind = integer(k, "the degree `k`"), bc_type if isinstance(bc_type, str) else None
    is_plain = bc_type is None or kind == "not-a-knot"
    x, y, axis = samples(x, y, axis, least=k + 1 if is_plain else 2)
    if check_finite:
        _samples.check_finite(x=x, y=y)
    check_increasing(x)
    if kind == "periodic":
        if t is not None:
            raise InputError("expected no knots `t` with a `bc_type` of 'periodic'")
        return BSpline(*_periodic(x, y, k), k, "periodic", axis)
    if is_plain and t is None and k <= 1:
        return BSpline(not_a_knot(x, k), y, k, axis=axis)
    ends = [*map(_conditions, (None, None) if is_plain else (kind, kind) if kind else bc_type)]
    if t is None:
        t = _repeated_ends(x, x[1:-1], k) if any(ends) else not_a_knot(x, k)
    t = of_rank(double(t), 1)
    is_unfit = xp.any(t[1:] < t[:-1]) | (x[0] < t[k]) | (x[-1] > t[-k - 1])
    fail_if(is_unfit, ValueError, "expected knots `t` that do not decrease, and that span `x`")
    return BSpline(t, collocate(x, y, t, k, ends), k, axis=axis)


def convert(spline: Any) -> BSpline:
    return BSpline(spline.t, spline.c, spline.k, spline.extrapolate, spline.axis)


VERSIONS = {
    "BSpline": _from_coefficients,
    "make_interp_spline": unless_static(interpolate.make_interp_spline)(through),
}
METHODS = methods("BSpline", convert, "__call__ integrate")
