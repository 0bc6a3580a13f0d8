"""Cache keys for Python values. They tell apart what `==` does not, such as 1, 1.0 and True."""

import dataclasses
from collections.abc import Hashable, Iterable
from numbers import Number
from typing import Any

import optree

from pir.tracing import trees


class Static:
    """An argument that is not traced. It equals another that holds the same, in the same types."""

    __slots__ = ("_key", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        self._key = _key(value)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self._key == other._key


class _Identity:
    """Stands for one object, and keeps it alive so that no other takes its id."""

    __slots__ = ("target",)

    def __init__(self, target: Any) -> None:
        self.target = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.target is other.target


def _key(x: Any, around: tuple[int, ...] = ()) -> Hashable:
    kind: Any = type(x)
    if kind is str:
        return x  # type: ignore[no-any-return]
    if kind in (bool, int):
        return kind, x
    if id(x) in around:
        return _Identity(x)
    if isinstance(x, tuple | list | frozenset):  # in the order in which the function sees them
        return kind, *_keys(x, [*x, *getattr(x, "__dict__", {}).items()], around)
    if kind is dict or kind is slice:
        return kind, *_keys(x, x.items() if kind is dict else [x.start, x.stop, x.step], around)
    if not _is_hashable(x):
        return _Identity(x)
    if isinstance(x, Number | range):  # the text tells 0.0 from -0.0, and one NaN is like another
        return kind, repr(x), x if x == x else None
    if dataclasses.is_dataclass(kind) and kind.__eq__ is not object.__eq__:
        fields = (getattr(x, field.name, None) for field in dataclasses.fields(kind))
        return (kind, x), *_keys(x, fields, around)
    return kind, x


def _keys(whole: Any, parts: Iterable[Any], around: tuple[int, ...]) -> list[Hashable]:
    around = (*around, id(whole))
    return [_key(part, around) for part in parts]


def _is_hashable(x: Any) -> bool:
    try:
        hash(x)
    except TypeError:
        return False
    return True


def dict_keys(tree: trees.Tree, structure: trees.Structure) -> Hashable:
    """The keys of each dict in a tree. Equal structures may differ in their order and types."""
    nodes: list[Any] = []
    optree.tree_leaves(tree, nodes.append, namespace=structure.namespace)  # type: ignore[arg-type]
    return tuple([_key(key) for node in nodes if isinstance(node, dict) for key in node])
