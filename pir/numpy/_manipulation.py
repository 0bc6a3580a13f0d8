"""Functions that rearrange arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pir.dialects.tensor import layout, promotion, shapes
from pir.errors import ShapeError
from pir.frontend.eager import traceable
from pir.frontend.tracing import Tracer, active_trace, lift, on_values, operand_of, value_of, wrap
from pir.ir import Value
from pir.ir.types import DYNAMIC, INT64
from pir.location import caller
from pir.numpy._creation import shape_argument, size_argument


def _axes(axis: Any) -> tuple[int, ...]:
    return tuple(axis) if isinstance(axis, tuple | list) else (axis,)


@traceable
def reshape(x: Any, /, shape: Any) -> Tracer:
    sizes = shape_argument(shape)
    unknown = [i for i, size in enumerate(sizes) if isinstance(size, int) and size == -1]

    def reshaped(x: Value) -> Value:
        if unknown:
            total = shapes.product(shapes.dims(x))
            rest = shapes.product(sizes[: unknown[0]] + sizes[unknown[0] + 1 :])
            if unknown[1:] or (isinstance(rest, int) and rest == 0):
                raise ShapeError(f"cannot infer the -1 in the shape {shape}")
            sizes[unknown[0]] = total // rest
        return shapes.reshape(x, sizes)

    return on_values(reshaped, x)


def ravel(x: Any, /) -> Any:
    return reshape(x, -1)


@traceable
def broadcast_to(x: Any, /, shape: Any) -> Tracer:
    return on_values(lambda x: shapes.broadcast_to(x, shape_argument(shape)), x)


@traceable
def expand_dims(x: Any, /, axis: int | Sequence[int] = 0) -> Tracer:
    return on_values(lambda x: layout.expand_dims(x, *_axes(axis)), x)


@traceable
def squeeze(x: Any, /, axis: int | Sequence[int] | None = None) -> Tracer:
    value = value_of(x)
    if axis is None and DYNAMIC in value.shape:
        raise ShapeError(f"expected `axis`, since the sizes of a {value.type} vary", caller())
    ones = [i for i, size in enumerate(value.shape) if size == 1]
    return wrap(layout.squeeze(value, *_axes(ones if axis is None else axis)))


@traceable
def permute_dims(x: Any, /, axes: Sequence[int] | None = None) -> Tracer:
    return on_values(
        lambda x: layout.permute_dims(x, range(x.ndim)[::-1] if axes is None else axes), x
    )


transpose = permute_dims


@traceable
def matrix_transpose(x: Any, /) -> Tracer:
    return on_values(layout.matrix_transpose, x)


def _promoted(arrays: Any) -> list[Value]:
    operands = [operand_of(lift(x)) for x in arrays]
    if not operands:
        raise ShapeError("expected at least one array to join", caller())
    return promotion.promote(active_trace().builder, operands)


@traceable
def concat(arrays: Any, /, axis: int | None = 0) -> Tracer:
    if axis is None:
        arrays, axis = [ravel(x) for x in arrays], 0
    return wrap(layout.concat(_promoted(arrays), axis))


concatenate = concat


@traceable
def stack(arrays: Any, /, axis: int = 0) -> Tracer:
    return wrap(layout.stack(_promoted(arrays), axis))


@traceable
def roll(x: Any, /, shift: Any, axis: int | Sequence[int] | None = None) -> Any:
    x = lift(x)
    if axis is None:
        return reshape(roll(ravel(x), shift, 0), x.shape)
    value, shifts, axes = x.value, _axes(shift), _axes(axis)
    for i, j in np.broadcast(range(len(shifts)), range(len(axes))):
        by = promotion.convert(value.builder, size_argument(shifts[i]), INT64)
        value = shapes.apply("roll", value, by, axis=axes[j])
    return wrap(value)
