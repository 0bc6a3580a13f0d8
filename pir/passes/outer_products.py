"""Turns a gradient's sum of outer products over the trips into a few large products.

    while ... { dw += outer(x, g) }        becomes        while ... { xs[k], gs[k] = x, g; k += 1
                                                              if k == 64 { dw += xs' gs; k = 0 } }
                                                          dw += xs[:k]' gs[:k]

Each outer product would read and write the whole of `dw`. The rewrite reorders the sum, so it is
made only for the terms of a gradient, which are `tensor.scale`s.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pir.dialects.tensor.arithmetic import ADD
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import matrix_transpose, squeeze
from pir.dialects.tensor.products import scaling_product
from pir.dialects.tensor.shapes import apply, arange, broadcast_to
from pir.ir import Builder, OpBuilder, Operation, Program, Rewriter, Value, types_of
from pir.ir.types import TensorType
from pir.passes.dead_code import remove_dead_code
from pir.passes.folding import fold

_BATCH = 64
_SHORTEST_SIDE = 24
_SMALLEST = 4096


class _Term(NamedTuple):
    """A column times a row, in the sum that `add` adds to an accumulator, its first operand."""

    add: Operation
    column: Value
    row: Value


def batch_outer_products(program: Program) -> Program:
    """Gather a gradient's outer products over the trips into matrix products.

    Only outermost loops are rewritten: an inner one may take too few trips for it to pay.
    """
    loops = {op: _accumulators(op) for op in program.block.ops if op.is_loop}
    if not any(loops.values()):
        return program
    return remove_dead_code(fold(_Gatherer(loops).run(program)))


def _accumulators(loop: Operation) -> dict[int, list[_Term]]:
    (body,), found = loop.regions, {}
    for slot, total in enumerate(body.arguments):
        type = total.type
        if not isinstance(type, TensorType) or len(type.shape) != 2 or type.dtype.itemsize < 4:
            continue
        if type.size < _SMALLEST or min(type.shape) < _SHORTEST_SIDE:
            continue
        adds = []
        while (add := _sole_user(total)) and add.definition is ADD and add.operands[0] is total:
            adds.append(add)
            total = add.result
        if total is body.yielded[1 + slot] and _sole_user(total) is body.terminator:
            terms = [term for add in adds for term in _terms(add, add.operands[1])]
            found.update({slot: terms} if terms else {})
    return found


def _sole_user(x: Value) -> Operation | None:
    uses = [user for user in x.users for operand in user.operands if operand is x]
    return uses[0] if len(uses) == 1 and uses[0].block is x.block else None


def _terms(add: Operation, x: Value) -> list[_Term]:
    """The outer products that `x` is the sum of, if it is only that. A tangent has several."""
    op, (m, n) = x.op, add.result.shape
    if op is not None and op.definition is ADD and _sole_user(x):
        left, right = (_terms(add, operand) for operand in op.operands)
        return left + right if left and right else []
    if op is None or op.name != "tensor.scale":
        return []
    pairs = op.operands, op.operands[::-1]
    return [_Term(add, a, b) for a, b in pairs if (a.shape, b.shape) == ((m, 1), (1, n))]


class _Factors(NamedTuple):
    """Two buffers with the factors of one product in each row, and how many rows are filled."""

    left: Value
    right: Value
    filled: Value

    @staticmethod
    def empty(builder: OpBuilder, terms: Sequence[_Term]) -> "_Factors":
        total = terms[0].add.result
        height, zero = _BATCH + -_BATCH % len(terms), builder.constant(0, total.dtype)
        left, right = (broadcast_to(zero, [height, side]) for side in total.shape)
        return _Factors(left, right, builder.constant(0))

    def extended(self, column: Value, row: Value) -> "_Factors":
        left = apply("index_set", self.left, squeeze(column, 1), key=self.filled)
        right = apply("index_set", self.right, squeeze(row, 0), key=self.filled)
        return _Factors(left, right, self.filled + 1)


def _product(left: Value, right: Value) -> Value:
    return scaling_product(matrix_transpose(left), right)


class _Gatherer(Rewriter):
    def __init__(self, loops: dict[Operation, dict[int, list[_Term]]]) -> None:
        super().__init__(Builder())
        self.loops = loops
        self.deferred = {t.add for found in loops.values() for ts in found.values() for t in ts}

    def copy(self, op: Operation) -> Sequence[Value]:
        return self.map(op.operands[:1]) if op in self.deferred else super().copy(op)

    def loop(self, op: Operation) -> Sequence[Value]:
        found, n = self.loops.get(op), len(op.results)
        if not found:
            return super().loop(op)

        def batches(state: Sequence[Value]) -> list[_Factors]:
            return [_Factors(*state[i : i + 3]) for i in range(n, len(state), 3)]

        def trip(*state: Value) -> Sequence[Value]:
            again, *after = self.region(op.regions[0], state[:n])
            for (slot, terms), batch in zip(found.items(), batches(state), strict=True):
                for term in terms:
                    batch = batch.extended(*self.map([term.column, term.row]))
                after[slot], filled = self._add_if_full(after[slot], batch)
                after += [batch.left, batch.right, filled]
            return [again, *after]

        condition, *initial = self.map(op.operands)
        added = [x for terms in found.values() for x in _Factors.empty(self.builder, terms)]
        types = types_of([*op.results, *added])
        results = list(self.builder.loop(condition, [*initial, *added], trip, types))
        for slot, (left, right, filled) in zip(found, batches(results), strict=True):
            is_filled = (arange(self.builder, left.shape[0]) < filled)[:, None]
            results[slot] += _product(where(is_filled, left, 0), right)
        return results[:n]

    def _add_if_full(self, total: Value, batch: _Factors) -> Sequence[Value]:
        return self.builder.branch(
            batch.filled == batch.left.shape[0],
            lambda: [total + _product(batch.left, batch.right), 0],
            lambda: [total, batch.filled],
        )
