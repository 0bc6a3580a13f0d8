"""Powell's hybrid method for a square system: dogleg steps in a trust region, and Broyden's update.

Its constants are those of the MINPACK-1 guide (Moré, Garbow and Hillstrom, 1980), so that it ends
at the root at which SciPy does, where there are several.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.matrices import eye
from pir.dialects.tensor.shapes import apply
from pir.dialects.tensor.solves import solve_triangular
from pir.ir import Value
from pir.scipy._solving.flow import (
    EPSILON,
    builder,
    larger,
    length,
    loop,
    smaller,
    update_if,
    zeros,
)

RUNNING, CONVERGED, OUT_OF_CALLS, AT_ROUNDING, STALLED_JACOBIANS, STALLED_STEPS = range(6)


class Problem(NamedTuple):
    f: Callable[[Value], Value]
    jacobian: Callable[[Value, Value], Value]
    """A function of the point and of its residual."""
    calls_per_jacobian: int
    tolerance: Value
    most_calls: Value
    first_radius: Value
    """As a multiple of the start's length."""
    units: Value | None
    """The weight of each unknown in a step's length. By default the Jacobian's columns give it."""


class Search(NamedTuple):
    x: Value
    residual: Value
    jacobian: Value
    units: Value
    radius: Any = 0.0
    status: Any = RUNNING
    calls: Any = 1
    jacobians: Any = 0
    has_moved: Any = False
    streak: Any = -2
    """How many steps in a row went as predicted. It is negative for steps that did not."""
    slow_steps: Any = 0
    slow_jacobians: Any = 0


def factors(jacobian: Value) -> tuple[Value, Value]:
    q, r = builder().op("tensor.qr", jacobian)
    return q, r


def _newton_step(s: Search) -> Value:
    """A zero pivot becomes a tiny one, so that a singular Jacobian gives a long step."""
    (q, r), n = factors(s.jacobian), s.x.shape[0]
    sizes = apply("max", abs(r), axis=0)
    r = where((eye(builder(), n, n) == 1) & (r == 0), EPSILON * where(sizes > 0, sizes, 1), r)
    return -solve_triangular(r, (s.residual @ q)[:, None], lower=False)[:, 0]


def _dogleg(s: Search) -> Value:
    """Down the gradient to the model's least residual, and on towards Newton's step."""
    newton, gradient = _newton_step(s) * s.units, s.residual @ s.jacobian / s.units
    steepness = length(gradient)
    downhill = -gradient / steepness
    distance = smaller(steepness / length(s.jacobian @ (downhill / s.units)) ** 2, s.radius)
    corner = where(steepness > 0, distance * downhill, 0)
    onward = (newton - corner) / length(newton - corner)
    along, room = corner @ onward, larger(s.radius**2 - corner @ corner, 0)
    edge = corner + (apply("sqrt", along**2 + room) - along) * onward
    return where(length(newton) <= s.radius, newton, edge) / s.units


def _with_new_jacobian(problem: Problem, s: Search) -> Search:
    jacobian = problem.jacobian(s.x, s.residual)
    columns = apply("sqrt", apply("sum", jacobian * jacobian, axis=0))
    units = where(s.has_moved, larger(s.units, columns), where(columns > 0, columns, 1))
    units = units if problem.units is None else problem.units
    size = length(units * s.x)
    return s._replace(
        jacobian=jacobian,
        units=units,
        radius=where(s.has_moved, s.radius, problem.first_radius * where(size > 0, size, 1)),
        calls=s.calls + problem.calls_per_jacobian,
        jacobians=s.jacobians + 1,
        slow_jacobians=s.slow_jacobians + 1,
    )


def _status(problem: Problem, s: Search, stride: Value) -> Value:
    size, status = length(s.units * s.x), builder().constant(RUNNING)
    for code, holds in (
        (OUT_OF_CALLS, s.calls >= problem.most_calls),
        (AT_ROUNDING, larger(s.radius / 10, stride) / 10 <= EPSILON * size),
        (STALLED_JACOBIANS, s.slow_jacobians == 5),
        (STALLED_STEPS, s.slow_steps == 10),
        (CONVERGED, (s.radius <= problem.tolerance * size) | (length(s.residual) == 0)),
    ):
        status = where(holds, code, status)
    return status


def _step(problem: Problem, old: Search) -> Search:
    s = update_if(old.streak == -2, old, lambda: _with_new_jacobian(problem, old))
    step = _dogleg(s)
    stride, predicted = length(s.units * step), s.residual + s.jacobian @ step
    found = problem.f(s.x + step)
    gain, hope = (1 - (length(r) / length(s.residual)) ** 2 for r in (found, predicted))
    ratio = where((gain > 0) & (hope > 0), gain / hope, 0)

    streak = where(ratio < 0.1, smaller(s.streak, 0) - 1, larger(s.streak, 0) + 1)
    radius = where(s.has_moved | ~(stride < s.radius), s.radius, stride)
    grown = where((ratio >= 0.5) | (streak > 1), larger(radius, 2 * stride), radius)
    is_taken = ratio >= 1e-4
    s = s._replace(
        x=where(is_taken, s.x + step, s.x),
        residual=where(is_taken, found, s.residual),
        jacobian=s.jacobian + (found - predicted)[:, None] * (s.units / stride) ** 2 * step,
        radius=where(ratio < 0.1, radius / 2, where(abs(ratio - 1) <= 0.1, 2 * stride, grown)),
        calls=s.calls + 1,
        has_moved=s.has_moved | is_taken,
        streak=streak,
        slow_steps=where(gain >= 1e-3, 0, s.slow_steps + 1),
        slow_jacobians=where(gain >= 0.1, 0, s.slow_jacobians),
    )
    return s._replace(status=_status(problem, s, stride))


def solve(problem: Problem, start: Value) -> Search:
    n = start.shape[0]
    first = Search(start, problem.f(start), zeros(n, n), zeros(n))
    return loop(first, lambda s: s.status == RUNNING, lambda s: _step(problem, s))
