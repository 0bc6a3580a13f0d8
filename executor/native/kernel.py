"""Writes the loop of a fused kernel."""

import math
from collections.abc import Collection, Mapping, Sequence

from executor.native.llvm.code import blaming
from executor.native.llvm.registers import Reg, constant
from executor.native.ops.reductions import REDUCERS, Accumulator
from executor.native.schedule import Kernel, is_reduction, is_view
from executor.native.storage.faults import require, spend
from executor.native.storage.positions import (
    ORIGIN,
    Index,
    Sweep,
    lanes_of,
    last_long_axis,
    product,
    some,
)
from executor.native.storage.tensors import SMALL, Buffer, Tensor, blank_for, lanes_for
from pir.dialects.tensor import indexing
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.layout import EXPAND_DIMS, ROLL, SQUEEZE
from pir.dialects.tensor.shapes import BROADCAST_TO
from pir.dialects.tensor.subscripts import select
from pir.errors import ShapeError
from pir.ir import Operation, Value
from pir.ir.definition import Family

_MOST_COPIES = 200
"""How many ops' worth of code unrolling may write."""


def write_kernel(
    kernel: Kernel, tensors: Mapping[Value, Tensor], ending: Collection[Value]
) -> dict[Value, Buffer]:
    """`tensors` has what the kernel reads, and the lazy result of each op but the reductions."""
    reductions = [op for op in kernel.fused if is_reduction(op)]
    maps = [x for x in kernel.writes if x in tensors]
    swept = [*maps, *(op.operands[0] for op in reductions)]
    shape = tensors[swept[0]].shape
    axes = reductions[0].attributes["axis"] if reductions else ()
    sweep = _plan(kernel, swept, tensors, axes)
    spend(product(shape) * len(kernel.fused))

    spare = _spare_buffers(kernel, ending, swept[0].shape)
    results = {}
    for x in maps:
        like = next((y for y in spare if y.type == x.type), None)
        offered = None if like is None else tensors[like]
        spare = [y for y in spare if y is not like]
        results[x] = blank_for(x.tensor, shape, offered if isinstance(offered, Buffer) else None)
    kept = [constant(1) if axis in axes else size for axis, size in enumerate(shape)]
    totals = [_totals(op, shape, results) for op in reductions]

    terms = product([sweep.shape[axis] for axis in axes]).known
    across_lanes = sweep.axis in axes
    for outer in sweep.over([axis for axis in range(len(shape)) if axis not in axes]):
        lanes = lanes_of(outer)
        if sweep.axis is not None and across_lanes:
            lanes = min(sweep.lanes, sweep.shape[sweep.axis].known or sweep.lanes)
        each = terms and terms // (lanes if across_lanes else 1)
        sums = [Accumulator(REDUCERS[op.name], op.result.dtype, lanes, each) for op in reductions]
        for index in sweep.over(axes, outer):
            # All is read before anything is written, since a result may lie over an operand.
            elements = [tensors[x].at(index) for x in swept]
            for x, element in zip(maps, elements, strict=False):
                results[x].put(index, element)
            for total, element in zip(sums, elements[len(maps) :], strict=True):
                total.add(element, lanes_of(index))
        for buffer, total in zip(totals, sums, strict=True):
            view = Buffer(buffer.dtype, kept, buffer.data, None)
            view.put(_without(outer, axes), total.result(across_lanes))
    return results


def _without(index: Index, axes: Sequence[int]) -> Index:
    return [ORIGIN if axis in axes else position for axis, position in enumerate(index)]


def _totals(op: Operation, shape: Sequence[Reg], results: dict[Value, Buffer]) -> Buffer:
    axes = op.attributes["axis"]
    sizes = [size for axis, size in enumerate(shape) if axis not in axes]
    for axis in axes if op.attributes["keepdims"] else ():
        sizes.insert(axis, constant(1))
    with blaming(op):
        if REDUCERS[op.name].needs_elements:
            is_filled = product([shape[axis] for axis in axes]) > 0
            require(is_filled, ShapeError, "expected at least one element to reduce, found none")
        results[op.result] = blank_for(op.result.tensor, sizes)
    return results[op.result]


def _spare_buffers(kernel: Kernel, ending: Collection[Value], shape: Sequence[int]) -> list[Value]:
    """The operands that end here, and whose elements are read only where results are written."""
    viewed = {x for op in kernel.fused if is_view(op) for x in op.operands}
    reads = dict.fromkeys(kernel.reads)
    return [x for x in reads if x in ending and x not in viewed and x.tensor.is_static]


def _plan(
    kernel: Kernel, swept: Sequence[Value], tensors: Mapping[Value, Tensor], axes: Sequence[int]
) -> Sweep:
    fused = set(kernel.fused)
    shape, static = list(tensors[swept[0]].shape), swept[0].shape
    axis = last_long_axis(shape)
    if axis is None:
        return Sweep(shape, None, 1)
    # Trailing axes that every op treats alike are swept as one, by running past the last's end.
    for first in range(axis):
        tail = range(first, len(shape))
        is_alike = len({a in axes for a in tail if static[a] != 1}) == 1 and min(static[first:]) > 0
        if is_alike and all(_is_flat(x, len(tail), fused) for x in swept):
            shape[first:] = [product(shape[first:]) if a == axis else constant(1) for a in tail]
            break

    work = sum(1 if op.definition.cheap else 8 for op in fused if not is_view(op)) or 1
    lanes = lanes_for(*(x.dtype for op in fused for x in (op.operands[:1] + op.results)))
    rolls = [abs(number_of(op.operands[1]) or 0) for op in fused if op.definition is ROLL]
    if 0 <= swept[0].tensor.size <= SMALL:
        lanes = SMALL
    elif not rolls and shape[axis].known is not None:
        lanes *= 4 if axes and work <= 12 else 2 if work <= 40 else 1
    edge = max((-(-shift // lanes) for shift in rolls if shift <= 2 * lanes), default=0)

    # Short loops are written out: those of a reduction, and all those of a small tensor.
    short = [a for a in (range(len(shape)) if lanes == SMALL else axes) if a != axis]
    copies = math.prod(shape[a].known or _MOST_COPIES + 1 for a in short)
    unrolled = short if copies * work <= _MOST_COPIES and copies <= SMALL else ()
    stretched = some(tensors[x].stretched for x in swept)
    return Sweep(shape, axis, lanes, stretched, edge, unrolled)


def _is_flat(x: Value, rank: int, fused: Collection[Operation]) -> bool:
    """Whether the last `rank` axes of `x` can be indexed as one."""
    op, tail = x.op, x.shape[-rank:]
    if op is None or op not in fused or set(tail) <= {1}:
        return True
    if op.definition.family is Family.ELEMENTWISE or op.definition is BROADCAST_TO:
        return all(
            set(y.shape[-rank:]) <= {1}
            or (((1,) * rank + y.shape)[-rank:] == tail and _is_flat(y, min(rank, y.ndim), fused))
            for y in op.operands
        )
    if op.definition in (EXPAND_DIMS, SQUEEZE):
        longer = max(x.ndim, op.operands[0].ndim)
        is_untouched = all(axis < longer - rank for axis in op.attributes["axis"])
    elif op.definition is indexing.INDEX and not any(y.ndim for y in op.operands[1:]):
        n = op.operands[0].ndim
        whole = [(axis, slice(None)) for axis in range(n - rank, n)]
        windows = select(indexing.key(op), n).windows[-rank:]
        is_untouched = repr(windows) == repr(whole)
    else:
        return False
    return is_untouched and _is_flat(op.operands[0], rank, fused)
