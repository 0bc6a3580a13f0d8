"""One interface to read, write and restore Python's variables, attributes and containers."""

from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from functools import partial
from operator import is_
from types import EllipsisType, MemberDescriptorType, NoneType
from typing import Any, NamedTuple

import numpy as np

ATOMS = frozenset(
    {NoneType, EllipsisType, bool, int, float, complex, str, bytes, range, np.float64, np.int64}
)
"""The commonest types that cannot change and hold nothing that can."""

CONTAINERS = (OrderedDict, dict, list, set, deque, bytearray)


class _Missing:
    def __repr__(self) -> str:
        return "unset"


MISSING: Any = _Missing()
"""The value of a variable, an attribute or an entry that is not set."""


def is_same(a: Any, b: Any) -> bool:
    """Whether these are one object or equal constants. 0.0 differs from -0.0; NaN equals NaN."""
    kind = type(a)
    if a is b or kind is not type(b):
        return a is b
    if kind is tuple:
        return len(a) == len(b) and all(map(is_same, a, b))
    is_constant = kind in ATOMS or issubclass(kind, np.generic)
    return is_constant and (a == b if kind in (int, str, bytes) else repr(a) == repr(b))


def container_type(x: Any) -> Any:
    """The built-in container that `x` is an instance of. Its methods run no code of the user's."""
    return next(kind for kind in CONTAINERS if isinstance(x, kind))


