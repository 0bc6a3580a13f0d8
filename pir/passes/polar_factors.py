"""Replaces the product of a matrix's singular vectors by its polar factor.

    u, s, vh = svd(a)
    q = u @ vh            becomes        q = polar(a)

Equal singular values leave the vectors without a derivative, and their product has them all.
"""

from collections.abc import Sequence

from pir.dialects.tensor.factorizations import SVD
from pir.dialects.tensor.indexing import INDEX, key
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
    """The `svd` of which these are the vectors, one of each kind for each singular value."""
    if u is None or vh is None or (svd := _unsliced(u).made_by(SVD)) is None:
        return None
    if svd.results[0] is not _unsliced(u) or svd.results[2] is not _unsliced(vh):
        return None
    (a,), s = svd.operands, svd.results[1]
    if a.tensor.is_static:
        fits = (u.shape, vh.shape) == ((*a.shape[:-1], s.shape[-1]), (*s.shape, a.shape[-1]))
    else:
        fits = u is svd.results[0] and vh is svd.results[2] and not svd.attributes["full"]
    return svd if fits else None


def _unsliced(x: Value) -> Value:
    """The tensor of which `x` is the leading corner, as in `u[:, :k]`; or else `x`."""
    if (op := x.made_by(INDEX)) is None or op.operands[1:]:
        return x
    from_start = (type(e) is slice and not e.start and e.step in (None, 1) for e in key(op))
    return op.operands[0] if all(from_start) else x


def _untransposed(x: Value) -> Value | None:
    op, swap = x.made_by(PERMUTE_DIMS), (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)
    return op.operands[0] if op and op.attributes["axes"] == swap else None
