"""`while` and `for`: whether a loop becomes one of the IR, or Python runs it.

The IR's comes first. If the state changes its type on the first trips, those are traced by
themselves. If the body cannot do without Python's own values, it is unrolled.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count
from types import GeneratorType
from typing import Any

from pir.capture.branches import both, branch, negation, truth
from pir.capture.effects import check_repeatable, check_text, would_raise_in_python
from pir.capture.regions import UnstableTypeError
from pir.capture.sequences import Indexed, indexed
from pir.capture.staged_loop import StagedLoop
from pir.capture.variables import load, peek, refuse
from pir.tracing.heap import Snapshot
from pir.tracing.static_values import static_value
from pir.tracing.tracer import COUNTER_BOUND, Tracer, active_trace, current_trace

Stop = Callable[[], bool | Tracer] | None
"""Says whether a `break` or a `return` has ended the loop, if it has one."""

_MAX_PEELS = 2
_UNROLL_ALWAYS = 4
"""A loop of so few trips, with no loop in it, is better unrolled."""
_UNROLL_FOR_LISTS = 16
"""And one of so few if that lets its lists stay Python's."""
_UNROLL_FOR_INTS = 64
"""And one of so few if that lets its ints be Python's, as large as a factorial needs."""
_MAX_UNROLLED_OPS = 5000
_UNROLL_UNTRACED = 1000
"""And one of so few if nothing in it is traced."""
_MAX_UNROLLED_TRIPS = 20_000
_MAX_NESTING = 32


class _PythonLoop:
    """The trips are numbered. `goes_on(n)` says whether trip n runs, given that the others have."""

    def __init__(
        self,
        body: Callable[[Any], None],
        continues: Callable[[Any], bool | Tracer],
        blocks: Sequence[Any],
        dead: Sequence[str],
        trips: int | None = None,
    ) -> None:
        self.body, self.continues, self.blocks, self.dead = body, continues, blocks, dead
        self.trips = trips

    def trip(self, number: Any) -> bool | Tracer:
        if isinstance(number, Tracer):
            number.bound = self.trips or COUNTER_BOUND
        self.body(number)
        return self.continues(number + 1)

    def run(self, condition: bool | Tracer, number: int = 0, peels: int = _MAX_PEELS) -> None:
        """Trace the trips from this one on."""
        if condition is False:
            return
        undo, failure = _checkpoint(self.blocks), None
        try:
            loop = StagedLoop(self.trip, self.blocks, self.dead, is_strict=peels > 0)
            if (
                condition is not True
                or number >= _UNROLL_UNTRACED
                or not self._is_better_unrolled(loop)
            ):
                loop.record(condition, number)
                return
        except Exception as error:
            failure = error
        undo()
        if failure is None:
            self._run_in_python(number)
        elif peels and (isinstance(failure, UnstableTypeError) or would_raise_in_python(failure)):
            self._if(condition, lambda: self.run(self.trip(number), number + 1, peels - 1))
        else:
            self._unroll(condition, number, failure)

    def _run_in_python(self, number: int) -> None:
        condition: bool | Tracer = True
        while condition is True and number < _UNROLL_UNTRACED:
            condition, number = self.trip(number), number + 1
        (self.run if self.trips is None else self._guard)(condition, number)

    def _is_better_unrolled(self, loop: StagedLoop) -> bool:
        if (self.trips or 0) <= _UNROLL_UNTRACED and loop.is_plain and not loop.is_nested:
            return True
        if self.trips is not None and self.trips <= _UNROLL_UNTRACED and loop.builds_constants:
            return True
        if self.trips is None or self.trips * loop.size > _MAX_UNROLLED_OPS:
            return False
        is_listed = self.trips <= _UNROLL_FOR_LISTS and loop.has_lists and not loop.is_nested
        return (
            is_listed
            or loop.has_conflicts
            or (self.trips <= _UNROLL_FOR_INTS and loop.has_growing_ints)
        )

    def _if(self, condition: bool | Tracer, trips: Callable[[], Any]) -> None:
        if isinstance(condition, Tracer):
            branch(condition, lambda: trips() and None, lambda: None, self.dead, self.blocks)
        elif condition:
            trips()

    def _unroll(
        self, condition: bool | Tracer, number: int, cause: Exception, depth: int = 0
    ) -> None:
        if self.trips is not None and self.trips > _MAX_UNROLLED_TRIPS:
            raise cause
        if self.trips is not None:
            self._guard(condition, number)
            return
        while (decided := _decided(condition)) is True and number < _MAX_UNROLLED_TRIPS:
            condition, number = self.trip(number), number + 1
        if decided is True or depth > _MAX_NESTING:
            raise cause
        self._if(decided, lambda: self._unroll(self.trip(number), number + 1, cause, depth + 1))

    def _guard(self, condition: bool | Tracer, first: int) -> None:
        """Unroll a loop with a known bound: each trip that may not run is a branch."""
        for number in count(first):
            if condition is False:
                return
            self._if(condition, partial(self.body, number))
            condition = self.continues(number + 1)


