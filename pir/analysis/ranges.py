"""What the integers of a program can be, and how many trips its loops take.

    for i in range(n):                  i = t, where 0 <= t <= n - 1
        for j in range(i + 1, n):       j = t + u + 1, where 0 <= u <= n - t - 2
            x[j - i]                    j - i = u + 1, which is from 1 to n - 1

An int64 scalar has an affine *form* over trip numbers and other scalars. Integer ops wrap, so the
form equals the value only modulo 2**64; they are the same if the form's bounds fit in an int64.
A bound is found by putting each trip number at one of its ends, from the innermost loop outwards.

Facts are found when they are asked for, so they cost nothing in code that has no use for them.
"""

import math
from typing import NamedTuple

from pir.analysis.affine import Affine, Symbol
from pir.analysis.counters import AND, as_order, conjuncts, initial_of, step_of, without_offset
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.indexing import key
from pir.dialects.tensor.subscripts import select
from pir.ir import Block, Operation, Value
from pir.ir.dtypes import BOOL, limits
from pir.ir.types import INDEX, PREDICATE

_MAX_TRIPS = 1 << 62
"""No loop lasts longer."""
_TYPICAL_TRIPS = 32
_MAX_DEPTH, _MAX_TERMS = 24, 8


class Interval(NamedTuple):
    least: int
    most: int

    def within(self, other: "Interval") -> bool:
        return other.least <= self.least and self.most <= other.most


ANY = Interval(-(1 << 63), (1 << 63) - 1)


class Count(NamedTuple):
    """A loop takes at most `high - low + offset` trips. Both values come from outside it."""

    low: Value
    high: Value
    offset: int
    is_exact: bool
    """Whether it takes just that many; or none, if that is negative."""
    trips: Affine
    """The same number, for as long as the loop runs."""


