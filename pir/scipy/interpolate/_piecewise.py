"""Piecewise polynomials in the power basis, and what they share with B-splines."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from attrs import frozen
from scipy import interpolate

from pir.capture.unwinding import fail_if
from pir.errors import ShapeError
from pir.numpy import _functions as xp
from pir.numpy._arguments import axis_argument, double, integer, of_rank, same_size
from pir.numpy._untraced import unless_static
from pir.scipy._objects import StandIn, as_array, methods
from pir.scipy.interpolate._samples import interval, order_argument, placed, widened, wrapped
from pir.tracing.surrogates import Parts
from pir.tracing.tracer import Tracer


@frozen
class SplineFrame:
    """How a spline leaves a program, as a result or for a callback."""

    own: type
    kind: Any
    settings: tuple[Any, ...]

    def build(self, arrays: Sequence[Any]) -> Any:
        if not any(isinstance(x, Tracer) for x in arrays):
            return self.kind.construct_fast(*map(np.array, arrays), *self.settings)
        made = self.own(*arrays, *self.settings)
        made.kind = self.kind
        return made


class Spline(StandIn):
    """A function of one variable on an interval, which it may repeat or extend."""

    extrapolate: Any
    axis: int

    def _ends(self) -> tuple[Any, Any]:
        raise NotImplementedError

    def _evaluate(self, x: Any, nu: int) -> Any:
        """With the axes of `x` first, and with the outer pieces extended."""
        raise NotImplementedError

    def _derivative(self) -> Self:
        raise NotImplementedError

    def _antiderivative(self) -> Self:
        raise NotImplementedError

    def __call__(self, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
        x, (low, high) = double(x), self._ends()
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        if extrapolate == "periodic":
            x = wrapped(x, low, high)
        y = self._evaluate(x, order_argument(nu))
        is_defined = x == x if extrapolate else (low <= x) & (x <= high)
        y = xp.where(widened(is_defined, y.ndim - x.ndim), y, math.nan)
        return as_array(placed(y, x.ndim, self.axis))

    def derivative(self, nu: int = 1) -> Self:
        made, nu = self, integer(nu, "`nu`")
        for _ in range(abs(nu)):
            made = made._derivative() if nu > 0 else made._antiderivative()
        if nu < 0 and self.extrapolate == "periodic":
            made.extrapolate = False  # an integral does not repeat
        return made

    def antiderivative(self, nu: int = 1) -> Self:
        return self.derivative(-nu)

    def integrate(self, a: Any, b: Any, extrapolate: Any = None) -> Any:
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        primitive, (low, high) = self._antiderivative(), self._ends()

        def area(x: Any) -> Any:
            if extrapolate == "periodic":
                whole = primitive._evaluate(high, 0) - primitive._evaluate(low, 0)
                periods, rest = xp.divmod(x - low, high - low)
                return periods * whole + primitive._evaluate(low + rest, 0)
            return primitive._evaluate(x if extrapolate else self._limit(x), 0)

        return as_array(area(double(b)) - area(double(a)))

    def _limit(self, x: Any) -> Any:
        """What a limit of an integral becomes without extrapolation."""
        low, high = self._ends()
        return xp.where((low <= x) & (x <= high), x, math.nan)


class Piecewise(Spline):
    """`c[j, i]` is the coefficient of `(x - self.x[i]) ** (degree - j)`."""

    kind = interpolate.PPoly

    def __init__(self, c: Any, x: Any, extrapolate: Any, axis: int, is_reversed: bool = False):
        self.c, self.x, self.axis, self._is_reversed = double(c), double(x), axis, is_reversed
        self.extrapolate = True if extrapolate is None else extrapolate

    def parts(self) -> Parts | None:
        settings = self.extrapolate, self.axis
        return SplineFrame(type(self), self.kind, settings), {"c": self.c, "x": self.x}

    def _ends(self) -> tuple[Any, Any]:
        return (self.x[-1], self.x[0]) if self._is_reversed else (self.x[0], self.x[-1])

    def _with(self, rows: list[Any]) -> Self:
        made = type(self)(xp.stack(rows), self.x, self.extrapolate, self.axis, self._is_reversed)
        made.kind = self.kind
        return made

    def _evaluate(self, x: Any, nu: int) -> Any:
        i = interval(-self.x, -x) if self._is_reversed else interval(self.x, x)
        offset, degree = widened(x - self.x[i], self.c.ndim - 2), len(self.c) - 1
        total = math.perm(degree, nu) * self.c[0, i]
        for j in range(1, degree + 1 - nu):
            total = total * offset + math.perm(degree - j, nu) * self.c[j, i]
        return total

    def _derivative(self) -> Self:
        degree = len(self.c) - 1
        return self._with([(degree - j) * self.c[j] for j in range(max(degree, 1))])

    def _antiderivative(self) -> Self:
        rows = [row / (len(self.c) - j) for j, row in enumerate(self.c)]
        widths, areas = widened(xp.diff(self.x), self.c.ndim - 2), 0.0
        for row in rows:
            areas = (areas + row) * widths
        return self._with([*rows, xp.cumulative_sum(areas, axis=0, include_initial=True)[:-1]])


@unless_static(interpolate.PPoly)
def _from_coefficients(c: Any, x: Any, extrapolate: Any = None, axis: int = 0) -> Piecewise:
    c, x = double(c), of_rank(double(x), 1)
    if c.ndim < 2:
        raise ShapeError(f"expected `c` to have at least two axes, found shape {c.shape}")
    axis = axis_argument(axis, c.ndim - 1)
    c = xp.moveaxis(c, [axis, axis + 1], [0, 1])
    same_size(c.shape[1], x.shape[0] - 1, "the pieces of `c` and the intervals of `x`")
    fail_if(xp.any(x[1:] < x[:-1]), ValueError, "expected `x` not to decrease, as it is traced")
    return Piecewise(c, x, extrapolate, axis)


def _convert(p: Any) -> Piecewise:
    return Piecewise(p.c, p.x, p.extrapolate, p.axis, is_reversed=bool(p.x[-1] < p.x[0]))


VERSIONS = {"PPoly": _from_coefficients}
METHODS = methods("PPoly", _convert, "__call__ integrate")
