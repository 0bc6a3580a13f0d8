"""Gives work the C stack that it needs, whatever stack the caller's thread has.

Compiled code, LLVM, LAPACK and Python's own recursion all count on megabytes. Where the thread has
less, the work moves to a larger stack and stays on its thread, so the user's code that it calls
notices nothing. That takes the GNU C library; elsewhere the thread's own stack has to do.
"""

import ctypes
import mmap
import sys
import threading
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_ENOUGH = 6 << 20
"""The smallest stack on which pir's Python, and the libraries that it calls, stay."""
_NEW_SIZE = 16 << 20
_GUARD = 1 << 20
"""A frame that overflows must land in this, and some of LAPACK's are half as large."""
_OPAQUE_BYTES = 8192
"""More than a `ucontext_t` or a `pthread_attr_t` takes on any processor."""

_LIBC = ctypes.PyDLL(None)  # which keeps the GIL, and raises what a call leaves behind
_CAN_SWITCH = sys.platform == "linux" and hasattr(_LIBC, "gnu_get_libc_version")


class _Context(ctypes.Structure):
    """A `ucontext_t`."""

    _fields_ = (
        ("flags", ctypes.c_ulong),
        ("link", ctypes.c_void_p),
        ("stack", ctypes.c_void_p),
        ("stack_flags", ctypes.c_int),
        ("stack_size", ctypes.c_size_t),
        ("rest", ctypes.c_longdouble * (_OPAQUE_BYTES // 16)),
    )


def _own_bounds() -> tuple[int, int]:
    """The lowest address of this thread's own stack, and its size. Unknown, it has no end."""
    start, size = ctypes.c_void_p(), ctypes.c_size_t()
    if _CAN_SWITCH:
        attributes = ctypes.create_string_buffer(_OPAQUE_BYTES)
        if not _LIBC.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes):
            _LIBC.pthread_attr_getstack(attributes, ctypes.byref(start), ctypes.byref(size))
            _LIBC.pthread_attr_destroy(attributes)
    return start.value or 0, size.value or sys.maxsize


class _Stack:
    def __init__(self, size: int) -> None:
        self._memory = mmap.mmap(-1, _GUARD + size, mmap.MAP_PRIVATE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        _LIBC.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(_GUARD), 0)
        self.bottom, self.size = start + _GUARD, size
        self._caller, self._callee = _Context(), _Context()

    def run(self, thunk: Callable[[], None]) -> None:
        callee = self._callee
        _LIBC.getcontext(ctypes.byref(callee))
        callee.link = ctypes.addressof(self._caller)
        callee.stack, callee.stack_size = self.bottom, self.size
        call = ctypes.pythonapi.PyObject_CallNoArgs
        _LIBC.makecontext(ctypes.byref(callee), call, 1, ctypes.py_object(thunk))
        _LIBC.swapcontext(ctypes.byref(self._caller), ctypes.byref(callee))


class _Current(threading.local):
    """The stack that a thread is on."""

    def __init__(self) -> None:
        self.bottom, self.size = _own_bounds()
        self.spare: _Stack | None = None


CURRENT = _Current()


def on_new_stack(work: Callable[[], T], extra: int = 0) -> T:
    """Run on an empty stack that has `extra` bytes more than usual."""
    size, results = _NEW_SIZE + extra + -extra % mmap.PAGESIZE, list[T]()
    stack, CURRENT.spare = CURRENT.spare, None
    if stack is None or stack.size < size:
        try:
            stack = _Stack(size)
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
