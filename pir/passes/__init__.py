"""Rewrites from a verified program to a verified program, one to a file."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

from pir.ir import Program
from pir.passes.dead_code import remove_dead_code
from pir.passes.folding import fold
from pir.passes.invariants import hoist_invariants
from pir.passes.lowering import lower
from pir.passes.subexpressions import merge_subexpressions

__all__ = ["PASSES", "lower", "optimize"]


def optimize(program: Program) -> Program:
    """Every pass, in an order that works well."""
    program = remove_dead_code(fold(lower(program)))
    return remove_dead_code(merge_subexpressions(fold(hoist_invariants(program))))


PASSES: Mapping[str, Callable[[Program], Program]] = MappingProxyType(
    {
        "lower": lower,
        "fold": fold,
        "cse": merge_subexpressions,
        "dce": remove_dead_code,
        "licm": hoist_invariants,
    }
)
