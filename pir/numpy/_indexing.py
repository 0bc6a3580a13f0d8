"""`x[...]`, `x.at[...]`, and the functions that read by position."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from pir.dialects.cf.control import repeat
from pir.dialects.tensor import layout, ordering, shapes
from pir.dialects.tensor.indexing import update
from pir.errors import IndexingError, UnsupportedError, located
from pir.ir import Value
from pir.ir.dtypes import BOOL, INT64
from pir.location import caller
from pir.numpy._arguments import axis_argument, castable, option
from pir.numpy._creation import asarray, astype, iota
from pir.tracing.tracer import (
    Tracer,
    apply,
    elements_of,
    lift,
    on_values,
    operand_of,
    value_of,
    wrap,
)

__all__ = ["take", "take_along_axis"]


def _fitted(mask: Value, x: Value, axis: int) -> Value:
    """Check that a mask has the shape of the axes of `x` that it covers, and return it."""
    covered = x.shape[axis : axis + mask.ndim]
    if not shapes.may_equal(mask.shape, covered):
        raise IndexingError(f"expected a mask of shape {list(covered)}, found {list(mask.shape)}")
    for a, size in enumerate(shapes.dims(mask), axis):
        mask = shapes.require(size == shapes.dim(x, a), mask, f"the mask does not fit axis {a}")
    return mask


def _entry(given: Any) -> Any:
    if isinstance(given, slice):
        return slice(*map(_entry, (given.start, given.stop, given.step)))
    if given is None or given is ... or type(given) is int:
        return given
    if isinstance(given, tuple | list | range):
        return value_of(list(given)) if given else iota(0).value
    if isinstance(given, str | float | complex):
        raise IndexingError(f"expected integers, masks, slices, None or ..., found {given!r}")
    return value_of(elements_of(given))


def _is_mask(entry: Any) -> bool:
    return isinstance(entry, Value) and entry.dtype == BOOL


class _Subscript(NamedTuple):
    """A subscript with index arrays in place of masks. A mask of rank 0 adds an axis to `array`."""

    array: Value
    key: tuple[Any, ...]
    new_axes: list[int]


def _subscript(x: Any, key: Any) -> _Subscript:
    array, entries = value_of(x), [*map(_entry, key if isinstance(key, tuple) else [key])]
    widths = [e.ndim if _is_mask(e) else int(e is not None and e is not ...) for e in entries]
    spare, axis = array.ndim - sum(widths), 0
    if spare < 0:
        raise IndexingError(f"expected at most {array.ndim} indices, found {sum(widths)}")
    plain: list[Any] = []
    new_axes = []
    for entry, width in zip(entries, widths, strict=True):
        if _is_mask(entry) and width == 0:
            array, entry, width = layout.expand_dims(array, axis), entry[None], 1
            new_axes.append(axis)
        plain += ordering.nonzero(_fitted(entry, array, axis)) if _is_mask(entry) else [entry]
        axis += spare if entry is ... else width
    return _Subscript(array, tuple(plain), new_axes)


@located
def getitem(x: Any, key: Any) -> Tracer:
    place = _subscript(x, key)
    return wrap(place.array[place.key])


def _as_select_mask(x: Tracer, key: Any, values: Any) -> Tracer | None:
    """If the update puts one scalar under a mask, that mask, broadcastable for a `where`."""
    mask = None if isinstance(key, tuple) else _entry(key)
    if mask is None or not _is_mask(mask) or lift(values).ndim > 0:
        return None
    return wrap(layout.expand_dims(_fitted(mask, x.value, 0), *range(mask.ndim, x.ndim)))


def _write(name: str, x: Any, key: Any, values: Any) -> Tracer:
    place = _subscript(x, key)
    changed = update(name, place.array, place.key, operand_of(values))
    return wrap(layout.squeeze(changed, *place.new_axes))


def _update_sequentially(function: Callable[..., Any], place: _Subscript, values: Any) -> Value:
    """Update one element at a time, so that a repeated index is applied each time."""
    x, size = wrap(place.array), wrap(place.array).size
    targets = wrap(iota(size).reshape(x.shape).value[place.key])
    operands = on_values(lambda v: shapes.broadcast_to(v, shapes.dims(targets.value)), values)
    targets, operands = targets.ravel(), operands.ravel()

    def step(i: Value, flat: Value) -> list[Value]:
        at = targets.value[i]
        new = function(wrap(flat[at]), wrap(operands.value[i], lift(values).weak))
        return [update("index_set", flat, at, new.value)]

    (flat,) = repeat(x.value.builder, shapes.dim(targets.value, 0), [x.ravel().value], step)
    return shapes.reshape(flat, shapes.dims(x.value))


@located
def update_at(x: Any, key: Any, values: Any, function: Callable[..., Any] | str) -> Any:
    """Replace `x[key]` by `function(x[key], values)`. A string names one of the IR's updates."""
    x, values = lift(x), elements_of(values)
    values = castable(values, x.dtype)
    if function == "index_subtract":
        values, function = -asarray(values, x.dtype), "index_add"
    if (mask := _as_select_mask(x, key, values)) is not None:
        if isinstance(function, str):
            new = asarray(values, x.dtype)
            return apply("where", mask, new if function == "index_set" else x + new, x)
        return apply("where", mask, astype(function(x, values), x.dtype), x)
    if isinstance(function, str):
        return _write(function, x, key, values)
    place = _subscript(x, key)
    if any(isinstance(entry, Value) and entry.ndim for entry in place.key):
        return wrap(layout.squeeze(_update_sequentially(function, place, values), *place.new_axes))
    return _write("index_set", x, key, function(getitem(x, key), values))


