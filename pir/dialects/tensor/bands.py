"""Linear systems with a banded matrix, whose solution and derivatives take time linear in its size.

The matrix is given by its diagonals, from the highest down, as the rows of `bands`. Each element
stays in its column, so the ends of the rows that fall outside the matrix are not read.
"""

from collections.abc import Sequence
from typing import Any

from pir.dialects.tensor.complex import conj
from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.families import check_same_dtype
from pir.dialects.tensor.matrices import check_matrix_rank
from pir.dialects.tensor.shapes import Size, apply, arange, dims, may_equal
from pir.dialects.tensor.solves import check_matrices, define_on_matrices
from pir.errors import ShapeError
from pir.ir import Operation, Value, attributes
from pir.ir.core import Cotangent, Field
from pir.ir.types import DYNAMIC, Shape, Type

MISMATCH = "expected shapes [..., diagonals, n] and [..., n, k], found {} and {}"
WRONG_WIDTH = "expected lower + upper + 1 = {} diagonals, found {}"


def check_bands(bands: Shape, b: Shape, width: int = DYNAMIC) -> None:
    if not may_equal((*bands[:-2], bands[-1]), b[:-1]) or not bands[-2]:
        raise ShapeError(MISMATCH.format(list(bands), list(b)))
    if not may_equal(bands[-2:-1], (width,)):
        raise ShapeError(WRONG_WIDTH.format(width, bands[-2]))


def _solution_type(op: Operation, width: int = DYNAMIC) -> Sequence[Type]:
    bands, b = op.operands
    check_matrices(bands)
    check_matrix_rank(b)
    check_same_dtype(bands, b)
    check_bands(bands.shape, b.shape, width)
    return [b.type]


def _rows(bands: Value, upper: Size) -> tuple[Value, Value]:
    """The matrix's row for each element of the bands, and whether it has that row; if not, 0."""
    width, n = dims(bands)[-2:]
    rows = arange(bands.builder, n) + (arange(bands.builder, width) - upper)[:, None]
    is_inside = (rows >= 0) & (rows < n)
    return where(is_inside, rows, 0), is_inside


def transposed(bands: Value, lower: Size) -> Value:
    """The bands of the transpose of a matrix that has `lower` diagonals below the main one."""
    columns, is_inside = _rows(bands, lower)
    diagonals = arange(bands.builder, dims(bands)[-2])[::-1, None]
    return where(is_inside, bands[..., diagonals, columns], 0)


def _outer(left: Value, right: Value, bands: Value, upper: int) -> Value:
    """The bands of `left @ right.mT`."""
    rows, is_inside = _rows(bands, upper)
    products = scale(left[..., rows, :], right[..., None, :, :])
    return where(is_inside, apply("sum", products, axis=-1), 0)


def _banded_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    bands, lower, upper = op.operands[0], op.attributes["lower"], op.attributes["upper"]
    by_b = apply("solve_banded", transposed(bands, lower), g, lower=upper, upper=lower)
    return -_outer(by_b, op.result, bands, upper), by_b


def _count(given: Any, op: Operation) -> int:
    if (n := attributes.integer(given, op)) < 0:
        raise ShapeError(f"expected a number of diagonals that is not negative, found {n}")
    return n


@define_on_matrices(
    "tensor.solve_banded",
    operands=2,
    attributes={"lower": Field(_count), "upper": Field(_count)},
    vjp=_banded_vjp,
)
def SOLVE_BANDED(op: Operation) -> Sequence[Type]:
    """The `x` of `a @ x = b`, from the `upper`, main and `lower` diagonals of `a` as rows.

    Each element stays in its column. A singular `a` is an error.
    """
    return _solution_type(op, op.attributes["lower"] + op.attributes["upper"] + 1)


def _definite_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    bands, x = op.operands[0], op.result
    by_b = conj(apply("solve_definite_banded", bands, conj(g)))
    both = _outer(by_b, x, bands, 0) + conj(_outer(x, by_b, bands, 0))
    return where(arange(g.builder, dims(bands)[-2])[:, None] == 0, -0.5 * both, -both), by_b


@define_on_matrices("tensor.solve_definite_banded", operands=2, vjp=_definite_vjp)
def SOLVE_DEFINITE_BANDED(op: Operation) -> Sequence[Type]:
    """Like `tensor.solve_banded`, from the main and lower diagonals of a Hermitian matrix.

    One that is not positive definite is an error.
    """
    return _solution_type(op)
