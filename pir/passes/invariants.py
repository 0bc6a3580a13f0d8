"""Loop-invariant code motion.

    while ... { y = y * exp(k) }        becomes        e = exp(k); while ... { y = y * e }

Only an op that cannot fail moves, since the loop may take no trip. Nothing leaves a branch but
a constant: the branch may be there to avoid the work. The exception is a sparse factorization,
which is worth one that goes unused. It leaves the loop with all that it needs.
"""

from collections.abc import Sequence

from pir.dialects.cf.lists import LIST
from pir.dialects.tensor.layout import PERMUTE_DIMS
from pir.dialects.tensor.products import MATMUL
from pir.dialects.tensor.shapes import BROADCAST_TO
from pir.dialects.tensor.sparse import SPARSE_LU
from pir.ir import Block, Builder, OpBuilder, Operation, Program, Rewriter, Value
from pir.ir.traits import Effect


def hoist_invariants(program: Program) -> Program:
    """Move what is the same on every trip to before its loop."""
    has_regions = any(op.regions for op in program.walk())
    return _Hoister(Builder(), _factorizations(program)).run(program) if has_regions else program


def _is_free_transpose(op: Operation) -> bool:
    """A matrix-vector product is as fast with a transposed matrix, and a copy crowds the cache."""
    if op.definition is not PERMUTE_DIMS or op.result.ndim != 2 or op.result.tensor.size < 4096:
        return False
    return all(
        user.definition is MATMUL and user.result.tensor.size in op.result.shape
        for user in op.result.users
    )


def _invariant_slice(op: Operation, loop: Operation) -> set[Operation] | None:
    """The op and those in the loop that it depends on, if they can all run before the loop."""
    inside = {block for inner in loop.walk() for block in inner.regions}
    found, pending = {op}, [op]
    while pending:
        op = pending.pop()
        if op.regions or op.effects or not op.definition.safe(op):
            return None
        for x in (x for x in op.operands if x.block in inside and x.op not in found):
            if x.op is None:
                return None
            found.add(x.op)
            pending.append(x.op)
    return found


def _factorizations(program: Program) -> dict[Operation, int]:
    """For the ops that leave a loop with a factorization, the depth of the block they go to."""
    depths: dict[Operation, int] = {}
    for op in (op for op in program.block.walk() if op.definition is SPARSE_LU):
        around = [op]
        while (outer := around[0].block.parent) is not None:
            around.insert(0, outer)
        for depth, loop in enumerate(around):
            if loop.is_loop and (moved := _invariant_slice(op, loop)):
                depths |= {x: min(depth, depths.get(x, depth)) for x in moved}
                break
    return depths


class _Hoister(Rewriter):
    def __init__(self, builder: OpBuilder, depths: dict[Operation, int]) -> None:
        super().__init__(builder)
        self.depths = depths
        self.open: list[tuple[Block, bool]] = []
        """The new blocks around the builder, outermost first, and whether each is a loop's body."""

    def block(self, block: Block) -> None:
        is_loop = block.parent is not None and block.parent.is_loop
        self.open.append((self.builder.block, is_loop))
        super().block(block)
        self.open.pop()

    def copy(self, op: Operation) -> Sequence[Value]:
        definition = op.definition
        if op in self.depths:
            with self.builder.inside(self.open[self.depths[op]][0]):
                return super().copy(op)
        # A broadcast or an empty list costs nothing where it is used, and a copy if it is kept.
        if definition.effect is not Effect.NONE or definition in (BROADCAST_TO, LIST):
            return super().copy(op)
        if not definition.safe(op) or _is_free_transpose(op):
            return super().copy(op)
        needed = {value.block for value in self.map(op.operands)}
        for target, is_loop in reversed(self.open):
            if target in needed or (needed and not is_loop):
                break
        with self.builder.inside(target):
            return super().copy(op)
