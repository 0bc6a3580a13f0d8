"""Native forms of the ops that move elements without reading them."""

from collections.abc import Callable, Sequence

from executor.native.llvm.registers import Reg, constant, joined, select, splat
from executor.native.ops.tables import FormTable, all_operands
from executor.native.runtime.faults import require, shape_fields
from executor.native.values.positions import ORIGIN, Index, Position, same_shape
from executor.native.values.tensors import Buffer, Lazy, Tensor, blank_for, elements
from pir.errors import ShapeError
from pir.ir import Operation

FORMS = FormTable()


def view(x: Tensor, shape: Sequence[Reg], inward: Callable[[Index], Index]) -> Tensor:
    return Lazy(x.dtype, shape, lambda index: x.at(inward(index)), [x.stretched])


def _replaced(index: Index, axis: int, position: Position) -> Index:
    return [*index[:axis], position, *index[axis + 1 :]]


@FORMS.lazy("tensor.expand_dims")
def _expand_dims(op: Operation, x: Tensor) -> Tensor:
    axes, shape = op.attributes["axis"], list(x.shape)
    for axis in axes:
        shape.insert(axis, constant(1))
    return view(x, shape, lambda index: [p for axis, p in enumerate(index) if axis not in axes])


@FORMS.lazy("tensor.squeeze")
def _squeeze(op: Operation, x: Tensor) -> Tensor:
    axes = op.attributes["axis"]
    for axis in axes:
        message = f"expected axis {axis} to have size 1, found {{}}"
        require(x.shape[axis] == 1, ShapeError, message, x.shape[axis])

    def inward(index: Index) -> Index:
        rest = iter(index)
        return [ORIGIN if axis in axes else next(rest) for axis in range(len(x.shape))]

    return view(x, [size for axis, size in enumerate(x.shape) if axis not in axes], inward)


@FORMS.lazy("tensor.permute_dims")
def _permute_dims(op: Operation, x: Tensor) -> Tensor:
    axes = op.attributes["axes"]
    shape = [x.shape[axis] for axis in axes]
    if isinstance(x, Buffer):  # which a product can hand to BLAS as it lies
        return Buffer(x.dtype, shape, x.data, x.owner, [x.strides[axis] for axis in axes])
    return view(x, shape, lambda index: [index[axes.index(a)] for a in range(len(axes))])


@FORMS.lazy("tensor.roll")
def _roll(op: Operation, x: Tensor, by: Tensor) -> Tensor:
    axis, shift = op.attributes["axis"], by.item
    n = x.shape[axis]
    if shift.known is not None and n.known:
        ahead = constant(-shift.known % n.known)
    else:
        left = shift % select(n == 0, 1, n)
        ahead = select(left > 0, n, 0) - left

    def element(index: Index) -> Reg:
        def read(position: Position) -> Reg:
            return x.at(_replaced(index, axis, position))

        moved = index[axis] + ahead
        if (moved.start + max(moved.offsets, default=0) < n).known:
            return read(moved)
        if (moved.start + min(moved.offsets, default=0) >= n).known:
            return read(moved + -n)
        before = (n - moved.start).known
        if moved.is_run and before and sum(p.lanes > 1 for p in index) == 1:
            end = Position.run(moved.start, before)
            start = Position.run(constant(0), moved.lanes - before)
            return joined(splat(read(end), end.lanes), splat(read(start), start.lanes))
        return read(Position(select(moved.each >= n, moved.each - n, moved.each)))

    return Lazy(x.dtype, x.shape, element, [x.stretched])


@FORMS.eager("tensor.concat", fuses=all_operands)
def _concat(op: Operation, *pieces: Tensor) -> Tensor:
    axis, first = op.attributes["axis"], pieces[0].shape
    shape = [*first[:axis], sum((x.shape[axis] for x in pieces), constant(0)), *first[axis + 1 :]]
    for x in pieces[1:]:
        require(
            same_shape([*x.shape[:axis], shape[axis], *x.shape[axis + 1 :]], shape),
            ShapeError,
            f"expected shapes that differ only in axis {axis}, "
            f"found {shape_fields(first)} and {shape_fields(first)}",
            *first,
            *x.shape,
        )
    whole, start = blank_for(op.result.tensor, shape), constant(0)
    for x in pieces:
        for index in elements(x):
            whole.put(_replaced(index, axis, index[axis] + start), x.at(index))
        start += x.shape[axis]
    return whole
