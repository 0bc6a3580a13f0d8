"""Positions along an axis, one for each vector lane, and the loop nests that visit a shape."""

import operator
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

from attrs import frozen

from executor.native.llvm.flow import counting, when
from executor.native.llvm.registers import FALSE, TRUE, Reg, constant, select, vector
from executor.native.runtime.faults import consume_fuel, poll
from pir.ir.dtypes import INT64


@frozen(eq=False)
class Position:
    """Each lane is at `start` plus its offset. Lanes that follow no fixed pattern have a vector."""

    start: Reg
    offsets: tuple[int, ...] = ()

    @staticmethod
    def run(start: Reg, lanes: int) -> "Position":
        return Position(start, tuple(range(lanes)) if lanes > 1 else ())

    @property
    def lanes(self) -> int:
        return len(self.offsets) or self.start.lanes

    @property
    def is_run(self) -> bool:
        return self.offsets == tuple(range(self.lanes))

    @property
    def each(self) -> Reg:
        """The position of every lane."""
        return self.start + vector(self.offsets, INT64) if self.offsets else self.start

    def __add__(self, other: "Position | Reg") -> "Position":
        other = other if isinstance(other, Position) else Position(other)
        if max(self.start.lanes, other.start.lanes) > 1:
            return Position(self.each + other.each)
        offsets = tuple(map(operator.add, self.offsets, other.offsets))
        return Position(self.start + other.start, offsets or self.offsets or other.offsets)

    def __mul__(self, factor: Reg) -> "Position":
        if factor.known == 0:
            return ORIGIN
        if factor.known is None:
            return Position(self.each * factor)
        return Position(self.start * factor, tuple(n * factor.known for n in self.offsets))


ORIGIN = Position(constant(0))
Index: TypeAlias = Sequence[Position]


def lanes_of(index: Index) -> int:
    return max([position.lanes for position in index], default=1)


def product(sizes: Sequence[Reg]) -> Reg:
    return reduce(operator.mul, sizes, constant(1))


def some(conditions: Iterable[Reg]) -> Reg:
    return reduce(operator.or_, conditions, FALSE)


def every(conditions: Iterable[Reg]) -> Reg:
    return reduce(operator.and_, conditions, TRUE)


def same_shape(a: Sequence[Reg], b: Sequence[Reg]) -> Reg:
    return every(m == n for m, n in zip(a, b, strict=True))


def last_long_axis(shape: Sequence[Reg]) -> int | None:
    return max((axis for axis, size in enumerate(shape) if size.known != 1), default=None)


class ThreadRange(NamedTuple):
    """The part of a sweep that one thread takes: `length` positions along a static axis.

    Those outside the axis are left out. Only a sweep of one lane along it may start below 0.
    """

    axis: int
    start: Reg
    length: int


@frozen(eq=False)
class Sweep:
    """A loop nest over every element of a shape, vectorised by `lanes` along one axis."""

    shape: Sequence[Reg]
    axis: int | None = None
    lanes: int = 1
    scalar: Reg = FALSE
    """A run-time condition under which it falls back to one element at a time."""
    edge: int = 0
    """How many vectors at each end of that axis get code of their own, with known positions."""
    unrolled: Sequence[int] = ()
    """The axes that get no loop."""
    short: int | None = None
    """A later axis, too short to fill a vector. It gets no loop: `tile` adds all of it."""
    share: ThreadRange | None = None
    narrow: int = 1
    """If the size is dynamic, the lanes of a second loop, for what is too short for the first."""

    def __iter__(self) -> Iterator[Index]:
        return map(self.tile, self.over(range(len(self.shape))))

    def over(self, axes: Sequence[int], fixed: Index | None = None) -> Iterator[Index]:
        """Loop over these axes, the first outermost. The others stay as in `fixed`."""
        return self._nest([a for a in axes if a != self.short], dict(enumerate(fixed or ())))

    @property
    def width(self) -> int:
        return 1 if self.short is None else self.shape[self.short].known or 1

    def tile(self, index: Index) -> Index:
        """The index with each of its lanes widened to a whole row of the short axis."""
        if self.short is None or self.axis is None:
            return index
        tiled, rows, row = list(index), index[self.axis], range(self.width)
        tiled[self.axis] = Position(rows.start, tuple(n for n in rows.offsets for _ in row))
        tiled[self.short] = Position(constant(0), tuple(row) * rows.lanes)
        return tiled

    def _nest(self, axes: Sequence[int], fixed: Mapping[int, Position]) -> Iterator[Index]:
        if not axes:
            yield [fixed.get(axis, ORIGIN) for axis in range(len(self.shape))]
            return
        for position in self._along(axes[0]):
            yield from self._nest(axes[1:], {**fixed, axes[0]: position})
            if self._needs_polling(axes[0], inner := self._inside({*fixed, axes[0]} - {*axes[1:]})):
                consume_fuel(inner)
                poll()

    def _inside(self, outer: Collection[int]) -> Reg:
        return product([size for axis, size in enumerate(self.shape) if axis not in outer])

    def _needs_polling(self, axis: int, inner: Reg) -> bool:
        """Whether a loop over this axis may delay Ctrl-C, and has trips long enough to poll in."""
        is_short = self.shape[axis].known == 1 or (inner < 64).known
        return not is_short and not (product(self.shape) < 1 << 24).known

    def _along(self, axis: int) -> Iterator[Position]:
        stop = self.shape[axis]
        lanes, edge = (self.lanes, self.edge) if axis == self.axis else (1, 0)
        if self.share and self.share.axis == axis:
            yield from _shared(self.share, stop.known or 0, lanes)
            return
        if stop.known is None or (lanes > 1 and self.scalar.known != 0):
            whole = select(self.scalar, 0, stop // lanes * lanes) if lanes > 1 else constant(0)
            yield from _runs(counting(0, whole, lanes), lanes)
            if 1 < self.narrow < lanes:
                start, whole = whole, select(self.scalar, 0, stop // self.narrow * self.narrow)
                yield from _runs(counting(start, whole, self.narrow), self.narrow)
            yield from _runs(counting(whole, stop), 1)
            return
        n = stop.known
        starts = range(0, n, lanes)
        looped = starts[edge : max(edge, n // lanes - edge)]
        if len(looped) > 1 and axis not in self.unrolled:
            yield from _runs(map(constant, starts[:edge]), lanes)
            yield from _runs(counting(looped[0], looped[-1] + 1, lanes), lanes)
            starts = starts[edge + len(looped) :]
        yield from (Position.run(constant(i), min(lanes, n - i)) for i in starts)


def _shared(share: ThreadRange, size: int, lanes: int) -> Iterator[Position]:
    end, whole = share.start + share.length, size // lanes * lanes
    start = select(share.start < 0, 0, share.start)
    yield from _runs(counting(start, select(end < whole, end, whole), lanes), lanes)
    if whole < size:
        with when(end >= size):
            yield Position.run(constant(whole), size - whole)


def _runs(starts: Iterable[Reg], lanes: int) -> Iterator[Position]:
    return (Position.run(start, lanes) for start in starts)
