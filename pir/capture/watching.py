"""Runs code that is not captured while tracing, and accounts for what it was seen to change."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from pir.capture import ACTIVE_RUNTIME
from pir.capture.acting import acting
from pir.capture.exposure import Exposure
from pir.capture.libraries import is_users
from pir.capture.stores import refill
from pir.capture.variables import is_traced, needs_python
from pir.capture.verdicts import doubt
from pir.errors import UnsupportedError
from pir.location import caller
from pir.scopes import setting
from pir.state.holders import Place
from pir.state.journal import journal
from pir.tracing.static_values import WHY_NOT_CAPTURED
from pir.tracing.tracer import Tracer, active_trace


def run_unchanged(function: Any, args: Any, kwargs: Any, why: str, reach: Any = None) -> Any:
    """Trace a function as it is. Without capture, whatever else it does is the user's wish."""
    exposure = Exposure()
    exposure.reach(reach or function)
    args, kwargs = exposure.arguments(args, kwargs)
    label = f"`{getattr(function, '__name__', type(function).__name__)}`"
    if exposure.has_deferred:
        needs_python(f"{label} needs a value that is known only when the program runs")
    with ExitStack() as stack:
        if exposure.impurity and ACTIVE_RUNTIME.get(None) and not journal().may_repeat:
            stack.enter_context(acting(f"{why}, and it uses {exposure.impurity}"))
        stack.enter_context(watching(exposure, label))
        if reach or is_users(function):
            journal().give_up_guess(why)
            stack.enter_context(setting(WHY_NOT_CAPTURED, why))
        try:
            return function(*args, **kwargs)
        except Exception as error:
            if ACTIVE_RUNTIME.get(None) and is_traced([args, kwargs]):
                doubt(error)
            raise


@contextmanager
def watching(exposure: Exposure, label: str) -> Iterator[None]:
    log = journal()
    with ExitStack() as stack:
        if exposure.is_stale:
            stack.enter_context(acting(f"{label} is not captured, and reads what was just changed"))
        elif exposure.watched:
            stack.enter_context(log.following())
        try:
            yield
        finally:
            _refuse_leaks(exposure)
            changed = exposure.changed()
    for original, lent in exposure.lent:
        if lent.holder.target is not original and not lent.is_current():
            refill(original, lent)
    if changed:
        note_change(label, all(map(log.is_outside, changed)))


def _refuse_leaks(exposure: Exposure) -> None:
    log = journal()
    for saved in exposure.watched if log.is_reusable else ():
        holder = saved.holder
        for key in saved.changes() if log.is_outside(holder.target) else ():
            value = holder.contents().get(key)
            if isinstance(value, Tracer) or (type(value) in (tuple, list) and is_traced(value)):
                saved.restore()
                raise UnsupportedError(
                    f"code that is not captured leaves a traced value in {Place(holder, key)}, "
                    "where it cannot be used; return it instead",
                    caller(),
                )


def note_change(label: str, is_outside: bool) -> None:
    """Code that seemed pure has changed something, for real."""
    log = journal()
    if log.is_trusting:
        return
    why = f"{label} is not captured, and changes an object"
    if is_outside:
        log.has_acted = True
        log.give_up_reuse(why)
    if log.is_in_block(active_trace()) or not is_outside:
        log.fail(f"{why}, which cannot happen as often as this line runs; use pir.callback")
