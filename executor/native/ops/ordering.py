"""Native forms of sorting and searching."""

import operator

import numpy as np

from executor.native.llvm.flow import counting, repeat, when
from executor.native.llvm.memory import load, offset, store, variable
from executor.native.llvm.registers import Reg, any_lane, constant, fold_lanes, select
from executor.native.ops.arithmetic import bits, is_nan, minimum
from executor.native.ops.layout import with_position
from executor.native.ops.scans import lines
from executor.native.ops.tables import FormTable, all_operands
from executor.native.runtime.faults import consume_fuel
from executor.native.values.positions import Position, Sweep
from executor.native.values.tensors import SMALL, Buffer, Tensor, allocate_for, blank
from pir.ir import Operation
from pir.ir.dtypes import INT64, UINT8, UINT64

FORMS = FormTable()

_PAIR = np.dtype((INT64, 2))
"""A sort key, and the position that it came from."""
_MASK_LANES = 32
_LARGEST = 2**63 - 1


def _sort_key(x: Reg) -> Reg:
    """An int64 that sorts as `x` does: NaNs last, and the two zeros alike."""
    if x.dtype.kind != "f":
        return x.to(INT64) ^ ~_LARGEST if x.dtype == UINT64 else x.to(INT64)
    size = bits(abs(x)).to(INT64)
    return select(is_nan(x), _LARGEST, select(x < 0, -size, size))


def _merge(source: Reg, target: Reg, low: Reg, middle: Reg, high: Reg) -> None:
    """Merge two sorted runs without a branch. It reads one pair past the end of a run."""
    left, right = variable(low), variable(middle)
    for k in counting(low, high):
        i, j = left.get(), right.get()
        a, b = (load(offset(source, n, _PAIR), INT64) for n in (i, j))
        is_left = (j >= high) | ((i < middle) & (a <= b))
        pair = load(offset(source, select(is_left, i, j), _PAIR), INT64, 2)
        store(offset(target, k, _PAIR), pair)
        left.add(is_left.to(INT64))
        right.add((~is_left).to(INT64))


def _merge_sort(pairs: Reg, spare: Reg, n: Reg) -> Reg:
    """Sort stably by key, back and forth between two arrays, and return the one with the result."""

    def double(width: Reg, source: Reg, target: Reg) -> list[Reg]:
        def run(low: Reg) -> list[Reg]:
            high = minimum(low + 2 * width, n)
            _merge(source, target, low, minimum(low + width, n), high)
            return [high < n, high]

        repeat(n > 0, [constant(0)], run)
        return [2 * width < n, 2 * width, target, source]

    return repeat(n > 1, [constant(1), pairs, spare], double)[1]


@FORMS.eager("tensor.argsort", fuses=all_operands)
def _argsort(op: Operation, x: Tensor) -> Tensor:
    axis, result = op.attributes["axis"], allocate_for(op.result.tensor, x.shape)
    n = x.shape[axis]
    is_short = n.known is not None and n.known <= SMALL
    scratch = blank(INT64, [constant(2), n + 1, constant(2)], is_short)
    pairs, spare = scratch.data, offset(scratch.data, n + 1, _PAIR)
    for end in (pairs, spare):
        store(offset(end, n, _PAIR), constant(0))
    consume_fuel(32 * x.size)
    for line in lines(x, axis, vectors=False):
        for i in counting(0, n):
            key = _sort_key(x.at(with_position(line, axis, Position(i))))
            store(offset(pairs, 2 * i, INT64), key)
            store(offset(pairs, 2 * i + 1, INT64), i)
        ordered = _merge_sort(pairs, spare, n)
        for i in counting(0, n):
            origin = load(offset(ordered, 2 * i + 1, INT64), INT64)
            result.put(with_position(line, axis, Position(i)), origin)
    scratch.release()
    return result


@FORMS.eager(
    "tensor.searchsorted", fuses=lambda op: op.operands[1:] if len({*op.operands}) > 1 else ()
)
def _searchsorted(op: Operation, x: Tensor, keys: Tensor) -> Tensor:
    result = allocate_for(op.result.tensor, keys.shape)
    consume_fuel(32 * keys.size)
    for index in Sweep(keys.shape):
        key = _sort_key(keys.at(index))

        def halve(low: Reg, high: Reg, key: Reg = key) -> list[Reg]:
            middle = (low + high) >> 1
            there = _sort_key(x.at([Position(middle)]))
            is_before = there < key if op.attributes["side"] == "left" else there <= key
            low, high = select(is_before, middle + 1, low), select(is_before, high, middle)
            return [low < high, low, high]

        result.put(index, repeat(x.size > 0, [constant(0), x.size], halve)[0])
    return result


@FORMS.eager("tensor.nonzero")
def _nonzero(op: Operation, mask: Tensor) -> Tensor:
    """Every position is written before its mask is tested, so the result has a spare element."""
    found, blocks = variable(constant(0)), Sweep(mask.shape, 0, _MASK_LANES)
    consume_fuel(mask.size)
    for index in blocks:
        found.add(fold_lanes(mask.at(index).to(UINT8), operator.add).to(INT64))
    result = allocate_for(op.result.tensor, [found.get() + 1])
    found.set(0)
    for (block,) in blocks:
        with when(any_lane(mask.at([block]))):
            for i in counting(block.start, block.start + block.lanes):
                result.put([Position(found.get())], i)
                found.add(mask.at([Position(i)]).to(INT64))
    return Buffer(INT64, [found.get()], result.data, result.owner)
