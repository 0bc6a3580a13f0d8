"""Products of matrices, and their diagonals."""

from pir.dialects.tensor import matrices
from pir.dialects.tensor.layout import matrix_transpose, permute_dims
from pir.dialects.tensor.shapes import apply, arange, broadcast_to, dim, product, reshape
from pir.errors import ShapeError, UnsupportedError
from pir.ir import Value
from pir.ir.attributes import normal_axes
from pir.paddle.ops.operands import Tensor, Vec


def matmul(x: Tensor, y: Tensor, *, transpose_x: bool = False, transpose_y: bool = False) -> Value:
    x = matrix_transpose(x) if transpose_x and x.ndim > 1 else x
    y = matrix_transpose(y) if transpose_y and y.ndim > 1 else y
    return x @ y


def dot(x: Tensor, y: Tensor) -> Value:
    return apply("sum", x * y, axis=-1)


def addmm(input: Tensor, x: Tensor, y: Tensor, *, beta: float = 1, alpha: float = 1) -> Value:
    return beta * input + alpha * (x @ y)


def linear_v2(x: Tensor, weight: Tensor, bias: Tensor, *, transpose_weight: bool = False) -> Value:
    return matmul(x, weight, transpose_y=transpose_weight) + bias


def einsum(x: Vec, *, equation: str) -> tuple[Value, list[Value], list[Value]]:
    """Paddle spells out the output's labels and any ellipsis, and takes two operands at most."""
    inputs, output = equation.split("->")
    terms = list(zip(x, inputs.split(","), strict=True))
    if len(terms) > 2 or any(not x.ndim == len(labels) == len({*labels}) for x, labels in terms):
        raise UnsupportedError(f"expected one label for each axis, of two operands: {equation!r}")
    (a, left), (b, right) = [*terms, (x[0].builder.constant(1, x[0].dtype), "")][:2]
    a, left = _summed(a, left, right + output)
    b, right = _summed(b, right, left + output)
    batch = [c for c in output if c in left and c in right]
    inner = [c for c in left if c not in output]
    rows, columns = ([c for c in labels if c not in batch + inner] for labels in (left, right))

    def matrix(x: Value, labels: str, first: list[str], second: list[str]) -> Value:
        sizes = {c: dim(x, axis) for axis, c in enumerate(labels)}
        merged = (product([sizes[c] for c in group]) for group in (first, second))
        turned = permute_dims(x, [labels.index(c) for c in batch + first + second])
        return reshape(turned, [*(sizes[c] for c in batch), *merged])

    y = matrix(a, left, rows, inner) @ matrix(b, right, inner, columns)
    sizes = [*(dim(a, left.index(c)) for c in rows), *(dim(b, right.index(c)) for c in columns)]
    y = reshape(y, [*(dim(y, axis) for axis in range(len(batch))), *sizes])
    return permute_dims(y, [(batch + rows + columns).index(c) for c in output]), x, x


def _summed(x: Value, labels: str, needed: str) -> tuple[Value, str]:
    axes = tuple(axis for axis, c in enumerate(labels) if c not in needed)
    return apply("sum", x, axis=axes) if axes else x, "".join(c for c in labels if c in needed)


def diagonal(x: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    pair = normal_axes((axis1, axis2), x.ndim)
    others = [axis for axis in range(x.ndim) if axis not in pair]
    return matrices.diagonal(permute_dims(x, [*others, *pair]), offset)


def trace(x: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return apply("sum", diagonal(x, offset=offset, axis1=axis1, axis2=axis2), axis=-1)


def diag(x: Tensor, *, offset: int = 0, padding_value: float = 0) -> Value:
    """A matrix's diagonal, or the matrix with a vector on its diagonal."""
    if x.ndim == 2:
        return matrices.diagonal(x, offset)
    if x.ndim != 1:
        raise ShapeError(f"expected a vector or a matrix, found {x.type}")
    i, n = arange(x.builder, dim(x, 0)), dim(x, 0) + abs(offset)
    blank = broadcast_to(x.builder.constant(padding_value, x.dtype), [n, n])
    return apply("index_set", blank, x, key=(i + max(-offset, 0), i + max(offset, 0)))


OTHER_RULES = {"bmm": matmul, "mv": matmul}
