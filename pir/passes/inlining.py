"""Drops derivative rules, once no derivative is to come.

y = custom_jvp(x) { exp(x) } else { ... }        becomes        y = exp(x)
"""

from collections.abc import Sequence

from pir.dialects.cf.rules import CHECKPOINT, CUSTOM_JVP, CUSTOM_VJP, OPAQUE, ROOT
from pir.ir import Builder, Operation, Program, Rewriter, Value

_CALLS = (CUSTOM_JVP, CUSTOM_VJP, OPAQUE, CHECKPOINT)


def inline_rules(program: Program) -> Program:
    """Leave only what each op with a rule of its own computes. The result is for running only."""
    if any(op.definition in (*_CALLS, ROOT) for op in program.block.walk()):
        return _Inliner(Builder()).run(program)
    return program


class _Inliner(Rewriter):
    def copy(self, op: Operation) -> Sequence[Value]:
        if op.definition in _CALLS:
            return self.region(op.regions[0], self.map(op.operands))
        return self.map(op.operands) if op.definition is ROOT else super().copy(op)
