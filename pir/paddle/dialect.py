"""The definitions of Paddle's ops: those of `pd_op`, and those that it adds to `builtin` and `cf`.

They parse, verify and print like any others, but their result types are only hints. Most come
from the table of rules. The loop, the branch and the stack ops have no rule: `lowering.py` turns
them into their counterparts in `cf`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from pir.dialects.builtin import INPUT
from pir.dialects.cf.control import check_condition, check_loop
from pir.errors import ProgramError, TypeMismatchError, count
from pir.ir import Operation, types_of
from pir.ir.core import OpDef
from pir.ir.dtypes import BOOL
from pir.ir.traits import BRANCH, LOOP, MANY, Effect
from pir.ir.types import HandleType, TensorType, Type
from pir.paddle.lowering import lower_paddle
from pir.paddle.ops import RULES
from pir.paddle.ops.operands import OperandKind
from pir.paddle.ops.rules import Rule


def _define(name: str, infer: Callable[[Operation], Sequence[Type]], **facts: Any) -> OpDef:
    facts = {"doc": infer.__doc__, "effect": Effect.OBSERVABLE, "declared": True} | facts
    return OpDef(name, infer=infer, foreign=True, lower_dialect=lower_paddle, **facts)


def _from_rule(name: str, rule: Rule) -> OpDef:
    return _define(
        name,
        partial(_infer, rule),
        doc=rule.build.__doc__ or "",
        operands=(0, MANY) if rule.is_variadic else len(rule.operands),
        attributes=rule.attributes,
        port=rule.port,
    )


def _infer(rule: Rule, op: Operation) -> Sequence[Type]:
    rule.check([OperandKind.of_type(x.type) for x in op.operands])
    if rule.port and rule.port.is_input:
        return INPUT.infer(op)
    if len(op.results) <= max(rule.writes, default=0 if rule.has_results else -1):
        raise ProgramError("expected a signature that gives the type of each result")
    return types_of(op.results)


def _while(op: Operation) -> Sequence[Type]:
    """As `cf.while`."""
    check_loop(op, lambda found, wanted: True)
    return types_of(op.regions[0].arguments)


def _if(op: Operation) -> Sequence[Type]:
    """As `cf.if`."""
    check_condition(op.operands[0])
    for region in op.regions:
        if len(region.yielded) != len(op.results):
            raise ProgramError(
                f"expected the branch to yield {count(len(op.results), 'value')}, as its op "
                f"declares, found {len(region.yielded)}",
                region.ops[-1].location,
            )
    return types_of(op.results)


def _check_handle(op: Operation, handle: HandleType) -> None:
    if op.operands[0].type is not handle or op.operands[0].op is None:
        raise TypeMismatchError(f"expected a {handle} first, found {op.operands[0].type}")


def _stack_create(op: Operation) -> Sequence[Type]:
    """As `cf.create_stack`."""
    return list(HandleType)


def _tuple_push(op: Operation) -> Sequence[Type]:
    """As `cf.push`. The record may hold vecs."""
    _check_handle(op, HandleType.INLET)
    return []


def _tuple_pop(op: Operation) -> Sequence[Type]:
    """As `cf.pop`."""
    _check_handle(op, HandleType.OUTLET)
    return types_of(op.results)


def _has_elements(op: Operation) -> Sequence[Type]:
    """As pir's op of the same name, but for the shape of its result."""
    _check_handle(op, HandleType.STACK)
    return [TensorType((1,), BOOL)]


CONTROL_FLOW = (
    _define("pd_op.while", _while, operands=(1, MANY), regions=1, flow=LOOP),
    _define("pd_op.if", _if, regions=2, flow=BRANCH),
    _define("cf.stack_create", _stack_create, operands=0),
    _define("cf.tuple_push", _tuple_push, operands=(1, MANY)),
    _define("cf.tuple_pop", _tuple_pop),
)

DEFINITIONS: Mapping[str, OpDef] = {
    **{definition.name: definition for definition in CONTROL_FLOW},
    **{name: _from_rule(name, rule) for name, rule in RULES.items()},
    # pir's own op has this one's name, so the parser asks for it by another.
    "pd_op.has_elements": _define("cf.has_elements", _has_elements, effect=Effect.STACK),
}
