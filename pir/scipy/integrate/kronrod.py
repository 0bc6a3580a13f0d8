"""The 21-point Gauss-Kronrod rule, and its estimate of its own error (Piessens et al., 1983)."""

import numpy as np
from numpy.polynomial import legendre

from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.shapes import apply
from pir.ir import Value
from pir.ir.types import Array
from pir.scipy._solving.flow import EPSILON, constant, larger, smaller


def _rule(n: int) -> tuple[Array, Array, Array]:
    """On the unit interval: the nodes, their weights, and the weights of Gauss's `n` among them."""
    gauss, gauss_weights = legendre.leggauss(n)
    # The added nodes are the zeros of the polynomial that, times P_n, is orthogonal to P_0 ... P_n.
    x, w = legendre.leggauss(2 * n)
    basis = legendre.legvander(x, n + 1)
    products = (basis[:, :-1].T * w * basis[:, n]) @ basis
    series = np.append(np.linalg.solve(products[:, :-1], -products[:, -1]), 1)
    nodes = np.sort(np.append(gauss, legendre.legroots(series)))
    nodes = (nodes - nodes[::-1]) / 2
    weights = np.linalg.solve(legendre.legvander(nodes, 2 * n).T, np.eye(2 * n + 1)[0])
    coarse = np.zeros_like(weights)
    coarse[1::2] = gauss_weights / 2
    return (nodes + 1) / 2, weights, coarse


NODES, WEIGHTS, _GAUSS_WEIGHTS = _rule(10)


def estimate(samples: Value) -> tuple[Value, Value]:
    """For columns of samples: their integrals over the unit interval, and the errors of those."""
    weights = constant(WEIGHTS)
    integral, gap = weights @ samples, abs(constant(WEIGHTS - _GAUSS_WEIGHTS) @ samples)
    spread = weights @ abs(samples - integral)
    ratio = smaller(200 * gap / spread, 1)
    error = where(spread > 0, spread * ratio * apply("sqrt", ratio), gap)
    return integral, larger(error, 50 * EPSILON * (weights @ abs(samples)))
