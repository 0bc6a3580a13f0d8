"""Builds the loops of `fixed_point` and `root`, which judge each unknown by its own size.

An unknown has converged when its step is small beside itself, or is no more than the rounding of
the other unknowns causes. One that tends to zero is never small beside itself, so it also counts
as zero once it is a rounding error of the largest value that it has had.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pir.autodiff.krylov import largest
from pir.autodiff.linear_systems import VectorFunction, epsilon, sensitivity, solve
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.shapes import apply, full_like
from pir.ir import Value

_HALVINGS = 30
_ROUNDINGS = 32
"""A sum is taken to be wrong by up to this many rounding errors of its terms."""
_STEPS_PER_PROBE = 16


def relative(change: Value, x: Value) -> Value:
    """The size of a change beside the largest unknown, which smaller ones may hide behind."""
    return largest(change) / (1 + largest(x))


def _peak(peak: Value, x: Value) -> Value:
    return apply("minimum", apply("maximum", peak, abs(x)), 1)


def _worst(change: Value, sizes: Value) -> Value:
    return largest(where(change == 0, 0, change) / where(change == 0, 1, sizes))


def _beyond(noise: Value, x: Value) -> Value:
    return apply("maximum", abs(x) - noise, 0)


def terms_of(f: VectorFunction, x: Value, value: Value) -> Value:
    """The `sensitivity` of a function that has this value at `x`, by finite differences."""
    step = epsilon(x) ** 0.5
    return sensitivity(lambda move: (f(x + move) - value) / step, abs(x) * step)


def iterate(
    f: VectorFunction, quiet: VectorFunction, start: Value, tol: Value, max_steps: Value
) -> tuple[Value, Value]:
    """Apply `f` until nothing moves. Gives the last point and its error. `quiet` has no effects."""
    builder, eps = start.builder, epsilon(start)

    def step(steps: Value, x: Value, peak: Value, noise: Value, _: Value) -> Sequence[Value]:
        after = f(x)
        overall, peak = relative(after - x, after), _peak(peak, after)
        is_left = steps + 1 < max_steps

        def one_by_one() -> Sequence[Value]:
            is_due = (steps % _STEPS_PER_PROBE == _STEPS_PER_PROBE - 1) | ~is_left
            (now,) = builder.branch(
                is_due, lambda: [_ROUNDINGS * eps * terms_of(quiet, x, after)], lambda: [noise]
            )
            floor = where(is_left, eps * peak, peak)
            return now, _worst(_beyond(now, after - x), abs(after) + floor)

        noise, error = builder.branch(overall <= tol, one_by_one, lambda: [noise, overall])
        return (error > tol) & is_left, steps + 1, after, peak, noise, error

    zeros = full_like(start, 0)
    state = [0, start, _peak(zeros, start), zeros, builder.constant(np.inf, start.dtype)]
    _, x, _, _, error = builder.loop(max_steps > 0, state, step)
    return x, error


def _search_line(
    f: VectorFunction, x: Value, change: Value, is_acceptable: Callable[[Value], Value]
) -> Sequence[Value]:
    """Halve a step until its residual will do. Gives the point, that residual, and whether so."""

    def halve(tries: Value, share: Value, *_: Value) -> Sequence[Value]:
        residual = f(trial := x + share * change)
        is_found = is_acceptable(residual)
        return ~is_found & (tries < _HALVINGS), tries + 1, share / 2, trial, residual, is_found

    return x.builder.loop(True, [0, x.builder.constant(1, x.dtype), x, x, False], halve)[2:]


def _is_smaller(after: Value, before: Value, units: Value | float) -> Value:
    after, before = after / units, before / units
    return apply("less", after @ after, before @ before)


def newton(
    f: VectorFunction,
    slope: Callable[[Value, Value], Value],
    start: Value,
    tol: Value,
    max_steps: Value,
) -> tuple[Value, Value]:
    """Newton's method with a line search. Gives the last point and its error.

    Once the largest unknowns have converged, a residual that is only rounding counts as zero, so
    that it cannot drown out the equations of the smaller ones.
    """
    builder, eps = start.builder, epsilon(start)

    def step(steps: Value, x: Value, residual: Value, *state: Value) -> Sequence[Value]:
        peak, noise, factors, _ = state
        jacobian, is_left = partial(slope, x), steps + 1 < max_steps
        wanted = where(abs(residual) <= noise, 0, -residual)
        change, missed, factors = solve(jacobian, wanted, factors)
        overall = where(missed < 0.5, relative(change, x), np.inf)
        sizes = abs(x) + where(is_left, eps * peak, peak)
        terms = sensitivity(jacobian, sizes + abs(change))
        noise = where(overall <= tol, _ROUNDINGS * eps * terms, 0)
        # A small step proves nothing of an equation that the linear solve has left unsolved.
        unsolved = _worst(_beyond(noise, wanted), _ROUNDINGS * terms)
        error = apply("maximum", overall, apply("maximum", _worst(change, sizes), unsolved))

        def is_acceptable(after: Value) -> Value:
            pair = _beyond(noise, after), _beyond(noise, residual)
            units = where(terms > 0, terms, np.inf)
            is_solved = apply("all", pair[0] == 0)
            return ~(error > tol) | is_solved | _is_smaller(*pair, 1) | _is_smaller(*pair, units)

        moved, remaining, has_gained = _search_line(f, x, change, is_acceptable)
        # What no step improves is the rounding within `f`, which need not shrink with the unknowns.
        absolute = apply("maximum", overall, _worst(change, 1 + abs(x)))
        error = where(has_gained, error, absolute)
        again = (error > tol) & apply("isfinite", largest(moved)) & is_left
        return again, steps + 1, moved, remaining, _peak(peak, moved), noise, factors, error

    zeros, unknown = full_like(start, 0), builder.constant(np.inf, start.dtype)
    state = [0, start, f(start), _peak(zeros, start), zeros, False, unknown]
    _, x, *_, error = builder.loop(max_steps > 0, state, step)
    return x, error
