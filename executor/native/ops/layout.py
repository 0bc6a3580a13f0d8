"""Native forms of the ops that move elements without reading them."""

from executor.native.llvm.registers import Reg, constant, joined, select, splat
from executor.native.ops.tables import FormTable, all_operands
from executor.native.runtime.faults import require_shape
from executor.native.values.positions import ORIGIN, Index, Position, same_shape
from executor.native.values.tensors import Buffer, Lazy, Tensor, allocate_for, elements
from pir.ir import Operation

FORMS = FormTable()


def with_position(index: Index, axis: int, position: Position) -> Index:
    return [*index[:axis], position, *index[axis + 1 :]]


@FORMS.lazy("tensor.expand_dims", "tensor.squeeze", "tensor.permute_dims")
def _rearrange_axes(op: Operation, x: Tensor) -> Tensor:
    """Each axis goes where the signature has its label. An axis with no label has size 1."""
    assert op.definition.dimensions is not None
    signature = op.definition.dimensions(op)
    (before,), (after,) = signature.operands, signature.results
    for axis in (axis for axis, label in enumerate(before) if label is None):
        message = f"expected axis {axis} to have size 1, found {{}}"
        require_shape(x.shape[axis] == 1, message, x.shape[axis])
    shape = [constant(1) if label is None else x.shape[before.index(label)] for label in after]
    targets = [None if label is None else after.index(label) for label in before]

    def element(index: Index) -> Reg:
        return x.at([ORIGIN if axis is None else index[axis] for axis in targets])

    def strided() -> Buffer | None:
        if (whole := x.strided) is None:
            return None
        strides = [constant(1) if a is None else whole.strides[before.index(a)] for a in after]
        return Buffer(x.dtype, shape, whole.data, whole.owner, strides)

    return Lazy(x.dtype, shape, element, [x.stretched], strided)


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
            return x.at(with_position(index, axis, position))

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
        fits = same_shape([*x.shape[:axis], shape[axis], *x.shape[axis + 1 :]], shape)
        message = f"expected shapes that differ only in axis {axis}, found {{}} and {{}}"
        require_shape(fits, message, first, x.shape)
    whole, start = allocate_for(op.result.tensor, shape), constant(0)
    for x in pieces:
        for index in elements(x):
            whole.put(with_position(index, axis, index[axis] + start), x.at(index))
        start += x.shape[axis]
    return whole
