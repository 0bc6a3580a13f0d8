"""Calls of functions, which may be recursive."""

from collections.abc import Sequence
from typing import Any

from pir.dialects.builtin import check_data
from pir.errors import Error, ProgramError, TypeMismatchError
from pir.ir import Function, Operation, types_of
from pir.ir.core import Field
from pir.ir.definition import define
from pir.ir.traits import MANY, RegionFlow
from pir.ir.types import Type, fits, spell

MAX_DEPTH = 10_000
"""How many calls may be under way at once."""
TOO_DEEP = f"calls are nested more than {MAX_DEPTH:,} deep; does this recursion ever end?"


class CallDepthError(Error, RecursionError):
    """Calls are nested too deeply."""


def _function(given: Any, op: Operation) -> Function:
    if not isinstance(given, Function):
        raise ProgramError(f"expected a function, found {given!r:.80}")
    return given


@define("cf.call", operands=(0, MANY), attributes={"callee": Field(_function)}, flow=RegionFlow())
def CALL(op: Operation) -> Sequence[Type]:
    """Runs the function `callee` on the operands, and gives what it yields.

    A call that is nested in 10,000 others raises a `RecursionError`.
    """
    callee: Function = op.attributes["callee"]
    found, wanted = types_of(op.operands), callee.parameters
    check_data(wanted, "an argument")
    check_data(callee.results, "a result")
    if len(found) != len(wanted) or not all(map(fits, found, wanted)):
        raise TypeMismatchError(
            f"expected the arguments of {callee.name!r} to be {spell(wanted)}, found {spell(found)}"
        )
    return callee.results
