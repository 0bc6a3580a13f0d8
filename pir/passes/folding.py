"""Constant folding, and the simplifications that ops state for themselves.

    a = 2.0 * 3.0
    b = x * 1.0
    assert(a > 0)
    c = if true { a + b } else { x }        becomes        c = 6.0 + x

Nothing here changes a bit of any result: `x * 0` stays, since `x` may be infinite.
"""

from collections.abc import Sequence

from pir.analysis.origins import Origins
from pir.dialects.cf.assertions import ASSERT
from pir.dialects.tensor.constants import CONSTANT, constant_of
from pir.dialects.tensor.shapes import broadcast_to
from pir.errors import Error
from pir.ir import Block, Builder, OpBuilder, Operation, Program, Rewriter, Value, types_of
from pir.ir.attributes import Dense
from pir.ir.backend import backend
from pir.ir.core import pick
from pir.ir.dtypes import is_complex
from pir.ir.traits import Effect
from pir.ir.types import TensorType

_MAX_FOLDED_SIZE = 32
"""A larger result is better computed when needed than stored in the program."""


def fold(program: Program) -> Program:
    """Compute what is constant, and apply each op's own simplifications."""
    return Folder(Builder()).run(program)


def _known_truth(condition: Value) -> bool | None:
    array = constant_of(condition)
    return None if array is None or array.size != 1 else bool(array.item())


class Folder(Rewriter):
    def __init__(self, builder: OpBuilder) -> None:
        super().__init__(builder)
        self._origins = Origins()
        self.may_fold_more = False
        """Whether it has made ops that it has not itself looked at."""

    def branch(self, op: Operation) -> Sequence[Value]:
        if (truth := _known_truth(*self.map(op.operands))) is not None:
            return self.region(op.regions[not truth], ())
        pairs = zip(op.results, map(self._origins.of, op.results), super().branch(op), strict=True)
        return [new if origin is x else self.values.get(origin, new) for x, origin, new in pairs]

    def loop(self, op: Operation) -> Sequence[Value]:
        condition, *initial = self.map(op.operands)
        if _known_truth(condition) is False:
            return initial
        kept = [i for i in range(len(initial)) if not self._origins.is_fixed(op, i)]

        def merged(values: Sequence[Value]) -> list[Value]:
            changing = dict(zip(kept, values, strict=True))
            return [changing.get(i, value) for i, value in enumerate(initial)]

        def trip(body: Block, *state: Value) -> Sequence[Value]:
            again, *after = self.region(body, merged(state))
            return [again, *pick(after, kept)]

        types = None if self.narrows else types_of(pick(op.results, kept))
        return merged(self.rebuild(op, [condition, *pick(initial, kept)], trip, types))

    def copy(self, op: Operation) -> Sequence[Value]:
        if op.definition is ASSERT and _known_truth(*self.map(op.operands[:1])):
            return ()
        if op.definition is CONSTANT and (spread := self._spread(op.attributes["value"])):
            self.may_fold_more = True
            return spread
        results = super().copy(op)
        new = results[0].op if len(results) == 1 else None
        if new is None or new.regions or new.definition.effect is not Effect.NONE:
            return results
        simpler = self._evaluate(new)
        if simpler is None and (simplify := new.definition.simplify):
            simpler = simplify(*new.operands, **new.attributes)
            if simpler is not None:
                self.may_fold_more |= all(simpler is not x for x in new.operands)
                simpler = simpler if (folded := self._evaluate(simpler.op)) is None else folded
        return results if simpler is None else [simpler]

    def _spread(self, value: Dense) -> list[Value]:
        """A large constant of one number, as a broadcast, which no engine need store."""
        array = value.array
        if not value.is_filled or array.size <= _MAX_FOLDED_SIZE:
            return []
        return [broadcast_to(self.builder.constant(array.flat[0]), array.shape)]

    def _evaluate(self, op: Operation | None) -> Value | None:
        if op is None or not op.operands or not op.operands[0].made_by(CONSTANT):
            return None
        if op.effects or op.definition.flow or len(op.results) != 1:
            return None
        type = op.result.type
        if not isinstance(type, TensorType) or type.size > _MAX_FOLDED_SIZE:
            return None
        if is_complex(type.dtype):  # such a constant would only be split again
            return None
        arrays = [array for array in map(constant_of, op.operands) if array is not None]
        if not type.is_static or len(arrays) < len(op.operands):
            return None
        try:
            return self.builder.constant(backend().evaluate(op, arrays), type.dtype)
        except Error:
            return None  # it is an error only if the program gets here
