"""Gives a static shape to a slice whose bounds are computed, but whose length is not.

    w = x[i : i + 3]        becomes        w = broadcast_to(x[i : i + 3], [3])

The broadcast changes nothing but the type. Folding then narrows the types of what follows.
"""

from collections.abc import Sequence

from pir.analysis.ranges import Ranges
from pir.dialects.tensor.indexing import INDEX
from pir.dialects.tensor.shapes import broadcast_to
from pir.ir import Operation, Program, Rewriter, Value
from pir.ir.types import DYNAMIC, Shape
from pir.passes.replacing import replace_ops


def size_slices(program: Program) -> Program:
    """Narrow the type of each slice that stays within its array, and always has one shape."""
    ranges = Ranges()
    reads = (op for op in program.walk() if op.definition is INDEX)
    dynamic = (op for op in reads if not op.result.tensor.is_static)
    shapes = {op: shape for op in dynamic if DYNAMIC not in (shape := _shape(op, ranges))}

    def sized(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
        return [broadcast_to(rewriter.copy(op)[0], shapes[op])]

    return replace_ops(program, shapes, sized)


def _shape(read: Operation, ranges: Ranges) -> Shape:
    shape, lengths = read.result.shape, ranges.lengths(read)
    if len(lengths) != len(shape):  # it has index arrays
        return shape
    return tuple(n if length is None else length for n, length in zip(shape, lengths, strict=True))
