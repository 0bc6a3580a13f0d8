"""64-bit Windows, from version 10."""

import ctypes
import os

from pir.system.interface import CACHE_LINE, C, NativeSystem, Register

_STACK_SIZE_PARAM_IS_A_RESERVATION = 0x10000
_INFINITE, _ALL_PROCESSOR_GROUPS = -1, 0xFFFF
_MEMORY_STATUS_WORDS = 8
"""A `MEMORYSTATUSEX` starts with its own size, and its second word is the physical memory."""


class Windows(NativeSystem):
    platform = "win32"
    triples = {  # noqa: RUF012
        "x86_64-pc-windows-msvc": ("x86_64-windows-msvc",),
        "x86_64-w64-windows-gnu": ("x86_64-w64-mingw32", "x86_64-windows-gnu"),
    }
    math_names = {"hypotf": "_hypotf", "lgamma_r": "lgamma"}  # noqa: RUF012
    passes_complex_by_pointer = True
    header_text = """
#ifdef _MSC_VER
#pragma comment(lib, "legacy_stdio_definitions")
#endif
"""

    def memory(self) -> int:
        status = (ctypes.c_uint64 * _MEMORY_STATUS_WORDS)(8 * _MEMORY_STATUS_WORDS)
        try:
            ctypes.CDLL("kernel32").GlobalMemoryStatusEx(status)
        except OSError:
            return super().memory()
        return status[1] or super().memory()

    def is_private(self, path: str, status: os.stat_result) -> bool:
        """A file has no mode here. What lies in a user's profile is closed to others by default."""
        profile = os.environ.get("USERPROFILE")
        real, home = (os.path.normcase(os.path.realpath(x)) for x in (path, profile or ""))
        return bool(profile) and real.startswith(os.path.join(home, ""))

    def allocate(self, c: C, size: Register) -> Register:
        return c.call("pointer", "_aligned_malloc", size, c.int64(CACHE_LINE))

    def free(self, c: C, start: Register) -> None:
        c.call("void", "_aligned_free", start)

    def nanoseconds(self, c: C) -> Register:
        c.call("int", "QueryPerformanceCounter", counter := c.words())
        c.call("int", "QueryPerformanceFrequency", frequency := c.words())
        ticks, rate = c.word(counter), c.word(frequency)
        return ticks // rate * 10**9 + ticks % rate * 10**9 // rate

    def yield_thread(self, c: C) -> None:
        c.call("int", "SwitchToThread")

    def nap(self, c: C) -> None:
        c.call("void", "Sleep", 1)

    def start_thread(self, c: C, main: Register, argument: Register, stack: Register) -> Register:
        flags = _STACK_SIZE_PARAM_IS_A_RESERVATION
        return c.call("int64", "CreateThread", c.null, stack, main, argument, flags, c.null)

    def join_thread(self, c: C, thread: Register) -> None:
        c.call("int", "WaitForSingleObject", thread, _INFINITE)
        self.detach_thread(c, thread)

    def detach_thread(self, c: C, thread: Register) -> None:
        c.call("int", "CloseHandle", thread)

    def stack_bounds(self, c: C) -> tuple[Register, Register]:
        c.call("void", "GetCurrentThreadStackLimits", low := c.words(), high := c.words())
        return c.word(low), c.word(high) - c.word(low)

    def physical_memory(self, c: C) -> Register:
        status = c.words(8 * _MEMORY_STATUS_WORDS, 0, count=_MEMORY_STATUS_WORDS)
        c.call("int", "GlobalMemoryStatusEx", status)
        return c.word(status, 1)

    def processors(self, c: C) -> Register:
        return c.int64(c.call("int", "GetActiveProcessorCount", _ALL_PROCESSOR_GROUPS))