class Ranges:
    def __init__(self) -> None:
        self._forms: dict[Value, Affine] = {}
        self._intervals: dict[Value, Interval] = {}
        """Of the values that are symbols."""
        self._counts: dict[Operation, Count | None] = {}
        self._depth = 0

    def form(self, x: Value) -> Affine:
        """An expression that equals an int64 scalar, modulo 2**64."""
        if x not in self._forms:
            self._depth += 1
            found = self._derive(x) if self._depth < _MAX_DEPTH else ANY
            self._depth -= 1
            is_short = isinstance(found, Affine) and len(found.terms) <= _MAX_TERMS
            self._forms[x] = found if isinstance(found, Affine) and is_short else Affine.of(x)
            if isinstance(found, Interval) and found.within(ANY):
                self._intervals[x] = found
        return self._forms[x]

    def exact(self, x: Value) -> Affine:
        """An expression that equals an int64 scalar."""
        form = self.form(x)
        return form if self.bounds(form).within(ANY) else Affine.of(x)

    def interval(self, x: Value) -> Interval:
        found = self.bounds(self.exact(x))
        return found if found.least <= found.most else ANY  # else the code never runs

    def bounds(self, form: Affine) -> Interval:
        return Interval(-self._most(-form), self._most(form))

    def truth(self, condition: Value) -> bool | None:
        """The answer of a comparison of integers, or of two that must hold, if it is fixed."""
        op = condition.op
        if op is not None and op.name in AND and condition.type == PREDICATE:
            answers = [self._order_truth(x) for x in op.operands]
            return False if False in answers else answers == [True, True] or None
        return self._order_truth(condition)

    def _order_truth(self, condition: Value) -> bool | None:
        if (margin := self._margin(condition)) is None:
            return None
        least, most = self.bounds(margin)
        return True if least > 0 else False if most <= 0 else None

    def highest(self, form: Affine, within: Operation | None = None) -> Affine:
        """An upper bound over all the trips of a loop and of those inside it, or of every loop."""
        outside = -1 if within is None else _nesting(within.block)
        while bodies := [x for x in form.terms if isinstance(x, Block) and _nesting(x) > outside]:
            body = max(bodies, key=_nesting)
            form = form.substituted(body, self._last(body) if form.terms[body] > 0 else Affine())
        return form

    def count(self, loop: Operation) -> Count | None:
        if loop not in self._counts:
            tests = conjuncts(loop.regions[0].yielded[0])
            self._counts[loop] = next(filter(None, (self._count(loop, x) for x in tests)), None)
        return self._counts[loop]

    def computable_count(self, loop: Operation) -> Count | None:
        """The count if it is exact, and if int64 arithmetic gives it even when it is negative."""
        count = self.count(loop)
        fits = count and count.is_exact and self.bounds(self._distance(*count[:3])).within(ANY)
        return count if fits else None

    def fixed_trips(self, loop: Operation) -> int | None:
        """The number of trips, if every run of the loop takes the same, and at least one."""
        count = self.count(loop)
        is_fixed = count and count.is_exact and not count.trips.terms
        return count.trips.constant if count and is_fixed and count.trips.constant > 0 else None

    def most_trips(self, loop: Operation) -> int:
        return max(self._most(self._last(loop.regions[0])) + 1, 0)

    def typical_trips(self, loop: Operation) -> float:
        """A guess, for weighing costs."""
        if (count := self.count(loop)) is None or self.most_trips(loop) > 1 << 40:
            return _TYPICAL_TRIPS
        return max(1, (max(self.bounds(count.trips).least, 0) + self.most_trips(loop)) / 2)

    def trips_between(self, outer: Block, inner: Block) -> float:
        """About how often a block runs, for each run of a block around it."""
        loops = [*inner.enclosing_loops()]
        return math.prod(map(self.typical_trips, loops[: len(loops) - _nesting(outer)]))

    def is_in_range(self, access: Operation) -> bool:
        """Whether each index of a read or an update is a scalar from 0 to below its axis's size."""
        shape = access.operands[0].shape
        for axis, index in select(key(access), len(shape)).points:
            if isinstance(index, int):
                found = Interval(*[index + shape[axis] * (index < 0)] * 2)
            else:
                found = ANY if index.ndim else self.interval(index)
            if not found.within(Interval(0, shape[axis] - 1)):
                return False
        return True

    def lengths(self, access: Operation) -> list[int | None]:
        """For each window of a subscript, its length if that is constant and no end is clamped."""
        shape = access.operands[0].shape
        windows = select(key(access), len(shape)).windows
        return [w and self._length(w[1], shape[w[0]]) for w in windows]

    def _length(self, window: slice, size: int) -> int | None:
        first, last = window.start, window.stop
        ends = 0 if first is None else first, size if last is None else last
        start, stop = (Affine(x) if isinstance(x, int) else self.exact(x) for x in ends)
        step, span = 1 if window.step is None else window.step, stop - start
        if not isinstance(step, int) or step < 0 or span.terms or span.constant < 0:
            return None
        is_inside = self.bounds(start).least >= 0 and self.bounds(stop).most <= size
        return len(range(0, span.constant, step)) if is_inside else None

    def _most(self, form: Affine) -> int:
        form = self.highest(form)
        return form.constant + sum(n * self._ends(x)[n > 0] for x, n in form.terms.items())

    def _ends(self, symbol: Symbol) -> Interval:
        assert isinstance(symbol, Value)
        return self._intervals.get(symbol, ANY)

    def _last(self, body: Block) -> Affine:
        assert body.parent is not None
        count = self.count(body.parent)
        return Affine(_MAX_TRIPS) if count is None else count.trips - 1

    def _derive(self, x: Value) -> Affine | Interval:
        if (step := step_of(x)) is not None:
            assert x.block.parent is not None
            first = self.form(initial_of(x))
            if count := self.count(x.block.parent):
                first = self._once_entered(first, self._distance(*count[:3]))
            return first + Affine.of(x.block) * step
        if x.op is None:
            return ANY
        match x.op.name.removeprefix("tensor."), x.op.operands:
            case "constant", _:
                return Affine(number_of(x))
            case "add", (a, b):
                return self.form(a) + self.form(b)
            case "subtract", (a, b):
                return self.form(a) - self.form(b)
            case "negative", (a,):
                return -self.form(a)
            case "multiply", (a, b):
                return self._product(a, b)
            case "maximum", (a, b):
                return self._extremum(a, b, 1)
            case "minimum", (a, b):
                return self._extremum(a, b, -1)
            case "where", (condition, a, b):
                if (truth := self.truth(condition)) is not None:
                    return self.form(a if truth else b)
                ends = (*self.interval(a), *self.interval(b))
                return Interval(min(ends), max(ends))
            case "floor_divide", (a, b) if self.interval(b).least > 0:
                quotients = [m // n for m in self.interval(a) for n in self.interval(b)]
                return Interval(min(quotients), max(quotients))
            case "remainder", (_, b) if self.interval(b).least >= 0:
                return Interval(0, max(self.interval(b).most - 1, 0))
            case "bitwise_xor" | "bitwise_or", (a, b) if (
                min(self.interval(a) + self.interval(b)) >= 0
            ):
                bits = max(self.interval(a).most, self.interval(b).most).bit_length()
                return Interval(0, (1 << bits) - 1)
            case "bitwise_right_shift", (a, _) if self.interval(a).least >= 0:
                return Interval(0, self.interval(a).most)
            case "bitwise_and", (a, b):
                masks = [most for least, most in map(self.interval, (a, b)) if least >= 0]
                return Interval(0, min(masks)) if masks else ANY
            case "astype", (a,) if a.dtype.kind in "biu":
                return Interval(0, 1) if a.dtype == BOOL else Interval(*map(int, limits(a.dtype)))
            case "dim" | "size" | "cf.length", _:
                return Interval(0, _MAX_TRIPS)
        return ANY

    def _product(self, a: Value, b: Value) -> Affine | Interval:
        for factor, other in ((a, b), (b, a)):
            if not self.form(factor).terms:
                return self.form(other) * self.form(factor).constant
        products = [m * n for m in self.interval(a) for n in self.interval(b)]
        return Interval(min(products), max(products))

    def _extremum(self, a: Value, b: Value, sign: int) -> Affine | Interval:
        lead = self.bounds((self.exact(a) - self.exact(b)) * sign)
        if lead.least >= 0 or lead.most <= 0:
            return self.exact(a if lead.least >= 0 else b)
        return Interval(*map(max if sign > 0 else min, self.interval(a), self.interval(b)))

    def _distance(self, low: Value, high: Value, offset: int) -> Affine:
        return self.exact(high) - self.exact(low) + offset

    def _count(self, loop: Operation, test: Value) -> Count | None:
        """The count, if the test compares a counter whose step is 1 or -1 with an invariant."""
        (body,), order = loop.regions, as_order(test)
        if order is None or order.low.type != INDEX or order.high.type != INDEX:
            return None
        for moving, stop, step in ((order.low, order.high, 1), (order.high, order.low, -1)):
            counter, ahead = without_offset(moving)
            if counter.block is not body or stop.block is body or step_of(counter) != step:
                continue
            start = initial_of(counter)
            # The counter must reach the stop without wrapping, from where it stood a trip earlier.
            ends = self.exact(start) + (ahead - step), self.exact(stop) + step * order.slack
            if not all(self.bounds(end).within(ANY) for end in ends):
                continue
            low, high = (start, stop)[::step]
            offset = order.slack + 1 - step * ahead
            trips, entry = self._distance(low, high, offset), loop.operands[0]
            guards = [x for x in conjuncts(entry) if self._margin(x) == trips]
            if guards or self.bounds(trips).least > 0:
                always_enters = number_of(entry) is True or self.truth(entry) is True
                is_exact = test is body.yielded[0] and (always_enters or entry in set(guards))
                return Count(low, high, offset, is_exact, self._once_entered(trips, trips))
        return None

    def _margin(self, condition: Value) -> Affine | None:
        """An expression that is positive just when the condition holds."""
        order = as_order(condition)
        if order is None or order.low.type != INDEX or order.high.type != INDEX:
            return None
        return self._distance(*order)

    def _once_entered(self, form: Affine, trips: Affine) -> Affine:
        """Simplify a form, given that `trips` is positive: `maximum(n, 0)` trips are then `n`."""
        for symbol in trips.terms:
            op = symbol.op if isinstance(symbol, Value) else None
            if op is not None and op.name == "tensor.maximum":
                for loser, winner in (op.operands, op.operands[::-1]):
                    if self._most(trips.substituted(symbol, self.exact(loser))) <= 0:
                        return form.substituted(symbol, self.exact(winner))
        return form


def _nesting(block: Block) -> int:
    return sum(1 for _ in block.enclosing_loops())
