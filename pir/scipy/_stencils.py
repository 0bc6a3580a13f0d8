"""What the filters of `signal` and `ndimage` share: boundaries, and sums over a sliding window."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.layout import along
from pir.dialects.tensor.shapes import dims, product, reshape
from pir.ir import Value
from pir.tracing.tracer import Tracer, apply, lift, wrap

_MOST_UNROLLED = 32
"""Up to this many terms are written out, so that they fuse into one loop with their neighbours."""


def extended(x: Tracer, axis: int, before: Any, after: Any, mode: str, fill: Any = 0) -> Tracer:
    """`numpy.pad` of one axis. It gathers only the margins, and copies the rest as a block."""
    n, widths = x.shape[axis], (before, after)
    if all(isinstance(width, int) and not width for width in widths) or 0 in x.type.shape:
        return x
    if mode == "constant":
        shapes = ((*x.shape[:axis], width, *x.shape[axis + 1 :]) for width in widths)
        first, last = (xp.full(shape, fill, x.dtype) for shape in shapes)
    else:
        lib: Any = xp if any(isinstance(size, Tracer) for size in (n, *widths)) else np
        sources = lib.pad(lib.arange(n), widths, mode)
        first, last = (x[along(axis, lift(at))] for at in (sources[:before], sources[before + n :]))
    return xp.concat([first, x, last], axis=axis)


def windows(x: Tracer, sizes: Sequence[int]) -> Tracer:
    """An axis for each of `sizes`, for the place within a window, and then those of the result."""
    ones = (1,) * len(sizes)
    return apply("windows", x, window=tuple(sizes), stride=ones, dilation=ones)


def _shifted(x: Tracer, start: Sequence[Any], shape: Sequence[Any]) -> Tracer:
    return x[tuple(slice(i, i + n) for i, n in zip(start, shape, strict=True))]


def correlated(x: Tracer, weights: Any, skips_zeros: bool = False) -> Any:
    """The weighted sum over each window that fits in `x`, which has the rank of `weights`.

    With `skips_zeros`, a weight of zero leaves out even an infinity or a NaN.
    """
    sizes = weights.shape
    shape = [n - k + 1 for n, k in zip(x.shape, sizes, strict=True)]
    if any(isinstance(k, Tracer) for k in sizes):
        return _by_loop(x, lift(weights), shape)
    is_sparse = skips_zeros and isinstance(weights, np.ndarray) and weights.any()
    taps = np.argwhere(weights if is_sparse else np.ones(sizes)).tolist()

    def term(part: Tracer, weight: Any) -> Any:
        is_left_out = skips_zeros and (isinstance(weight, Tracer) or not weight.all())
        return (
            xp.where((weight == 0) & ~xp.isfinite(part), 0, part) if is_left_out else part
        ) * weight

    if len(taps) <= _MOST_UNROLLED:
        return reduce(add, (term(_shifted(x, tap, shape), weights[tuple(tap)]) for tap in taps))
    terms = term(windows(x, sizes), weights.reshape(*sizes, *[1] * x.ndim))
    return xp.sum(terms, axis=tuple(range(x.ndim)), dtype=terms.dtype)


def _by_loop(x: Tracer, weights: Tracer, shape: Sequence[Any]) -> Tracer:
    """For a window whose size is known only at run time."""

    def step(k: Value, total: Value) -> Sequence[Value]:
        tap = xp.unravel_index(wrap(k), weights.shape)
        part = _shifted(x, tap, shape) * weights[tap]
        return [total + reshape(part.value, dims(total))]

    zeros = xp.zeros(shape, xp.result_type(x, weights)).value
    return wrap(repeat(zeros.builder, product(dims(weights.value)), [zeros], step)[0])
