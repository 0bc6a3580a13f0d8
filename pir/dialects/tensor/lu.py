"""The LU factorization with partial pivoting, in LAPACK's packed form."""

from collections.abc import Sequence

from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import concat
from pir.dialects.tensor.layout import matrix_transpose as transpose
from pir.dialects.tensor.matrices import tril, triu
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, arange, dims, least, product, reshape
from pir.dialects.tensor.solves import (
    check_matrices,
    define_on_matrices,
    identity_like,
    solve_triangular,
)
from pir.ir import Operation, Value
from pir.ir.core import Cotangent
from pir.ir.dtypes import INT32, INT64
from pir.ir.types import TensorType, Type


def swap_rows(x: Value, pivots: Value, undo: bool = False) -> Value:
    """Swap each row `i` in turn with the row `pivots[..., i]`; or undo that."""
    (*batch, m, n), k = dims(x), dims(pivots)[-1]
    firsts = reshape(arange(x.builder, product(batch)), batch) * m

    def swap(step: Value, order: Value) -> Sequence[Value]:
        i = k - 1 - step if undo else step
        here, there = firsts + i, firsts + astype(pivots[..., i], INT64)
        first, second = order[here], order[there]
        order = apply("index_set", apply("index_set", order, second, key=here), first, key=there)
        return step + 1 < k, step + 1, order

    rows, zero = product([*batch, m]), x.builder.constant(0, INT64)
    order = x.builder.loop(zero < k, [zero, arange(x.builder, rows)], swap)[1]
    return reshape(reshape(x, [rows, n])[order], dims(x))


def _lu_vjp(op: Operation, g: Value | None, by_pivots: None = None) -> Sequence[Cotangent]:
    """The rest of a tall `l`, or of a wide `u`, comes from the square corner by a solve."""
    if g is None:
        return ()
    (packed, pivots), k = op.results, least(*dims(g)[-2:])
    corner = packed[..., :k, :k]
    is_diagonal = identity_like(corner) == 1
    # Nothing is divided by the last row's pivot, which is zero if the factors give a null vector.
    is_last = is_diagonal & (arange(g.builder, k) == dims(g)[-2] - 1)
    lower, upper = where(is_diagonal, 1, tril(corner)), where(is_last, 1, triu(corner))

    def over_lower(x: Value) -> Value:
        return solve_triangular(transpose(lower), x, lower=False)

    def over_upper(x: Value) -> Value:
        return transpose(solve_triangular(upper, transpose(x), lower=False))

    below, beside = over_upper(g[..., k:, :k]), over_lower(g[..., :k, k:])
    by_lower = tril(g[..., :k, :k] - beside @ transpose(packed[..., :k, k:]), -1)
    by_upper = triu(g[..., :k, :k] - transpose(packed[..., k:, :k]) @ below)
    inner = tril(transpose(lower) @ by_lower, -1) + triu(by_upper @ transpose(upper))
    top = concat([over_lower(over_upper(inner)), beside], -1)
    return [swap_rows(concat([top, concat([below, g[..., k:, k:]], -1)], -2), pivots, undo=True)]


@define_on_matrices("tensor.lu", vjp=_lu_vjp)
def LU(op: Operation) -> Sequence[Type]:
    """`l` below the diagonal and `u` in the rest of one matrix, and the int32 pivots.

    `l` has ones on its diagonal. `l @ u` is the operand, with each row `i` in turn swapped with the
    row `pivots[i]`.
    """
    (a,) = op.operands
    check_matrices(a)
    return [a.type, TensorType((*a.shape[:-2], min(a.shape[-2:])), INT32)]
