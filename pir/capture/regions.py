"""Traces a block of Python as a region, and passes what it changed to the enclosing trace."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import FunctionType
from typing import Any, TypeAlias

from pir.capture import templates
from pir.capture.exceptions import keep_faults
from pir.capture.lists import cells_in, from_ir, to_ir
from pir.capture.slots import rebuild
from pir.capture.slots import slots as slots_in
from pir.capture.syntax import OUTER, RUNTIME
from pir.capture.templates import Leaf, ListOf, Template, describe
from pir.capture.variables import is_traceable, refuse, traced_array
from pir.errors import UnsupportedError
from pir.ir import Value
from pir.state.holders import (
    MISSING,
    Entries,
    Holder,
    Items,
    Namespace,
    Place,
    Saved,
    Variable,
    is_same,
)
from pir.state.journal import journal
from pir.tracing.cells import Cell, Link
from pir.tracing.staging import inline
from pir.tracing.tracer import Trace, Tracer, active_trace, is_dynamic, value_of

CONSUMERS: ContextVar[tuple[Any, ...]] = ContextVar("consumers", default=())
"""The bodies of the loops that the running generators yield to."""


class UnstableTypeError(UnsupportedError):
    """A loop's state has no single type. It may have one once the first trip is peeled."""


def variables_of(blocks: Sequence[Any]) -> list[Holder]:
    """The local variables that some blocks use. They are assigned with no word to the journal."""
    log = journal()
    blocks = [x.func if isinstance(x, partial) else x for x in (*blocks, *CONSUMERS.get())]
    return [
        Variable(cell, name)
        for block in blocks
        if isinstance(block, FunctionType)
        for name, cell in zip(block.__code__.co_freevars, block.__closure__ or (), strict=True)
        if name not in (RUNTIME, OUTER) and not log.is_outside(cell)
    ]


def value_at(place: Place) -> Any:
    return place.holder.get(place.key)


class _WholeList(Items):
    """A list with one place, which holds all of its elements."""

    def get(self, key: Any) -> Any:
        return list(self.target)

    def put(self, key: Any, value: Any) -> None:
        self.target[:] = value * (len(self.target) + 1 if is_dynamic(value) else 1)

    def name(self, key: Any) -> str:
        return self.label or "list"


class OuterState:
    """Python's state as it is before some blocks run, and the log of what they change in it."""

    def __init__(self, blocks: Sequence[Any], dead: Sequence[str], is_rest: bool = False) -> None:
        """`is_rest` is for the rest of a block, from some point in the calls that it makes.

        That cannot be traced again, so a resized list is a place. The calls end within it.
        """
        self._is_rest = is_rest
        variables = variables_of(blocks)
        if is_rest:
            own = {id(x.target) for x in variables}
            variables += [
                Variable(x, "a variable") for key, x in journal().enclosed.items() if key not in own
            ]
        self.scope = journal().scope(variables)
        self.has_new_keys = False
        self._dead = {id(x.target) for x in variables if x.label in dead}

    def changes(self) -> tuple[list[Place], list[tuple[list[Any], Template]]]:
        """The places that were assigned, and the lists to trace, with their elements' templates."""
        places, lists = [], []
        for saved in self.scope.changed():
            holder, target = saved.holder, saved.holder.target
            is_resized = not saved.has_same_keys(keys := holder.keys())
            if id(target) in self._dead or id(target) in journal().unknown:
                continue
            if self._is_rest and id(target) in self.scope.of_callees:
                continue
            if isinstance(holder, Items) and type(target) is not list:
                refuse(_cannot_change(target, "a list or an array"))
            if type(target) is list and (is_resized or is_dynamic(target)):
                if self._is_rest:
                    places.append(Place(_WholeList(target), ...))
                    continue
                lists.append((target, templates.row_of(describe(target), "this list")))
                continue
            if is_resized and isinstance(holder, Entries) and not isinstance(holder, Namespace):
                self.has_new_keys = True
                if [key for key in keys if key in saved.keys] != [
                    k for k in saved.keys if k in keys
                ]:
                    refuse(_cannot_change(target, "the same order of keys throughout"))
            changes = saved.changes().items()
            places += [
                Place(holder, key) for key, old in changes if not _is_kept(old, holder.get(key))
            ]
        return places, lists


def _cannot_change(target: Any, remedy: str) -> str:
    kind = type(target).__name__
    return f"a traced loop or branch cannot change what this {kind} has in it; use {remedy}"


def _is_kept(old: Any, new: Any) -> bool:
    if is_traceable(old) and isinstance(new, Tracer):
        return traced_array(old) is new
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
        self.outer = outer
        self._after: list[Saved] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Apply the region's changes to Python's state for a `with` block, and undo them after."""
        for saved in self._after:
            saved.restore()
        try:
            with journal().logging(self.outer.scope), self.recording():
                yield
            self._after = [Saved(saved.holder) for saved in self.outer.scope.changed()]
        finally:
            self.outer.scope.restore()

    def outer_links(self) -> list[tuple[Cell, Cell]]:
        """The pairs of cells from outside that only this region has linked."""
        assert self.parent is not None
        pairs = ((a, b) for a, others in self.links.items() for b in others)
        outer = ((a, b) for a, b in pairs if self not in (a.owner, b.owner))
        return [(a, b) for a, b in outer if b not in self.parent.linked(a)]

    def finish(self, outputs: Sequence[Value]) -> Callable[..., list[Value]]:
        """End the region. Returns a function that inlines it, given values for its state inputs."""
        with self.recording():
            keep_faults()
        for position, value in enumerate(outputs):
            self.builder.output(f"out{position}", value)
        program = self.builder.finish(check=False)

        def copy(given: dict[Value, Value] | None = None) -> list[Value]:
            inputs = {x: value_of(source) for x, source in self.sources.items()} | (given or {})
            return inline(program, [inputs[x] for x in program.inputs.values()])

        return copy


def slots_of(joined: Sequence[Template], given: Sequence[Template]) -> Slots:
    return [pair for a, b in zip(joined, given, strict=True) for pair in slots_in(a, b)]


def _reaches(slot: Leaf | ListOf, given: Template) -> dict[Cell, Link | bool]:
    """The cells that a slot's value may share memory with. True means that it is that cell."""
    if isinstance(slot, Leaf) and not slot.is_array:
        return {}
    found: dict[Cell, Link | bool] = {}
    is_whole = isinstance(given, Leaf) and given.source.mapping is None
    if isinstance(slot, Leaf) and isinstance(given, Leaf) and slot.type.dtype != given.type.dtype:
        is_whole = False  # a real array that has become complex cannot follow the original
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
    made = [from_ir(slot, next(rest)) for template in joined for slot, _ in slots_in(template)]
    for (i, other), is_whole in aliases.items():
        link = Cell(next(rest), trace) if is_whole else None
        trace.link(made[i][1], other if isinstance(other, Cell) else made[other][1], link)
    filled = (x for x, _ in made)
    return [rebuild(template, filled) for template in joined]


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


def assign(places: Sequence[Place], values: Sequence[Any]) -> None:
    for place, value in zip(places, values, strict=True):
        if value is not MISSING or value_at(place) is not MISSING:
            journal().writable(place.holder)
            place.holder.put(place.key, value)
