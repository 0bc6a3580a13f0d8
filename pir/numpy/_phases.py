"""Fixes the phases of complex eigenvectors and singular vectors, so that they have a derivative.

LAPACK makes one element of each vector real, and the ops' rules know nothing of that. So each
vector is multiplied by the phase that makes that element real. The factor is exactly 1, and its
derivative turns the vector as LAPACK would.
"""

from typing import Any

import numpy as np

from pir.dialects.tensor.factorizations import largest_magnitude
from pir.numpy import _functions as xp
from pir.tracing.tracer import Tracer, apply, on_values


def _largest(sizes: Tracer) -> Any:
    return on_values(largest_magnitude, sizes.mT).mT


def _phases(vectors: Tracer, may_lead: Any) -> Any:
    """For each column, the factor that makes real the first element that may lead."""
    is_first = may_lead & (xp.cumulative_sum(may_lead, axis=-2) == 1)
    leading = xp.sum(xp.where(is_first, vectors, 0), -2, keepdims=True)
    size = xp.where(xp.real(leading) < 0, -abs(leading), abs(leading))
    return apply("complex", xp.real(leading) / size, -xp.imag(leading) / size)


def phases_of_first(vectors: Tracer) -> Any:
    """The first element leads. If it is tiny, its phase is mostly rounding, so a later one does."""
    sizes = abs(vectors)
    return _phases(vectors, sizes > float(np.finfo(sizes.dtype).eps) ** 0.25 * _largest(sizes))


def phases_of_largest(vectors: Tracer) -> Any:
    """The largest element leads. Among equal ones, LAPACK's choice shows in its being real."""
    sizes = abs(vectors)
    sizes = xp.where(
        xp.imag(vectors) == 0, sizes * (1 + float(np.finfo(sizes.dtype).eps) ** 0.5), sizes
    )
    return _phases(vectors, sizes == _largest(sizes))


def with_singular_phases(u: Tracer, s: Tracer, vh: Tracer) -> tuple[Any, Tracer, Any]:
    """The two vectors of a value turn together. The left one leads only if the matrix is wide."""
    k, v = s.shape[-1], xp.conj(vh.mT)
    is_wide = u.shape[-2] < v.shape[-2]
    if isinstance(is_wide, bool):
        phases = phases_of_first((u if is_wide else v)[..., :k])
    else:
        phases = xp.where(is_wide, phases_of_first(u[..., :k]), phases_of_first(v[..., :k]))
    u, v = (xp.concat([x[..., :k] * phases, x[..., k:]], axis=-1) for x in (u, v))
    return u, s, xp.conj(v.mT)
