"""Searches that narrow a bracket around the zero of a function of one number.

Brent's method is from "Algorithms for Minimization without Derivatives" (1973), chapter 4, and its
hyperbolic variant from Bus and Dekker (1975).
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.shapes import apply
from pir.ir import Value
from pir.scipy._solving.flow import constant, loop, select, smaller

Function: TypeAlias = Callable[[Value], Value]


class Point(NamedTuple):
    x: Value
    f: Value


class Limits(NamedTuple):
    absolute: Value | float
    relative: Value | float
    iterations: Value | int

    def tolerance(self, x: Value) -> Value:
        return self.absolute + self.relative * abs(x)


class Found(NamedTuple):
    best: Point
    calls: Value
    iterations: Value
    has_converged: Value


Search: TypeAlias = Callable[[Function, Point, Point, Limits], Found]


def straddle(a: Point, b: Point) -> Value:
    """Whether a continuous function has a zero at or between these points."""
    return apply("sign", a.f) * apply("sign", b.f) <= 0


class _Halving(NamedTuple):
    start: Value
    width: Value
    latest: Point
    has_converged: Value
    calls: Value


def bisection(f: Function, a: Point, b: Point, limits: Limits) -> Found:
    def halve(s: _Halving) -> _Halving:
        middle = Point(x := s.start + s.width / 2, f(x))
        has_converged = (middle.f == 0) | (abs(s.width / 2) < limits.tolerance(x))
        start = where(straddle(a, middle), s.start, x)
        return _Halving(start, s.width / 2, middle, has_converged, s.calls + 1)

    def goes_on(s: _Halving) -> Value:
        is_left = (s.calls < limits.iterations) & ~apply("isnan", s.latest.f)
        return ~s.has_converged & is_left & straddle(a, b)

    first = select(a.f == 0, a, b)
    last = loop(_Halving(a.x, b.x - a.x, first, first.f == 0, constant(0)), goes_on, halve)
    return Found(last.latest, last.calls, last.calls, last.has_converged)


class _Brent(NamedTuple):
    best: Point
    previous: Point
    opposite: Point
    """The zero lies between this and the best point."""
    step: Value
    earlier_step: Value
    latest: Point
    calls: Value

    def with_best_first(self) -> "_Brent":
        swapped = self.opposite, self.best, self.best
        points = select(abs(self.opposite.f) < abs(self.best.f), swapped, self[:3])
        return _Brent(*points, self.step, self.earlier_step, self.latest, self.calls)


def _slope(a: Point, b: Point) -> Value:
    return (a.f - b.f) / (a.x - b.x)


def _inverse_parabola(best: Point, a: Point, b: Point) -> Value:
    return best.f * (b.f / _slope(a, best) - a.f / _slope(b, best)) / (a.f - b.f)


def _hyperbola(best: Point, a: Point, b: Point) -> Value:
    return best.f * (a.f - b.f) / (b.f * _slope(a, best) - a.f * _slope(b, best))


def _brent(curve: Callable[[Point, Point, Point], Value]) -> Search:
    """`curve` gives the step from the first of three points to the zero of a curve through them."""

    def search(f: Function, a: Point, b: Point, limits: Limits) -> Found:
        def is_narrow(s: _Brent) -> Value:
            return (s.best.f == 0) | (abs(s.opposite.x - s.best.x) < limits.tolerance(s.best.x))

        def goes_on(s: _Brent) -> Value:
            return ~is_narrow(s) & (s.calls < limits.iterations) & straddle(s.best, s.opposite)

        def narrow(s: _Brent) -> _Brent:
            best, previous, opposite = s[:3]
            half, least = (opposite.x - best.x) / 2, limits.tolerance(best.x) / 2
            secant = -best.f / _slope(previous, best)
            guess = where(previous.x == opposite.x, secant, curve(best, previous, opposite))
            is_gaining = (abs(s.earlier_step) > least) & (abs(best.f) < abs(previous.f))
            is_short = 2 * abs(guess) < smaller(abs(s.earlier_step), 3 * abs(half) - least)
            steps = select(is_gaining & is_short, (guess, s.step), (half, half))
            x = best.x + where(abs(steps[0]) > least, steps[0], apply("copysign", least, half))
            new = Point(x, f(x))
            rest = select(straddle(new, best), (best, x - best.x, x - best.x), (opposite, *steps))
            return _Brent(new, best, *rest, new, s.calls + 1).with_best_first()

        first = _Brent(b, a, a, b.x - a.x, b.x - a.x, b, constant(0))
        last = loop(first.with_best_first(), goes_on, narrow)
        has_converged = is_narrow(last) & (last.calls < limits.iterations)
        answer = select(has_converged, last.best, last.latest)
        return Found(answer, last.calls, last.calls + has_converged, has_converged)

    return search


brent, hyperbolic_brent = _brent(_inverse_parabola), _brent(_hyperbola)
