"""A block of Python, traced once: what it changed, and how that gets out of the region."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

from pir.capture import forms
from pir.capture.forms import Form, Leaf, Rows, describe
from pir.capture.lists import Records, cells_in, convert, lower, raised
from pir.capture.values import is_traceable, refuse
from pir.errors import UnsupportedError
from pir.ir import Value
from pir.location import caller
from pir.tracing.cells import Cell, Link
from pir.tracing.heap import Snapshot, is_same
from pir.tracing.holders import MISSING, Entries, Holder, Items, Kept
from pir.tracing.staging import inline
from pir.tracing.tracer import Trace, Tracer, active_trace, value_of


class UnsettledError(UnsupportedError):
    """The state has no one type. It may have one after the first trip of a loop."""


class Place(NamedTuple):
    holder: Holder
    key: Any

    def get(self) -> Any:
        return dict(zip(self.holder.keys(), self.holder.values(), strict=False))[self.key]

    def __str__(self) -> str:
        name = self.holder.name(self.key)
        return "the result" if name.startswith(".") else f"`{name}`"


class Surroundings:
    """The Python state that some blocks can reach, as it is before they run."""

    def __init__(self, blocks: Sequence[Any], dead: Sequence[str]) -> None:
        self.snapshot = Snapshot(blocks)
        self._dead = {
            id(cell)
            for block in blocks
            if isinstance(block, FunctionType) and block.__closure__
            for name, cell in zip(block.__code__.co_freevars, block.__closure__, strict=True)
            if name in dead
        }
        self._opaque = [(x, x.tobytes()) for x in self.snapshot.arrays() if not is_traceable(x)]

    def changes(self) -> tuple[list[Place], list[tuple[list[Any], Form]]]:
        """The places that have new values; and the lists that must be traced, for what rows."""
        places, lists = [], []
        for array, contents in self._opaque:
            if array.tobytes() != contents:
                refuse(f"an array of {array.dtype} cannot be written in a traced loop or branch")
        for kept in self.snapshot.changed():
            holder, now = kept.holder, Kept(kept.holder)
            is_resized = list(now.keys) != list(kept.keys)
            if isinstance(holder, Items) and type(holder.target) is not list:
                refuse(_cannot_change(holder, "a list or an array"))
            if isinstance(holder, Items) and (is_resized or isinstance(now.values[0], Records)):
                lists.append((holder.target, forms.row_of(describe(holder.target), "this list")))
            elif isinstance(holder, Entries) and is_resized:
                raise UnsettledError(_cannot_change(holder, "the same keys throughout"), caller())
            elif id(holder.target) not in self._dead:
                pairs = zip(kept.keys, kept.values, now.values, strict=False)
                places += [Place(holder, key) for key, old, new in pairs if not _is_kept(old, new)]
        return places, lists


def _cannot_change(holder: Holder, remedy: str) -> str:
    return f"a traced loop or branch cannot change what `{holder.label}` has in it; use {remedy}"


def _is_kept(old: Any, new: Any) -> bool:
    if is_traceable(old) and isinstance(new, Tracer):
        return active_trace().array(old, may_have_changed=False) is new
    return is_same(old, new)


def trace_lists(lists: Sequence[tuple[list[Any], Form]]) -> None:
    for items, row in lists:
        convert(items, row)


Slots: TypeAlias = list[tuple[Leaf | Rows, Form]]
Pair: TypeAlias = tuple[int, int | Cell]
"""Two arrays that may be one: a slot, and another slot or a cell from outside the region."""
Aliases: TypeAlias = dict[Pair, bool]
"""True where they are either wholly one array or apart, so that a boolean can say which."""


class Region(Trace):
    def __init__(self, surroundings: Surroundings, is_repeated: bool = False) -> None:
        super().__init__(active_trace().tracer_class)
        self.is_repeated = is_repeated
        self.surroundings, self.outside = surroundings, surroundings.snapshot.seen
        self._after: list[Kept] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within this, Python's state is as the region has it. Outside, it is untouched."""
        for kept in self._after:
            kept.restore()
        try:
            with self.recording():
                yield
            self._after = [Kept(kept.holder) for kept in self.surroundings.snapshot.changed()]
        finally:
            self.surroundings.snapshot.restore()

    def outer_links(self) -> list[tuple[Cell, Cell]]:
        """The pairs of cells from outside that only this region has linked."""
        assert self.parent is not None
        pairs = ((a, b) for a, others in self.links.items() for b in others)
        outer = ((a, b) for a, b in pairs if self not in (a.home, b.home))
        return [(a, b) for a, b in outer if b not in self.parent.partners(a)]

    def finish(self, outputs: Sequence[Value]) -> Callable[..., list[Value]]:
        """What copies the region into the trace around it, given values for some of its inputs."""
        for position, value in enumerate(outputs):
            self.builder.output(f"out{position}", value)
        program = self.builder.finish(check=False)

        def copy(given: dict[Value, Value] | None = None) -> list[Value]:
            inputs = {x: value_of(source) for x, source in self.sources.items()} | (given or {})
            return inline(program, [inputs[x] for x in program.inputs.values()])

        return copy


