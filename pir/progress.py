"""Says on a terminal what a long compilation is doing."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from pir.scopes import setting

_PATIENCE, _INTERVAL = 3.0, 0.5
_STAGES: ContextVar[list[str] | None] = ContextVar("stages", default=None)
"""What this thread is doing, with the innermost last, while another is watching."""


def _is_on_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is none, or it is closed
        return False


@contextmanager
def watched(show: Callable[[float, str], None], first: float, every: float) -> Iterator[None]:
    """On a terminal, have another thread call `show` with the seconds so far and the stage."""
    if _STAGES.get() is not None or not _is_on_terminal():
        yield
        return
    start, done, stages = time.monotonic(), threading.Event(), [""]

    def watch() -> None:
        delay = first
        while not done.wait(delay):
            show(time.monotonic() - start, stages[-1])
            delay = every

    watcher = threading.Thread(target=watch, name="pir progress", daemon=True)
    with suppress(RuntimeError):  # no more threads can be had
        watcher.start()
    try:
        with setting(_STAGES, stages):
            yield
    finally:
        done.set()
        if watcher.is_alive():
            watcher.join()


@contextmanager
def doing(stage: str) -> Iterator[None]:
    """Each stage gets a whole line, since the function that is being traced may print too."""
    said: set[str] = set()

    def show(seconds: float, stage: str) -> None:
        if stage and stage not in said:
            said.add(stage)
            with suppress(OSError, ValueError):
                sys.stderr.write(f"pir: {stage} ({seconds:.0f} s so far)\n")

    with watched(show, _PATIENCE, _INTERVAL):
        stages = _STAGES.get() or []
        stages.append(stage)
        try:
            yield
        finally:
            stages.pop()
