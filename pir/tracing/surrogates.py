"""Surrogates: pir's versions of a library's objects, such as sparse matrices.

Captured code gets a surrogate wherever Python would have the object, as it gets a tracer for an
array. A surrogate is made of arrays and a *frame*, which is all the rest. From the same two the
library's object is built again, for a result or for a function that pir has no version of.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Protocol, TypeAlias


class Frame(Protocol):
    """It is hashable, and equal frames build equal objects."""

    @property
    def kind(self) -> type:
        """The library's class."""

    def build(self, arrays: Sequence[Any]) -> Any:
        """A surrogate if any of the arrays is traced, and else the library's object."""


Parts: TypeAlias = tuple[Frame, dict[str, Any]]


class Surrogate:
    """Its attributes are state, which capture carries through loops as it does any record's."""

    __array_ufunc__ = None

    @staticmethod
    def of(original: Any) -> "Surrogate | None":
        """The surrogate of a library's object, with guards on what it has read. None if none."""
        raise NotImplementedError

    @staticmethod
    def parts_of(original: Any) -> Parts | None:
        """Take a library's object apart, if its arrays can be a program's inputs."""
        return None

    def parts(self) -> Parts | None:
        return None

    def example(self) -> Any:
        """An object of the library's class, as like this one as tracing can tell."""
        raise NotImplementedError

    def answer(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """The result of a library's function that only asks its argument, as `np.sum` does."""
        return NotImplemented


_FINDERS: list[Callable[[type], type[Surrogate] | None]] = []


def declare_surrogates(find: Callable[[type], type[Surrogate] | None]) -> None:
    """Let a higher layer say which class stands for each class of a library."""
    _FINDERS.append(find)


@lru_cache(maxsize=1024)
def surrogate_class(kind: type) -> type[Surrogate] | None:
    return next(filter(None, (find(kind) for find in _FINDERS)), None)


def parts_of(x: Any) -> Parts | None:
    """The frame and the arrays of a surrogate, or of an object that can have one."""
    if isinstance(x, Surrogate):
        return x.parts()
    kind: Any = type(x)
    found = surrogate_class(kind)
    return found.parts_of(x) if found else None
