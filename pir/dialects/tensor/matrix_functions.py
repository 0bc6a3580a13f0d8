"""The pseudo-inverse and the polar factor, which are smooth where singular values are equal.

Both are computed from singular vectors, which are not. So each is an op with a rule of its own,
written without any choice of basis. The rules solve matrix equations, whose own rules solve the
same equations again, and that gives every order.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pir.dialects.tensor.complex import Pair
from pir.dialects.tensor.debug import warn_if
from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.factorizations import largest_magnitude, noise_floor
from pir.dialects.tensor.families import check_same_dtype, on_last_axes
from pir.dialects.tensor.layout import concat
from pir.dialects.tensor.layout import matrix_transpose as transpose
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, broadcast_to, dims, full_like, may_equal
from pir.dialects.tensor.solves import check_matrices, identity_like, square_type
from pir.errors import ShapeError
from pir.ir import Operation, Value
from pir.ir.core import Cotangent
from pir.ir.definition import define
from pir.ir.dtypes import INT64, is_complex
from pir.ir.types import TensorType, Type

_composite = partial(define, dimensions=on_last_axes)


def _equation_type(op: Operation) -> Sequence[Type]:
    first = op.operands[0]
    for x in op.operands:
        check_same_dtype(first, x)
        if not may_equal(square_type(x).shape, square_type(first).shape):
            raise ShapeError(f"expected matrices of one shape, found {first.type} and {x.type}")
    return [square_type(op.operands[-1])]


def _solve_stein(left: Value, right: Value, k: Value) -> Sequence[Value]:
    (x, u), (y, v) = (k.builder.op("tensor.eigh", side) for side in (left, right))
    return [u @ (transpose(u) @ k @ v / (1 - x[..., :, None] * y[..., None, :])) @ transpose(v)]


def _stein_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    (left, right, _), x = op.operands, op.result
    by_k = apply("solve_stein", left, right, g)
    return by_k @ transpose(x @ right), transpose(left @ x) @ by_k, by_k


@_composite("tensor.solve_stein", operands=3, vjp=_stein_vjp, decompose=_solve_stein)
def SOLVE_STEIN(op: Operation) -> Sequence[Type]:
    """The `x` of `x - left @ x @ right = k`, for symmetric `left` and `right`."""
    return _equation_type(op)


def _solve_lyapunov(h: Value, k: Value) -> Sequence[Value]:
    w, v = h.builder.op("tensor.eigh", h)
    inverse = where(identity_like(h) == 1, 0, 1 / (w[..., :, None] + w[..., None, :]))
    return [v @ scale(transpose(v) @ (k - transpose(k)) @ v, inverse) @ transpose(v)]


def _lyapunov_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    by_k = apply("solve_lyapunov", op.operands[0], g)
    return (by_k @ op.result + op.result @ by_k) / 2, by_k


@_composite("tensor.solve_lyapunov", operands=2, vjp=_lyapunov_vjp, decompose=_solve_lyapunov)
def SOLVE_LYAPUNOV(op: Operation) -> Sequence[Type]:
    """The skew-symmetric `x` of `h @ x + x @ h = k - k.mT`, for a symmetric `h`."""
    return _equation_type(op)


def _choose(condition: Any, like: Value, *sides: Callable[[], Value]) -> Value:
    then, otherwise = sides
    if isinstance(condition, bool):
        return then() if condition else otherwise()
    return like.builder.branch(condition, lambda: [then()], lambda: [otherwise()])[0]


def _upright(rule: Callable[..., Value], a: Value, *others: Value) -> Value:
    """Apply a rule for tall matrices, which makes no square of the longer side, to any matrix."""
    rows, columns = dims(a)[-2:]
    turned = lambda: transpose(rule(*map(transpose, (a, *others))))  # noqa: E731
    return _choose(rows < columns, a, turned, lambda: rule(a, *others))


def _pinv(a: Value, rtol: Value) -> Sequence[Value]:
    u, s, vh = a.builder.op("tensor.svd", a)
    is_kept = s > rtol[..., None] * largest_magnitude(s)
    return (
        transpose(vh) @ (where(is_kept, 1 / s, 0)[..., None] * transpose(u)),
        u @ (where(is_kept, 0, s)[..., None] * vh),
        apply("sum", astype(is_kept, INT64), axis=-1),
    )


def _tall_pinv_vjp(rank: Value, a: Value, p: Value, rest: Value, g: Value, by_rest: Value) -> Value:
    """Golub and Pereyra's rule. What was cut off couples its two projected terms."""
    rows, columns = dims(a)[-2:]
    at, pt = transpose(a), transpose(p)

    def outside_range(g: Value) -> Value:
        term = transpose(g) @ p @ pt
        return term - a @ (p @ term)

    def of_full_rank() -> Value:
        inside = -(pt @ (g @ pt))
        return _choose(rows > columns, a, lambda: inside + outside_range(g), lambda: inside)

    def of_lower_rank() -> Value:
        total, square = g - at @ by_rest @ at, transpose(rest) @ rest
        coupling = apply(
            "solve_stein", p @ pt, square, total @ rest + p @ transpose(total) @ square
        )
        turned = p @ transpose(total + transpose(coupling) @ p)
        term = by_rest + pt @ turned
        by_range = outside_range(total + turned @ transpose(rest))
        return by_range + term - term @ (p @ a) - pt @ (total @ pt + at @ by_rest)

    return _choose(apply("all", rank == columns), a, of_full_rank, of_lower_rank)


