"""The contexts that calls run in. One that is idle keeps its memory for the next call."""

import ctypes

from executor.native.llvm.memory import Word
from executor.native.storage import runtime

_KEPT_BYTES = 1 << 30


class Context:
    def __init__(self) -> None:
        self.words = (ctypes.c_int64 * runtime.CONTEXT_WORDS)()
        self.address = ctypes.addressof(self.words)
        self.kept: list[object] = []
        self.helpers: list[Context] = []
        self.words[runtime.REFERENCES.number] = 1 << 60
        self.words[runtime.KEPT.number] = id(self.kept)

    def hire(self, threads: int) -> None:
        """Provide a context for each thread that the next call may use."""
        if len(self.helpers) < threads:
            self.helpers += [Context() for _ in range(threads - len(self.helpers))]
            self._addresses = (ctypes.c_void_p * threads)(*(x.address for x in self.helpers))
            self.words[runtime.HELPERS.number] = ctypes.addressof(self._addresses)
        self.words[runtime.THREADS.number] = threads

    @property
    def held(self) -> int:
        own: int = self.words[runtime.HELD.number]
        return own + sum([helper.held for helper in self.helpers]) if self.helpers else own

    def trim(self, everything: bool) -> None:
        trim = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_bool)(runtime.trim.address)
        for context in (self, *self.helpers):
            trim(context.address, everything)
            context.kept.clear()

    def take(self, word: Word) -> int:
        """Read a word that compiled code has noted, and clear it."""
        noted: int = self.words[word.number]
        self.words[word.number] = 0
        return noted


_ALL: list[Context] = []
_IDLE: list[Context] = []


def acquire() -> Context:
    try:
        return _IDLE.pop()
    except IndexError:
        _ALL.append(context := Context())
        return context


def give_back(context: Context, has_failed: bool) -> None:
    context.kept.clear()
    if has_failed or context.held > _KEPT_BYTES:
        context.trim(everything=True)
        context.take(runtime.TRIP)
    _IDLE.append(context)


def progress() -> tuple[int, int] | None:
    """For another thread to ask: the trip that a running call is on, and the bytes it holds."""
    running = next((context for context in _ALL if context not in _IDLE), None)
    if running is None:
        return None
    return max(x.take(runtime.PROGRESS) for x in (running, *running.helpers)), running.held


def trim_idle() -> int:
    """Give the idle contexts' free memory back, and return what is left, which has leaked."""
    idle = [acquire() for _ in range(len(_IDLE))]
    for context in idle:
        context.trim(everything=False)
    _IDLE.extend(idle)
    return sum(context.held for context in idle)
