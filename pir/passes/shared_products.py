"""Turns a loop's products of rows or columns of fixed matrices into one product before it.

    for i in range(n):                      p = x.T @ x
        y[i, i:] = x[:, i] @ x[:, i:]       for i in range(n): y[i, i:] = p[i, i:]

A product of matrices reads each element once for many multiplications, so it is the faster even if
the loop needs only a part of it. Its adjoint is two such products as well.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from pir.analysis.ranges import Ranges
from pir.dialects.tensor.indexing import INDEX, key
from pir.dialects.tensor.layout import matrix_transpose
from pir.dialects.tensor.products import MATMUL
from pir.dialects.tensor.shapes import apply
from pir.dialects.tensor.subscripts import select
from pir.ir import Builder, Operation, Program, Rewriter, Value

_MIN_TERMS, _MIN_SIDE = 8, 8
_MIN_USED = 0.2
"""The least part of the product that the loop must need."""
_MAX_GROWTH = 4
"""How many times the size of its factors the product may be, unless it is small."""
_SMALL = 1 << 18
_ALL = slice(None)


class _Factor(NamedTuple):
    """An operand of a product: some of the lines of a matrix or, if `part` is None, a vector."""

    whole: Value
    axis: int
    """The axis of `whole` that is summed over."""
    part: Any

    @property
    def lines(self) -> int:
        return self.whole.tensor.size // self.whole.shape[self.axis]


def share_products(program: Program) -> Program:
    ranges, found = Ranges(), dict[Operation, list[Operation]]()
    for op in program.walk():
        if op.definition is MATMUL and (loop := _loop_to_leave(op, ranges)):
            found.setdefault(loop, []).append(op)
    return _Sharer(found, ranges).run(program) if found else program


def _factors(op: Operation, ranges: Ranges) -> list[_Factor]:
    a, b = op.operands
    return [_factor(a, a.ndim - 1, ranges), _factor(b, 0, ranges)]


def _factor(x: Value, axis: int, ranges: Ranges) -> _Factor:
    read = x.made_by(INDEX)
    if read and read.operands[0].ndim == 2 and ranges.is_in_range(read):
        windows, points, _ = select(key(read), 2)
        entries = dict([*points, *filter(None, windows)])
        summed = windows[axis] if None not in windows else None
        if summed and _is_whole(summed[1], read.operands[0].shape[summed[0]]):
            return _Factor(read.operands[0], summed[0], entries[1 - summed[0]])
    return _Factor(x, axis, _ALL if x.ndim == 2 else None)


def _is_whole(window: slice, size: int) -> bool:
    return not _values(window) and range(size)[window] == range(size)


def _loop_to_leave(op: Operation, ranges: Ranges) -> Operation | None:
    """The outermost counted loop in which the op runs on each trip, on the same matrices."""
    if any(x.ndim > 2 for x in op.operands) or op.result.dtype.kind != "f":
        return None
    factors = _factors(op, ranges)
    sizes = [x.whole.tensor.size for x in factors]
    terms = {x.whole.shape[x.axis] for x in factors}
    is_sliced = any(x.whole is not y for x, y in zip(factors, op.operands, strict=True))
    if not is_sliced or min(sizes) <= 0 or len(terms) > 1 or min(terms) < _MIN_TERMS:
        return None
    size = math.prod(x.lines for x in factors)
    if size > max(_SMALL, _MAX_GROWTH * sum(sizes)) or max(x.lines for x in factors) < _MIN_SIDE:
        return None
    used = math.prod(_lines_used(x, ranges) for x in factors)
    block, outermost, homes = op.block, None, {x.whole.block for x in factors}
    while block not in homes and (loop := block.parent) and loop.is_loop and not loop.attributes:
        count = ranges.count(loop)
        if count is None or not count.is_exact or ranges.most_trips(loop) > 1 << 40:
            break
        used, block, outermost = used * ranges.typical_trips(loop), loop.block, loop
    return outermost if used >= _MIN_USED * size else None


def _lines_used(x: _Factor, ranges: Ranges) -> float:
    """About how many one product uses."""
    if not isinstance(x.part, slice):
        return 1
    if x.part.step is not None:
        return 0

    def typical(end: Any, default: int) -> float:
        ends = ranges.interval(end) if isinstance(end, Value) else [default if end is None else end]
        return sum(min(n + x.lines * (n < 0), x.lines) for n in ends) / len(ends)

    is_bounded = all(ranges.interval(end).least >= 0 for end in _values(x.part))
    return max(typical(x.part.stop, x.lines) - typical(x.part.start, 0), 0) * is_bounded


def _values(window: slice) -> list[Value]:
    return [end for end in (window.start, window.stop, window.step) if isinstance(end, Value)]


class _Sharer(Rewriter):
    def __init__(self, found: dict[Operation, list[Operation]], ranges: Ranges) -> None:
        super().__init__(Builder())
        self._found, self._ranges = found, ranges
        self._products: dict[Operation, Value] = {}

    def loop(self, op: Operation) -> Sequence[Value]:
        for product in self._found.get(op, ()):
            left, right = _factors(product, self._ranges)
            a, b = self.map([left.whole, right.whole])
            with self.builder.at(product.location):
                a = matrix_transpose(a) if left.axis != a.ndim - 1 else a
                b = matrix_transpose(b) if right.axis else b
                self._products[product] = apply("matmul", a, b, **product.attributes)
        return super().loop(op)

    def copy(self, op: Operation) -> Sequence[Value]:
        if op not in self._products:
            return super().copy(op)
        parts = [x.part for x in _factors(op, self._ranges) if x.part is not None]
        return [self._products[op][tuple(map(self._mapped, parts))]]

    def _mapped(self, part: Any) -> Any:
        if isinstance(part, slice):
            return slice(*map(self._mapped, (part.start, part.stop, part.step)))
        return self.values.get(part, part) if isinstance(part, Value) else part
