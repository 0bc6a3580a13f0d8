"""The arguments that all the filters take: options by axis, boundaries and `output`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.errors import InputError, ShapeError
from pir.numpy._arguments import is_sequence, option, static
from pir.numpy._views import store
from pir.scipy._stencils import extended
from pir.tracing.tracer import Tracer

PAD_MODES = {
    "constant": "constant", "grid-constant": "constant", "grid-mirror": "symmetric",
    "grid-wrap": "wrap", "mirror": "reflect", "nearest": "edge", "reflect": "symmetric",
    "wrap": "wrap",
}  # fmt: skip
"""The name that `numpy.pad` has for each boundary."""


def per_axis(given: Any, count: int, name: str) -> list[Any]:
    """An option for each axis, from a sequence or from one for all."""
    if not is_sequence(given):
        return [given] * count
    if len(given) != count:
        raise ShapeError(f"expected `{name}` for each of {count} axes, found {len(given)}")
    return list(given)


def spread(values: Sequence[Any], axes: Sequence[int], rank: int, default: Any) -> list[Any]:
    """The values of some axes, with the default for all the others."""
    given = dict(zip(axes, values, strict=True))
    return [given.get(axis, default) for axis in range(rank)]


def output_dtype(x: Tracer, output: Any, *weights: Any) -> Any:
    if output is not None:
        return output.dtype if isinstance(output, Tracer) else np.dtype(output)
    is_complex = any(w.dtype.kind == "c" for w in weights)
    return np.result_type(x.dtype, np.complex64) if is_complex else x.dtype


def delivered(result: Any, x: Tracer, output: Any) -> Any:
    """The result as a new array, or in the array `output`."""
    if not isinstance(output, Tracer):
        return xp.astype(result, output or result.dtype).copy()
    if output.type.is_static and output.shape != x.shape:
        raise ShapeError(f"expected `output` of shape {x.shape}, found {output.shape}")
    return store(output, xp.astype(result, output.dtype))


def with_margins(
    x: Tracer, sizes: Sequence[Any], origins: Sequence[Any], modes: Sequence[str], cval: Any
) -> Tracer:
    for axis, (size, origin, mode) in enumerate(zip(sizes, origins, modes, strict=True)):
        before = size // 2 + int(static(origin, "`origin`"))
        if isinstance(size, int) and not 0 <= before < size:
            raise InputError(f"expected an `origin` within a filter of size {size}, found {origin}")
        x = extended(
            x,
            axis,
            before,
            size - 1 - before,
            PAD_MODES[option(mode, "mode", list(PAD_MODES))],
            cval,
        )
    return x


def along_one(
    function: Callable[..., Any],
    input: Any,
    size: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    """A filter's form for one axis."""
    if static(size, "`size`") < 1:
        raise InputError(f"expected a `size` of at least 1, found {size}")
    return function(input, size, output=output, mode=mode, cval=cval, origin=origin, axes=axis)
