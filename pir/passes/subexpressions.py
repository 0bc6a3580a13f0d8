"""Common subexpression elimination.

a = sin(x)
b = sin(x)
c = a + b        becomes        a = sin(x); c = a + a
"""

from collections.abc import Hashable, Sequence

from pir.ir import Block, Builder, OpBuilder, Operation, Program, Rewriter, Value, types_of
from pir.ir.attributes import identity
from pir.ir.traits import Effect


def merge_subexpressions(program: Program) -> Program:
    """Reuse the result of an earlier op that is the same, and whose only effect is to fail."""
    keys = [
        _key(op, op.operands)
        for op in program.walk()
        if not op.regions and (op.results or op.definition.effect)
    ]
    return Merger(Builder()).run(program) if len(set(keys)) < len(keys) else program


def _key(op: Operation, operands: Sequence[Value]) -> Hashable:
    key = (op.definition, *map(id, operands))
    if not (op.attributes or op.definition.declared or op.definition.foreign):
        return key
    attributes = tuple([(name, identity(value)) for name, value in op.attributes.items()])
    return key, attributes, types_of(op.results)


class Merger(Rewriter):
    def __init__(self, builder: OpBuilder) -> None:
        super().__init__(builder)
        self.visible: dict[Hashable, Sequence[Value]] = {}

    def block(self, block: Block) -> None:
        outer = len(self.visible)
        super().block(block)
        while len(self.visible) > outer:
            self.visible.popitem()

    def rewrite(self, op: Operation) -> Sequence[Value]:
        if op.regions or op.effects not in (Effect.NONE, Effect.MAY_FAIL):
            return super().rewrite(op)
        key = _key(op, self.map(op.operands))
        if (results := self.visible.get(key)) is None:
            results = self.visible[key] = super().rewrite(op)
        return results
