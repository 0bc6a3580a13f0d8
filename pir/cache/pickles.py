"""A result as bytes. What it shares with the program that it was made from is left out.

Loading a pickle can run code, as loading machine code does. So these bytes come only from a store
that nobody but its owner can write to.
"""

import io
import pickle
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from pir.cache.keys import Key, NoKey
from pir.dialects.cf.callbacks import FunctionName
from pir.errors import ProgramError
from pir.ir import Block, Builder, Function, Operation, types_of
from pir.ir.core import values_of
from pir.ir.definition import lookup
from pir.ir.types import Type
from pir.location import Location

_KNOWN_PACKAGES = ("pir", "executor", "numpy", "builtins", "copyreg", "functools", "collections")


def _line(number: int, is_backward: bool) -> None:
    """In a pickle, this stands for one of the key's locations."""


def _borrowed(number: int) -> None:
    """And this for one of the objects that the key has borrowed."""


def _detached(
    name: str,
    operands: Sequence[Type],
    attributes: Mapping[str, Any],
    results: Sequence[Type],
    location: Location,
) -> Operation:
    """An op outside any program. It is enough to find a kernel by, or to name in an error."""
    block = Block(Builder(), operands)
    op = Operation(lookup(name), block.arguments, attributes, (), block, location)
    op.results = values_of(results, op)
    return op


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, key: Key) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._locations = key.locations
        self._borrowed = {id(x): i for i, x in enumerate(key.borrowed)}
        self._names = {x: i for i, x in enumerate(key.borrowed) if isinstance(x, FunctionName)}

    def reducer_override(self, x: Any) -> Any:
        if id(x) in self._borrowed:
            return _borrowed, (self._borrowed[id(x)],)
        if isinstance(x, Location) and (line := x._replace(is_backward=False)) in self._locations:
            return _line, (self._locations[line], x.is_backward)
        if isinstance(x, FunctionName):
            return _borrowed, (self._names[x],)
        if isinstance(x, Operation):
            plain = {name: a for name, a in x.attributes.items() if not isinstance(a, Function)}
            return _detached, (x.name, types_of(x.operands), plain, types_of(x.results), x.location)
        if isinstance(x, type | FunctionType) and x.__module__.split(".")[0] not in _KNOWN_PACKAGES:
            raise NoKey  # the key does not cover its source
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, key: Key) -> None:
        super().__init__(stream)
        lines = [(x, x._replace(is_backward=True)) for x in key.locations]
        self._own = {"_line": lambda i, way: lines[i][way], "_borrowed": key.borrowed.__getitem__}

    def find_class(self, module: str, name: str) -> Any:
        is_own = module == __name__ and name in self._own
        return self._own[name] if is_own else super().find_class(module, name)


def dumps(result: Any, key: Key) -> bytes:
    try:
        _Pickler(stream := io.BytesIO(), key).dump(result)
    except (pickle.PicklingError, AttributeError, KeyError, TypeError, RecursionError):
        raise NoKey from None
    data = stream.getvalue()
    # A message that quotes a line cannot follow it. Such an entry holds only until one moves.
    files = {Location(x.file).short.encode(errors="surrogatepass") for x in key.locations}
    is_pinned = any(file + b":" in data for file in files)
    return pickle.dumps([*key.locations] if is_pinned else None) + data


def loads(data: bytes, key: Key) -> Any:
    stream = io.BytesIO(data)
    if pickle.load(stream) not in (None, [*key.locations]):
        raise NoKey
    try:
        return _Unpickler(stream, key).load()
    except ProgramError:  # it has an op that this process has yet to import
        raise NoKey from None
