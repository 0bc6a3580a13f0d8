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
from pir.frontend.knowledge import known
from pir.frontend.tracing import Tracer, active_trace
from pir.ir.types import BOOL
from pir.location import caller
from pir.numpy._numbers import number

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
    return number(~Tracer(x.value, active_trace()), BOOL) if isinstance(x, Tracer) else not x


def choose(
    condition: bool | Tracer, then: Block, otherwise: Block, dead: Sequence[str] = ()
) -> Any:
    if isinstance(condition, Tracer) and (depth := _OPEN.get().count(then.__code__)):
        if (value := known(condition)) is not None:
            condition = value
        elif depth > _DEEPEST_RECURSION:
            refuse("the depth of this recursion depends on the data; write it as a loop")
    if not isinstance(condition, Tracer):
        return then() if condition else otherwise()
    token = _OPEN.set((*_OPEN.get(), then.__code__))
    try:
        return branch(condition, then, otherwise, dead)
    finally:
        _OPEN.reset(token)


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
    builder = active_trace().builder
    while True:
        surroundings, sides = Surroundings([then, otherwise, *blocks], dead), []
        for block, other in ((then, otherwise), (otherwise, then)):
            sides.append(side := _Side(surroundings, block))
            if side.raises:  # then the program goes on only by the other side
                bodies: list[Any] = [side.region.finish([]), list]
                builder.branch(condition.value, *bodies[:: 1 if block is then else -1])
                return other()
        if not any(side.lists for side in sides):
            return _merge(condition, sides, prefers_first=bool(blocks))
        regions.trace_lists([*sides[0].lists, *sides[1].lists])


def _merge(condition: Tracer, sides: Sequence[_Side], prefers_first: bool) -> Any:
    places = list(dict.fromkeys(place for side in sides for place in side.places))
    names = ["this expression", *map(str, places)]
    first, second = described = [side.describe(places) for side in sides]
    shapes = list(map(forms.join, first, second, names))
    for i, form in enumerate(shapes):
        if prefers_first and forms.is_lost(form) and not forms.is_lost(first[i]):
            lost = Lost(forms.reason(form))
            second[i] = forms.as_option(forms.Fixed(lost), lost)
            shapes[i] = forms.join(first[i], second[i], names[i])
    slots = [regions.slots_of(shapes, given) for given in described]
    links = []
    for side, filled in zip(sides, slots, strict=True):
        with side.region.recording():
            links.append(regions.relations(filled, side.region))
    aliases, outputs, changed = regions.aliases_of({}, *links), [], []
    for side, filled, own in zip(sides, slots, links, strict=True):
        with side.region.running():
            outputs.append(regions.lowered(filled, aliases, own))
            changed += side.region.changed()
    cells = [c for c in dict.fromkeys(changed) if all(c not in s.region.spoiled for s in sides)]
    copies = [
        side.region.finish([*map(side.region.read, cells), *values])
        for side, values in zip(sides, outputs, strict=True)
    ]
    results = active_trace().builder.branch(condition.value, *copies)
    regions.commit([side.region for side in sides], cells, results[: len(cells)])
    result, *values = regions.rebuilt(shapes, aliases, results[len(cells) :])
    regions.assign(places, values)
    return result
