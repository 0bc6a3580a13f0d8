"""Compares a modulus with a constant by its square, as one does by hand.

    hypot(a, b) <= 2            becomes        a * a + b * b <= 4.000000000000001

A root is monotonic and correctly rounded, so with the right bound the answer is exactly that for
`sqrt(a * a + b * b)`. Squares that overflow or vanish are on the right side of a moderate bound.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pir.analysis.counters import ORDERS
from pir.dialects.tensor.arithmetic import HYPOT
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.shapes import apply
from pir.ir import Operation, Program, Rewriter, Value
from pir.ir.dtypes import FLOAT16
from pir.passes.replacing import replace_ops


def compare_squares(program: Program) -> Program:
    """Take no root in a test such as `abs(z) < 2`."""
    return replace_ops(program, set(filter(_qualifies, program.walk())), _on_squares)


def _qualifies(op: Operation) -> bool:
    if op.name not in ORDERS or not op.operands[0].made_by(HYPOT):
        return False
    bound, dtype = number_of(op.operands[1]), op.operands[1].dtype
    most = float(np.finfo(dtype).max) ** 0.25
    return dtype != FLOAT16 and bound is not None and 1 / most < bound < most


def _last_square(bound: Any, direction: float) -> Any:
    """The largest or the smallest float whose root is `bound`."""
    square = bound * bound
    while np.sqrt(further := np.nextafter(square, direction)) == bound:
        square = further
    return square


def _on_squares(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
    (modulus, bound), name = op.operands, op.name.removeprefix("tensor.")
    assert modulus.op is not None
    a, b = rewriter.map(modulus.op.operands)
    direction = np.inf if name in ("less_equal", "greater") else 0.0
    holds = apply(name, a * a + b * b, _last_square(bound.dtype.type(number_of(bound)), direction))
    # A modulus is infinite if one part is, even beside a NaN.
    return [holds | apply("isinf", a) | apply("isinf", b) if "greater" in name else holds]
