"""Recursive filters, in the transposed direct form II, whose state is the `zi` of SciPy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.api.control_flow import scan
from pir.errors import ShapeError
from pir.ir.dtypes import FLOAT64
from pir.numpy._arguments import axis_argument, option
from pir.numpy._operators import raise_if
from pir.scipy._stencils import correlated, extended
from pir.tracing.static_values import static_value
from pir.tracing.tracer import Tracer, lift


def _common_dtype(*arrays: Any) -> Any:
    dtype = np.result_type(*(lift(x).dtype for x in arrays if x is not None))
    return dtype if dtype.kind in "fc" else FLOAT64


def _normalized(b: Any, a: Any, dtype: Any) -> tuple[Tracer, Tracer]:
    """Coefficients with `a[0] == 1`."""
    b, a = (xp.atleast_1d(xp.astype(lift(x), dtype)) for x in (b, a))
    if any(x.ndim != 1 or not x.type.is_static or not x.size for x in (b, a)):
        raise ShapeError(
            f"expected `b` and `a` as vectors of known sizes, found {b.type} and {a.type}"
        )
    raise_if(a[0] == 0, ValueError, "expected a first coefficient of `a` that is not zero")
    return b / a[0], a / a[0]


def _of_length(x: Tracer, n: int) -> Tracer:
    return extended(x, 0, 0, n - x.shape[0], "constant")


def _recurse(b: Tracer, a: Tracer, x: Tracer, state: Tracer) -> tuple[Any, Any]:
    """Time is the first axis of `x`, and the delay that of the state."""
    order = state.shape[0]
    feeds = [
        [x[k] for k in range(order + 1)]
        for x in (_of_length(b, order + 1), _of_length(a, order + 1))
    ]

    def step(delayed: Sequence[Tracer], sample: Tracer) -> tuple[Any, Any]:
        forward, back = feeds
        y = delayed[0] + forward[0] * sample
        fed = [f * sample for f in forward[1:]]
        sums = [*(z + f for z, f in zip(delayed[1:], fed, strict=False)), fed[-1]]
        return [total - g * y for total, g in zip(sums, back[1:], strict=True)], y

    final, y = scan(step, list(state), x)
    return y, xp.stack(final)


def _convolve(b: Tracer, x: Tracer, state: Tracer) -> tuple[Any, Any]:
    """Without feedback, the samples do not wait for each other."""
    order, n = state.shape[0], x.shape[0]
    weights = xp.reshape(b[::-1], (-1, *[1] * (x.ndim - 1)))
    full = correlated(extended(x, 0, order, order, "constant"), weights).at[:order].add(state)
    return full[:n], full[n:]


def lfilter(b: Any, a: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    dtype = _common_dtype(b, a, x, zi)
    (b, a), x = _normalized(b, a, dtype), xp.astype(lift(x), dtype)
    axis, order = axis_argument(axis, x.ndim), max(a.size, b.size) - 1
    shape = (*x.shape[:axis], order, *x.shape[axis + 1 :])
    state = xp.zeros(shape, dtype) if zi is None else xp.astype(lift(zi), dtype)
    if state.ndim != x.ndim or state.type.shape[axis] not in (order, -1):
        raise ShapeError(f"expected `zi` of shape {shape}, found {state.shape}")
    x, state = (xp.moveaxis(each, axis, 0) for each in (x, xp.broadcast_to(state, shape)))
    made = _convolve(b, x, state) if a.size == 1 else _recurse(b, a, x, state)
    y, final = (xp.moveaxis(each, 0, axis) for each in made)
    return y if zi is None else (y, final)


def lfilter_zi(b: Any, a: Any) -> Any:
    """For a steady input of 1 the output is the gain, and a delay holds all the later terms."""
    b, a = _normalized(b, a, _common_dtype(b, a))
    n = max(a.size, b.size)
    terms = _of_length(b, n) - xp.sum(b) / xp.sum(a) * _of_length(a, n)
    return xp.cumsum(terms[:0:-1])[::-1]


def _sections(sos: Any) -> Any:
    sos = xp.atleast_2d(lift(sos))
    if sos.type.shape[1:] != (6,) or not sos.type.is_static:
        raise ShapeError(f"expected `sos` of shape (sections, 6), found {sos.shape}")
    raise_if(xp.any(sos[:, 3] != 1), ValueError, "sos[:, 3] should be all ones")
    return sos


def sosfilt(sos: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    sos, x, finals = _sections(sos), lift(x), []
    if zi is None:
        for section in sos:
            x = lfilter(section[:3], section[3:], x, axis)
        return x
    if (zi := lift(zi)).shape[:1] != sos.shape[:1]:
        raise ShapeError(f"expected `zi` for each of {len(sos)} sections, found shape {zi.shape}")
    for section, state in zip(sos, zi, strict=True):
        x, final = lfilter(section[:3], section[3:], x, axis, state)
        finals.append(final)
    return x, xp.stack(finals)


def sosfilt_zi(sos: Any) -> Tracer:
    gain: Any = 1
    states = []
    for section in _sections(sos):
        states.append(gain * lfilter_zi(section[:3], section[3:]))
        gain = gain * xp.sum(section[:3]) / xp.sum(section[3:])
    return xp.stack(states)


def _both_ways(
    run: Callable[[Tracer, Tracer], Any],
    steady: Tracer,
    x: Any,
    axis: int,
    padtype: str | None,
    width: Any,
) -> Any:
    """Filter forwards and backwards, each from the steady state for its first sample.

    `run` filters along the first axis, from a state.
    """
    x = lift(x)
    x = xp.moveaxis(x, axis := axis_argument(axis, x.ndim), 0)
    if padtype is None:
        width = 0
    elif isinstance(width, Tracer) and (known := static_value(width)) is not None:
        width = int(known)
    raise_if(x.shape[0] <= width, ValueError, "expected `x` to be longer than `padlen`")
    n = x.shape[0]
    mode = option(padtype or "odd", "padtype", ["constant", "even", "odd"])
    y = extended(x, 0, width, width, "edge" if mode == "constant" else "reflect")
    if mode == "odd":
        y = xp.concat([2 * x[:1] - y[:width], x, 2 * x[-1:] - y[width + n :]])
    steady = xp.reshape(steady, (*steady.shape, *[1] * (x.ndim - 1)))
    for _ in range(2):
        y = run(y, steady * y[0])[0][::-1]
    return xp.moveaxis(y[width : width + n], 0, axis)


def filtfilt(
    b: Any, a: Any, x: Any, axis: int = -1, padtype: str | None = "odd", padlen: Any = None
) -> Any:
    width = 3 * max(lift(a).size, lift(b).size) if padlen is None else padlen
    return _both_ways(
        lambda y, zi: lfilter(b, a, y, 0, zi), lfilter_zi(b, a), x, axis, padtype, width
    )


def sosfiltfilt(
    sos: Any, x: Any, axis: int = -1, padtype: str | None = "odd", padlen: Any = None
) -> Any:
    sos = _sections(sos)
    unused = xp.minimum(xp.sum(sos[:, 2] == 0), xp.sum(sos[:, 5] == 0))
    width = 3 * (2 * len(sos) + 1 - unused) if padlen is None else padlen
    return _both_ways(
        lambda y, zi: sosfilt(sos, y, 0, zi), sosfilt_zi(sos), x, axis, padtype, width
    )
