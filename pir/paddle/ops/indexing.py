"""Slices, gathers and scatters. An index out of range is an error."""

from collections.abc import Callable, Sequence
from typing import Any

from pir.dialects.cf.control import repeat
from pir.dialects.tensor import layout, ordering
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.indexing import update
from pir.dialects.tensor.layout import expand_dims, squeeze
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, broadcast_to, dims, full_like, ravel
from pir.errors import ShapeError, UnsupportedError, listing
from pir.ir import Value
from pir.ir.attributes import normal_axes, normal_axis
from pir.ir.dtypes import BOOL, DType, limits
from pir.paddle.ops.creation import tensor_of
from pir.paddle.ops.operands import Axis, Integers, Tensor, Vec
from pir.paddle.ops.rules import Ints, Numbers
from pir.paddle.ops.shapes import subscript

_REDUCERS: dict[str, tuple[str, Callable[[DType], float]]] = {
    "mul": ("multiply", lambda dtype: 1),
    "multiply": ("multiply", lambda dtype: 1),
    "amax": ("maximum", lambda dtype: limits(dtype)[0]),
    "amin": ("minimum", lambda dtype: limits(dtype)[1]),
}
"""Ways to combine what is put in one place: the op, and its neutral element."""


def _window(
    x: Value,
    axes: Ints,
    bounds: tuple[list[Size], list[Size], list[Size]],
    dropped: Ints = (),
    added: Ints = (),
) -> tuple[Any, ...]:
    """The subscript with these starts, ends and steps. On a dropped axis it is just the start."""
    if any(len(numbers) != len(axes) for numbers in bounds):
        raise ShapeError(f"expected a start, an end and a step for each of the axes {list(axes)}")
    entries: list[Any] = [slice(None)] * x.ndim
    points = normal_axes(dropped, x.ndim)
    for axis, start, end, step in zip(normal_axes(axes, x.ndim), *bounds, strict=True):
        step_if_any = None if isinstance(step, int) and step == 1 else step
        entries[axis] = start if axis in points else slice(start, end, step_if_any)
    for axis in sorted(added, reverse=True):
        entries.insert(axis, None)
    return tuple(entries)


def _slice(
    x: Tensor, starts: Integers, ends: Integers, *, axes: Ints, decrease_axis: Ints = ()
) -> Value:
    return x[_window(x, axes, (starts, ends, [1] * len(axes)), decrease_axis)]


def strided_slice(
    x: Tensor, starts: Integers, ends: Integers, strides: Integers, *, axes: Ints
) -> Value:
    return x[_window(x, axes, (starts, ends, strides))]


def set_value_with_tensor(
    x: Tensor,
    values: Tensor,
    starts: Integers,
    ends: Integers,
    steps: Integers,
    *,
    axes: Ints,
    decrease_axes: Ints = (),
    none_axes: Ints = (),
) -> Value:
    key = _window(x, axes, (starts, ends, steps), decrease_axes, none_axes)
    return update("index_set", x, key, values)


def set_value(
    x: Tensor,
    starts: Integers,
    ends: Integers,
    steps: Integers,
    *,
    axes: Ints,
    decrease_axes: Ints = (),
    none_axes: Ints = (),
    shape: Ints,
    values: Numbers,
) -> Value:
    key = _window(x, axes, (starts, ends, steps), decrease_axes, none_axes)
    return update("index_set", x, key, tensor_of(x.builder, values, shape, x.dtype))


def _as_vector(index: Value) -> Value:
    """Paddle also takes indices as a matrix of one column."""
    return squeeze(index, 1) if index.shape[1:] == (1,) else index


def _components(index: Value) -> tuple[Value, ...]:
    if index.shape[-1] < 0:
        raise UnsupportedError(f"expected indices whose last size is fixed, found {index.type}")
    return tuple(index[..., i] for i in range(index.shape[-1]))


