"""Makes the first NaN an error, in the same way on every engine.

    y = sqrt(x)        becomes        y = sqrt(x); assert(not any(isnan(y)))

Every value is checked where it is made, so the first check to fail names the op that made it.
A constant may hold a NaN on purpose, and so may an input. To pass one on is no error.
"""

import operator
from collections.abc import Sequence
from functools import reduce

from pir.dialects.tensor.complex import parts_of
from pir.dialects.tensor.shapes import apply
from pir.ir import Operation, Program, Rewriter, Value
from pir.ir.dtypes import has_derivative
from pir.ir.traits import Family
from pir.ir.types import TensorType
from pir.passes.replacing import replace_ops


def check_nans(program: Program) -> Program:
    """Assert that no op makes a NaN. This keeps every op alive, so it runs late."""
    ops = {op for op in program.walk() if _floats(op.results) and not _only_moves_elements(op)}
    return replace_ops(program, ops, _checked)


def _floats(values: Sequence[Value]) -> list[Value]:
    return [x for x in values if isinstance(x.type, TensorType) and has_derivative(x.dtype)]


def _holds_nan(values: Sequence[Value]) -> Value:
    parts = [y for x in values for y in parts_of(x)]
    found: Value = reduce(operator.or_, [apply("any", apply("isnan", x)) for x in parts])
    return found


def _only_moves_elements(op: Operation) -> bool:
    return not op.operands or op.name.startswith("cf.") or op.definition.family is Family.INDEX_MAP


def _checked(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
    results, given = rewriter.copy(op), _floats(rewriter.map(op.operands))
    way = "back" if op.location.is_backward else "forward"
    is_fine = ~_holds_nan(_floats(results)) | (_holds_nan(given) if given else False)
    rewriter.builder.op("cf.assert", is_fine, message=f"{op.name} made a NaN on the way {way}")
    return results