class Holder:
    """An object with places that can be assigned. `label` is what the user calls it."""

    def __init__(self, target: Any, label: str = "") -> None:
        self.target = target
        self.label = label

    def keys(self) -> Sequence[Any]:
        raise NotImplementedError

    def get(self, key: Any) -> Any:
        raise NotImplementedError

    def put(self, key: Any, value: Any) -> None:
        raise NotImplementedError

    def values(self) -> list[Any]:
        return list(map(self.get, self.keys()))

    def contents(self) -> dict[Any, Any]:
        return _paired(self.keys(), self.values())

    def reader(self, key: Any) -> Callable[[], Any]:
        """`get`, in the form that a guard runs fastest."""
        return partial(self.get, key)

    def restore(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        for key, value in (dict.fromkeys(self.keys(), MISSING) | _paired(keys, values)).items():
            if self.get(key) is not value:
                self.put(key, value)

    def copy(self) -> "Holder":
        """A holder of the same contents, whose changes nothing else can see."""
        pairs = self.contents().items()
        return Namespace({key: x for key, x in pairs if x is not MISSING}, self.label)

    def name(self, key: Any) -> str:
        return ".".join(filter(None, [self.label, key]))


def _paired(keys: Sequence[Any], values: Sequence[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


class Variable(Holder):
    """A cell of a closure. Its one key is None."""

    def keys(self) -> Sequence[Any]:
        return (None,)

    def get(self, key: Any) -> Any:
        try:
            return self.target.cell_contents
        except ValueError:
            return MISSING

    def put(self, key: Any, value: Any) -> None:
        if value is MISSING:
            del self.target.cell_contents
        else:
            self.target.cell_contents = value


class Slots(Holder):
    """The attributes that an object keeps in `__slots__`."""

    def __init__(self, target: Any, label: str = "") -> None:
        super().__init__(target, label)
        self._members = {
            name: member
            for kind in type(target).__mro__[::-1]
            if "__slots__" in vars(kind)
            for name, member in vars(kind).items()
            if type(member) is MemberDescriptorType
        }

    def keys(self) -> Sequence[Any]:
        return list(self._members)

    def get(self, key: Any) -> Any:
        try:
            return self._members[key].__get__(self.target)
        except AttributeError:
            return MISSING

    def put(self, key: Any, value: Any) -> None:
        if value is MISSING:
            self._members[key].__delete__(self.target)
        else:
            self._members[key].__set__(self.target, value)


class ClassAttributes(Holder):
    def keys(self) -> Sequence[Any]:
        return list(vars(self.target))

    def get(self, key: Any) -> Any:
        return vars(self.target).get(key, MISSING)

    def reader(self, key: Any) -> Callable[[], Any]:
        return partial(vars(self.target).get, key, MISSING)

    def put(self, key: Any, value: Any) -> None:
        if value is MISSING:
            type.__delattr__(self.target, key)
        else:
            type.__setattr__(self.target, key, value)


class ThreadLocal(Holder):
    """The attributes of a `threading.local`, for whichever thread asks."""

    def keys(self) -> Sequence[Any]:
        return list(self.target.__dict__)

    def get(self, key: Any) -> Any:
        return self.target.__dict__.get(key, MISSING)

    def put(self, key: Any, value: Any) -> None:
        Namespace(self.target.__dict__).put(key, value)


class Entries(Holder):
    """The entries of a dict."""

    def keys(self) -> Sequence[Any]:
        return list(container_type(self.target).keys(self.target))

    def values(self) -> list[Any]:
        return list(container_type(self.target).values(self.target))

    def get(self, key: Any) -> Any:
        return dict.get(self.target, key, MISSING)

    def reader(self, key: Any) -> Callable[[], Any]:
        return partial(dict.get, self.target, key, MISSING)

    def put(self, key: Any, value: Any) -> None:
        kind = container_type(self.target)
        if value is not MISSING:
            kind.__setitem__(self.target, key, value)
        elif self.get(key) is not MISSING:
            kind.__delitem__(self.target, key)

    def restore(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        if list(keys) != self.keys():
            container_type(self.target).clear(self.target)
        super().restore(keys, values)

    def copy(self) -> Holder:
        kind = container_type(self.target)
        return type(self)(kind(kind.items(self.target)), self.label)

    def name(self, key: Any) -> str:
        return f"{self.label}[{key!r}]"


class Namespace(Entries):
    """The `__dict__` of a module or an object."""

    name = Holder.name


class Items(Holder):
    """The items of a list, a deque, a set or a bytearray. Only a list's are assigned one by one."""

    def keys(self) -> Sequence[Any]:
        return range(container_type(self.target).__len__(self.target))

    def values(self) -> list[Any]:
        return list(container_type(self.target).__iter__(self.target))

    def get(self, key: Any) -> Any:
        items = self.target
        size = list.__len__(items)
        return list.__getitem__(items, key) if -size <= key < size else MISSING

    def put(self, key: Any, value: Any) -> None:
        list.__setitem__(self.target, key, value)

    def restore(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        kind = container_type(self.target)
        kind.clear(self.target)
        (kind.update if kind is set else kind.extend)(self.target, values)

    def copy(self) -> Holder:
        kind = container_type(self.target)
        made = deque(self.values(), self.target.maxlen) if kind is deque else kind.copy(self.target)
        return Items(made, self.label)

    name = Entries.name


def contents_of(container: Any, label: str = "") -> Holder:
    return (Entries if isinstance(container, dict) else Items)(container, label)


def holders_of(x: Any) -> list[Holder]:
    """Where a container keeps its contents, or any other object its attributes."""
    found = [contents_of(x)] if isinstance(x, CONTAINERS) else []
    if type(x) in CONTAINERS:
        return found
    if not found and (slots := Slots(x)).keys():
        found.append(slots)
    if type(x).__dictoffset__ and (namespace := namespace_of(x)) is not x:
        found.append(Namespace(namespace))
    return found


def namespace_of(x: Any) -> dict[str, Any]:
    """`vars(x)`, with none of the user's code run."""
    return object.__getattribute__(x, "__dict__")  # type: ignore[no-any-return]


class Place(NamedTuple):
    holder: Holder
    key: Any

    def __str__(self) -> str:
        name = self.holder.name(self.key)
        return "the result" if name.startswith(".") else f"`{name}`"

    @property
    def identity(self) -> tuple[int, Any]:
        return id(self.holder.target), self.key


class Saved:
    """A holder, with a copy of its keys and values at one moment."""

    def __init__(self, holder: Holder) -> None:
        self.holder, self.keys, self.values = holder, holder.keys(), holder.values()

    def has_same_keys(self, keys: Sequence[Any]) -> bool:
        if type(keys) is range:
            return keys == self.keys
        return len(keys) == len(self.keys) and all(map(is_same, keys, self.keys))

    def is_current(self) -> bool:
        now = self.holder.values()
        is_kept = len(now) == len(self.values) and all(map(is_, now, self.values))
        return is_kept and self.has_same_keys(self.holder.keys())

    def changes(self) -> dict[Any, Any]:
        """The saved value of each place that now holds another."""
        before = _paired(self.keys, self.values)
        now = self.holder.contents()
        pairs = ((key, before.get(key, MISSING)) for key in before | now)
        return {key: old for key, old in pairs if old is not now.get(key, MISSING)}

    def restore(self) -> None:
        self.holder.restore(self.keys, self.values)
