"""Ops that measure, reshape, join and split."""

from itertools import accumulate, pairwise

from pir.dialects.tensor import layout, shapes
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import expand_dims, permute_dims
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, broadcast_to, dim, dims, full_like, product
from pir.errors import ProgramError, ShapeError
from pir.ir import Value
from pir.ir.attributes import normal_axes, normal_axis
from pir.ir.dtypes import INT32, INT64
from pir.ir.types import DYNAMIC, TensorType
from pir.paddle.ops.operands import Axes, Axis, Integers, MaybeTensor, Tensor, Vec
from pir.paddle.ops.rules import Ints, Site


def _is(size: Size, n: int) -> bool:
    return isinstance(size, int) and size == n


def _decoded(size: Size, code: int, meaning: Size) -> Size:
    """`meaning` if the size is `code`, and else the size. A measured size is never a code."""
    if isinstance(size, Value):
        return size if size.made_by(shapes.DIM) else where(size == code, meaning, size)
    return meaning if size == code else size


def subscript(x: Value, axis: int, entry: object) -> Value:
    """`x`, subscripted on one axis."""
    return x[layout.along(normal_axis(axis, x.ndim), entry)]


def shape64(x: Tensor) -> Value:
    if x.tensor.is_static:
        return x.builder.constant(x.shape, INT64)
    return layout.stack([x.builder.value(n) for n in dims(x)])


def shape(x: Tensor) -> Value:
    return astype(shape64(x), INT32)


def numel(x: Tensor) -> Value:
    return x.builder.value(product(dims(x)))


def reshape(x: Tensor, shape: Integers) -> Value:
    """A size of 0 copies the operand's, and one of -1 takes what is left."""
    old = dims(x)
    if 0 in x.shape and not any(_is(n, -1) for n in shape):
        return shapes.reshape(x, shape)
    copied = {i for i, n in enumerate(shape[: x.ndim]) if _is(n, 0)}
    new = {i: n for i, n in enumerate(shape) if i not in copied}
    if sum(_is(n, -1) for n in shape) > 1:
        raise ShapeError("expected at most one size of -1")
    new = {i: _decoded(n, 0, old[i]) if i < x.ndim else n for i, n in new.items()}
    total = product([n for i, n in enumerate(old) if i not in copied])
    given = product(list(new.values()))
    rest = total // (
        apply("maximum", abs(given), 1) if isinstance(given, Value) else abs(given) or 1
    )
    if any(_is(n, -1) for n in shape):
        new = {i: rest if _is(n, -1) else n for i, n in new.items()}
    else:
        new = {i: _decoded(n, -1, rest) for i, n in new.items()}
    return shapes.reshape(x, [old[i] if i in copied else new[i] for i in range(len(shape))])


def flatten(x: Tensor, *, start_axis: int = 1, stop_axis: int = 1) -> Value:
    sizes = dims(x) or [1]
    start, stop = (normal_axis(axis, len(sizes)) for axis in (start_axis, stop_axis))
    sizes[start : stop + 1] = [product(sizes[start : stop + 1])]
    return shapes.reshape(x, sizes)


def squeeze(x: Tensor, axis: Axes, *, site: Site) -> Value:
    """Axes that are not of size 1 stay. For a size of -1, the printed rank tells which it is."""
    named = sorted({normal_axis(a, x.ndim) for a in axis} if axis and x.ndim else range(x.ndim))
    ones, unknown = ([a for a in named if x.shape[a] == n] for n in (1, DYNAMIC))
    hint = site.hints[0]
    if isinstance(hint, TensorType) and len(hint.shape) == x.ndim - len(ones) - len(unknown):
        ones += unknown
    return layout.squeeze(x, *ones)


def unsqueeze(x: Tensor, axis: Axes) -> Value:
    for a in axis:
        x = expand_dims(x, a)
    return x


def transpose(x: Tensor, *, perm: Ints) -> Value:
    return permute_dims(x, perm)


def expand(x: Tensor, shape: Integers) -> Value:
    """A size of -1 keeps the operand's."""
    sizes = list(shape)
    for i, old in enumerate(dims(x), len(shape) - x.ndim):
        sizes[i] = _decoded(shape[i], -1, old)
    return broadcast_to(x, sizes)


