"""Inlines the functions that are too small to be worth a call.

function f(a) { a * a }
y = call f(x)                  becomes        y = x * x
"""

from collections.abc import Callable, Sequence

from pir.ir import Function, Operation, Program, Rewriter, Value
from pir.passes.replacing import replace_ops

_MOST_OPS = 24
"""The size of the largest function that is inlined, with all that it calls inlined too."""


def inline_small_functions(program: Program, most_ops: int = _MOST_OPS) -> Program:
    """Put the body of a small function in place of each call of it."""
    small = {f for f in program.functions if _spend(f, most_ops) >= 0}
    return inline_calls(program, lambda call: call.callee in small)


def inline_calls(program: Program, is_chosen: Callable[[Operation], bool]) -> Program:
    """Inline the chosen calls, none of which may be of a recursive function."""
    calls = {op for op in program.walk() if op.callee and is_chosen(op)}
    return replace_ops(program, calls, _inline)


def _inline(rewriter: Rewriter, call: Operation) -> Sequence[Value]:
    return rewriter.region(call.attributes["callee"].body, rewriter.map(call.operands))


def _spend(function: Function, budget: int) -> int:
    """What is left of a budget of ops after this function. Recursion uses up any budget."""
    for op in function.body.walk():
        if budget < 0:
            break
        budget = _spend(op.callee, budget - 1) if op.callee else budget - 1
    return budget
