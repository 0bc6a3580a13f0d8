"""The contexts that calls run in. One that is idle keeps its memory for the next call.

What all the idle ones keep has a bound, and is given back when a program that took much is freed.
"""

import ctypes

from executor.native.llvm.memory import Word
from executor.native.runtime import heap, threads
from pir.system import HOST

MAX_IDLE_BYTES = 1 << 30
_TRIFLE = 1 << 20
"""A context may always keep this much."""

_calloc = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)(
    ("PyMem_RawCalloc", ctypes.pythonapi)
)


class Context:
    def __init__(self) -> None:
        # It is never freed: a worker thread may still look at it while Python shuts down.
        self.address: int = _calloc(heap.CONTEXT_WORDS, 8)
        self.words = (ctypes.c_int64 * heap.CONTEXT_WORDS).from_address(self.address)
        self.kept: list[object] = []
        self.workers: list[Context] = []
        self.users: set[object] = set()
        """The tokens of the programs that have left more than a trifle in it."""
        self.is_orphaned = False
        """Whether one of those programs is gone."""
        self.words[heap.REFERENCES.number] = heap.NEVER_RELEASED
        self.words[heap.PYTHON_OBJECTS.number] = id(self.kept)

    def prepare_workers(self, count: int, min_work: int) -> None:
        """Make a context for each thread that the next call may use."""
        if len(self.workers) < count:
            for number in range(len(self.workers), count):
                self.workers.append(worker := Context())
                worker.words[threads.WORKER_INDEX.number] = number
                worker.words[threads.LEADER.number] = self.address
            self._addresses = (ctypes.c_void_p * count)(*(x.address for x in self.workers))
            self.words[threads.WORKERS.number] = ctypes.addressof(self._addresses)
        self.words[threads.THREADS.number] = count
        self.words[threads.MIN_WORK.number] = min_work
        self.words[threads.WORK_SO_FAR.number] = 0

    @property
    def held(self) -> int:
        own: int = self.words[heap.BYTES_IN_USE.number]
        return own + sum([worker.held for worker in self.workers]) if self.workers else own

    def trim(self, everything: bool) -> None:
        trim = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_bool)(heap.trim.address())
        before = self.held
        for context in (self, *self.workers):
            trim(context.address, everything)
            context.kept.clear()
        self.users.clear()
        self.is_orphaned = False
        if before > 16 * _TRIFLE:
            HOST.return_free_memory()

    def take(self, word: Word) -> int:
        """Read a word that compiled code has stored, and clear it."""
        stored: int = self.words[word.number]
        self.words[word.number] = 0
        return stored


_ALL: list[Context] = []
_IDLE: list[Context] = []

# A child has none of the threads that these contexts count on.
HOST.on_fork(after_in_child=_ALL.clear)
HOST.on_fork(after_in_child=_IDLE.clear)


def acquire() -> Context:
    try:
        return _IDLE.pop()
    except IndexError:
        _ALL.append(context := Context())
        return context


def release(context: Context, has_failed: bool, user: object, max_idle: int) -> None:
    """`user` is the token of the program that ran, and `max_idle` its bound on what is kept."""
    context.kept.clear()
    if has_failed or context.is_orphaned:
        context.trim(everything=True)
        context.take(heap.TRIP)
    elif (held := context.held) > _TRIFLE:
        context.users.add(user)
        if held + sum([other.held for other in _IDLE[:]]) > max_idle:
            context.trim(everything=True)
    _IDLE.append(context)


def forget(user: object) -> None:
    """Give back what a program has left. The collector may call this at any point of any thread."""
    for context in [context for context in _ALL if user in context.users]:
        context.is_orphaned = True
        try:
            _IDLE.remove(context)
        except ValueError:
            continue  # it is in use, and will be trimmed when it is released
        context.trim(everything=True)
        _IDLE.append(context)


def progress() -> tuple[int, int] | None:
    """The trip that a running call is on and the bytes it holds, for another thread to show."""
    running = next((context for context in _ALL if context not in _IDLE), None)
    if running is None:
        return None
    return max(x.take(heap.PROGRESS) for x in (running, *running.workers)), running.held


def trim_idle() -> int:
    """Free the idle contexts' memory, and return the bytes that are left, which have leaked."""
    idle = [acquire() for _ in range(len(_IDLE))]
    for context in idle:
        context.trim(everything=False)
    _IDLE.extend(idle)
    return sum(context.held for context in idle)
