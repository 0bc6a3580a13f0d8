"""Whether different trips of a loop can touch the same element of an array that it writes.

    for j in range(n): a[i, j] = a[i, j] * 2        each trip has a column of its own
    for k in range(j): a[i, j] -= a[i, k]           the reads are all left of the sum
    for i in range(n): a[keys[i]] += 1              additions may come in any order
    for i in range(n): a[i] = a[i + 1]              vectors may read all before they write any
    for i in range(n): a[i + 1] = a[i]              dependent

It is assumed that no index is negative, so that different indices are different elements.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

from pir.analysis.affine import Affine, Symbol
from pir.analysis.ranges import Ranges
from pir.dialects.tensor.indexing import INDEX, INDEX_ADD, key
from pir.dialects.tensor.subscripts import select
from pir.ir import Operation, Value


def indices_of(access: Operation) -> list[Value | int] | None:
    """The index for each axis, if the op reads or updates a single element."""
    shape = access.operands[0].shape
    windows, points, _ = select(key(access), len(shape))
    if windows or any(isinstance(index, Value) and index.ndim for _, index in points):
        return None
    return [i + shape[axis] if isinstance(i, int) and i < 0 else i for axis, i in points]


class Dependence:
    def __init__(self, loop: Operation, ranges: Ranges) -> None:
        self._loop, self._ranges = loop, ranges
        (self._body,) = loop.regions
        self._inside = {region for op in loop.walk() for region in op.regions}
        self._varying: set[Symbol] = set(self._inside)
        for block in self._inside:
            self._varying.update(block.arguments)
        for op in self._body.walk():
            if op.regions or not self._varying.isdisjoint(op.operands):
                self._varying.update(op.results)

    def conflict(
        self, accesses: Sequence[Operation], in_lockstep: bool = True
    ) -> tuple[Operation, Operation] | None:
        """Two of an array's accesses, each of one element, whose order across trips may matter.

        Trips in lockstep take each access together, in the order given, and can add to one place.
        """
        commuting = (INDEX, INDEX_ADD) if in_lockstep else (INDEX,)
        for a, b in combinations_with_replacement(accesses, 2):
            commute = a.definition is b.definition and a.definition in commuting
            is_safe = commute or (in_lockstep and self._comes_first(a, b))
            if not is_safe and not any(map(self._differ, self._forms(a), self._forms(b))):
                return a, b
        return None

    def _comes_first(self, a: Operation, b: Operation) -> bool:
        """Whether `a` reaches each element some trips before `b`. An addition may be held back."""
        loops = {next(op.block.enclosing_loops()) for op in (a, b)}
        if a.definition is INDEX_ADD or loops != {self._loop}:
            return False
        for first, second in zip(self._forms(a), self._forms(b), strict=True):
            lead, others = first - second, set(first.terms) - {self._body}
            is_ahead = not lead.terms and lead.constant * first.terms.get(self._body, 0) > 0
            if is_ahead and self._varying.isdisjoint(others):
                return True
        return False

    def is_a_trip_behind(self, a: Operation, b: Operation) -> bool:
        """Whether one access is to the element that another was to on the trip before."""
        behind, ahead = self._forms(a), self._forms(b)
        symbols = {x for form in behind for x in form.terms if x is not self._body}
        shifted = [form + form.terms.get(self._body, 0) for form in behind]
        return bool(behind) and shifted == ahead and self._varying.isdisjoint(symbols)

    def _forms(self, access: Operation) -> list[Affine]:
        indices = indices_of(access) or ()
        return [Affine(i) if isinstance(i, int) else self._ranges.exact(i) for i in indices]

    def _differ(self, a: Affine, b: Affine) -> bool:
        """Whether `a` on one trip is never `b` on another."""
        step = a.terms.get(self._body, 0)
        if step and step == b.terms.get(self._body):
            shift = Affine.of(self._body) * step
            ahead, behind = self._excess(a - shift, b - shift), self._excess(b - shift, a - shift)
            if max(ahead, behind) < abs(step):
                return True
        return min(self._excess(a, b), self._excess(b, a)) < 0

    def _excess(self, a: Affine, b: Affine) -> float:
        """The most by which `a` on any trip exceeds `b` on any trip."""
        ends = [self._ranges.highest(x, self._loop) for x in (a, -b)]
        if any(symbol in self._varying for end in ends for symbol in end.terms):
            return float("inf")
        return self._ranges.bounds(ends[0] + ends[1]).most
