"""pir's versions of the filters of `scipy.ndimage`. As there, they sum in double precision."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.errors import InputError, NeedsPythonError, ShapeError, TypeMismatchError
from pir.ir.dtypes import FLOAT64
from pir.numpy._arguments import axes_argument, axis_argument, is_sequence, option, static
from pir.numpy._views import store
from pir.scipy._stencils import correlated, extended, windows
from pir.tracing.static_values import static_value
from pir.tracing.tracer import Tracer, contains_arrays, lift

__all__ = [
    "convolve", "convolve1d", "correlate", "correlate1d", "gaussian_filter", "gaussian_filter1d",
    "gaussian_gradient_magnitude", "gaussian_laplace", "laplace", "maximum_filter",
    "maximum_filter1d", "median_filter", "minimum_filter", "minimum_filter1d", "prewitt", "sobel",
    "uniform_filter", "uniform_filter1d",
]  # fmt: skip

_MODES = {
    "constant": "constant", "grid-constant": "constant", "grid-mirror": "symmetric",
    "grid-wrap": "wrap", "mirror": "reflect", "nearest": "edge", "reflect": "symmetric",
    "wrap": "wrap",
}  # fmt: skip
"""The name that `numpy.pad` has for each boundary."""
_SHARP = 1e-15
"""`gaussian_filter` leaves an axis as it is if its `sigma` is no more than this."""


def _each(given: Any, count: int, name: str) -> list[Any]:
    """An option for each axis, from a sequence or from one for all."""
    if not is_sequence(given):
        return [given] * count
    if len(given) != count:
        raise ShapeError(f"expected `{name}` for each of {count} axes, found {len(given)}")
    return list(given)


def _dtype(x: Tracer, output: Any, *weights: Any) -> Any:
    if output is not None:
        return output.dtype if isinstance(output, Tracer) else np.dtype(output)
    is_complex = any(w.dtype.kind == "c" for w in weights)
    return np.result_type(x.dtype, np.complex64) if is_complex else x.dtype


def _delivered(result: Any, x: Tracer, output: Any) -> Any:
    """The result as a new array, or in the array `output`."""
    if not isinstance(output, Tracer):
        return xp.astype(result, output or result.dtype).copy()
    if output.type.is_static and output.shape != x.shape:
        raise ShapeError(f"expected `output` of shape {x.shape}, found {output.shape}")
    return store(output, xp.astype(result, output.dtype))


def _padded(
    x: Tracer, sizes: Sequence[Any], origins: Sequence[Any], modes: Sequence[str], cval: Any
) -> Tracer:
    for axis, (size, origin, mode) in enumerate(zip(sizes, origins, modes, strict=True)):
        before = size // 2 + int(static(origin, "`origin`"))
        if isinstance(size, int) and not 0 <= before < size:
            raise InputError(f"expected an `origin` within a filter of size {size}, found {origin}")
        x = extended(
            x, axis, before, size - 1 - before, _MODES[option(mode, "mode", list(_MODES))], cval
        )
    return x


def _spread(values: Sequence[Any], axes: Sequence[int], rank: int, default: Any) -> list[Any]:
    given = dict(zip(axes, values, strict=True))
    return [given.get(axis, default) for axis in range(rank)]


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
    sizes = _spread(weights.shape, axes, x.ndim, 1)
    padded = _padded(
        xp.astype(x, wide), sizes, _spread(origins, axes, x.ndim, 0), [mode] * x.ndim, cval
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
    weights, origins = _weights(weights), _each(origin, len(axes), "origin")
    if list(axes) != sorted(axes):
        raise NeedsPythonError("a filter cannot be traced with `axes` that are out of order")
    if is_convolution:
        weights = weights[(slice(None, None, -1),) * weights.ndim]
        origins = [n % 2 - 1 - origin for origin, n in zip(origins, weights.shape, strict=False)]
    elif weights.dtype.kind == "c":
        weights = weights.conj()
    made = _filter(x, weights, axes, _dtype(x, output, weights), mode, cval, origins, skips_zeros)
    return _delivered(made, x, output)


correlate, convolve = partial(_correlate, False), partial(_correlate, True)
correlate1d, convolve1d = partial(_correlate1d, False), partial(_correlate1d, True)


def _separable(
    x: Tracer, output: Any, cval: Any, steps: Sequence[tuple[int, Any, str, Any]]
) -> Tracer:
    """Correlate along one axis after another. A step is the axis, weights, mode and origin."""
    dtype = _dtype(x, output)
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
    each = (_each(value, len(axes), name) for name, value in given.items())
    for axis, sigma, order, mode, radius in zip(axes, *each, strict=True):
        if isinstance(sigma, Tracer):
            weights = _gaussian(xp.maximum(sigma, _SHARP), order, truncate, radius)
            is_centre = xp.arange(weights.size) == weights.size // 2
            steps.append((axis, xp.where(sigma > _SHARP, weights, is_centre), mode, 0))
        elif sigma > _SHARP:
            steps.append((axis, _gaussian(sigma, order, truncate, radius), mode, 0))
    return _delivered(_separable(x, output, cval, steps), x, output)


def _over_axes(
    x: Tracer, output: Any, mode: Any, axes: Any, term: Callable[[int, str], Any]
) -> Any:
    """The sum of `term(axis, mode)`."""
    axes = axes_argument(axes, x.ndim)
    terms = list(map(term, axes, _each(mode, len(axes), "mode")))
    return reduce(add, terms) if terms else xp.astype(x, _dtype(x, output))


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
    return _delivered(made, x, output)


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
        made = gaussian_filter(x, sigma, orders, _dtype(x, output), mode, cval, axes=axes, **kwargs)
        return made * made if order == 1 else made

    total = _over_axes(x, output, mode, axes, term)
    return _delivered(xp.sqrt(total) if order == 1 else total, x, output)


gaussian_laplace = partial(_of_gaussians, 2)


def gaussian_gradient_magnitude(
    input: Any,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    **kwargs: Any,
) -> Any:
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
    axis, modes = axis_argument(axis, x.ndim), _each(mode, x.ndim, "mode")
    steps = [(a, smoothing, modes[a], 0) for a in range(x.ndim) if a != axis]
    return _delivered(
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
    sizes = [int(static(n, "`size`")) for n in _each(size, len(axes), "size")]
    options = zip(
        axes, sizes, _each(mode, len(axes), "mode"), _each(origin, len(axes), "origin"), strict=True
    )
    steps = [(axis, [1 / n] * n, mode, origin) for axis, n, mode, origin in options if n > 1]
    return _delivered(_separable(x, output, cval, steps), x, output)


def _by_rank(
    choose: Callable[[Tracer], Any],
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """`choose` picks from each element's neighbours, which it gets along a first axis."""
    x = lift(input)
    axes = axes_argument(axes, x.ndim)
    if footprint is None and size is None:
        raise InputError("expected a `size` or a `footprint`")
    if footprint is None:
        footprint = np.ones([static(n, "`size`") for n in _each(size, len(axes), "size")])
    elif list(axes) != sorted(axes):
        raise NeedsPythonError("a filter cannot be traced with `axes` that are out of order")
    footprint = np.asarray(static(footprint, "`footprint`"), bool)
    if footprint.ndim != len(axes) or not footprint.any():
        raise ShapeError(f"expected a `footprint` with {len(axes)} axes that is not empty")
    sizes = _spread(footprint.shape, axes, x.ndim, 1)
    origins = _spread(_each(origin, len(axes), "origin"), axes, x.ndim, 0)
    modes = _spread(_each(mode, len(axes), "mode"), axes, x.ndim, "wrap")
    near = xp.reshape(
        windows(_padded(x, sizes, origins, modes, cval), sizes), (footprint.size, *x.shape)
    )
    return _delivered(
        choose(near if footprint.all() else near[np.flatnonzero(footprint)]), x, output
    )


maximum_filter = partial(_by_rank, partial(xp.max, axis=0))
minimum_filter = partial(_by_rank, partial(xp.min, axis=0))
median_filter = partial(_by_rank, lambda near: xp.sort(near, axis=0)[near.shape[0] // 2])


def _along_one(
    function: Callable[..., Any],
    input: Any,
    size: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    if static(size, "`size`") < 1:
        raise InputError(f"expected a `size` of at least 1, found {size}")
    return function(input, size, output=output, mode=mode, cval=cval, origin=origin, axes=axis)


uniform_filter1d, maximum_filter1d, minimum_filter1d = (
    partial(_along_one, function) for function in (uniform_filter, maximum_filter, minimum_filter)
)
