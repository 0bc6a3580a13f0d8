"""Drops derivative rules, once no derivative is to come.

y = custom_jvp(x) { exp(x) } else { ... }        becomes        y = exp(x)
q = polar(a)                                     becomes        u, s, vh = svd(a); q = u @ vh
"""

from collections.abc import Collection, Sequence

from pir.dialects.cf.rules import CHECKPOINT, CUSTOM_JVP, CUSTOM_VJP, OPAQUE, ROOT
from pir.ir import Operation, Program, Rewriter, Value
from pir.ir.core import OpDef
from pir.passes.complex_lowering import lower_complex
from pir.passes.replacing import replace_ops

_WITH_RULES = (CUSTOM_JVP, CUSTOM_VJP, OPAQUE, CHECKPOINT, ROOT)


def inline_rules(program: Program, kept: Collection[OpDef] = ()) -> Program:
    """Leave only what each op with a rule of its own computes. The result is for running only."""
    ops = {op for op in program.walk() if op.definition in _WITH_RULES or op.definition.decompose}
    if not (ops := {op for op in ops if op.definition not in kept}):
        return program
    # What an op decomposes into may be complex, and so have rules in turn.
    return inline_rules(lower_complex(replace_ops(program, ops, without_rule)), kept)


def without_rule(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
    operands = rewriter.map(op.operands)
    if op.definition.decompose:
        return op.definition.decompose(*operands, **op.attributes)
    return operands if op.definition is ROOT else rewriter.region(op.regions[0], operands)
