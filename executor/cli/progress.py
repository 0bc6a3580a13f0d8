"""Shows how far a long run has got, on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from pir.progress import watched

_FIRST, _EVERY = 1.0, 0.2
_CLEAR = "\r\x1b[K"


def _native_run() -> str:
    contexts = sys.modules.get("executor.native.runtime.contexts")  # importing it would load LLVM
    if contexts is None or (state := getattr(contexts, "progress", lambda: None)()) is None:
        return ""
    return f"trip {state[0]:,}, {state[1] / 2**20:,.1f} MiB in stacks and buffers"


@contextmanager
def shown() -> Iterator[None]:
    """Keep one line up to date, with the stage of compiling or with the trip and the memory."""
    has_line = False

    def show(seconds: float, stage: str) -> None:
        nonlocal has_line
        has_line, state = True, stage or _native_run()
        click.echo(f"{_CLEAR}{seconds:.0f} s{state and ', '}{state}", err=True, nl=False)

    try:
        with watched(show, _FIRST, _EVERY):
            yield
    finally:
        if has_line:
            click.echo(_CLEAR, err=True, nl=False)