def _pinv_vjp(op: Operation, *cotangents: Value | None) -> Sequence[Cotangent]:
    *matrices, rank = op.results
    pairs = zip(matrices, cotangents, strict=False)
    given = [full_like(x, 0) if g is None else g for x, g in pairs]
    return [_upright(partial(_tall_pinv_vjp, rank), op.operands[0], *matrices, *given)]


@_composite("tensor.pinv", operands=2, vjp=_pinv_vjp, decompose=_pinv)
def PINV(op: Operation) -> Sequence[Type]:
    """The pseudo-inverse, the part of the matrix that it cuts off, and the rank of the other part.

    It keeps the singular values above the largest times the second operand, which has a number
    for each matrix.
    """
    a, rtol = op.operands
    check_matrices(a)
    check_same_dtype(a, rtol)
    batch, (m, n) = a.shape[:-2], a.shape[-2:]
    if not may_equal(batch, rtol.shape):
        raise ShapeError(f"expected a cutoff of shape {list(batch)}, found {list(rtol.shape)}")
    return [TensorType((*batch, n, m), a.dtype), a.type, TensorType(batch, INT64)]


def pseudo_inverse(a: Value, rtol: Value) -> Value:
    check_matrices(a)
    if is_complex(a.dtype):  # which acts on the parts of a vector as this real matrix does
        (x, y), (m, n) = Pair.of(a).parts, dims(a)[-2:]
        p = pseudo_inverse(concat([concat([x, -y], -1), concat([y, x], -1)], -2), rtol)
        return Pair(p[..., :n, :m], p[..., n:, :m]).joined()
    cutoff = broadcast_to(astype(rtol, a.dtype), dims(a)[:-2])
    inverse: Value = a.builder.op("tensor.pinv", a, cutoff)[0]
    return inverse


def _polar(a: Value) -> Sequence[Value]:
    u, _, vh = a.builder.op("tensor.svd", a)
    return [u @ vh]


def _tall_polar_vjp(a: Value, q: Value, g: Value) -> Value:
    rows, columns = dims(a)[-2:]
    stretch, inside = (transpose(q) @ a + transpose(a) @ q) / 2, transpose(q) @ g
    s = a.builder.op("tensor.eigh", stretch)[0]
    zeros = apply("sum", astype(s <= noise_floor(s) * largest_magnitude(s), INT64), axis=-1)
    warn_if(
        apply("any", zeros > astype(a.builder.value(rows == columns), INT64)),
        "U @ Vt has no derivative here: the matrix's rank is too low to determine it",
    )
    turn = q @ apply("solve_lyapunov", stretch, inside)

    def with_outside() -> Value:
        return turn + (g - q @ inside) @ pseudo_inverse(stretch, noise_floor(s))

    return _choose(rows > columns, a, with_outside, lambda: turn)


def _polar_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    return [_upright(_tall_polar_vjp, op.operands[0], op.result, g)]


@_composite("tensor.polar", vjp=_polar_vjp, decompose=_polar)
def POLAR(op: Operation) -> Sequence[Type]:
    """The nearest matrix with orthonormal columns or rows: `u @ vh` of its `tensor.svd`."""
    check_matrices(op.operands[0])
    return [op.operands[0].type]
