"""Drops the prints, callbacks and assertions of a program that repeats work which has had them.

y = sqrt(x); print(y); assert(y < 9)        becomes        y = sqrt(x)

A callback whose results are needed has to stay. It may give others the second time, so a replay
that must match the first run goes through `as_replay`.
"""

from pir.analysis.liveness import Liveness
from pir.dialects.cf.callbacks import CALLBACK
from pir.dialects.cf.rules import CUSTOM_VJP
from pir.errors import UnsupportedError
from pir.ir import Operation, Program, Rewriter, Value
from pir.ir.traits import Effect
from pir.passes.replacing import replace_ops


def remove_effects(program: Program, effects: Effect = Effect.REQUIRED) -> Program:
    """Drop each op that exists only for one of these effects."""
    ops = {op for op in program.walk() if op.definition.effect & effects and _can_go(op)}
    if any(op.results for op in ops):
        live = Liveness(program, Effect.REQUIRED & ~effects)
        ops = {op for op in ops if not any(live[x] for x in op.results)}
    return replace_ops(program, ops, placeholders)


def placeholders(rewriter: Rewriter, op: Operation) -> list[Value]:
    """What replaces an op whose results do not matter."""
    return [rewriter.builder.placeholder(x.type) for x in op.results]


def needed_callback(program: Program) -> Operation | None:
    """A callback without which the program's outputs cannot be computed again."""
    return _first_callback(program) and _first_callback(remove_effects(program))


def as_replay(program: Program, purpose: str, effects: Effect = Effect.REQUIRED) -> Program:
    """Like `remove_effects`, but it is an error if a callback would run a second time."""
    silent = remove_effects(program, effects)
    if op := _first_callback(silent):
        raise UnsupportedError(
            f"the callback {op.attributes['function'].label!r} would have to run a second time, "
            f"and might then give another result, {purpose}",
            op.location,
        )
    return silent


def _first_callback(program: Program) -> Operation | None:
    return next((op for op in program.walk() if op.definition is CALLBACK and _can_go(op)), None)


def _can_go(op: Operation) -> bool:
    """A backward rule keeps its effects, since it has yet to run for the first time."""
    is_effect = op.definition is CALLBACK or not (op.definition.port or op.results)
    return is_effect and not _is_in_backward_rule(op)


def _is_in_backward_rule(op: Operation) -> bool:
    parent = op.block.parent
    if parent is None:
        return False
    is_rule = parent.definition is CUSTOM_VJP and op.block is parent.regions[2]
    return is_rule or _is_in_backward_rule(parent)
