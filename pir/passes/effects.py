"""Drops the prints and assertions of a program that repeats work which has already had them.

y = sqrt(x); print(y); assert(y < 9)        becomes        y = sqrt(x)
"""

from pir.dialects.cf.rules import CUSTOM_VJP
from pir.ir import Builder, Operation, Program, Rewriter
from pir.ir.traits import Effect


def remove_effects(program: Program, effects: Effect = Effect.REQUIRED) -> Program:
    """Drop each op that exists only for one of these effects."""
    return _Remover(effects).run(program)


class _Remover(Rewriter):
    def __init__(self, effects: Effect) -> None:
        super().__init__(Builder())
        self.effects = effects

    def visit(self, op: Operation) -> None:
        definition = op.definition
        is_effect = definition.effect & self.effects and not (definition.port or op.results)
        if not is_effect or _is_in_backward_rule(op):  # which has yet to run for the first time
            super().visit(op)


def _is_in_backward_rule(op: Operation) -> bool:
    parent = op.block.parent
    if parent is None:
        return False
    is_rule = parent.definition is CUSTOM_VJP and op.block is parent.regions[2]
    return is_rule or _is_in_backward_rule(parent)
