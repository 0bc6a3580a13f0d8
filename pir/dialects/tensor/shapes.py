"""Sizes as values, and broadcasting.

An op that takes a shape has it as an attribute, with one int64 operand for each -1 in it. The
functions here take sizes as a list of ints and values, and split them into attribute and operands.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.families import check_dtype, from_sizes, index_map
from pir.errors import ProgramError, ShapeError, TypeMismatchError, count, verbatim
from pir.ir import OpBuilder, Operation, Value, attributes
from pir.ir.core import Field
from pir.ir.definition import always, define, when_static
from pir.ir.dimensions import Signature, broadcasting, reshaping
from pir.ir.dtypes import DTYPES, INT64
from pir.ir.traits import MANY
from pir.ir.types import DYNAMIC, INDEX, Shape, TensorType, Type, fits

Size: TypeAlias = int | Value

_SHAPE = {"shape": Field(attributes.shape)}


def apply(name: str, x: Value, *others: Any, **given: Any) -> Value:
    """Add the op `tensor.<name>` to the program that `x` is part of."""
    result: Value = x.builder.op(f"tensor.{name}", x, *others, **given)
    return result


def broadcast_shapes(*shapes: Shape) -> Shape:
    """NumPy's broadcasting. A -1 broadcasts to any known size, since it may turn out to be 1."""
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, n in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1 or (result[axis] == DYNAMIC and n != 1):
                result[axis] = n
            elif n not in (1, DYNAMIC, result[axis]):
                spelled = " and ".join(str(list(shape)) for shape in shapes)
                raise ShapeError(f"expected shapes that broadcast, found {spelled}")
    return tuple(result)