def _check_hints(
    mode: str | None = None, indices_are_sorted: bool = False, unique_indices: bool = False
) -> None:
    if mode not in (None, "promise_in_bounds"):
        raise UnsupportedError(f"mode={mode!r} is not offered: a bad index is an error", caller())


def _updater(function: Callable[..., Any] | str) -> Callable[..., Any]:
    def method(self: "At", values: Any, **hints: Any) -> Any:
        _check_hints(**hints)
        return self._update(self._array, self._key, values, function)

    return method


class At:
    """`x.at[index]` is a place in `x`. Its methods return a new array, and leave `x` alone.

    Of equal indices, the last one counts in `set`, and each one in the other methods.
    """

    _read, _update = staticmethod(getitem), staticmethod(update_at)

    def __init__(self, array: Any, key: Any = ...) -> None:
        self._array = array
        self._key = key

    def __getitem__(self, key: Any) -> "At":
        return type(self)(self._array, key)

    def get(self, **hints: Any) -> Any:
        _check_hints(**hints)
        return self._read(self._array, self._key)

    set = _updater("index_set")
    add = _updater("index_add")
    subtract = _updater("index_subtract")
    multiply = mul = _updater(partial(apply, "multiply"))
    divide = _updater(partial(apply, "divide"))
    power = _updater(partial(apply, "pow"))
    min = _updater(partial(apply, "minimum"))
    max = _updater(partial(apply, "maximum"))

    def apply(self, function: Callable[[Any], Any], **hints: Any) -> Any:
        """`function` must work element by element."""
        _check_hints(**hints)
        return self._update(self._array, self._key, 0, lambda old, _: lift(function(old)))


def flat_or_along(x: Any, axis: int | None) -> tuple[Tracer, int]:
    """An array and a normalised axis. If `axis` is None, the flattened array and axis 0."""
    x = lift(x)
    if axis is None or (x.ndim == 0 and axis in (0, -1)):
        return x.ravel(), 0
    return x, axis_argument(axis, x.ndim)


def take(x: Any, indices: Any, /, axis: int | None = None, *, mode: str = "raise") -> Any:
    x, axis = flat_or_along(x, axis)
    indices = lift(iota(0) if isinstance(indices, list) and not indices else indices)
    if option(mode, "mode", ["raise", "wrap", "clip"]) != "raise":
        size = x.shape[axis]
        indices = astype(indices, INT64)
        indices = indices % size if mode == "wrap" else indices.clip(0, size - 1)
    return x[layout.along(axis, astype(indices, INT64) if indices.dtype == BOOL else indices)]


def take_along_axis(x: Any, indices: Any, /, axis: int | None = -1) -> Tracer:
    x, axis = flat_or_along(x, axis)
    return on_values(partial(ordering.take_along_axis, axis=axis), x, indices)
