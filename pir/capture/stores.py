"""Changes to variables, attributes and containers: logged now, and made when the program runs."""

import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pir.capture.acting import catch_up, perform
from pir.capture.transfers import Transfer
from pir.capture.variables import Conflict, identity
from pir.errors import NeedsPythonError
from pir.location import caller
from pir.state.holders import Entries, Holder, Place, Saved, Variable, contents_of
from pir.state.journal import journal
from pir.state.performance import Performance
from pir.tracing.tracer import Tracer, active_trace, current_trace


def mirror(holder: Holder, change: Callable[..., Any], *args: Any) -> None:
    """If a holder outlives the call, have `change(its real self, *args)` done to it."""
    log, key = journal(), id(holder.target)
    if current_trace() is None or not log.is_visible(holder.target):
        return
    transfer, is_outside = Transfer(), log.is_outside(holder.target)
    recipe = transfer.whole(args)

    def action(performance: Performance, operands: Sequence[Any]) -> Sequence[Any]:
        def make() -> None:
            if is_outside or key in performance.twins:
                real = holder if is_outside else type(holder)(performance.twins[key])
                change(real, *recipe(performance, operands))

        performance.store(make)
        return ()

    log.writable(holder)  # the shadow must be copied before the real holder changes
    log.stores += 1
    perform(action, transfer.operands)


def store(place: Place, value: Any) -> None:
    """Assign a place, or with MISSING delete it."""
    log, value = journal(), identity(value)
    log.note(value)
    if id(place.holder.target) in log.adopted and active_trace().runs_once:
        catch_up()  # this store is real at once, so a fault that comes before it must be met first
    mirror(place.holder, type(place.holder).put, place.key, value)
    log.put(place, value)


def settle_closures() -> None:
    """As a transformed function ends, give its stored closures the values of its tracers.

    Where that cannot be done a tracer stays, and to use it is an error.
    """
    log, trace = journal(), active_trace()
    while cells := [x for x in log.adopted.values() if log.birthplace(x) is trace]:
        for cell in cells if trace.runs_once and not log.is_exported else ():
            with suppress(NeedsPythonError):
                _settle(Variable(cell))
        for cell in cells:
            del log.adopted[id(cell)]


def _settle(variable: Variable) -> None:
    transfer = Transfer()
    recipe = transfer.whole(variable.get(None))

    def action(performance: Performance, operands: Sequence[Any]) -> Sequence[Any]:
        variable.put(None, recipe(performance, operands))
        return ()

    if transfer.operands:
        perform(action, transfer.operands)


def refill(container: Any, lent: Saved) -> None:
    """Make the changes to a container that a library has made to a copy of it."""
    holder, copy = contents_of(container), lent.holder
    if isinstance(holder, Entries):
        for key in lent.changes():
            store(Place(holder, key), copy.get(key))
    else:
        values = list(map(identity, copy.values()))
        journal().writable(holder).restore(copy.keys(), values)
        mirror(holder, type(holder).restore, copy.keys(), tuple(values))


def is_scalar(x: Any) -> bool:
    if isinstance(x, Tracer):
        return not x.is_array
    return type(x) in (int, float, complex) or issubclass(type(x), np.integer | np.inexact)


def accumulate(place: Place, name: str, value: Any) -> bool:
    """Do `place += value` without reading the place, if it is an outside number.

    A counter or a total can then change between calls, with no new compilation.
    """
    log = journal()
    if name not in ("add", "sub") or not (is_scalar(value) and log.is_outside(place.holder.target)):
        return False
    old, step = log.peek(place), getattr(operator, f"i{name}")
    if not (is_scalar(old) or type(old) is Conflict):
        return False
    if log.guards.is_new((accumulate, place.identity)) and is_scalar(place.holder.get(place.key)):
        read = place.holder.reader(place.key)
        log.guards.expect(lambda: is_scalar(read()), True)
    mirror(place.holder, lambda real, x: real.put(place.key, step(real.get(place.key), x)), value)
    if not all(x.runs_once_in_parent for x in active_trace().ancestry() if x in log.entered):
        old = Conflict(
            f"{place} is changed by a mapped or repeated function at {caller()}", NeedsPythonError
        )
    log.put(place, old if type(old) is Conflict else step(old, value), is_update=True)
    return True
