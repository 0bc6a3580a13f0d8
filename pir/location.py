"""Where an op came from: a position in a text, or a line of Python."""

import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import NamedTuple

_LIBRARY = os.path.dirname(__file__) + os.sep
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_GO_BETWEENS = {"numpy", "optree", "pandas", "scipy"}


class Location(NamedTuple):
    """Lines and columns count from 1; 0 means that there is none."""

    file: str
    line: int = 0
    column: int = 0
    is_backward: bool = False
    """Whether the op belongs to the backward pass of the code at this position."""

    def __str__(self) -> str:
        return ":".join([self.file, *(str(n) for n in (self.line, self.column) if n)])

    @property
    def short(self) -> str:
        """The same without the file's directory."""
        return str(self._replace(file=self.file.replace("\\", "/").rpartition("/")[2]))


def _is_users(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    package = module.partition(".")[0]
    is_standard = package in sys.stdlib_module_names and frame.f_code.co_filename.startswith(
        (STANDARD_LIBRARY, "<frozen ")
    )
    return not (module.startswith("executor.") or is_standard or package in _GO_BETWEENS)


def user_frames(is_boundary: Callable[[FrameType], bool] | None = None) -> Iterator[FrameType]:
    """The frames of the user's own code, innermost first.

    With `is_boundary`, only the innermost of those that lie within each frame for which it holds.
    """
    frame: FrameType | None = sys._getframe(1)
    found = None
    while frame is not None:
        if found is None and not frame.f_code.co_filename.startswith(_LIBRARY) and _is_users(frame):
            found = frame
        if found and (is_boundary is None or is_boundary(frame)):
            yield found
            found = None
        frame = frame.f_back


def caller() -> Location:
    """The innermost line of Python that is the user's own."""
    for frame in user_frames():
        return Location(frame.f_code.co_filename, frame.f_lineno)
    return Location("<unknown>")
