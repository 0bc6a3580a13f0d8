"""Computes the sizes of slices from their bounds, and drops the broadcasts that repeat nothing.

    w = 2 * x[:i]
    n = dim(y[:i])
    z = broadcast_to(w, [n])        becomes        w = 2 * x[:i]; n = i; z = w

A gradient then records no sizes, and need not test which operand of an op was broadcast.
"""

from collections.abc import Sequence

from pir.analysis.extents import Extent, Extents
from pir.analysis.ranges import Ranges
from pir.dialects.tensor.shapes import BROADCAST_TO, DIM
from pir.ir import Operation, Program, Rewriter, Value
from pir.passes.replacing import replace_ops


def resolve_sizes(program: Program) -> Program:
    extents = Extents(Ranges())
    answers = {op: found for op in program.walk() if (found := _answer(op, extents)) is not None}

    def answer(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
        found = answers[op]
        if isinstance(found, Value):
            return rewriter.map([found])
        known = found.build(rewriter.values) if isinstance(found, Extent) else found
        return [rewriter.builder.value(known)]

    return replace_ops(program, answers, answer)


def _answer(op: Operation, extents: Extents) -> Extent | Value | bool | None:
    if op.definition is DIM:
        return extents.of_size(op.result)
    if op.definition is BROADCAST_TO:
        x = op.operands[0]
        return x if x.type == op.result.type and extents.are_alike(x, op.result) else None
    return extents.truth(op.results[0]) if len(op.operands) == 2 and op.results else None
