"""Other stacks for a thread, by the GNU C library's `makecontext` and `swapcontext`."""

import ctypes
import mmap
import threading
from collections.abc import Callable

_GUARD = 1 << 20
"""A frame that overflows must land in this, and some of LAPACK's are half as large."""
_OPAQUE_BYTES = 8192
"""More than a `ucontext_t` or a `pthread_attr_t` takes on any processor."""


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


class UserContexts:
    def __init__(self, libc: ctypes.PyDLL) -> None:
        self._libc = libc

    def own_bounds(self) -> tuple[int, int] | None:
        libc, start, size = self._libc, ctypes.c_void_p(), ctypes.c_size_t()
        attributes = ctypes.create_string_buffer(_OPAQUE_BYTES)
        if libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes):
            return None
        libc.pthread_attr_getstack(attributes, ctypes.byref(start), ctypes.byref(size))
        libc.pthread_attr_destroy(attributes)
        return start.value or 0, size.value

    def new(self, size: int) -> tuple[int, Callable[[Callable[[], None]], None]]:
        libc, caller, callee = self._libc, _Context(), _Context()
        memory = ctypes.c_char.from_buffer(mmap.mmap(-1, _GUARD + size, mmap.MAP_PRIVATE))
        libc.mprotect(ctypes.byref(memory), ctypes.c_size_t(_GUARD), 0)

        def run(thunk: Callable[[], None]) -> None:
            libc.getcontext(ctypes.byref(callee))
            callee.link = ctypes.addressof(caller)
            callee.stack, callee.stack_size = ctypes.addressof(memory) + _GUARD, size
            call = ctypes.pythonapi.PyObject_CallNoArgs
            libc.makecontext(ctypes.byref(callee), call, 1, ctypes.py_object(thunk))
            libc.swapcontext(ctypes.byref(caller), ctypes.byref(callee))

        return ctypes.addressof(memory) + _GUARD, run
