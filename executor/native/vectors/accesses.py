"""How the accesses of a vector loop move through memory, and how they lie to each other."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from executor.native.vectors.steps import ACCESSES, VectorBody
from pir.analysis.affine import Affine
from pir.analysis.dependence import indices_of
from pir.analysis.ranges import Ranges
from pir.dialects.tensor.indexing import INDEX_ADD
from pir.ir import Operation, Value

_MAX_LEAD, _MAX_COLUMNS = 8, 4


class Accesses:
    def __init__(self, body: VectorBody, ranges: Ranges) -> None:
        ops = [op for op in body.loop.walk() if op.definition in ACCESSES]
        self.strides = {op: _memory_stride(body, op) for op in ops}
        """How many elements each moves by on every trip, if that is a constant."""
        additions = (op for op in ops if op.definition is INDEX_ADD)
        self.fixed_sums = [op for op in additions if not any(map(body.defines, op.operands[2:]))]
        """The additions to one and the same element on every trip, which a register can collect."""
        self.leads: dict[Operation, int] = {}
        """How many trips each is ahead of another like it, as `a[i + 1]` is of `a[i]`.

        A processor stalls on a load that partly overlaps a recent store.
        """
        self.interleaved: list[dict[Operation, int]] = []
        """Additions that fill whole rows, as to `a[i, 0]` and `a[i, 1]`, each with its column."""
        not_sums = {
            body.storage.get(op.operands[0]) for op in ops if op.definition is not INDEX_ADD
        }
        for places in self._neighbours(body, ranges):
            first = next(iter(places))
            stride = self.strides[first] or 0
            columns = {op: place - min(places.values()) for op, place in places.items()}
            if abs(stride) == 1:
                self._find_leads({op: place * stride for op, place in places.items()})
            elif abs(stride) <= _MAX_COLUMNS and {*columns.values()} == {*range(abs(stride))}:
                is_sum = first.definition is INDEX_ADD
                if is_sum and body.storage[first.operands[0]] not in not_sums:
                    self.interleaved.append(columns)
        for i, op in enumerate(ops):  # an addition that is read or overwritten cannot be held back
            array = body.storage.get(op.operands[0])
            later = (x for x in ops[i:] if body.storage.get(x.operands[0]) is array)
            if op.definition is INDEX_ADD and any(x.definition is not INDEX_ADD for x in later):
                self.leads.pop(op, None)

    def _neighbours(self, body: VectorBody, ranges: Ranges) -> Iterable[dict[Operation, int]]:
        """Groups of like accesses to one array at constant distances, with their places."""
        groups: defaultdict[Hashable, dict[Operation, int]] = defaultdict(dict)
        for op, stride in self.strides.items():
            array, place = op.operands[0], _place(op, ranges)
            is_affine = not any(isinstance(x, Value) and body.defines(x) for x in place.terms)
            if stride and is_affine and next(op.block.enclosing_loops()) is body.loop:
                terms = frozenset((id(x), n) for x, n in place.terms.items())
                groups[op.definition, id(body.storage.get(array, array)), terms][op] = (
                    place.constant
                )
        return groups.values()

    def _find_leads(self, places: Mapping[Operation, int]) -> None:
        last = min(places.values())
        for op in sorted(places, key=places.__getitem__):
            if 0 < places[op] - last < _MAX_LEAD:
                self.leads[op] = places[op] - last
            else:
                last = places[op]


def _memory_stride(body: VectorBody, access: Operation) -> int | None:
    total = 0
    for size, index in zip(access.operands[0].shape, indices_of(access) or (), strict=True):
        if (stride := body.stride(index) if isinstance(index, Value) else 0) is None:
            return None
        total = total * size + stride
    return total


def _place(access: Operation, ranges: Ranges) -> Affine:
    total = Affine()
    for size, index in zip(access.operands[0].shape, indices_of(access) or (), strict=True):
        total = total * size + (ranges.exact(index) if isinstance(index, Value) else index)
    return total
