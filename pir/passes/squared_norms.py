"""Replaces the square of a Euclidean norm by the sum of squares under its root.

    s = sum(v * v)
    n = sqrt(s)
    y = n ** 2            becomes        y = s

The same goes for `hypot(a, b) ** 2`, which is what `abs(z) ** 2` is for a complex `z`.

The root has no derivative at `v = 0`, and its square has them all. The result may differ in its
last bit, so this is no part of `fold`, and it runs even where a program is not optimised.
"""

from collections.abc import Sequence

from pir.dialects.tensor.arithmetic import ADD, HYPOT, MULTIPLY, POW, SQRT
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.reductions import SUM
from pir.ir import Operation, Program, Rewriter, Value
from pir.passes.replacing import replace_ops


def cancel_squared_norms(program: Program) -> Program:
    """Compute `norm(v) ** 2` without the root, so that it is smooth at zero."""
    ops = {op for op in program.walk() if (x := _base(op)) is not None and _is_norm(x)}
    return replace_ops(program, ops, _without_root)


def _without_root(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
    root = op.operands[0].op
    assert root is not None
    if root.definition is SQRT:
        return rewriter.map(root.operands)
    a, b = rewriter.map(root.operands)
    return [a * a + b * b]


def _base(op: Operation | None) -> Value | None:
    """`x`, if the op is `x * x` or `x ** 2`."""
    if op is None or op.definition not in (MULTIPLY, POW):
        return None
    x, other = op.operands
    return x if (other is x if op.definition is MULTIPLY else number_of(other) == 2) else None


def _is_norm(x: Value) -> bool:
    root = x.made_by(SQRT)
    total = root and root.operands[0].made_by(SUM)
    return bool(x.made_by(HYPOT) or (total and _is_squares(total.operands[0])))


def _is_squares(x: Value) -> bool:
    """Whether it is a square, or the sum of two."""
    terms = both.operands if (both := x.made_by(ADD)) else [x]
    return all(_base(term.op) is not None for term in terms)
