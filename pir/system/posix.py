"""What Linux and macOS share."""

from pir.system.interface import CACHE_LINE, C, NativeSystem, Register

ATTRIBUTE_WORDS = 16
"""A `pthread_attr_t` fits in these."""
_STACK_UNIT = 1 << 21


def rounded_up(size: Register, unit: int) -> Register:
    return (size + (unit - 1)) & -unit


class Posix(NativeSystem):
    # The numbers that each system's headers give to these names.
    CLOCK_MONOTONIC: int
    SC_PAGESIZE: int
    SC_PHYS_PAGES: int

    def allocate(self, c: C, size: Register) -> Register:
        return c.call("pointer", "aligned_alloc", c.int64(CACHE_LINE), rounded_up(size, CACHE_LINE))

    def free(self, c: C, start: Register) -> None:
        c.call("void", "free", start)

    def nanoseconds(self, c: C) -> Register:
        c.call("int", "clock_gettime", self.CLOCK_MONOTONIC, now := c.words(count=2))
        return c.word(now, 0) * 10**9 + c.word(now, 1)

    def yield_thread(self, c: C) -> None:
        c.call("int", "sched_yield")

    def nap(self, c: C) -> None:
        c.call("int", "usleep", 200)

    def start_thread(self, c: C, main: Register, argument: Register, stack: Register) -> Register:
        attributes, thread = c.words(count=ATTRIBUTE_WORDS), c.words(0)
        c.call("int", "pthread_attr_init", attributes)
        c.call("int", "pthread_attr_setstacksize", attributes, rounded_up(stack, _STACK_UNIT))
        status = c.call("int", "pthread_create", thread, attributes, main, argument)
        c.call("int", "pthread_attr_destroy", attributes)
        return c.choose(status == 0, c.word(thread), c.int64(0))

    def join_thread(self, c: C, thread: Register) -> None:
        c.call("int", "pthread_join", thread, c.null)

    def detach_thread(self, c: C, thread: Register) -> None:
        c.call("int", "pthread_detach", thread)

    def physical_memory(self, c: C) -> Register:
        pages = c.call("int64", "sysconf", self.SC_PHYS_PAGES)
        return pages * c.call("int64", "sysconf", self.SC_PAGESIZE)
