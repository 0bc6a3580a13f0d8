"""Traces a block of Python as a region, and passes what it changed to the enclosing trace."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

from pir.capture import templates
from pir.capture.lists import cells_in, from_ir, to_ir
from pir.capture.templates import Leaf, ListOf, Template, describe
from pir.capture.variables import is_traceable, refuse
from pir.errors import UnsupportedError
from pir.ir import Value
from pir.location import caller
from pir.tracing.cells import Cell, Link
from pir.tracing.heap import Snapshot, is_same
from pir.tracing.holders import MISSING, DictEntries, Holder, Saved, SequenceItems
from pir.tracing.staging import inline
from pir.tracing.tracer import Trace, Tracer, active_trace, is_dynamic, value_of


class UnstableTypeError(UnsupportedError):
    """A loop's state has no single type. It may have one once the first trip is peeled."""


class Target(NamedTuple):
    holder: Holder
    key: Any

    def get(self) -> Any:
        return dict(zip(self.holder.keys(), self.holder.values(), strict=False))[self.key]

    def __str__(self) -> str:
        name = self.holder.name(self.key)
        return "the result" if name.startswith(".") else f"`{name}`"


class OuterState:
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

    def changes(self) -> tuple[list[Target], list[tuple[list[Any], Template]]]:
        """The places that were assigned, and the lists to trace, with their elements' templates."""
        places, lists = [], []
        for array, contents in self._opaque:
            if array.tobytes() != contents:
                refuse(f"an array of {array.dtype} cannot be written in a traced loop or branch")
        for saved in self.snapshot.changed():
            holder, target, now = saved.holder, saved.holder.target, Saved(saved.holder)
            is_resized = list(now.keys) != list(saved.keys)
            if isinstance(holder, SequenceItems) and type(target) is not list:
                refuse(_cannot_change(holder, "a list or an array"))
            if type(target) is list and (is_resized or is_dynamic(target)):
                lists.append((target, templates.row_of(describe(target), "this list")))
            elif isinstance(holder, DictEntries) and is_resized:
                problem = _cannot_change(holder, "the same keys throughout")
                raise UnstableTypeError(problem, caller())
            elif id(target) not in self._dead:
                pairs = zip(saved.keys, saved.values, now.values, strict=False)
                places += [Target(holder, key) for key, old, new in pairs if not _is_kept(old, new)]
        return places, lists


def _cannot_change(holder: Holder, remedy: str) -> str:
    return f"a traced loop or branch cannot change what `{holder.label}` has in it; use {remedy}"


def _is_kept(old: Any, new: Any) -> bool:
    if is_traceable(old) and isinstance(new, Tracer):
        return active_trace().array(old, may_have_changed=False) is new
    return is_same(old, new)


Slots: TypeAlias = list[tuple[Leaf | ListOf, Template]]
Pair: TypeAlias = tuple[int, int | Cell]
"""Two arrays that may alias: a slot, and another slot or a cell from outside the region."""
Aliases: TypeAlias = dict[Pair, bool]
"""For each such pair, true if they are identical or disjoint, so that a boolean can say which."""


