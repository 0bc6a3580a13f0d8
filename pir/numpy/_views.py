"""NumPy's views and in-place writes. A view is a base array and a map of positions in it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pir.dialects.tensor import layout, shapes
from pir.dialects.tensor.indexing import update
from pir.errors import DomainError, ShapeError, TypeMismatchError, located
from pir.ir import Value
from pir.ir.dtypes import INT64
from pir.location import caller
from pir.numpy._creation import asarray, iota, zeros
from pir.numpy._indexing import At, getitem
from pir.numpy._operators import is_row_major, operate
from pir.tracing.tracer import (
    DynamicList,
    Tracer,
    active_trace,
    apply,
    lift,
    size_of,
    value_of,
    wrap,
)

_NOWHERE = 2**62
"""An index that is out of range in any array."""


class View:
    """A view by any function that rearranges the base. A write costs a pass over the base."""

    is_writable = True
    is_row_major = False
    is_contiguous = False
    """Whether its elements are certain to be contiguous in memory."""

    def __init__(self, base: Tracer, function: Callable[[Tracer], Any]) -> None:
        self.base = base
        self.function = function
        self._last: tuple[Value, Value] | None = None

    def read(self) -> Value:
        whole = self.base.value
        if self._last is None or self._last[0] is not whole:
            self._last = whole, value_of(self.function(wrap(whole)))
        return self._last[1]

    def write(self, new: Value) -> None:
        base = self.base.value
        numbers = shapes.reshape(iota(self.base.size).value, shapes.dims(base))
        flat = update("index_set", shapes.ravel(base), value_of(self.function(wrap(numbers))), new)
        replace(self.base, shapes.reshape(flat, shapes.dims(base)))

    def locate(self, indices: Sequence[Any]) -> Sequence[Any] | None:
        """The indices in the base of one element, or None if they are costly to find."""
        return None


class ReadOnly(View):
    is_writable = False


class Reshaped(View):
    def __init__(self, base: Tracer, function: Callable[[Tracer], Any]) -> None:
        super().__init__(base, function)
        self.is_row_major, self.is_contiguous = is_row_major(base), is_contiguous(base)

    def write(self, new: Value) -> None:
        replace(self.base, shapes.reshape(new, shapes.dims(self.base.value)))


class Permuted(View):
    def __init__(self, base: Tracer, function: Callable[[Tracer], Any]) -> None:
        super().__init__(base, function)
        probe = wrap(shapes.broadcast_to(value_of(0), range(base.ndim)))
        self._inverse: list[int] = np.argsort(function(probe).shape).tolist()

    def write(self, new: Value) -> None:
        replace(self.base, layout.permute_dims(new, self._inverse))

    def locate(self, indices: Sequence[Any]) -> Sequence[Any]:
        return [indices[axis] for axis in self._inverse]


class Gathered(View):
    """`base[positions]`, where the base models memory that several arguments share."""

    def __init__(self, base: Tracer, positions: Tracer) -> None:
        super().__init__(base, partial(getitem, key=positions))
        self._positions = positions

    def locate(self, indices: Sequence[Any]) -> Sequence[Any]:
        return [self._positions[tuple(indices)]]


class Window(View):
    """`base[key]`, for a key of integers and slices."""

    def __init__(self, base: Tracer, key: tuple[Any, ...], subscript: Any) -> None:
        super().__init__(base, partial(getitem, key=key))
        self.key = key
        self.subscript = subscript
        """The key object as it was given, by which `assign` recognises `x[key] += ...`."""
        rest = [entry for entry in key if not _is_integer(entry)]
        is_unstrided = all(type(e) is not slice or e.step is None for e in rest)
        is_block = is_unstrided and len(rest) < 2 and (not rest or type(key[-1]) is slice)
        self.is_row_major, self.is_contiguous = is_row_major(base), is_contiguous(base) and is_block

    def write(self, new: Value) -> None:
        assign(self.base, self.key, wrap(new))

    def locate(self, indices: Sequence[Any]) -> Sequence[Any] | None:
        if any(
            e is None or e is ... or (type(e) is slice and e.step is not None) for e in self.key
        ):
            return None
        rest, pairs = iter(indices), zip(self.key, self.base.shape, strict=False)
        inner = [_within(e, n, next(rest)) if type(e) is slice else e for e, n in pairs]
        return [*inner, *rest]


def _within(window: slice, size: Any, index: Any) -> Any:
    """`range(size)[window][index]`."""
    if window.start is None and window.stop is None:
        return index
    size, index = (asarray(x, INT64) for x in (size, index))

    def clamped(bound: Any) -> Any:
        bound = asarray(bound, INT64)
        return apply("where", bound < 0, bound + size, bound).clip(0, size)

    start = clamped(0 if window.start is None else window.start)
    stop = clamped(size if window.stop is None else window.stop)
    place = index + apply("where", index < 0, stop, start)
    return apply("where", (start <= place) & (place < stop), place, _NOWHERE)


def is_contiguous(x: Tracer) -> bool:
    return bool(x.ndim < 2 or x.cell.is_row_major if x.view is None else x.view.is_contiguous)


def viewed(view: View) -> Tracer:
    x = wrap(view.read())
    x.cell, x.view = view.base.cell, view
    return x


def overlaid(arrays: Sequence[Tracer], places: Sequence[tuple[int, Sequence[int]]]) -> list[Tracer]:
    """Make arrays views of one buffer. Each place is an offset and strides, in elements."""
    positions, size = [], 0
    for x, (offset, strides) in zip(arrays, places, strict=True):
        at = asarray(offset)
        for n, stride in zip(x.shape, strides, strict=True):
            at = at[..., None] + iota(n) * stride
            offset += max((n - 1) * stride, 0)
        positions.append(at)
        size = max(size, offset + 1)
    memory = zeros(size, arrays[0].dtype)
    for x, at in zip(arrays, positions, strict=True):
        memory = memory.at[at].set(x)
    return [viewed(Gathered(memory, at)) for at in positions]


def _is_integer(entry: Any) -> bool:
    if isinstance(entry, Tracer):
        return not entry.ndim and entry.dtype.kind in "iu"
    return isinstance(entry, int | np.integer) and not isinstance(entry, bool)


def _entries(key: Any) -> tuple[Any, ...]:
    """A subscript as a tuple, with a copy of each array in it, safe from later writes."""

    def now(x: Any) -> Any:
        if type(x) is slice:
            return slice(now(x.start), now(x.stop), now(x.step))
        return (
            lift(x) if isinstance(x, DynamicList) or (isinstance(x, Tracer) and x.is_array) else x
        )

    return tuple(map(now, key if isinstance(key, tuple) else [key]))


def _innermost(x: Tracer, key: Sequence[Any]) -> tuple[Tracer, tuple[Any, ...]]:
    """Resolve the index of a single element through as many views as can locate it."""
    is_element = len(key) == x.ndim and all(map(_is_integer, key))
    while is_element and x.view is not None and (inner := x.view.locate(key)) is not None:
        x, key = x.view.base, inner
    return x, tuple(key)


def subscript(x: Tracer, given: Any) -> Any:
    x, key = _innermost(x, _entries(given))
    is_basic = all(e is None or e is ... or type(e) is slice or _is_integer(e) for e in key)
    if x.is_array and is_basic and not (len(key) == x.ndim and all(map(_is_integer, key))):
        return viewed(Window(x, key, given))
    return getitem(x, key[0] if len(key) == 1 else key)


def replace(x: Tracer, new: Value) -> None:
    """Overwrite all of an array with a value of the same shape and dtype."""
    if x.view is None:
        active_trace().write(x.cell, shapes.narrow(new, x.type))
    elif x.view.is_writable:
        x.view.write(new)
    else:
        raise DomainError("assignment destination is read-only", caller())


@located
def assign(x: Tracer, given: Any, values: Any) -> None:
    """`x[given] = values`."""
    if not x.is_array:
        raise TypeMismatchError("a scalar does not support item assignment")
    view = values.view if isinstance(values, Tracer) else None
    if isinstance(view, Window) and view.base is x and view.subscript is given:
        return  # the end of `x[given] += ...`, which wrote through this view
    x, key = _innermost(x, _entries(given))
    if all(e is ... or (type(e) is slice and e.start is e.stop is e.step is None) for e in key):
        replace(x, _filled(x[key], asarray(values, x.dtype)))
    else:
        replace(x, value_of(At(x, key[0] if len(key) == 1 else key).set(values)))


def _filled(x: Tracer, values: Tracer) -> Value:
    new = layout.squeeze(values.value, *range(values.ndim - x.ndim))
    return shapes.broadcast_to(new, shapes.dims(x.value))


@located
def store(out: Any, result: Any) -> Tracer:
    """Write a result into `out`, with the checks of NumPy's `out=`."""
    if not isinstance(out, Tracer) or not out.is_array:
        raise TypeMismatchError(
            "a traced value cannot be written into a NumPy array in code that is not captured; "
            "write `a = a + x` for `a += x`"
        )
    result = lift(result)
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeMismatchError(
            f"cannot write a result of {result.dtype} into an array of {out.dtype}"
        )
    if result.ndim > out.ndim:
        found = list(map(size_of, result.type.shape))
        raise ShapeError(f"cannot write a result of shape {found} into {out.type}")
    replace(out, _filled(out, asarray(result, out.dtype)))
    return out


def in_place(name: str, x: Tracer, other: Any) -> Any:
    result = operate(name, x, other)
    return store(x, result) if x.is_array and result is not NotImplemented else result
