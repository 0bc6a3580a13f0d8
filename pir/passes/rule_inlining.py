"""Drops derivative rules, once no derivative is to come.

y = custom_jvp(x) { exp(x) } else { ... }        becomes        y = exp(x)
"""

from collections.abc import Sequence

from pir.dialects.cf.rules import CHECKPOINT, CUSTOM_JVP, CUSTOM_VJP, OPAQUE, ROOT
from pir.ir import Builder, Operation, Program, Rewriter, Value

_WITH_RULES = (CUSTOM_JVP, CUSTOM_VJP, OPAQUE, CHECKPOINT, ROOT)


def inline_rules(program: Program) -> Program:
    """Leave only what each op with a rule of its own computes. The result is for running only."""
    ops = {op for op in program.walk() if op.definition in _WITH_RULES}
    return inline_rules_of(program, ops) if ops else program


def inline_rules_of(program: Program, ops: set[Operation]) -> Program:
    """The same for some of those ops."""
    return _RuleInliner(ops).run(program)


class _RuleInliner(Rewriter):
    def __init__(self, ops: set[Operation]) -> None:
        super().__init__(Builder())
        self.ops = ops

    def copy(self, op: Operation) -> Sequence[Value]:
        if op not in self.ops:
            return super().copy(op)
        operands = self.map(op.operands)
        return operands if op.definition is ROOT else self.region(op.regions[0], operands)
