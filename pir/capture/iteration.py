"""Iteration over anything, and unpacking. What is read from a container is logged."""

import gc
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from itertools import count, islice, repeat
from types import GeneratorType, MappingProxyType
from typing import Any

from pir.capture.choices import split
from pir.capture.classes import overload
from pir.capture.exceptions import awaiting
from pir.capture.exposure import check_iterator
from pir.capture.functions import call
from pir.capture.lists import TracedList
from pir.capture.sequences import Indexed
from pir.capture.strings import check_text
from pir.capture.unwinding import fail_if
from pir.capture.variables import (
    Choice,
    load,
    may_be_unset,
    peek,
    refuse,
    require_type,
)
from pir.capture.verdicts import judged
from pir.state.holders import (
    ATOMS,
    CONTAINERS,
    contents_of,
)
from pir.state.journal import journal
from pir.tracing.tracer import Tracer

IS_PAST_BREAK = ContextVar("past_break", default=False)
"""Whether a loop is asking for an item that it needs only if it has not ended."""
_VIEWS: tuple[Any, ...] = (type({}.keys()), type({}.values()), type({}.items()))


def contents(x: Any) -> Any:
    """Read all of a container. Returns a built-in one with what traced code has left in it."""
    holder = journal().whole(contents_of(x))
    if isinstance(x, dict) and any(map(may_be_unset, holder.values())):
        refuse("which keys this dict has depends on the data; give it the same keys throughout")
    return holder.target if type(holder.target) in CONTAINERS else holder.copy().target


def iterate(x: Any) -> Iterator[Any]:
    """`iter(x)`."""
    if type(x := load(x)) in ATOMS:
        check_text(x)
        return iter(x)  # type: ignore[no-any-return]
    if isinstance(x, Tracer):
        judged(len, x)
        return iter(x)
    if isinstance(x, TracedList | Indexed):
        return iter(x)
    if type(x) is Choice:
        items = split(x, lambda each: tuple(iterate(each)))
        if type(items) is Choice:
            refuse("how many items this has depends on the data")
        return iterate(items)
    require_type(x)
    if method := overload(x, "__iter__"):
        return _stepped(load(method()))
    if type(x) is MappingProxyType:  # its own iterator would come from outside the trace
        (mapping,) = gc.get_referents(x)
        journal().note(mapping, journal().note(x))
        return iterate(mapping)
    if isinstance(x, CONTAINERS):
        return map(peek, contents(x))
    if isinstance(x, tuple | frozenset) or (isinstance(x, _VIEWS) and not journal().is_outside(x)):
        return map(peek, x)
    if (item := overload(x, "__getitem__")) and not hasattr(type(x), "__iter__"):
        return _until(IndexError, (partial(item, i) for i in count()))
    return _stepped(
        x
        if hasattr(type(x), "__next__")
        else load(call(x.__iter__) if hasattr(x, "__iter__") else iter(x))
    )


def _stepped(iterator: Any) -> Iterator[Any]:
    require_type(iterator)
    is_plain = not (overload(iterator, "__next__") or journal().is_outside(iterator))
    if is_plain:
        check_iterator(iterator)

    def step() -> Any:
        if IS_PAST_BREAK.get():
            why = "a loop over this iterator ends by a condition that is traced"
            journal().unknown[id(iterator)] = f"{why}, so it cannot be used again"
            if not is_plain or isinstance(iterator, GeneratorType):
                refuse(f"{why}, so it cannot be a generator; loop over a range or an array")
        if not is_plain:
            return call(next, iterator)
        with awaiting() if isinstance(iterator, GeneratorType) else nullcontext():
            return next(iterator)

    return _until(StopIteration, repeat(step))


def delegated(x: Any) -> Any:
    """What to `yield from`. A generator stays itself, so that it receives what is sent."""
    return x if isinstance(x, GeneratorType) and journal().is_local(x) else iterate(x)


def _until(end: type[Exception], steps: Iterator[Callable[[], Any]]) -> Iterator[Any]:
    for step in steps:
        try:
            with awaiting(end) if end is IndexError else nullcontext():
                item = step()
        except end:
            return
        require_type(item)
        yield peek(item)


def unpacked(x: Any, shape: Any) -> Any:
    """What to assign to a target such as `a, (b, *c)`."""
    if type(shape) is not tuple:
        return x
    if isinstance(x := load(x), Tracer) and x.type.shape[:1] == (-1,) and ... not in shape:
        fail_if(x.shape[0] != len(shape), ValueError, f"expected {len(shape)} values to unpack")
        x = tuple(x[i] for i in range(len(shape)))
    if not any(type(part) is tuple for part in shape):
        return iterate(x)
    parts = list(islice(iterate(x), None if ... in shape else len(shape) + 1))
    star = shape.index(...) if ... in shape else len(shape)
    shapes = [*shape[:star], *[None] * (len(parts) - len(shape) + 1), *shape[star + 1 :]]
    return [*map(unpacked, parts, shapes), *parts[len(shapes) :]]


def each_unpacked(x: Any, shape: Any) -> Iterator[Any]:
    return map(partial(unpacked, shape=shape), iterate(x))
