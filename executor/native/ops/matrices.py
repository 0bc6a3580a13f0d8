"""The product of two matrices, in loops that keep a block of the result in registers."""

from collections.abc import Callable, Iterator, Sequence

from attrs import evolve

from executor.native.llvm.code import module
from executor.native.llvm.flow import counting, rarely, when
from executor.native.llvm.memory import prefetch, scratch, variable
from executor.native.llvm.registers import (
    Reg,
    any_lane,
    constant,
    extended,
    fold_lanes,
    multiply_add,
    select,
)
from executor.native.ops.arithmetic import add, is_nan, multiply, narrowed, scale
from executor.native.runtime.faults import consume_fuel
from executor.native.runtime.threads import MIN_WORK_TO_SHARE, in_parallel
from executor.native.values import half
from executor.native.values.positions import Position, Sweep, ThreadRange, lanes_of, last_long_axis
from executor.native.values.tensors import SMALL, Buffer, lanes_for
from pir.ir.dtypes import FLOAT32, FLOAT64
from pir.system.interface import CACHE_LINE

_PANEL_DEPTH = 256
"""How many rows of a panel are packed at a time, to stay in the nearest caches."""
_STREAMED_ROWS = 8
"""How many rows of a matrix that no cache holds can be prefetched side by side."""
_CACHED_BYTES = 1 << 18
FEW_ROWS = 16
"""With fewer on the left, a product waits for the right matrix to come from memory."""


def is_static(x: Buffer) -> bool:
    return all(n.known is not None for n in (*x.shape, *x.strides))


def _transposed(x: Buffer) -> Buffer:
    return Buffer(x.dtype, x.shape[::-1], x.data, None, x.strides[::-1])


def _is_dense(x: Buffer, axis: int) -> bool:
    return x.strides[axis].known == 1 and x.shape[axis].known != 1


def _is_worth_packing(a: Buffer, b: Buffer) -> bool:
    (m, _), (k, n) = ([size.known or 0 for size in x.shape] for x in (a, b))
    return is_static(a) and is_static(b) and m >= FEW_ROWS and k >= 8 and n >= lanes_for(b.dtype)


def multiply_matrices(a: Buffer, b: Buffer, c: Buffer) -> Sequence[Reg]:
    """Write `c = a @ b`. The result is empty, so that this can be an arm of a `branch`."""
    by_rows = _is_dense(b, 1) or _is_worth_packing(a, b)
    if not by_rows and (_is_dense(a, 0) or a.shape[0].known == 1):
        a, b, c = _transposed(b), _transposed(a), _transposed(c)
        by_rows = _is_dense(b, 1)
    (m, k), n = a.shape, b.shape[1]
    height, width = _block(m, n, lanes_for(c.dtype)) if by_rows else (min(m.known or 4, 4), 1)
    work = m * k * n if (m * n).known is None else k * (m * n + 8 * (m + n)) // 3
    loops = _by_rows if by_rows else _by_dots
    if is_static(a) and is_static(b) and (work >= MIN_WORK_TO_SHARE).known:
        _in_parallel(loops, (a, b, c), height, width, work)
    else:
        across = Sweep([m, n], 1, width, narrow=lanes_for(c.dtype))
        loops(a, b, c, Sweep([m, n], 0, height), across)
    return ()


def _block(m: Reg, n: Reg, lanes: int) -> tuple[int, int]:
    """The rows and columns of a block whose sums leave a few registers free."""
    height = 4 if m.known in (None, 8) else min(m.known or 1, 6)
    vectors = {1: 8, 2: 4, 3: 3}.get(height, 2) if n.known is not None or height == 1 else 1
    has_room = module().target.vector_registers >= 32 and (m.known or 0) >= FEW_ROWS
    return height, vectors * lanes * (2 if has_room and (n.known or 0) >= 4 * lanes else 1)


