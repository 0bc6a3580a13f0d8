"""`while` and `for`: whether a loop becomes one of the IR, or Python runs it.

A loop of the IR is tried first. If the state changes its type on the first trips, those trips are
peeled. If the body needs concrete Python values, the loop is unrolled.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import count
from typing import Any

from pir.capture.branches import IS_TENTATIVE, both, branch, negation, truth
from pir.capture.choices import split
from pir.capture.exceptions import may_wait
from pir.capture.functions import as_function
from pir.capture.iteration import IS_PAST_BREAK, iterate
from pir.capture.regions import CONSUMERS, UnstableTypeError, variables_of
from pir.capture.sequences import Indexed, indexed
from pir.capture.staged_loop import StagedLoop
from pir.capture.unwinding import propagate, run_block, take_pending
from pir.capture.variables import UNDEFINED, Choice, load, refuse
from pir.capture.verdicts import is_genuine
from pir.ir.traits import Effect
from pir.location import caller
from pir.scopes import setting
from pir.state.journal import journal
from pir.tracing.static_values import static_value
from pir.tracing.tracer import MAX_COUNT, Tracer, active_trace, current_trace

Stop = Callable[[], bool | Tracer] | None
"""Returns whether a `break` or a `return` has ended the loop. None if the loop has neither."""

_MAX_PEELS = 2
_SHORT_LOOP = 4
"""A loop of at most this many trips is unrolled if it has no inner loop."""
_UNROLL_FOR_LISTS = 16
"""A loop of at most this many trips is unrolled if it appends to a list."""
_UNROLL_FOR_INTS = 64
"""A loop of at most this many trips is unrolled if it multiplies ints, which could overflow."""
_MAX_UNROLLED_OPS = 5000
_MAX_IN_PYTHON = 1000
"""A loop of at most this many trips runs in Python if nothing in it is traced."""
_MAX_UNROLLED_TRIPS = 20_000
_MAX_NESTING = 32


class _PyLoop:
    """A loop to trace. `continues(n)` says whether trip n runs, given that all before it did."""

    def __init__(
        self,
        body: Callable[[Any], None],
        continues: Callable[[Any], bool | Tracer],
        blocks: Sequence[Any],
        dead: Sequence[str],
        trips: int | None = None,
        may_stop: bool = True,
    ) -> None:
        self.body, self.continues, self.blocks, self.dead = body, continues, blocks, dead
        self.trips, self.may_stop = trips, may_stop

    def trip(self, number: Any) -> bool | Tracer:
        if isinstance(number, Tracer):
            number.bound = self.trips or MAX_COUNT
            if self.trips is not None and self.trips <= _MAX_UNROLLED_TRIPS:
                journal().counters.add(number.value)
        self.body(number)
        return self.continues(number + 1)

    def _staged_trip(self, number: Tracer) -> bool | Tracer:
        take_pending()  # there is none, or the loop would have ended
        again = run_block(partial(self.trip, number), self.blocks)  # false where it raises
        return False if again is UNDEFINED else again

    def run(
        self,
        condition: bool | Tracer,
        number: int = 0,
        peels: int = _MAX_PEELS,
        is_last: bool = False,
    ) -> None:
        """Trace the trips from `number` on. `condition` says whether the first of them runs."""
        if condition is False:
            return
        failure = reason = None
        is_tentative = IS_TENTATIVE.get() or not is_last
        with _attempt(self.blocks) as undo, setting(IS_TENTATIVE, is_tentative):
            try:
                loop = StagedLoop(self._staged_trip, self.blocks, self.dead, is_strict=peels > 0)
                may_unroll = condition is True and number < _MAX_IN_PYTHON
                if not (reason := may_unroll and self._reason_to_unroll(loop)):
                    loop.record(condition, number)
            except Exception as error:
                failure = error
        if failure is None and not reason:
            propagate(take_pending())
            return
        undo()
        if failure is None:
            _note_unrolled(str(reason))
            self._run_in_python(number)
        elif peels and (isinstance(failure, UnstableTypeError) or may_wait(failure)):
            self._if(condition, lambda: self.run(self.trip(number), number + 1, peels - 1))
        elif not (is_last or IS_TENTATIVE.get()) and self._cannot_unroll(condition):
            self.run(condition, number, peels, is_last=True)
        else:
            _note_unrolled(f"it cannot be traced as a loop: {getattr(failure, 'message', failure)}")
            self._unroll(condition, number, failure)

    def _cannot_unroll(self, condition: bool | Tracer) -> bool:
        if self.trips is None:
            return isinstance(_decided(condition), Tracer)
        return self.trips > _MAX_UNROLLED_TRIPS

    def _run_in_python(self, number: int) -> None:
        condition: bool | Tracer = True
        while condition is True and number < _MAX_IN_PYTHON:
            condition, number = self.trip(number), number + 1
        (self.run if self.trips is None else self._guard)(condition, number)

    def _reason_to_unroll(self, loop: StagedLoop) -> str | None:
        if (self.trips or 0) <= _MAX_IN_PYTHON and loop.is_plain and not loop.is_nested:
            return "nothing in it is traced"
        if self.trips is not None and self.trips <= _MAX_IN_PYTHON and loop.builds_constants:
            return "it builds constants"
        if self.trips is None or self.trips * loop.size > _MAX_UNROLLED_OPS:
            return None
        if self.trips <= _UNROLL_FOR_LISTS and loop.has_lists and not loop.is_nested:
            return "it is short, and appends to a list"
        if self.trips <= _UNROLL_FOR_INTS and loop.has_growing_ints:
            return "it is short, and multiplies ints, which could overflow"
        if loop.has_choices and not self.may_stop:
            return "it is short, and its trips choose among Python's objects"
        return "its trips need different types or objects" if loop.has_conflicts else None

    def _if(self, condition: bool | Tracer, trips: Callable[[], Any]) -> None:
        if isinstance(condition, Tracer):
            branch(
                condition,
                lambda: trips() and None,
                lambda: None,
                self.dead,
                self.blocks,
                is_loop=True,
            )
        elif condition:
            trips()

    def _unroll(
        self, condition: bool | Tracer, number: int, cause: Exception, depth: int = 0
    ) -> None:
        if self.trips is not None:
            if self.trips > _MAX_UNROLLED_TRIPS:
                raise cause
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


def _note_unrolled(reason: str) -> None:
    journal().unrolled.setdefault(caller(), reason)


@contextmanager
def _attempt(blocks: Sequence[Any]) -> Iterator[Callable[[], None]]:
    """Log a `with` block. It gives a function that restores Python's state if the block fails."""
    log, duplicates = journal(), active_trace().root.duplicates
    saved = {key: (x, [*guarded]) for key, (x, guarded) in duplicates.items()}

    def undo() -> None:
        if log.failure is not None:
            raise log.failure
        restore()
        duplicates.clear()
        duplicates.update(saved)

    with log.attempt(variables_of(blocks)) as restore:
        yield undo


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
        _PyLoop(lambda number: body(), continues, [test, body], dead).run(continues(0))


