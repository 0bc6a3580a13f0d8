"""Rewrites stacks as lists that loops and branches hand on.

    stack, inlet, outlet = create_stack()        s = list()
    while ... { push(inlet, x) }       becomes   s = while ... { s = append(s, x) }
    y = pop(outlet)                              s, y = split_last(s)

After it nothing is mutated. So a gradient can be differentiated again, with the cotangent of
the list as its shadow stack, and the native engine needs one kind of storage for both.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from pir.dialects.cf import lists
from pir.dialects.cf.stacks import CREATE_STACK, FREEZE, HAS_ELEMENTS, OPEN, POP, PUSH
from pir.ir import Builder, Operation, Program, Value, types_of
from pir.ir.stacks import Stack
from pir.ir.traits import Effect
from pir.ir.types import Type
from pir.passes.rebinding import Rebinder


def thread_stacks(program: Program) -> Program:
    """Replace each stack with a list that loops, branches and calls hand on."""
    if any(op.definition.effect is Effect.STACK for op in program.walk()):
        return _Threader(Builder()).run(program)
    return program


def _variable(op: Operation) -> Value:
    """The list takes the place of the stack's first handle."""
    return Stack.of(op.operands[0]).origin.results[0]


def _fields(stack: Stack) -> Sequence[Type]:
    record = stack.record()
    if record is not None:
        return record
    for op in stack.ops:  # nothing is ever pushed, so any reader knows as much as there is
        if op.definition is POP:
            return types_of(op.results)
        if op.definition is FREEZE:
            return lists.fields_of(op.result)
    return ()


class _Threader(Rebinder):
    def writes(self, op: Operation) -> Iterable[Value]:
        return [_variable(op)] if op.definition in (PUSH, POP) else []

    def copy(self, op: Operation) -> Sequence[Any]:
        definition = op.definition
        if definition.effect is not Effect.STACK:
            return super().copy(op)
        if definition is CREATE_STACK:
            return lists.empty_list(self.builder, _fields(Stack(op))), None, None
        if definition is OPEN:
            return *self.map(op.operands), None, None
        variable = _variable(op)
        records = self.values[variable]
        if definition is HAS_ELEMENTS:
            return [lists.length(records) > 0]
        if definition is FREEZE:
            return [records]
        if definition is PUSH:
            self.values[variable] = lists.append(records, *self.map(op.operands[1:]))
            return []
        self.values[variable], *record = lists.split_last(records)
        return record
