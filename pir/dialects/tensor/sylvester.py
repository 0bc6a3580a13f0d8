"""Sylvester's equation, and the square root of a matrix, whose derivative solves one."""

from collections.abc import Sequence

import numpy as np

from pir.dialects.tensor.debug import warn_if
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.factorizations import largest_magnitude
from pir.dialects.tensor.families import check_same_dtype
from pir.dialects.tensor.layout import matrix_transpose as transpose
from pir.dialects.tensor.shapes import apply, may_equal
from pir.dialects.tensor.solves import check_matrices, define_on_matrices, square_shape, square_type
from pir.errors import ShapeError
from pir.ir import Operation, Value
from pir.ir.core import Cotangent
from pir.ir.types import Shape, Type

NO_REAL_ROOT = (
    "the matrix has a negative eigenvalue, so the result is complex. A dtype cannot depend on the "
    "data: pass a complex matrix, such as `a + 0j`"
)


def check_equation(a: Shape, b: Shape, q: Shape) -> None:
    rows, columns = square_shape(a)[:-1], square_shape(b)[:-1]
    if not (may_equal(rows, q[:-1]) and may_equal(columns, (*q[:-2], q[-1]))):
        raise ShapeError(
            "expected shapes [..., m, m], [..., n, n] and [..., m, n], "
            f"found {list(a)}, {list(b)} and {list(q)}"
        )


def _sylvester_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    (a, b, _), x = op.operands, transpose(op.result)
    by_q = apply("solve_sylvester", transpose(a), transpose(b), g)
    return -(by_q @ x), -(x @ by_q), by_q


@define_on_matrices("tensor.solve_sylvester", operands=3, vjp=_sylvester_vjp)
def SOLVE_SYLVESTER(op: Operation) -> Sequence[Type]:
    """The `x` of `a @ x + x @ b = q`."""
    a, b, q = op.operands
    for x in op.operands:
        check_matrices(x)
        check_same_dtype(a, x)
    check_equation(a.shape, b.shape, q.shape)
    return [q.type]


def _sqrtm_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    root = transpose(op.result)
    s = g.builder.op("tensor.svd", where(apply("isfinite", root), root, 0))[1]
    warn_if(
        apply("any", s <= 4 * float(np.finfo(s.dtype).eps) ** 0.5 * largest_magnitude(s)),
        "the square root of a singular matrix has no derivative, so this one may be wrong",
    )
    return [apply("solve_sylvester", root, root, g)]


@define_on_matrices("tensor.sqrtm", vjp=_sqrtm_vjp)
def SQRTM(op: Operation) -> Sequence[Type]:
    """The principal square root. For a real matrix, a root that is complex is an error."""
    return [square_type(op.operands[0])]
