"""The filters that pick one of each element's neighbours, by its rank among them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.errors import InputError, NeedsPythonError, ShapeError
from pir.numpy._arguments import axes_argument, static
from pir.scipy._stencils import windows
from pir.scipy.ndimage.arguments import along_one, delivered, per_axis, spread, with_margins
from pir.tracing.tracer import Tracer, lift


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
        footprint = np.ones([static(n, "`size`") for n in per_axis(size, len(axes), "size")])
    elif list(axes) != sorted(axes):
        raise NeedsPythonError("a filter cannot be traced with `axes` that are out of order")
    footprint = np.asarray(static(footprint, "`footprint`"), bool)
    if footprint.ndim != len(axes) or not footprint.any():
        raise ShapeError(f"expected a `footprint` with {len(axes)} axes that is not empty")
    sizes = spread(footprint.shape, axes, x.ndim, 1)
    origins = spread(per_axis(origin, len(axes), "origin"), axes, x.ndim, 0)
    modes = spread(per_axis(mode, len(axes), "mode"), axes, x.ndim, "wrap")
    near = xp.reshape(
        windows(with_margins(x, sizes, origins, modes, cval), sizes), (footprint.size, *x.shape)
    )
    return delivered(
        choose(near if footprint.all() else near[np.flatnonzero(footprint)]), x, output
    )


maximum_filter = partial(_by_rank, partial(xp.max, axis=0))
minimum_filter = partial(_by_rank, partial(xp.min, axis=0))
median_filter = partial(_by_rank, lambda near: xp.sort(near, axis=0)[near.shape[0] // 2])
maximum_filter1d = partial(along_one, maximum_filter)
minimum_filter1d = partial(along_one, minimum_filter)
