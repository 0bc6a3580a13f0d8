"""Checks one call against plain Python."""

import time
import traceback
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import pir
from tools.packages.calls import Call, Function, Point

FIRST_CALL_LIMIT = 30.0
STEPS = (1e-4, 1e-5, 1e-6)
"""Relative steps. A solver's tolerance spoils the short ones, and a nearby kink the long ones."""


class Verdict(NamedTuple):
    kind: str
    """One of right, refused, slow and WRONG; or `broken`, if the call fails without pir."""
    detail: str = ""
    seconds: float = 0.0
    """The longer of the first calls of the value and the gradient."""
    traceback: str = ""


def central_differences(function: Function, point: Point, step: float) -> np.ndarray:
    x = np.array(point)
    moves = np.diag(step * np.where(x == 0, 1.0, abs(x)))
    rises = [function(*(x + h).tolist()) - function(*(x - h).tolist()) for h in moves]
    return np.array(rises, dtype=float) / (2 * moves.diagonal())


class Reference:
    """What plain Python says at one point."""

    def __init__(self, function: Function, point: Point) -> None:
        self.point, self.value = point, float(function(*point))
        self.slopes = np.array([central_differences(function, point, step) for step in STEPS])
        if not np.isfinite(self.slopes).all() or not self.slopes.any():
            raise ValueError(f"the differences at {point} are {self.slopes[0]}")

    def disagreement(self, value: Any, gradient: Any) -> str | None:
        if not np.isclose(value, self.value, rtol=1e-8, atol=0):
            return f"at {self.point} the value is {value}, and Python's {self.value}"
        noise = 1e-8 * abs(self.value) / np.where(self.point, np.abs(self.point), 1.0)
        if not np.isclose(gradient, self.slopes, rtol=1e-4, atol=noise).any(axis=0).all():
            return f"at {self.point} the gradient is {np.array(gradient)}, not {self.slopes[1]}"
        return None


def _timed(function: Callable[..., Any], point: Point) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*point), time.perf_counter() - start


def _compare(function: Function, references: list[Reference]) -> Verdict:
    value_of = pir.jit(function)
    gradient_of = pir.jit(pir.grad(function, tuple(range(len(references[0].point)))))
    longest = 0.0
    for reference in references:
        with warnings.catch_warnings(record=True) as given:
            warnings.simplefilter("always", pir.PerformanceWarning)
            warnings.simplefilter("always", pir.DerivativeWarning)
            gradient, gradient_seconds = _timed(gradient_of, reference.point)
            value, value_seconds = _timed(value_of, reference.point)
        longest = max(longest, value_seconds, gradient_seconds)
        if why := reference.disagreement(value, gradient):
            told = [str(w.message) for w in given if w.category is pir.DerivativeWarning]
            if told:
                return Verdict("refused", f"DerivativeWarning: {told[0]}", longest)
            return Verdict("WRONG", why, longest)
        for warning in given:
            if "runs as plain Python" in (text := str(warning.message)):
                return Verdict("refused", text.splitlines()[0], longest)
    notes = [str(w.message).splitlines()[0] for w in given if w.category is pir.PerformanceWarning]
    return Verdict("slow" if longest > FIRST_CALL_LIMIT else "right", "".join(notes[:1]), longest)


def check(call: Call, is_plain: bool) -> Verdict:
    failure = "broken"
    try:
        references = [Reference(call.function, point) for point in call.points]
        failure = "refused"
        return Verdict("right") if is_plain else _compare(call.function, references)
    except Exception as error:
        first_line = f"{type(error).__name__}: {error}".splitlines()[0]
        return Verdict(failure, first_line, traceback=traceback.format_exc())