class RegionTrace(Trace):
    def __init__(self, outer: OuterState, is_repeated: bool = False) -> None:
        super().__init__(active_trace().tracer_class)
        self.is_repeated = is_repeated
        self.outer, self.preexisting = outer, outer.snapshot.seen
        self._after: list[Saved] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Apply the region's changes to Python's state for a `with` block, and undo them after."""
        for saved in self._after:
            saved.restore()
        try:
            with self.recording():
                yield
            self._after = [Saved(saved.holder) for saved in self.outer.snapshot.changed()]
        finally:
            self.outer.snapshot.restore()

    def outer_links(self) -> list[tuple[Cell, Cell]]:
        """The pairs of cells from outside that only this region has linked."""
        assert self.parent is not None
        pairs = ((a, b) for a, others in self.links.items() for b in others)
        outer = ((a, b) for a, b in pairs if self not in (a.owner, b.owner))
        return [(a, b) for a, b in outer if b not in self.parent.linked(a)]

    def finish(self, outputs: Sequence[Value]) -> Callable[..., list[Value]]:
        """End the region. Returns a function that inlines it, given values for its state inputs."""
        for position, value in enumerate(outputs):
            self.builder.output(f"out{position}", value)
        program = self.builder.finish(check=False)

        def copy(given: dict[Value, Value] | None = None) -> list[Value]:
            inputs = {x: value_of(source) for x, source in self.sources.items()} | (given or {})
            return inline(program, [inputs[x] for x in program.inputs.values()])

        return copy


def slots_of(joined: Sequence[Template], given: Sequence[Template]) -> Slots:
    return [pair for a, b in zip(joined, given, strict=True) for pair in templates.slots(a, b)]


def _reaches(slot: Leaf | ListOf, given: Template) -> dict[Cell, Link | bool]:
    """The cells that a slot's value may share memory with. True means that it is that cell."""
    if isinstance(slot, Leaf) and not slot.is_array:
        return {}
    found: dict[Cell, Link | bool] = {}
    is_whole = isinstance(given, Leaf) and given.source.view is None
    for cell in cells_in(given):
        for other, link in {cell: True, **active_trace().linked(cell)}.items():
            # Two lists that hold one array are not one list.
            if isinstance(given, Leaf | ListOf) or not other.is_list:
                found[other] = link if is_whole else None
    return found


def find_links(slots: Slots, inside: Trace | None) -> dict[Pair, Link | bool]:
    """The links, in the active trace, among the values that fill some slots."""
    reached = [_reaches(*pair) for pair in slots]
    owners: dict[Cell, list[int]] = {}
    for j, (_, given) in enumerate(slots):
        for cell in cells_in(given) if reached[j] else ():
            owners.setdefault(cell, []).append(j)
    found: dict[Pair, Link | bool] = {}
    for i, cells in enumerate(reached):
        for cell, link in cells.items():
            if cell.owner is not inside:
                found[i, cell] = link
            for j in owners.get(cell, ()):
                are_lists = isinstance(slots[i][0], ListOf) and isinstance(slots[j][0], ListOf)
                if j != i and (cell.is_list or not are_lists):
                    found[min(i, j), max(i, j)] = link if reached[j][cell] is True else None
    return found


def merge_aliases(known: Aliases, *found: dict[Pair, Link | bool]) -> Aliases:
    aliases = dict(known)
    for pair, link in (item for links in found for item in links.items()):
        aliases[pair] = aliases.get(pair, True) and link is not None
    return aliases


def slots_to_ir(slots: Slots, aliases: Aliases, links: dict[Pair, Link | bool]) -> list[Value]:
    """The IR values that fill the slots, followed by the boolean of each alias that has one."""
    flags = (links.get(pair, False) for pair, is_whole in aliases.items() if is_whole)
    read = active_trace().read
    return [
        *(to_ir(*pair) for pair in slots),
        *(read(flag) if isinstance(flag, Cell) else value_of(flag) for flag in flags),
    ]


def slots_from_ir(
    joined: Sequence[Template], aliases: Aliases, values: Sequence[Value]
) -> list[Any]:
    """The inverse of `slots_to_ir`: a Python value for each template."""
    trace, rest = active_trace(), iter(values)
    made = [
        from_ir(slot, next(rest)) for template in joined for slot, _ in templates.slots(template)
    ]
    for (i, other), is_whole in aliases.items():
        link = Cell(next(rest), trace) if is_whole else None
        trace.link(made[i][1], other if isinstance(other, Cell) else made[other][1], link)
    filled = (x for x, _ in made)
    return [templates.rebuild(template, filled) for template in joined]


def commit(regions: Sequence[RegionTrace], cells: Sequence[Cell], values: Sequence[Value]) -> None:
    """Apply the regions' writes to arrays, and their aliasing, to the enclosing trace."""
    trace = active_trace()
    trace.write_all(dict(zip(cells, values, strict=True)))
    for region in regions:
        trace.invalidated |= {
            c: at for c, at in region.invalidated.items() if c.owner is not region
        }
        for a, b in region.outer_links():
            trace.link(a, b, None)


def assign(places: Sequence[Target], values: Sequence[Any]) -> None:
    for place, value in zip(places, values, strict=True):
        if value is not MISSING or place.get() is not MISSING:
            place.holder.put(place.key, value)
