"""The facts about outside state that a compilation relies on. Each call checks them first."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from operator import call, is_
from types import ModuleType
from typing import Any

import numpy as np

from pir.state.holders import MISSING, Saved, is_same
from pir.tracing.tracer import Trace


def _layout(x: Any) -> Any:
    return x.shape, x.dtype, x.flags.c_contiguous or x.strides


def _elements(x: Any) -> Any:
    return x.shape, x.dtype.str, x.tobytes()


def _is_array(x: Any) -> bool:
    return isinstance(x, np.ndarray)


class Guards:
    def __init__(self) -> None:
        self.hidden: list[Any] = []
        """The hidden inputs. If a variable is rebound to an array of the same type, so is this."""
        self.pinned: set[int] = set()
        """The ids of arrays that were also reached by a way that no guard covers."""
        self._known: set[Hashable] = set()
        self._names: dict[str, None] = {}
        self._readers: list[Callable[[], Any]] = []
        self._values: list[Any] = []
        self._wholes: list[Saved] = []
        self._layouts: list[tuple[int, Any]] = []

    def is_new(self, subject: Hashable) -> bool:
        """Whether nothing has asked about this subject before."""
        return subject not in self._known and not self._known.add(subject)  # type: ignore[func-returns-value]

    def covers(self, x: Any) -> bool:
        """Whether something has asked about the state of a library's object."""
        return id(x) in self._known

    def covers_whole(self, target: Any) -> bool:
        return (id(target),) in self._known

    def names(self) -> list[str]:
        """The variables, attributes and keys that were read, but for modules and functions."""
        return list(self._names)

    def expect(self, reader: Callable[[], Any], value: Any, key: Any = None) -> None:
        is_data = not (callable(value) or isinstance(value, ModuleType) or value is MISSING)
        if isinstance(key, str) and is_data:
            self._names[key] = None
        self._readers.append(reader)
        self._values.append(value)

    def expect_whole(self, saved: Saved) -> None:
        if self.is_new((id(saved.holder.target),)):
            self._wholes.append(saved)

    def expect_elements(self, array: Any) -> None:
        """Rely on an array's elements, from which constants may have been computed."""
        if self.is_new(id(array)):
            self.pinned.add(id(array))
            self.expect(partial(_elements, array), _elements(array))

    def close(self, trace: Trace) -> None:
        """Add what a finished trace relies on."""
        self.hidden = trace.hidden
        self._layouts = [(i, _layout(x)) for i, x in enumerate(trace.hidden) if _is_array(x)]
        for source in map(trace.sources.get, trace.specialized):
            if id(source) in trace.arrays:
                self.expect_elements(source)
        for array in trace.guarded.values():
            self.expect_elements(array)

    def now(self) -> "Guards":
        """Guards on the same state, as it is now."""
        made = Guards()
        made.hidden, made.pinned, made._layouts = self.hidden, self.pinned, self._layouts
        made._readers, made._values = self._readers, list(map(call, self._readers))
        made._wholes = [Saved(saved.holder) for saved in self._wholes]
        return made

    def hold(self) -> bool:
        for i, layout in self._layouts:
            if _layout(self.hidden[i]) != layout:
                return False
        try:
            values = list(map(call, self._readers))
        except Exception:  # what gave a value then gives none now
            return False
        if all(map(is_, values, self._values)) and all(map(Saved.is_current, self._wholes)):
            return True
        return self._follow(values, [Saved(saved.holder) for saved in self._wholes])

    def _pairs(self, values: list[Any], wholes: list[Saved]) -> Iterator[tuple[Any, Any]]:
        yield from zip(self._values, values, strict=True)
        for old, new in zip(self._wholes, wholes, strict=True):
            yield old.has_same_keys(new.keys), True
            yield from zip(old.values, new.values, strict=False)

    def _follow(self, values: list[Any], wholes: list[Saved]) -> bool:
        """Accept changes that only rebind equal constants or input arrays, if all do."""
        inputs = {id(x) for x in self.hidden if _is_array(x)} - self.pinned
        successors: dict[int, Any] = {}
        for old, new in self._pairs(values, wholes):
            if id(old) in inputs and type(new) is type(old) and _layout(old) == _layout(new):
                if successors.setdefault(id(old), new) is not new:
                    return False
            elif not is_same(old, new):
                return False
        hidden = [successors.get(id(x), x) for x in self.hidden]
        if len(set(map(id, hidden))) < len(set(map(id, self.hidden))):
            return False
        self.hidden, self._values, self._wholes = hidden, values, wholes
        return True
