"""The states of a loop that its trips only change in place, and so can stay where they are.

    while ... { ^a:  x = a[i];  b = index_set(a, x + 1, j);  yield b }

Here `a` and `b` are *versions* of one storage: each is read only before the next is made, and
nothing keeps a reference to either.
"""

from pir.analysis.positions import Positions
from pir.dialects.tensor.indexing import INDEX, INDEX_ADD, INDEX_SET
from pir.dialects.tensor.shapes import DIM
from pir.ir import Block, Operation, Value
from pir.ir.traits import BRANCH, Family

_READERS = (Family.ELEMENTWISE, Family.REDUCTION, Family.CONTRACTION)


class InPlace:
    def __init__(self) -> None:
        self._versions: dict[Value, list[Value]] = {}
        self._positions = Positions()

    def versions(self, state: Value) -> list[Value]:
        """The versions of an argument of a loop's body. Empty if it is not changed in place."""
        if state not in self._versions:
            found: list[Value] = []
            is_kept = self._follow(state, state.block, found) == 1 + state.index
            is_alike = all(x.type == state.type for x in found)
            self._versions[state] = [state, *found] if is_kept and is_alike and found else []
        return self._versions[state]

    def _follow(self, x: Value, block: Block, found: list[Value]) -> int | None:
        """Add the later versions of `x` in a block. Returns where the block yields the last."""
        while True:
            uses = [(user, outer) for user in x.users if (outer := _ancestor(user, block))]
            last = max((outer for _, outer in uses), key=self._positions.of, default=None)
            if last is None or not all(_only_reads(u, x) for u, outer in uses if outer is not last):
                return None
            places = [i for i, operand in enumerate(last.operands) if operand is x]
            if last.definition.flow is BRANCH:
                first, second = (self._follow(x, region, found) for region in last.regions)
                if places or first is None or first != second:
                    return None
                x = last.results[first]
            elif len(places) != 1 or sum(outer is last for _, outer in uses) != 1:
                return None
            elif last is block.terminator:
                return places[0]
            elif last.definition.family is Family.UPDATE and places == [0]:
                x = last.results[0]
            elif last.is_loop and places != [0]:
                if not (inner := self.versions(last.regions[0].arguments[places[0] - 1])):
                    return None
                found += inner
                x = last.results[places[0] - 1]
            else:
                return None
            found.append(x)


def may_overwrite(op: Operation) -> bool:
    """A read that moved past such an op could keep it from updating in place."""
    return op.definition.flow is not None or op.definition.family is Family.UPDATE


def _ancestor(op: Operation | None, block: Block) -> Operation | None:
    """The op of the block that is, or holds, this one."""
    while op is not None and op.block is not block:
        op = op.block.parent
    return op


def _only_reads(op: Operation, x: Value) -> bool:
    """Whether the op is done with `x` once it has run. A callback may return what it is given."""
    if op.definition in (INDEX_SET, INDEX_ADD):
        return op.operands[0] is not x
    is_reader = op.definition.family in _READERS and op.definition.is_builtin
    return is_reader or op.definition in (INDEX, DIM)
