"""Records as pytrees: instances of dataclasses, of attrs classes and of `SimpleNamespace`.

A record is also an object, with an identity and attributes that can be assigned, so `trees` takes
it for a leaf. A transform that wants its fields flattens `opened(tree)`. The structure that this
gives builds instances of the class again, without calling `__init__`.
"""

from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from numbers import Number
from types import SimpleNamespace
from typing import Any, NamedTuple

import optree

from pir.api.keys import Static
from pir.devices import is_foreign
from pir.state.holders import MISSING, holders_of
from pir.state.journal import journal
from pir.tracing import trees
from pir.tracing.surrogates import Frame, Parts, Surrogate, parts_of, surrogate_class
from pir.tracing.tracer import current_trace
from pir.tracing.trees import Tree


def is_data(x: Any) -> bool:
    """Whether a leaf is a number or an array, and so can be an input of a program."""
    is_array = isinstance(x, Number) or hasattr(type(x), "__array__") or is_foreign(x)
    return is_array and not isinstance(x, bool | str)


def is_record(x: Any) -> bool:
    return _is_record_class(type(x))  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _is_record_class(kind: Any) -> bool:
    if issubclass(kind, Surrogate) or surrogate_class(kind):
        return not hasattr(kind, "__array__")
    has_fields = hasattr(kind, "__dataclass_fields__") or hasattr(kind, "__attrs_attrs__")
    is_plain = issubclass(kind, SimpleNamespace) or (has_fields and kind.__new__ is object.__new__)
    is_special = any(hasattr(kind, name) for name in ("__array__", "__del__"))
    return is_plain and not is_special and not kind.__module__.startswith("pir.")


def _attributes(record: Any) -> dict[str, Any]:
    """What a record holds. Inside a trace, this is a read that the journal logs."""
    if current_trace() is None:
        holders = holders_of(record)
    else:
        holders = list(map(journal().whole, journal().holders_of(record)))
    return {name: x for each in holders for name, x in each.contents().items() if x is not MISSING}


def _is_library_record(x: Any) -> bool:
    kind: Any = type(x)
    return is_record(x) and bool(isinstance(x, Surrogate) or surrogate_class(kind))


def _parts(x: Any) -> Parts | None:
    """The frame and the arrays of a library's object, such as a sparse matrix."""
    if current_trace() is None:
        return parts_of(x)
    from pir.capture.variables import peek  # it is slow to import

    return parts_of(peek(x))


def walk(tree: Tree, leaves: Container[int] = (), around: tuple[int, ...] = ()) -> Iterator[Any]:
    """Every node and leaf of a tree and of its records, except the objects with these ids."""
    for x in trees.nodes(tree, leaves):
        yield x
        if _is_library_record(x):
            yield from walk(tuple((_parts(x) or (None, {}))[1].values()), leaves)
        elif is_record(x) and id(x) not in around:
            yield from walk(tuple(_attributes(x).values()), leaves, (*around, id(x)))


class _Layout(NamedTuple):
    """All of a record but its children."""

    kind: Any
    names: tuple[str, ...]
    statics: tuple[tuple[str, Static], ...]

    def build(self, children: Sequence[Any]) -> Any:
        fields = {name: static.value for name, static in self.statics}
        fields.update(zip((x for x in self.names if x not in fields), children, strict=True))
        base: Any = SimpleNamespace if issubclass(self.kind, SimpleNamespace) else object
        record = base.__new__(self.kind)
        for name in self.names:
            object.__setattr__(record, name, fields[name])
        return record if current_trace() is None else journal().made(record)


class Field(str):
    """The name of a record's attribute, as it appears in the path to a leaf."""

    owner: type

    @property
    def annotation(self) -> str | None:
        """The text of the type that the class declares for it."""
        for field in getattr(self.owner, "__attrs_attrs__", ()):
            if field.name == self and field.type is not None:
                return str(field.type)
        found = getattr(self.owner, "__dataclass_fields__", {}).get(self)
        return None if found is None else str(found.type)


class _Opened:
    def __init__(self, layout: Frame, children: dict[str, Tree]) -> None:
        self.layout, self.children = layout, children

    def flatten(self) -> tuple[Any, Frame, list[Field]]:
        fields = list(map(Field, self.children))
        for field in fields:
            field.owner = self.layout.kind
        return self.children.values(), self.layout, fields


def _build(layout: Frame, children: Sequence[Any]) -> Any:
    return layout.build(children)


trees.register(_Opened, _Opened.flatten, _build, path_entry_type=optree.GetAttrEntry)


def opened(tree: Tree, all_fields: bool = False) -> Tree:
    """The same tree, in which each record flattens to the fields that hold numbers or arrays.

    The other fields are part of the structure, unless `all_fields` makes them leaves too.
    """

    def open_leaf(x: Any) -> Any:
        if not is_record(x):
            return x
        if _is_library_record(x):
            return x if (parts := _parts(x)) is None else _Opened(*parts)
        fields = current = _attributes(x)
        if current_trace() is not None:
            from pir.capture.exposure import exposed  # it is slow to import

            current = dict(zip(fields, exposed(tuple(fields.values())), strict=True))
        children = {
            name: opened(value, all_fields)
            for name, value in current.items()
            if all_fields or any(map(is_data, walk(value)))
        }
        statics = tuple((name, Static(v)) for name, v in fields.items() if name not in children)
        return _Opened(_Layout(type(x), tuple(fields), statics), children)

    leaves, structure = trees.flatten(tree)
    return structure.unflatten(map(open_leaf, leaves)) if any(map(is_record, leaves)) else tree
