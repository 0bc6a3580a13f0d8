"""Functions that rearrange one array."""

from collections.abc import Sequence
from typing import Any

from pir.dialects.tensor import layout, promotion, shapes, windows
from pir.dialects.tensor.constants import constant_of
from pir.errors import InputError, ShapeError, TypeMismatchError
from pir.ir.dtypes import INT64
from pir.ir.types import DYNAMIC
from pir.numpy._arguments import (
    axes_argument,
    axis_argument,
    common_shape,
    integer,
    is_sequence,
    items,
    of_rank,
    option,
    require,
    shape_argument,
    size_argument,
)
from pir.numpy._creation import asarray, astype, full, iota
from pir.numpy._indexing import flat_or_along, take
from pir.tracing.tracer import Tracer, apply, lift, on_values, operand_of, size_of, value_of, wrap

__all__ = [
    "atleast_1d", "atleast_2d", "broadcast_arrays", "broadcast_to", "expand_dims", "flip", "fliplr",
    "flipud", "matrix_transpose", "moveaxis", "pad", "permute_dims", "ravel", "repeat", "reshape",
    "roll", "rot90", "size", "squeeze", "swapaxes", "tile", "transpose",
]  # fmt: skip


def size(x: Any, /, axis: int | None = None) -> Any:
    """The number of elements as an int64 array; `x.size` is a plain int wherever it can be."""
    x = lift(x)
    return apply("size", x) if axis is None else asarray(x.shape[axis_argument(axis, x.ndim)])


def reshape(x: Any, /, shape: Any, order: str = "C", *, copy: Any = None) -> Any:
    if copy is False and isinstance(x, Tracer) and x.is_array:
        return x.reshape(shape, order=order, copy=False)
    if option(order, "order", ["C", "F"]) == "F":
        return transpose(reshape(transpose(x), items(shape)[::-1]))
    value, sizes = value_of(x), shape_argument(shape)
    unknown = [i for i, size in enumerate(sizes) if isinstance(size, int) and size == -1]
    if unknown:
        total = shapes.product(shapes.dims(value))
        rest = shapes.product(sizes[: unknown[0]] + sizes[unknown[0] + 1 :])
        if unknown[1:] or (isinstance(rest, int) and rest == 0):
            raise ShapeError(f"cannot infer the -1 in the shape {shape}")
        sizes[unknown[0]] = total // rest
    return wrap(shapes.reshape(value, sizes))


def ravel(x: Any, /, order: str = "C") -> Any:
    return reshape(x, -1, order)


def broadcast_to(x: Any, /, shape: Any) -> Tracer:
    return wrap(shapes.broadcast_to(value_of(x), shape_argument(shape)))


def broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    shape = common_shape(*(lift(x).shape for x in arrays))
    return tuple(broadcast_to(x, shape) for x in arrays)


def expand_dims(x: Any, /, axis: int | Sequence[int] = 0) -> Tracer:
    return wrap(layout.expand_dims(value_of(x), *items(axis)))


def squeeze(x: Any, /, axis: int | Sequence[int] | None = None) -> Tracer:
    value = value_of(x)
    if axis is None and DYNAMIC in value.shape:
        raise ShapeError(f"expected `axis`, since the sizes of a {value.type} vary")
    ones = [i for i, size in enumerate(value.shape) if size == 1]
    return wrap(layout.squeeze(value, *items(ones if axis is None else axis)))


def _at_least(rank: int, arrays: Sequence[Any]) -> Any:
    raised = [expand_dims(x, range(rank - lift(x).ndim)) for x in arrays]
    return raised[0] if len(raised) == 1 else tuple(raised)


def atleast_1d(*arrays: Any) -> Any:
    return _at_least(1, arrays)


def atleast_2d(*arrays: Any) -> Any:
    return _at_least(2, arrays)


def permute_dims(x: Any, /, axes: Sequence[int] | None = None) -> Tracer:
    value = value_of(x)
    return wrap(
        layout.permute_dims(value, range(value.ndim)[::-1] if axes is None else items(axes))
    )


transpose = permute_dims


def matrix_transpose(x: Any, /) -> Tracer:
    return on_values(layout.matrix_transpose, x)


def moveaxis(x: Any, source: Any, destination: Any) -> Any:
    x = lift(x)
    sources, targets = axes_argument(source, x.ndim), axes_argument(destination, x.ndim)
    if len(sources) != len(targets):
        raise ShapeError(
            f"expected as many destinations as sources, found {source} and {destination}"
        )
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for target, axis in sorted(zip(targets, sources, strict=True)):
        order.insert(target, axis)
    return permute_dims(x, order)


def swapaxes(x: Any, axis1: int, axis2: int) -> Any:
    x = lift(x)
    a, b = axis_argument(axis1, x.ndim), axis_argument(axis2, x.ndim)
    return permute_dims(x, [{a: b, b: a}.get(axis, axis) for axis in range(x.ndim)])


def flip(x: Any, /, axis: int | Sequence[int] | None = None) -> Any:
    x = lift(x)
    axes = axes_argument(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if a in axes else None) for a in range(x.ndim))]


