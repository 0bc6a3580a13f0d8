"""Products of matrices, and their diagonals."""

from pir.dialects.tensor import matrices
from pir.dialects.tensor.layout import matrix_transpose
from pir.dialects.tensor.products import Term, contract
from pir.dialects.tensor.shapes import apply, arange, broadcast_to, dim, dims, ravel, require
from pir.errors import ShapeError, UnsupportedError
from pir.ir import Value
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


def _on_diagonals(x: Value, labels: str) -> Term:
    """The term in which each label that is repeated has one axis."""
    for first, label in enumerate(labels):
        if (last := labels.rindex(label)) != first:
            sizes, rest = dims(x), labels[:first] + labels[first + 1 : last] + labels[last + 1 :]
            x = require(
                sizes[first] == sizes[last], x, f"the axes labelled {label!r} differ in size"
            )
            return _on_diagonals(matrices.diagonal(x, 0, (first, last)), rest + label)
    return Term(x, labels)


def einsum(x: Vec, *, equation: str) -> tuple[Value, list[Value], list[Value]]:
    """Paddle spells out the output's labels and any ellipsis, and takes two operands at most."""
    inputs, output = equation.split("->")
    pairs = list(zip(x, inputs.split(","), strict=True))
    if len(pairs) > 2 or any(x.ndim != len(labels) for x, labels in pairs):
        raise UnsupportedError(f"expected one label for each axis, of two operands: {equation!r}")
    terms = [_on_diagonals(*pair) for pair in pairs]
    result = contract(terms[0], terms[1], output) if terms[1:] else terms[0].keeping(output)
    return result.ordered(output), x, x


def diagonal(x: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return matrices.diagonal(x, offset, (axis1, axis2))


def trace(x: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return apply("sum", diagonal(x, offset=offset, axis1=axis1, axis2=axis2), axis=-1)


def diag(x: Tensor, *, offset: int = 0, padding_value: float = 0) -> Value:
    """A matrix's diagonal, or the matrix with a vector on its diagonal."""
    if x.ndim == 2:
        return matrices.diagonal(x, offset)
    if x.ndim > 2:
        raise ShapeError(f"expected a vector or a matrix, found {x.type}")
    x = ravel(x)
    i, n = arange(x.builder, dim(x, 0)), dim(x, 0) + abs(offset)
    blank = broadcast_to(x.builder.constant(padding_value, x.dtype), [n, n])
    return apply("index_set", blank, x, key=(i + max(-offset, 0), i + max(offset, 0)))


OTHER_RULES = {"bmm": matmul, "mv": matmul}
