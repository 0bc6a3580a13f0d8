"""Undoes a loop's writes in the backward pass, so that an array can be read again, not recorded.

    for j in range(n):                       for j in reversed(range(n)):
        for k in range(j): s += a[k] * ...       a[j] = pop()
        push(a[j]); a[j] = s                     for k in reversed(range(j)): ... a[k] ...

That takes a record for each write, and so pays where inner loops read far more than is written.
"""

from collections.abc import Iterable, Sequence
from copy import copy

from pir.analysis.extents import Extents
from pir.analysis.in_place import InPlace
from pir.analysis.ranges import Ranges
from pir.dialects.tensor.arithmetic import MULTIPLY
from pir.dialects.tensor.indexing import INDEX, INDEX_ADD, INDEX_SET
from pir.dialects.tensor.products import MATMUL
from pir.dialects.tensor.shapes import apply
from pir.ir import Operation, Value
from pir.ir.core import just_before
from pir.ir.types import TensorType

_MIN_READS_PER_WRITE = 4


class Rewinder:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._arrays: dict[Value, Value] = {}
        """For each version of an array that is being rewound, the loop's state that it is."""
        self.now: dict[Value, Value] = {}
        """Each of those arrays, as it is at this point of the backward pass."""

    def begin(self, loop: Operation) -> None:
        """Choose among the states of a loop whose backward loop is about to be built."""
        in_place = InPlace()
        for state, last in zip(loop.regions[0].arguments, loop.results, strict=True):
            is_new = isinstance(state.type, TensorType) and state not in self._arrays
            if is_new and self._pays(loop, versions := in_place.versions(state)):
                self._arrays.update(dict.fromkeys(versions, state))
                self.now[state] = last

    def changed_by(self, op: Operation) -> list[Value]:
        made = op.regions[0].arguments if op.is_loop else op.results
        return [self._arrays[x] for x in made if x in self._arrays]

    def restored(self, versions: Iterable[Value]) -> dict[Value, Value]:
        """What stands for each of these that is being rewound, where it was the current version."""
        return {x: self.now[self._arrays[x]] for x in versions if x in self._arrays}

    def with_factors_read_again(self, op: Operation) -> Operation:
        """The op as its rule is to see it: slices of rewound arrays come from those as they are."""
        stand_in = copy(op)
        stand_in.operands = tuple(self._read_again(x, op) for x in op.operands)
        return stand_in

    def _read_again(self, x: Value, user: Operation) -> Value:
        read = x.made_by(INDEX)
        array = self._arrays.get(read.operands[0]) if read and _is_factor(x, user) else None
        if read is None or array is None:
            return x
        ops = user.block.ops
        between = ops[ops.index(read) : ops.index(user)]
        if any(array in set(self.changed_by(op)) for op in between):
            return x
        return apply("index", self.now[array], *read.operands[1:], **read.attributes)

    def undo(self, update: Operation) -> None:
        x, _, *indices = update.operands
        with just_before(update):
            old = apply("index", x, *indices, **update.attributes)
        array = self._arrays[x]
        self.now[array] = apply("index_set", self.now[array], old, *indices, **update.attributes)

    def _pays(self, loop: Operation, versions: Sequence[Value]) -> bool:
        if not versions or not versions[0].tensor.is_static:
            return False
        (body,), reads = loop.regions, 0.0
        # Within another loop, the last version has to be recorded whole.
        writes = versions[0].tensor.size / self._ranges.typical_trips(loop)
        for x in versions:
            for op in x.users:
                runs = self._ranges.trips_between(body, op.block)
                if op.is_loop and op.attributes:
                    return False
                if op.definition in (INDEX_SET, INDEX_ADD) and op.operands[0] is x:
                    writes += runs * self._elements(op.operands[1], x)
                elif op.definition is INDEX and self._is_in_bulk(op):
                    reads += runs * self._elements(op.result, x)
        return reads > _MIN_READS_PER_WRITE * writes

    def _is_in_bulk(self, read: Operation) -> bool:
        """Whether a version is read in an inner loop, or by a slice that is a factor."""
        is_factor = any(_is_factor(read.result, user) for user in read.result.users)
        return is_factor or self._ranges.trips_between(read.operands[0].block, read.block) > 1

    def _elements(self, part: Value, whole: Value) -> float:
        size = Extents(self._ranges).typical_size(part)
        return whole.tensor.size / 4 if size is None else size


def _is_factor(part: Value, user: Operation) -> bool:
    return part.ndim > 0 and user.definition in (MATMUL, MULTIPLY) and user.block is part.block
