"""`if`, `and`, `or` and conditional expressions. Both sides of a traced condition are traced."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from pir.capture import regions, templates
from pir.capture.classes import overload
from pir.capture.exceptions import may_wait, record_raise
from pir.capture.functions import call
from pir.capture.lists import TracedList, convert
from pir.capture.regions import OuterState, RegionTrace, value_at
from pir.capture.templates import Template, conflict_in, describe
from pir.capture.variables import Conflict, Deferred, Maybe, load, refuse
from pir.errors import DomainError
from pir.ir.dtypes import BOOL
from pir.location import caller
from pir.numpy._operators import as_number
from pir.scopes import setting
from pir.state.holders import ATOMS, Place
from pir.state.journal import journal
from pir.tracing.static_values import require_static, static_value
from pir.tracing.tracer import Tracer, active_trace

Thunk = Callable[[], Any]

_OPEN_BRANCHES: ContextVar[tuple[Any, ...]] = ContextVar("open", default=())
"""The code objects of the enclosing traced branches, which reveal recursion."""
_MAX_RECURSION = 24


def truth(x: Any) -> bool | Tracer:
    if type(x) in ATOMS:
        return bool(x)
    if type(x) is Maybe:
        return both(x.is_present, lambda: truth(load(x.value)))  # type: ignore[no-any-return]
    if isinstance(x := load(x), TracedList):
        return x.length() > 0
    if not isinstance(x, Tracer):
        return _truth_of_object(x)  # type: ignore[no-any-return]
    if x.weak and x.dtype == BOOL:
        return x
    if x.type.is_static and x.size != 1:
        raise DomainError(
            f"the truth of an array of {x.size} elements is ambiguous; use .any() or .all()",
            caller(),
        )
    return as_number(x.reshape(()) if x.ndim else x, BOOL)


def _truth_of_object(x: Any) -> Any:
    if method := overload(x, "__bool__"):
        return truth(method())
    if not hasattr(type(x), "__bool__") and type(x) is not Deferred:
        return truth(call(len, x)) if hasattr(type(x), "__len__") else True
    return call(bool if type(x) is Deferred else type(x).__bool__, x)


def negation(x: bool | Tracer) -> bool | Tracer:
    return as_number(~active_trace().wrap(x.value), BOOL) if isinstance(x, Tracer) else not x


def choose(
    condition: bool | Tracer, then: Thunk, otherwise: Thunk, dead: Sequence[str] = ()
) -> Any:
    if not isinstance(condition, Tracer):
        return then() if condition else otherwise()
    depth = _OPEN_BRANCHES.get().count(then.__code__)
    if depth > _MAX_RECURSION:
        refuse("the depth of this recursion depends on the data; write it as a loop")
    with setting(_OPEN_BRANCHES, (*_OPEN_BRANCHES.get(), then.__code__)):
        if depth and (value := static_value(condition)) is not None:
            return then() if value else otherwise()
        return branch(condition, then, otherwise, dead)


def static_condition(condition: bool | Tracer, why: str) -> bool:
    """Decide a condition while tracing, in a function whose blocks could not be outlined."""
    if not isinstance(condition, Tracer):
        return condition
    remedy = f"it cannot be captured, since the function {why}; move it into a function of its own"
    return bool(require_static(condition, "this condition", remedy))


def both(first: Any, second: Thunk) -> Any:
    return choose(truth(first), second, lambda: first)


def either(first: Any, second: Thunk) -> Any:
    return choose(negation(truth(first)), second, lambda: first)


class _Side:
    def __init__(self, outer: OuterState, block: Thunk) -> None:
        self.region, self.raises = RegionTrace(outer), False
        with self.region.running():
            try:
                self.result = block()
            except Exception as error:
                if not may_wait(error):
                    raise
                record_raise(error)
                self.raises = True
            else:
                self.places, self.lists = outer.changes()

    def describe(self, places: Sequence[Place]) -> list[Template]:
        with self.region.running():
            return [describe(self.result), *(describe(value_at(place)) for place in places)]


def branch(
    condition: Tracer,
    then: Thunk,
    otherwise: Thunk,
    dead: Sequence[str] = (),
    blocks: Sequence[Any] = (),
) -> Any:
    """Record both sides, and merge the values of every place that either side changes.

    `blocks` is given when `then` runs some trips of a loop. Its types then win in a conflict.
    """
    try:
        sides = _trace_sides(then, otherwise, dead, blocks)
        joined = None if sides[-1].raises else _Join(sides, prefers_first=bool(blocks))
        value = static_value(condition) if joined and joined.has_conflicts else None
    except Exception:
        # If the condition is static, the error may come from the side that is not taken.
        if journal().failure or (value := static_value(condition)) is None:
            raise
    if value is not None:
        return then() if value else otherwise()
    if joined:
        return joined.record(condition)
    bodies: list[Any] = [sides[-1].region.finish([]), list]
    active_trace().builder.branch(condition.value, *bodies[:: 1 if len(sides) == 1 else -1])
    return otherwise() if len(sides) == 1 else then()  # only that side continues


def _trace_sides(
    then: Thunk, otherwise: Thunk, dead: Sequence[str], blocks: Sequence[Any]
) -> list[_Side]:
    """Trace both sides, or stop after the first that always raises."""
    while True:
        outer, sides = OuterState([then, otherwise, *blocks], dead), []
        for block in (then, otherwise):
            sides.append(_Side(outer, block))
            if sides[-1].raises:
                return sides
        if not any(side.lists for side in sides):
            return sides
        for items, row in [*sides[0].lists, *sides[1].lists]:
            convert(items, row)


class _Join:
    """The merge of two sides. It has a template for their result, then one per changed place."""

    def __init__(self, sides: Sequence[_Side], prefers_first: bool) -> None:
        self._sides = sides
        self._places = list({x.identity: x for side in sides for x in side.places}.values())
        names = ["this expression", *map(str, self._places)]
        first, second = self._described = [side.describe(self._places) for side in sides]
        self._joined = list(map(templates.join, first, second, names))
        self.has_conflicts = any(map(conflict_in, self._joined))
        for i, template in enumerate(self._joined):
            if prefers_first and (conflict := conflict_in(template)) and not conflict_in(first[i]):
                conflict = Conflict(conflict.reason, conflict.error)
                second[i] = templates.as_option(templates.Opaque(conflict), conflict)
                self._joined[i] = templates.join(first[i], second[i], names[i])

    def record(self, condition: Tracer) -> Any:
        parts = [side.region for side in self._sides]
        slots = [regions.slots_of(self._joined, given) for given in self._described]
        links = []
        for region, filled in zip(parts, slots, strict=True):
            with region.recording():
                links.append(regions.find_links(filled, region))
        aliases, outputs, changed = regions.merge_aliases({}, *links), [], []
        for region, filled, own in zip(parts, slots, links, strict=True):
            with region.running():
                outputs.append(regions.slots_to_ir(filled, aliases, own))
                changed += region.changed()
        cells = [c for c in dict.fromkeys(changed) if all(c not in x.invalidated for x in parts)]
        bodies = [
            region.finish([*map(region.read, cells), *values])
            for region, values in zip(parts, outputs, strict=True)
        ]
        results = active_trace().builder.branch(condition.value, *bodies)
        regions.commit(parts, cells, results[: len(cells)])
        result, *values = regions.slots_from_ir(self._joined, aliases, results[len(cells) :])
        regions.assign(self._places, values)
        return result
