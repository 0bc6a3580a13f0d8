"""Slices, gathers and scatters. An index out of range is an error."""

from typing import Any

from pir.dialects.tensor import layout, ordering
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.indexing import update
from pir.dialects.tensor.layout import expand_dims, squeeze
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, broadcast_to, dims, ravel
from pir.errors import ShapeError, UnsupportedError
from pir.ir import Value
from pir.ir.attributes import normal_axes, normal_axis
from pir.ir.dtypes import BOOL
from pir.paddle.ops.creation import tensor_of
from pir.paddle.ops.operands import Axis, Integers, Tensor, Vec
from pir.paddle.ops.rules import Ints, Numbers
from pir.paddle.ops.shapes import subscript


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
    return x[_components(index)]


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
    if reduce not in ("assign", "add"):
        raise UnsupportedError(f"expected reduce to be 'assign' or 'add', found {reduce!r}")
    key = ordering.key_along_axis(x, indices, axis, sized_like=indices)
    if not include_self:
        x = update("index_set", x, key, 0)
    return update("index_set" if reduce == "assign" else "index_add", x, key, values)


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
