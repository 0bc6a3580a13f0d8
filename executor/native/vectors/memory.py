"""Reads and writes of one element, or one record, for each lane."""

from collections.abc import Iterator, Sequence
from functools import reduce

from executor.native.llvm.memory import StructLayout, Variable, load, offset, store
from executor.native.llvm.registers import (
    Reg,
    fold_lanes,
    from_lanes,
    joined,
    select,
    shuffle,
    splat,
)
from executor.native.ops.arithmetic import add
from executor.native.values.held import NativeList
from executor.native.values.positions import Position
from executor.native.values.tensors import Buffer
from pir.ir.dtypes import INT64, DType


def _lane(x: Reg, lane: int) -> Reg:
    return shuffle(x, [lane])


def _elements(x: Buffer, place: Position) -> list[Variable]:
    if place.offsets:
        first = offset(x.data, place.start, x.dtype)
        return [Variable(offset(first, n, x.dtype), x.dtype) for n in place.offsets]
    starts = (_lane(place.start, lane) for lane in range(place.lanes))
    return [Variable(offset(x.data, start, x.dtype), x.dtype) for start in starts]


def _run(x: Buffer, place: Position) -> tuple[Variable, Sequence[int]] | None:
    """The vector in memory and the order of its lanes, if the elements are neighbours."""
    least = min(place.offsets, default=0)
    order = [n - least for n in place.offsets]
    if not order or max(order) != len(order) - 1:
        return None
    return Variable(offset(x.data, place.start + least, x.dtype), x.dtype, len(order)), order


def read(x: Buffer, place: Position) -> Reg:
    if run := _run(x, place):
        return shuffle(run[0].get(), run[1])
    return from_lanes([element.get() for element in _elements(x, place)])


def write(x: Buffer, place: Position, new: Reg, mask: Reg) -> None:
    """The lanes are at different places. One that is masked writes back what it finds."""
    new = splat(new if mask.known else select(mask, new, read(x, place)), place.lanes)
    if run := _run(x, place):
        run[0].set(shuffle(new, run[1]))
    else:
        for lane, element in enumerate(_elements(x, place)):
            element.set(_lane(new, lane))


def accumulate(x: Buffer, place: Position, terms: Reg) -> None:
    """`terms` has every lane. Any of them may be at the same place."""
    if run := _run(x, place):
        run[0].set(add(run[0].get(), shuffle(terms, run[1])))
        return
    terms = fold_lanes(terms, add) if place.lanes == 1 else terms
    for lane, element in enumerate(_elements(x, place)):
        element.set(add(element.get(), _lane(terms, lane)))


def accumulate_rows(x: Buffer, place: Position, columns: Sequence[Reg]) -> None:
    """Add to a short row in each lane. The rows start at `place`, and follow without a gap."""
    least, lanes = min(place.offsets), place.lanes
    rows = sorted(range(lanes), key=place.offsets.__getitem__)
    for first, terms in _transposed([shuffle(column, rows) for column in columns]):
        accumulate(x, Position.run(place.start + (least + first), lanes), terms)


def _transposed(columns: Sequence[Reg]) -> Iterator[tuple[int, Reg]]:
    """The table in row-major order, as vectors of the same length, each with where it starts."""
    lanes, table = columns[0].lanes, reduce(joined, columns)
    order = [column * lanes + lane for lane in range(lanes) for column in range(len(columns))]
    for first in range(0, len(order), lanes):
        yield first, shuffle(table, order[first : first + lanes])


def neutral(dtype: DType) -> float:
    """What changes nothing when it is added."""
    return -0.0 if dtype.kind == "f" else 0


def store_records(start: Reg, fields: Sequence[Reg], present: Sequence[Reg]) -> None:
    """Store the records of the lanes that are present, one after another. There is room for all."""
    if _are_words([x.dtype for x in fields], present):
        for first, words in _transposed([x.bits_as(INT64) for x in fields]):
            store(offset(start, first, INT64), words)
        return
    layout = StructLayout([(x.dtype, 1) for x in fields])
    for lane, is_present in enumerate(present):
        layout.store(start, [_lane(x, lane) for x in fields])
        start = offset(start, is_present.to(INT64) * layout.size)


def load_records(records: NativeList, dtypes: Sequence[DType], present: Sequence[Reg]) -> list[Reg]:
    """The inverse, from just past the end of a list. An absent lane gets some other record."""
    lanes, width = len(present), len(dtypes)
    if _are_words(dtypes, present):
        start = records.record(records.length)
        pieces = [load(offset(start, n * lanes, INT64), INT64, lanes) for n in range(width)]
        words = reduce(joined, pieces)
        columns = (shuffle(words, range(n, width * lanes, width)) for n in range(width))
        return [x.bits_as(dtype) for x, dtype in zip(columns, dtypes, strict=True)]
    layout, end, rows = StructLayout([(dtype, 1) for dtype in dtypes]), records.length, []
    for is_present in present:
        end += is_present.to(INT64)
        rows.append(layout.load(records.record(select(end > 0, end - 1, 0))))
    return [from_lanes(column) for column in zip(*rows, strict=True)]


def _are_words(dtypes: Sequence[DType], present: Sequence[Reg]) -> bool:
    """Whether the records are a dense table of words, which shuffles can transpose."""
    return {dtype.itemsize for dtype in dtypes} == {8} and all(x.known for x in present)