def _checkpoint(blocks: Sequence[Any]) -> Callable[[], None]:
    """What undoes an attempt to trace a loop."""
    before, duplicates = Snapshot(blocks), active_trace().root.duplicates
    saved = {key: (x, [*guarded]) for key, (x, guarded) in duplicates.items()}

    def undo() -> None:
        before.restore()
        duplicates.clear()
        duplicates.update(saved)

    return undo


def _decided(condition: bool | Tracer) -> bool | Tracer:
    value = static_value(condition) if isinstance(condition, Tracer) else None
    return condition if value is None else bool(value)


def _is_running(stop: Stop) -> bool | Tracer:
    return True if stop is None else negation(truth(load(stop())))


def while_(
    test: Callable[[], Any], body: Callable[[], None], stop: Stop, dead: Sequence[str]
) -> None:
    def continues(number: Any) -> bool | Tracer:
        return both(_is_running(stop), test)  # type: ignore[no-any-return]

    if current_trace() is None:
        while continues(0):
            body()
    else:
        _PythonLoop(lambda number: body(), continues, [test, body], dead).run(continues(0))


def for_(
    items: Iterable[Any],
    body: Callable[[Any], None],
    stop: Stop,
    dead: Sequence[str],
    is_nested: bool,
) -> None:
    sequence = indexed(items) if current_trace() else None
    length = None if sequence is None else sequence.length
    if sequence is None or (
        isinstance(length, int) and length <= (1 if is_nested else _UNROLL_ALWAYS)
    ):
        _each(items, body, stop, dead)
        return
    undo = _checkpoint([body]) if isinstance(length, Tracer) else None
    try:
        _over(sequence, length, body, stop, dead)
    except Exception:
        if undo is None or sequence.now or (length := static_value(sequence.length)) is None:
            raise
        undo()
    else:
        return
    _over(sequence, int(length), body, stop, dead)  # which can be unrolled


def _over(sequence: Indexed, length: Any, body: Any, stop: Stop, dead: Sequence[str]) -> None:
    def continues(number: Any) -> Any:
        end = sequence.now() if sequence.now else length
        is_within, is_running = end is None or number < end, _is_running(stop)
        if is_within is False or is_running is False:
            return False
        if is_within is True or is_running is True:
            return is_running if is_within is True else is_within
        return is_within & is_running

    trips = length if isinstance(length, int) else None
    _PythonLoop(lambda number: body(sequence.at(number)), continues, [body], dead, trips).run(
        continues(0)
    )


def _each(
    items: Iterable[Any], body: Callable[[Any], None], stop: Stop, dead: Sequence[str]
) -> None:
    """Python's own loop. After a `break` that depends on the data, each trip is a branch."""
    check_repeatable(items)
    check_text(items)
    is_running: bool | Tracer = True
    for number, item in enumerate(items):
        item = peek(item)
        if isinstance(is_running, Tracer):
            branch(is_running, lambda: body(item), lambda: None, dead, [body])  # noqa: B023
        else:
            body(item)
        if (is_running := _is_running(stop)) is False:
            return
        if isinstance(is_running, Tracer) and (
            isinstance(items, GeneratorType) or number > _UNROLL_UNTRACED
        ):
            refuse(
                "this loop ends by a condition that is traced, so it cannot run over a generator "
                f"or more than {_UNROLL_UNTRACED} Python objects; loop over a range or an array"
            )
