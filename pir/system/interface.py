"""What pir needs from an operating system: in this process, and in the native code that it writes.

The two differ when code is compiled on one system for another.
"""

import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, Protocol, TypeAlias

CType: TypeAlias = Literal["void", "int", "int64", "pointer"]
Register: TypeAlias = Any
"""A value in native code. Its operators write instructions."""

CACHE_LINE = 64
_ASSUMED_MEMORY = 8 << 30


class C(Protocol):
    """Writes calls of C functions into native code."""

    @property
    def null(self) -> Register: ...
    def int64(self, n: int | Register) -> Register: ...
    def call(self, result: CType, name: str, *arguments: int | Register) -> Register:
        """A Python integer is passed as C's `int`."""

    def words(self, *values: int, count: int = 1) -> Register:
        """A pointer to `count` words of 64 bits on the stack. The first have these values."""

    def word(self, words: Register, index: int = 0) -> Register: ...
    def choose(self, condition: Register, a: Register, b: Register) -> Register: ...


class Stacks(Protocol):
    """Moves a thread to another stack, and back."""

    def own_bounds(self) -> tuple[int, int] | None:
        """The lowest address of this thread's own stack, and its size."""

    def new(self, size: int) -> tuple[int, Callable[[Callable[[], None]], None]]:
        """The lowest address of a new stack, and a function that runs a thunk on it."""


class System:
    """By itself, a system of which pir knows only what Python says. It runs no native code."""

    platform = ""
    """As `sys.platform` has it."""
    triples: Mapping[str, Sequence[str]] = {}
    """The targets that pir writes code for, by LLVM's name, with their other usual spellings."""
    libraries: Sequence[str] = ()
    """What a C program links beside its C library, for threads and mathematics."""
    math_names: Mapping[str, str] = {}
    """The functions of libm that have another name here."""
    passes_complex_by_pointer = False
    """Whether a complex argument or result lies in memory. If not, it travels as two floats."""
    header_text = ""
    """What else the header of an exported function needs."""

    # In this process.

    def on_fork(self, **hooks: Callable[[], Any]) -> None:
        """It takes the arguments of `os.register_at_fork`."""
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(**hooks)

    def memory(self) -> int:
        """The bytes that this process can count on."""
        try:
            return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        except (AttributeError, ValueError, OSError):
            return _ASSUMED_MEMORY

    def cores(self) -> int:
        return os.cpu_count() or 1

    def let_others_run(self) -> None:
        os.sched_yield() if hasattr(os, "sched_yield") else time.sleep(0)

    def return_free_memory(self) -> None:
        """Have the C library give back the pages of what was freed, if it would keep them."""

    def stacks(self) -> Stacks | None:
        return None

    def is_private(self, path: str, status: os.stat_result) -> bool:
        """Whether this file or folder is the user's own, and no other user can write to it."""
        if not hasattr(os, "geteuid"):
            return False
        return status.st_uid == os.geteuid() and not status.st_mode & 0o022

    @contextmanager
    def alarm(self, seconds: float, again: float, ring: Callable[[], None]) -> Iterator[None]:
        """Call `ring` on the main thread after some seconds, and then at intervals."""
        done, has_timer = threading.Event(), hasattr(signal, "setitimer")
        number = signal.SIGALRM if has_timer else signal.SIGTERM

        def wait() -> None:
            delay = seconds
            while not done.wait(delay):
                signal.raise_signal(number)
                delay = again

        before, waiter = signal.signal(number, lambda *_: ring()), threading.Thread(target=wait)
        signal.setitimer(signal.ITIMER_REAL, seconds, again) if has_timer else waiter.start()
        try:
            yield
        finally:
            done.set()
            signal.setitimer(signal.ITIMER_REAL, 0) if has_timer else waiter.join()
            signal.signal(number, before)


class NativeSystem(System, ABC):
    """A system for which pir writes code. Each of these methods writes some, through `c`."""

    mapped_from: int | None = None
    """The size from which memory is mapped, if the system can then grow it without a copy."""

    @abstractmethod
    def allocate(self, c: C, size: Register) -> Register:
        """New memory at the start of a cache line, or null."""

    @abstractmethod
    def free(self, c: C, start: Register) -> None: ...

    def map(self, c: C, size: Register) -> Register:
        raise NotImplementedError

    def remap(self, c: C, start: Register, size: Register, larger: Register) -> Register:
        """The new start of a mapping, or null if it could not grow."""
        raise NotImplementedError

    def unmap(self, c: C, start: Register, size: Register) -> None:
        raise NotImplementedError

    @abstractmethod
    def nanoseconds(self, c: C) -> Register:
        """The time by a clock that never goes back."""

    @abstractmethod
    def yield_thread(self, c: C) -> None: ...

    @abstractmethod
    def nap(self, c: C) -> None:
        """Sleep for a millisecond or less."""

    @abstractmethod
    def start_thread(self, c: C, main: Register, argument: Register, stack: Register) -> Register:
        """A handle to join or detach, or 0 if no thread with a stack of this size could start."""

    @abstractmethod
    def join_thread(self, c: C, thread: Register) -> None: ...

    @abstractmethod
    def detach_thread(self, c: C, thread: Register) -> None: ...

    @abstractmethod
    def stack_bounds(self, c: C) -> tuple[Register, Register]:
        """The lowest address of the thread's stack and its size, or zeros."""

    @abstractmethod
    def physical_memory(self, c: C) -> Register: ...

    @abstractmethod
    def processors(self, c: C) -> Register: ...
