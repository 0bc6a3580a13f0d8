"""Gives work the C stack that it needs, whatever stack the caller's thread has.

Compiled code, LLVM, LAPACK and Python's own recursion all count on megabytes. Where the thread has
less, the work moves to a larger stack and stays on its thread, so the user's code that it calls
notices nothing. That takes the GNU C library; elsewhere the thread's own stack has to do.
"""

import sys
import threading
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

from pir.system import HOST

P = ParamSpec("P")
T = TypeVar("T")

_ENOUGH = 6 << 20
"""The smallest stack on which pir's Python, and the libraries that it calls, stay."""
_NEW_SIZE = 16 << 20
_UNIT = 1 << 16
_STACKS = HOST.stacks()


class _Stack(NamedTuple):
    size: int
    bottom: int
    run: Callable[[Callable[[], None]], None]


class _Current(threading.local):
    """The stack that a thread is on. One whose bounds are unknown is taken to have no end."""

    def __init__(self) -> None:
        self.bottom, self.size = (_STACKS and _STACKS.own_bounds()) or (0, sys.maxsize)
        self.spare: _Stack | None = None


CURRENT = _Current()


def on_new_stack(work: Callable[[], T], extra: int = 0) -> T:
    """Run on an empty stack that has `extra` bytes more than usual."""
    assert _STACKS is not None
    size, results = _NEW_SIZE + extra + -extra % _UNIT, list[T]()
    stack, CURRENT.spare = CURRENT.spare, None
    if stack is None or stack.size < size:
        try:
            stack = _Stack(size, *_STACKS.new(size))
        except OSError:
            raise MemoryError(f"no room for a stack of {size >> 20} MiB") from None
    outer = CURRENT.bottom, CURRENT.size
    try:
        CURRENT.bottom, CURRENT.size = stack.bottom, stack.size
        stack.run(lambda: results.append(work()))
    finally:
        CURRENT.bottom, CURRENT.size = outer
        CURRENT.spare = stack
    return results.pop()


def has_room() -> bool:
    return CURRENT.size >= _ENOUGH


def with_room(function: Callable[P, T]) -> Callable[P, T]:
    """Make a function that recurses, or calls a library that does, safe on a small stack."""

    @wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> T:
        if has_room():
            return function(*args, **kwargs)
        return on_new_stack(partial(function, *args, **kwargs))

    return wrapper
