"""The two sides of a branch, and the merge of what they leave."""

from collections.abc import Sequence
from typing import Any

from pir.capture import regions, templates
from pir.capture.regions import OuterState, RegionTrace, value_at
from pir.capture.templates import Template, conflict_in, describe
from pir.capture.variables import Conflict
from pir.state.holders import Place
from pir.tracing.tracer import Tracer, active_trace


class Side:
    def __init__(self, outer: OuterState) -> None:
        self.region, self.raises, self.is_refused = RegionTrace(outer), True, False

    def end(self, result: Any) -> None:
        """Note, while its region is running, that it has ended and what it has changed."""
        self.raises, self.result = False, result
        self.places, self.lists = self.region.outer.changes()

    def describe(self, places: Sequence[Place]) -> list[Template]:
        with self.region.running():
            return [describe(self.result), *(describe(value_at(place)) for place in places)]


class Join:
    """The merge of two sides. It has a template for their result, then one per changed place."""

    def __init__(self, sides: Sequence[Side], prefers_first: bool = False) -> None:
        self._sides = sides
        self._places = list({x.identity: x for side in sides for x in side.places}.values())
        names = ["this expression", *map(str, self._places)]
        first, second = self._described = [side.describe(self._places) for side in sides]
        self._joined = list(map(templates.join, first, second, names))
        self.has_conflicts = any(conflict_in(x) or templates.has_choice(x) for x in self._joined)
        for i, template in enumerate(self._joined):
            if prefers_first and (conflict := conflict_in(template)) and not conflict_in(first[i]):
                conflict = Conflict(conflict.reason, conflict.error)
                second[i] = templates.as_option(templates.Opaque(conflict), conflict)
                self._joined[i] = templates.join(first[i], second[i], names[i])

    def record(self, condition: Tracer) -> Any:
        parts = [side.region for side in self._sides]
        slots = [regions.slots_of(self._joined, given) for given in self._described]
        links = []
        for region, filled in zip(parts, slots, strict=True):
            with region.recording():
                links.append(regions.find_links(filled, region))
        aliases, outputs, changed = regions.merge_aliases({}, *links), [], []
        for region, filled, own in zip(parts, slots, links, strict=True):
            with region.running():
                outputs.append(regions.slots_to_ir(filled, aliases, own))
                changed += region.changed()
        cells = [c for c in dict.fromkeys(changed) if all(c not in x.invalidated for x in parts)]
        bodies = [
            region.finish([*map(region.read, cells), *values])
            for region, values in zip(parts, outputs, strict=True)
        ]
        results = active_trace().builder.branch(condition.value, *bodies)
        regions.commit(parts, cells, results[: len(cells)])
        result, *values = regions.slots_from_ir(self._joined, aliases, results[len(cells) :])
        regions.assign(self._places, values)
        return result
