"""Python lists whose length, or the position that is used in them, is known only at run time.

Such a list stays the object that it was, so that every name for it sees a change. But all that it
holds is a `Records`, with a list of the IR, and captured code gets a `TracedList` in its place.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from pir import numpy as xp
from pir.capture import forms, prelude
from pir.capture.forms import NOTHING, Form, Leaf, Node, Rows, describe, slots
from pir.capture.functions import rewritten
from pir.capture.values import NEVER, load, refuse, watch
from pir.dialects.cf import lists
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.promotion import astype
from pir.ir import Value
from pir.ir.types import INT64, ListType
from pir.tracing.cells import Cell
from pir.tracing.knowledge import demand, known
from pir.tracing.tracer import Listed, Tracer, active_trace, lift, value_of, wrap


def lower(slot: Leaf | Rows, given: Form) -> Value:
    """What fills a slot, as a value of its type."""
    builder, type = active_trace().builder, forms.type_of(slot)
    if given.source is NEVER:
        return builder.placeholder(type)
    if isinstance(slot, Leaf):
        return astype(value_of(given.source), slot.type.dtype)
    assert isinstance(type, ListType)
    if isinstance(given, Rows):
        records = given.source[0]
        if (value := records.value).type == type:
            return value  # type: ignore[no-any-return]
        return lists.tabulate(value, type, lambda i: _fields(slot.row, describe(records.at(i))))
    assert isinstance(given, Node)
    made = lists.empty_list(builder, type.fields)
    numbers = [x.source for x in given.children if isinstance(x.source, int | float)]
    if numbers and len(numbers) == len(given.children) and isinstance(slot.row, Leaf):
        table = builder.constant(numbers, slot.row.type.dtype)
        return repeat(builder, len(numbers), [made], lambda i, xs: [lists.append(xs, table[i])])[0]
    for element in given.children:
        made = lists.append(made, *_fields(slot.row, element))
    return made


def _fields(row: Form, element: Form) -> list[Value]:
    return [lower(*pair) for pair in slots(row, element)]


def raised(slot: Leaf | Rows, value: Value) -> tuple[Any, Cell]:
    """The inverse of `lower`, and the cell that holds the value."""
    if isinstance(slot, Rows):
        records = Records(slot.row, value)
        return [records], records.cell
    x = active_trace().wrap(value, slot.weak, slot.reach)
    x.is_array, x.cell.is_ordered = slot.is_array, slot.is_ordered
    return x, x.cell


def cells_in(form: Form) -> Iterator[Cell]:
    """Those of all the arrays and traced lists in a value."""
    if isinstance(form, Leaf) and form.is_array:
        yield form.source.cell
    elif isinstance(form, Rows):
        yield form.source[0].cell
    elif isinstance(form, forms.Option):
        yield from cells_in(form.inner)
    for part in getattr(form, "children", ()):
        yield from cells_in(part)


class Records(Listed):
    def __init__(self, row: Form, value: Value) -> None:
        self.row = row
        self.cell = Cell(value, active_trace())

    @property
    def value(self) -> Value:
        return active_trace().read(self.cell)

    def at(self, index: Any) -> Any:
        return self.element(lists.get(self.value, index))

    def element(self, fields: Sequence[Value]) -> Any:
        made = [raised(slot, x) for (slot, _), x in zip(slots(self.row), fields, strict=True)]
        for _, cell in made:
            if cell.is_mutable:
                active_trace().entangle(cell, [self.cell])
        return forms.rebuild(self.row, (x for x, _ in made))

    def fills(self, items: Any) -> bool:
        return type(items) is list

    def proxy(self, items: list[Any]) -> "TracedList":
        return TracedList(items)

    def stacked(self) -> Tracer:
        if isinstance(self.row, Leaf):
            return wrap(lists.to_tensor(self.value))
        sample, stack = active_trace().builder, xp.asarray
        with sample.inside(type(sample.block)(sample)):
            row = value_of(stack(load(self.element(self._placeholders())))).type
        type_ = ListType((row,))
        rows = lists.tabulate(self.value, type_, lambda i: [value_of(stack(load(self.at(i))))])
        return wrap(lists.to_tensor(rows))

    def _placeholders(self) -> list[Value]:
        return [lower(slot, NOTHING) for slot, _ in slots(self.row)]


def convert(items: list[Any], row: Form) -> Records:
    """Make a list a traced one, whose elements can also have the form `row`."""
    present = describe(items)
    wider = forms.join(forms.row_of(present, "this list"), row, "an element of this list")
    if forms.is_lost(wider):
        refuse(forms.reason(wider))
    if not isinstance(present, Rows) or wider is not present.row:
        records = Records(wider, lower(Rows(forms.MERGED, wider), present))
        held = list(cells_in(present))
        if isinstance(present, Rows):
            held = list(active_trace().partners(held[0]))
        active_trace().entangle(records.cell, held)
        items[:] = [records] * (len(items) + 1)  # so that an iterator under way meets it
    return items[0]  # type: ignore[no-any-return]


def _position(index: Any) -> Any:
    if isinstance(index, Tracer) and (index.ndim or index.dtype.kind == "f"):
        raise TypeError(f"list indices must be integers or slices, not {index!r}")
    return astype(value_of(index), INT64) if isinstance(index, Tracer) else index.__index__()


class TracedList(Listed):
    """What captured code can do with such a list."""

    __array_ufunc__ = None

    def __init__(self, items: list[Any]) -> None:
        self.items = items

    @property
    def _records(self) -> Records:
        return self.items[0]  # type: ignore[no-any-return]

    def parts(self) -> list[Any]:
        return [self.items]

    def stacked(self) -> Tracer:
        return self._records.stacked()

    def length(self) -> Tracer:
        return wrap(lists.length(self._records.value), weak=True)

    def _store(self, element: Any, update: Any) -> None:
        form = describe(element)
        records = convert(self.items, form)
        new = update(records.value, *_fields(records.row, form))
        active_trace().write(records.cell, new)
        active_trace().entangle(records.cell, cells_in(form))
        self._watch(element)

    def _watch(self, element: Any) -> Any:
        if isinstance(describe(element), Node) and not isinstance(element, tuple):
            watch(self.items, element)
        return element

    def append(self, element: Any) -> None:
        self._store(element, lists.append)

    def extend(self, elements: Any) -> None:
        rewritten(prelude.extend)(self, elements)

    def pop(self, index: int = -1) -> Any:
        if type(index) is not int or index != -1:
            refuse("only the last element can be popped from a list that a traced loop changes")
        records = self._records
        rest, *fields = lists.split_last(records.value)
        active_trace().write(records.cell, rest)
        return records.element(fields)

    def copy(self) -> "TracedList":
        records = Records(self._records.row, self._records.value)
        active_trace().entangle(records.cell, active_trace().partners(self._records.cell))
        return TracedList([records])

    def reverse(self) -> None:
        self.items[:] = self[::-1].items

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._watch(self._records.at(_position(index)))
        made, value = self.copy(), self._records.value
        places = xp.arange(self.length())[index].value
        pick = lambda i, xs: [lists.append(xs, *lists.get(value, places[i]))]  # noqa: E731
        empty = lists.empty_list(value.builder, lists.fields_of(value))
        made._records.cell.initial = repeat(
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
        return int(demand(self.length(), "the length of this list", "make it an array first"))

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
    """A plain list or tuple between square brackets, where the index may be traced."""

    def __init__(self, items: Any) -> None:
        self._items = items

    def _holds_numbers(self) -> bool:
        parts = describe(self._items).children  # type: ignore[union-attr]
        return bool(parts) and all(isinstance(x, Leaf) and not x.is_array for x in parts)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, Tracer) or not self._holds_numbers():
            return load(self._items[index])
        row = forms.row_of(describe(list(self._items)), "this list")
        if not isinstance(row, Leaf):
            return load(self._items[index])
        table = astype(lift(self._items).value, row.type.dtype)
        return raised(row, table[_position(index)])[0]

    def __setitem__(self, index: Any, element: Any) -> None:
        items = load(self._items)
        if type(items) is list and isinstance(index, Tracer) and self._holds_numbers():
            if (position := known(index)) is not None:
                index = position
            else:
                convert(items, describe(element))
        load(self._items)[index] = element

    def __delitem__(self, index: Any) -> None:
        del self._items[index]
