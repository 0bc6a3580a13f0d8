"""Settings that last for one `with` block."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from pir.system import HOST

T = TypeVar("T")


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Give a context variable a value, which only this thread sees."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector while a program is built: it would find little, and at length.

    The collector belongs to the process, so only the thread that turns it off turns it on again.
    It does so even if others are still building, or overlapping pauses might never end.
    """
    if not gc.isenabled():
        yield
        return
    _PAUSED.append(None)
    gc.disable()
    try:
        yield
    finally:
        _resume()


def _resume() -> None:
    if _PAUSED:
        gc.enable()
        _PAUSED.clear()


_PAUSED: list[None] = []
HOST.on_fork(after_in_child=_resume)  # the thread that paused it may not be in the child
