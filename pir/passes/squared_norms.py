"""Replaces the square of a Euclidean norm by the sum of squares under its root.

    s = sum(v * v)
    n = sqrt(s)
    y = n ** 2            becomes        y = s

The root has no derivative at `v = 0`, and its square has them all. The result may differ in its
last bit, so this is no part of `fold`, and it runs even where a program is not optimised.
"""

from pir.dialects.tensor.arithmetic import MULTIPLY, POW, SQRT
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.reductions import SUM
from pir.ir import Operation, Program, Value
from pir.passes.replacing import replace_ops


def cancel_squared_norms(program: Program) -> Program:
    """Compute `norm(v) ** 2` without the root, so that it is smooth at zero."""
    sums = {op: total for op in program.walk() if (total := _sum_of_squares(op)) is not None}
    return replace_ops(program, sums, lambda rewriter, op: rewriter.map([sums[op]]))


def _base(op: Operation | None) -> Value | None:
    """`x`, if the op is `x * x` or `x ** 2`."""
    if op is None or op.definition not in (MULTIPLY, POW):
        return None
    x, other = op.operands
    return x if (other is x if op.definition is MULTIPLY else number_of(other) == 2) else None


def _sum_of_squares(op: Operation) -> Value | None:
    norm = _base(op)
    root = None if norm is None else norm.made_by(SQRT)
    total = root and root.operands[0].made_by(SUM)
    return total.result if total and _base(total.operands[0].op) is not None else None