def flipud(x: Any, /) -> Any:
    return flip(x, 0)


def fliplr(x: Any, /) -> Any:
    return flip(x, 1)


def rot90(x: Any, /, k: int = 1, axes: Sequence[int] = (0, 1)) -> Any:
    x = asarray(x)
    first, second = axes_argument(axes, x.ndim)
    for _ in range(integer(k, "the number of turns") % 4):
        x = swapaxes(flip(x, second), first, second)
    return x


def roll(x: Any, /, shift: Any, axis: int | Sequence[int] | None = None) -> Any:
    x = lift(x)
    if axis is None:
        return reshape(roll(ravel(x), shift, 0), x.shape)
    value, shifts, axes = x.value, items(shift), items(axis)
    (n,) = shapes.broadcast_shapes((len(shifts),), (len(axes),))
    for i in range(n):
        by = promotion.convert(value.builder, size_argument(shifts[i % len(shifts)]), INT64)
        value = shapes.apply("roll", value, by, axis=axes[i % len(axes)])
    return wrap(value)


def _stretch(x: Tracer, axis: int, times: Any, is_inner: bool) -> Any:
    """Repeat along an axis: each element if `is_inner`, and else the whole axis."""
    before, n, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    pair = (n, times) if is_inner else (times, n)
    copies = broadcast_to(expand_dims(x, axis + is_inner), (*before, *pair, *after))
    return reshape(copies, (*before, n * times, *after))


def repeat(x: Any, repeats: Any, /, axis: int | None = None) -> Any:
    x, axis = flat_or_along(x, axis)
    if not is_sequence(repeats):
        return _stretch(x, axis, size_of(size_argument(repeats)), is_inner=True)
    counts = of_rank(repeats, 1)
    if counts.dtype.kind == "f" and counts.value.shape != (0,):
        raise TypeMismatchError(f"expected whole numbers of repeats, found {counts.dtype}")
    counts = broadcast_to(astype(counts, INT64), x.shape[axis])
    known = constant_of(counts.value)
    if known is not None and known.min(initial=0) >= 0:
        total = int(known.sum())
    else:
        total = require((counts >= 0).all(), counts.sum(), "expected repeats that are not negative")
    ends = apply("cumulative_sum", counts)
    return take(x, apply("searchsorted", ends, iota(total), side="right"), axis)


def tile(x: Any, repetitions: Any, /) -> Any:
    counts = [size_of(n) for n in shape_argument(repetitions)]
    x = _at_least(len(counts), [x])
    for axis, times in enumerate(counts, x.ndim - len(counts)):
        x = _stretch(x, axis, times, is_inner=False)
    return x


def pairs(given: Any, rank: int) -> list[Any]:
    """(before, after) for each axis, from any of the short forms that `numpy.pad` takes."""
    rows = items(given)
    rows = [items(row) for row in rows] if rows and is_sequence(rows[0]) else [rows]
    if len(rows) not in (1, rank) or any(len(row) not in (1, 2) for row in rows):
        raise ShapeError(f"expected a pair (before, after) for each of {rank} axes, found {given}")
    return [(row[0], row[-1]) for row in (rows * rank)[:rank]]


def _mirrored(i: Tracer, period: Any, is_edge_twice: bool) -> Any:
    i = i % apply("maximum", period, 1)
    return apply("minimum", i, period - i - int(is_edge_twice))


_PAD_SOURCES = {
    "edge": lambda i, n: i.clip(0, n - 1),
    "wrap": lambda i, n: i % n,
    "reflect": lambda i, n: _mirrored(i, 2 * n - 2, is_edge_twice=False),
    "symmetric": lambda i, n: _mirrored(i, 2 * n, is_edge_twice=True),
}
"""For each padding mode, the source position of position i, on an axis of size n."""


def _width(given: Any) -> Any:
    n = size_of(size_argument(given))
    return require(n >= 0, n, "expected widths that are not negative")


def pad(x: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    x = asarray(x)
    is_filled = is_sequence(constant_values) or isinstance(constant_values, Tracer)
    if option(mode, "mode", ["constant", *_PAD_SOURCES]) != "constant" and (
        is_filled or constant_values != 0
    ):
        raise InputError(f"expected no constant_values with the mode {mode!r}")
    widths = [(_width(before), _width(after)) for before, after in pairs(pad_width, x.ndim)]
    if mode == "constant" and not is_sequence(constant_values):
        sizes = [shape_argument(pair) for pair in widths]
        return wrap(windows.pad(x.value, sizes, operand_of(constant_values)))
    for axis, fills in enumerate(pairs(constant_values, x.ndim)):
        before, after = widths[axis]
        n = x.shape[axis]
        if mode == "constant":
            ends = (
                full((*x.shape[:axis], width, *x.shape[axis + 1 :]), fill, x.dtype).value
                for width, fill in zip((before, after), fills, strict=True)
            )
            x = wrap(layout.concat([next(ends), x.value, next(ends)], axis))
        elif not (type(before) is type(after) is int and before == after == 0):
            x = take(x, _PAD_SOURCES[mode](iota(before + n + after) - before, n), axis)
    return x
