"""Native forms of the ops that walk along one axis: scans, argmax and argmin."""

import operator
from collections.abc import Callable, Iterator

from executor.native.llvm.flow import counting, rarely, when
from executor.native.llvm.memory import variable
from executor.native.llvm.registers import Reg, any_lane, constant, select, splat
from executor.native.ops.arithmetic import is_nan, narrowed
from executor.native.ops.layout import with_position
from executor.native.ops.reductions import SCANS, reduced_shape
from executor.native.ops.tables import FormTable, all_operands
from executor.native.runtime.faults import consume_fuel, require_shape
from executor.native.values import half
from executor.native.values.positions import Index, Position, Sweep, lanes_of, last_long_axis
from executor.native.values.tensors import Buffer, Tensor, allocate_for, lanes_for
from pir.ir import Operation
from pir.ir.dtypes import INT64

FORMS = FormTable()


def lines(x: Tensor, axis: int, vectors: bool = True) -> Iterator[Index]:
    """Loop over the starts of the lines along an axis, a vector at a time if they are adjacent."""
    consume_fuel(x.size)
    last = last_long_axis(x.shape)
    lanes = 2 * lanes_for(x.dtype) if vectors and last != axis else 1
    others = [a for a in range(len(x.shape)) if a != axis]
    return Sweep(x.shape, last, lanes, x.stretched).over(others)


@FORMS.eager(*SCANS, fuses=all_operands)
def _scan(op: Operation, x: Tensor) -> Tensor:
    axis, result = op.attributes["axis"], allocate_for(op.result.tensor, x.shape)
    reducer, dtype = SCANS[op.name], half.in_registers(x.dtype)
    for line in lines(x, axis):
        total = variable(constant(reducer.identity(dtype), dtype, lanes_of(line)))
        for i in counting(0, x.shape[axis]):
            index = with_position(line, axis, Position(i))
            total.set(narrowed(reducer.combine(total.get(), x.at(index)), x.dtype))
            result.put(index, total.get())
    return result


@FORMS.eager("tensor.argmax", "tensor.argmin", fuses=all_operands)
def _position(op: Operation, x: Tensor) -> Tensor:
    (axis,) = op.attributes["axis"]
    beats: Callable[[Reg, Reg], Reg] = operator.gt if op.name.endswith("max") else operator.lt

    def is_better(new: Reg, old: Reg) -> Reg:
        return beats(new, old) | (is_nan(new) & ~is_nan(old))

    require_shape(x.shape[axis] > 0, "expected at least one element to search, found none")
    result = allocate_for(op.result.tensor, reduced_shape(x.shape, **op.attributes))
    kept = Buffer(INT64, reduced_shape(x.shape, [axis], keepdims=True), result.data, None)
    for line in lines(x, axis):
        lanes = lanes_of(line)
        best, found = variable(splat(x.at(line), lanes)), variable(constant(0, INT64, lanes))
        # A better element is rare, so a whole vector is tested before its single elements.
        ahead = 2 * lanes_for(x.dtype) if axis == last_long_axis(x.shape) else 1
        for block in Sweep(x.shape, axis, ahead, x.stretched).over([axis], line):
            with when(rarely(any_lane(is_better(x.at(block), best.get())))):
                for i in counting(block[axis].start, block[axis].start + block[axis].lanes):
                    new, old = x.at(with_position(line, axis, Position(i))), best.get()
                    best.set(select(is_better(new, old), new, old))
                    found.set(select(is_better(new, old), i, found.get()))
        kept.put(line, found.get())
    return result
