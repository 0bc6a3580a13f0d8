"""Shows how far a long run has got, on a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_FIRST, _EVERY = 1.0, 0.2
_CLEAR = "\r\x1b[K"


@contextmanager
def shown(ask: Callable[[], tuple[int, int] | None]) -> Iterator[None]:
    """Keep one line up to date with what `ask` says: the trip, and the bytes that are held."""
    if not sys.stderr.isatty():
        yield
        return
    start, done = time.monotonic(), threading.Event()

    def watch() -> None:
        if done.wait(_FIRST):
            return
        while not done.wait(_EVERY):
            line = f"{time.monotonic() - start:.0f} s"
            if (state := ask()) is not None:
                line += f", trip {state[0]:,}, {state[1] / 2**20:,.1f} MiB in stacks and buffers"
            click.echo(_CLEAR + line, err=True, nl=False)
        click.echo(_CLEAR, err=True, nl=False)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
