"""A command's files: the program, with a report of its faults, and outputs written atomically."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import click

from pir.api.files import parse_any, read_file, read_text
from pir.errors import Error, InputError
from pir.ir import Program
from pir.location import Location
from pir.viewer import render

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


def check_destination(file: str, sources: Iterable[str]) -> None:
    """Check an output path before the work starts, so that a bad one fails early."""
    path, location = Path(file), Location(file)
    if not os.path.isdir(path.parent):
        raise InputError("cannot write the file: its folder does not exist", location)
    if not os.path.exists(path):
        return
    if not path.is_file():
        raise InputError("cannot write the file: that is not a regular file", location)
    if path.suffix == ".pdiparams" or any(os.path.exists(x) and path.samefile(x) for x in sources):
        raise InputError("--output would overwrite an input; name another file", location)


@contextmanager
def writing(file: str) -> Iterator[BinaryIO]:
    """The file is written under another name, and renamed once the `with` block has succeeded."""
    target = Path(os.path.realpath(file))
    draft = target.with_name(f".pir-{os.urandom(8).hex()}.partial")
    try:
        with draft.open("xb") as stream:
            yield stream
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write the file: {error.strerror}", Location(file)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_page(file: str, program: Program, source: Source, **extras: Any) -> None:
    page = render(program, os.path.basename(source.name), {source.name: source.text}, **extras)
    with writing(file) as stream:
        stream.write(page.html.encode(errors="backslashreplace"))
