"""NumPy's views and in-place writes. A view is a base array and a map of positions in it."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from pir.dialects.tensor import layout, shapes
from pir.dialects.tensor.complex import Pair, imag, real
from pir.dialects.tensor.indexing import update
from pir.errors import DomainError, NeedsPythonError, ShapeError, TypeMismatchError, located
from pir.ir import Value
from pir.ir.dtypes import INT64, is_complex
from pir.ir.types import Shape
from pir.location import caller
from pir.numpy._arguments import castable
from pir.numpy._creation import asarray, iota
from pir.numpy._indexing import At, getitem
from pir.numpy._layouts import layout_of
from pir.tracing import trees
from pir.tracing.layouts import Layout
from pir.tracing.memory import Placement, in_one_buffer
from pir.tracing.tracer import (
    DynamicList,
    Tracer,
    active_trace,
    apply,
    elements_of,
    is_dynamic,
    lift,
    on_values,
    size_of,
    value_of,
    wrap,
)

_NOWHERE = 2**62
"""An index that is out of range in any array."""


class View:
    """A view by any function that rearranges the base. A write costs a pass over the base."""

    def __init__(self, base: Tracer, function: Callable[[Tracer], Any]) -> None:
        self.base = base.alias()  # which keeps its shape, whatever is assigned to `base.shape`
        self.function = function
        self.owner = active_trace()
        self.layout: Layout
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
    def write(self, new: Value) -> None:
        raise DomainError("assignment destination is read-only", caller())


class Repeated(View):
    """A broadcast that NumPy lets one write to, with a warning."""

    def write(self, new: Value) -> None:
        raise NeedsPythonError("the elements of this array share memory; copy it first", caller())


class Reshaped(View):
    def write(self, new: Value) -> None:
        replace(self.base, shapes.reshape(new, shapes.dims(self.base.value)))


class Flat(Reshaped):
    """`base.flat`. It takes writes in any layout, and what is read from it is a copy."""


class Permuted(View):
    def __init__(self, base: Tracer, axes: Sequence[int]) -> None:
        super().__init__(base, lambda x: wrap(layout.permute_dims(x.value, axes)))
        self._inverse: list[int] = np.argsort(axes).tolist()

    def write(self, new: Value) -> None:
        replace(self.base, layout.permute_dims(new, self._inverse))

    def locate(self, indices: Sequence[Any]) -> Sequence[Any]:
        return [indices[axis] for axis in self._inverse]


class Part(View):
    """`base.real` or `base.imag`, of a complex array. `name` says which."""

    def __init__(self, base: Tracer, name: str) -> None:
        super().__init__(base, partial(apply, name))
        self._name = name

    def write(self, new: Value) -> None:
        z = self.base.value
        parts = Pair(new, imag(z)) if self._name == "real" else Pair(real(z), new)
        replace(self.base, parts.joined())


class Reinterpreted(View):
    """Complex numbers as pairs of floats along the last axis, or the other way round."""

    def __init__(self, base: Tracer) -> None:
        super().__init__(base, partial(on_values, _reinterpreted))

    def write(self, new: Value) -> None:
        replace(self.base, _reinterpreted(new))


def _reinterpreted(x: Value) -> Value:
    *rows, n = shapes.dims(x)
    if is_complex(x.dtype):
        return shapes.reshape(layout.stack(Pair.of(x).parts, -1), [*rows, 2 * n])
    x = shapes.require(n % 2 == 0, x, "expected an even number of floats to view as complex")
    return Pair(x[..., ::2], x[..., 1::2]).joined()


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

    def write(self, new: Value) -> None:
        assign(self.base, self.key, wrap(new))

    def locate(self, indices: Sequence[Any]) -> Sequence[Any] | None:
        if any(e is None or (type(e) is slice and isinstance(e.step, Tracer)) for e in self.key):
            return None
        rest = iter(indices)
        pairs = zip(_spelled_out(self.key, self.base.ndim), self.base.shape, strict=True)
        return [_within(e, n, next(rest)) if type(e) is slice else e for e, n in pairs]


def _within(window: slice, size: Any, index: Any) -> Any:
    """`range(size)[window][index]`."""
    step = max(-_NOWHERE, min(window.step or 1, _NOWHERE))
    if window.start is None and window.stop is None and step == 1:
        return index
    size, index = (asarray(x, INT64) for x in (size, index))

    least, most = (asarray(0, INT64), size) if step > 0 else (asarray(-1, INT64), size - 1)

    def clamped(bound: Any, default: Any) -> Any:
        if bound is None:
            return default
        bound = asarray(bound, INT64)
        return apply("where", bound < 0, bound + size, bound).clip(least, most)

    first, last = (least, most) if step > 0 else (most, least)
    start, stop = clamped(window.start, first), clamped(window.stop, last)
    length = stop - start if step == 1 else -((start - stop) // step)
    index = apply("where", index < 0, index + length, index)
    return apply("where", (index >= 0) & (index < length), start + index * step, _NOWHERE)


def viewed(view: View, placed: Callable[[Shape], Layout]) -> Tracer:
    """The array that a view shows. `placed` gives its layout, from its shape."""
    x = wrap(view.read())
    x.cell, x.mapping, view.layout = view.base.cell, view, placed(x.type.shape)
    return x


def overlaid(arrays: Sequence[Tracer], places: Sequence[tuple[int, Sequence[int]]]) -> list[Tracer]:
    """Make arrays views of one buffer. Each place is an offset and strides, in elements."""
    buffer, positions = in_one_buffer(
        [x.value for x in arrays], [Placement(*place) for place in places]
    )
    memory, pairs = wrap(buffer), zip(arrays, positions, strict=True)
    return [viewed(Gathered(memory, wrap(at)), x.layout.with_unit_axes) for x, at in pairs]


def maybe_shared(result: Any, *sources: Any) -> Any:
    """Mark the arrays in a result that may or may not be views of some others."""
    for x in trees.flatten(result)[0]:
        if isinstance(x, Tracer) and x.is_array:
            x.cell.is_row_major = False
            active_trace().mark_overlap(x.cell, [s.cell for s in sources if isinstance(s, Tracer)])
    return result


def cycled(values: Any, positions: Tracer) -> Tracer:
    """The elements of `values` at these positions, starting over as often as it takes."""
    flat = wrap(shapes.ravel(value_of(elements_of(values))))
    return getitem(flat, positions % flat.size)


def _is_integer(entry: Any) -> bool:
    if isinstance(entry, Tracer):
        return not entry.ndim and entry.dtype.kind in "iu"
    return isinstance(entry, int | np.integer) and not isinstance(entry, bool)


def frozen(x: Any) -> Any:
    """A subscript or an argument as it is now, safe from later changes."""
    if type(x) is slice:
        return slice(frozen(x.start), frozen(x.stop), frozen(x.step))
    if type(x) in (tuple, list) and not is_dynamic(x):
        return type(x)(map(frozen, x))
    if isinstance(x, np.integer):
        return int(x)
    x = elements_of(x)
    return lift(x) if isinstance(x, DynamicList) or (isinstance(x, Tracer) and x.is_array) else x


def _entries(key: Any) -> tuple[Any, ...]:
    return tuple(map(frozen, key if isinstance(key, tuple) else [key]))


def _is_basic(entry: Any) -> bool:
    return entry is None or entry is ... or type(entry) is slice or _is_integer(entry)


def _spelled_out(key: tuple[Any, ...], rank: int) -> list[Any]:
    """A basic subscript with an entry for every axis."""
    rest = [slice(None)] * (rank - sum(e is not None and e is not ... for e in key))
    at = next((i for i, entry in enumerate(key) if entry is ...), len(key))
    return [*key[:at], *rest, *key[at + 1 :]]


def _innermost(x: Tracer, key: Sequence[Any]) -> tuple[Tracer, tuple[Any, ...]]:
    """Resolve the index of a single element through as many views as can locate it."""
    is_element = len(key) == x.ndim and all(map(_is_integer, key))
    while is_element and x.mapping is not None and (inner := x.mapping.locate(key)) is not None:
        x, key = x.mapping.base, inner
    return x, tuple(key)


def subscript(x: Tracer, given: Any) -> Any:
    x, key = _innermost(x, _entries(given))
    entries = given if isinstance(given, tuple) else [given]
    is_element = len(key) == x.ndim and all(map(_is_integer, key))
    if x.is_array and all(map(_is_basic, key)) and not (is_element or isinstance(x.mapping, Flat)):
        window = partial(x.layout.sliced, key=_spelled_out(key, x.ndim))
        view = viewed(Window(x, key, given), window)
        # As NumPy has it, an index that is an array makes a copy, even if its rank is 0.
        return copy(view) if any(map(_is_array, entries)) else view
    made = lift(getitem(x, key[0] if len(key) == 1 else key))
    if made.ndim > 1 and not any(map(_is_basic, key[: sum(not _is_basic(e) for e in key)])):
        arrays = (elements_of(e) for e in (x, *entries) if not _is_basic(e))
        made.cell.is_row_major = all(layout_of(e).is_ordered for e in arrays)
    return made


def _is_array(x: Any) -> bool:
    return x.is_array if isinstance(x, Tracer) else isinstance(x, np.ndarray)


def replace(x: Tracer, new: Value) -> None:
    """Overwrite all of an array with a value of the same shape and dtype."""
    if x.mapping is None:
        active_trace().write(x.cell, shapes.narrow(new, x.type))
    else:
        x.mapping.write(new)


@located
def assign(x: Tracer, given: Any, values: Any) -> None:
    """`x[given] = values`."""
    if not x.is_array:
        raise TypeMismatchError("a scalar does not support item assignment")
    view = values.mapping if isinstance(values, Tracer) else None
    is_own = (
        isinstance(view, Window) and view.base.cell is x.cell and view.base.mapping is x.mapping
    )
    if view and is_own and view.subscript is given:
        return  # the end of `x[given] += ...`, which wrote through this view
    (x, key), values = _innermost(x, _entries(given)), castable(elements_of(values), x.dtype)
    if isinstance(x.mapping, Flat) and (values := asarray(values, x.dtype)).ndim:
        targets = getitem(x, key)
        values = cycled(values, iota(targets.size).reshape(targets.shape))
    if all(e is ... or (type(e) is slice and e.start is e.stop is e.step is None) for e in key):
        replace(x, _filled(x[key], asarray(values, x.dtype)))
    else:
        replace(x, value_of(At(x, key[0] if len(key) == 1 else key).set(values)))


def _filled(x: Tracer, values: Tracer) -> Value:
    new = layout.squeeze(values.value, *range(values.ndim - x.ndim))
    return shapes.broadcast_to(new, shapes.dims(x.value))


@located
def store(out: Any, result: Any, where: Any = True, casting: Any = "same_kind") -> Tracer:
    """Write a result into `out`, with the checks of NumPy's `out=`."""
    if not isinstance(out, Tracer) or not out.is_array:
        raise TypeMismatchError(
            "a traced value cannot be written into a NumPy array in code that is not captured; "
            "write `a = a + x` for `a += x`"
        )
    result = lift(result)
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeMismatchError(
            f"cannot write a result of {result.dtype} into an array of {out.dtype}"
        )
    if result.ndim > out.ndim:
        found = list(map(size_of, result.type.shape))
        raise ShapeError(f"cannot write a result of shape {found} into {out.type}")
    new = asarray(castable(result, out.dtype), out.dtype)
    replace(out, _filled(out, new if where is True else apply("where", where, new, out)))
    return out
