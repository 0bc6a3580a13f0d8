"""Writes the loop of a fused kernel."""

from collections.abc import Collection, Mapping, Sequence

from executor.native.fusion.schedule import Kernel, is_view
from executor.native.fusion.tiling import plan
from executor.native.llvm.code import attributed_to
from executor.native.llvm.registers import Reg, constant
from executor.native.ops.reductions import REDUCERS, Accumulator
from executor.native.runtime.faults import require, spend
from executor.native.values.positions import Sweep, lanes_of, product, some
from executor.native.values.tensors import Buffer, Tensor, blank_for
from pir.errors import ShapeError
from pir.ir import Operation, Value


def sweep_of(kernel: Kernel, tensors: Mapping[Value, Tensor]) -> Sweep:
    """`tensors` has what the kernel reads, and the lazy result of each op but the reductions."""
    stretched = some(tensors[x].stretched for x in kernel.swept)
    return plan(kernel, tensors[kernel.swept[0]].shape, stretched)


def make_room(
    kernel: Kernel, tensors: Mapping[Value, Tensor], ending: Collection[Value]
) -> dict[Value, Buffer]:
    """A result may lie over an operand that ends here, if no view reads that out of order."""
    shape = tensors[kernel.swept[0]].shape
    spend(product(shape) * kernel.work)
    viewed = {x for op in kernel.fused if is_view(op) for x in op.operands}
    spare = {x: tensors[x] for x in kernel.reads if x in ending and x not in viewed}
    results = {op.result: _totals(op, shape) for op in kernel.reductions}
    for x in kernel.maps:
        like = next((spare.pop(y) for y in spare if y.type == x.type and x.tensor.is_static), None)
        results[x] = blank_for(x.tensor, shape, like if isinstance(like, Buffer) else None)
    return results


def _totals(op: Operation, shape: Sequence[Reg]) -> Buffer:
    axes = op.attributes["axis"]
    sizes = [size for axis, size in enumerate(shape) if axis not in axes]
    for axis in axes if op.attributes["keepdims"] else ():
        sizes.insert(axis, constant(1))
    with attributed_to(op):
        if REDUCERS[op.name].needs_elements:
            is_filled = product([shape[axis] for axis in axes]) > 0
            require(is_filled, ShapeError, "expected at least one element to reduce, found none")
        return blank_for(op.result.tensor, sizes)


def write_loop(
    kernel: Kernel, sweep: Sweep, tensors: Mapping[Value, Tensor], results: Mapping[Value, Buffer]
) -> None:
    """The kept axes are outermost, so that each total stays in a register until it is done."""
    axes, shape = kernel.axes, tensors[kernel.swept[0]].shape
    kept = [constant(1) if axis in axes else size for axis, size in enumerate(shape)]
    folds_rows = sweep.axis in axes
    folds_columns = folds_rows if sweep.short is None else sweep.short in axes
    terms = product([sweep.shape[axis] for axis in axes]).known

    for outer in sweep.over([axis for axis in range(len(shape)) if axis not in axes]):
        rows = lanes_of(outer)
        if sweep.axis is not None and folds_rows:
            rows = min(sweep.lanes, sweep.shape[sweep.axis].known or sweep.lanes)
        each = terms and terms // (rows if folds_rows else 1)
        totals = [
            Accumulator(REDUCERS[op.name], op.result.dtype, rows * sweep.width, each)
            for op in kernel.reductions
        ]
        for index in map(sweep.tile, sweep.over(axes, outer)):
            # All is read before anything is written, since a result may lie over an operand.
            elements = [tensors[x].at(index) for x in kernel.swept]
            for x, element in zip(kernel.maps, elements, strict=False):
                results[x].put(index, element)
            for total, element in zip(totals, elements[len(kernel.maps) :], strict=True):
                total.add(element, lanes_of(index))
        place = outer if folds_columns else sweep.tile(outer)
        for op, total in zip(kernel.reductions, totals, strict=True):
            target = Buffer(op.result.dtype, kept, results[op.result].data, None)
            target.put(place, total.result(sweep.width, folds_rows, folds_columns))
