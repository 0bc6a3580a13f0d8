"""The filters that are weighted sums. As in SciPy, they sum in double precision."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.errors import InputError, NeedsPythonError, ShapeError, TypeMismatchError
from pir.ir.dtypes import FLOAT64
from pir.numpy._arguments import axes_argument, axis_argument, static
from pir.scipy._stencils import correlated
from pir.scipy.ndimage.arguments import (
    along_one,
    delivered,
    output_dtype,
    per_axis,
    spread,
    with_margins,
)
from pir.tracing.static_values import static_value
from pir.tracing.tracer import Tracer, contains_arrays, lift

_SHARP = 1e-15
"""`gaussian_filter` leaves an axis as it is if its `sigma` is no more than this."""


def _are_whole(weights: Any) -> bool:
    known = static_value(weights) if isinstance(weights, Tracer) else weights
    return weights.dtype.kind in "biu" or (known is not None and not np.any(known % 1))


def _filter(
    x: Tracer,
    weights: Any,
    axes: Sequence[int],
    dtype: Any,
    mode: str,
    cval: Any,
    origins: Sequence[Any],
    skips_zeros: bool = False,
) -> Tracer:
    """Correlate with weights that have an axis for each of `axes`."""
    if weights.ndim != len(axes) or 0 in getattr(weights, "type", weights).shape:
        raise ShapeError(f"expected weights with {len(axes)} axes, found shape {weights.shape}")
    wide = np.result_type(x.dtype, weights.dtype, FLOAT64)
    if wide.kind == "c" and dtype.kind != "c":
        raise TypeMismatchError(f"expected a complex `output`, found {dtype}")
    if dtype.kind not in "fc" and not (x.dtype.kind in "biu" and _are_whole(weights)):
        raise NeedsPythonError(
            f"a filter's `output` of {dtype} would depend on how its sums round; convert to floats"
        )
    if 0 in x.type.shape:
        return xp.astype(x, dtype)
    sizes = spread(weights.shape, axes, x.ndim, 1)
    padded = with_margins(
        xp.astype(x, wide), sizes, spread(origins, axes, x.ndim, 0), [mode] * x.ndim, cval
    )
    return xp.astype(correlated(padded, weights.reshape(sizes), skips_zeros), dtype)


def _weights(given: Any) -> Any:
    """Constants stay NumPy's, so that their zeros are known."""
    is_traced = contains_arrays(given) and not isinstance(given, np.ndarray)
    return lift(given) if is_traced else np.asarray(given)