def expand_as(x: Tensor, y: MaybeTensor, *, target_shape: Ints = ()) -> Value:
    return expand(x, list(target_shape)) if y is None else broadcast_to(x, dims(y))


def broadcast_tensors(x: Vec) -> list[Value]:
    together = sum((full_like(piece, 0, INT64) for piece in x[1:]), full_like(x[0], 0, INT64))
    return [broadcast_to(piece, dims(together)) for piece in x]


def tile(x: Tensor, repeat_times: Integers) -> Value:
    x = expand_dims(x, *range(len(repeat_times) - x.ndim))
    pairs = list(zip([1] * (x.ndim - len(repeat_times)) + repeat_times, dims(x), strict=True))
    spread = broadcast_to(expand_dims(x, *range(0, 2 * x.ndim, 2)), [n for p in pairs for n in p])
    return shapes.reshape(spread, [product(pair) for pair in pairs])


def repeat_interleave(x: Tensor, *, repeats: int, axis: int, output_size: int = -1) -> Value:
    if output_size > 0:
        fits = dim(x, axis) * repeats == output_size
        x = shapes.require(fits, x, f"the result's size is not output_size, {output_size}")
    return subscript(x, axis, shapes.arange(x.builder, dim(x, axis) * repeats) // repeats)


def meshgrid(x: Vec) -> list[Value]:
    lines = [expand_dims(line, 0) if line.ndim == 0 else line for line in x]
    sizes = [dim(line, 0) for line in lines]
    return [
        broadcast_to(expand_dims(line, *range(1, len(x) - i)), sizes)
        for i, line in enumerate(lines)
    ]


def flip(x: Tensor, *, axis: Ints) -> Value:
    flipped = normal_axes(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if a in flipped else None) for a in range(x.ndim))]


def roll(x: Tensor, shifts: Integers, *, axis: Ints = ()) -> Value:
    if not axis:
        return shapes.reshape(roll(shapes.ravel(x), shifts, axis=(0,)), dims(x))
    for shift, a in zip(shifts, axis, strict=True):
        x = apply("roll", x, shift, axis=a)
    return x


def _not_empty(x: list[Value]) -> list[Value]:
    if not x:
        raise ShapeError("expected at least one tensor to join")
    return x


def concat(x: Vec, axis: Axis) -> Value:
    """An empty tensor is left out, whatever its shape."""
    return layout.concat([piece for piece in x if 0 not in piece.shape] or _not_empty(x), axis)


def stack(x: Vec, *, axis: int = 0) -> Value:
    return layout.stack(_not_empty(x), axis)


def split(x: Tensor, sections: Integers, axis: Axis) -> list[Value]:
    """A section of -1 takes what is left."""
    total = dim(x, normal_axis(axis, x.ndim))
    rest = total - sum(sections) - 1  # the -1 is in the sum
    if isinstance(rest, int) and (rest < 0 if any(_is(n, -1) for n in sections) else rest != -1):
        raise ShapeError(f"expected sections that add up to {total}, found {sections}")
    sizes = [_decoded(n, -1, rest) for n in sections]
    return [subscript(x, axis, slice(a, b)) for a, b in pairwise(accumulate(sizes, initial=0))]


def split_with_num(x: Tensor, axis: Axis, *, num: int, site: Site) -> list[Value]:
    if num != _printed_count(site):
        raise ProgramError(f"expected a result that is a vec of {num}, found {site.hints[0]}")
    axis, sizes = normal_axis(axis, x.ndim), dims(x)
    sizes[axis : axis + 1] = num, sizes[axis] // num
    return [subscript(shapes.reshape(x, sizes), axis, i) for i in range(num)]


def unbind(x: Tensor, *, axis: int = 0, site: Site) -> list[Value]:
    return [subscript(x, axis, i) for i in range(_printed_count(site))]


def _printed_count(site: Site) -> int:
    return str(site.hints[0]).count("tensor<")


OTHER_RULES = {"unstack": unbind}
