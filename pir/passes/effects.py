"""Drops the prints and assertions of a program that repeats work which has already had them.

y = sqrt(x); print(y); assert(y < 9)        becomes        y = sqrt(x)
"""

from pir.dialects.cf.rules import CUSTOM_VJP
from pir.ir import Operation, Program
from pir.ir.traits import Effect
from pir.passes.replacing import replace_ops


def remove_effects(program: Program, effects: Effect = Effect.REQUIRED) -> Program:
    """Drop each op that exists only for one of these effects."""
    ops = {op for op in program.walk() if op.definition.effect & effects and _can_go(op)}
    return replace_ops(program, ops, lambda rewriter, op: ())


def _can_go(op: Operation) -> bool:
    """A backward rule keeps its effects, since it has yet to run for the first time."""
    return not (op.definition.port or op.results or _is_in_backward_rule(op))


def _is_in_backward_rule(op: Operation) -> bool:
    parent = op.block.parent
    if parent is None:
        return False
    is_rule = parent.definition is CUSTOM_VJP and op.block is parent.regions[2]
    return is_rule or _is_in_backward_rule(parent)
