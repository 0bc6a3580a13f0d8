"""One interface to read, write and restore Python's variables, attributes and containers."""

from collections.abc import Sequence
from itertools import repeat
from operator import is_
from typing import Any


class _Missing:
    def __repr__(self) -> str:
        return "unset"


MISSING: Any = _Missing()
"""The value of a variable, an attribute or an entry that is not set."""
_ALL_MISSING = repeat(MISSING)


class Holder:
    """An object with assignable places. This base class handles named attributes."""

    def __init__(self, target: Any, label: str, names: Sequence[str] = ()) -> None:
        self.target = target
        self.label = label
        self.names = names

    def keys(self) -> Sequence[Any]:
        return self.names

    def values(self) -> list[Any]:
        return [getattr(self.target, name, MISSING) for name in self.names]

    def put(self, key: Any, value: Any) -> None:
        kind = type if isinstance(self.target, type) else object
        if value is MISSING:
            kind.__delattr__(self.target, key)
        else:
            kind.__setattr__(self.target, key, value)

    def restore(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        for key, old, new in zip(keys, values, self.values(), strict=True):
            if old is not new:
                self.put(key, old)

    def name(self, key: Any) -> str:
        return f"{self.label}.{key}" if self.label else str(key)


class ClosureVariable(Holder):
    def values(self) -> list[Any]:
        try:
            return [self.target.cell_contents]
        except ValueError:
            return [MISSING]

    def put(self, key: Any, value: Any) -> None:
        super().put("cell_contents", value)


class NamedEntries(Holder):
    """Some entries of the `__dict__` of a module or an object."""

    def values(self) -> list[Any]:
        return [*map(self.target.get, self.names, _ALL_MISSING)]

    def put(self, key: Any, value: Any) -> None:
        if value is MISSING:
            self.target.pop(key, None)
        else:
            self.target[key] = value


class DictEntries(NamedEntries):
    def keys(self) -> Sequence[Any]:
        return list(self.target)

    def values(self) -> list[Any]:
        return [*self.target.values(), *self.target]

    def restore(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        dict.clear(self.target)
        for key, value in zip(keys, values, strict=False):
            self.target[key] = value

    def name(self, key: Any) -> str:
        return f"{self.label}[{key!r}]"


class SequenceItems(DictEntries):
    """The items of a list, a set or a deque. The last two can only be restored as a whole."""

    def keys(self) -> Sequence[Any]:
        return range(len(self.target))

    def values(self) -> list[Any]:
        return list(self.target)

    def restore(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        self.target.clear()
        (self.target.update if isinstance(self.target, set) else self.target.extend)(values)


class InstanceAttributes(DictEntries):
    name = Holder.name


class ClassAttributes(Holder):
    def values(self) -> list[Any]:
        return [vars(self.target).get(name, MISSING) for name in self.names]


class Saved:
    """A holder, with a copy of its keys and values at one moment."""

    def __init__(self, holder: Holder) -> None:
        self.holder, self.keys, self.values = holder, holder.keys(), holder.values()

    def is_current(self) -> bool:
        now = self.holder.values()
        return len(now) == len(self.values) and all(map(is_, now, self.values))

    def restore(self) -> None:
        self.holder.restore(self.keys, self.values)
