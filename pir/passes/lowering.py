"""Replaces each op that is defined by other ops. Autodiff and the engines see only the rest."""

from collections.abc import Sequence

from pir.ir import Builder, Operation, Program, Rewriter, Value
from pir.passes.dead_code import remove_dead_code


class _Expander(Rewriter):
    def rewrite(self, op: Operation) -> Sequence[Value]:
        if expand := op.definition.expand:
            return expand(self.builder, op, *self.map(op.operands))
        return super().rewrite(op)


def lower(program: Program) -> Program:
    """Rewrite a program in the `tensor` and `cf` ops that engines run."""
    for lower_dialect in {op.definition.lower_dialect for op in program.walk()}:
        program = lower_dialect(program) if lower_dialect else program
    if any(op.definition.expand for op in program.walk()):
        # An expansion may have assertions, which would keep a dead op alive.
        program = _Expander(Builder()).run(remove_dead_code(program))
    return program
