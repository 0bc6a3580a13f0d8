"""Solves an initial value problem, and says what its derivatives are.

The values come from one march, with the steps that SciPy would take. Those steps may be far too
long for the derivatives: a solution at rest has no error at all. So a second march chooses steps
that also resolve a sensitivity, and what is differentiated is a plain loop over those steps.
Without a derivative, only the first march is left in the program.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pir.autodiff.implicit import as_scalar_root
from pir.dialects.cf import lists
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import concat
from pir.dialects.tensor.shapes import apply, dim
from pir.ir import Value
from pir.ir.types import TensorType
from pir.scipy._solving.flow import (
    builder,
    frozen,
    larger,
    tabulate,
    update_if,
    with_derivative_of,
    zeros,
)
from pir.scipy._solving.functions import NUMBER, Traced, direction
from pir.scipy.integrate import jumps
from pir.scipy.integrate.events import Event, Sightings, any_crossed, sight
from pir.scipy.integrate.marching import FINISHED, Course, Method, Segment, Step, Work, march
from pir.scipy.integrate.systems import ProbedSystem, System

_STEPS_FOR_DERIVATIVES = 100_000
"""Beyond a hundred for each step of the values. Where they do not reach, derivatives are NaN."""


class Problem(NamedTuple):
    f: Traced
    system: System
    course: Course
    methods: Sequence[Method]
    y: Value
    start_may_vary: bool
    """Whether a derivative could be taken by the first state or the first time."""

    def no_segments(self) -> Value:
        rows = 1 + max(method.degree for method in self.methods)
        polynomial = TensorType((rows, *self.y.shape), self.y.dtype)
        return lists.empty_list(builder(), [NUMBER.type, NUMBER.type, polynomial])

    def or_at_rest(self, segments: Value) -> Value:
        """A solution that has taken no step still has its first state."""
        rest = Segment(self.course.start, self.course.sign, self.y[None])
        return update_if(lists.length(segments) == 0, segments, lambda: _append(segments, rest))


def _append(segments: Value, segment: Segment) -> Value:
    polynomial: Any = lists.fields_of(segments)[2]
    rows, n = segment.coefficients.shape
    padded = concat([segment.coefficients, zeros(polynomial.shape[0] - rows, n)])
    return lists.append(segments, segment.start, segment.width, padded)


def _segment(segments: Value, i: Any) -> Segment:
    return Segment(*lists.get(segments, i))


class _Path(NamedTuple):
    """A list of segments, to look times up in."""

    segments: Value
    sign: Value
    keys: Value
    """Their starts times the sign of their widths, and so in rising order."""

    @staticmethod
    def of(segments: Value, sign: Value) -> "_Path":
        starts = tabulate(lists.length(segments), (), lambda i: _segment(segments, i).start)
        return _Path(segments, sign, sign * frozen(starts))

    def near(self, t: Value) -> Segment:
        following = apply("searchsorted", self.keys, self.sign * frozen(t))
        return _segment(self.segments, larger(following - 1, 0))


class Curve(NamedTuple):
    """The state as a function of time."""

    values: _Path
    derivatives: _Path
    reached: Value
    """The key up to which there are derivatives."""

    def near(self, t: Value) -> Callable[[Value], Value]:
        value, twin = self.values.near(t), self.derivatives.near(t)
        validity = where(self.values.sign * frozen(t) <= self.reached, 1.0, np.nan)
        return lambda t: with_derivative_of(validity * twin.at(t), value.at(t))

    def at(self, times: Value) -> Value:
        """A row for each time."""
        polynomial: Any = lists.fields_of(self.values.segments)[2]
        row = lambda i: self.near(times[i])(times[i])  # noqa: E731
        return tabulate(dim(times, 0), polynomial.shape[1:], row)


class _Notes(NamedTuple):
    segments: Value
    levels: tuple[Value, ...]
    """The values of the event functions."""
    seen: Sightings
    passed: Any = 0
    """How many of the wanted times lie behind."""


def _observe(
    events: Sequence[Event], wanted: Value | None, sign: Value, old: _Notes, step: Step
) -> tuple[_Notes, Value | bool]:
    """Keep the steps that have an event, or one of the wanted times, which come times `sign`."""
    levels = tuple(event.function(step.end, step.y) for event in events)
    notes, is_needed = old._replace(levels=levels), True
    if wanted is not None:
        passed = apply("searchsorted", wanted, sign * step.end, side="right")
        notes = notes._replace(passed=passed)
        is_needed = (passed > old.passed) | any_crossed(events, old.levels, levels)

    def keep() -> _Notes:
        segment = step.segment()
        seen = sight(events, old.seen, segment, old.levels, levels)
        return notes._replace(segments=_append(old.segments, segment), seen=seen)

    notes = update_if(is_needed, notes, keep)
    return notes, any(event.limit for event in events) and notes.seen.ended_by >= 0


def _probed(problem: Problem) -> tuple[System, Value]:
    """The equation together with a sensitivity, and the first state of both."""
    system, y, n = problem.system, problem.y, problem.system.size
    probe = problem.f.probe(1)

    def slope(t: Value, both: Value) -> Value:
        return concat(probe(t, both[:n], both[n:]))

    # The change in the first state must be large enough for the tolerances to see it.
    change = direction(abs(y) + 100 * system.atol / system.rtol, seed=0) * problem.start_may_vary
    probed = ProbedSystem(n, slope, system.jacobian, system.rtol, system.atol, system.is_complex)
    return probed, concat([y, change])


def _differentiable(problem: Problem, end: Value, steps: Value) -> tuple[_Path, Value]:
    """The solution up to `end` in a form to differentiate, and the key that it has reached."""
    course, (system, both) = problem.course, _probed(problem)
    sliver = course.sign * 1e-9 * (1 + abs(end))
    course = course._replace(
        end=where(end == course.start, end + sliver, end),
        most_steps=100 * steps + _STEPS_FOR_DERIVATIVES,
        stretch=1.01,
    )

    def keep(segments: Value, step: Step) -> tuple[Value, bool]:
        return _append(segments, step.segment()), False

    runs = march(system, course, problem.methods, both, keep, problem.no_segments())
    shift, switches = course.start - frozen(course.start), problem.f.switches(0, 1)

    def retrace(method: Method, first: Any, i: Value, y: Value, made: Value) -> Sequence[Value]:
        known = Segment(*map(frozen, _segment(runs[-1].notes, first + i)))
        t = known.start + shift
        y, polynomial = method.retrace(problem.f.quietly, t, y, known)
        step = Segment(t, known.width, polynomial)
        if switches:
            span, end = frozen(course.end - course.start), (known.start + known.width, y)
            y = y + jumps.in_step(problem.f, switches, problem.system, span, step, end)
        return y, _append(made, step)

    state: Sequence[Value] = problem.y, problem.no_segments()
    for method, first, run in zip(
        problem.methods, [0, *(x.steps for x in runs)], runs, strict=False
    ):
        state = repeat(builder(), run.steps - first, state, partial(retrace, method, first))
    reached = where(runs[-1].status == FINISHED, np.inf, course.sign * frozen(runs[-1].t))
    return _Path.of(problem.or_at_rest(state[1]), course.sign), reached


def _event_times(event: Event, found: Value, curve: Curve) -> Value:
    def time(i: Value) -> Value:
        state = curve.near(t := frozen(lists.get(found, i)[0]))
        return as_scalar_root(t, lambda t: event.function.quietly(t, state(t)))

    return tabulate(lists.length(found), (), time)


class Solution(NamedTuple):
    curve: Curve
    start: Value
    end: Value
    event_times: Sequence[Value]
    status: Value
    work: Work

    def step_times(self) -> Value:
        _, sign, keys = self.curve.values
        return concat([self.start[None], sign * keys[1:], self.end[None]])

    def covers(self, times: Value) -> Value:
        return self.curve.values.sign * frozen(self.end - times) >= 0

    def rows(self, times: Value) -> Value:
        """The states at these times, and NaN beyond the end."""
        return where(self.covers(times)[:, None], self.curve.at(times), np.nan)


def solve(problem: Problem, events: Sequence[Event], wanted: Value | None) -> Solution:
    """The curve can be read at the events and the `wanted` times, or anywhere if that is None."""
    course, sign = problem.course, problem.course.sign
    levels = tuple(event.function(course.start, problem.y) for event in events)
    notes = _Notes(problem.no_segments(), levels, Sightings.none(events))
    observe = partial(_observe, events, None if wanted is None else sign * wanted, sign)
    run = march(problem.system, course, problem.methods, problem.y, observe, notes)[-1]
    segments, seen = run.notes.segments, run.notes.seen

    last = frozen(where(seen.ended_by >= 0, seen.end, run.t))
    values = _Path.of(problem.or_at_rest(segments), sign)
    curve = Curve(values, *_differentiable(problem, last, run.steps))
    times = [_event_times(*pair, curve) for pair in zip(events, seen.times, strict=True)]
    end = where(run.status == FINISHED, course.end, last)
    for i, event in enumerate(events):
        if event.limit:
            end = update_if(seen.ended_by == i, end, partial(apply, "index", times[i], key=-1))
    extra = Work(slopes=problem.methods[0].slopes_per_polynomial * lists.length(segments))
    return Solution(curve, course.start, end, times, run.status, run.work.plus(extra))
