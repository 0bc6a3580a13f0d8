"""Matrices with a pattern, from their few free elements."""

from itertools import accumulate
from typing import Any

from pir.numpy import _functions as xp
from pir.numpy._arguments import of_rank, promoted, require, same_size
from pir.numpy._linalg import broadcast_stacks
from pir.numpy._operators import raise_if
from pir.tracing.tracer import Tracer

__all__ = ["block_diag", "circulant", "companion", "hankel", "leslie", "toeplitz"]


def _stacks(arrays: Any, rank: int) -> list[Tracer]:
    """With one dtype, at least this rank, and one shape before their last `rank` axes."""
    arrays = [x[(None,) * (rank - x.ndim)] for x in promoted(*map(xp.asarray, arrays))]
    return broadcast_stacks(arrays, rank)


def _steps(x: Tracer) -> Any:
    return xp.arange(x.shape[-1])


def block_diag(*arrs: Any) -> Any:
    blocks = _stacks(arrs, 2)
    rows, columns = ([0, *accumulate(x.shape[axis] for x in blocks)] for axis in (-2, -1))
    whole = xp.zeros((*blocks[0].shape[:-2], rows[-1], columns[-1]), blocks[0].dtype)
    for i, block in enumerate(blocks):
        whole = whole.at[..., rows[i] : rows[i + 1], columns[i] : columns[i + 1]].set(block)
    return whole


def toeplitz(c: Any, r: Any = None) -> Any:
    c = xp.asarray(c)
    c, r = _stacks([c, (xp.conj(c) if c.dtype.kind == "c" else c) if r is None else r], 1)
    diagonals = xp.concat([r[..., :0:-1], c], axis=-1)
    return diagonals[..., _steps(c)[:, None] + _steps(r)[::-1]]


def circulant(c: Any) -> Any:
    (c,) = _stacks([c], 1)
    return xp.concat([c[..., 1:], c], axis=-1)[..., _steps(c)[:, None] + _steps(c)[::-1]]


def hankel(c: Any, r: Any = None) -> Any:
    """Only of vectors: SciPy is changing what it makes of more axes."""
    c, r = (
        of_rank(x, 1) for x in _stacks([c, xp.zeros_like(xp.asarray(c)) if r is None else r], 1)
    )
    return xp.concat([c, r[1:]])[_steps(c)[:, None] + _steps(r)]


def _under_row(first: Tracer, below: Any) -> Any:
    """The matrix with this first row, and these elements just below its diagonal."""
    rest = xp.where(_steps(first)[:-1, None] == _steps(first), below, 0)
    rest = xp.broadcast_to(xp.astype(rest, first.dtype), (*first.shape[:-1], *rest.shape[-2:]))
    return xp.concat([first[..., None, :], rest], axis=-2)


def companion(a: Any) -> Any:
    (a,) = _stacks([a], 1)
    a = require(a.shape[-1] > 1, a, "expected at least 2 coefficients")
    raise_if(xp.any(a[..., 0] == 0), ValueError, "the first coefficient must not be zero")
    return _under_row(-a[..., 1:] / (1.0 * a[..., :1]), 1)


def leslie(f: Any, s: Any) -> Any:
    f, s = _stacks([f, s], 1)
    same_size(f.shape[-1] - 1, s.shape[-1], "all the fecundities but one, and the survival rates,")
    return _under_row(f, s[..., None])
