"""Lets a process fork while other threads are inside pir.

The child has only the thread that forked, so a lock that another held would stay held for ever.
A fork therefore waits for other threads to finish tracing or compiling, since libraries take locks
of their own then. That wait is short, because traced code may itself be waiting for the fork. It
then waits for pir's locks, and for the imports that pir has under way: each of those holds its
module's lock, and leaves that module half made.
"""

import _imp
import logging  # noqa: F401 (imported during a fork, it would run only half of its hooks)
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import wraps
from itertools import starmap
from typing import Any, Generic, ParamSpec, TypeVar
from weakref import WeakSet

from pir.system import HOST

P = ParamSpec("P")
T = TypeVar("T")

_SECONDS_FOR_WORK = 5
_SECONDS_FOR_IMPORTS = 60
_LOCKS: list[threading.RLock] = []
_GATES: WeakSet[threading.RLock] = WeakSet()
_NEW_GATES = threading.RLock()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.gate = threading.RLock()
        """Held by this thread while it works, and by another while that one forks."""
        self.releases: list[Callable[[], None]] = []
        with _NEW_GATES:
            _GATES.add(self.gate)


_THREAD = _Thread()


def delays_forks(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        with _THREAD.gate:
            return function(*args, **kwargs)

    return wrapper


def new_lock() -> threading.RLock:
    """A lock that no child inherits from a thread that it lacks."""
    _LOCKS.append(lock := threading.RLock())
    return lock


class computed_once(Generic[T]):
    """`functools.cached_property` without the lock that it has in Python 3.11."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value: T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


def _is_importing(thread: int, frame: Any) -> bool:
    """Whether another thread is importing pir, or something that pir has asked for."""
    if thread == threading.get_ident():
        return False
    in_import = False
    for each, _ in traceback.walk_stack(frame):
        is_ours = str(each.f_globals.get("__name__")).partition(".")[0] in ("pir", "executor")
        if is_ours and (in_import or each.f_code.co_name == "<module>"):
            return True
        in_import |= each.f_code.co_filename.startswith("<frozen importlib")
    return False


def _take(lock: threading.RLock, seconds: float) -> bool:
    if is_taken := lock.acquire(timeout=max(seconds, 0)):
        _THREAD.releases.append(lock.release)
    return is_taken


def _release(kept: int = 0) -> None:
    while len(_THREAD.releases) > kept:
        _THREAD.releases.pop()()


def _before() -> None:
    releases, start = _THREAD.releases, time.monotonic()
    _take(_NEW_GATES, threading.TIMEOUT_MAX)
    for gate in list(_GATES):
        _take(gate, start + _SECONDS_FOR_WORK - time.monotonic())
    gates = len(releases)
    while True:  # all the locks or none, so that no order of theirs can deadlock
        if all(_take(lock, 0.01) for lock in _LOCKS):
            _imp.acquire_lock()  # with which no new import can take its module's lock
            releases.append(_imp.release_lock)
            is_quiet = not any(starmap(_is_importing, sys._current_frames().items()))
            if is_quiet or time.monotonic() > start + _SECONDS_FOR_IMPORTS:
                return
        _release(gates)
        time.sleep(0.005)


def _in_child() -> None:
    _release()
    _GATES.intersection_update([_THREAD.gate])


HOST.on_fork(before=_before, after_in_parent=_release, after_in_child=_in_child)
