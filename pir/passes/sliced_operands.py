"""Computes the slices of a large elementwise result from slices of its operands.

    f = a * b
    y = f[1:] - f[:-1]        becomes        y = a[1:] * b[1:] - a[:-1] * b[:-1]

The steps of a stencil then fuse. A few more instructions cost less than a trip through memory.
"""

from collections.abc import Sequence

from pir.dialects.tensor.indexing import INDEX, key
from pir.ir import Operation, Program, Rewriter, Value
from pir.ir.traits import Family
from pir.passes.dead_code import remove_dead_code
from pir.passes.replacing import applied_to, replace_ops

_MIN_BYTES = 1 << 18
_MAX_EXTRA_OPS = 8
"""For each element that need not be stored."""
_MAX_OPS = 24


def slice_operands(program: Program) -> Program:
    cones: dict[Operation, set[Operation]] = {}
    for op in program.walk():
        if _is_elementwise(op) and _is_only_sliced(op.result) and (cone := _cone(op)):
            copies = (
                sum(read.result.tensor.size for read in op.result.users) / op.result.tensor.size
            )
            if (copies - 1) * len(cone) <= _MAX_EXTRA_OPS:
                cones.update(dict.fromkeys(op.result.users, cone))

    def recomputed(rewriter: Rewriter, read: Operation) -> Sequence[Value]:
        made: dict[Value, Value] = {}

        def part(x: Value) -> Value:
            if x not in made and x.op in cones[read]:
                made[x] = applied_to(x.op, *map(part, x.op.operands))
            elif x not in made:
                made[x] = rewriter.values[x][key(read)] if x.ndim else rewriter.values[x]
            return made[x]

        return [part(read.operands[0])]

    return remove_dead_code(replace_ops(program, cones, recomputed)) if cones else program


def _is_elementwise(op: Operation) -> bool:
    """Whether it is cheap, and broadcasts nothing but scalars."""
    definition = op.definition
    if definition.family is not Family.ELEMENTWISE or not definition.cheap or not op.result.ndim:
        return False
    return definition.safe(op) and all(x.shape in ((), op.result.shape) for x in op.operands)


def _is_only_sliced(x: Value) -> bool:
    reads = (
        op.definition is INDEX and op.definition.safe(op) and op.block is x.block for op in x.users
    )
    return x.tensor.size * x.dtype.itemsize >= _MIN_BYTES and bool(x.users) and all(reads)


def _cone(root: Operation) -> set[Operation]:
    """The root, and the elementwise ops that only it needs; or none, if they are too many."""
    cone, pending = {root}, list(root.operands)
    while pending:
        x = pending.pop()
        op = x.op
        is_new = op is not None and op not in cone and x.ndim and op.block is root.block
        if op and is_new and _is_elementwise(op) and cone.issuperset(x.users):
            cone.add(op)
            pending += op.operands
    return cone if len(cone) <= _MAX_OPS else set()
