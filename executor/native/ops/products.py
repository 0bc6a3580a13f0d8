"""The native form of the matrix product: register-blocked loops, or BLAS where it is large."""

from collections.abc import Iterator, Sequence

from executor.native.llvm.code import module
from executor.native.llvm.flow import branch, counting
from executor.native.llvm.foreign import scipy_function
from executor.native.llvm.memory import variable
from executor.native.llvm.registers import (
    FLOAT32,
    INT32,
    UINT8,
    Reg,
    call,
    constant,
    fold_lanes,
    joined,
    multiply_add,
    select,
    splat,
)
from executor.native.ops.arithmetic import add, multiply, narrowed
from executor.native.ops.forms import form
from executor.native.ops.shapes import broadcast_together
from executor.native.storage import half
from executor.native.storage.faults import blanks, require, spend
from executor.native.storage.positions import ORIGIN, Index, Position, Sweep
from executor.native.storage.tensors import (
    SMALL,
    Buffer,
    Lazy,
    Tensor,
    blank_for,
    lanes_for,
    stored,
)
from pir.dialects.tensor.layout import PERMUTE_DIMS
from pir.errors import ShapeError
from pir.ir import Operation, Value
from pir.ir.types import FLOAT64

_BLAS_WORK = 1 << 18
"""The multiplications from which BLAS's packing and threads pay for themselves."""
_ACCUMULATORS = 8
_ONE = constant(1)


def _transposes(op: Operation) -> Sequence[Value]:
    return [x for x in op.operands if x.made_by(PERMUTE_DIMS)]


def _as_matrices(x: Tensor, missing_axis: int) -> Buffer:
    """Memory in which one of the last two axes is dense, with a reference of its own."""
    if isinstance(x, Buffer) and any(stride.known == 1 for stride in x.strides[-2:]):
        buffer = x if x.owner is None else x.shared()
    else:
        buffer = stored(x)
    if len(x.shape) > 1:
        return buffer
    shape = [_ONE, _ONE]
    shape[1 - missing_axis] = x.shape[0]
    return Buffer(x.dtype, shape, buffer.data, buffer.owner)


def _matrix(x: Buffer, batch: Index) -> Buffer:
    """The matrix at a place in the batch, to which the leading axes of `x` broadcast."""
    own = zip(batch[len(batch) + 2 - len(x.shape) :], x.shape[:-2], strict=True)
    index = [Position(select(size == 1, 0, position.start)) for position, size in own]
    return Buffer(x.dtype, x.shape[-2:], x.address([*index, ORIGIN, ORIGIN]), None, x.strides[-2:])


def _transposed(x: Buffer) -> Buffer:
    return Buffer(x.dtype, x.shape[::-1], x.data, None, x.strides[::-1])


@form("tensor.matmul", fuses=_transposes)
def _matmul(op: Operation, left: Tensor, right: Tensor) -> Tensor:
    a, b = _as_matrices(left, 0), _as_matrices(right, 1)
    (m, k), n = a.shape[-2:], b.shape[-1]
    found = f"{blanks(left.shape)} and {blanks(right.shape)}"
    message = f"expected shapes [..., m, k] and [..., k, n], found {found}"
    require(k == b.shape[-2], ShapeError, message, *left.shape, *right.shape)
    batch = broadcast_together([Lazy(x.dtype, x.shape[:-2], x.at) for x in (a, b)])[0].shape
    shape = [*batch, *[m] * (len(left.shape) > 1), *[n] * (len(right.shape) > 1)]
    result = blank_for(op.result.tensor, shape)
    c = Buffer(result.dtype, [*batch, m, n], result.data, None)
    spend(c.size * k)
    for index in Sweep(batch, None, 1):
        _product(*(_matrix(x, index) for x in (a, b, c)))
    a.release()
    b.release()
    return result


def _product(a: Buffer, b: Buffer, c: Buffer) -> None:
    (m, k), n = a.shape, b.shape[1]
    largest = [m, k, n, *a.strides, *b.strides]
    is_large = (m * k * n >= _BLAS_WORK) & (m > 3) & (n > 3) & (c.dtype in (FLOAT32, FLOAT64))
    for size in largest:
        is_large &= size < 2**31  # BLAS counts in 32 bits
    branch(is_large, lambda: _gemm(a, b, c), lambda: _inline(a, b, c))


