"""How NumPy would lay a traced array out in memory.

A program has no layouts. They are followed while tracing because Python can observe them: they
decide whether a reshape is a view or a copy, and what `ravel("K")` gives.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pir.ir.types import DYNAMIC, Array, Shape

_ANY_SIZE, _ANY_GAP = 2**61 - 1, 2**31 - 1
"""Primes that stand for run-time numbers, so that no strides agree by coincidence."""


class Layout(NamedTuple):
    shape: Shape
    strides: tuple[int, ...] | None
    """In elements, and 0 along an axis of size 1. None if they are not known."""
    is_exact: bool = False
    """If not, axes that seem to lie apart may turn out to be adjacent at run time."""

    @staticmethod
    def of(array: Array) -> "Layout":
        if array.flags.c_contiguous:
            return dense(array.shape)
        if any(stride % array.itemsize for stride in array.strides):
            return Layout(array.shape, None)
        return _strided(array.shape, (stride // array.itemsize for stride in array.strides), True)

    @property
    def is_contiguous(self) -> bool | None:
        """Whether it is row-major and has no gaps. None if that is not known."""
        if self.strides == dense(self.shape).strides or 0 in self.shape or not self._long_axes:
            return True
        return False if self.is_exact else None

    @property
    def is_ordered(self) -> bool:
        """Whether its axes are certain to be in row-major order, with or without gaps."""
        if self.strides is None:
            return len(self._long_axes) < 2
        steps = [abs(stride) for stride in self.strides if stride]
        return steps == sorted(steps, reverse=True)

    @property
    def _long_axes(self) -> list[int]:
        return [axis for axis, n in enumerate(self.shape) if n != 1]

    def axes(self, order: str) -> Sequence[int] | None:
        """The axes of a copy in one of NumPy's orders, slowest first. None if not known."""
        axes, strides = range(len(self.shape)), self.strides
        if order in "AK" and len(self._long_axes) > 1 and not self.is_contiguous:
            if strides is None:
                return None
            if order == "K":
                return sorted(axes, key=lambda axis: -abs(strides[axis]))
            if not (self.is_ordered and sum(map(bool, strides)) > 1 and self.is_exact):
                is_fortran = self.permuted(axes[::-1]).is_contiguous
                return None if is_fortran is None else self.axes("F" if is_fortran else "C")
        return axes[::-1] if order == "F" else axes

    def copied(self, order: str) -> "Layout":
        axes = self.axes(order)
        return Layout(self.shape, None) if axes is None else dense(self.shape, tuple(axes))

    def mapped(self, shape: Shape, sources: Sequence[Sequence[int]]) -> "Layout":
        """That of a view in which a step along each axis is one along each of its `sources`."""
        if (strides := self.strides) is None:
            return Layout(shape, None)
        return _strided(shape, (sum(strides[a] for a in axes) for axes in sources), self.is_exact)

    def permuted(self, axes: Sequence[int]) -> "Layout":
        return self.mapped(tuple(self.shape[axis] for axis in axes), [[axis] for axis in axes])

    def with_unit_axes(self, shape: Shape) -> "Layout":
        """That of a view which only adds or removes axes of size 1."""
        if len(self._long_axes) != len(shape) - shape.count(1):
            return dense(shape) if self.is_contiguous else Layout(shape, None)
        rest = iter(self._long_axes)
        return self.mapped(shape, [[] if n == 1 else [next(rest)] for n in shape])

    def sliced(self, shape: Shape, key: Sequence[Any]) -> "Layout":
        """That of `x[key]`. The key has an integer or a slice for each axis, and any Nones."""
        entries = [entry for entry in key if entry is not None]
        windows = {axis: e for axis, e in enumerate(entries) if type(e) is slice}
        steps = {axis: 1 if e.step is None else e.step for axis, e in windows.items()}
        if self.strides is None or any(type(step) is not int for step in steps.values()):
            return Layout(shape, None)
        strides = list(self.strides)
        for axis, e in windows.items():
            is_whole = e.start is e.stop is None and steps[axis] == 1
            if self.shape[axis] == DYNAMIC and not is_whole:  # the shape does not show the cut
                strides = [s * _ANY_GAP if abs(s) > abs(strides[axis]) else s for s in strides]
        kept = (strides[axis] * step for axis, step in steps.items())
        made = (0 if e is None else next(kept) for e in key if e is None or type(e) is slice)
        return _strided(shape, made, self.is_exact)

    def reshaped(self, shape: Shape) -> "Layout | None":
        """That of a row-major reshape, if NumPy is certain to make it a view."""
        if self.is_contiguous:
            return dense(shape)
        runs = self._runs()
        if DYNAMIC in (*self.shape, *shape):
            return Layout(shape, None) if len(runs) == 1 else None
        strides, left, stride = [], 1, 0
        for n in reversed(shape):
            if left == 1 and n != 1:
                left, stride = runs.pop()
            if left % n:
                return None
            strides.append(stride)
            left, stride = left // n, stride * n
        if self.strides is None:
            return Layout(shape, None)
        return _strided(shape, strides[::-1], self.is_exact)

    def _runs(self) -> list[tuple[int, int]]:
        """The size and the stride of each group of axes that one stride runs through."""
        runs: list[tuple[int, int]] = []
        for axis in self._long_axes:
            n, stride = _size(self.shape[axis]), self.strides[axis] if self.strides else 0
            if runs and self.strides and runs[-1][1] == n * stride:
                n *= runs.pop()[0]
            runs.append((n, stride))
        return runs


def _size(n: int) -> int:
    return _ANY_SIZE if n == DYNAMIC else n


def _strided(shape: Shape, strides: Iterable[int], is_exact: bool) -> Layout:
    steps = tuple(0 if n == 1 else stride for n, stride in zip(shape, strides, strict=True))
    return Layout(shape, steps, is_exact and DYNAMIC not in shape)


@lru_cache(maxsize=1024)
def dense(shape: Shape, axes: tuple[int, ...] | None = None) -> Layout:
    """The layout of a new array. Its axes lie in this order, slowest first, or else row-major."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if axes is None else axes):
        strides[axis], stride = stride, stride * _size(shape[axis])
    return _strided(shape, strides, True)


def iteration_order(rank: int, operands: Sequence[Layout]) -> tuple[int, ...] | None:
    """The axes as `numpy.nditer` runs through these operands, slowest first. None if not known.

    An axis moves inside another if all the operands that step along both agree that it should.
    """
    if any(x.strides is None and not x.is_ordered for x in operands):
        return None
    steps = [[0] * (rank - len(x.shape)) + [*map(abs, x.strides)] for x in operands if x.strides]
    order: list[int] = []
    for axis in reversed(range(rank)):
        place = 0
        for i, other in enumerate(order):
            votes = [each[axis] < each[other] for each in steps if each[axis] and each[other]]
            if not all(votes):
                break
            place = i + 1 if votes else place
        order.insert(place, axis)
    return tuple(order)
