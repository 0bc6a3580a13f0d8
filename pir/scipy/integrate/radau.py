"""The implicit method Radau IIA of order 5, for stiff equations.

It follows Hairer and Wanner, "Solving Ordinary Differential Equations II", IV.8. A step is the
cubic that satisfies the equation at three nodes, and its stages are that cubic's rises to them. In
the eigenvectors of the tableau, Newton's method for them splits into a real and a complex system.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pir.autodiff.implicit import as_root
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import concat, stack
from pir.dialects.tensor.matrices import eye
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, ravel, reshape
from pir.ir import Value
from pir.ir.dtypes import INT64
from pir.scipy._solving.flow import (
    EPSILON,
    builder,
    constant,
    finite_or_zero,
    larger,
    loop,
    select,
    smaller,
    tabulate,
    update_if,
    zeros,
)
from pir.scipy.integrate.marching import Attempt, Segment, Work
from pir.scipy.integrate.systems import Field, System

_POWERS = np.arange(1, 4)
_NODES = np.array([0.4 - 0.06**0.5, 0.4 + 0.06**0.5, 1])
_AT_NODES = _NODES[:, None] ** _POWERS
_TO_POWERS = np.linalg.inv(_AT_NODES)
_TO_SLOPES = (_POWERS * _NODES[:, None] ** (_POWERS - 1)) @ _TO_POWERS
"""From the stages to the cubic's slopes at the nodes, times the step."""
_MOST_ITERATIONS = 6


def _eigenvectors() -> tuple[float, complex, Any]:
    values, vectors = np.linalg.eig(_TO_SLOPES)
    pair, single, _ = np.argsort(values.imag)
    vectors = vectors / vectors[-1]
    basis = [vectors[:, single].real, vectors[:, pair].real, -vectors[:, pair].imag]
    return float(values[single].real), complex(values[pair]), np.column_stack(basis)


_REAL_RATE, _COMPLEX_RATE, _BASIS = _eigenvectors()


class _Inverses(NamedTuple):
    """Of `rate / h - jacobian`, for the real rate, and in two parts for the complex one."""

    h: Any
    single: Value
    real: Value
    imaginary: Value

    @staticmethod
    def of(jacobian: Value, h: Value) -> "_Inverses":
        n = jacobian.shape[0]
        unit = eye(builder(), n, n)
        # Rounding could swallow the shift, and leave a singular Jacobian as it is.
        shifted = unit * apply("copysign", 4 * EPSILON * jacobian, h) - jacobian
        a, b = unit * _COMPLEX_RATE.real / h + shifted, unit * _COMPLEX_RATE.imag / h
        pair = apply(
            "solve", concat([concat([a, -b], 1), concat([b, a], 1)]), eye(builder(), 2 * n, n)
        )
        return _Inverses(
            h, apply("solve", unit * _REAL_RATE / h + shifted, unit), pair[:n], pair[n:]
        )

    def times(self, system: System, rows: Value) -> Value:
        real, imaginary = (partial(system.blockwise, x) for x in (self.real, self.imaginary))
        a, b = rows[1], rows[2]
        single = system.blockwise(self.single, rows[0])
        return stack([single, real(a) - imaginary(b), real(b) + imaginary(a)])


class _History(NamedTuple):
    """The last step that was accepted."""

    stages: Value
    h: Any = 1.0
    error: Any = 0.0


class _Memory(NamedTuple):
    jacobian: Value
    inverses: _Inverses
    last: _History
    needs_jacobian: Any = True
    is_jacobian_fresh: Any = False
    was_rejected: Any = False


class _Newton(NamedTuple):
    stages: Value
    iterations: Any = 0
    change: Any = np.nan
    rate: Any = np.nan
    has_converged: Any = False
    has_failed: Any = False


def _defect(f: Field, t: Value, h: Value, y: Value, stages: Value) -> Value:
    """By how much the cubic misses the equation at each node."""
    nodes = constant(_NODES)
    slopes = tabulate(3, y.shape, lambda i: f(t + nodes[i] * h, y + stages[i]))
    return slopes - constant(_TO_SLOPES) @ stages / h


