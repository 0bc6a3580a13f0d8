"""A rule for a function that is unbounded at 0, as `u ** p` times a smooth one, with `p` unknown.

Its logarithm is `p * log(u)` plus nearly a polynomial, so `p` comes from a linear fit. The smooth
factor is then integrated exactly against that power. Unlike an extrapolation, this is smooth
in the samples, and so it can be differentiated.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from pir.dialects.tensor.shapes import apply
from pir.ir import Value
from pir.ir.types import Array
from pir.scipy._solving.flow import constant
from pir.scipy.integrate.kronrod import NODES

_MARGIN = 100
"""Both fits err alike where the singularity is no pure power, so their gap says too little."""


class _Fit(NamedTuple):
    to_series: Array
    """From values at the nodes to the coefficients of Legendre's polynomials."""
    to_power: Array
    """Weights that give 1 for `log(u)`, and 0 for those polynomials."""

    @staticmethod
    def of_degree(degree: int) -> "_Fit":
        basis = legendre.legvander(1 - 2 * NODES, degree)
        inverse = np.linalg.pinv(np.column_stack([basis, np.log(NODES)]))
        return _Fit(np.linalg.pinv(basis), inverse[-1])

    def power(self, u: Value, samples: Value) -> Value:
        weights = constant(self.to_power)
        return weights @ apply("log", abs(samples)) / (weights @ apply("log", u))

    def integral(self, u: Value, samples: Value) -> Value:
        p, n = self.power(u, samples), np.arange(len(self.to_series), dtype=float)
        steps = apply("log", (constant(n[:-1]) - p) / (constant(n[1:] + 1) + p))
        moments = apply("exp", constant(np.tri(len(n), len(n) - 1, -1)) @ steps) / (1 + p)
        return moments @ (constant(self.to_series) @ (samples / u**p))


_FINE, _COARSE = _Fit.of_degree(16), _Fit.of_degree(12)
integral = _FINE.integral
"""Over the unit interval, from samples at `u`. Those are the nodes, as rounding has left them."""


def estimate(u: Value, samples: Value) -> tuple[Value, Value, Value]:
    """Whether the samples are of such a function, and if so its integral and the error of that."""
    p, total = _FINE.power(u, samples), integral(u, samples)
    error = _MARGIN * abs(total - _COARSE.integral(u, samples))
    return (p > -0.9999) & (p < -0.01) & (error < 1e-4 * abs(total)), total, error


def error_of_change(samples: Value, changes: Value) -> Value:
    """The error in how the integral responds to these changes, as a share of the integral."""
    return abs(constant(_FINE.to_power - _COARSE.to_power) @ (changes / samples))
