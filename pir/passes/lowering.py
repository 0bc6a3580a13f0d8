"""Replaces each op that is defined by other ops. Autodiff and the engines see only the rest."""

from collections.abc import Sequence

from pir.ir import Operation, Program, Rewriter, Value
from pir.passes.complex_lowering import lower_complex
from pir.passes.dead_code import remove_dead_code
from pir.passes.replacing import replace_ops
from pir.thread_stack import with_room


def _expand(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
    assert op.definition.expand is not None
    return op.definition.expand(rewriter.builder, op, *rewriter.map(op.operands))


@with_room
def lower(program: Program) -> Program:
    """Rewrite a program in the `tensor` and `cf` ops that engines run."""
    for lower_dialect in {op.definition.lower_dialect for op in program.walk()}:
        program = lower_dialect(program) if lower_dialect else program
    if any(op.definition.expand for op in program.walk()):
        program = remove_dead_code(program)  # an expansion's assertions would keep a dead op alive
        ops = {op for op in program.walk() if op.definition.expand}
        program = replace_ops(program, ops, _expand)
    return lower_complex(program)
