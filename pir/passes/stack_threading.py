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
from pir.ir import Block, Builder, Function, Operation, Program, Value, types_of
from pir.ir.core import with_callees
from pir.ir.stacks import Stack
from pir.ir.traits import Effect
from pir.ir.types import ListType, Type
from pir.passes.rebinding import Rebinder


def thread_stacks(program: Program) -> Program:
    """Replace each stack with a list that loops, branches and calls hand on."""
    if any(op.definition.effect is Effect.STACK for op in program.walk()):
        return _Threader().run(program)
    return program


def _variable(handle: Value) -> Value:
    """The list takes the place of the stack's first handle."""
    return Stack.of(handle).origin.results[0]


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
    """A function may use the stacks of its callers here, as reverse mode leaves it."""

    def __init__(self) -> None:
        super().__init__(Builder())
        self.variables_of: dict[Block, list[Value]] = {}

    def borrowed(self, function: Function) -> list[Value]:
        if function.body not in self.variables_of:
            handles = (x for callee in with_callees([function]) for x in callee.captures)
            self.variables_of[function.body] = list(dict.fromkeys(map(_variable, handles)))
        return self.variables_of[function.body]

    def writes(self, op: Operation) -> Iterable[Value]:
        if op.callee:
            return self.borrowed(op.callee)
        return [_variable(op.operands[0])] if op.definition in (PUSH, POP) else []

    def call(self, op: Operation, callee: Function) -> Sequence[Any]:
        variables, n = self.borrowed(callee), len(op.results)
        made = self.builder.call(self.function(callee), *self.map([*op.operands, *variables]))
        self._bind(variables, made[n:])
        return made[:n]

    def signature(self, old: Function) -> tuple[Sequence[Type], Sequence[Type]]:
        types = [ListType(tuple(_fields(Stack.of(x)))) for x in self.borrowed(old)]
        return [*old.parameters, *types], [*old.results, *types]

    def body(self, block: Block, *arguments: Value) -> Sequence[Value]:
        variables, n = self.variables_of.get(block, ()), len(block.arguments)
        self._bind(variables, arguments[n:])
        return [*self.region(block, arguments[:n]), *self.map(variables)]

    def copy(self, op: Operation) -> Sequence[Any]:
        definition = op.definition
        if definition.effect is not Effect.STACK:
            return super().copy(op)
        if definition is CREATE_STACK:
            return lists.empty_list(self.builder, _fields(Stack(op))), None, None
        if definition is OPEN:
            return *self.map(op.operands), None, None
        variable = _variable(op.operands[0])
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
