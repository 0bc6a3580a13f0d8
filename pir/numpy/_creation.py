"""Functions that make arrays."""

from typing import Any

import numpy as np

from pir.dialects.tensor import promotion, shapes
from pir.dialects.tensor.shapes import Size
from pir.errors import TypeMismatchError
from pir.frontend.eager import traceable
from pir.frontend.tracing import Tracer, active_trace, apply, lift, on_values, value_of, wrap
from pir.ir.types import FLOAT64, INDEX, INT64, as_dtype
from pir.location import caller


def size_argument(size: Any) -> Size:
    """One size, which may be traced."""
    if isinstance(size, Tracer) and size.dtype.kind in "iu" and not size.ndim:
        return promotion.astype(value_of(size), INDEX.dtype)
    if isinstance(size, Tracer) or np.ndim(size) or np.asarray(size).dtype.kind not in "iu":
        raise TypeMismatchError(f"expected each size as an integer, found {size!r}", caller())
    return int(size)


def shape_argument(shape: Any) -> list[Size]:
    is_sequence = isinstance(shape, tuple | list) or getattr(shape, "ndim", 0) > 0
    return [size_argument(size) for size in (shape if is_sequence else [shape])]


@traceable
def asarray(x: Any, /, dtype: Any = None) -> Tracer:
    if dtype is not None and type(x) in (int, float):
        return wrap(active_trace().builder.constant(x, dtype))
    return on_values(
        lambda x: promotion.astype(x, as_dtype(x.dtype if dtype is None else dtype)), x
    )


array = asarray


@traceable
def astype(x: Any, dtype: Any, /) -> Tracer:
    return on_values(lambda x: promotion.astype(x, as_dtype(dtype)), x)


@traceable
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tracer:
    sizes = shape_argument(shape)
    return on_values(lambda x: shapes.broadcast_to(x, sizes), asarray(fill_value, dtype))


def zeros(shape: Any, dtype: Any = None) -> Any:
    return full(shape, 0, FLOAT64 if dtype is None else dtype)


def ones(shape: Any, dtype: Any = None) -> Any:
    return full(shape, 1, FLOAT64 if dtype is None else dtype)


@traceable
def full_like(x: Any, /, fill_value: Any, dtype: Any = None) -> Any:
    x = lift(x)
    return full(x.shape, fill_value, x.dtype if dtype is None else dtype)


def zeros_like(x: Any, /, dtype: Any = None) -> Any:
    return full_like(x, 0, dtype)


def ones_like(x: Any, /, dtype: Any = None) -> Any:
    return full_like(x, 1, dtype)


@traceable
def arange(start: Any, /, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    """As `numpy.arange`. With a traced argument, its length is known only at run time."""
    start, stop = (0, start) if stop is None else (start, stop)
    if not any(isinstance(x, Tracer) for x in (start, stop, step)):
        length: Any = len(np.arange(start, stop, step))
    else:
        length = apply("maximum", astype(-((start - lift(stop)) // step), INT64), 0)
    steps = wrap(shapes.arange(active_trace().builder, size_argument(length)))
    return asarray(start + steps * step, dtype)
