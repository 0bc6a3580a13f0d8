"""Rewrites from a verified program to a verified program, one to a file."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

from pir.ir import Program
from pir.passes.dead_code import remove_dead_code
from pir.passes.folding import fold
from pir.passes.invariants import hoist_invariants
from pir.passes.lowering import lower
from pir.passes.subexpressions import merge_subexpressions

__all__ = ["PASSES", "PIPELINE", "lower", "optimize"]


PASSES: Mapping[str, Callable[[Program], Program]] = MappingProxyType(
    {
        "lower": lower,
        "fold": fold,
        "cse": merge_subexpressions,
        "dce": remove_dead_code,
        "licm": hoist_invariants,
    }
)

PIPELINE = ("lower", "fold", "dce", "licm", "fold", "cse", "dce")


def optimize(program: Program) -> Program:
    """Every pass, in an order that works well."""
    for name in PIPELINE:
        program = PASSES[name](program)
    return program