def _in_parallel(
    loops: Callable[..., None], matrices: Sequence[Buffer], height: int, width: int, work: Reg
) -> None:
    shape = matrices[-1].shape
    m, n = (size.known or 0 for size in shape)
    # For a few rows, each task takes a long run of columns, which is contiguous in `b`.
    run = width * max(1, -(-n // width) // 4 * (m < FEW_ROWS))
    axis, length = (1, run) if n >= 4 * width else (0, 8 * height)
    count = (shape[axis] + (length - 1)) // length

    def enter(*pointers: Reg) -> Callable[[Reg], None]:
        pairs = zip(matrices, pointers, strict=True)
        own = [Buffer(x.dtype, x.shape, data, None, x.strides) for x, data in pairs]

        def task(i: Reg) -> None:
            consume_fuel(work // count)
            share = ThreadRange(axis, i * length, length)
            loops(*own, Sweep(shape, 0, height, share=share), Sweep(shape, 1, width, share=share))

        return task

    in_parallel(count, work, [x.data for x in matrices], enter)


def _accumulated(total: Reg, x: Reg, y: Reg) -> Reg:
    return multiply_add(x, y, total) if x.dtype.kind == "f" else add(total, multiply(x, y))


def _row_blocks(rows: Sweep) -> Iterator[list[Position]]:
    for block, _ in rows.over([0]):
        yield [Position(block.start + i) for i in range(block.lanes)]


def _steps(start: Reg, stop: Reg, is_tiny: bool) -> Iterator[Position]:
    if is_tiny:
        return (Position(constant(i)) for i in range(stop.known or 0))
    return map(Position, counting(start, stop))


def _is_tiny(a: Buffer, b: Buffer) -> bool:
    return all(x.size.known is not None and x.size.known <= SMALL for x in (a, b))


def _spans(k: Reg, depth: int | None) -> Iterator[tuple[Reg, Reg]]:
    if depth is None or (k <= depth).known:
        yield constant(0), k
        return
    for start in counting(0, select(k > 0, k, 1), depth):
        yield start, select(start + depth < k, start + depth, k)


def _by_rows(a: Buffer, b: Buffer, c: Buffer, down: Sweep, across: Sweep) -> None:
    """Add multiples of rows of `b` to each block. A panel that many blocks read is packed."""
    k, dtype = a.shape[1], half.in_registers(c.dtype)
    can_resume = c.dtype in (FLOAT32, FLOAT64)
    is_packed = can_resume and _is_worth_packing(a, b)
    is_streamed = (
        can_resume and (b.bytes > _CACHED_BYTES).known != 0 and (a.shape[0] < FEW_ROWS).known
    )
    depth = _PANEL_DEPTH if is_packed else _STREAMED_ROWS if is_streamed else None
    panel_bytes = min(k.known or 0, _PANEL_DEPTH) * across.lanes * dtype.itemsize
    packed = scratch(panel_bytes) if is_packed else None
    for start, stop in _spans(k, depth):
        for _, columns in across.over([1]):
            panel, place, first = b, columns, constant(0)
            if packed is not None:
                panel = Buffer(dtype, [k, constant(across.lanes)], packed, None)
                place, first = Position.run(constant(0), columns.lanes), start
                for step in _steps(start, stop, False):
                    panel.put([step + -first, place], b.at([step, columns]))
            for rows in _row_blocks(down):
                zero = constant(0, dtype, columns.lanes)
                totals = [
                    variable(
                        zero if start.known == 0 else select(start == 0, zero, c.at([row, columns]))
                    )
                    for row in rows
                ]
                for step in _steps(start, stop, _is_tiny(a, b)):
                    y = panel.at([step + -first, place])
                    if is_streamed:  # a task's part of a row is too short for the processor to see
                        _prefetch(b, step + constant(_STREAMED_ROWS), columns)
                    for row, total in zip(rows, totals, strict=True):
                        total.set(_accumulated(total.get(), a.at([row, step]), y))
                for row, total in zip(rows, totals, strict=True):
                    c.put([row, columns], narrowed(total.get(), c.dtype))


def _prefetch(x: Buffer, row: Position, columns: Position) -> None:
    for offset in range(0, columns.lanes, CACHE_LINE // x.dtype.itemsize):
        prefetch(x.address([row, Position(columns.start + offset)]))


def _by_dots(a: Buffer, b: Buffer, c: Buffer, down: Sweep, across: Sweep) -> None:
    """Take the dot products of several rows of `a` with one column of `b`, a vector at a time."""
    k, dtype = a.shape[1], half.in_registers(c.dtype)
    lanes = lanes_for(c.dtype) * min(4 if k.known else 2, 8 // down.lanes)
    lanes = min(lanes, k.known or lanes)
    for rows, column in _blocks(down, across, (a.shape[0] < b.shape[1]).known == 1):
        totals = [variable(constant(0, dtype, lanes)) for _ in rows]
        for (terms,) in Sweep([k], 0, lanes, narrow=lanes_for(c.dtype)):
            y = extended(b.at([terms, column]), terms.lanes, lanes, 0)
            for row, total in zip(rows, totals, strict=True):
                x = extended(a.at([row, terms]), terms.lanes, lanes, 0)
                total.set(_accumulated(total.get(), x, y))
        for row, total in zip(rows, totals, strict=True):
            c.put([row, column], narrowed(fold_lanes(total.get(), add), c.dtype))


def _blocks(down: Sweep, across: Sweep, is_wide: bool) -> Iterator[tuple[list[Position], Position]]:
    """The larger matrix is on the outer loop, and so is read from memory once."""
    if is_wide:
        return ((rows, column) for _, column in across.over([1]) for rows in _row_blocks(down))
    return ((rows, column) for rows in _row_blocks(down) for _, column in across.over([1]))


def recompute_nans(a: Buffer, b: Buffer, c: Buffer) -> None:
    """Sum again wherever `c = a @ b` is NaN, with zero times anything as zero."""
    is_tiny = _is_tiny(a, b) and _is_tiny(c, c)
    sweep = Sweep(c.shape, last_long_axis(c.shape), 2 * lanes_for(c.dtype))
    for row, column in evolve(sweep, unrolled=(0, 1) if is_tiny else ()):
        with when(rarely(any_lane(is_nan(c.at([row, column]))))):
            total = variable(constant(0, half.in_registers(c.dtype), lanes_of([row, column])))
            for step in _steps(constant(0), a.shape[1], is_tiny):
                total.add(scale(a.at([row, step]), b.at([step, column])))
            c.put([row, column], narrowed(total.get(), c.dtype))
