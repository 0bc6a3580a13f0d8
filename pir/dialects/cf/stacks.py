"""Stacks: what a forward loop records, and its backward loop replays.

A stack is the only thing that a program mutates. Its handles are never yielded, pushed or
returned, so all the ops of one stack can be found, and checked to use one type of record.
"""

from collections.abc import Sequence
from functools import partial

from pir.dialects.builtin import check_data
from pir.dialects.cf.lists import fields_of
from pir.errors import ProgramError, TypeMismatchError
from pir.ir import Operation, types_of
from pir.ir.definition import define
from pir.ir.stacks import Stack
from pir.ir.traits import MANY, Effect
from pir.ir.types import PREDICATE, HandleType, ListType, Type, fits, join_each, spell

_define = partial(define, effect=Effect.STACK)


def _stack(op: Operation, handle: HandleType) -> Stack:
    if op.operands[0].type is not handle:
        raise TypeMismatchError(f"expected a {handle} first, found {op.operands[0].type}")
    return Stack.of(op.operands[0])


def _record(stack: Stack, declared: Sequence[Type] | None) -> Sequence[Type]:
    """The field types that an op reads: the declared ones, which every record must fit."""
    pushed = stack.record()
    if declared is None:
        return pushed or ()
    check_data(declared, "in a record")
    if pushed is not None and not fits(ListType(pushed), ListType(tuple(declared))):
        source = next(iter(stack.pushes), stack.origin)
        raise TypeMismatchError(
            f"expected a record of {spell(pushed)}, as the {source.name} at {source.location} "
            f"has it, found {spell(declared)}"
        )
    return declared


@_define("cf.create_stack", operands=0)
def CREATE_STACK(op: Operation) -> Sequence[Type]:
    """A new, empty stack, with its inlet and its outlet."""
    return list(HandleType)


@_define("cf.push", operands=(1, MANY))
def PUSH(op: Operation) -> Sequence[Type]:
    """Adds one record, of any number of values, through an inlet."""
    check_data(types_of(op.operands[1:]), "pushed")
    stack = _stack(op, HandleType.INLET)
    if op is next(reversed(stack.pushes), None):
        stack.record()  # the last push checks them all
    return []


@_define("cf.pop", declared=True)
def POP(op: Operation) -> Sequence[Type]:
    """Removes the last record through an outlet. An empty stack is an error."""
    stack = _stack(op, HandleType.OUTLET)
    is_placed = op in op.operands[0].users
    types = _record(stack, types_of(op.results) if op.results or is_placed else None)
    other = next(iter(op.operands[0].users), op)
    if other is not op and join_each(types, types_of(other.results)) is None:
        raise TypeMismatchError(
            f"expected a record of {spell(types_of(other.results))}, as the {other.name} at "
            f"{other.location} has it, found {spell(types)}"
        )
    return types


@_define("cf.has_elements")
def HAS_ELEMENTS(op: Operation) -> Sequence[Type]:
    """Whether the stack holds a record."""
    _stack(op, HandleType.STACK)
    return [PREDICATE]


@_define("cf.freeze", declared=True)
def FREEZE(op: Operation) -> Sequence[Type]:
    """The records that the stack holds now, as a list. Nothing is copied."""
    if len(op.results) > 1:
        raise ProgramError(f"expected one result, found {len(op.results)}")
    declared = fields_of(op.result) if op.results else None
    return [ListType(tuple(_record(_stack(op, HandleType.STACK), declared)))]


@_define("cf.open")
def OPEN(op: Operation) -> Sequence[Type]:
    """A new stack that starts with the records of a list, which its pops do not change."""
    fields_of(op.operands[0])
    return list(HandleType)