def slots_of(shapes: Sequence[Form], given: Sequence[Form]) -> Slots:
    return [pair for a, b in zip(shapes, given, strict=True) for pair in forms.slots(a, b)]


def _reaches(slot: Leaf | Rows, given: Form) -> dict[Cell, Link | bool]:
    """The cells that what fills a slot may share memory with. True means that it is that cell."""
    if isinstance(slot, Leaf) and not slot.is_array:
        return {}
    found: dict[Cell, Link | bool] = {}
    is_whole = isinstance(given, Leaf) and given.source.view is None
    for cell in cells_in(given):
        for other, link in {cell: True, **active_trace().partners(cell)}.items():
            # Two lists that hold one array are not one list.
            if isinstance(given, Leaf | Rows) or not other.is_list:
                found[other] = link if is_whole else None
    return found


def relations(slots: Slots, inside: Trace | None) -> dict[Pair, Link | bool]:
    """How the values that fill some slots are linked, in the active trace."""
    reached = [_reaches(*pair) for pair in slots]
    owners: dict[Cell, list[int]] = {}
    for j, (_, given) in enumerate(slots):
        for cell in cells_in(given) if reached[j] else ():
            owners.setdefault(cell, []).append(j)
    found: dict[Pair, Link | bool] = {}
    for i, cells in enumerate(reached):
        for cell, link in cells.items():
            if cell.home is not inside:
                found[i, cell] = link
            for j in owners.get(cell, ()):
                are_lists = isinstance(slots[i][0], Rows) and isinstance(slots[j][0], Rows)
                if j != i and (cell.is_list or not are_lists):
                    found[min(i, j), max(i, j)] = link if reached[j][cell] is True else None
    return found


def aliases_of(known: Aliases, *found: dict[Pair, Link | bool]) -> Aliases:
    aliases = dict(known)
    for pair, link in (item for links in found for item in links.items()):
        aliases[pair] = aliases.get(pair, True) and link is not None
    return aliases


def lowered(slots: Slots, aliases: Aliases, links: dict[Pair, Link | bool]) -> list[Value]:
    """What fills the slots, and then the booleans of the aliases that have one."""
    flags = (links.get(pair, False) for pair, is_whole in aliases.items() if is_whole)
    read = active_trace().read
    return [
        *(lower(*pair) for pair in slots),
        *(read(flag) if isinstance(flag, Cell) else value_of(flag) for flag in flags),
    ]


def rebuilt(shapes: Sequence[Form], aliases: Aliases, values: Sequence[Value]) -> list[Any]:
    """The inverse of `lowered`: a Python value for each form."""
    trace, rest = active_trace(), iter(values)
    made = [raised(slot, next(rest)) for form in shapes for slot, _ in forms.slots(form)]
    for (i, other), is_whole in aliases.items():
        link = Cell(next(rest), trace) if is_whole else None
        trace.link(made[i][1], other if isinstance(other, Cell) else made[other][1], link)
    filled = (x for x, _ in made)
    return [forms.rebuild(form, filled) for form in shapes]


def commit(regions: Sequence[Region], cells: Sequence[Cell], values: Sequence[Value]) -> None:
    """Let the trace around some regions see what they did to its arrays."""
    trace = active_trace()
    trace.adopt(dict(zip(cells, values, strict=True)))
    for region in regions:
        trace.spoiled |= {c: at for c, at in region.spoiled.items() if c.home is not region}
        for a, b in region.outer_links():
            trace.link(a, b, None)


def assign(places: Sequence[Place], values: Sequence[Any]) -> None:
    for place, value in zip(places, values, strict=True):
        if value is not MISSING or place.get() is not MISSING:
            place.holder.put(place.key, value)
