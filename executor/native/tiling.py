"""Chooses how a kernel sweeps its shape: what is a vector, what a loop, and what is unrolled."""

import math
from collections.abc import Collection, Sequence

from executor.native.llvm.registers import Reg, constant
from executor.native.schedule import Kernel
from executor.native.storage.positions import Sweep, last_long_axis, product
from executor.native.storage.tensors import SMALL, lanes_for
from pir.dialects.tensor import indexing
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.layout import EXPAND_DIMS, ROLL, SQUEEZE
from pir.dialects.tensor.shapes import BROADCAST_TO
from pir.dialects.tensor.subscripts import select
from pir.ir import Operation, Value
from pir.ir.definition import Family

_MOST_COPIES = 200
"""How many ops' worth of code unrolling may write."""
_SHORT = 4


def plan(kernel: Kernel, sizes: Sequence[Reg], stretched: Reg) -> Sweep:
    shape, axes, work = _flattened(kernel, sizes), kernel.axes, kernel.work
    axis = last_long_axis(shape)
    if axis is None:
        return Sweep(shape, None, 1)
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
    copies = math.prod(shape[axis].known or _MOST_COPIES for axis in axes)
    return axes if copies <= SMALL and copies * work <= _MOST_COPIES else ()


def _flattened(kernel: Kernel, sizes: Sequence[Reg]) -> Sequence[Reg]:
    """Trailing axes that every op treats alike are swept as one, by running past the last's end."""
    fused, static, last = set(kernel.fused), kernel.swept[0].shape, last_long_axis(sizes)
    for first in range(last or 0):
        tail = range(first, len(sizes))
        is_alike = len({axis in kernel.axes for axis in tail if static[axis] != 1}) == 1
        is_static = min(static[first:]) > 0
        if is_alike and is_static and all(_is_flat(x, len(tail), fused) for x in kernel.swept):
            merged = [product(sizes[first:]) if axis == last else constant(1) for axis in tail]
            return [*sizes[:first], *merged]
    return sizes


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
