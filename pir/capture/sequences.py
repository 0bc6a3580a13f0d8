"""The sequences that a `for` can iterate over with a traced counter."""

import itertools
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from pir.capture.lists import Indexable, TracedList
from pir.errors import TypeMismatchError
from pir.ir.dtypes import INT64
from pir.location import caller
from pir.numpy._operators import as_number, raise_if, to_int
from pir.state.holders import Items
from pir.state.journal import journal
from pir.tracing.tracer import MAX_COUNT, Tracer, apply

_MAX_UNPACKED = 32
"""A list of more numbers than this is looped over as a table."""


class Indexed:
    """A sequence as a length (None if it is endless) and a function from index to element."""

    def __init__(self, length: Any, at: Callable[[Any], Any], now: Any = None) -> None:
        self.length = length
        self.at = at
        self.now: Callable[[], Any] | None = now
        """Returns the current length, for a sequence that the loop could resize."""

    def __iter__(self) -> Iterator[Any]:
        return map(self.at, itertools.count() if self.length is None else range(self.length))

    def __reversed__(self) -> "Indexed":
        last = self.length - 1
        return Indexed(
            self.length, lambda n: self.at(_unchecked(operator.sub, last, n, _bound(last)))
        )

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) and index == slice(None, None, -1):
            return self.__reversed__()
        return list(self)[index]


def _bound(x: Any) -> Any:
    return x.bound if isinstance(x, Tracer) else abs(x)


def _unchecked(function: Callable[[Any, Any], Any], a: Any, b: Any, bound: float) -> Any:
    """Integer arithmetic with no overflow check, for a result known to be within `bound`."""
    if not isinstance(a, Tracer) and not isinstance(b, Tracer):
        return function(a, b)
    name = {operator.add: "add", operator.sub: "subtract", operator.mul: "multiply"}[function]
    return as_number(apply(name, a, b), INT64, bound)


def _integer(x: Any) -> Any:
    if not isinstance(x, Tracer):
        return operator.index(x)
    if x.ndim or x.dtype.kind in "fc":
        raise TypeMismatchError(f"expected an integer in `range`, found {x!r}; use int()", caller())
    return to_int(x) if not x.weak or x.dtype != INT64 else x


def traced_range(*bounds: Any) -> range | Indexed:
    """`range`, whose bounds may be traced."""
    if not any(isinstance(x, Tracer) for x in bounds):
        return range(*bounds)
    range(*[1] * len(bounds))  # for Python's own error at a wrong number of arguments
    start, stop, step = map(_integer, (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3])
    bound = min(max(_bound(start), _bound(stop)), MAX_COUNT)
    if isinstance(step, Tracer):
        raise_if(step == 0, ValueError, "range() arg 3 must not be zero")
    elif step == 0:
        raise ValueError("range() arg 3 must not be zero")
    if type(step) is int and abs(step) == 1:
        length = apply("subtract", *(stop, start)[::step])
    else:
        length = apply("negative", apply("floor_divide", apply("subtract", start, stop), step))
    length = as_number(apply("maximum", length, 0), INT64, min(2 * bound, MAX_COUNT))
    return _steps(length, start, step, bound)


def _steps(length: Any, start: Any, step: Any, bound: float) -> Indexed:
    def at(n: Any) -> Any:
        n = n if type(step) is int and step == 1 else _unchecked(operator.mul, n, step, bound)
        if type(start) is int and start == 0:
            return as_number(n, INT64, bound) if isinstance(n, Tracer) else n
        return _unchecked(operator.add, start, n, bound)

    return Indexed(length, at)


def indexed(items: Any) -> Indexed | None:
    if isinstance(items, Indexed):
        return items
    if isinstance(items, range):
        return _steps(len(items), items.start, items.step, max(abs(items.start), abs(items.stop)))
    if isinstance(items, Tracer) and items.ndim:
        return Indexed(items.shape[0], items.__getitem__)
    if isinstance(items, TracedList):
        return Indexed(items.length(), items.__getitem__, items.length)
    items = journal().whole(Items(items)).target if type(items) is list else items
    is_table = type(items) in (list, tuple) and len(items) > _MAX_UNPACKED
    if is_table and set(map(type, items)) in ({int}, {float}, {complex}):
        return Indexed(len(items), Indexable(items).__getitem__)
    return None


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if (sequence := indexed(iterable)) is None:
        return None
    return Indexed(sequence.length, lambda n: (start + n, sequence.at(n)), sequence.now)


def _shorter(a: Any, b: Any) -> Any:
    if isinstance(a, Tracer) or isinstance(b, Tracer):
        return as_number(apply("minimum", a, b), INT64, MAX_COUNT)
    return min(a, b)


def _zip(*each: Any, strict: bool = False) -> Any:
    sequences = [sequence for items in each if (sequence := indexed(items)) is not None]
    lengths = [x.length for x in sequences if x.length is not None]
    if not lengths or len(lengths if strict else sequences) < len(each):
        return None
    for length in lengths[1:] if strict else ():
        if isinstance(differs := length != lengths[0], Tracer):
            raise_if(differs, ValueError, "zip() has arguments of different lengths")
        elif differs:
            return None

    def now() -> Any:
        present = (x.now() if x.now else x.length for x in sequences if x.length is not None)
        return reduce(_shorter, present)

    may_change = any(x.now for x in sequences)
    return Indexed(now(), lambda n: tuple(x.at(n) for x in sequences), now if may_change else None)


def _reversed(items: Any) -> Any:
    sequence = indexed(items)
    return sequence and sequence.__reversed__()


def _count(start: Any = 0, step: Any = 1) -> Any:
    if type(start) is type(step) is int:
        return _steps(None, start, step, MAX_COUNT)
    return None


def _product(*each: Any, repeat: int = 1) -> Any:
    if not each or repeat < 1 or not all(isinstance(x, range) and x for x in each):
        return None
    sequences: list[Any] = [indexed(x) for x in each * repeat]

    def at(n: Any) -> tuple[Any, ...]:
        made = []
        for sequence in reversed(sequences):
            n, place = divmod(n, sequence.length)
            made.append(sequence.at(place))
        return tuple(reversed(made))

    return Indexed(reduce(operator.mul, (x.length for x in sequences)), at)


def _ndindex(*shape: Any) -> Any:
    return _product(*map(range, shape[0] if shape and isinstance(shape[0], tuple) else shape))


def _ndenumerate(array: Any) -> Any:
    if not isinstance(array, Tracer) or not isinstance(places := _ndindex(array.shape), Indexed):
        return None
    return Indexed(places.length, lambda n: (place := places.at(n), array[place]))


ADAPTERS: dict[Any, Callable[..., Any]] = {
    enumerate: _enumerate,
    zip: _zip,
    reversed: _reversed,
    itertools.count: _count,
    itertools.product: _product,
    np.ndindex: _ndindex,
    np.ndenumerate: _ndenumerate,
}
"""The replacements for these functions where a `for` iterates directly over the result.

One that does not apply gives None.
"""
