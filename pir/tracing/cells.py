"""Mutation, which exists only while tracing: an array is a cell that holds its current value.

Each trace keeps its writes to itself. So tracing one side of a branch, or tracing a loop's body a
second time, leaves nothing to undo.

After `best = x` in a branch, whether two cells are the same array depends on the data. Such cells
are *linked* by a run-time boolean. A write to one makes the other *stale*, and the next read of
that selects the right value. If two cells may overlap only in part, no boolean can describe them:
a write to one *invalidates* the other, and reading that is an error.

Arrays from outside the trace may share memory, and each is an input of its own. Writes to them are
logged, and a read first *catches up* with those that overlap it. So nothing is looked at until
something is written, and it does not matter when the trace first meets an array.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Self, TypeAlias

from pir.dialects.tensor.shapes import dims, reshape
from pir.errors import UnsupportedError
from pir.ir import Builder, Value
from pir.ir.types import Array, ListType
from pir.location import Location, caller
from pir.tracing.layouts import Layout, dense
from pir.tracing.memory import overwritten, places_of, shares_memory


class Cell:
    __slots__ = ("initial", "is_mutable", "layout", "memory", "owner")

    def __init__(self, initial: Value, owner: "CellStore") -> None:
        self.initial = initial
        self.owner = owner
        shape = getattr(initial.type, "shape", None)
        self.is_mutable = shape != ()
        """True for an array or a list, and false for a scalar."""
        self.layout = Layout(shape, None) if shape and shape[1:] else dense(shape or ())
        self.memory: Array | None = None
        """The array from outside the trace that it stands for."""

    def stand_for(self, array: Array) -> None:
        self.is_mutable, self.layout, self.memory = True, Layout.of(array), array

    @property
    def is_row_major(self) -> bool:
        """Whether NumPy is certain to store it in row-major order, without gaps."""
        return bool(self.layout.is_contiguous)

    @is_row_major.setter
    def is_row_major(self, is_certain: bool) -> None:
        shape = self.layout.shape
        self.layout = dense(shape) if is_certain else Layout(shape, None)

    @property
    def is_list(self) -> bool:
        return isinstance(self.initial.type, ListType)


Link: TypeAlias = Cell | None
"""The cell of the boolean that says whether two cells are one array. None means partial overlap."""


class CellStore:
    """The contents of every cell, as one trace sees them."""

    def __init__(self, parent: Self | None) -> None:
        self.builder = Builder()
        self.parent = parent
        self.imported: dict[Cell, Value] = {}
        """For each outer cell that was read, its value at the start of this trace."""
        self.written: dict[Cell, Value] = {}
        self.invalidated: dict[Cell, Location] = {}
        self.stale: dict[Cell, dict[Cell, Cell]] = {}
        """For each stale cell, the linked cells that were written since, with their links."""
        self.links: dict[Cell, dict[Cell, Link]] = {}
        self.overwritten: set[Cell] = set() if parent is None else parent.overwritten
        """The outside arrays that any trace has written, even one that keeps its writes to itself.

        The program is valid only while these overlap the other outside arrays as they do now.
        """
        self._log: list[tuple[Cell, Location]] = []
        """The writes that reached outside arrays, or may have."""
        self._seen: dict[Cell, int] = {}
        """How much of the log each outside array has caught up with."""

    def import_cell(self, cell: Cell) -> Value:
        """Bring the current value of an outer trace's cell into this trace."""
        raise NotImplementedError

    def ancestry(self) -> Iterator[Self]:
        store: Self | None = self
        while store is not None:
            yield store
            store = store.parent

    def read(self, cell: Cell) -> Value:
        self._catch_up(cell)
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
        self._invalidate_overlaps(cell, None)

    def write_all(self, changes: dict[Cell, Value]) -> None:
        """Write several cells at once. Where they share memory, their values must agree."""
        for cell in changes:
            self.read(cell)
        self._set(changes)
        for cell in changes:
            for other in (cell, *self.linked(cell)):
                if other.memory is not None:
                    self.overwritten.add(other)
                    self._log.append((other, caller()))
        self._seen.update((cell, len(self._log)) for cell in changes if cell.memory is not None)

    def _set(self, changes: dict[Cell, Value]) -> None:
        self.written.update(changes)
        for cell in changes:
            for other, link in self.linked(cell).items():
                if link is not None and other not in changes:
                    self.stale.setdefault(other, {})[cell] = link

    def _invalidate_overlaps(self, cell: Cell, where: Location | None) -> None:
        for other, link in self.linked(cell).items():
            if link is None and (other.is_list or not cell.is_list):  # its elements stay valid
                self.invalidated[other] = where or caller()

    def _catch_up(self, cell: Cell) -> None:
        """Apply the logged writes to each outside array that a cell is, or may be."""
        if self._log or self.invalidated:
            for each in (cell, *self.linked(cell)):
                if each.memory is not None and each not in self.invalidated:
                    self._apply_log(each, each.memory)

    def _apply_log(self, cell: Cell, memory: Array) -> None:
        news = dict(self._log[self._seen.get(cell, 0) :]) | self.invalidated
        self._seen[cell] = len(self._log)
        for other, where in news.items():
            if other is cell or other.memory is None or not shares_memory(memory, other.memory):
                continue
            places = places_of([memory, other.memory])
            # If either may have been written, which of them is the newer depends on the data.
            if places is None or cell in news or other in self.invalidated:
                self.invalidated |= dict.fromkeys([cell, *self.linked(cell)], where)
                return
            self._set({cell: overwritten(self.read(cell), self.read(other), places)})
            self._invalidate_overlaps(cell, where)

    def linked(self, cell: Cell) -> dict[Cell, Link]:
        found: dict[Cell, Link] = {}
        for store in self.ancestry():
            found = store.links.get(cell, {}) | found
        return found

    def link(self, a: Cell, b: Cell, link: Link) -> None:
        self.links.setdefault(a, {})[b] = self.links.setdefault(b, {})[a] = link

    def mark_overlap(self, cell: Cell, others: Iterable[Cell]) -> None:
        """Record that a cell may overlap some others, and so any cell that they may overlap."""
        for other in others:
            for partner in {other, *self.linked(other)} - {cell}:
                if partner is other or not (cell.is_list and partner.is_list):
                    self.link(cell, partner, None)

    def changed(self) -> list[Cell]:
        """The outer cells that this trace has written. Call it when the trace ends."""
        for cell in list(self.imported):
            self._catch_up(cell)
        for cell, others in list(self.stale.items()):
            is_needed = cell in self.imported or any(other.owner is self for other in others)
            if cell.owner is not self and cell not in self.invalidated and is_needed:
                self.read(cell)
        return [
            cell for cell in self.written if cell.owner is not self and cell not in self.invalidated
        ]
