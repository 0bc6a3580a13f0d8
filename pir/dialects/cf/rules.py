"""Functions with a derivative rule of their own.

Each op holds its function and its rule as regions, so the rule survives printing, `vmap` and any
pass. Engines see none of them: `inline_rules` leaves only what each one computes.
"""

from collections.abc import Sequence
from typing import Any

from pir.dialects.builtin import check_data
from pir.dialects.cf.lists import has_cotangent
from pir.errors import ProgramError, TypeMismatchError
from pir.ir import Block, Operation, Value, attributes, types_of
from pir.ir.core import OPTIONAL, Field
from pir.ir.definition import define
from pir.ir.dtypes import has_derivative
from pir.ir.traits import MANY, RegionFlow
from pir.ir.types import Type, join_each, spell

_NAME = {"name": Field(attributes.string, "a function")}
_OPAQUE = RegionFlow(is_opaque=True)


def floats(values: Sequence[Value]) -> list[Value]:
    """The values that can have a derivative."""
    return [value for value in values if has_cotangent(value.type)]


def _expect(role: str, wanted: Sequence[Value], found: Sequence[Value]) -> None:
    if join_each(types_of(wanted), types_of(found)) is None:
        raise TypeMismatchError(
            f"expected {role} to be {spell(types_of(wanted))}, found {spell(types_of(found))}"
        )


def _call(op: Operation) -> Block:
    """Check that the first region can be called on the operands, and return it."""
    function = op.regions[0]
    _expect("the function's arguments", op.operands, function.arguments)
    check_data(types_of(op.operands), "an argument")
    check_data(types_of(function.yielded), "yielded")
    check_data(types_of(op.captures()), "used from outside")
    return function


def _results(function: Block, rule: Block) -> Sequence[Type]:
    """A derivative takes the results from the rule, so the result types must fit both."""
    results = rule.yielded[: len(function.yielded)]
    _expect("the rule's results", function.yielded, results)
    return join_each(types_of(function.yielded), types_of(results)) or ()


@define("cf.custom_jvp", operands=(0, MANY), attributes=_NAME, flow=_OPAQUE, regions=2)
def CUSTOM_JVP(op: Operation) -> Sequence[Type]:
    """Calls the first region on the operands. Every derivative uses the second instead.

    The second takes the operands and then the tangents of those that are floats, and yields the
    same for the results.
    """
    function, rule = _call(op), op.regions[1]
    _expect("the rule's arguments", [*op.operands, *floats(op.operands)], rule.arguments)
    _expect("what the rule yields", [*function.yielded, *floats(function.yielded)], rule.yielded)
    return _results(function, rule)


@define("cf.custom_vjp", operands=(0, MANY), attributes=_NAME, flow=_OPAQUE, regions=3)
def CUSTOM_VJP(op: Operation) -> Sequence[Type]:
    """Calls the first region on the operands. Every derivative uses the other two instead.

    The second takes the operands, and yields the results and then some residuals. The third takes
    those and the cotangents of the float results, and yields the cotangents of the float operands.
    """
    function, (forward, backward) = _call(op), op.regions[1:]
    _expect("the forward rule's arguments", op.operands, forward.arguments)
    given = [*forward.yielded[len(function.yielded) :], *floats(function.yielded)]
    _expect("the backward rule's arguments", given, backward.arguments)
    _expect("what the backward rule yields", floats(op.operands), backward.yielded)
    return _results(function, forward)


@define("cf.opaque", operands=(0, MANY), attributes=_NAME, flow=_OPAQUE, regions=1)
def OPAQUE(op: Operation) -> Sequence[Type]:
    """Calls its region on the operands, and has no derivative. It ends a recursive rule."""
    return types_of(_call(op).yielded)


@define("cf.checkpoint", operands=0, flow=RegionFlow(), regions=1)
def CHECKPOINT(op: Operation) -> Sequence[Type]:
    """Gives what its region yields. Reverse mode records nothing within, and runs it again."""
    return types_of(_call(op).yielded)


def _structure(given: Any, op: Operation) -> str:
    if given not in ("dense", "diagonal"):
        raise ProgramError(f"expected 'dense' or 'diagonal', found {given!r}")
    return str(given)


@define(
    "cf.root",
    attributes={"jacobian": Field(_structure, OPTIONAL)},
    flow=_OPAQUE,
    regions=1,
    more_regions=2,
)
def ROOT(op: Operation) -> Sequence[Type]:
    """The operand: a vector of floats, for which the region yields zeros.

    It is differentiated by the implicit function theorem, with respect to the values that the
    region uses from outside. How the operand was found plays no part. If `jacobian` says that
    the region's is `dense` or `diagonal`, derivatives solve with it directly, and do not iterate.
    Or two more regions do the solving: with the Jacobian, and with its conjugate transpose.
    """
    (x,) = op.operands
    if x.ndim != 1 or not has_derivative(x.dtype):
        raise TypeMismatchError(f"expected a vector of floats, found {x.type}")
    _expect("the residual", op.operands, _call(op).yielded)
    for solver in op.regions[1:]:
        _expect("a solver's argument", op.operands, solver.arguments)
        _expect("a solver's result", op.operands, solver.yielded)
    return [x.type]
