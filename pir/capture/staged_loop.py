"""A Python loop as a loop of the IR. Its body is traced until its state's types are stable."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pir.capture import regions, templates
from pir.capture.lists import convert
from pir.capture.regions import Aliases, OuterState, RegionTrace, UnstableTypeError, value_at
from pir.capture.slots import type_of
from pir.capture.templates import Template, conflict_in, describe, is_widened
from pir.capture.variables import Conflict, Maybe, refuse
from pir.dialects.builtin import declare_input
from pir.ir import Operation, Program, Value, types_of
from pir.ir.types import INDEX, PREDICATE
from pir.location import caller
from pir.state.holders import Place
from pir.tracing.cells import Cell
from pir.tracing.tracer import Tracer, active_trace, value_of

Trip = Callable[[Tracer], bool | Tracer]
"""Runs the trip with this number, and returns whether another follows."""

_MAX_TRACES = 64
_MAX_GROWTH = 6
"""After this many traces, a choice that still gains alternatives would never stop."""


class StagedLoop:
    """A traced loop body. Its only effect on Python's state is that lists may become traced."""

    def __init__(self, trip: Trip, blocks: Sequence[Any], dead: Sequence[str], is_strict: bool):
        self._trip, self._is_strict = trip, is_strict
        self.has_lists = False
        self.builds_constants = False
        """Whether it fills lists only with constants, such as rows of zeros."""
        self._varying: set[Cell] = set()
        self._start(blocks, dead)
        for _ in range(_MAX_TRACES):
            lists = self._trace()
            if lists:
                if not self.has_lists:
                    self.builds_constants = not self._region.hidden and not self.is_nested
                self.has_lists = True
                for items, row in lists:
                    convert(items, row)
                self._start(blocks, dead)
            elif self._has_assumed_wrongly():
                self._start(blocks, dead)
            elif self._is_stable():
                return
        refuse("the structure of this loop's state keeps growing; keep it in a list or an array")

    def _start(self, blocks: Sequence[Any], dead: Sequence[str]) -> None:
        self._outer = OuterState(blocks, dead)
        self._places: list[Place] = []
        self._initial: list[Template] = []
        self._joined: list[Template] = []
        self._aliases: Aliases = {}
        self._traces = 0

    def _trace(self) -> Any:
        region = self._region = RegionTrace(self._outer, is_repeated=True)
        region.varying = self._varying
        with region.running():
            types = [type_of(slot) for slot, _ in self._slots(self._initial)]
            types += [PREDICATE] * sum(self._aliases.values())
            self._number, *self._inputs = (
                declare_input(region.builder, f"state {i}", type)
                for i, type in enumerate([INDEX, *types])
            )
            state = regions.slots_from_ir(self._joined, self._aliases, self._inputs)
            regions.assign(self._places, state)
            self._again = self._trip(region.wrap(self._number, weak=True))
            places, lists = self._outer.changes()
            known = {place.identity for place in self._places}
            fresh = [place for place in places if place.identity not in known]
            self._final = [describe(value_at(place)) for place in [*self._places, *fresh]]
        self._places += fresh
        self._initial += [describe(value_at(place)) for place in fresh]
        return lists

    def _has_assumed_wrongly(self) -> bool:
        """Whether the body took an array for static, and also wrote to it."""
        region = self._region
        found = {cell for cell in region.written if region.imported.get(cell) in region.specialized}
        self._varying |= found
        return bool(found)

    def _slots(self, given: Sequence[Template]) -> regions.Slots:
        return regions.slots_of(self._joined, given)

    def _is_stable(self) -> bool:
        before, trace = self._joined, active_trace()
        known = [*before, *self._initial[len(before) :]]
        self._joined = list(map(templates.join, known, self._final, map(str, self._places)))
        self._traces += 1
        for i, place in enumerate(self._places if self._traces > _MAX_GROWTH else ()):
            if templates.has_choice(self._joined[i]) and self._joined[i] is not known[i]:
                reason = f"{place} takes a new Python value on every trip; keep it as a number"
                self._joined[i] = templates.Opaque(Conflict(reason))
        for conflict in filter(None, map(conflict_in, self._joined if self._is_strict else ())):
            raise UnstableTypeError(conflict.reason, caller())
        if self._is_strict and (self._outer.has_new_keys or any(map(is_widened, self._joined))):
            raise UnstableTypeError("the state of this loop changes its form", caller())
        self._first_links = regions.find_links(self._slots(self._initial), None)
        with self._region.recording():
            self._last_links = regions.find_links(self._slots(self._final), self._region)
        assumed = self._aliases if before == self._joined else {}
        self._aliases = regions.merge_aliases(assumed, self._first_links, self._last_links)
        links = self._region.outer_links()
        for a, b in links:
            trace.link(a, b, None)
        return before == self._joined and assumed == self._aliases and not links

    @property
    def has_conflicts(self) -> bool:
        return any(map(conflict_in, self._joined))

    @property
    def has_choices(self) -> bool:
        pairs = zip(self._places, self._joined, strict=True)
        return any(templates.has_choice(x) for place, x in pairs if place.holder.label != ".error")

    def _ops(self) -> Iterator[Operation]:
        return Program(self._region.builder.root).walk()

    @property
    def size(self) -> int:
        return sum(1 for _ in self._ops())

    @property
    def has_growing_ints(self) -> bool:
        return self._region.has_growing_ints

    @property
    def is_nested(self) -> bool:
        return any(op.is_loop for op in self._ops())

    @property
    def is_plain(self) -> bool:
        """Whether it works on Python's own values alone, so that Python could run it."""
        has_arrays = any(getattr(x.type, "shape", ()) for op in self._ops() for x in op.results)
        is_traced = any(isinstance(x.source, Tracer) for _, x in self._slots(self._initial))
        return not (self._region.hidden or has_arrays or is_traced)

    def record(self, condition: bool | Tracer, first: int) -> None:
        """Add the loop to the trace. `first` is the number of its first trip."""
        trace, region = active_trace(), self._region
        with region.running():
            state = regions.slots_to_ir(self._slots(self._final), self._aliases, self._last_links)
            again, cells = value_of(self._again), region.changed()
            self._check(cells)
            copy = region.finish([again, self._number + 1, *map(region.read, cells), *state])
        inputs = [self._number, *(region.imported[cell] for cell in cells), *self._inputs]
        initial = [
            value_of(first),
            *map(trace.read, cells),
            *regions.slots_to_ir(self._slots(self._initial), self._aliases, self._first_links),
        ]

        def trip(*values: Value) -> list[Value]:
            return copy(dict(zip(inputs, values, strict=True)))

        _, *results = trace.builder.loop(value_of(condition), initial, trip, types_of(inputs))
        regions.commit([region], cells, results[: len(cells)])
        self._leave(results[len(cells) :], has_run=condition is True)

    def _check(self, changed: Sequence[Cell]) -> None:
        """Refuse a loop if one trip changes an array that the next assumes to be unchanged."""
        region = self._region
        for cell in region.imported:
            if cell in region.invalidated:
                region.read(cell)
            if cell in changed and region.imported[cell] in region.specialized:
                refuse("Python needs the value of an array that this loop writes to")

    def _leave(self, results: Sequence[Value], has_run: bool) -> None:
        aliases = self._aliases
        if has_run:  # aliasing that held only before the first trip has then ended
            aliases = {k: whole for k, whole in aliases.items() if whole or k in self._last_links}
        values = regions.slots_from_ir(self._joined, aliases, results)
        for i, (value, final) in enumerate(zip(values, self._final, strict=True)):
            is_set = templates.as_option(final, None).flag.source is True
            if has_run and isinstance(value, Maybe) and is_set:
                values[i] = value.value
        regions.assign(self._places, values)
