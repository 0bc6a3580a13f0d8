"""Makes the first NaN an error, in the same way on every engine.

    y = sqrt(x)        becomes        y = sqrt(x); assert(not any(isnan(y)))

Every value is checked where it is made, so the first check to fail names the op that made it.
A constant may hold a NaN on purpose, and so may an input. To pass one on is no error.
"""

import operator
from collections.abc import Sequence
from functools import reduce

from pir.dialects.tensor.shapes import apply
from pir.ir import Builder, Operation, Program, Rewriter, Value
from pir.ir.traits import Family
from pir.ir.types import TensorType


def check_nans(program: Program) -> Program:
    """Assert that no op makes a NaN. This keeps every op alive, so it runs late."""
    return _Checker(Builder()).run(program)


def _floats(values: Sequence[Value]) -> list[Value]:
    return [x for x in values if isinstance(x.type, TensorType) and x.dtype.kind == "f"]


def _holds_nan(values: Sequence[Value]) -> Value:
    found: Value = reduce(operator.or_, [apply("any", apply("isnan", x)) for x in values])
    return found


def _only_moves_elements(op: Operation) -> bool:
    return not op.operands or op.name.startswith("cf.") or op.definition.family is Family.INDEX_MAP


class _Checker(Rewriter):
    def copy(self, op: Operation) -> Sequence[Value]:
        results = super().copy(op)
        made, given = _floats(results), _floats(self.map(op.operands))
        if made and not _only_moves_elements(op):
            way = "back" if op.location.is_backward else "forward"
            is_fine = ~_holds_nan(made) | (_holds_nan(given) if given else False)
            self.builder.op("cf.assert", is_fine, message=f"{op.name} made a NaN on the way {way}")
        return results
