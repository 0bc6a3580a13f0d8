"""Replaces the product of a matrix's singular vectors by its polar factor.

    u, s, vh = svd(a)
    q = u @ vh            becomes        q = polar(a)

Equal singular values leave the vectors without a derivative, and their product has them all.
"""

from collections.abc import Sequence

from pir.dialects.tensor.factorizations import SVD
from pir.dialects.tensor.layout import PERMUTE_DIMS, matrix_transpose
from pir.dialects.tensor.products import MATMUL
from pir.dialects.tensor.shapes import apply
from pir.ir import Operation, Program, Rewriter, Value
from pir.passes.replacing import replace_ops


def find_polar_factors(program: Program) -> Program:
    """Compute `u @ vh`, and `vh.mT @ u.mT`, by an op that is smooth at equal singular values."""
    found = {op: match for op in program.walk() if (match := _match(op))}

    def polar(rewriter: Rewriter, op: Operation) -> Sequence[Value]:
        svd, is_transposed = found[op]
        q = apply("polar", *rewriter.map(svd.operands))
        return [matrix_transpose(q) if is_transposed else q]

    return replace_ops(program, found, polar)


def _match(op: Operation) -> tuple[Operation, bool] | None:
    """The `svd` whose vectors the op multiplies, and whether it gives the transposed product."""
    if op.definition is not MATMUL:
        return None
    left, right = op.operands
    if svd := _common_svd(left, right):
        return svd, False
    svd = _common_svd(_untransposed(right), _untransposed(left))
    return (svd, True) if svd else None


def _common_svd(u: Value | None, vh: Value | None) -> Operation | None:
    svd = None if u is None else u.made_by(SVD)
    if svd is None or svd.results[0] is not u or svd.results[2] is not vh:
        return None
    # Full bases multiply only if the matrix is square, and otherwise that must stay an error.
    return svd if not svd.attributes["full"] or svd.operands[0].tensor.is_static else None


def _untransposed(x: Value) -> Value | None:
    op, swap = x.made_by(PERMUTE_DIMS), (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)
    return op.operands[0] if op and op.attributes["axes"] == swap else None
