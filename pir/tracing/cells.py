"""Mutation, which exists only while tracing: an array is a cell that holds its current value.

Each trace keeps what it wrote to itself, so a side of a branch, or a loop's body that is traced
again, leaves nothing to undo.

After `best = x` in a branch, whether two cells are one array depends on the data. Such cells are
*linked*, by a boolean of the program that says so. A write to one leaves the other *behind*, and
it catches up when it is next read. Where they may overlap only in part there is no such boolean:
the write *spoils* the other cell, and to read that is refused.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Self, TypeAlias

from pir.dialects.tensor.shapes import dims, reshape
from pir.errors import UnsupportedError
from pir.ir import Builder, Value
from pir.ir.types import ListType
from pir.location import Location, caller


class Cell:
    __slots__ = ("initial", "is_mutable", "is_row_major", "owner")

    def __init__(self, initial: Value, owner: "CellStore") -> None:
        self.initial = initial
        self.owner = owner
        self.is_mutable = bool(getattr(initial.type, "shape", True))
        """As an array or a list is, and a scalar is not."""
        self.is_row_major = False
        """Whether NumPy would surely store it in row-major order, so that a reshape is a view."""

    @property
    def is_list(self) -> bool:
        return isinstance(self.initial.type, ListType)


Link: TypeAlias = Cell | None
"""A cell with the boolean that says whether two cells are one; None if they may just overlap."""


class CellStore:
    """The cells, as one trace sees them."""

    def __init__(self, parent: Self | None) -> None:
        self.builder = Builder()
        self.parent = parent
        self.imported: dict[Cell, Value] = {}
        """What each cell of an outer trace held when this one began, if it was read."""
        self.written: dict[Cell, Value] = {}
        self.invalidated: dict[Cell, Location] = {}
        self.stale: dict[Cell, dict[Cell, Cell]] = {}
        """The cells that each must catch up with, and their links."""
        self.links: dict[Cell, dict[Cell, Link]] = {}

    def import_cell(self, cell: Cell) -> Value:
        """Make what an outer trace has in a cell a value of this one."""
        raise NotImplementedError

    def ancestry(self) -> Iterator[Self]:
        store: Self | None = self
        while store is not None:
            yield store
            store = store.parent

    def read(self, cell: Cell) -> Value:
        if cell in self.invalidated:
            raise UnsupportedError(
                "this array may share memory with one that is written at "
                f"{self.invalidated[cell]}, and whether it does depends on the data or the layout; "
                "give one of them its own memory with .copy()",
                caller(),
            )
        if cell in self.written:
            value = self.written[cell]
        elif cell.owner is self:
            value = cell.initial
        elif cell in self.imported:
            value = self.imported[cell]
        else:
            value = self.imported[cell] = self.import_cell(cell)
        for other, same in self.stale.pop(cell, {}).items():
            value = self.written[cell] = self._either(self.read(same), self.read(other), value)
        return value

    def _either(self, is_same: Value, newer: Value, own: Value) -> Value:
        shaped = partial(reshape, newer, dims(own))
        return self.builder.branch(is_same, lambda: [shaped()], lambda: [own])[0]

    def write(self, cell: Cell, value: Value) -> None:
        self.write_all({cell: value})
        for other, link in self.linked(cell).items():
            if link is None and (other.is_list or not cell.is_list):  # a list's arrays stay
                self.invalidated[other] = caller()

    def write_all(self, changes: dict[Cell, Value]) -> None:
        """Give cells new values. Those among them that are one array must get the same."""
        for cell, value in changes.items():
            self.read(cell)
            self.written[cell] = value
        for cell in changes:
            for other, link in self.linked(cell).items():
                if link is not None and other not in changes:
                    self.stale.setdefault(other, {})[cell] = link

    def linked(self, cell: Cell) -> dict[Cell, Link]:
        found: dict[Cell, Link] = {}
        for store in self.ancestry():
            found = store.links.get(cell, {}) | found
        return found

    def link(self, a: Cell, b: Cell, link: Link) -> None:
        self.links.setdefault(a, {})[b] = self.links.setdefault(b, {})[a] = link

    def mark_overlap(self, cell: Cell, others: Iterable[Cell]) -> None:
        """Say that a cell may overlap others, and so whatever they may."""
        for other in others:
            for partner in {other, *self.linked(other)} - {cell}:
                if partner is other or not (cell.is_list and partner.is_list):
                    self.link(cell, partner, None)

    def changed(self) -> list[Cell]:
        """The cells of outer traces that this one gave a new value, now that it ends."""
        for cell, others in list(self.stale.items()):
            is_needed = cell in self.imported or any(other.owner is self for other in others)
            if cell.owner is not self and cell not in self.invalidated and is_needed:
                self.read(cell)
        return [
            cell for cell in self.written if cell.owner is not self and cell not in self.invalidated
        ]
