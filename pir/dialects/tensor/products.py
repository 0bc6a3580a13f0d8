"""The matrix product, and the contractions of labelled axes that come down to it."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from pir.dialects.tensor import shapes
from pir.dialects.tensor.elementwise import scale
from pir.dialects.tensor.families import Arguments, check_same_dtype, shapes_of
from pir.dialects.tensor.layout import expand_dims, matrix_transpose, permute_dims, squeeze
from pir.dialects.tensor.promotion import promote
from pir.dialects.tensor.shapes import apply, broadcast_shapes, dims, may_equal, unbroadcast
from pir.errors import ShapeError
from pir.ir import OpBuilder, Operation, Value, attributes
from pir.ir.core import OPTIONAL, Cotangent, Field
from pir.ir.definition import define, when_static
from pir.ir.dimensions import contracting
from pir.ir.dtypes import BOOL
from pir.ir.traits import Family
from pir.ir.types import TensorType, Type


def _promote(builder: OpBuilder, operands: Sequence[Any], given: dict[str, Any]) -> Arguments:
    return promote(builder, operands) if operands else operands, given


def _vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    a, b = op.operands
    if a.ndim == b.ndim == 1:
        return scale(g, b), scale(g, a)
    if a.ndim > 2 and a.shape[-2] == 1 and b.ndim == 2:  # a stack of rows is a matrix
        by_a, by_b = _cotangents(squeeze(a, -2), b, squeeze(g, -2))
        return expand_dims(by_a, -2), by_b
    return _cotangents(a, b, g)


def _cotangents(a: Value, b: Value, g: Value) -> tuple[Value, Value]:
    rows = expand_dims(a, 0) if a.ndim == 1 else a
    columns = expand_dims(b, 1) if b.ndim == 1 else b
    g = expand_dims(g, -1) if b.ndim == 1 else g
    g = expand_dims(g, -2) if a.ndim == 1 else g
    # An outer product is elementwise, so that it fuses with its accumulator.
    left, right = matrix_transpose(rows), matrix_transpose(columns)
    by_a = scale(g, right) if columns.shape[-1] == 1 else scaling_product(g, right)
    by_b = scale(g, left) if rows.shape[-2] == 1 else scaling_product(left, g)
    by_a = unbroadcast(by_a, rows, exact=[rows.ndim - 2, rows.ndim - 1])
    by_b = unbroadcast(by_b, columns, exact=[columns.ndim - 2, columns.ndim - 1])
    return squeeze(by_a, 0) if a.ndim == 1 else by_a, squeeze(by_b, 1) if b.ndim == 1 else by_b


@define(
    "tensor.matmul",
    operands=2,
    attributes={"scales": Field(attributes.boolean, OPTIONAL)},
    dimensions=lambda op: contracting(*shapes_of(op.operands)),
    family=Family.CONTRACTION,
    safe=when_static,
    vjp=_vjp,
    sugar=_promote,
)
def MATMUL(op: Operation) -> Sequence[Type]:
    """As `numpy.matmul`: leading axes broadcast, and a vector is a row or a column as needed.

    With `scales`, as in a derivative, each term is a `tensor.scale`: zero times NaN is zero.
    """
    a, b = op.operands
    check_same_dtype(a, b)
    if not a.ndim or not b.ndim or not may_equal(a.shape[-1:], b.shape[-2:][:1]):
        raise ShapeError(
            f"expected shapes [..., m, k] and [..., k, n], "
            f"found {list(a.shape)} and {list(b.shape)}"
        )
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return [TensorType(batch + a.shape[-2:-1] + (b.shape[-1:] if b.ndim > 1 else ()), a.dtype)]


def term_of(product: Operation, a: Value, b: Value) -> Value:
    """Multiply as a matrix product multiplies its operands' elements."""
    return apply("scale" if product.attributes.get("scales") else "multiply", a, b)


def scaling_product(a: Value, b: Value) -> Value:
    return apply("matmul", a, b, scales=True)


def total(x: Value, *axes: int) -> Value:
    """Sum as a matrix product does: in the operand's dtype, and so by `any` for booleans."""
    return apply("any" if x.dtype == BOOL else "sum", x, axis=axes) if axes else x


class Term(NamedTuple):
    """An operand of `einsum`: a tensor with a different label for each axis."""

    value: Value
    labels: Sequence[Any]

    def ordered(self, labels: Sequence[Any]) -> Value:
        return permute_dims(self.value, [self.labels.index(label) for label in labels])

    def keeping(self, wanted: Collection[Any]) -> "Term":
        """Sum over the other labels."""
        axes = [axis for axis, label in enumerate(self.labels) if label not in wanted]
        return Term(total(self.value, *axes), [x for x in self.labels if x in wanted])


def contract(a: Term, b: Term, wanted: Collection[Any]) -> Term:
    """Multiply two terms and sum over the labels that are not wanted, in one batched product."""
    a, b = a.keeping({*wanted, *b.labels}), b.keeping({*wanted, *a.labels})
    shared = [label for label in a.labels if label in b.labels]
    batch, summed = [x for x in shared if x in wanted], [x for x in shared if x not in wanted]
    left, right = ([x for x in term.labels if x not in shared] for term in (a, b))
    of_a, of_b = (dict(zip(term.labels, dims(term.value), strict=True)) for term in (a, b))

    def matrices(term: Term, sizes: dict[Any, Any], first: list[Any], second: list[Any]) -> Value:
        merged = [shapes.product([sizes[label] for label in group]) for group in (first, second)]
        turned = term.ordered(batch + first + second)
        return shapes.reshape(turned, [*(sizes[label] for label in batch), *merged])

    rows, columns = matrices(a, of_a, left, summed), matrices(b, of_b, summed, right)
    if not left and not right:
        product = total(rows * matrix_transpose(columns), -1)
    else:
        product = rows @ columns if summed else rows * columns
    sizes = [*dims(product)[: len(batch)], *(of_a[x] for x in left), *(of_b[x] for x in right)]
    return Term(shapes.reshape(product, sizes), batch + left + right)
