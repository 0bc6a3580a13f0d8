"""Python lists whose length, or the position that is used in them, is known only at run time.

Such a list keeps its identity, so that every alias sees a change. Its elements are replaced by a
`ListStorage`, which holds a list of the IR, and captured code uses it through a `TracedList`.
"""

from collections.abc import Iterator, Sequence
from operator import getitem, setitem
from typing import Any

from pir import numpy as xp
from pir.capture import prelude, templates
from pir.capture.exposure import exposed
from pir.capture.functions import rewritten
from pir.capture.slots import Renumbered, rebuild, slots, type_of
from pir.capture.templates import NOTHING, Leaf, ListOf, Node, Template, describe
from pir.capture.variables import UNDEFINED, Choice, load, note_duplicate, peek, refuse
from pir.capture.verdicts import judged, never_fails
from pir.dialects.cf import lists
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.promotion import astype
from pir.ir import Block, Value
from pir.ir.dtypes import INT64
from pir.ir.types import ListType
from pir.location import caller
from pir.state.holders import Items
from pir.state.journal import journal
from pir.tracing.cells import Cell
from pir.tracing.static_values import depends_only_on, require_static, static_value
from pir.tracing.tracer import DynamicList, Tracer, active_trace, lift, value_of, wrap


def to_ir(slot: Leaf | ListOf, given: Template) -> Value:
    """Convert what fills a slot to an IR value of the slot's type."""
    builder, type = active_trace().builder, type_of(slot)
    if given.source is UNDEFINED:
        return builder.placeholder(type)
    if isinstance(given.source, Renumbered):
        return builder.constant(given.source.table, INT64)[value_of(given.source.position)]
    if isinstance(slot, Leaf):
        return astype(value_of(given.source), slot.type.dtype)
    assert isinstance(type, ListType)
    if isinstance(given, ListOf):
        storage = given.source[0]
        if (value := storage.value).type == type:
            return value  # type: ignore[no-any-return]
        return lists.tabulate(value, type, lambda i: _fields(slot.row, describe(storage.at(i))))
    assert isinstance(given, Node)
    made = lists.empty_list(builder, type.fields)
    numbers = [x.source for x in given.children if isinstance(x.source, int | float | complex)]
    if numbers and len(numbers) == len(given.children) and isinstance(slot.row, Leaf):
        table = builder.constant(numbers, slot.row.type.dtype)
        return repeat(builder, len(numbers), [made], lambda i, xs: [lists.append(xs, table[i])])[0]
    for element in given.children:
        made = lists.append(made, *_fields(slot.row, element))
    return made


def _fields(row: Template, element: Template) -> list[Value]:
    return [to_ir(*pair) for pair in slots(row, element)]


def from_ir(slot: Leaf | ListOf, value: Value) -> tuple[Any, Cell]:
    """The inverse of `to_ir`. It also returns the cell that holds the value."""
    if isinstance(slot, ListOf):
        storage = ListStorage(slot.row, value)
        items = journal().made([storage])
        if slot.why_fixed:
            journal().frozen[id(items)] = slot.why_fixed
        return items, storage.cell
    x = active_trace().wrap(value, slot.weak, slot.bound)
    x.is_array, x.cell.is_row_major = slot.is_array, slot.is_row_major
    return x, x.cell


def cells_in(template: Template) -> Iterator[Cell]:
    """The cells of all the arrays and traced lists in a value."""
    if isinstance(template, Leaf) and template.is_array:
        yield template.source.cell
    elif isinstance(template, ListOf):
        yield template.source[0].cell
    elif isinstance(template, templates.Option):
        yield from cells_in(template.inner)
    for part in getattr(template, "children", getattr(template, "alternatives", ())):
        yield from cells_in(part)


class ListStorage(DynamicList):
    """The elements of a list, as a list of the IR. `row` is the template of each."""

    is_storage = True

    def __init__(self, row: Template, value: Value) -> None:
        self.row = row
        self.cell = Cell(value, active_trace())

    @property
    def value(self) -> Value:
        return active_trace().read(self.cell)

    def at(self, index: Any) -> Any:
        return self.element(lists.get(self.value, index))

    def element(self, fields: Sequence[Value]) -> Any:
        made = [from_ir(slot, x) for (slot, _), x in zip(slots(self.row), fields, strict=True)]
        for _, cell in made:
            if cell.is_mutable:
                active_trace().mark_overlap(cell, [self.cell])
        return rebuild(self.row, (x for x, _ in made))

    def proxy(self, items: list[Any]) -> "TracedList":
        return TracedList(items)

    def stacked(self) -> Tracer:
        if isinstance(self.row, Leaf):
            return wrap(lists.to_tensor(self.value))
        builder = active_trace().builder
        with builder.inside(Block(builder)):  # only the type is wanted, so the ops are discarded
            sample = self.element([to_ir(slot, NOTHING) for slot, _ in slots(self.row)])
            type = ListType((value_of(xp.asarray(load(sample))).type,))
        rows = lists.tabulate(self.value, type, lambda i: [xp.asarray(load(self.at(i))).value])
        return wrap(lists.to_tensor(rows))


