"""`x[...]` and `x.at[...]`."""

from typing import Any

from pir.dialects.tensor.indexing import update
from pir.errors import UnsupportedError
from pir.frontend.eager import traceable
from pir.frontend.tracing import Tracer, on_values, operand_of, value_of
from pir.location import caller


def _subscript(key: Any) -> Any:
    """The key, with IR values in place of arrays."""
    if isinstance(key, tuple):
        return tuple(_subscript(list(k) if isinstance(k, tuple) else k) for k in key)
    if isinstance(key, slice):
        return slice(*map(_subscript, (key.start, key.stop, key.step)))
    is_literal = key is None or key is ... or type(key) is int or (type(key) is list and not key)
    return key if is_literal else value_of(key)


@traceable
def getitem(x: Any, key: Any) -> Tracer:
    return on_values(lambda x: x[_subscript(key)], x)


@traceable
def _update(name: str, x: Any, key: Any, values: Any) -> Tracer:
    return on_values(lambda x: update(name, x, _subscript(key), operand_of(values)), x)


def _check_hints(
    mode: str | None = None, indices_are_sorted: bool = False, unique_indices: bool = False
) -> None:
    if mode not in (None, "promise_in_bounds"):
        raise UnsupportedError(f"mode={mode!r} is not offered: a bad index is an error", caller())


class At:
    """`x.at[index]` is a place in `x`. Its methods return a new array, and leave `x` alone."""

    def __init__(self, array: Any, key: Any = ...) -> None:
        self._array = array
        self._key = key

    def __getitem__(self, key: Any) -> "At":
        return At(self._array, key)

    def get(self, **hints: Any) -> Any:
        _check_hints(**hints)
        return getitem(self._array, self._key)

    def set(self, values: Any, **hints: Any) -> Any:
        """Of equal indices, the last wins."""
        _check_hints(**hints)
        return _update("index_set", self._array, self._key, values)

    def add(self, values: Any, **hints: Any) -> Any:
        """Equal indices each add their part."""
        _check_hints(**hints)
        return _update("index_add", self._array, self._key, values)
