"""The state of a library's object as bytes, by which a change to it is noticed."""

import copy
import io
import pickle
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from pir.capture.libraries import (
    is_rng,
    is_users,
)
from pir.capture.variables import (
    Deferred,
)
from pir.state.holders import (
    Variable,
)
from pir.tracing.tracer import DynamicList, Tracer


class Fingerprint(pickle.Pickler):
    """The state of a library's object as `text`, or None there if it has no way to show it."""

    def __init__(self, x: Any) -> None:
        super().__init__(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        self.functions: list[Any] = []
        self.arrays: list[Any] = []
        self.holds_tracers = False
        try:
            self.dump(x)
        except Exception:  # any error of the object's own `__reduce__`
            self.text = None
        else:
            self.text = buffer.getvalue()

    def held(self) -> dict[int, Any]:
        """By id, all the objects that it holds."""
        return {key: x for key, (_, x) in self.memo.copy().items()}

    def reducer_override(self, x: Any) -> Any:
        if isinstance(x, CellType):
            return list, (Variable(x).values(),)
        if isinstance(x, np.ndarray):
            self.arrays.append(x)
        if isinstance(x, Tracer | DynamicList | Deferred):
            self.holds_tracers = True
        elif is_users(x):
            self.functions.append(x)
        elif is_rng(x) and x is np.random.mtrand._rand:
            pass  # every distribution holds it, and a draw from it is noticed by other means
        elif x is str or not isinstance(x, FunctionType | ModuleType | type):
            return NotImplemented
        return str, (id(x),)


def state_of(x: Any) -> bytes | None:
    return Fingerprint(x).text


class Snapshot:
    """A library's object as it was before a call."""

    def __init__(self, target: Any, text: bytes | None) -> None:
        self.target, self._text, self._names = target, text, set(getattr(target, "__dict__", ()))

    def has_changed(self) -> bool:
        """A new private attribute is no change: it is a cache, such as a matrix's sortedness."""
        if state_of(x := self.target) == self._text:
            return False
        if caches := [
            n for n in getattr(x, "__dict__", ()) if n[0] == "_" and n not in self._names
        ]:
            x = copy.copy(x)
            for name in caches:
                del vars(x)[name]
        return not caches or state_of(x) != self._text
