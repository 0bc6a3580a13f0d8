"""Plans a kernel's loop nest: the axes to vectorise, to merge and to unroll."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from executor.native.fusion.schedule import FusedLoop
from executor.native.llvm.registers import Reg, constant
from executor.native.values.positions import Sweep, last_long_axis, product, some
from executor.native.values.tensors import SMALL, Tensor, lanes_for
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.layout import ROLL
from pir.ir import Operation, Value
from pir.ir.dimensions import Label, Labels

_MAX_UNROLLED_OPS = 200
_SHORT = 4
"""A last axis up to this size shares a vector with the axis before it."""


def plan(kernel: FusedLoop, tensors: Mapping[Value, Tensor]) -> Sweep:
    """`tensors` has what the kernel reads, and the lazy result of each op except the reductions."""
    stretched = some(tensors[x].stretched for x in kernel.swept)
    shape, axes, work = _flattened(kernel, tensors[kernel.swept[0]].shape), kernel.axes, kernel.work
    axis = last_long_axis(shape)
    if axis is None:
        return Sweep(shape)
    if 0 <= kernel.swept[0].tensor.size <= SMALL:
        outer = [a for a in range(len(shape)) if a != axis]
        return Sweep(shape, axis, SMALL, stretched, unrolled=_unrolled(shape, outer, work))

    lanes = lanes_for(*(x.dtype for op in kernel.fused for x in (op.operands[:1] + op.results)))
    shifts = [abs(number_of(op.operands[1]) or 0) for op in kernel.fused if op.definition is ROLL]
    short, before = None, last_long_axis(shape[:axis])
    is_short = 1 < (shape[axis].known or 0) <= _SHORT
    if is_short and before is not None and not shifts and stretched.known == 0:
        short, axis = axis, before
    elif not shifts and shape[axis].known is not None:
        lanes *= 4 if axes and work <= 12 else 2 if work <= 40 else 1
    edge = max((-(-shift // lanes) for shift in shifts if shift <= 2 * lanes), default=0)
    unrolled = _unrolled(shape, [a for a in axes if a not in (axis, short)], work)
    return Sweep(shape, axis, lanes, stretched, edge, unrolled, short)


def _unrolled(shape: Sequence[Reg], axes: Sequence[int], work: int) -> Sequence[int]:
    copies = math.prod(shape[axis].known or _MAX_UNROLLED_OPS for axis in axes)
    return axes if copies <= SMALL and copies * work <= _MAX_UNROLLED_OPS else ()


def _flattened(kernel: FusedLoop, sizes: Sequence[Reg]) -> Sequence[Reg]:
    """Merge the trailing axes that every op treats alike, by indexing past the end of the last."""
    fused, static, last = set(kernel.fused), kernel.swept[0].shape, last_long_axis(sizes)
    for first in range(last or 0):
        tail = range(first, len(sizes))
        is_alike = len({axis in kernel.axes for axis in tail if static[axis] != 1}) == 1
        is_static = min(static[first:]) > 0
        if is_alike and is_static and _are_flat(kernel.swept, len(tail), fused):
            merged = [product(sizes[first:]) if axis == last else constant(1) for axis in tail]
            return [*sizes[:first], *merged]
    return sizes


def _are_flat(swept: Iterable[Value], rank: int, fused: Collection[Operation]) -> bool:
    """Whether the last `rank` axes of these values can be indexed as one."""
    seen = {(x.op, rank) for x in swept}
    pending = list(seen)
    while pending:
        op, rank = pending.pop()
        if op is None or op not in fused or set(op.result.shape[-rank:]) <= {1}:
            continue
        if (sources := _flat_sources(op, rank)) is None:
            return False
        news = {(x.op, min(rank, x.ndim)) for x in sources} - seen
        seen |= news
        pending += news
    return True


def _flat_sources(op: Operation, rank: int) -> Sequence[Value] | None:
    """The operands whose last axes are the result's; None if the op rearranges those axes."""
    if op.definition.dimensions is None or not (signature := op.definition.dimensions(op)).operands:
        return None
    wanted = _long_axes(op.result, signature.results[0], rank)
    labels = {label for _, _, label in wanted}
    if None in labels or not labels.isdisjoint(signature.shifted):
        return None
    pairs = zip(op.operands, signature.operands, strict=False)
    sources = [(x, own) for x, own in pairs if not labels.isdisjoint(own)]
    is_flat = all(_long_axes(x, own, rank) == wanted for x, own in sources)
    return [x for x, _ in sources] if is_flat else None


def _long_axes(x: Value, labels: Labels, rank: int) -> list[tuple[int, int, Label]]:
    """The position from the end, the size and the label of each last axis that is not of size 1."""
    return [(a, x.shape[a], labels[a]) for a in range(-min(rank, x.ndim), 0) if x.shape[a] != 1]