def _collocate(system: System, t: Value, h: Value, y: Value, memory: _Memory) -> _Newton:
    scale, rtol, last = system.scale(y), apply("min", system.rtol), memory.last
    tolerance = larger(10 * EPSILON / rtol, smaller(apply("sqrt", rtol), 0.03))

    def iterate(s: _Newton) -> _Newton:
        defect = constant(np.linalg.inv(_BASIS)) @ _defect(system.slope, t, h, y, s.stages)
        step = memory.inverses.times(system, defect)
        change = system.norm(step / scale, t, h)
        rate = change / s.change  # NaN at first, so that no test of it holds
        left = change / (1 - rate)
        spare = _MOST_ITERATIONS + system.lag - s.iterations
        is_slow = (rate >= 1) | (rate**spare * left > tolerance)
        has_converged = ~is_slow & ((change == 0) | (rate * left < tolerance))
        has_failed = (
            (is_slow & (spare < _MOST_ITERATIONS)) | ~apply("isfinite", change) | (spare == 1)
        )
        stages = s.stages + constant(_BASIS) @ step
        return _Newton(stages, s.iterations + 1, change, rate, has_converged, has_failed)

    x = 1 + constant(_NODES) * h / last.h
    guess = stack([x, x * x, x * x * x], 1) @ constant(_TO_POWERS) @ last.stages - last.stages[-1]
    return loop(_Newton(guess), lambda s: ~(s.has_converged | s.has_failed), iterate)


def _growth(h: Value, error: Value, last: _History, iterations: Value) -> Value:
    """Gustafsson's controller, which also heeds the trend of the error."""
    trend = abs(h / last.h) * (last.error / error) ** 0.25
    caution = where((last.error > 0) & (error > 0), smaller(trend, 1), 1)
    safety = 0.9 * (2 * _MOST_ITERATIONS + 1) / (2 * _MOST_ITERATIONS + iterations)
    return smaller(safety * caution * error**-0.25, 10)


class Radau:
    error_order, degree, slopes_per_polynomial = 3, 3, 0

    def first_memory(self, system: System, y: Value) -> _Memory:
        blank = zeros(system.size, system.size)
        return _Memory(blank, _Inverses(0.0, blank, blank, blank), _History(zeros(3, *y.shape)))

    def attempt(
        self, system: System, t: Value, h: Value, y: Value, slope: Value, memory: _Memory
    ) -> Attempt:
        is_new, kept = memory.needs_jacobian, memory.inverses
        jacobian = update_if(
            is_new, memory.jacobian, lambda: finite_or_zero(system.jacobian(t, system.own(y)))
        )
        is_stale = is_new | (abs(h - kept.h) > 1e-6 * abs(h))
        inverses = update_if(is_stale, kept, lambda: _Inverses.of(jacobian, h))
        newton = _collocate(system, t, h, y, memory._replace(inverses=inverses))
        after, is_solved = y + newton.stages[-1], newton.has_converged

        # The error is what the cubic misses at the start, without its stiff components.
        scale, initial = system.scale(y, after), constant(_TO_POWERS[0]) @ newton.stages / h
        miss = system.blockwise(inverses.single, slope - initial)
        is_doubted = is_solved & memory.was_rejected & (system.norm(miss / scale, t, h) > 1)
        filtered = update_if(
            is_doubted,
            miss,
            lambda: system.blockwise(inverses.single, system.slope(t, y + miss) - initial),
        )
        error = system.norm(filtered / scale, t, h)
        is_accepted = is_solved & (error <= 1)

        is_fresh = is_new | memory.is_jacobian_fresh
        iterations = larger(newton.iterations - system.lag, 1)
        was_slow = (iterations > 2) & (newton.rate > 1e-3)
        growth = _growth(h, error, memory.last, iterations)
        onward = where(~was_slow & (growth < 1.2), 1, growth)  # the same step keeps the inverses
        retry = where(is_solved, where(growth > 0.2, growth, 0.2), where(is_fresh, 0.5, 1))
        memory = _Memory(
            jacobian,
            inverses,
            select(is_accepted, _History(newton.stages, h, error), memory.last),
            needs_jacobian=where(is_solved, is_accepted & was_slow, ~is_fresh),
            is_jacobian_fresh=is_fresh & ~is_accepted,
            was_rejected=~is_accepted & (is_solved | memory.was_rejected),
        )
        slopes = 3 * newton.iterations + is_accepted + is_doubted
        work = Work(slopes, astype(is_new, INT64), 2 * astype(is_stale, INT64))
        slope = update_if(is_accepted, slope, lambda: system.slope(t + h, after))
        growth = where(is_accepted, onward, retry)
        return Attempt(is_accepted, after, slope, newton.stages, growth, memory, work)

    def polynomial(self, f: Field, t: Value, h: Value, y: Value, stages: Value) -> Value:
        return concat([y[None], constant(_TO_POWERS) @ stages])

    def retrace(self, f: Field, t: Value, y: Value, known: Segment) -> tuple[Value, Value]:
        h, found = known.width, constant(_AT_NODES) @ known.coefficients[1:4]

        def residual(flat: Value) -> Value:
            return ravel(_defect(f, t, h, y, reshape(flat, found.shape)))

        stages = reshape(as_root(ravel(found), residual, "dense"), found.shape)
        return y + stages[-1], self.polynomial(f, t, h, y, stages)


RADAU = Radau()
