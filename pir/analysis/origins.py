"""The results that a branch or a loop only hands on.

b = if c { yield a } else { yield a }           b is a
b = while (c, a) { ^x ... yield (d, x) }        b is a
"""

from collections.abc import Sequence

from pir.ir import Block, Operation, Value
from pir.ir.traits import BRANCH, LOOP


class Origins:
    def __init__(self) -> None:
        self._origins: dict[Value, Value] = {}
        self._yielded: dict[Block, list[Value]] = {}

    def of(self, x: Value) -> Value:
        """The earliest value that `x` always is. Ask in program order, or this recurses deeply."""
        if x not in self._origins:
            op, origin = x.op, x
            if op is not None and op.definition.flow is BRANCH:
                then, otherwise = (self._of_yielded(side)[x.index] for side in op.regions)
                origin = then if then is otherwise else x
            elif op is not None and op.definition.flow is LOOP and self.is_fixed(op, x.index):
                origin = self.of(op.operands[1 + x.index])
            self._origins[x] = origin if origin.type == x.type else x
        return self._origins[x]

    def is_fixed(self, loop: Operation, slot: int) -> bool:
        """Whether every trip yields this state unchanged."""
        (body,) = loop.regions
        after = self._of_yielded(body)[1 + slot]
        return after is body.arguments[slot] or after is self.of(loop.operands[1 + slot])

    def _of_yielded(self, block: Block) -> Sequence[Value]:
        if block not in self._yielded:
            for x in (x for op in block.ops if op.regions for x in op.results):
                self.of(x)
            self._yielded[block] = list(map(self.of, block.yielded))
        return self._yielded[block]
