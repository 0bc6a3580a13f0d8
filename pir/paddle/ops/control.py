"""Paddle's loop, branch and stacks. They are `cf`'s, but for types that are only hints."""

from collections.abc import Sequence
from functools import partial

from attrs import evolve

from pir.dialects.cf.control import check_condition, check_loop
from pir.dialects.cf.stacks import HAS_ELEMENTS
from pir.errors import ProgramError, TypeMismatchError, count
from pir.ir import Operation, types_of
from pir.ir.definition import define
from pir.ir.traits import BRANCH, LOOP, MANY, Effect
from pir.ir.types import BOOL, HandleType, TensorType, Type
from pir.paddle.ops.table import hinted

_define = partial(define, foreign=True, declared=True, effect=Effect.OBSERVABLE)


@_define("pd_op.while", operands=(1, MANY), regions=1, flow=LOOP)
def WHILE(op: Operation) -> Sequence[Type]:
    """As `cf.while`."""
    check_loop(op, lambda found, wanted: True)
    return types_of(op.regions[0].arguments)


@_define("pd_op.if", regions=2, flow=BRANCH)
def IF(op: Operation) -> Sequence[Type]:
    """As `cf.if`."""
    check_condition(op.operands[0])
    for region in op.regions:
        if len(region.yielded) != len(op.results):
            raise ProgramError(
                f"expected the branch to yield {count(len(op.results), 'value')}, as its op "
                f"declares, found {len(region.yielded)}",
                region.ops[-1].location,
            )
    return hinted(op)


def _check_handle(op: Operation, handle: HandleType) -> None:
    if op.operands[0].type is not handle or op.operands[0].op is None:
        raise TypeMismatchError(f"expected a {handle} first, found {op.operands[0].type}")


@_define("cf.stack_create", operands=0)
def STACK_CREATE(op: Operation) -> Sequence[Type]:
    """As `cf.create_stack`."""
    return list(HandleType)


@_define("cf.tuple_push", operands=(1, MANY))
def TUPLE_PUSH(op: Operation) -> Sequence[Type]:
    """As `cf.push`. The record may hold vecs."""
    _check_handle(op, HandleType.INLET)
    return []


@_define("cf.tuple_pop")
def TUPLE_POP(op: Operation) -> Sequence[Type]:
    """As `cf.pop`."""
    _check_handle(op, HandleType.OUTLET)
    return hinted(op)


FLAG = TensorType((1,), BOOL)


def _has_elements(op: Operation) -> Sequence[Type]:
    _check_handle(op, HandleType.STACK)
    return [FLAG]


HAS_ELEMENTS_FLAG = evolve(HAS_ELEMENTS, infer=_has_elements, foreign=True)
"""Paddle's `cf.has_elements`, which only its result's shape tells from pir's."""
