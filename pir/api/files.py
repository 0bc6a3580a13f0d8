"""Reads a program from a file in any of its forms, which it tells apart by their content."""

import os
import re
from pathlib import Path
from typing import BinaryIO

from pir.errors import InputError, ProgramError, TypeMismatchError, UnsupportedError
from pir.ir import Program
from pir.location import Location
from pir.paddle.model_json import parse_model
from pir.text.parser import parse

MAX_BYTES = 1 << 29
"""The most text that a program may have. Parameters in a file of their own do not count."""

_CHUNK = 1 << 24
_JSON = re.compile(r'\s*\{\s*"')
_PROTOBUF = re.compile(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x00\x10")
"""How a ProgramDesc starts: with its block 0, and that block's parent."""
_OTHER_FILES = {
    b"\0" * 16: "a .pdiparams file, which holds only parameters; name the .json file beside it",
    b"\x80": "a pickle, such as a .pdparams file, which pir never reads; use paddle.jit.save",
    b"PK\3\4": "a zip archive, such as an .npz file",
}


def load(path: str | os.PathLike[str]) -> Program:
    """The verified program in a file."""
    if not isinstance(path, str | os.PathLike):
        raise TypeMismatchError(f"expected a path, found {type(path).__name__}")
    file = os.fsdecode(path)
    return parse_any(read_file(file), file, Path(file))


def parse_any(text: str, file: str, path: Path | None = None) -> Program:
    """The program in pir's text or either of Paddle's forms. `path` is where the text was."""
    return parse_model(text, file, path) if _JSON.match(text) else parse(text, file)


def read_file(file: str) -> str:
    try:
        with open(file, "rb") as stream:
            return read_text(stream, file)
    except (OSError, ValueError) as error:
        if isinstance(error, ProgramError):
            raise
        reason = getattr(error, "strerror", None) or str(error)
        if os.path.isfile(f"{file}.json"):
            reason += f"; did you mean {file}.json?"
        raise InputError(f"cannot read the file: {reason}", Location(file)) from None


def read_text(stream: BinaryIO, file: str) -> str:
    """Decode UTF-8, or UTF-16 with a byte order mark, and normalise the line endings."""
    data = bytearray()
    while chunk := stream.read(_CHUNK):
        data += chunk
        if len(data) > MAX_BYTES:
            raise ProgramError(f"expected at most {MAX_BYTES >> 20} MiB of text", Location(file))
    _refuse_binary(data, file)
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    try:
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        lines = error.object[: error.start].decode(encoding, "replace").split("\n")
        raise ProgramError(
            f"expected UTF-8 text, found the byte {error.object[error.start]:#04x}",
            Location(file, len(lines), len(lines[-1]) + 1),
        ) from None


def _refuse_binary(data: bytearray, file: str) -> None:
    if _PROTOBUF.match(data) or (file.endswith(".pdmodel") and not data.lstrip().startswith(b"{")):
        raise UnsupportedError(
            "this is Paddle's older protobuf format (.pdmodel), which pir does not read; "
            "export the model with Paddle 3, whose paddle.jit.save writes a .json file",
            Location(file),
        )
    for start, what in _OTHER_FILES.items():
        if data.startswith(start):
            raise ProgramError(f"expected a program, found {what}", Location(file))