def _correlate(
    is_convolution: bool,
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    x = lift(input)
    return _weighted(
        is_convolution, x, weights, axes_argument(axes, x.ndim), output, mode, cval, origin, True
    )


def _correlate1d(
    is_convolution: bool,
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    x = lift(input)
    return _weighted(
        is_convolution, x, weights, axes_argument(axis, x.ndim), output, mode, cval, origin, False
    )


def _weighted(
    is_convolution: bool,
    x: Tracer,
    weights: Any,
    axes: Sequence[int],
    output: Any,
    mode: str,
    cval: Any,
    origin: Any,
    skips_zeros: bool,
) -> Any:
    weights, origins = _weights(weights), per_axis(origin, len(axes), "origin")
    if list(axes) != sorted(axes):
        raise NeedsPythonError("a filter cannot be traced with `axes` that are out of order")
    if is_convolution:
        weights = weights[(slice(None, None, -1),) * weights.ndim]
        origins = [n % 2 - 1 - origin for origin, n in zip(origins, weights.shape, strict=False)]
    elif weights.dtype.kind == "c":
        weights = weights.conj()
    made = _filter(
        x, weights, axes, output_dtype(x, output, weights), mode, cval, origins, skips_zeros
    )
    return delivered(made, x, output)


correlate, convolve = partial(_correlate, False), partial(_correlate, True)
correlate1d, convolve1d = partial(_correlate1d, False), partial(_correlate1d, True)


def _separable(
    x: Tracer, output: Any, cval: Any, steps: Sequence[tuple[int, Any, str, Any]]
) -> Tracer:
    """Correlate along one axis after another. A step is the axis, weights, mode and origin."""
    dtype = output_dtype(x, output)
    for axis, weights, mode, origin in steps:
        x = _filter(x, _weights(weights), [axis], dtype, mode, cval, [origin])
    return xp.astype(x, dtype)


def _gaussian(sigma: Any, order: Any, truncate: Any, radius: Any) -> Any:
    """The weights for a derivative of a Gaussian, which is it times a Hermite polynomial."""
    if (order := static(order, "`order`")) < 0:
        raise InputError(f"expected an `order` that is not negative, found {order}")
    reach = truncate * sigma + 0.5 if radius is None else radius
    if isinstance(reach, Tracer):
        reach = xp.astype(reach, int)
        reach = reach if (known := static_value(reach)) is None else known
    if not isinstance(reach, Tracer) and (reach := int(reach)) < 0:
        raise InputError(f"expected a `radius` that is not negative, found {reach}")
    lib: Any = xp if contains_arrays([sigma, reach]) else np
    t = lib.arange(-reach, reach + 1) / sigma
    before, hermite = 0 * t, 1 + 0 * t
    for k in range(order):
        before, hermite = hermite, t * hermite - k * before
    bell = lib.exp(-0.5 * t * t)
    return hermite * bell / (bell.sum() * sigma**order)


def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
) -> Any:
    return correlate1d(input, _gaussian(sigma, order, truncate, radius), axis, output, mode, cval)


def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    x, steps = lift(input), []
    axes = axes_argument(axes, x.ndim)
    given = {"sigma": sigma, "order": order, "mode": mode, "radius": radius}
    each = (per_axis(value, len(axes), name) for name, value in given.items())
    for axis, sigma, order, mode, radius in zip(axes, *each, strict=True):
        if isinstance(sigma, Tracer):
            weights = _gaussian(xp.maximum(sigma, _SHARP), order, truncate, radius)
            is_centre = xp.arange(weights.size) == weights.size // 2
            steps.append((axis, xp.where(sigma > _SHARP, weights, is_centre), mode, 0))
        elif sigma > _SHARP:
            steps.append((axis, _gaussian(sigma, order, truncate, radius), mode, 0))
    return delivered(_separable(x, output, cval, steps), x, output)


def _over_axes(
    x: Tracer, output: Any, mode: Any, axes: Any, term: Callable[[int, str], Any]
) -> Any:
    """The sum of `term(axis, mode)`."""
    axes = axes_argument(axes, x.ndim)
    terms = list(map(term, axes, per_axis(mode, len(axes), "mode")))
    return reduce(add, terms) if terms else xp.astype(x, output_dtype(x, output))


def laplace(
    input: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, *, axes: Any = None
) -> Any:
    x = lift(input)
    made = _over_axes(
        x,
        output,
        mode,
        axes,
        lambda axis, mode: _separable(x, output, cval, [(axis, [1, -2, 1], mode, 0)]),
    )
    return delivered(made, x, output)


def _of_gaussians(
    order: int,
    input: Any,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Any = None,
    **kwargs: Any,
) -> Any:
    """The size of the first derivatives, or the sum of the second."""
    x = lift(input)

    def term(axis: int, mode: str) -> Any:
        orders = [order * (a == axis) for a in axes_argument(axes, x.ndim)]
        made = gaussian_filter(
            x, sigma, orders, output_dtype(x, output), mode, cval, axes=axes, **kwargs
        )
        return made * made if order == 1 else made

    total = _over_axes(x, output, mode, axes, term)
    return delivered(xp.sqrt(total) if order == 1 else total, x, output)


gaussian_laplace = partial(_of_gaussians, 2)


def gaussian_gradient_magnitude(
    input: Any,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    **kwargs: Any,
) -> Any:
    """It lacks `axes`, since SciPy's would still smooth along all of them."""
    return _of_gaussians(1, input, sigma, output, mode, cval, **kwargs)


def _edges(
    smoothing: list[int],
    input: Any,
    axis: int = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
) -> Any:
    x = lift(input)
    axis, modes = axis_argument(axis, x.ndim), per_axis(mode, x.ndim, "mode")
    steps = [(a, smoothing, modes[a], 0) for a in range(x.ndim) if a != axis]
    return delivered(
        _separable(x, output, cval, [(axis, [-1, 0, 1], modes[axis], 0), *steps]), x, output
    )


prewitt, sobel = partial(_edges, [1, 1, 1]), partial(_edges, [1, 2, 1])


def uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    x = lift(input)
    axes = axes_argument(axes, x.ndim)
    sizes = [int(static(n, "`size`")) for n in per_axis(size, len(axes), "size")]
    options = zip(
        axes,
        sizes,
        per_axis(mode, len(axes), "mode"),
        per_axis(origin, len(axes), "origin"),
        strict=True,
    )
    steps = [(axis, [1 / n] * n, mode, origin) for axis, n, mode, origin in options if n > 1]
    return delivered(_separable(x, output, cval, steps), x, output)


uniform_filter1d = partial(along_one, uniform_filter)