def convert(items: list[Any], row: Template) -> ListStorage:
    """Move a list's elements into the IR, with a type that can also hold elements like `row`."""
    present = describe(items)
    items = journal().writable(Items(items)).target
    wider = templates.join(templates.row_of(present, "this list"), row, "an element of this list")
    if conflict := templates.conflict_in(wider):
        raise conflict.error(conflict.reason, caller())
    if not isinstance(present, ListOf) or wider is not present.row:
        storage = ListStorage(wider, to_ir(ListOf(templates.MERGED, wider), present))
        held = list(cells_in(present))
        if isinstance(present, ListOf):
            held = list(active_trace().linked(held[0]))
        active_trace().mark_overlap(storage.cell, held)
        items[:] = [storage] * (len(items) + 1)  # so that a live iterator finds it
    return items[0]  # type: ignore[no-any-return]


def _position(index: Any) -> Any:
    if isinstance(index, Tracer) and (index.ndim or index.dtype.kind in "fc"):
        raise TypeError(f"list indices must be integers or slices, not {index!r}")
    return astype(value_of(index), INT64) if isinstance(index, Tracer) else index.__index__()


class TracedList(DynamicList):
    """The list methods that captured code can use on a list of the IR."""

    __array_ufunc__ = None

    def __init__(self, items: list[Any]) -> None:
        self.items = items

    @property
    def _storage(self) -> ListStorage:
        return self.items[0]  # type: ignore[no-any-return]

    def stacked(self) -> Tracer:
        return self._storage.stacked()

    def length(self) -> Tracer:
        return wrap(lists.length(self._storage.value), weak=True)

    def _store(self, element: Any, update: Any) -> None:
        template = describe(element)
        storage = convert(self.items, template)
        new = update(storage.value, *_fields(storage.row, template))
        active_trace().write(storage.cell, new)
        active_trace().mark_overlap(storage.cell, cells_in(template))
        self._watch(element)

    def _watch(self, element: Any) -> Any:
        if isinstance(describe(element), Node) and not isinstance(element, tuple):
            note_duplicate(self.items, element)
        return element

    def append(self, element: Any) -> None:
        self._store(element, lists.append)

    def extend(self, elements: Any) -> None:
        rewritten(prelude.extend)(self, elements)

    def pop(self, index: int = -1) -> Any:
        if type(index) is not int or index != -1:
            refuse("only the last element can be popped from a list that a traced loop changes")
        storage = self._storage
        rest, *fields = lists.split_last(storage.value)
        active_trace().write(storage.cell, rest)
        return storage.element(fields)

    def copy(self) -> "TracedList":
        storage = ListStorage(self._storage.row, self._storage.value)
        active_trace().mark_overlap(storage.cell, active_trace().linked(self._storage.cell))
        return TracedList([storage])

    def reverse(self) -> None:
        self.items[:] = self[::-1].items * len(self.items)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._watch(self._storage.at(_position(index)))
        made, value = self.copy(), self._storage.value
        places = xp.arange(self.length())[index].value
        pick = lambda i, xs: [lists.append(xs, *lists.get(value, places[i]))]  # noqa: E731
        empty = lists.empty_list(value.builder, lists.fields_of(value))
        made._storage.cell.initial = repeat(
            value.builder, value_of(wrap(places).size), [empty], pick
        )[0]
        return made

    def __setitem__(self, index: Any, element: Any) -> None:
        if isinstance(index, slice):
            refuse("a slice of a list that a traced loop changes cannot be set; use an array")
        self._store(element, lambda value, *fields: lists.replace(value, _position(index), *fields))

    def __iadd__(self, elements: Any) -> "TracedList":
        self.extend(elements)
        return self

    def __add__(self, elements: Any) -> "TracedList":
        return self.copy().__iadd__(elements)

    def __radd__(self, elements: Any) -> Any:
        made = list(elements)
        rewritten(prelude.extend)(made, self)
        return load(made)

    def __len__(self) -> int:
        remedy = "make it an array first"
        return int(require_static(self.length(), "the length of this list", remedy))

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __eq__(self, other: object) -> bool:
        return list(self) == other

    def __getattr__(self, name: str) -> Any:
        if hasattr(list, name):
            refuse(f"`{name}` cannot be traced on a list that a traced loop changes; use an array")
        raise AttributeError(f"'list' object has no attribute {name!r}")

    def __repr__(self) -> str:
        return format(self.stacked())


class Indexable:
    """Wraps a plain list or tuple that is subscripted, so that the index may be traced."""

    def __init__(self, items: Any) -> None:
        self._items = items

    def _holds_numbers(self) -> bool:
        parts = describe(self._items).children  # type: ignore[union-attr]
        return bool(parts) and all(map(templates.is_number, parts))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, Tracer) and self._holds_numbers():
            row = templates.row_of(describe(list(self._items)), "this list")
            if isinstance(row, Leaf):
                table = astype(lift(exposed(self._items)).value, row.type.dtype)
                return from_ir(row, table[_position(index)])[0]
        if isinstance(index, Tracer) and index.dtype.kind in "biu" and not index.ndim:
            is_chosen = not depends_only_on(index, journal().counters)
            if is_chosen and self._items and static_value(index) is None:
                positions = lift(list(range(len(self._items)))).value
                return Choice(wrap(positions[_position(index)], weak=True), tuple(self._items))
        return peek(judged(getitem, self._items, index))

    def __setitem__(self, index: Any, element: Any) -> None:
        items = self._items
        if isinstance(index, Tracer) and self._holds_numbers():
            if (position := static_value(index)) is None:
                convert(items, describe(element))
                TracedList(items)[index] = element
                return
            index = position
        judged(setitem, items, index, element, real=never_fails)
