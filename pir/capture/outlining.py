"""Makes functions of the IR: for recursion that depends on the data, and for what is called often.

A body is traced until the types of its arguments, its result and the variables that it assigns are
stable, as a loop's is. What it reads from around it becomes further arguments.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pir.capture import regions
from pir.capture.branches import IS_TENTATIVE
from pir.capture.exceptions import PENDING, has_handlers
from pir.capture.lists import cells_in
from pir.capture.regions import OuterState, RegionTrace, value_at
from pir.capture.slots import slots, type_of
from pir.capture.templates import NOTHING, Template, conflict_in, describe, has_choice, join
from pir.capture.variables import UNDEFINED, refuse
from pir.capture.verdicts import vouch
from pir.dialects.builtin import declare_input
from pir.ir import Function, Value
from pir.ir.types import Type
from pir.location import caller
from pir.scopes import setting
from pir.state.holders import ATOMS, Place
from pir.state.journal import journal
from pir.tracing import trees
from pir.tracing.cells import Cell
from pir.tracing.tracer import Trace, Tracer, active_trace, lift

Body = Callable[[tuple[Any, ...], dict[str, Any]], Any]

_MAX_TRACES = 16
_LARGE, _BRANCH_COST = 400, 25
"""In ops. A smaller function is cheap to trace again, and is then optimised with its caller."""
_WORTH_SHARING = object()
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
        with setting(IS_TENTATIVE, True):
            outlined = _attempt(function, body, describe((args, kwargs)))
        if outlined is not None:
            return outlined.call(args, kwargs)
        state = None  # Python may still be able to tell how deep it goes
    if not earlier and (key := _key(function, args, kwargs)):
        return _share(key, function, body, args, kwargs)
    with _running(function, state):
        return body(args, kwargs)


def _attempt(function: Any, body: Body, given: Template) -> "_Outlined | None":
    with journal().attempt(()) as undo:
        try:
            return _Outlined(function, body, given)
        except Exception:
            if journal().failure:
                raise
    undo()
    return None


def _key(function: Any, args: Any, kwargs: Any) -> Any:
    """Equal for calls that trace alike. None unless an outside function is given only numbers."""
    log, given = journal(), (*args, *kwargs.values())
    numbers = [x for x in given if type(x) not in ATOMS]
    if not numbers or not all(
        isinstance(x, Tracer) and x.dtype.kind in "fc" and not x.is_array for x in numbers
    ):
        return None
    if has_handlers() or log.has_acted or not log.is_outside(function):
        return None
    types = ((x.dtype, x.weak) if isinstance(x, Tracer) else (type(x), repr(x)) for x in given)
    return function, log.stores, tuple(kwargs), tuple(types)


def _share(key: Hashable, function: Any, body: Body, args: Any, kwargs: Any) -> Any:
    """Trace a function in place. If it proves large and pure, later calls share one trace of it."""
    log, trace = journal(), active_trace()
    if log.shared.get(key) is _WORTH_SHARING:
        # Joined with copies of themselves, the traced arguments become parameters.
        others = trees.map_leaves(lambda x: lift(x) if isinstance(x, Tracer) else x, (args, kwargs))
        log.shared[key] = _attempt(
            function, body, join(describe((args, kwargs)), describe(others), "")
        )
    if isinstance(shared := log.shared.get(key), _Outlined):
        return shared.call(args, kwargs)
    start, actions = len(trace.builder.root.ops), len(log.performance.actions)
    with _running(function, trace):
        result = body(args, kwargs)
    if key not in log.shared:
        size = sum(
            1 + _BRANCH_COST * bool(x.regions)
            for op in trace.builder.root.ops[start:]
            for x in op.walk()
        )
        parts = result if type(result) is tuple else (result,)
        is_numbers = all(isinstance(x, Tracer) and not x.is_array for x in parts)
        is_pure = len(log.performance.actions) == actions
        log.shared[key] = _WORTH_SHARING if size >= _LARGE and is_numbers and is_pure else None
    return result


@contextmanager
def _running(function: Any, state: Any) -> Iterator[None]:
    with setting(_RUNNING, (*_RUNNING.get(), (function, state))):
        yield


class _NoResultYet(Exception):
    """Ends a path at a recursive call, until another path has shown what the function returns."""


def _types(joined: Sequence[Template]) -> list[Type]:
    return [type_of(slot) for template in joined for slot, _ in slots(template)]


class _Outlined:
    def __init__(self, function: Any, body: Body, given: Template) -> None:
        self._name, self._outer = function.__name__, OuterState((), ())
        self._places: list[Place] = []
        self._cells: list[Cell] = []
        """The outer arrays and numbers that it reads."""
        self._given: list[Template] = [given]
        self._returned: list[Template] = [NOTHING]
        """Both of these go on with the values of the places."""
        self._is_defined = self._is_recursive = False
        with _running(function, self), setting(PENDING, None):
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

    def _declared(self) -> Function:
        parameters = [*_types(self._given), *(cell.initial.type for cell in self._cells)]
        return Function(self._name, parameters, _types(self._returned), caller())

    def _trace(self, body: Body) -> bool:
        given, self._is_stable = list(self._given), True
        self._function = self._declared()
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
            is_stable = self._is_stable and set(cells) <= set(self._cells)
            is_stable = (is_stable or not self._is_recursive) and not fresh
            if is_stable:
                copy = region.finish(
                    regions.slots_to_ir(regions.slots_of(self._returned, final), {}, {})
                )
        self._given += [describe(value_at(place)) for place in fresh]
        self._cells += [cell for cell in cells if cell not in self._cells]
        if is_stable:
            if not self._is_recursive:
                self._function, self._is_stable = self._declared(), True
            inputs += [region.imported[cell] for cell in self._cells]
            define = lambda *xs: copy(dict(zip(inputs, xs, strict=True)))  # noqa: E731
            active_trace().builder.define(self._function, define)
            self._is_defined = True
        return is_stable

    def call(self, args: Any, kwargs: Any) -> Any:
        trace, places = active_trace(), self._places[: len(self._given) - 1]
        given = [describe((args, kwargs)), *(describe(value_at(place)) for place in places)]
        if not self._is_defined:
            self._is_recursive = True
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
