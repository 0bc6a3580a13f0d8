"""Files that a command writes: whole or not at all, and never over what it reads."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from executor.cli.input_files import Source
from pir.errors import InputError
from pir.ir import Program
from pir.location import Location
from pir.viewer import render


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