def may_equal(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(m == n or DYNAMIC in (m, n) for m, n in zip(a, b, strict=True))


def given_shape(op: Operation, operands: Sequence[Value]) -> Shape:
    shape: Shape = op.attributes["shape"]
    if len(operands) != shape.count(DYNAMIC):
        wanted = count(shape.count(DYNAMIC), "size operand")
        raise ProgramError(f"expected {wanted} for shape {list(shape)}, found {len(operands)}")
    for size in operands:
        if size.type != INDEX:
            raise TypeMismatchError(f"expected each size as {INDEX}, found {size.type}")
    return shape


def merge_sizes(shape: Shape, operands: Sequence[Any]) -> list[Any]:
    """The shape, with the next operand in place of each -1."""
    rest = iter(operands)
    return [next(rest) if n == DYNAMIC else n for n in shape]


def split_sizes(sizes: Sequence[Size]) -> tuple[Shape, list[Value]]:
    shape, operands = [], []
    for size in sizes:
        known = number_of(size) if isinstance(size, Value) else size
        if isinstance(size, Value) and (known is None or known < 0):
            operands.append(size)
            known = DYNAMIC
        elif known < 0:
            raise ShapeError(f"expected a size that is not negative, found {known}")
        shape.append(known)
    return tuple(shape), operands


def require(condition: bool | Value, x: Value, message: str) -> Value:
    """Return `x`, and raise a ShapeError if the condition is false: at once, or at run time."""
    if isinstance(condition, Value):
        x.builder.op("cf.assert", condition, message=verbatim(message), error="ShapeError")
    elif not condition:
        raise ShapeError(message)
    return x


_measurement = partial(
    define,
    dimensions=lambda op: Signature([(None,) * op.operands[0].ndim], [()], fixed_rank=[0]),
    safe=always,
    cheap=True,
)


def _known_dim(x: Value, *, axis: int) -> Value | None:
    return None if x.shape[axis] == DYNAMIC else x.builder.constant(x.shape[axis], INT64)


@_measurement("tensor.dim", attributes={"axis": Field(attributes.axis)}, simplify=_known_dim)
def DIM(op: Operation) -> Sequence[Type]:
    """The size of one axis. It reads no element."""
    return [INDEX]


def dim(x: Value, axis: int) -> Size:
    return apply("dim", x, axis=axis) if x.shape[axis] == DYNAMIC else x.shape[axis]


def dims(x: Value) -> list[Size]:
    return [dim(x, axis) for axis in range(x.ndim)]


def product(sizes: Sequence[Size]) -> Size:
    known = math.prod(n for n in sizes if isinstance(n, int))
    result: Size = known
    for size in sizes:
        if isinstance(size, Value) and known:
            result = size if isinstance(result, int) and result == 1 else size * result
    return result


def least(a: Size, b: Size) -> Size:
    if isinstance(a, Value):
        return apply("minimum", a, b)
    return apply("minimum", b, a) if isinstance(b, Value) else min(a, b)


def at_least_zero(n: Size) -> Size:
    return apply("maximum", n, 0) if isinstance(n, Value) else max(n, 0)


def _known_size(x: Value) -> Value | None:
    return x.builder.constant(x.tensor.size, INT64) if x.tensor.is_static else None


@_measurement("tensor.size", simplify=_known_size)
def SIZE(op: Operation) -> Sequence[Type]:
    """The number of elements, on the operand's device. It reads none of them."""
    check_dtype(op.operands[0], DTYPES)  # that is, it must be a tensor
    return [INDEX]


@index_map(
    "tensor.arange",
    operands=(0, 1),
    attributes=_SHAPE,
    dimensions=from_sizes,
    simplify=lambda *sizes, shape: arange(sizes[0].builder, sizes[0]) if sizes else None,
)
def ARANGE(op: Operation) -> Sequence[Type]:
    """0, 1, 2, ... as an int64 vector of the given `shape`."""
    shape = given_shape(op, op.operands)
    if len(shape) != 1:
        raise ShapeError(f"expected a shape of rank 1, found {list(shape)}")
    return [TensorType(shape, INT64)]


def arange(builder: OpBuilder, size: Size) -> Value:
    shape, operands = split_sizes([size])
    return builder.create(ARANGE, operands, {"shape": shape}).result


def _simpler_broadcast(x: Value, *sizes: Value, shape: Shape) -> Value:
    inner = x.made_by(BROADCAST_TO)
    source = inner.operands[0] if inner and when_static(inner) and not sizes else x
    return broadcast_to(source, merge_sizes(shape, sizes))


@index_map(
    "tensor.broadcast_to",
    operands=(1, MANY),
    attributes=_SHAPE,
    dimensions=lambda op: broadcasting([op.operands[0].shape], op.result.shape),
    vjp=lambda op, g: [unbroadcast(g, op.operands[0])],
    simplify=_simpler_broadcast,
)
def BROADCAST_TO(op: Operation) -> Sequence[Type]:
    """The operand, repeated along new leading axes and axes of size 1 to fill `shape`."""
    x, *sizes = op.operands
    shape = given_shape(op, sizes)
    pairs = zip(reversed(x.shape), reversed(shape), strict=False)
    if x.ndim > len(shape) or any(m not in (1, n) and DYNAMIC not in (m, n) for m, n in pairs):
        raise ShapeError(f"cannot broadcast shape {list(x.shape)} to {list(shape)}")
    return [TensorType(shape, x.dtype)]


def broadcast_to(x: Value, sizes: Sequence[Size]) -> Value:
    shape, operands = split_sizes(sizes)
    if shape == x.shape and not operands:
        return x
    return apply("broadcast_to", x, *operands, shape=shape)


def full_like(x: Value, fill: float, dtype: Any = None) -> Value:
    return broadcast_to(x.builder.constant(fill, x.dtype if dtype is None else dtype), dims(x))


def unbroadcast(g: Value, x: Value, exact: Sequence[int] = ()) -> Value:
    """Sum `g` over the axes along which `x` was broadcast to it.

    Whether a -1 was broadcast is decided at run time, unless `exact` lists its axis.
    """
    if g.ndim > x.ndim:
        g = apply("sum", g, axis=tuple(range(g.ndim - x.ndim)))
    ones = tuple(axis for axis, n in enumerate(x.shape) if n == 1 and g.shape[axis] != 1)
    if ones:
        g = apply("sum", g, axis=ones, keepdims=True)
    for axis, n in enumerate(x.shape):
        if n == DYNAMIC and axis not in exact and g.shape[axis] != 1:
            g = _sum_if_stretched(g, x, axis)
    return g


def _sum_if_stretched(g: Value, x: Value, axis: int) -> Value:
    stretched = apply("dim", x, axis=axis) != dim(g, axis)
    summed = lambda: [apply("sum", g, axis=axis, keepdims=True)]  # noqa: E731
    return g.builder.branch(stretched, summed, lambda: [g])[0]


def _simpler_reshape(x: Value, *sizes: Value, shape: Shape) -> Value:
    inner = x.made_by(RESHAPE)
    source = inner.operands[0] if inner and when_static(inner) else x
    return reshape(source, merge_sizes(shape, sizes))


@define(
    "tensor.reshape",
    operands=(1, MANY),
    attributes=_SHAPE,
    dimensions=lambda op: reshaping(op.operands[0].shape, op.result.shape),
    safe=when_static,
    cheap=True,
    vjp=lambda op, g: [reshape(g, dims(op.operands[0]))],
    linear=True,
    simplify=_simpler_reshape,
)
def RESHAPE(op: Operation) -> Sequence[Type]:
    """The same elements in row-major order, with another `shape`."""
    x, *sizes = op.operands
    result = TensorType(given_shape(op, sizes), x.dtype)
    if x.tensor.is_static and result.is_static and x.tensor.size != result.size:
        raise ShapeError(f"cannot reshape {x.tensor.size} elements to {list(result.shape)}")
    return [result]


def reshape(x: Value, sizes: Sequence[Size]) -> Value:
    shape, operands = split_sizes(sizes)
    if shape == x.shape and not operands:
        return x
    return apply("reshape", x, *operands, shape=shape)


def ravel(x: Value) -> Value:
    return reshape(x, [product(dims(x))])


def narrow(x: Value, type: TensorType) -> Value:
    """Give `x` a more precise type, which the caller knows that it has."""
    if fits(x.type, type):
        return x
    return reshape(x, [dim(x, axis) if n == DYNAMIC else n for axis, n in enumerate(type.shape)])
