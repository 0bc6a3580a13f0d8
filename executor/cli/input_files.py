"""Opens the program that a command is given, and reports what goes wrong with it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import click

from pir.api.files import parse_any, read_file, read_text
from pir.errors import Error
from pir.ir import Program

_WIDTH = 100


class Source(NamedTuple):
    name: str
    text: str


@contextmanager
def opened(file: str) -> Iterator[tuple[Program, Source]]:
    """The program in a file. A fault in it, or in the `with` block, ends the command."""
    name, text = "<stdin>" if file == "-" else file, ""
    try:
        text = read_text(sys.stdin.buffer, name) if file == "-" else read_file(file)
        yield parse_any(text, name, None if file == "-" else Path(file)), Source(name, text)
    except Error as error:
        click.echo(_report(error, name, text), err=True)
        sys.exit(1)
    except MemoryError:
        click.echo(f"{printable(name)}: error: out of memory", err=True)
        sys.exit(1)


def printable(text: str) -> str:
    """Text from a file, without the characters that a terminal would act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _report(error: Error, file: str, text: str) -> str:
    location = error.location
    lines = f"{location or file}: error: {error.message}".split("\n")
    if location is not None and location.file == file and location.line and text:
        source = text.split("\n", location.line)[location.line - 1 : location.line]
        lines += _excerpt("".join(source), max(location.column, 1) - 1)
    return "\n".join(map(printable, lines))


def _excerpt(line: str, column: int) -> list[str]:
    """The part of a line around a column, and a mark under that."""
    start = max(0, min(column - _WIDTH // 3, len(line) - _WIDTH))
    before, after = (
        printable(part.replace("\t", " ").replace("\xa0", " "))
        for part in (line[start:column], line[column : start + _WIDTH])
    )
    before = "..." * (start > 0) + before
    return [f"  {before}{after}{'...' * (start + _WIDTH < len(line))}", f"  {' ' * len(before)}^"]
