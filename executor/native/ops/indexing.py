"""Native forms of reads and updates by subscript. Every index is checked before any is used."""

from collections.abc import Sequence
from functools import partial

from attrs import evolve

from executor.native.llvm.code import is_in_loop, once
from executor.native.llvm.flow import branch, rarely, when
from executor.native.llvm.memory import variable
from executor.native.llvm.registers import FALSE, Reg, alike, any_lane, clamp, constant, select
from executor.native.ops.arithmetic import add, narrowed
from executor.native.ops.shapes import broadcast_together
from executor.native.ops.tables import FormTable
from executor.native.runtime.faults import require, require_shape
from executor.native.values.bounds import ranges
from executor.native.values.positions import (
    ORIGIN,
    Index,
    Position,
    ThreadRange,
    product,
    same_shape,
)
from executor.native.values.tensors import Buffer, Lazy, Tensor, check_size, elements, stored
from pir.dialects.tensor import subscripts
from pir.errors import IndexingError
from pir.ir import Operation
from pir.ir.dtypes import UINT64

FORMS = FormTable()


def _from_start(index: Reg, size: Reg) -> Reg:
    return select(index < 0, index + size, index)


def checked_position(index: Reg, size: Reg, place: str) -> Reg:
    """Check an index, and count it from the start. `place` goes before the size in the message."""

    def wrapped() -> list[Reg]:
        position = _from_start(index, size)
        message = f"index {{}} is out of bounds for {place} {{}}"
        require((position >= 0) & (position < size), IndexingError, message, index, size)
        return [position]

    def plain_or_wrapped() -> Reg:
        is_unusual = rarely(index.to(UINT64) >= size.to(UINT64))
        return branch(is_unusual, wrapped, lambda: [index])[0]

    if (index < 0).known is not None or not is_in_loop():
        return wrapped()[0]
    return once((checked_position, index.text, size.text), plain_or_wrapped)


def _window(window: slice, size: Reg, length: int | None) -> tuple[Reg, Reg, Reg]:
    """The start, step and length of a slice, as Python finds them. `length` is given if known."""
    start, stop, step = (
        x.item if isinstance(x, Tensor) else x if x is None else constant(x)
        for x in (window.start, window.stop, 1 if window.step is None else window.step)
    )
    assert step is not None
    if start is None and stop is None and step.known == 1:
        return constant(0), step, size
    if length is not None:
        return constant(0) if start is None else start, step, constant(length)
    require_shape(step != 0, "a slice's step cannot be zero")
    step = clamp(step, -(2**62), 2**62)
    is_back = step < 0
    least = select(is_back, -1, 0)
    most = size + least
    first = select(is_back, most, least) if start is None else _from_start(start, size)
    last = select(is_back, least, most) if stop is None else _from_start(stop, size)
    first, last = clamp(first, least, most), clamp(last, least, most)
    distance = select(is_back, first - last, last - first)
    return first, step, select(distance > 0, (distance + abs(step) - 1) // abs(step), 0)


class _Addressing:
    """What a subscript selects of a tensor: a shape, and where each of its elements lies."""

    def __init__(self, op: Operation, shape: Sequence[Reg], operands: Sequence[Tensor]) -> None:
        key = subscripts.key_of(op.attributes["at"], operands)
        windows, points, position = subscripts.select(key, len(shape))
        self._sizes = shape
        self._windows = [
            w and (w[0], *_window(w[1], shape[w[0]], length))
            for w, length in zip(windows, ranges().lengths(op), strict=True)
        ]
        self._points: dict[int, Position] = {}
        arrays = {axis: x for axis, x in points if isinstance(x, Tensor) and x.shape}
        for axis, x in points:
            if axis not in arrays:
                (index,) = alike(x.item if isinstance(x, Tensor) else x)
                self._points[axis] = Position(self._check(index, axis))
        self._arrays = dict(zip(arrays, broadcast_together([*arrays.values()]), strict=True))
        common = next((x.shape for x in self._arrays.values()), [])
        for axis, x in arrays.items():
            with when(product(common) > 0):
                self._check_all(x, axis)
        self.array_axes = range(position, position + len(common))
        self.shape = [w[3] if w else constant(1) for w in self._windows]
        self.shape[position:position] = common
        self.stretched = [x.stretched for x in self._arrays.values()]
        if arrays:
            check_size(self.shape)

    def _check(self, index: Reg, axis: int) -> Reg:
        return checked_position(index, self._sizes[axis], f"axis {axis} with size")

    def _check_all(self, indices: Tensor, axis: int) -> None:
        """Vectors find whether any is bad, and only then is the first looked for."""
        sweep, size = elements(indices), self._sizes[axis]
        is_bad = variable(FALSE)
        for where in sweep:
            found = indices.at(where)
            is_bad.set(is_bad.get() | any_lane((found + size).to(UINT64) >= (2 * size).to(UINT64)))
        with when(rarely(is_bad.get())):
            for where in evolve(sweep, lanes=1):
                self._check(indices.at(where), axis)

    def strided(self, x: Tensor) -> Buffer | None:
        if self._arrays or (whole := x.strided) is None:
            return None
        start = whole.address(self.source([ORIGIN] * len(self.shape)))
        strides = [whole.strides[w[0]] * w[2] if w else constant(1) for w in self._windows]
        return Buffer(x.dtype, self.shape, start, whole.owner, strides)

    def source(self, index: Index) -> Index:
        places, axes = dict(self._points), self.array_axes
        for axis, x in self._arrays.items():
            found = x.at(index[axes.start : axes.stop])
            places[axis] = Position(_from_start(found, self._sizes[axis]))
        others = [*index[: axes.start], *index[axes.stop :]]
        for window, position in zip(self._windows, others, strict=True):
            if window:
                axis, start, step, _ = window
                places[axis] = position * step + start
        return [places[axis] for axis in range(len(self._sizes))]


@FORMS.lazy("tensor.index")
def _index(op: Operation, x: Tensor, *indices: Tensor) -> Tensor:
    at = _Addressing(op, x.shape, indices)
    stretched = [x.stretched, *at.stretched]
    return Lazy(x.dtype, at.shape, lambda i: x.at(at.source(i)), stretched, partial(at.strided, x))


@FORMS.eager("tensor.index_set", "tensor.index_add", fuses=lambda op: op.operands[1:2])
def update(
    op: Operation, x: Tensor, new: Tensor, *indices: Tensor, share: ThreadRange | None = None
) -> Tensor:
    at = _Addressing(op, x.shape, indices)
    message = "expected new elements of shape {}, found {}"
    require_shape(same_shape(at.shape, new.shape), message, at.shape, new.shape)
    target = x.unshared() if isinstance(x, Buffer) else stored(x)
    sweep = evolve(elements(new), share=share)
    # Index arrays may repeat a position, so those writes go one at a time, in order.
    if sweep.axis in at.array_axes or any(s.known != 0 for s in at.stretched):
        sweep = evolve(sweep, lanes=1)
    for index in sweep:
        place, element = at.source(index), new.at(index)
        if op.name == "tensor.index_add":
            element = narrowed(add(target.at(place), element), x.dtype)
        target.put(place, element)
    return target
