"""What the rows use beyond NumPy: as pir has it, and in extended precision for the oracle.

The second kind is right only for the tame arguments that the rows give it.
"""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view

import pir

_PI = 4 * np.arctan(np.longdouble(1))
_STIRLING = (12, -360, 1260, -1680, 1188)


def _definite(xp: Any, m: Any) -> Any:
    """A symmetric matrix made of `m`, whose eigenvalues are positive and well apart."""
    k = m.shape[1]
    return xp.sin(m.T @ m / m.shape[0]) / (4 * k) + xp.diag(xp.astype(1 + xp.arange(k), m.dtype))


PIR = SimpleNamespace(
    **{name: getattr(pir.numpy, name) for name in pir.numpy.__all__},
    special=pir.special,
    nn=pir.nn,
    definite=lambda m: _definite(pir.numpy, m),
    noise=lambda i, like: pir.random.uniform(pir.random.key(i), like.shape, "float32"),
)


def _erf(x: Any) -> Any:
    term, total = x, x
    for n in range(1, 30):
        term = term * 2 * x * x / (2 * n + 1)
        total = total + term
    return 2 / np.sqrt(_PI) * np.exp(-x * x) * total


def _erfinv(x: Any) -> Any:
    y = scipy.special.erfinv(np.asarray(x, float)).astype(np.longdouble)
    return y - (_erf(y) - x) * np.sqrt(_PI) / 2 * np.exp(y * y)


def _gammaln(x: Any) -> Any:
    far = x + 30
    series = sum(1 / (c * far ** (2 * k + 1)) for k, c in enumerate(_STIRLING))
    rising = np.prod([(x + k) / far for k in range(30)], axis=0)
    return (x - 0.5) * np.log(far) - far + np.log(2 * _PI) / 2 + series - np.log(rising)


def _solve(a: Any, b: Any) -> Any:
    rough = np.linalg.inv(a.astype(float))
    x = rough @ b
    return x + rough @ (b - a @ x)


def _cholesky(a: Any) -> Any:
    lower = np.zeros_like(a)
    for j in range(len(a)):
        column = a[j:, j] - lower[j:] @ lower[j]
        lower[j:, j] = column / np.sqrt(column[0])
    return lower


def _eigvalsh(a: Any) -> Any:
    """A Rayleigh quotient is twice as accurate as its vector."""
    v = np.linalg.eigh(a.astype(float))[1].astype(np.longdouble)
    return (v * (a @ v)).sum(0) / (v * v).sum(0)


def _windows(x: Any, size: tuple[int, ...]) -> Any:
    return sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), size, (2, 3))


def _pixel_shuffle(x: Any, r: int) -> Any:
    return sum(np.kron(x[:, k :: r * r], np.eye(r * r)[k].reshape(r, r)) for k in range(r * r))


@cache
def _uniform(seed: int, shape: tuple[int, ...]) -> Any:
    """The tests of the ops check the draws; here they are only data."""
    return np.asarray(pir.random.uniform(pir.random.key(seed), shape, "float32"))


def functions(frozen: Callable[[Any], Any], check_gap: Callable[..., None]) -> dict[str, Any]:
    """`frozen` keeps a decision from the first run, and `check_gap` refuses one that is close."""

    def argsort(x: Any) -> Any:
        check_gap(np.diff(np.sort(x)), ties=False)
        return frozen(np.argsort(x))

    return {
        "argsort": argsort,
        "sort": lambda x: x[argsort(x)],
        "argmax": lambda x: argsort(x)[-1],
        "definite": lambda m: _definite(np, m),
        "noise": lambda i, like: _uniform(int(i), like.shape),
        "special": SimpleNamespace(
            erf=_erf,
            erfc=lambda x: 1 - _erf(x),
            erfinv=_erfinv,
            gammaln=_gammaln,
            expit=lambda x: 1 / (1 + np.exp(-x)),
            logsumexp=lambda x: np.logaddexp.reduce(np.ravel(x)),
            softmax=lambda x, axis: np.exp(x - np.logaddexp.reduce(x, axis, keepdims=True)),
        ),
        "linalg": SimpleNamespace(
            solve=_solve,
            solve_triangular=lambda a, b: _solve(np.triu(a), b),
            cholesky=_cholesky,
            det=lambda a: np.prod(_eigvalsh(a)),
            slogdet=lambda a: (1, np.log(_eigvalsh(a)).sum()),
            eigvalsh=_eigvalsh,
            svdvals=lambda a: np.sqrt(_eigvalsh(a.T @ a))[::-1],
            qr=lambda a, mode: _cholesky(a.T @ a).T,
        ),
        "nn": SimpleNamespace(
            conv2d=lambda x, w, padding: np.einsum(
                "nchwij,ocij->nohw", _windows(x, w.shape[2:]), w
            ),
            avg_pool2d=lambda x, size, stride, padding: _windows(x, (size, size)).mean((4, 5)),
            pixel_shuffle=_pixel_shuffle,
        ),
    }
