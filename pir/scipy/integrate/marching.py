"""The loop of adaptive steps that all methods share, and the polynomial that a step leaves."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.shapes import apply
from pir.ir import Value
from pir.scipy._solving.flow import constant, larger, loop, smaller, update_if
from pir.scipy.integrate.systems import Field, System

FINISHED, INTERRUPTED, STEP_TOO_SMALL, OUT_OF_STEPS, _RUNNING, _HANDED_OVER = 0, 1, -1, -2, 2, 3


class Segment(NamedTuple):
    """The solution over one step, as a polynomial in the fraction of the step."""

    start: Value
    width: Value
    coefficients: Value
    """A row for each power, from the state at the start upwards."""

    def at(self, t: Value) -> Value:
        fraction, y = (t - self.start) / self.width, self.coefficients[-1]
        for power in reversed(range(self.coefficients.shape[0] - 1)):
            y = y * fraction + self.coefficients[power]
        return y


class Work(NamedTuple):
    slopes: Any = 0
    jacobians: Any = 0
    factorizations: Any = 0

    def plus(self, other: "Work") -> "Work":
        return Work(*(a + b for a, b in zip(self, other, strict=True)))


class Attempt(NamedTuple):
    is_accepted: Value
    y: Value
    slope: Value
    stages: Value
    growth: Value
    """The size of the next attempt, as a multiple of this one's."""
    memory: Any
    work: Work
    hands_over: Any = False
    """Whether the next method should take over."""


class Method(Protocol):
    error_order: int
    degree: int
    """Of the polynomials that it gives."""
    slopes_per_polynomial: int

    def first_memory(self, system: System, y: Value) -> Any:
        """What it carries from one attempt to the next."""

    def attempt(
        self, system: System, t: Value, h: Value, y: Value, slope: Value, memory: Any
    ) -> Attempt: ...

    def polynomial(self, f: Field, t: Value, h: Value, y: Value, stages: Value) -> Value:
        """The coefficients of an accepted step."""

    def retrace(self, f: Field, t: Value, y: Value, known: Segment) -> tuple[Value, Value]:
        """Take a known step again, to differentiate it. Gives the state and the polynomial."""


class Course(NamedTuple):
    """Where to go, and the limits on the steps."""

    start: Value
    end: Value
    first_step: Value | None
    longest_step: Value
    shortest_step: Value
    most_steps: Value
    stops: Value | None = None
    """Times that no step may pass over."""
    stretch: float = 1.0
    """By how much a step may grow, so as not to leave a sliver before the end."""

    @property
    def sign(self) -> Value:
        return where(self.end < self.start, -1.0, 1.0)

    def least_step(self, t: Value) -> Value:
        spacing = abs(apply("nextafter", t, self.sign * np.inf) - t)
        return larger(10 * spacing, self.shortest_step)

    def clipped(self, size: Value, t: Value) -> Value:
        return smaller(larger(size, self.least_step(t)), self.longest_step)

    def time_after(self, t: Value, size: Value) -> Value:
        sign = self.sign
        limit = sign * self.end
        if self.stops is not None:
            ahead = where(sign * self.stops > sign * t, sign * self.stops, limit)
            limit = smaller(limit, apply("min", ahead))
        return where(sign * t + self.stretch * size > limit, sign * limit, t + sign * size)


class Step(NamedTuple):
    """An accepted step, as an observer sees it."""

    end: Value
    y: Value
    segment: Callable[[], Segment]
    """Builds the polynomial, which may cost further slopes."""


Observer: TypeAlias = Callable[[Any, Step], tuple[Any, Value | bool]]
"""Gives its notes after a step, and whether to stop."""


class Run(NamedTuple):
    t: Value
    y: Value
    slope: Value
    size: Value
    status: Value
    notes: Any
    steps: Any = 0
    work: Work = Work()


def _first_step(system: System, course: Course, y: Value, slope: Value, order: int) -> Value:
    """Hairer, Nørsett and Wanner's guess: "Solving Ordinary Differential Equations I", II.4."""
    t, span, scale = course.start, abs(course.end - course.start), system.scale(y)
    size, speed = (system.norm(x / scale, t, span) for x in (y, slope))
    trial = smaller(where((size < 1e-5) | (speed < 1e-5), 1e-6, 0.01 * size / speed), span)
    h = course.sign * trial
    bend = system.norm((system.slope(t + h, y + h * slope) - slope) / scale, t, span) / trial
    rate = where(bend > speed, bend, speed)
    guess = where(rate <= 1e-15, larger(trial / 1000, 1e-6), (0.01 / rate) ** (1 / (order + 1)))
    return smaller(smaller(100 * trial, guess), span)


def _leg(system: System, course: Course, method: Method, observe: Observer, first: Run) -> Run:
    def attempt(state: tuple[Run, Any]) -> tuple[Run, Any]:
        run, memory = state
        end = course.time_after(run.t, run.size)
        h = end - run.t
        made = method.attempt(system, run.t, h, run.y, run.slope, memory)
        size = abs(h) * made.growth
        status = where(size >= course.least_step(run.t), _RUNNING, STEP_TOO_SMALL)
        run = run._replace(size=size, status=status, work=run.work.plus(made.work))

        def segment() -> Segment:
            return Segment(
                run.t, h, system.own(method.polynomial(system.slope, run.t, h, run.y, made.stages))
            )

        def accept() -> Run:
            notes, stops = observe(run.notes, Step(end, system.own(made.y), segment))
            status = where(run.steps < course.most_steps, _RUNNING, OUT_OF_STEPS)
            status = where(made.hands_over & (status == _RUNNING), _HANDED_OVER, status)
            status = where(end == course.end, FINISHED, status)
            status = update_if(stops, status, lambda: constant(INTERRUPTED))
            next_size = course.clipped(size, end)
            return Run(end, made.y, made.slope, next_size, status, notes, run.steps + 1, run.work)

        return update_if(made.is_accepted, run, accept), made.memory

    state = first._replace(status=constant(_RUNNING)), method.first_memory(system, first.y)
    return loop(state, lambda state: state[0].status == _RUNNING, attempt)[0]


def march(
    system: System,
    course: Course,
    methods: Sequence[Method],
    y: Value,
    observe: Observer,
    notes: Any,
) -> list[Run]:
    """Step from `y` by each method until it hands over to the next. Gives where each has ended."""
    slope, size = system.slope(course.start, y), course.first_step
    work = Work(slopes=1 + (size is None))
    if size is None:
        size = _first_step(system, course, y, slope, methods[0].error_order)
    status = where(course.start == course.end, FINISHED, _HANDED_OVER)
    runs = [Run(course.start, y, slope, course.clipped(size, course.start), status, notes, 0, work)]
    for method in methods:
        leg = partial(_leg, system, course, method, observe, runs[-1])
        runs.append(update_if(runs[-1].status == _HANDED_OVER, runs[-1], leg))
    return runs[1:]
