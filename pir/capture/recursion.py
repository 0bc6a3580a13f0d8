"""Recursion whose depth depends on the data. The function becomes one of the IR.

Its body is traced until the types of its arguments, its result and the variables that it assigns
are stable, as a loop's is. What it reads from around it becomes further arguments.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pir.capture import regions, templates
from pir.capture.branches import IS_TENTATIVE
from pir.capture.exceptions import PENDING
from pir.capture.lists import cells_in
from pir.capture.regions import OuterState, RegionTrace, value_at
from pir.capture.templates import NOTHING, Template, conflict_in, describe, has_choice, join
from pir.capture.variables import UNDEFINED, refuse
from pir.capture.verdicts import is_genuine, vouch
from pir.dialects.builtin import declare_input
from pir.ir import Function, Value
from pir.ir.types import Type
from pir.location import caller
from pir.scopes import setting
from pir.state.holders import Place
from pir.state.journal import journal
from pir.tracing.cells import Cell
from pir.tracing.tracer import Trace, active_trace

Body = Callable[[tuple[Any, ...], dict[str, Any]], Any]

_MAX_TRACES = 16
_RUNNING: ContextVar[tuple[tuple[Any, "Trace | _Outlined | None"], ...]]
_RUNNING = ContextVar("running", default=())
"""The open calls, each with its trace, its outlined form, or None if it cannot have one."""


def run_call(function: Any, body: Body, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Trace a call in place, unless the function calls itself from within a traced branch."""
    trace = active_trace()
    earlier = [state for each, state in _RUNNING.get() if each is function]
    state: Any = trace if not earlier or earlier[-1] is not None else None
    if earlier and isinstance(earlier[-1], _Outlined):
        return earlier[-1].call(args, kwargs)
    if state and earlier and earlier[-1] is not trace and isinstance(trace, RegionTrace):
        with journal().attempt(()) as undo:
            try:
                outlined = _Outlined(function, body, args, kwargs)
            except Exception as error:
                if journal().failure or (isinstance(error, RecursionError) and is_genuine(error)):
                    raise
                outlined = None
        if outlined is not None:
            return outlined.call(args, kwargs)
        undo()
        state = None  # Python may still be able to tell how deep it goes
    with _running(function, state):
        return body(args, kwargs)


@contextmanager
def _running(function: Any, state: Any) -> Iterator[None]:
    with setting(_RUNNING, (*_RUNNING.get(), (function, state))):
        yield


class _NoResultYet(Exception):
    """Ends a path at a recursive call, until another path has shown what the function returns."""


def _types(joined: Sequence[Template]) -> list[Type]:
    return [templates.type_of(slot) for template in joined for slot, _ in templates.slots(template)]


class _Outlined:
    def __init__(self, function: Any, body: Body, args: Any, kwargs: Any) -> None:
        self._name, self._outer = function.__name__, OuterState((), ())
        self._places: list[Place] = []
        self._cells: list[Cell] = []
        """The outer arrays and numbers that it reads."""
        self._given: list[Template] = [describe((args, kwargs))]
        self._returned: list[Template] = [NOTHING]
        """Both of these go on with the values of the places."""
        self._is_defined = False
        with _running(function, self), setting(IS_TENTATIVE, True), setting(PENDING, None):
            for _ in range(_MAX_TRACES):
                if self._trace(body):
                    return
        refuse("the types in this recursion keep changing")

    def _widen(self, known: list[Template], found: Sequence[Template]) -> None:
        for i, template in enumerate(found):
            wider = join(known[i], template, f"a value in `{self._name}`")
            if conflict_in(wider) or (known is self._given and has_choice(wider)):
                refuse("the values in this recursion have no common type")
            self._is_stable &= wider is known[i]
            known[i] = wider

    def _trace(self, body: Body) -> bool:
        given, self._is_stable = list(self._given), True
        hidden = [cell.initial.type for cell in self._cells]
        self._function = Function(
            self._name, [*_types(given), *hidden], _types(self._returned), caller()
        )
        region = RegionTrace(self._outer, is_repeated=True)
        with region.running():
            inputs = [
                declare_input(region.builder, f"in{i}", x) for i, x in enumerate(_types(given))
            ]
            (args, kwargs), *state = passed = regions.slots_from_ir(given, {}, inputs)
            regions.assign(self._places, state)
            own = [cell for x in passed for cell in cells_in(describe(x))]
            for cell in self._cells:
                region.read(cell)
            result = body(args, kwargs)
            places, lists = self._outer.changes()
            if lists or region.changed() or any(cell in region.written for cell in own):
                refuse("this recursion changes a list or an array; write it as a loop")
            known = {place.identity for place in self._places}
            fresh = [place for place in places if place.identity not in known]
            self._places += fresh
            self._returned += [NOTHING] * len(fresh)
            final = [describe(result), *(describe(value_at(place)) for place in self._places)]
            self._widen(self._returned, final)
            cells = [cell for cell, x in region.imported.items() if x in region.sources]
            is_stable = self._is_stable and not fresh and set(cells) <= set(self._cells)
            if is_stable:
                copy = region.finish(
                    regions.slots_to_ir(regions.slots_of(self._returned, final), {}, {})
                )
        self._given += [describe(value_at(place)) for place in fresh]
        self._cells += [cell for cell in cells if cell not in self._cells]
        if is_stable:
            inputs += [region.imported[cell] for cell in self._cells]
            define = lambda *xs: copy(dict(zip(inputs, xs, strict=True)))  # noqa: E731
            active_trace().builder.define(self._function, define)
            self._is_defined = True
        return is_stable

    def call(self, args: Any, kwargs: Any) -> Any:
        trace, places = active_trace(), self._places[: len(self._given) - 1]
        given = [describe((args, kwargs)), *(describe(value_at(place)) for place in places)]
        if not self._is_defined:
            self._widen(self._given, given)
        if self._returned[0].source is UNDEFINED:
            self._is_stable = False
            vouch(error := _NoResultYet())
            raise error
        results: Sequence[Value]
        if self._is_stable:
            operands = regions.slots_to_ir(regions.slots_of(self._given, given), {}, {})
            results = trace.builder.call(self._function, *operands, *map(trace.read, self._cells))
        else:  # this trace is going to be discarded
            results = list(map(trace.builder.placeholder, _types(self._returned)))
        result, *state = made = regions.slots_from_ir(self._returned, {}, results)
        for cell in (cell for x in made for cell in cells_in(describe(x))):
            trace.mark_overlap(cell, cells_in(given[0]))
        regions.assign(self._places, state)
        return result
