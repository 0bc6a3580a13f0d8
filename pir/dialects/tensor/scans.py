"""Running sums and products along one axis."""

from collections.abc import Sequence
from functools import partial

from pir.dialects.tensor.elementwise import scale
from pir.dialects.tensor.layout import along, concat, flip
from pir.dialects.tensor.shapes import apply, broadcast_to, dim, dims
from pir.errors import TypeMismatchError
from pir.ir import Operation, Value, attributes
from pir.ir.core import Cotangent, Field
from pir.ir.definition import always, define
from pir.ir.types import INT64, Type


def prepend(x: Value, fill: float, axis: int) -> Value:
    """`x` after one slice of `fill`."""
    sizes = dims(x)
    sizes[axis] = 1
    return concat([broadcast_to(x.builder.constant(fill, x.dtype), sizes), x], axis)


def products_before(x: Value, axis: int) -> Value:
    """For each element, the product of those that come before it."""
    return prepend(apply("cumulative_prod", x, axis=axis), 1, axis)[along(axis, slice(-1))]


def _sum_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    axis = op.attributes["axis"]
    return [flip(apply("cumulative_sum", flip(g, axis), axis=axis), axis)]


def _prod_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    """The adjoint of the loop `y[i] = y[i - 1] * x[i]`. It never divides, so zeros do no harm."""
    (x,), axis = op.operands, op.attributes["axis"]

    def trip(i: Value, total: Value) -> Sequence[Value]:
        carried = scale(total[along(axis, i)], x[along(axis, i)])
        return i > 1, i - 1, apply("index_add", total, carried, key=along(axis, i - 1))

    last = dim(x, axis) - g.builder.constant(1, INT64)
    _, total = g.builder.loop(last > 0, [last, g], trip)
    return [scale(total, products_before(x, axis))]


def _infer(op: Operation) -> Sequence[Type]:
    (x,) = op.operands
    if x.dtype.kind == "b":
        raise TypeMismatchError("it is not defined for bool; convert with tensor.astype")
    return [x.tensor]


_scan = partial(define, attributes={"axis": Field(attributes.axis, 0)}, safe=always)


@_scan("tensor.cumulative_sum", vjp=_sum_vjp, linear=True)
def CUMULATIVE_SUM(op: Operation) -> Sequence[Type]:
    """The running sum along `axis`, in the operand's dtype."""
    return _infer(op)


@_scan("tensor.cumulative_prod", vjp=_prod_vjp)
def CUMULATIVE_PROD(op: Operation) -> Sequence[Type]:
    """The running product along `axis`, in the operand's dtype."""
    return _infer(op)
