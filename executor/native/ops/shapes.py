"""Native forms of constants, sizes and broadcasting."""

from collections.abc import Sequence

import numpy as np

from executor.native.llvm.registers import FALSE, Reg, constant, select, vector
from executor.native.llvm.symbols import elements_of
from executor.native.ops.tables import FormTable, all_operands
from executor.native.runtime import heap
from executor.native.runtime.faults import require_shape
from executor.native.values import half
from executor.native.values.held import Held, from_parts, kinds
from executor.native.values.positions import ORIGIN, Index, Position, every, product
from executor.native.values.tensors import (
    Buffer,
    Lazy,
    Scalar,
    Tensor,
    check_size,
    is_small,
    stored,
)
from pir.dialects.tensor.shapes import merge_sizes
from pir.ir import Operation

FORMS = FormTable()


@FORMS.eager("tensor.constant")
def _constant(op: Operation) -> Held:
    array, type = op.attributes["value"].array, op.result.tensor
    if type.size == 1:
        reg = constant(array.item(), half.in_registers(type.dtype))
        return Scalar(reg, type.dtype, array.ndim)
    if is_small(type):
        parts = [vector(array.ravel().view(raw).tolist(), raw) for raw, _ in kinds(type)]
        return from_parts(parts, [type])[0]
    data = elements_of(np.require(array, requirements=["C", "A"]))
    return Buffer(type.dtype, [constant(n) for n in type.shape], data, heap.CONTEXT).shared()


@FORMS.eager("tensor.stop_gradient")
def _stop_gradient(op: Operation, x: Tensor) -> Tensor:
    return x.shared()


@FORMS.eager("tensor.dim", fuses=all_operands)
def _dim(op: Operation, x: Tensor) -> Tensor:
    return Scalar(x.shape[op.attributes["axis"]])


@FORMS.eager("tensor.size", fuses=all_operands)
def _size(op: Operation, x: Tensor) -> Tensor:
    return Scalar(x.size)


def given_shape(op: Operation, operands: Sequence[Tensor]) -> list[Reg]:
    sizes = [x.item for x in operands]
    for size in sizes:
        require_shape(size >= 0, "expected a size that is not negative, found {}", size)
    shape = merge_sizes(op.attributes["shape"], sizes)
    shape = [size if isinstance(size, Reg) else constant(size) for size in shape]
    check_size(shape)
    return shape


@FORMS.lazy("tensor.arange")
def _arange(op: Operation, *sizes: Tensor) -> Tensor:
    return Lazy(op.result.dtype, given_shape(op, sizes), lambda index: index[0].each)


@FORMS.lazy("tensor.eye")
def _eye(op: Operation, *sizes: Tensor) -> Tensor:
    dtype = op.result.dtype
    element = lambda index: (index[0].each == index[1].each).to(half.in_registers(dtype))  # noqa: E731
    return Lazy(dtype, given_shape(op, sizes), element)


def broadcast(x: Tensor, shape: Sequence[Reg]) -> Tensor:
    """Broadcast `x` to a shape that has already been checked."""
    if isinstance(x, Lazy) and [n.text for n in x.shape] == [n.text for n in shape]:
        return x
    sizes = shape[len(shape) - len(x.shape) :]
    stretched = [
        FALSE if m.known is not None else m != n for m, n in zip(x.shape, sizes, strict=True)
    ]

    def inward(position: Position, size: Reg, is_stretched: Reg) -> Position:
        if size.known == 1:
            return ORIGIN
        return position if position.offsets else Position(select(is_stretched, 0, position.start))

    def element(index: Index) -> Reg:
        return x.at(list(map(inward, index[len(index) - len(sizes) :], x.shape, stretched)))

    return Lazy(x.dtype, shape, element, [x.stretched, *stretched])


def broadcast_together(operands: Sequence[Tensor]) -> list[Tensor]:
    rank = max([len(x.shape) for x in operands], default=0)
    shape, fits = [constant(1)] * rank, []
    for x in operands:
        for axis, size in enumerate(x.shape, rank - len(x.shape)):
            old = shape[axis]
            fits.append((size == 1) | (old == 1) | (size == old))
            is_fixed = size.known not in (None, 1) or size.text == old.text
            shape[axis] = size if is_fixed else old if size.known else select(old == 1, size, old)
    if not (is_valid := every(fits)).known:
        message = "expected shapes that broadcast, found " + " and ".join(["{}"] * len(operands))
        require_shape(is_valid, message, *(x.shape for x in operands))
    if rank > 1 and len(operands) > 1:
        check_size(shape)
    return [broadcast(x, shape) for x in operands]


@FORMS.lazy("tensor.broadcast_to")
def _broadcast_to(op: Operation, x: Tensor, *sizes: Tensor) -> Tensor:
    shape = given_shape(op, sizes)
    pairs = zip(reversed(x.shape), reversed(shape), strict=False)
    fits = every((m == 1) | (m == n) for m, n in pairs)
    require_shape(fits, "cannot broadcast shape {} to {}", x.shape, shape)
    return broadcast(x, shape)


def reshaped(x: Tensor, shape: Sequence[Reg]) -> Tensor:
    same = x.shared() if isinstance(x, Buffer) else stored(x)
    return Buffer(x.dtype, shape, same.data, same.owner)


@FORMS.eager("tensor.reshape")
def _reshape(op: Operation, x: Tensor, *sizes: Tensor) -> Tensor:
    shape = given_shape(op, sizes)
    require_shape(x.size == product(shape), "cannot reshape {} elements to {}", x.size, shape)
    return reshaped(x, shape)
