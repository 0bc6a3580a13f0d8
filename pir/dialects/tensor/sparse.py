"""Products and solves with a sparse matrix: three vectors, of values, rows and columns.

The entries may come in any order. Those at one position add up, and one that lies outside the
matrix counts for nothing. So a transpose swaps two operands, and these ops may leave a loop.
"""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.elementwise import scale
from pir.dialects.tensor.families import check_dtype, check_same_dtype
from pir.dialects.tensor.shapes import apply, broadcast_shapes, dim, may_equal, unbroadcast
from pir.errors import ProgramError, ShapeError, TypeMismatchError, UnsupportedError
from pir.ir import Operation, Value, attributes
from pir.ir.core import OPTIONAL, Cotangent, Field, Sparse
from pir.ir.definition import always, define, no_gradient
from pir.ir.dimensions import Signature, broadcast_labels
from pir.ir.dtypes import COMPLEXES, DTYPES, FLOAT32, FLOAT64, INT32, DType, is_integer
from pir.ir.traits import Family
from pir.ir.types import DYNAMIC, INDEX, Array, Shape, TensorType, Type

T = TypeVar("T")

FACTOR_DTYPES = (FLOAT32, FLOAT64)
PRODUCT_DTYPES = (*filter(is_integer, DTYPES), *FACTOR_DTYPES)
ORDERINGS = ("COLAMD", "MMD_ATA", "MMD_AT_PLUS_A", "NATURAL")


def check_entries(values: Shape, rows: Shape, columns: Shape) -> None:
    if not (len(rows) == 1 and may_equal(rows, columns) and may_equal(rows, values[-1:])):
        found = ", ".join(str(list(shape)) for shape in (values, rows, columns))
        raise ShapeError(f"expected a row and a column for each value, found shapes {found}")


def _check_matrix(values: Value, rows: Value, columns: Value) -> None:
    check_dtype(rows, [INT32])
    check_same_dtype(rows, columns)
    check_entries(values.shape, rows.shape, columns.shape)


def _size(given: object, op: Operation) -> int:
    if not 0 <= (size := attributes.integer(given, op)) < 2**31:
        raise ProgramError(f"expected a size from 0 to 2**31 - 1, found {size}")
    return size


def _by_values(left: Value, right: Value, values: Value, rows: Value, columns: Value) -> Value:
    """The elements of the outer product `left * right` at which the matrix has entries."""
    terms = scale(left[..., rows], right[..., columns])
    return unbroadcast(terms, values, exact=[values.ndim - 1])


def sparse_product(
    values: Value, rows: Value, columns: Value, x: Value, size: int | Value
) -> Value:
    if isinstance(size, int):
        return apply("sparse_product", values, x, rows, columns, size=size)
    return apply("sparse_product", values, x, rows, columns, size)


def _product_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    values, x, rows, columns = op.operands[:4]
    by_x = sparse_product(values, columns, rows, g, dim(x, x.ndim - 1))
    return _by_values(g, x, values, rows, columns), unbroadcast(by_x, x, exact=[x.ndim - 1])


def _product_dimensions(op: Operation) -> Signature:
    stack = tuple(range(op.result.ndim - 1))
    values, x, y = (
        (*broadcast_labels(v.shape[:-1], stack), None) for v in (*op.operands[:2], op.result)
    )
    return Signature([values, x, (None,), (None,)], [y], broadcasts=True, fixed_rank=(2, 3))


def _with_known_size(values: Value, x: Value, *others: Value, **given: int) -> Value | None:
    rows, columns, *rest = others
    size = number_of(rest[0]) if rest else None
    return None if size is None or size < 0 else sparse_product(values, rows, columns, x, size)


def _is_product_safe(op: Operation) -> bool:
    values, x, rows, columns, *size = op.operands
    return not size and DYNAMIC not in (*values.shape, *x.shape[:-1], *rows.shape, *columns.shape)


@define(
    "tensor.sparse_product",
    operands=(4, 5),
    attributes={"size": Field(_size, OPTIONAL)},
    dimensions=_product_dimensions,
    family=Family.CONTRACTION,
    safe=_is_product_safe,
    vjp=_product_vjp,
    simplify=_with_known_size,
)
def SPARSE_PRODUCT(op: Operation) -> Sequence[Type]:
    """For `values, x, rows, columns`: the `y` to whose `rows[k]` goes `values[k] * x[columns[k]]`.

    Leading axes of `values` and `x` broadcast. The length of `y` is `size`, or a fifth operand.
    """
    values, x, rows, columns, *size = op.operands
    check_dtype(values, [*PRODUCT_DTYPES, *COMPLEXES])
    check_same_dtype(values, x)
    _check_matrix(values, rows, columns)
    if not x.ndim:
        raise ShapeError("expected a vector or a stack of vectors, found a scalar")
    if [n.type for n in size] != [INDEX] * ("size" not in op.attributes):
        raise TypeMismatchError(f"expected either `size`, or a fifth operand of type {INDEX}")
    stack = broadcast_shapes(values.shape[:-1], x.shape[:-1])
    return [TensorType((*stack, op.attributes.get("size", DYNAMIC)), x.dtype)]