def gather(x: Tensor, index: Tensor, axis: Axis) -> Value:
    return subscript(x, axis, _as_vector(index))


def index_select(x: Tensor, index: Tensor, *, axis: int = 0) -> Value:
    return subscript(x, axis, _as_vector(index))


def gather_nd(x: Tensor, index: Tensor) -> Value:
    return x[_components(index)] if index.shape[-1] else broadcast_to(x, dims(index)[:-1] + dims(x))


def nonzero(condition: Tensor) -> Value:
    return layout.stack(ordering.nonzero(astype(condition, BOOL)), 1)


def masked_select(x: Tensor, mask: Tensor) -> Value:
    x = where(mask, x, x)  # broadcasts it against the mask
    return ravel(x)[apply("nonzero", ravel(broadcast_to(astype(mask, BOOL), dims(x))))]


def take_along_axis(x: Tensor, indices: Tensor, *, axis: int) -> Value:
    return x[ordering.key_along_axis(x, indices, axis, sized_like=indices)]


def index_sample(x: Tensor, index: Tensor) -> Value:
    return take_along_axis(x, index, axis=1)


def embedding(x: Tensor, weight: Tensor, *, padding_idx: int = -1) -> Value:
    rows = weight[x]
    return rows if padding_idx == -1 else where(expand_dims(x == padding_idx, -1), 0, rows)


def put_along_axis(
    x: Tensor,
    indices: Tensor,
    values: Tensor,
    *,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
) -> Value:
    if reduce not in (known := ("assign", "add", "mean", *_REDUCERS)):
        raise UnsupportedError(f"expected reduce to be one of {listing(known)}, found {reduce!r}")
    key = ordering.key_along_axis(x, indices, axis, sized_like=indices)
    if values.ndim == indices.ndim and values.shape != indices.shape:  # it may be larger
        values = values[tuple(map(slice, dims(indices)))]
    if reduce == "assign":
        return update("index_set", x, key, values)
    if reduce in _REDUCERS:
        name, neutral = _REDUCERS[reduce]
        start = x if include_self else update("index_set", x, key, neutral(x.dtype))
        return _reduce_at(name, start, key, normal_axis(axis, x.ndim), values)

    def added(x: Value, values: Any) -> Value:
        return update(
            "index_add", x if include_self else update("index_set", x, key, 0), key, values
        )

    total = added(x, values)
    return total if reduce == "add" else astype(total / added(full_like(x, 1), 1), x.dtype)


def _reduce_at(name: str, x: Value, key: Sequence[Value], axis: int, values: Value) -> Value:
    """One step for each position along the axis: within a step, no place is named twice."""
    values = broadcast_to(astype(values, x.dtype), dims(key[axis]))

    def step(i: Value, x: Value) -> list[Value]:
        own, new = (expand_dims(subscript(y, axis, i), axis) for y in (key[axis], values))
        places = (*key[:axis], own, *key[axis + 1 :])
        return [update("index_set", x, places, apply(name, x[places], new))]

    return repeat(x.builder, dims(values)[axis], [x], step)[0]


def scatter(x: Tensor, index: Tensor, updates: Tensor, *, overwrite: bool = True) -> Value:
    rows = _as_vector(index)
    written = update("index_set", x, rows, updates if overwrite else 0)
    return written if overwrite else update("index_add", written, rows, updates)


def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Value:
    return update("index_add", x, _components(index), updates)


def index_add(x: Tensor, index: Tensor, add_value: Tensor, *, axis: int = 0) -> Value:
    return update("index_add", x, layout.along(normal_axis(axis, x.ndim), index), add_value)


def index_put(x: Tensor, indices: Vec, value: Tensor, *, accumulate: bool = False) -> Value:
    parts = (ordering.nonzero(i) if i.dtype == BOOL else [i] for i in indices)
    key = tuple(index for part in parts for index in part)
    return update("index_add" if accumulate else "index_set", x, key, value)


OTHER_RULES = {"slice": _slice}
