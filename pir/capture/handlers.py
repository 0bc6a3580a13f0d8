"""`try` and `with`, whose blocks have become functions."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import CellType
from typing import Any

from pir.capture.acting import cleaned_up_block
from pir.capture.branches import choose, negation, truth
from pir.capture.choices import split
from pir.capture.classes import overload
from pir.capture.exceptions import PENDING, managed, protected
from pir.capture.functions import call
from pir.capture.unwinding import propagate, run_block, take_pending
from pir.capture.variables import Choice, Maybe
from pir.capture.verdicts import is_genuine
from pir.scopes import setting
from pir.state.holders import Place, Variable
from pir.state.journal import journal
from pir.tracing.tracer import current_trace

Block = Callable[[], Any]


def _outcome(body: Block, kinds: Callable[[], Any], is_lowered: bool = True) -> Any:
    """Run a block. Returns the exception that ends it: None, one, a `Choice` or a `Maybe`."""
    log, place = journal(), PENDING.get()
    if place is None and is_lowered and current_trace() is not None:
        place = Place(Variable(log.made(CellType(None)), ".error"), None)
    try:
        with setting(PENDING, place), protected(kinds, is_lowered):
            run_block(body, [body])
            return take_pending()
    except BaseException as error:
        if not is_genuine(error):
            raise
        return error


def _either_way(error: Any, handle: Callable[[Any], Any], otherwise: Block) -> None:
    if error is None:
        otherwise()
    elif type(error) is Maybe:
        raised = partial(_either_way, error.value, handle, otherwise)
        choose(error.is_present, raised, otherwise, blocks=[handle])
    elif type(error) is Choice:
        split(error, handle, [handle])
    else:
        handle(error)


def _lowers_cleanup() -> bool:
    """Under `jit`, an exception that nothing catches starts Python again, which cleans up."""
    return PENDING.get() is not None or not journal().is_reusable


def try_(body: Block, kinds: Callable[[], Any], handle: Callable[[Any], Any], other: Block) -> None:
    _either_way(_outcome(body, kinds), handle, other)


def finally_(body: Block, final: Block) -> None:
    try:
        with cleaned_up_block() as start:
            error = _outcome(body, tuple, is_lowered=_lowers_cleanup())
    except Exception:
        if journal().has_acted and not start.is_missed:  # it may have something real to release
            final()
        raise
    final()
    _either_way(error, propagate, lambda: None)


def with_(manager: Any, body: Callable[[Any], Any]) -> None:
    is_suppress = type(manager) is suppress
    exit_ = overload(manager, "__exit__")
    is_generator = hasattr(type(manager), "_recreate_cm") and hasattr(manager, "gen")
    if not exit_ or is_generator or not (is_suppress or _lowers_cleanup()):
        with managed(manager) as value:  # its `__exit__` cannot be traced on two paths
            body(value)
        return

    def handle(error: Any) -> None:
        swallows = truth(exit_(type(error), error, error.__traceback__))
        choose(negation(swallows), partial(propagate, error), lambda: None)

    value = call(type(manager).__enter__, manager)
    kinds = (lambda: manager._exceptions) if is_suppress else tuple
    error = _outcome(partial(body, value), kinds)
    _either_way(error, handle, lambda: exit_(None, None, None) and None)
