"""Places along an axis, a vector of them at a time, and the loops that visit them all."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import TypeAlias

from attrs import frozen

from executor.native.llvm.flow import counting
from executor.native.llvm.registers import Reg, constant, select, vector
from pir.ir.types import BOOL, INT64

NO = constant(False, BOOL)


@frozen(eq=False)
class Position:
    """Lane `n` is at `start + n * step`. Where they follow no such rule, `start` is a vector."""

    start: Reg
    step: int = 0
    lanes: int = 1

    @staticmethod
    def of(x: Reg) -> "Position":
        return Position(x, 0, x.lanes)

    @staticmethod
    def run(start: Reg, lanes: int) -> "Position":
        return Position(start, int(lanes > 1), lanes)

    @property
    def each(self) -> Reg:
        """The place of every lane."""
        if not self.step:
            return self.start
        return self.start + vector([n * self.step for n in range(self.lanes)], INT64)

    def __add__(self, other: "Position | Reg") -> "Position":
        other = other if isinstance(other, Position) else Position.of(other)
        if max(self.start.lanes, other.start.lanes) > 1:
            return Position.of(self.each + other.each)
        step = self.step + other.step
        return Position(self.start + other.start, step, max(self.lanes, other.lanes) if step else 1)

    def __mul__(self, factor: Reg) -> "Position":
        if factor.known == 0:
            return ORIGIN
        if not self.step or factor.known is None:
            return Position.of(self.each * factor)
        return Position(self.start * factor, self.step * factor.known, self.lanes)


ORIGIN = Position(constant(0))
Index: TypeAlias = Sequence[Position]


def lanes_of(index: Index) -> int:
    return max([position.lanes for position in index], default=1)


def product(sizes: Sequence[Reg]) -> Reg:
    return reduce(operator.mul, sizes, constant(1))


def some(conditions: Iterable[Reg]) -> Reg:
    return reduce(operator.or_, conditions, NO)


def every(conditions: Iterable[Reg]) -> Reg:
    return reduce(operator.and_, conditions, constant(True, BOOL))


def same_shape(a: Sequence[Reg], b: Sequence[Reg]) -> Reg:
    return every(m == n for m, n in zip(a, b, strict=True))


def last_long_axis(shape: Sequence[Reg]) -> int | None:
    return max((axis for axis, size in enumerate(shape) if size.known != 1), default=None)


@frozen(eq=False)
class Sweep:
    """A way to visit every element of a shape: `lanes` at a time along one axis."""

    shape: Sequence[Reg]
    axis: int | None
    lanes: int
    scalar: Reg = NO
    """Whether it must go one element at a time after all."""
    edge: int = 0
    """How many vectors at each end of that axis get code of their own, with known positions."""
    unrolled: Sequence[int] = ()
    """The axes that get no loop."""

    def __iter__(self) -> Iterator[Index]:
        return self.over(range(len(self.shape)))

    def over(self, axes: Sequence[int], fixed: Index | None = None) -> Iterator[Index]:
        """Loop over these axes, the first outermost. The others stay as in `fixed`."""
        return self._nest(axes, dict(enumerate(fixed or ())))

    def _nest(self, axes: Sequence[int], fixed: Mapping[int, Position]) -> Iterator[Index]:
        if not axes:
            yield [fixed.get(axis, ORIGIN) for axis in range(len(self.shape))]
            return
        for position in self._along(axes[0]):
            yield from self._nest(axes[1:], {**fixed, axes[0]: position})

    def _along(self, axis: int) -> Iterator[Position]:
        size = self.shape[axis]
        lanes, edge = (self.lanes, self.edge) if axis == self.axis else (1, 0)
        if size.known is None or (lanes > 1 and self.scalar.known != 0):
            whole = select(self.scalar, 0, size // lanes * lanes) if lanes > 1 else constant(0)
            yield from (Position.run(i, lanes) for i in counting(0, whole, lanes))
            yield from map(Position, counting(whole, size))
            return
        n = size.known
        starts = range(0, n, lanes)
        inner = starts[edge : max(edge, n // lanes - edge)] if axis not in self.unrolled else ()
        if len(inner) < 2:
            inner = starts[:0]
        for start in starts[:edge] if inner else ():
            yield Position.run(constant(start), lanes)
        if inner:
            yield from (Position.run(i, lanes) for i in counting(inner[0], inner[-1] + 1, lanes))
        for start in starts[edge + len(inner) :] if inner else starts:
            yield Position.run(constant(start), min(lanes, n - start))
