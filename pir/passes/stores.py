"""Hands what was just written to a read of the same place, and drops a write that is overwritten.

    a[i] = x
    a[i] = a[i] / 9        becomes        a[i] = x / 9

The place must be sure to exist, or have been read for the first write, so that no fault is lost.
"""

from collections.abc import Sequence

from pir.analysis.ranges import Ranges
from pir.dialects.tensor.indexing import INDEX, INDEX_SET, have_one_key
from pir.ir import Operation, Program, Rewriter, Value
from pir.passes.replacing import applied_to, replace_ops


def forward_stores(program: Program) -> Program:
    ranges = Ranges()
    accesses = (op for op in program.walk() if op.definition in (INDEX, INDEX_SET))
    writes = {op: write for op in accesses if (write := _write_before(op, ranges))}
    # A slice that is still written would have to be stored a second time, for its reader.
    found = {
        op: write
        for op, write in writes.items()
        if (op.definition is INDEX and not op.result.ndim)
        or all(user in writes for user in write.result.users)
    }

    def skip(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
        if op.definition is INDEX:
            return rewriter.map(found[op].operands[1:2])
        first = found[op]
        while first in found:
            first = found[first]
        return [applied_to(op, *rewriter.map([first.operands[0], *op.operands[1:]]))]

    return replace_ops(program, found, skip)


def _write_before(op: Operation, ranges: Ranges) -> Operation | None:
    """The write that made the op's array, if it was to the very place of the op."""
    write = op.operands[0].made_by(INDEX_SET)
    if write is None or not _are_at_one_place(op, write):
        return None
    part, new = op.result if op.definition is INDEX else op.operands[1], write.operands[1]
    if not part.tensor.is_static or part.type != new.type:
        return None
    reads = filter(None, (x.made_by(INDEX) for x in (new.op.operands if new.op else ())))
    was_read = any(
        x.operands[0] is write.operands[0] and _are_at_one_place(x, write) for x in reads
    )
    return write if was_read or ranges.is_in_range(write) else None


def _are_at_one_place(op: Operation, write: Operation) -> bool:
    has_arrays = any(index.ndim for index in write.operands[2:])
    return write.block is op.block and have_one_key(op, write) and not has_arrays
