"""Exceptions that the data chooses, as one more way to leave a block.

Within a `try` that would catch it, such a `raise` sets a hidden variable and ends its block. The
rest of each enclosing block is then traced as one side of a branch on that variable. That side is
opened where tracing stands, in however deep a call, and is closed where the block ends.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any

from pir.capture.exceptions import PENDING, is_lowered, may_wait, remember_origin
from pir.capture.merging import Join, Side
from pir.capture.regions import OuterState
from pir.capture.variables import UNDEFINED, Choice, Maybe, load
from pir.capture.verdicts import vouch
from pir.numpy._operators import raise_if
from pir.scopes import setting
from pir.state.journal import journal
from pir.tracing.tracer import Tracer, lift


class _Block:
    def __init__(self, blocks: Sequence[Any]) -> None:
        self.blocks = blocks
        self.rests: list[tuple[Tracer, Side, Side, ExitStack]] = []
        """For each open rest: whether it is skipped, the side that raises, and its own."""


_BLOCK: ContextVar[_Block] = ContextVar("block")


def run_block(block: Callable[[], Any], blocks: Sequence[Any]) -> Any:
    """Run a block. An exception that a handler waits for ends it, and is left pending."""
    if PENDING.get() is None:
        return block()
    own = _Block(blocks)
    try:
        with setting(_BLOCK, own):
            try:
                result = block()
            except Exception as error:
                if not (may_wait(error) and is_lowered(type(error), cleans_up=True)):
                    raise
                result = _leave_pending(remember_origin(error))
        while own.rests:
            condition, raising, rest, stack = own.rests[-1]
            rest.end(result)
            stack.close()
            own.rests.pop()
            result = Join([raising, rest]).record(condition)
        return result
    except BaseException as error:
        for *_, stack in reversed(own.rests):
            stack.__exit__(type(error), error, error.__traceback__)
        raise


def _leave_pending(error: Any) -> Any:
    place = PENDING.get()
    assert place is not None
    journal().put(place, error)
    return UNDEFINED


def take_pending() -> Any:
    """Clear the pending exception. Returns it, or None, or a `Maybe`."""
    place = PENDING.get()
    if place is None or (error := journal().peek(place)) is None:
        return None
    journal().put(place, None)
    return error


def _raise_where(condition: Tracer, error: Any) -> None:
    block = _BLOCK.get()
    outer = OuterState(block.blocks, (), is_rest=True)
    raising, rest, stack = Side(outer), Side(outer), ExitStack()
    with raising.region.running():
        raising.end(_leave_pending(error))
    stack.enter_context(rest.region.running())
    block.rests.append((condition, raising, rest, stack))


def propagate(error: Any) -> None:
    """Go on with the current block only where no exception has been raised."""
    if type(error) is Maybe:
        _raise_where(error.is_present, error.value)
    elif type(error) is Choice:  # one of them is certain, so the last needs no test
        for i, alternative in enumerate(error.values[:-1]):
            _raise_where(error.index == i, alternative)
        raise error.values[-1]
    elif error is not None:
        raise load(error)  # which refuses one that differs too much between paths


def fail_if(condition: Any, kind: type[Exception], message: str) -> None:
    """Raise when the program runs, to a handler if one waits."""
    if condition is False:
        return
    if not is_lowered(kind):
        raise_if(condition, kind, message)
        return
    vouch(error := kind(message))
    _raise_where(lift(condition).reshape(()), remember_origin(error))
