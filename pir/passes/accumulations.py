"""Turns the read, the sum and the write that `a[i] += x` makes into one indexed addition.

    b = index_set(a, a[i] + x, i)           becomes        b = index_add(a, x, i)

Additions commute, so the trips that make them may run in any order, and their adjoint only reads.
The read moves only where that cannot change which fault is reported.
"""

from collections.abc import Sequence

from pir.analysis.extents import Extents
from pir.analysis.positions import Positions
from pir.analysis.ranges import Ranges
from pir.dialects.tensor.arithmetic import ADD, SUBTRACT
from pir.dialects.tensor.indexing import INDEX, INDEX_SET, have_one_key
from pir.dialects.tensor.shapes import apply
from pir.ir import Operation, Program, Rewriter, Value
from pir.passes.replacing import replace_ops

_MAX_DISTANCE = 200
"""How many ops a read that may fail moves past, at most."""


def find_accumulations(program: Program) -> Program:
    """Within loops, make one op of an element or slice that is read, added to and written back."""
    finder = _Finder()
    reads = {op: read for op in program.walk() if (read := finder.read_to_join(op))}

    def join(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
        (whole, _, *indices), total = rewriter.map(op.operands), op.operands[1].op
        assert total is not None
        (term,) = rewriter.map(x for x in total.operands if x.op is not reads[op])
        term = -term if total.definition is SUBTRACT else term
        return [apply("index_add", whole, term, *indices, **op.attributes)]

    return replace_ops(program, reads, join)


class _Finder:
    def __init__(self) -> None:
        self._ranges = Ranges()
        self._extents = Extents(self._ranges)
        self._positions = Positions()

    def read_to_join(self, op: Operation) -> Operation | None:
        if op.definition is not INDEX_SET or any(index.ndim for index in op.operands[2:]):
            return None
        if not any(op.block.enclosing_loops()):
            return None
        read = _old_element(op)
        if read is None or not self._can_move(read, op):
            return None
        parts = op.operands[1].owner.operands  # type: ignore[union-attr]
        return read if self._extents.are_alike(*parts) else None

    def _can_move(self, read: Operation, to: Operation) -> bool:
        if self._ranges.is_in_range(read):
            return True
        if read.block is not to.block:
            return False
        passed = [*self._positions.between(read, to), to]
        alike = (op.definition.safe(op) or _is_index_at(op, read) for op in passed)
        return len(passed) <= _MAX_DISTANCE and all(alike)


def _is_index_at(op: Operation, other: Operation) -> bool:
    return op.definition in (INDEX, INDEX_SET) and op.location == other.location


def _old_element(write: Operation) -> Operation | None:
    whole, new, *_ = write.operands
    total = new.made_by(ADD) or new.made_by(SUBTRACT)
    if total is None or len(new.users) > 1 or total.operands[0] is total.operands[1]:
        return None
    for x in total.operands[: 1 + (total.definition is ADD)]:
        read = x.made_by(INDEX)
        if read and read.operands[0] is whole and have_one_key(read, write) and len(x.users) == 1:
            return read
    return None
