"""Sliding windows over the last axes, their adjoint, and padding.

For two axes, `windows(x)[..., p, q, i, j]` is `x[..., i * s + p * d, j * t + q * e]`, where
`(s, t)` is the `stride` and `(d, e)` the `dilation`. Convolution and pooling are made of these.
"""

from collections.abc import Sequence
from typing import Any

from pir.dialects.tensor.families import check_dtype, index_map, on_last_axes
from pir.dialects.tensor.promotion import convert
from pir.dialects.tensor.shapes import (
    Size,
    apply,
    broadcast_to,
    dims,
    given_shape,
    may_equal,
    merge_sizes,
    split_sizes,
)
from pir.errors import ShapeError
from pir.ir import Operation, Value, attributes
from pir.ir.core import Cotangent, Field
from pir.ir.definition import define, when_static
from pir.ir.dtypes import NUMBERS
from pir.ir.traits import MANY
from pir.ir.types import DYNAMIC, Shape, TensorType, Type


def _steps(given: Any, op: Operation) -> Shape:
    steps = attributes.integers(given, op)
    if not steps or min(steps) < 1:
        raise ShapeError(f"expected numbers that are at least 1, found {list(steps)}")
    return steps


def count_windows(sizes: Shape, window: Shape, stride: Shape, dilation: Shape) -> Shape:
    """How many windows fit along each of the axes that have these sizes."""
    if not len(sizes) == len(window) == len(stride) == len(dilation):
        raise ShapeError(
            f"expected a window, a stride and a dilation for each axis of {list(sizes)}, "
            f"found {list(window)}, {list(stride)} and {list(dilation)}"
        )
    spans = [(k - 1) * d + 1 for k, d in zip(window, dilation, strict=True)]
    if any(0 <= n < span for n, span in zip(sizes, spans, strict=True)):
        raise ShapeError(f"a window that spans {spans} does not fit in {list(sizes)}")
    triples = zip(sizes, spans, stride, strict=True)
    return tuple(n if n == DYNAMIC else (n - span) // step + 1 for n, span, step in triples)


def _windows_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    sizes = dims(op.operands[0])[-len(op.attributes["window"]) :]
    return [overlap_add(g, sizes, **op.attributes)]


_GEOMETRY = {"window": Field(_steps), "stride": Field(_steps), "dilation": Field(_steps)}


@index_map(
    "tensor.windows",
    attributes=_GEOMETRY,
    dimensions=lambda op: on_last_axes(op, len(op.attributes["window"])),
    vjp=_windows_vjp,
)
def WINDOWS(op: Operation) -> Sequence[Type]:
    """The windows that fit in the last axes: axes for the place within one, then for which one."""
    (x,), window = op.operands, op.attributes["window"]
    counts = count_windows(x.shape[-len(window) :], **op.attributes)
    return [TensorType(x.shape[: -len(window)] + window + counts, x.dtype)]


def windows(
    x: Value, window: Sequence[int], stride: Sequence[int], dilation: Sequence[int]
) -> Value:
    return apply("windows", x, window=tuple(window), stride=tuple(stride), dilation=tuple(dilation))


def _simpler_overlap(x: Value, *sizes: Value, shape: Shape, **geometry: Shape) -> Value | None:
    return overlap_add(x, merge_sizes(shape, sizes), **geometry) if sizes else None


@define(
    "tensor.overlap_add",
    operands=(1, MANY),
    attributes={"shape": Field(attributes.shape), **_GEOMETRY},
    dimensions=lambda op: on_last_axes(op, 2 * len(op.attributes["window"]), tensors=1),
    safe=when_static,
    vjp=lambda op, g: [windows(g, *(op.attributes[name] for name in _GEOMETRY))],
    linear=True,
    simplify=_simpler_overlap,
)
def OVERLAP_ADD(op: Operation) -> Sequence[Type]:
    """The adjoint of `windows`: each window added where it came from, in last axes of `shape`."""
    x, *sizes = op.operands
    check_dtype(x, NUMBERS)
    shape = given_shape(op, sizes)
    check_windows(x.shape, shape, *(op.attributes[name] for name in _GEOMETRY))
    return [TensorType(x.shape[: -2 * len(shape)] + shape, x.dtype)]


def check_windows(
    found: Shape, sizes: Shape, window: Shape, stride: Shape, dilation: Shape
) -> None:
    wanted = window + count_windows(sizes, window, stride, dilation)
    if not may_equal(found[-len(wanted) :], wanted):
        raise ShapeError(f"expected a shape that ends in {list(wanted)}, found {list(found)}")


def overlap_add(x: Value, sizes: Sequence[Size], **geometry: Shape) -> Value:
    shape, operands = split_sizes(sizes)
    return apply("overlap_add", x, *operands, shape=shape, **geometry)


def pad(x: Value, widths: Sequence[Sequence[Size]], fill: Any = 0) -> Value:
    """`x` with `fill` around it. `widths` has a pair (before, after) for each of its last axes."""
    numbers = [n for pair in widths for n in pair]
    if len(widths) > x.ndim or any(isinstance(n, int) and n < 0 for n in numbers):
        raise ShapeError(f"expected widths that are not negative for {x.type}, found {widths}")
    if all(isinstance(n, int) and n == 0 for n in numbers):
        return x
    sizes, inner = dims(x), []
    for axis, (before, after) in enumerate(widths, x.ndim - len(widths)):
        stop = before + sizes[axis]
        inner.append(slice(before, (-after or None) if isinstance(after, int) else stop))
        sizes[axis] = stop + after
    blank = broadcast_to(convert(x.builder, fill, x.dtype), sizes)
    return apply("index_set", blank, x, key=(..., *inner))
