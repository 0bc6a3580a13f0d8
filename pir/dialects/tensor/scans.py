"""Scans: ops that give a running total along one axis."""

from collections.abc import Callable, Sequence
from typing import Any

from pir.dialects.tensor.elementwise import scale
from pir.dialects.tensor.families import along_axis, check_dtype
from pir.dialects.tensor.layout import along, concat, flip
from pir.dialects.tensor.shapes import apply, broadcast_to, dim, dims
from pir.ir import Operation, Value, attributes
from pir.ir.core import Cotangent, Field, OpDef
from pir.ir.definition import always, register
from pir.ir.dtypes import INT64, NUMBERS
from pir.ir.types import Type


def _infer(op: Operation) -> Sequence[Type]:
    check_dtype(op.operands[0], NUMBERS)
    return [op.operands[0].tensor]


def scan(name: str, doc: str, vjp: Callable[..., Sequence[Cotangent]], **facts: Any) -> OpDef:
    """Define a scan of numbers, whose result has the type of its operand."""
    facts |= {"attributes": {"axis": Field(attributes.axis, 0)}, "dimensions": along_axis}
    return register(OpDef(f"tensor.{name}", doc, _infer, safe=always, vjp=vjp, **facts))


def prepend(x: Value, fill: float, axis: int) -> Value:
    """Put one slice of `fill` before `x` along an axis."""
    sizes = dims(x)
    sizes[axis] = 1
    return concat([broadcast_to(x.builder.constant(fill, x.dtype), sizes), x], axis)


def products_before(x: Value, axis: int) -> Value:
    """For each element, the product of those that come before it."""
    return prepend(apply("cumulative_prod", x, axis=axis), 1, axis)[along(axis, slice(-1))]


def _sum_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    axis = op.attributes["axis"]
    return [flip(apply("cumulative_sum", flip(g, axis), axis=axis), axis)]


def _carry_back(op: Operation, g: Value, slopes: Value) -> Value:
    """The full cotangent of each total `y[i]`, given its derivative `slopes[i]` by `y[i - 1]`."""
    axis = op.attributes["axis"]

    def trip(i: Value, total: Value) -> Sequence[Value]:
        carried = scale(total[along(axis, i)], slopes[along(axis, i)])
        return i > 1, i - 1, apply("index_add", total, carried, key=along(axis, i - 1))

    last = dim(slopes, axis) - g.builder.constant(1, INT64)
    return g.builder.loop(last > 0, [last, g], trip)[1]


def _prod_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    """The rule never divides, so zeros do no harm."""
    (x,) = op.operands
    return [scale(_carry_back(op, g, x), products_before(x, op.attributes["axis"]))]


scan(
    "cumulative_sum", "The running sum along `axis`, in the operand's dtype.", _sum_vjp, linear=True
)
scan("cumulative_prod", "The running product along `axis`, in the operand's dtype.", _prod_vjp)
