"""Additions to an array that a vector loop holds back in registers, and finishes when it ends."""

from collections.abc import Sequence

from executor.native.llvm.memory import variable
from executor.native.llvm.registers import Reg, constant, shuffle
from executor.native.ops.arithmetic import add
from executor.native.values.positions import Position
from executor.native.values.tensors import Buffer
from executor.native.vectors.memory import accumulate, neutral
from pir.ir.dtypes import DType


class FixedSum:
    """`a[j] += x[i]`, over `i`: each lane has a sum of its own."""

    def __init__(self, dtype: DType, lanes: int) -> None:
        self._terms = variable(constant(neutral(dtype), dtype, lanes))
        self._start = variable(constant(0))

    def add(self, array: Buffer, place: Position, terms: Reg) -> None:
        self._terms.set(add(self._terms.get(), terms))
        self._start.set(place.start)

    def finish(self, array: Buffer) -> None:
        accumulate(array, Position(self._start.get()), self._terms.get())


class DelayedSum(FixedSum):
    """`a[i + 1] += x[i]` beside `a[i] += ...`, as `a[i] += x[i - 1]`, so that the vectors align."""

    def __init__(self, dtype: DType, trips: Sequence[int], lead: int, stride: int) -> None:
        """`trips` has each lane's trip, and `stride` is the elements that a trip moves by."""
        super().__init__(dtype, len(trips))
        self._trips, self._lead, self._stride = trips, lead, stride

    def add(self, array: Buffer, place: Position, terms: Reg) -> None:
        trips, lead = self._trips, self._lead
        order = [trips.index((n - lead) % len(trips)) + len(trips) * (n >= lead) for n in trips]
        accumulate(
            array, place + constant(-lead * self._stride), shuffle(self._terms.get(), order, terms)
        )
        self._terms.set(terms)
        self._start.set(place.start)

    def finish(self, array: Buffer) -> None:
        for trip in range(len(self._trips))[-self._lead :]:
            place = Position(self._start.get() + trip * self._stride)
            accumulate(array, place, shuffle(self._terms.get(), [self._trips.index(trip)]))
