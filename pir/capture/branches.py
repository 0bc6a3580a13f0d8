"""`if`, and the expressions that choose. Both sides of a traced condition are traced."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from pir.capture import forms, regions
from pir.capture.forms import Form, describe
from pir.capture.lists import TracedList
from pir.capture.regions import Place, Region, Surroundings
from pir.capture.reports import is_the_programs, record_raise
from pir.capture.values import Lost, refuse
from pir.errors import DomainError
from pir.ir.types import BOOL
from pir.location import caller
from pir.numpy._numbers import number
from pir.scopes import setting
from pir.tracing.knowledge import demand, known
from pir.tracing.tracer import Tracer, active_trace

Block = Callable[[], Any]

_OPEN: ContextVar[tuple[Any, ...]] = ContextVar("open", default=())
"""The code of the traced branches that are around the running one."""
_DEEPEST_RECURSION = 24


def truth(x: Any) -> bool | Tracer:
    if isinstance(x, TracedList):
        return x.length() > 0
    if not isinstance(x, Tracer):
        return bool(x)
    if x.weak and x.dtype == BOOL:
        return x
    if x.type.is_static and x.size != 1:
        raise DomainError(
            f"the truth of an array of {x.size} elements is ambiguous; use .any() or .all()",
            caller(),
        )
    return number(x.reshape(()) if x.ndim else x, BOOL)


def negation(x: bool | Tracer) -> bool | Tracer:
    return number(~active_trace().wrap(x.value), BOOL) if isinstance(x, Tracer) else not x


def choose(
    condition: bool | Tracer, then: Block, otherwise: Block, dead: Sequence[str] = ()
) -> Any:
    if not isinstance(condition, Tracer):
        return then() if condition else otherwise()
    depth = _OPEN.get().count(then.__code__)
    if depth > _DEEPEST_RECURSION:
        refuse("the depth of this recursion depends on the data; write it as a loop")
    with setting(_OPEN, (*_OPEN.get(), then.__code__)):
        if depth and (value := known(condition)) is not None:
            return then() if value else otherwise()
        return branch(condition, then, otherwise, dead)


def decided(condition: bool | Tracer, why: str) -> bool:
    """A condition in a function whose blocks are left to Python."""
    if not isinstance(condition, Tracer):
        return condition
    remedy = f"it cannot be captured, since the function {why}; move it into a function of its own"
    return bool(demand(condition, "this condition", remedy))


def both(first: Any, second: Block) -> Any:
    return choose(truth(first), second, lambda: first)


def either(first: Any, second: Block) -> Any:
    return choose(negation(truth(first)), second, lambda: first)


class _Side:
    def __init__(self, surroundings: Surroundings, block: Block) -> None:
        self.region, self.raises = Region(surroundings), False
        with self.region.running():
            try:
                self.result = block()
            except Exception as error:
                if not is_the_programs(error):
                    raise
                record_raise(error)
                self.raises = True
            else:
                self.places, self.lists = surroundings.changes()

    def describe(self, places: Sequence[Place]) -> list[Form]:
        with self.region.running():
            return [describe(self.result), *(describe(place.get()) for place in places)]


def branch(
    condition: Tracer,
    then: Block,
    otherwise: Block,
    dead: Sequence[str] = (),
    blocks: Sequence[Any] = (),
) -> Any:
    """Record both sides, and give every place that either changes a value that holds for both.

    With `blocks`, `then` runs those as the trips of a loop, and wins where the types conflict.
    """
    try:
        sides = _trace_sides(then, otherwise, dead, blocks)
        joined = None if sides[-1].raises else _Join(sides, prefers_first=bool(blocks))
        value = known(condition) if joined and joined.is_lossy else None
    except Exception:
        # If the condition depends on no data, the fault may be in the side that is not taken.
        if (value := known(condition)) is None:
            raise
    if value is not None:
        return then() if value else otherwise()
    if joined:
        return joined.record(condition)
    bodies: list[Any] = [sides[-1].region.finish([]), list]
    active_trace().builder.branch(condition.value, *bodies[:: 1 if len(sides) == 1 else -1])
    return otherwise() if len(sides) == 1 else then()  # the only way that the program goes on


def _trace_sides(
    then: Block, otherwise: Block, dead: Sequence[str], blocks: Sequence[Any]
) -> list[_Side]:
    """Both sides; or as far as the first that is sure to raise."""
    while True:
        surroundings, sides = Surroundings([then, otherwise, *blocks], dead), []
        for block in (then, otherwise):
            sides.append(_Side(surroundings, block))
            if sides[-1].raises:
                return sides
        if not any(side.lists for side in sides):
            return sides
        regions.trace_lists([*sides[0].lists, *sides[1].lists])


class _Join:
    """Where two sides meet. The value that they return comes before those of the places."""

    def __init__(self, sides: Sequence[_Side], prefers_first: bool) -> None:
        self._sides = sides
        self._places = list(dict.fromkeys(place for side in sides for place in side.places))
        names = ["this expression", *map(str, self._places)]
        first, second = self._described = [side.describe(self._places) for side in sides]
        self._shapes = list(map(forms.join, first, second, names))
        self.is_lossy = any(map(forms.is_lost, self._shapes))
        for i, form in enumerate(self._shapes):
            if prefers_first and forms.is_lost(form) and not forms.is_lost(first[i]):
                lost = Lost(forms.reason(form))
                second[i] = forms.as_option(forms.Fixed(lost), lost)
                self._shapes[i] = forms.join(first[i], second[i], names[i])

    def record(self, condition: Tracer) -> Any:
        parts = [side.region for side in self._sides]
        slots = [regions.slots_of(self._shapes, given) for given in self._described]
        links = []
        for region, filled in zip(parts, slots, strict=True):
            with region.recording():
                links.append(regions.relations(filled, region))
        aliases, outputs, changed = regions.aliases_of({}, *links), [], []
        for region, filled, own in zip(parts, slots, links, strict=True):
            with region.running():
                outputs.append(regions.lowered(filled, aliases, own))
                changed += region.changed()
        cells = [c for c in dict.fromkeys(changed) if all(c not in x.spoiled for x in parts)]
        bodies = [
            region.finish([*map(region.read, cells), *values])
            for region, values in zip(parts, outputs, strict=True)
        ]
        results = active_trace().builder.branch(condition.value, *bodies)
        regions.commit(parts, cells, results[: len(cells)])
        result, *values = regions.rebuilt(self._shapes, aliases, results[len(cells) :])
        regions.assign(self._places, values)
        return result
