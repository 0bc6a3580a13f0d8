"""Writes the loop of a fused kernel."""

from collections.abc import Collection, Mapping, Sequence

from executor.native.fusion.schedule import FusedLoop, is_view
from executor.native.llvm.code import attributed_to
from executor.native.llvm.registers import Reg
from executor.native.ops.reductions import REDUCERS, Accumulator, reduced_shape
from executor.native.runtime.faults import consume_fuel, require_shape
from executor.native.values.positions import Sweep, lanes_of, product
from executor.native.values.tensors import Buffer, Tensor, allocate_for
from pir.ir import Operation, Value


def allocate_results(
    kernel: FusedLoop,
    tensors: Mapping[Value, Tensor],
    ending: Collection[Value],
    given: Mapping[Value, Buffer],
) -> dict[Value, Buffer]:
    """Allocate the results that are not given. One may reuse an operand that no view reads."""
    shape = tensors[kernel.swept[0]].shape
    consume_fuel(product(shape) * kernel.work)
    viewed = {x for op in kernel.fused if is_view(op) for x in op.operands}
    reusable = {x: tensors[x] for x in kernel.reads if x in ending and x not in viewed}
    results = {op.result: _allocate_totals(op, shape) for op in kernel.reductions}
    results.update(given)
    for x in (x for x in kernel.maps if x not in given):
        alike = [y for y in reusable if y.type == x.type and x.tensor.is_static]
        like = reusable.pop(alike[0]) if alike else None
        results[x] = allocate_for(x.tensor, shape, like if isinstance(like, Buffer) else None)
    return results


def _allocate_totals(op: Operation, shape: Sequence[Reg]) -> Buffer:
    with attributed_to(op):
        if REDUCERS[op.name].needs_elements:
            is_filled = product([shape[axis] for axis in op.attributes["axis"]]) > 0
            require_shape(is_filled, "expected at least one element to reduce, found none")
        return allocate_for(op.result.tensor, reduced_shape(shape, **op.attributes))


def write_loop(
    kernel: FusedLoop,
    sweep: Sweep,
    tensors: Mapping[Value, Tensor],
    results: Mapping[Value, Buffer],
) -> None:
    """The kept axes are outermost, so that each total stays in a register until it is done."""
    axes, shape = kernel.axes, tensors[kernel.swept[0]].shape
    kept = reduced_shape(shape, axes, keepdims=True)
    reduces_rows = sweep.axis in axes
    reduces_columns = reduces_rows if sweep.short is None else sweep.short in axes
    terms = product([sweep.shape[axis] for axis in axes]).known

    for outer in sweep.over([axis for axis in range(len(shape)) if axis not in axes]):
        rows = lanes_of(outer)
        if sweep.axis is not None and reduces_rows:
            rows = min(sweep.lanes, sweep.shape[sweep.axis].known or sweep.lanes)
        each = terms and terms // (rows if reduces_rows else 1)
        totals = [
            Accumulator(REDUCERS[op.name], op.result.dtype, rows * sweep.width, each)
            for op in kernel.reductions
        ]
        for index in map(sweep.tile, sweep.over(axes, outer)):
            # All reads come before the writes, since a result may reuse an operand's memory.
            elements = [tensors[x].at(index) for x in kernel.swept]
            for x, element in zip(kernel.maps, elements, strict=False):
                results[x].put(index, element)
            for total, element in zip(totals, elements[len(kernel.maps) :], strict=True):
                total.add(element, lanes_of(index))
        place = outer if reduces_columns else sweep.tile(outer)
        for op, total in zip(kernel.reductions, totals, strict=True):
            target = Buffer(op.result.dtype, kept, results[op.result].data, None)
            target.put(place, total.result(sweep.width, reduces_rows, reduces_columns))
