"""Functions of a matrix. They use no eigenvectors, so their derivatives hold at equal eigenvalues.

The exponential and the logarithm are rational approximations, which are differentiated as they
are. Each keeps its full degree for a small matrix, where a lower one would lose the derivatives.
"""

import math
from typing import Any

import numpy as np

from pir.api.control_flow import fori_loop, while_loop
from pir.errors import LinAlgError
from pir.ir.dtypes import is_complex
from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy._arguments import double
from pir.numpy._linalg import identity_like
from pir.numpy._operators import raise_if
from pir.scipy.linalg._arguments import square
from pir.tracing.tracer import Tracer, apply

__all__ = ["coshm", "cosm", "expm", "fractional_matrix_power", "logm", "sinhm", "sinm", "sqrtm"]

_PADE = [math.comb(13, k) / math.perm(26, k) for k in range(14)]
"""The coefficients of the numerator of the exponential's Padé approximant of degree 13."""
_EXP_RADIUS = 4.0
"""It is exact to rounding up to a norm of 5.4 (Higham, 2005); its derivatives need a margin."""
_LOG_RADIUS, _LOG_NODES = 0.25, 9
_MAX_ROOTS = 100


def _norm(a: Tracer) -> Any:
    return linalg.matrix_norm(apply("stop_gradient", a), ord=1, keepdims=True)


def _growth(a: Tracer) -> Any:
    """A bound on the nth root of the norm of the nth power, for the powers in the error.

    It can be far below the norm, and needless halving loses digits (Al-Mohy and Higham, 2009).
    """
    sizes = abs(apply("stop_gradient", a))
    sums = [xp.sum(sizes, -2, keepdims=True)]
    for _ in range(4):
        sums.append(sums[-1] @ sizes)
    first, *roots = (
        xp.max(sums[n - 1], -1, keepdims=True, initial=0) ** (1 / n) for n in (1, 4, 5)
    )
    bound = xp.maximum(*roots)
    return xp.where(bound < first, bound, first)


def _pade(a: Tracer) -> Any:
    second = a @ a
    fourth = second @ second
    powers = identity_like(a), second, fourth, (sixth := fourth @ second)

    def polynomial(coefficients: list[float]) -> Any:
        """Of degree 6 in `second`."""
        low = sum(c * x for c, x in zip(coefficients[:4], powers, strict=True))
        return low + sixth @ sum(c * x for c, x in zip(coefficients[4:], powers[1:], strict=True))

    even, odd = polynomial(_PADE[::2]), a @ polynomial(_PADE[1::2])
    return linalg.solve(even - odd, even + odd)


def expm(A: Any) -> Any:
    """Halve the matrix until it is small, and square its exponential as often."""
    given = square(A, check_finite=False)
    a = double(given)
    halvings = xp.ceil(xp.log2(_growth(a) / _EXP_RADIUS))
    halvings = xp.where((halvings > 0) & xp.isfinite(halvings), halvings, 0)

    def squared(i: Any, x: Any) -> Any:
        return x @ x if a.ndim == 2 else xp.where(i < halvings, x @ x, x)

    trips = xp.astype(xp.max(halvings, initial=0), xp.int64)
    return xp.astype(fori_loop(0, trips, squared, _pade(a * 0.5**halvings)), given.dtype)


def sqrtm(A: Any) -> Any:
    return apply("sqrtm", square(A, check_finite=False))


def logm(A: Any) -> Any:
    """Take roots until the matrix is near the identity, and integrate `1 / x` from there to it."""
    a = double(square(A))
    identity = identity_like(a)

    def is_far(x: Any) -> Any:
        return _norm(x - identity) > _LOG_RADIUS

    def root(state: Any) -> Any:
        x, roots = state
        raise_if(xp.any(roots >= _MAX_ROOTS), LinAlgError, "a singular matrix has no logarithm")
        return xp.where(is_far(x), sqrtm(x), x), roots + is_far(x)

    start = a, xp.zeros((*a.shape[:-2], 1, 1))
    x, roots = while_loop(lambda state: xp.any(is_far(state[0])), root, start)
    nodes, weights = (x[:, None, None] for x in np.polynomial.legendre.leggauss(_LOG_NODES))
    step = (x - identity)[..., None, :, :]
    slopes = linalg.solve(identity + step * ((nodes + 1) / 2), step)
    return xp.sum(slopes * (weights / 2), -3) * 2.0**roots


def fractional_matrix_power(A: Any, t: Any) -> Any:
    if isinstance(t, int | float | np.number) and t == int(t):
        return linalg.matrix_power(xp.asarray(A), int(t))
    return double(sqrtm(A)) if isinstance(t, float) and t == 0.5 else expm(t * logm(A))


def _exponentials(A: Any, factor: complex) -> tuple[Any, Any]:
    """The even and the odd part of `expm(factor * A)`."""
    a = square(A, check_finite=False)
    plus = expm(factor * a)
    minus = xp.conj(plus) if factor == 1j and not is_complex(a.dtype) else expm(-factor * a)
    parts = (plus + minus) * 0.5, (plus - minus) * (0.5 / factor)
    return parts if is_complex(a.dtype) else (xp.real(parts[0]), xp.real(parts[1]))


def coshm(A: Any) -> Any:
    return _exponentials(A, 1)[0]


def sinhm(A: Any) -> Any:
    return _exponentials(A, 1)[1]


def cosm(A: Any) -> Any:
    return _exponentials(A, 1j)[0]


def sinm(A: Any) -> Any:
    return _exponentials(A, 1j)[1]
