"""Writes the product of a computed matrix and a vector as a sum, so that the two fuse.

    y = (alpha * a) @ x        becomes        y = sum((alpha * a) * x, axis=1)

The matrix is then never stored.
"""

from collections.abc import Sequence

from pir.dialects.tensor.products import MATMUL, term_of, total
from pir.ir import Operation, Program, Rewriter, Value
from pir.ir.dtypes import FLOAT32, FLOAT64
from pir.ir.traits import Family
from pir.passes.replacing import replace_ops

_MIN_SIZE, _MIN_ROW = 4096, 16


def fuse_products(program: Program) -> Program:
    def summed(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
        return [total(term_of(op, *rewriter.map(op.operands)), 1)]

    return replace_ops(program, {op for op in program.walk() if _can_fuse(op)}, summed)


def _can_fuse(op: Operation) -> bool:
    if op.definition is not MATMUL or op.result.dtype not in (FLOAT32, FLOAT64):
        return False
    matrix, vector = op.operands
    if matrix.ndim != 2 or vector.shape != matrix.shape[1:] or matrix.op is None:
        return False
    is_computed = matrix.op.definition.family is Family.ELEMENTWISE and matrix.block is op.block
    is_large = matrix.tensor.size >= _MIN_SIZE and matrix.shape[1] >= _MIN_ROW
    return is_computed and is_large and len(matrix.users) == 1
