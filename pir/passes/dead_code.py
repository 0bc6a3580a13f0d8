"""Dead code elimination, through loop state and through the records of stacks.

    x, n = while ... { push(x, n); x, n = x * k, n + 1 }     x = while ... { push(x); x = x * k }
    a, b = pop()                                             a = pop()
    output(a)                                    becomes     output(a)

A field may go from all the records of a stack, and so may a whole stack; but a single push or
pop never does, since the others count on it.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from pir.dialects.cf.control import IF, WHILE
from pir.dialects.cf.stacks import FREEZE, OPEN, POP, PUSH
from pir.ir import Block, Builder, Operation, Program, Rewriter, Value
from pir.ir.stacks import Stack
from pir.ir.traits import Effect
from pir.scopes import collector_paused

_Fact: TypeAlias = Value | Operation | Stack | tuple[Stack, int]
"""What can be live: a value, an op, the pushes and pops of a stack, or one field of its records."""


@collector_paused()
def remove_dead_code(program: Program) -> Program:
    """Drop every op, loop state and record field that no output or effect depends on."""
    live: set[_Fact] = set()
    pending: list[_Fact] = [
        op for op in program.block.walk() if op.definition.effect & Effect.REQUIRED
    ]
    while pending:
        fact = pending.pop()
        if fact not in live:
            live.add(fact)
            pending.extend(_needs(fact))
    return _Sweeper(live).run(program)


def _needs(fact: _Fact) -> Iterator[_Fact]:
    if isinstance(fact, Value):
        yield from _value_needs(fact)
    elif isinstance(fact, Operation):
        yield from _op_needs(fact)
    elif isinstance(fact, Stack):
        yield from (op for op in fact.ops if op.definition in (PUSH, POP))
        if fact.origin.definition is OPEN:
            yield from _all_fields(fact)
    else:
        stack, field = fact
        yield from (push.operands[1 + field] for push in stack.pushes)


def _all_fields(stack: Stack) -> Iterator[_Fact]:
    return ((stack, field) for field in range(len(stack.record() or ())))


def _value_needs(value: Value) -> Iterator[_Fact]:
    op = value.op or value.block.parent
    assert op is not None
    yield op
    if op.definition is WHILE:
        (body,) = op.regions
        yield from (op.results[value.index], body.arguments[value.index])
        yield from (op.operands[1 + value.index], body.yielded[1 + value.index])
    elif op.definition is IF:
        yield from (region.yielded[value.index] for region in op.regions)
    elif op.definition is POP:
        yield Stack.of(op.operands[0]), value.index


def _op_needs(op: Operation) -> Iterator[_Fact]:
    if op.block.parent is not None:
        yield op.block.parent
    if op.definition is WHILE:
        yield from (op.operands[0], op.regions[0].yielded[0])
    elif op.definition.effect is Effect.STACK and op.operands and op.definition is not OPEN:
        stack = Stack.of(op.operands[0])
        yield from (op.operands[0], stack)
        if op.definition is FREEZE:
            yield from _all_fields(stack)
    else:
        yield from op.operands
        if op.definition is not IF:
            yield from (value for region in op.regions for value in region.yielded)


class _Sweeper(Rewriter):
    def __init__(self, live: set[_Fact]) -> None:
        super().__init__(Builder())
        self.live = live

    def visit(self, op: Operation) -> None:
        if op in self.live:
            super().visit(op)

    def loop(self, op: Operation) -> Sequence[Any]:
        kept, (body,) = self._live_results(op), op.regions

        def trip(*state: Value) -> Sequence[Value]:
            again, *after = self.region(body, _spread(state, kept, op))
            return [again, *(after[i] for i in kept)]

        condition, *initial = self.map(op.operands)
        types = [op.results[i].type for i in kept]
        state = [initial[i] for i in kept]
        results = self.builder.loop(condition, state, trip, types, **op.attributes)
        return _spread(results, kept, op)

    def branch(self, op: Operation) -> Sequence[Any]:
        kept = self._live_results(op)

        def side(region: Block) -> Sequence[Value]:
            yielded = self.region(region, ())
            return [yielded[i] for i in kept]

        (condition,) = self.map(op.operands)
        then, otherwise = (partial(side, region) for region in op.regions)
        return _spread(self.builder.branch(condition, then, otherwise), kept, op)

    def copy(self, op: Operation) -> Sequence[Any]:
        if op.definition not in (PUSH, POP):
            return super().copy(op)
        handle, *record = self.map(op.operands)
        stack = Stack.of(op.operands[0])
        kept = [i for i in range(len(record or op.results)) if (stack, i) in self.live]
        if op.definition is PUSH:
            return self.builder.create(PUSH, [handle, *(record[i] for i in kept)], {}).results
        pop = self.builder.create(POP, [handle], {}, types=[op.results[i].type for i in kept])
        return _spread(pop.results, kept, op)

    def _live_results(self, op: Operation) -> list[int]:
        return [i for i, result in enumerate(op.results) if result in self.live]


def _spread(values: Sequence[Value], kept: Sequence[int], op: Operation) -> list[Value | None]:
    """The values that were kept, at their old positions among the op's results."""
    placed = dict(zip(kept, values, strict=True))
    return [placed.get(i) for i in range(len(op.results))]
