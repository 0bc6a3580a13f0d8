"""Folds the comparisons of integers that their ranges decide.

    for i in range(n):
        assert i >= 0
        x[i + n if i < 0 else i]        becomes        assert true; x[i + n if false else i]

Folding then drops the assertions and the branches. What is left of an index is affine more often.
"""

from collections.abc import Sequence

from pir.analysis.ranges import Ranges
from pir.ir import Operation, Program, Rewriter, Value
from pir.passes.replacing import replace_ops


def decide_comparisons(program: Program) -> Program:
    """Replace each comparison within a loop that always gives one answer by that answer."""
    ranges = Ranges()
    in_loops = (inner for op in _outermost_loops(program) for inner in op.walk())
    answers = {op: truth for op in in_loops if (truth := _answer(op, ranges)) is not None}

    def answer(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
        return [rewriter.builder.constant(answers[op])]

    return replace_ops(program, answers, answer)


def _outermost_loops(program: Program) -> list[Operation]:
    return [op for op in program.walk() if op.is_loop and not any(op.block.enclosing_loops())]


def _answer(op: Operation, ranges: Ranges) -> bool | None:
    """A loop's own conditions stay, since its count is read from them."""
    if len(op.results) != 1 or any(_is_loop_test(op.result, user) for user in op.result.users):
        return None
    return ranges.truth(op.result)


def _is_loop_test(x: Value, user: Operation) -> bool:
    loop = user.block.parent if user is user.block.terminator else user
    return loop is not None and loop.is_loop and user.operands[0] is x
