"""The contexts that calls run in. One that is idle keeps its memory for the next call."""

import ctypes
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from executor.native.storage import runtime
from pir.errors import InputError

_KEPT_BYTES = 1 << 30
_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def _default_limit() -> int:
    """Half of what there is, so that pir gives up before the system kills the process."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits) // 2


def memory_limit() -> int:
    """The most bytes that one call may hold."""
    text = os.environ.get("PIR_MEMORY_LIMIT", "").strip().upper()
    if not text:
        return _default_limit()
    digits = text.rstrip("KMG")
    if not digits.isdecimal() or len(text) > len(digits) + 1:
        raise InputError(f"expected PIR_MEMORY_LIMIT to be like 500M or 8G, found {text!r}")
    return min(int(digits) * _UNITS.get(text[-1], 1), 1 << 60)


class Context:
    def __init__(self) -> None:
        self.words = (ctypes.c_int64 * runtime.CONTEXT_WORDS)()
        self.address = ctypes.addressof(self.words)
        self.kept: list[object] = []
        self.words[runtime.REFERENCES.number] = 1 << 60
        self.words[runtime.KEPT.number] = id(self.kept)

    @property
    def held(self) -> int:
        return int(self.words[runtime.HELD.number])

    def trim(self, everything: bool) -> None:
        trim = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_bool)(runtime.trim.address)
        trim(self.address, everything)

    def take_fault(self) -> tuple[int, list[int]]:
        """The number of the fault that the code noted, or 0, and its details."""
        number, self.words[runtime.FAULT.number] = self.words[runtime.FAULT.number], 0
        return number, self.words[runtime.DETAILS.number :]


_IDLE: list[Context] = []


def acquire() -> Context:
    try:
        return _IDLE.pop()
    except IndexError:
        return Context()


def give_back(context: Context, has_failed: bool) -> None:
    context.kept.clear()
    if has_failed or context.held > _KEPT_BYTES:
        context.trim(everything=True)
    _IDLE.append(context)


def trim_idle() -> int:
    """Give the idle contexts' free memory back, and return what is left, which has leaked."""
    idle = [acquire() for _ in range(len(_IDLE))]
    for context in idle:
        context.trim(everything=False)
    _IDLE.extend(idle)
    return sum(context.held for context in idle)
