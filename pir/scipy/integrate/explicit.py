"""The explicit Runge-Kutta methods, with SciPy's tableaus and its choice of steps.

The stages are a loop over the rows of the tableau, so a step has one copy of the user's function.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.integrate
from numpy.polynomial import Polynomial

from pir.dialects.cf.control import repeat
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import concat
from pir.dialects.tensor.shapes import apply
from pir.ir import Value
from pir.ir.types import Array
from pir.scipy._solving.flow import builder, constant, larger, length, smaller, zeros
from pir.scipy.integrate.marching import Attempt, Segment, Work
from pir.scipy.integrate.systems import Field, System

_STIFF_STEP = 2.0
"""The step times the fastest rate, beyond which stability and not accuracy limits RK45."""
_STIFF_STEPS = 15


def _stages(f: Field, t: Value, h: Value, y: Value, known: Value, a: Array, c: Array) -> Value:
    """The known slopes, followed by one for each row of `a`."""
    first, weights, times = known.shape[0], constant(a), constant(c)

    def stage(i: Value, slopes: Value) -> Sequence[Value]:
        slope = f(t + times[i] * h, y + (weights[i] @ slopes) * h)
        return [apply("index_set", slopes, slope, key=i + first)]

    return repeat(builder(), len(c), [concat([known, zeros(len(c), *y.shape)])], stage)[0]


class RungeKutta:
    slopes_per_polynomial = 0

    def __init__(self, tableau: Any, degree: int) -> None:
        s, self.degree = tableau.n_stages, degree
        self._tableau, self.error_order = tableau, tableau.error_estimator_order
        # The slope at the end of the step is one more stage.
        self._a, self._c = np.zeros((s + 1, s + 1)), np.append(tableau.C, 1)
        self._a[:s, : tableau.A.shape[1]], self._a[s, :s] = tableau.A, tableau.B

    def first_memory(self, system: System, y: Value) -> Any:
        """Whether the last attempt was accepted."""
        return True

    def _after(self, h: Value, y: Value, stages: Value, row: int = -1) -> Value:
        return y + (constant(self._a[row]) @ stages) * h

    def _error(self, system: System, t: Value, h: Value, stages: Value, scale: Value) -> Value:
        return system.norm(constant(self._tableau.E) @ stages * h / scale, t, h)

    def attempt(
        self, system: System, t: Value, h: Value, y: Value, slope: Value, memory: Any
    ) -> Attempt:
        stages = _stages(system.slope, t, h, y, slope[None], self._a[1:], self._c[1:])
        after = self._after(h, y, stages)
        error = self._error(system, t, h, stages, system.scale(y, after))
        growth, is_accepted = 0.9 * error ** (-1 / (self.error_order + 1)), error < 1
        growth = where(growth > 0.2, smaller(growth, where(memory, 10.0, 1.0)), 0.2)
        work = Work(slopes=len(self._c) - 1)
        return Attempt(is_accepted, after, stages[-1], stages, growth, is_accepted, work)

    def polynomial(self, f: Field, t: Value, h: Value, y: Value, stages: Value) -> Value:
        return concat([y[None], constant(self._tableau.P.T) @ stages * h])

    def retrace(self, f: Field, t: Value, y: Value, known: Segment) -> tuple[Value, Value]:
        h = known.width
        stages = _stages(f, t, h, y, zeros(0, *y.shape), self._a, self._c)
        return self._after(h, y, stages), self.polynomial(f, t, h, y, stages)


class EighthOrder(RungeKutta):
    """DOP853, which has two estimates of its error, and three more stages for its polynomial."""

    slopes_per_polynomial = 3

    def _error(self, system: System, t: Value, h: Value, stages: Value, scale: Value) -> Value:
        weights = self._tableau.E5, self._tableau.E3
        fifth, third = (system.norm(constant(e) @ stages / scale, t, h) for e in weights)
        return where(fifth == 0, 0, abs(h) * fifth * (fifth / apply("hypot", fifth, third / 10)))

    def polynomial(self, f: Field, t: Value, h: Value, y: Value, stages: Value) -> Value:
        tableau, x = self._tableau, Polynomial([0, 1])
        stages = _stages(f, t, h, y, stages, tableau.A_EXTRA, tableau.C_EXTRA)
        # SciPy's weights are for the basis x, x(1 - x), x²(1 - x), ..., which starts as Hermite's.
        whole, unit = np.pad(self._a[-1], (0, 3)), np.eye(stages.shape[0])
        first, last = unit[0], unit[tableau.n_stages]
        weights = np.vstack([whole, first - whole, 2 * whole - first - last, tableau.D])
        basis = [(x ** (k // 2 + 1) * (1 - x) ** ((k + 1) // 2)).coef[1:] for k in range(7)]
        powers = np.column_stack([np.pad(b, (0, 7 - len(b))) for b in basis])
        return concat([y[None], constant(powers) @ (constant(weights) @ stages * h)])


class _Watch(NamedTuple):
    was_accepted: Any = True
    evidence: Any = 0.0


class UntilStiff(RungeKutta):
    """RK45, for as long as the equation is not stiff.

    Its last two stages are at one time, so their difference shows the fastest rate (Hairer and
    Wanner, "Solving Ordinary Differential Equations II", IV.2).
    """

    def first_memory(self, system: System, y: Value) -> Any:
        return _Watch()

    def attempt(
        self, system: System, t: Value, h: Value, y: Value, slope: Value, memory: Any
    ) -> Attempt:
        made = super().attempt(system, t, h, y, slope, memory.was_accepted)
        apart = constant(self._a[-1] - self._a[-2]) @ made.stages
        scale = system.scale(y)
        change = length((made.stages[-1] - made.stages[-2]) / scale)
        vote = where(change > _STIFF_STEP * length(apart / scale), 1, -0.25)
        evidence = larger(memory.evidence + where(made.is_accepted, vote, 0), 0)
        return made._replace(
            memory=_Watch(made.is_accepted, evidence), hands_over=evidence >= _STIFF_STEPS
        )


RK23, RK45 = RungeKutta(scipy.integrate.RK23, 3), RungeKutta(scipy.integrate.RK45, 4)
DOP853, RK45_UNTIL_STIFF = (
    EighthOrder(scipy.integrate.DOP853, 7),
    UntilStiff(scipy.integrate.RK45, 4),
)
