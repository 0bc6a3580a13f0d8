"""Everything that pir raises. Each class is also the built-in one that a user would catch."""

import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, ParamSpec, Self, TypeVar

import numpy as np

from pir.location import Location, caller
from pir.thread_stack import has_room, on_new_stack

P = ParamSpec("P")
T = TypeVar("T")


class Error(Exception):
    """Something is wrong with a program or with its inputs."""

    _names_trip = False

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message

    def at(self, location: Location, subject: str = "") -> Self:
        """Say where the error arose, unless code closer to its cause already has."""
        if self.location is None:
            self.location = location
            if subject:
                self.message = f"{subject}: {self.message}"
        return self


def on_trip(error: Error, trip: int) -> Error:
    """Say how far a loop had got. Trips count from 1, and only the innermost loop is named."""
    if not error._names_trip:
        error._names_trip = True
        error.message += f" (on trip {trip})"
    return error


class ProgramError(Error, ValueError):
    """A program is malformed: its syntax, its scopes, or an op's operands and attributes."""


class TypeMismatchError(Error, TypeError):
    """A value has the wrong dtype, kind or structure."""


class ShapeError(Error, ValueError, TypeError):
    """Shapes do not fit. NumPy calls that a ValueError and JAX a TypeError, so it is both."""


class IndexingError(Error, IndexError):
    """An index is out of range or malformed, or a stack is empty."""


class DomainError(Error, ValueError):
    """An op has no result for these values."""


class LinAlgError(DomainError, np.linalg.LinAlgError):
    """A matrix is singular or not positive definite, or its decomposition did not converge."""


class ConvergenceError(Error, ArithmeticError):
    """A solver gave up before it met its tolerance."""


class CheckError(Error, AssertionError):
    """A condition given to `pir.debug.check` is false."""


class InputError(Error, ValueError, TypeError):
    """An input or argument is missing, surplus, or not what the program declares."""


class UnsupportedError(Error, NotImplementedError):
    """The request makes sense, but pir cannot do it."""


class NeedsPythonError(UnsupportedError):
    """Only Python itself can give the right result. `jit` then runs the function as it is."""


class OutOfMemoryError(Error, MemoryError):
    """There is too little memory to run a program, or to compile it."""


class DerivativeError(Error, AssertionError):
    """A derivative disagrees with finite differences."""


class RankError(Error, RuntimeError):
    """The ranks of a sharded program do not fit its mesh, disagree, or have lost one of them."""


class DerivativeWarning(UserWarning):
    """A derivative is that of the program as it ran, and probably not the one that was meant."""


class PerformanceWarning(UserWarning):
    """The result is right, but it comes more slowly than it could."""


_WARNED: dict[str, dict[Any, Any]] = {}
"""For each file, what `warnings` keeps so as to show a warning once."""
NOTED_WARNINGS: ContextVar[list[Any] | None] = ContextVar("noted_warnings", default=None)
"""If set, it collects the arguments of each `warn_at`, so that the warning can be given again."""


def warn_at(location: Location, message: str, category: type[Warning]) -> None:
    """Warn about a line that is not running, such as the one that an op came from."""
    if (noted := NOTED_WARNINGS.get()) is not None:
        noted.append((location, message, category))
    registry = _WARNED.setdefault(location.file, {})
    warnings.warn_explicit(message, category, location.file, location.line, registry=registry)


def located(function: Callable[P, T]) -> Callable[P, T]:
    """Give the errors of a function that users call the line from which they called it.

    Any thread may call such a function, so it also gets room on the stack.
    """

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            if has_room():
                return function(*args, **kwargs)
            return on_new_stack(partial(function, *args, **kwargs))
        except Error as error:
            error.at(caller())
            raise

    return wrapper


def count(n: int, noun: str) -> str:
    return f"{n} {noun}{'' if n == 1 else 's'}"


def verbatim(text: str) -> str:
    """Escape a text's braces, so that it is a format string with no fields."""
    return text.replace("{", "{{").replace("}", "}}")


def listing(names: Iterable[str]) -> str:
    return ", ".join(repr(name) for name in names) or "none"


def suggestion(name: str, known: Iterable[str]) -> str:
    """ "; did you mean ...?" for a name that is close to a known one, and else an empty string."""
    from difflib import get_close_matches

    # One wrong letter is a large part of a short name, but the first is seldom the wrong one.
    names = list(known)
    close = get_close_matches(name, names, n=1, cutoff=0.8)
    if not close and len(name) < 6:
        close = get_close_matches(name, [x for x in names if x[:1] == name[:1]], n=1, cutoff=0.6)
    return f"; did you mean {close[0]!r}?" if close else ""
