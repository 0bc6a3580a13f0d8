"""Linux. A large piece of memory is a mapping, which grows in place."""

import ctypes
import math
import os
from functools import cache

from pir.system import cgroups
from pir.system.interface import C, Register, Stacks
from pir.system.posix import ATTRIBUTE_WORDS, Posix, rounded_up
from pir.system.ucontext import UserContexts

_HUGE_PAGE = 1 << 21
_READ_AND_WRITE, _PRIVATE_AND_ANONYMOUS, _MADV_HUGEPAGE, _MREMAP_MAYMOVE = 0x3, 0x22, 14, 1
_CPU_SET_WORDS = 16

_cpu_quota = cache(cgroups.cpu_quota)


@cache
def _glibc() -> ctypes.PyDLL | None:
    try:
        library = ctypes.PyDLL(None)  # which keeps the GIL, and raises what a call leaves behind
    except (OSError, TypeError):
        return None
    return library if hasattr(library, "gnu_get_libc_version") else None


def _or_null(c: C, mapping: Register) -> Register:
    return c.choose(c.int64(mapping) == -1, c.null, mapping)


class Linux(Posix):
    platform = "linux"
    triples = {  # noqa: RUF012
        f"{machine}-unknown-linux-{libc}": (f"{machine}-linux-{libc}", f"{machine}-pc-linux-{libc}")
        for machine in ("x86_64", "aarch64")
        for libc in ("gnu", "musl")
    }
    libraries = ("m", "pthread")
    mapped_from = 2 * _HUGE_PAGE + 1
    CLOCK_MONOTONIC, SC_PAGESIZE, SC_PHYS_PAGES = 1, 30, 85

    def memory(self) -> int:
        physical = super().memory()
        return min(physical, cgroups.memory_limit() or physical)

    def cores(self) -> int:
        has_affinity = hasattr(os, "sched_getaffinity")
        cores = len(os.sched_getaffinity(0)) if has_affinity else super().cores()
        return min(cores, math.ceil(_cpu_quota() or cores))

    def return_free_memory(self) -> None:
        if library := _glibc():
            library.malloc_trim(ctypes.c_size_t(0))

    def stacks(self) -> Stacks | None:
        library = _glibc()
        return UserContexts(library) if library else None

    def map(self, c: C, size: Register) -> Register:
        size, options = rounded_up(size, _HUGE_PAGE), (_READ_AND_WRITE, _PRIVATE_AND_ANONYMOUS, -1)
        start = c.call("pointer", "mmap", c.null, size, *options, c.int64(0))
        # A page fault every 4 KiB costs more than the writing. On a failed mapping this fails too.
        c.call("int", "madvise", start, size, _MADV_HUGEPAGE)
        return _or_null(c, start)

    def remap(self, c: C, start: Register, size: Register, larger: Register) -> Register:
        sizes = (rounded_up(n, _HUGE_PAGE) for n in (size, larger))
        return _or_null(c, c.call("pointer", "mremap", start, *sizes, _MREMAP_MAYMOVE))

    def unmap(self, c: C, start: Register, size: Register) -> None:
        c.call("int", "munmap", start, rounded_up(size, _HUGE_PAGE))

    def stack_bounds(self, c: C) -> tuple[Register, Register]:
        attributes, bottom, size = c.words(count=ATTRIBUTE_WORDS), c.words(0), c.words(0)
        c.call("int", "pthread_attr_init", attributes)  # in case the next call fails
        c.call("int", "pthread_getattr_np", c.call("int64", "pthread_self"), attributes)
        c.call("int", "pthread_attr_getstack", attributes, bottom, size)
        c.call("int", "pthread_attr_destroy", attributes)
        return c.word(bottom), c.word(size)

    def processors(self, c: C) -> Register:
        cpus, size = c.words(*[0] * _CPU_SET_WORDS, count=_CPU_SET_WORDS), 8 * _CPU_SET_WORDS
        c.call("int", "sched_getaffinity", 0, c.int64(size), cpus)
        return c.int64(c.call("int", "__sched_cpucount", c.int64(size), cpus))
