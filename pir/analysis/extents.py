"""How long the axes of slices are, and of what is computed from them, in terms of their bounds.

for i in range(n):
    y[i:] = 2 * x[: n - i]          both sides have n - i elements, so neither is broadcast
"""

from collections.abc import Mapping
from typing import NamedTuple

from pir.analysis.affine import Affine
from pir.analysis.ranges import Ranges
from pir.dialects.cf.control import IF
from pir.dialects.tensor.indexing import INDEX, key
from pir.dialects.tensor.shapes import BROADCAST_TO, DIM, Size, merge_sizes
from pir.dialects.tensor.subscripts import select
from pir.ir import Operation, Value
from pir.ir.traits import Family
from pir.ir.types import DYNAMIC

_MAX_DEPTH = 40
_KEEP_SIZES = (Family.ELEMENTWISE, Family.INDEX_MAP, Family.REDUCTION, Family.CONTRACTION)
_EQUALITIES = {"tensor.equal": True, "tensor.not_equal": False}


class Extent(NamedTuple):
    """An axis has `stop - start` elements. Both are in scope wherever its tensor is."""

    start: Size
    stop: Size
    length: Affine

    def build(self, copies: Mapping[Value, Value] | None = None) -> Size:
        """Compute the length: in a copy of the program, if given the copies of its values."""
        ends = self.start, self.stop
        start, stop = (copies[n] if copies and isinstance(n, Value) else n for n in ends)
        return stop if isinstance(start, int) and not start else stop - start


class Extents:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._known: dict[tuple[int, int], Extent | None] = {}
        self._depth = 0

    def of(self, x: Value, axis: int) -> Extent | None:
        if (size := x.shape[axis]) != DYNAMIC:
            return Extent(0, size, Affine(size))
        if (id(x), axis) not in self._known:
            self._depth += 1
            op = x.op if self._depth < _MAX_DEPTH else None
            self._known[id(x), axis] = None if op is None else self._derive(op, x, axis)
            self._depth -= 1
        return self._known[id(x), axis]

    def are_alike(self, x: Value, y: Value) -> bool:
        """Whether the two are sure to have one shape."""
        pairs = ((self.of(x, axis), self.of(y, axis)) for axis in range(x.ndim))
        return x.ndim == y.ndim and all(a and b and a.length == b.length for a, b in pairs)

    def of_size(self, size: Size) -> Extent | None:
        if isinstance(size, Value) and (read := size.made_by(DIM)):
            return self.of(read.operands[0], read.attributes["axis"])
        form = self.form(size)
        return Extent(0, size, form) if self._ranges.bounds(form).least >= 0 else None

    def truth(self, condition: Value) -> bool | None:
        """The answer to whether two sizes are equal, or differ, if they are sure to be equal."""
        op = condition.op
        if op is None or op.name not in _EQUALITIES or not any(x.made_by(DIM) for x in op.operands):
            return None
        a, b = (None if x.ndim else self.of_size(x) for x in op.operands)
        return _EQUALITIES[op.name] if a and b and a.length == b.length else None

    def window(self, window: slice, size: int) -> Extent | None:
        """Of a slice with a step of 1, if neither of its ends is clamped."""
        if size == DYNAMIC or not (window.step is None or _is_one(window.step)):
            return None
        ends = window.start if window.start is not None else 0, window.stop
        start, stop = (size if n is None else _from_start(n, size) for n in ends)
        first, last = self.form(start), self.form(stop)
        margins = first, last - first, Affine(size) - last
        is_inside = all(self._ranges.bounds(margin).least >= 0 for margin in margins)
        return Extent(start, stop, last - first) if is_inside else None

    def typical_size(self, x: Value) -> float | None:
        """A guess at the number of elements, for weighing costs."""
        size = 1.0
        for axis in range(x.ndim):
            if (extent := self.of(x, axis)) is None:
                return None
            size *= sum(self._ranges.bounds(extent.length)) / 2
        return size

    def form(self, size: Size) -> Affine:
        return self._ranges.exact(size) if isinstance(size, Value) else Affine(size)

    def _derive(self, op: Operation, x: Value, axis: int) -> Extent | None:
        definition = op.definition
        if definition is INDEX:
            return self._of_read(op, axis)
        if definition is BROADCAST_TO:
            return self.of_size(merge_sizes(op.attributes["shape"], op.operands[1:])[axis])
        if definition is IF:
            if (truth := self.truth(op.operands[0])) is None:
                return None
            taken = op.regions[not truth]
            chosen = taken.yielded[x.index]
            return None if chosen.block is taken else self.of(chosen, axis)
        if definition.family is Family.UPDATE and x.index == 0:  # not a field of a list's record
            return self.of(op.operands[0], axis)
        if definition.family not in _KEEP_SIZES or definition.dimensions is None:
            return None
        signature = definition.dimensions(op)
        label = signature.results[x.index][axis]
        if label is None or label in signature.shifted or label in signature.multiples:
            return None
        pairs = zip(op.operands, signature.operands, strict=False)
        found = [self.of(y, labels.index(label)) for y, labels in pairs if label in labels]
        agree = all(each and found[0] and each.length == found[0].length for each in found)
        return found[0] if found and agree else None

    def _of_read(self, op: Operation, axis: int) -> Extent | None:
        x = op.operands[0]
        windows = select(key(op), x.ndim).windows
        if len(windows) != op.result.ndim or (found := windows[axis]) is None:
            return None
        source, window = found
        return self.of(x, source) if covers_all(window) else self.window(window, x.shape[source])


def covers_all(window: slice) -> bool:
    """Whether it is `:` or `::-1`."""
    step = 1 if window.step is None else window.step
    return window.start is None and window.stop is None and isinstance(step, int) and abs(step) == 1


def _is_one(step: Size) -> bool:
    return isinstance(step, int) and step == 1


def _from_start(end: Size, size: int) -> Size:
    return end + size if isinstance(end, int) and end < 0 else end
