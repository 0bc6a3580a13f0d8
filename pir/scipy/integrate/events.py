"""Finds where functions of the solution pass through zero, step by step."""

from collections.abc import Sequence
from functools import partial, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from pir.dialects.cf import lists
from pir.dialects.tensor.elementwise import where
from pir.ir import Value
from pir.scipy._solving.brackets import Limits, Point, brent
from pir.scipy._solving.flow import EPSILON, builder, constant, update_if
from pir.scipy._solving.functions import NUMBER, Traced
from pir.scipy.integrate.marching import Segment

_LIMITS = Limits(4 * EPSILON, 4 * EPSILON, 100)


class Event(NamedTuple):
    function: Traced
    direction: Value
    limit: int
    """The occurrence that ends the solution, or 0 if none does."""

    def is_crossed(self, before: Value, after: Value) -> Value:
        rises, falls = (before <= 0) & (after >= 0), (before >= 0) & (after <= 0)
        return (rises & (self.direction >= 0)) | (falls & (self.direction <= 0))

    def time_in(self, segment: Segment, before: Point, after: Point) -> Value:
        return brent(lambda t: self.function(t, segment.at(t)), before, after, _LIMITS).best.x


class Sightings(NamedTuple):
    times: tuple[Value, ...]
    """A list for each event."""
    end: Any = np.nan
    ended_by: Any = -1
    """The position of the event that has ended the solution."""

    @staticmethod
    def none(events: Sequence[Event]) -> "Sightings":
        return Sightings(tuple(lists.empty_list(builder(), [NUMBER.type]) for _ in events))


def any_crossed(events: Sequence[Event], before: Sequence[Value], after: Sequence[Value]) -> Value:
    return reduce(or_, map(Event.is_crossed, events, before, after), constant(False))


def sight(
    events: Sequence[Event],
    seen: Sightings,
    segment: Segment,
    before: Sequence[Value],
    after: Sequence[Value],
) -> Sightings:
    """Add the events of one step, up to the first that is terminal."""
    start, h = segment.start, segment.width
    end, ended_by, found = start + h, seen.ended_by, []
    for i, (event, a, b, times) in enumerate(zip(events, before, after, seen.times, strict=True)):
        search = partial(event.time_in, segment, Point(start, a), Point(start + h, b))
        found.append(t := update_if(event.is_crossed(a, b), constant(np.nan), search))
        if event.limit:
            ends = (lists.length(times) + 1 == event.limit) & ((end - t) / h >= 0)
            end, ended_by = where(ends, t, end), where(ends, i, ended_by)
    pairs = zip(seen.times, found, strict=True)
    kept = (update_if((end - t) / h >= 0, x, partial(lists.append, x, t)) for x, t in pairs)
    return Sightings(tuple(kept), end, ended_by)
