"""Reads an image between its elements, from the B-spline that passes through them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.ndimage

from pir import numpy as xp
from pir.errors import NeedsPythonError, ShapeError
from pir.numpy._arguments import not_complex, option, static
from pir.scipy.ndimage.arguments import PAD_MODES, delivered, output_dtype, per_axis
from pir.tracing.tracer import Tracer, lift

_MARGIN = 12
"""So many elements SciPy adds on each side, for a boundary that its spline filter lacks."""
_LONGEST_AXIS = 4096
"""The spline filter is a matrix for each axis."""


def _coefficients(x: Any, order: int, mode: str) -> Any:
    for axis, n in enumerate(x.shape):
        if n > _LONGEST_AXIS:
            raise NeedsPythonError(f"an axis of over {_LONGEST_AXIS} needs `prefilter=False`")
        matrix = scipy.ndimage.spline_filter1d(np.eye(n), order, mode=mode)
        x = xp.moveaxis(xp.moveaxis(x, axis, -1) @ matrix, -1, axis)
    return x


def _weights(fraction: Any, order: int) -> list[Any]:
    """Of the elements around a place, by the recurrence of Cox and de Boor."""
    weights = [xp.ones_like(fraction)]
    for k in range(1, order + 1):
        pairs = enumerate(zip([0, *weights], [*weights, 0], strict=True))
        weights = [((fraction + k - j) * a + (j + 1 - fraction) * b) / k for j, (a, b) in pairs]
    return weights


def _folded(i: Any, n: int, mode: str) -> Any:
    """The element that stands at a position which may lie outside."""
    if mode in ("nearest", "grid-constant") or n == 1:
        return xp.clip(i, 0, n - 1)
    if mode == "grid-wrap":
        return i % n
    is_edge_twice = PAD_MODES[mode] == "symmetric"
    period = 2 * n if is_edge_twice else 2 * n - 2
    rest = i % period
    return xp.minimum(rest, period - is_edge_twice - rest)


def _sample(
    x: Tracer, places: Sequence[Any], output: Any, order: Any, mode: str, cval: Any, prefilter: Any
) -> Any:
    if (dtype := output_dtype(x, output)).kind != "f" or not x.type.is_static:
        raise NeedsPythonError("resampling needs a static shape, and an `output` of floats")
    order, mode = (
        option(static(order, "`order`"), "order", [*range(6)]),
        option(mode, "mode", [*PAD_MODES]),
    )
    table, margin = xp.astype(not_complex(x, "the image"), float), 0
    if prefilter and order > 1:
        if mode in ("nearest", "grid-constant"):
            fill = 0 if mode == "nearest" else cval
            table = xp.pad(table, margin := _MARGIN, PAD_MODES[mode], constant_values=fill)
        table = _coefficients(table, order, mode)

    indices, weight, is_inside = [], xp.asarray(1.0), xp.asarray(True)
    for axis, (place, n) in enumerate(zip(xp.broadcast_arrays(*places), table.shape, strict=True)):
        place = xp.astype(place, float) + margin
        is_within = (place >= 0) & (place <= n - 1)
        if mode == "wrap" and n > 1:  # its period is one short, so that both ends overlap
            wrapped = xp.where(place < 0, n - 1 - -place % (n - 1), place % (n - 1))
            place = xp.where(is_within, place, wrapped)
        elif not order and PAD_MODES[mode] in ("reflect", "symmetric"):  # a tie rounds up after it
            place = _folded(place, n, mode)
        start = xp.floor(place := place - (order - 1) / 2)
        # The neighbours along each axis get an axis of their own, in front.
        own = tuple(slice(None) if k == axis else None for k in range(x.ndim))
        taps = xp.stack([xp.astype(start, int) + k for k in range(order + 1)])[own]
        weight = weight * xp.stack(_weights(place - start, order))[own]
        indices.append(_folded(taps, n, mode))
        if mode in ("constant", "grid-constant"):
            is_inside = is_inside & (is_within if mode == "constant" else (taps >= 0) & (taps < n))
    terms = xp.where(is_inside, weight * table[tuple(indices)], weight * cval)
    result = xp.astype(xp.sum(terms, axis=tuple(range(x.ndim))), dtype)
    return delivered(result, result, output)


def map_coordinates(
    input: Any,
    coordinates: Any,
    output: Any = None,
    order: Any = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Any:
    x, places = lift(input), lift(coordinates)
    if places.ndim < 2 or places.shape[0] != x.ndim:
        raise ShapeError(f"expected {x.ndim} arrays of coordinates, found {places.type}")
    return _sample(x, xp.unstack(places), output, order, mode, cval, prefilter)


def shift(
    input: Any,
    shift: Any,
    output: Any = None,
    order: Any = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Any:
    x = lift(input)
    grid = xp.meshgrid(*map(xp.arange, x.shape), indexing="ij", sparse=True)
    places = [i - by for i, by in zip(grid, per_axis(shift, x.ndim, "shift"), strict=True)]
    return _sample(x, places, output, order, mode, cval, prefilter)


def zoom(
    input: Any,
    zoom: Any,
    output: Any = None,
    order: Any = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Any:
    x, axes = lift(input), []
    for n, factor in zip(x.shape, per_axis(zoom, x.ndim, "zoom"), strict=True):
        steps = np.arange(m := round(n * float(static(factor, "`zoom`"))))
        axes.append(
            (steps + 0.5) * (n / m) - 0.5 if grid_mode else steps * ((n - 1) / max(m - 1, 1))
        )
    return _sample(x, np.ix_(*axes), output, order, mode, cval, prefilter)