def _gemm(a: Buffer, b: Buffer, c: Buffer) -> Sequence[Reg]:
    """BLAS holds matrices by columns, so it is asked for the transpose: b' a'."""

    def operand(x: Buffer) -> tuple[Reg, list[Reg]]:
        by_rows = x.strides[1].known == 1
        leading, least = (x.strides[0], x.shape[1]) if by_rows else (x.strides[1], x.shape[0])
        return constant(ord("N" if by_rows else "T"), UINT8), [
            x.data,
            by_reference(select(leading < least, least, leading).to(INT32)),
        ]

    def by_reference(x: Reg) -> Reg:
        return variable(x).pointer

    (m, k), n = a.shape, b.shape[1]
    (flag_b, of_b), (flag_a, of_a), (_, of_c) = operand(b), operand(a), operand(c)
    first = [flag_b, flag_a, n.to(INT32), m.to(INT32), k.to(INT32), constant(1, c.dtype)]
    module().blas_calls += 1
    gemm = scipy_function("linalg.cython_blas", "sgemm" if c.dtype == FLOAT32 else "dgemm")
    call(
        gemm,
        None,
        *map(by_reference, first),
        *of_b,
        *of_a,
        by_reference(constant(0, c.dtype)),
        *of_c,
    )
    return ()


def _is_dense(x: Buffer, axis: int) -> bool:
    return x.strides[axis].known == 1 and x.shape[axis].known != 1


def _inline(a: Buffer, b: Buffer, c: Buffer) -> Sequence[Reg]:
    if _is_dense(b, 1):
        _by_rows(a, b, c)
    elif _is_dense(a, 0):
        _by_rows(_transposed(b), _transposed(a), _transposed(c))
    elif a.shape[0].known == 1:
        _by_dots(_transposed(b), _transposed(a), _transposed(c))
    else:
        _by_dots(a, b, c)
    return ()


def _accumulated(total: Reg, x: Reg, y: Reg) -> Reg:
    return multiply_add(x, y, total) if x.dtype.kind == "f" else add(total, multiply(x, y))


def _row_blocks(m: Reg, height: int) -> Iterator[list[Position]]:
    for (rows,) in Sweep([m], 0, height):
        yield [Position(rows.start + i) for i in range(rows.lanes)]


def _steps(k: Reg, is_tiny: bool) -> Iterator[Position]:
    return (
        (Position(constant(i)) for i in range(k.known or 0))
        if is_tiny
        else map(Position, counting(0, k))
    )


def _is_tiny(a: Buffer, b: Buffer) -> bool:
    return all(x.size.known is not None and x.size.known <= SMALL for x in (a, b))


def _by_rows(a: Buffer, b: Buffer, c: Buffer) -> None:
    """A block of the result stays in registers while multiples of rows of `b` are added to it."""
    (m, k), n, lanes = a.shape, b.shape[1], lanes_for(c.dtype)
    height = min(m.known or 4, 4)
    width = _ACCUMULATORS // height if n.known is not None else 1
    for (columns,) in Sweep([n], 0, width * lanes):
        for rows in _row_blocks(m, height):
            zero = constant(0, half.in_registers(c.dtype), columns.lanes)
            totals = [variable(zero) for _ in rows]
            for step in _steps(k, _is_tiny(a, b)):
                y = b.at([step, columns])
                for row, total in zip(rows, totals, strict=True):
                    total.set(_accumulated(total.get(), a.at([row, step]), y))
            for row, total in zip(rows, totals, strict=True):
                c.put([row, columns], narrowed(total.get(), c.dtype))


def _by_dots(a: Buffer, b: Buffer, c: Buffer) -> None:
    """Several rows of `a` at once meet one column of `b`, a vector of terms at a time."""
    (m, k), n = a.shape, b.shape[1]
    height, dtype = min(m.known or 4, 4), half.in_registers(c.dtype)
    lanes = lanes_for(c.dtype) * (min(4, _ACCUMULATORS // height) if k.known else 1)
    lanes = min(lanes, k.known or lanes)
    for rows in _row_blocks(m, height):
        for column in _steps(n, _is_tiny(a, b)):
            totals = [variable(constant(0, dtype, lanes)) for _ in rows]
            for (terms,) in Sweep([k], 0, lanes):
                y = _padded(b.at([terms, column]), terms.lanes, lanes)
                for row, total in zip(rows, totals, strict=True):
                    x = _padded(a.at([row, terms]), terms.lanes, lanes)
                    total.set(_accumulated(total.get(), x, y))
            for row, total in zip(rows, totals, strict=True):
                c.put([row, column], narrowed(fold_lanes(total.get(), add), c.dtype))


def _padded(x: Reg, lanes: int, wanted: int) -> Reg:
    x = splat(x, lanes)
    return x if lanes == wanted else joined(x, constant(0, x.dtype, wanted - lanes))
