"""Undoes a loop's writes in the backward pass, so that an array can be read again, not recorded.

    for j in range(n):                       for j in reversed(range(n)):
        for k in range(j): s += a[k] * ...       a[j] = pop()
        push(a[j]); a[j] = s                     for k in reversed(range(j)): ... a[k] ...

That takes a record for each write, and so pays where inner loops read far more than is written.
"""

from collections.abc import Iterable, Sequence

from pir.analysis.in_place import InPlace
from pir.analysis.ranges import Ranges
from pir.dialects.tensor.indexing import INDEX, INDEX_ADD, INDEX_SET
from pir.dialects.tensor.shapes import apply
from pir.ir import Operation, Value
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

    def undo(self, update: Operation) -> None:
        (x, _, *indices), block = update.operands, update.block
        with x.builder.splice(block, block.ops.index(update)), x.builder.at(update.location):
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
                    writes += runs * _elements(op.operands[1], x)
                elif op.definition is INDEX and self._ranges.trips_between(x.block, op.block) > 1:
                    reads += runs * _elements(op.result, x)
        return reads > _MIN_READS_PER_WRITE * writes


def _elements(part: Value, whole: Value) -> float:
    return part.tensor.size if part.tensor.is_static else whole.tensor.size / 4
