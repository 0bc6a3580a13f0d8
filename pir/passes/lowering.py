"""Replaces each op that is defined by other ops. Autodiff and the engines see only the rest."""

from collections.abc import Sequence

from pir.ir import Builder, Operation, Program, Rewriter, Value
from pir.passes.dead_code import remove_dead_code
from pir.providers import provider


class _Expander(Rewriter):
    def rewrite(self, op: Operation) -> Sequence[Value]:
        if expand := op.definition.expand:
            return expand(self.builder, op, *self.map(op.operands))
        return super().rewrite(op)


def lower(program: Program) -> Program:
    """Rewrite a program in the `tensor` and `cf` ops that engines run."""
    if any(op.definition.foreign for op in program.walk()):
        program = provider("paddle").lower_paddle(program)
    if any(op.definition.expand for op in program.walk()):
        program = _Expander(Builder()).run(remove_dead_code(program))
    return program
