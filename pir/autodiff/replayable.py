"""Gives up the checkpoints whose replay would call back into Python a second time.

Reverse mode then records there as it does anywhere, which costs memory and changes no result.
"""

from collections.abc import Sequence

from pir.autodiff.programs import outline
from pir.dialects.cf.callbacks import has_callbacks
from pir.dialects.cf.rules import CHECKPOINT
from pir.errors import PerformanceWarning, warn_at
from pir.ir import Operation, Program, Rewriter, Value, types_of
from pir.passes.effects import needed_callback
from pir.passes.replacing import replace_ops
from pir.passes.rule_inlining import without_rule


def keep_replayable_checkpoints(program: Program) -> Program:
    if not has_callbacks(program):
        return program
    dropped = set()
    for op in program.walk():
        is_replayed = op.definition is CHECKPOINT or (op.is_loop and op.attributes)
        if is_replayed and (callback := needed_callback(outline(op.regions[0])[0])):
            dropped.add(op)
            message = (
                f"the callback {callback.attributes['function'].label!r} cannot be run again, so "
                f"the gradient ignores the checkpoint at {op.location}, and records all within it"
            )
            warn_at(callback.location, message, PerformanceWarning)
    return replace_ops(program, dropped, _recorded)


def _recorded(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
    if not op.is_loop:
        return without_rule(rewriter, op)
    condition, *state = rewriter.map(op.operands)
    trip = lambda *values: rewriter.region(op.regions[0], values)  # noqa: E731
    return rewriter.builder.loop(condition, state, trip, types_of(op.results))