def for_(
    items: Any,
    body: Callable[[Any], None],
    stop: Stop,
    dead: Sequence[str],
    is_nested: bool,
) -> None:
    if type(items) is Choice:
        split(items, lambda each: for_(load(each), body, stop, dead, is_nested), [body])
        return
    if run := as_function(items):
        _push(items, run, body, stop)
        return
    sequence = indexed(items) if current_trace() else None
    length = None if sequence is None else sequence.length
    if sequence is None or (
        isinstance(length, int) and length <= (1 if is_nested else _SHORT_LOOP)
    ):
        if current_trace():
            _note_unrolled("it is over Python objects" if sequence is None else "it is so short")
        _each(items, body, stop, dead)
        return
    start = len(ops := active_trace().builder.root.ops)
    with _attempt([body]) if isinstance(length, Tracer) else nullcontext() as undo:
        try:
            _over(sequence, length, body, stop, dead)
        except Exception as error:
            has_begun = is_genuine(error) or any(
                op.effects & Effect.OBSERVABLE for op in ops[start:]
            )
            if (
                undo is None
                or has_begun
                or sequence.now
                or (length := static_value(sequence.length)) is None
            ):
                raise
        else:
            return
    undo()
    _over(sequence, int(length), body, stop, dead)  # a static length allows unrolling


def _push(generator: Any, run: Any, body: Callable[[Any], None], stop: Stop) -> None:
    """Loop over a generator inside out: its own loops are traced, and each `yield` is a trip."""

    def consume(item: Any) -> bool | Tracer:
        body(item)
        return negation(_is_running(stop))

    with setting(CONSUMERS, (*CONSUMERS.get(), body)):
        run(consume)
    generator.close()
    if stop is not None:
        journal().unknown[id(generator)] = "a loop over this generator may have ended early"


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
    _PyLoop(
        lambda number: body(sequence.at(number)), continues, [body], dead, trips, stop is not None
    ).run(continues(0))


def _each(
    items: Iterable[Any], body: Callable[[Any], None], stop: Stop, dead: Sequence[str]
) -> None:
    """Unroll a loop over any iterable. After a traced `break`, each later trip is a branch."""
    rest, actions = iterate(items), journal().performance.actions
    is_running: bool | Tracer = True
    for number in count():
        is_traced, effects = isinstance(is_running, Tracer), len(actions)
        with setting(IS_PAST_BREAK, is_traced):
            item = next(rest, UNDEFINED)
        if is_traced and (number > _MAX_IN_PYTHON or len(actions) > effects):
            refuse(
                "this loop ends by a condition that is traced, so it cannot run over a generator "
                f"or more than {_MAX_IN_PYTHON} Python objects; loop over a range or an array"
            )
        if item is UNDEFINED:
            return
        if isinstance(is_running, Tracer):
            branch(is_running, partial(body, item), lambda: None, dead, [body], is_loop=True)
        else:
            body(item)
        if (is_running := _is_running(stop)) is False:
            return