class Factors(NamedTuple, Generic[T]):
    """`A[i, j] == (L @ U)[row_order[i], column_order[j]]`, where `L` has ones on its diagonal.

    The triangles are stored by columns, as in SciPy's CSC format.
    """

    lower: T
    lower_rows: T
    lower_starts: T
    upper: T
    upper_rows: T
    upper_starts: T
    diagonal: T
    """That of `U`. It is NaN if the matrix is singular."""
    row_order: T
    column_order: T

    @staticmethod
    def of(lu: Any) -> "Factors[Array]":
        """The factors in one of SciPy's `SuperLU` objects."""
        lower, upper = (
            (x.data, x.indices.astype(INT32, copy=False), x.indptr.astype(INT32))
            for x in (lu.L, lu.U)
        )
        orders = lu.perm_r.astype(INT32), lu.perm_c.astype(INT32)
        return Factors(*lower, *upper, lu.U.diagonal(), *orders)


def factor_types(n: int, dtype: DType) -> Factors[TensorType]:
    triangle = [((DYNAMIC,), dtype), ((DYNAMIC,), INT32), ((n + 1,), INT32)]
    fields = [*triangle, *triangle, ((n,), dtype), ((n,), INT32), ((n,), INT32)]
    return Factors(*(TensorType(shape, dtype) for shape, dtype in fields))


def _ordering(given: object, op: Operation) -> str:
    if (name := attributes.string(given, op)) not in ORDERINGS:
        raise ProgramError(f"expected one of {', '.join(ORDERINGS)}, found {name!r}")
    return name


def _amount(given: object, op: Operation) -> float:
    if not (isinstance(given, int | float) and 0 <= given < 2**31):
        raise ProgramError(f"expected a number that is not negative, found {given!r}")
    return float(given)


@define(
    "tensor.sparse_lu",
    operands=3,
    attributes={
        "size": Field(_size),
        "ordering": Field(_ordering, ORDERINGS[0]),
        **dict.fromkeys(["diag_pivot_thresh", "drop_tol", "fill_factor"], Field(_amount, OPTIONAL)),
    },
    dimensions=lambda op: Signature(
        [(None,)] * 3, [(None,)] * len(op.results), fixed_rank=range(3)
    ),
    safe=always,
    vjp=no_gradient,
)
def SPARSE_LU(op: Operation) -> Sequence[Type]:
    """The LU factors of the square matrix `values, rows, columns`, for `tensor.sparse_solve`.

    It never fails: the factors of a singular or malformed matrix make every solution NaN. The
    other attributes are SuperLU's, and with a `drop_tol` the factors are incomplete.
    """
    values = op.operands[0]
    check_dtype(values, FACTOR_DTYPES)
    _check_matrix(*op.operands)
    if values.ndim != 1:
        raise ShapeError(f"expected a vector of values, found {values.type}")
    return factor_types(op.attributes["size"], values.dtype)


def _refuse_incomplete(total: Value) -> NoReturn:
    raise UnsupportedError(
        "incomplete factors have no derivative by their matrix; use them as a preconditioner"
    )


def _solve_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    _, values, rows, columns, *factors = op.operands
    is_transposed = op.attributes["transposed"]
    turned = {**op.attributes, "transposed": not is_transposed}
    by_b = apply("sparse_solve", g, values, rows, columns, *factors, **turned)
    if op.attributes["incomplete"]:
        return by_b, Sparse(_refuse_incomplete)
    pattern = (columns, rows) if is_transposed else (rows, columns)
    return by_b, -_by_values(by_b, op.result, values, *pattern)


def _solve_dimensions(op: Operation) -> Signature:
    own, others = (*range(op.result.ndim - 1), None), range(1, len(op.operands))
    return Signature([own, *[(None,)] * len(others)], [own], fixed_rank=others)


@define(
    "tensor.sparse_solve",
    operands=4 + len(Factors._fields),
    attributes=dict.fromkeys(["transposed", "incomplete"], Field(attributes.boolean, False)),
    dimensions=_solve_dimensions,
    vjp=_solve_vjp,
)
def SPARSE_SOLVE(op: Operation) -> Sequence[Type]:
    """For `b, values, rows, columns` and the matrix's factors: the `x` of `A @ x = b`.

    `b` may be a stack of vectors. Only the factors are read. The matrix is there to take the
    derivative, whose solves use the same factors. `incomplete` ones have no such derivative.
    """
    b, values, rows, columns, *factors = op.operands
    check_dtype(b, FACTOR_DTYPES)
    check_same_dtype(b, values)
    _check_matrix(values, rows, columns)
    if not b.ndim or values.ndim != 1:
        raise ShapeError(f"expected vectors, found {b.type} and {values.type}")
    n = b.shape[-1]
    for x, wanted in zip(factors, factor_types(n, b.dtype), strict=True):
        shape = (DYNAMIC,) if n == DYNAMIC else wanted.shape
        if x.dtype != wanted.dtype or not may_equal(x.shape, shape):
            raise TypeMismatchError(f"expected {wanted} among the factors, found {x.type}")
    return [b.type]
