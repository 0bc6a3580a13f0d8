"""Which ops, values and fields of stack records an output or an effect depends on."""

from collections.abc import Hashable, Iterator

from pir.analysis.dataflow import Analysis, outer_ops
from pir.dialects.cf.stacks import FREEZE, OPEN, POP, PUSH
from pir.ir import Operation, Program
from pir.ir.regions import bodies, conditions
from pir.ir.stacks import Stack
from pir.ir.traits import Effect


class Liveness(Analysis[bool]):
    """Its nodes are ops, values, stacks, and the pairs `(stack, position of a field)`.

    A live stack keeps all its pushes and pops, even those without a live field: `has_elements`
    counts the records.
    """

    is_backward = True

    def __init__(self, program: Program, required: Effect = Effect.REQUIRED) -> None:
        super().__init__(False)
        self._required = required
        self.solve(outer_ops(program))

    def transfer(self, op: Operation) -> None:
        if self._is_needed(op):
            for node in (op, op.block.parent, *self._needs(op)):
                self.update(node, True)

    def _is_needed(self, op: Operation) -> bool:
        if any(map(self.__getitem__, op.results)) or (op.regions and self[op]):
            return True
        if op.definition in (PUSH, POP):
            return self[Stack.of(op.operands[0])]
        effects = op.effects if op.callee else op.definition.effect
        return op.definition.port is not None or bool(effects & self._required)

    def _needs(self, op: Operation) -> Iterator[Hashable]:
        if bodies(op):
            yield from conditions(op)  # the edges see to the rest
        elif op.definition.effect is Effect.STACK and op.operands and op.definition is not OPEN:
            yield from self._needs_of_stack(op, Stack.of(op.operands[0]))
        else:
            yield from op.operands
            yield from (x for region in op.regions for x in region.yielded)

    def _needs_of_stack(self, op: Operation, stack: Stack) -> Iterator[Hashable]:
        yield from (op.operands[0], stack)
        if op.definition is PUSH:
            yield from (x for i, x in enumerate(op.operands[1:]) if self[stack, i])
        elif op.definition is POP:
            yield from ((stack, i) for i, x in enumerate(op.results) if self[x])
        if op.definition is FREEZE or stack.origin.definition is OPEN:  # a list has every field
            yield from ((stack, i) for i in range(len(stack.record() or ())))
