"""Where an op came from: a position in a text, or a line of Python."""

import os
import sys
from types import FrameType
from typing import NamedTuple

_LIBRARY = os.path.dirname(__file__) + os.sep
_GO_BETWEENS = {"contextlib", "dataclasses", "numpy", "optree", "scipy"}


class Location(NamedTuple):
    """Lines and columns count from 1; 0 means that there is none."""

    file: str
    line: int = 0
    column: int = 0
    is_backward: bool = False
    """Whether the op belongs to the backward pass of the code at this position."""

    def __str__(self) -> str:
        return ":".join([self.file, *(str(n) for n in (self.line, self.column) if n)])


def caller() -> Location:
    """The innermost line of Python that is the user's own."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        module = str(frame.f_globals.get("__name__"))
        is_ours = file.startswith(_LIBRARY) or module.startswith("executor.")
        if not is_ours and module.partition(".")[0] not in _GO_BETWEENS:
            return Location(file, frame.f_lineno)
        frame = frame.f_back
    return Location("<unknown>")
