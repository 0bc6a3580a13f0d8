"""Dead code elimination, through loop state, the arguments of functions and the records of stacks.

    x, n = while ... { push(x, n); x, n = x * k, n + 1 }     x = while ... { push(x); x = x * k }
    a, b = pop()                                             a = pop()
    output(a)                                    becomes     output(a)

A field may go from all the records of a stack, and so may a whole stack; but a single push or
pop never does, since the others count on it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pir.analysis.liveness import Liveness
from pir.dialects.cf.stacks import POP, PUSH
from pir.ir import Block, Builder, Function, Operation, Program, Rewriter, Value, types_of
from pir.ir.core import pick
from pir.ir.regions import bodies, entering, leaving
from pir.ir.stacks import Stack
from pir.ir.traits import Effect
from pir.ir.types import Type
from pir.scopes import collector_paused


@collector_paused()
def remove_dead_code(program: Program) -> Program:
    """Drop every op, loop state and record field that no output or effect depends on."""
    if _is_plainly_live(program):
        return program
    sweeper = _Sweeper(program)
    return program if sweeper.keeps_all(program) else sweeper.run(program)


def _is_plainly_live(program: Program) -> bool:
    """Without regions, calls or stacks, anything dead ends in an op whose results nobody uses."""
    for op in program.block.ops:
        definition = op.definition
        if definition.flow or op.regions or definition.effect is Effect.STACK:
            return False
        is_required = definition.port is not None or definition.effect is not Effect.NONE
        if not is_required and not any(x.users for x in op.results):
            return False
    return True


class _Sweeper(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(Builder())
        self.live = Liveness(program).facts
        self.returned: defaultdict[Block, set[int]] = defaultdict(set)
        """For each body, the positions of the results that some op which runs it needs."""
        for op in self.live:
            for body in bodies(op) if isinstance(op, Operation) else ():
                self.returned[body].update(self._live(body.arguments if op.is_loop else op.results))

    def keeps_all(self, program: Program) -> bool:
        for op in program.walk():
            parts: list[Any] = [] if op is op.block.terminator else [op]
            for body in bodies(op):
                parts += body.arguments if op.is_loop else [*body.arguments, *op.results]
            if op.definition is PUSH:
                parts += [(Stack.of(op.operands[0]), i) for i in range(len(op.operands) - 1)]
            if not all(part in self.live for part in parts):
                return False
        return True

    def _live(self, values: Sequence[Value]) -> list[int]:
        return [i for i, value in enumerate(values) if value in self.live]

    def visit(self, op: Operation) -> None:
        if op in self.live:
            super().visit(op)

    def rewrite(self, op: Operation) -> Sequence[Any]:
        if op.definition in (PUSH, POP):
            return self._push_or_pop(op)
        if not (blocks := bodies(op)):
            return self.copy(op)
        operands = self.map(_live_tail(op.operands, entering(op), self._live(blocks[0].arguments)))
        if op.callee:
            made = self.builder.call(self.function(op.callee), *operands)
        else:
            made = self.rebuild(op, operands, self.body, self._argument_types(blocks[0]))
        return _scatter(made, sorted(self.returned[blocks[0]]), op.results)

    def signature(self, old: Function) -> tuple[Sequence[Type], Sequence[Type]]:
        return self._argument_types(old.body), pick(old.results, sorted(self.returned[old.body]))

    def _argument_types(self, body: Block) -> Sequence[Type]:
        return types_of(pick(body.arguments, self._live(body.arguments)))

    def body(self, block: Block, *arguments: Value) -> Sequence[Value]:
        if block not in self.returned:  # its op is opaque
            return self.region(block, arguments)
        placed = _scatter(arguments, self._live(block.arguments), block.arguments)
        yielded = self.region(block, placed)
        return _live_tail(yielded, leaving(block), sorted(self.returned[block]))

    def _push_or_pop(self, op: Operation) -> Sequence[Any]:
        handle, *record = self.map(op.operands)
        stack = Stack.of(op.operands[0])
        kept = [i for i in range(len(record or op.results)) if (stack, i) in self.live]
        if op.definition is PUSH:
            return self.builder.create(PUSH, [handle, *pick(record, kept)], {}).results
        pop = self.builder.create(POP, [handle], {}, types=types_of(pick(op.results, kept)))
        return _scatter(pop.results, kept, op.results)


def _live_tail(values: Sequence[Value], tail: Sequence[Value], kept: Sequence[int]) -> list[Value]:
    """The conditions, which come before the tail, and the tail's values at these positions."""
    first = len(values) - len(tail)
    return [*values[:first], *pick(values[first:], kept)]


def _scatter(values: Sequence[Value], kept: Sequence[int], old: Sequence[Value]) -> list[Any]:
    """The values that were kept at their old positions, and None at the others."""
    placed = dict(zip(kept, values, strict=True))
    return [placed.get(i) for i in range(len(old))]
