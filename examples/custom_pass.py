"""A pass of one's own, which rewrites log(1 + x) as the more accurate log1p(x).

Passes are written against `pir.ir`, which is not part of the stable interface.
"""

import pir
import pir.numpy as xp
from pir.dialects.tensor.constants import number_of
from pir.ir import Rewriter
from pir.passes import optimize


class UseLog1p(Rewriter):
    """A rewriter copies each op into a new program, unless it builds something else instead."""

    def copy(self, op):
        inner = op.operands[0].op if op.name == "tensor.log" else None
        if inner and inner.name == "tensor.add" and number_of(inner.operands[0]) == 1:
            return [self.builder.op("tensor.log1p", *self.map(inner.operands[1:]))]
        return super().copy(op)


before = pir.trace(lambda x: xp.log(1 + x), 1.0)
after = optimize(UseLog1p(pir.Builder()).run(before))
print(after)
print("at 1e-20:", before(1e-20), "before, and", after(1e-20), "after")
assert after(1e-20) == 1e-20
