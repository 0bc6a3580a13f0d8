"""The native form of the matrix product: loops of its own, or BLAS where it is large."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from executor.native.llvm.code import module
from executor.native.llvm.flow import branch, define
from executor.native.llvm.foreign import has_plain_blas, scipy_function
from executor.native.llvm.memory import variable
from executor.native.llvm.registers import Reg, call, constant, select
from executor.native.ops.matrices import FEW_ROWS, is_static, multiply_matrices, recompute_nans
from executor.native.ops.shapes import broadcast_together
from executor.native.ops.tables import FormTable
from executor.native.runtime.faults import consume_fuel, require_shape
from executor.native.values.positions import ORIGIN, Index, Position, Sweep, product
from executor.native.values.tensors import Buffer, Lazy, Tensor, allocate_for, is_contiguous, stored
from pir.ir import Operation, Value
from pir.ir.dtypes import FLOAT32, FLOAT64, INT32, UINT8
from pir.ir.traits import Family

FORMS = FormTable()

_BLAS_WORK = {16: 1 << 27, 32: 1 << 27, 64: 1 << 34}
"""By the bytes of a vector, the multiplications from which BLAS beats our loops of static sizes."""
_DYNAMIC_BLAS_WORK = 1 << 15
_MAX_INLINED, _MAX_SHARED_SIZE = 8, 1024
_GEMM = {FLOAT32: "sgemm", FLOAT64: "dgemm"}
_ONE = constant(1)


def _views(op: Operation) -> Sequence[Value]:
    return [x for x in op.operands if x.op and x.op.definition.family is Family.INDEX_MAP]


def _as_matrices(x: Tensor, missing_axis: int, is_read_once: bool) -> Buffer:
    """A new reference to `x` as matrices in memory. One that is read often has a dense axis."""
    view = x.strided
    if view is not None and (is_read_once or _has_dense_lines(view)):
        buffer = view if view.owner is None else view.shared()
    else:
        buffer = stored(x)
    if len(x.shape) > 1:
        return buffer
    (n,), (stride,) = x.shape, buffer.strides
    shape, strides = ([n, _ONE], [stride, _ONE]) if missing_axis else ([_ONE, n], [n, stride])
    return Buffer(x.dtype, shape, buffer.data, buffer.owner, strides)


def _has_dense_lines(x: Buffer) -> bool:
    """Whether its rows or its columns are dense."""
    strides = x.strides[-2:]
    is_dense = [s.known == 1 and n.known != 1 for s, n in zip(strides, x.shape[-2:], strict=True)]
    return is_contiguous(x) or any(is_dense)


def _as_one_matrix(x: Buffer) -> Buffer:
    return Buffer(x.dtype, [product(x.shape[:-1]), x.shape[-1]], x.data, None)


def _matrix(x: Buffer, batch: Index) -> Buffer:
    """The matrix at a place in the batch, to which the leading axes of `x` broadcast."""
    own = zip(batch[len(batch) + 2 - len(x.shape) :], x.shape[:-2], strict=True)
    index = [Position(select(size == 1, 0, position.start)) for position, size in own]
    return Buffer(x.dtype, x.shape[-2:], x.address([*index, ORIGIN, ORIGIN]), None, x.strides[-2:])


@FORMS.eager("tensor.matmul", fuses=_views, fills=True)
def _matmul(op: Operation, left: Tensor, right: Tensor, into: Buffer | None = None) -> Tensor:
    is_dot = len(left.shape) == len(right.shape) == 1
    a, b = _as_matrices(left, 0, is_dot), _as_matrices(right, 1, is_dot)
    (m, k), n = a.shape[-2:], b.shape[-1]
    message = "expected shapes [..., m, k] and [..., k, n], found {} and {}"
    require_shape(k == b.shape[-2], message, left.shape, right.shape)
    batch = broadcast_together([Lazy(x.dtype, x.shape[:-2], x.at) for x in (a, b)])[0].shape
    shape = [*batch, *[m] * (len(left.shape) > 1), *[n] * (len(right.shape) > 1)]
    result = into or allocate_for(op.result.tensor, shape)
    c = Buffer(result.dtype, [*batch, m, n], result.data, None)
    consume_fuel(c.size * k)
    if batch and len(b.shape) == 2 and is_contiguous(a):
        products: Iterable[Sequence[Buffer]] = [(_as_one_matrix(a), b, _as_one_matrix(c))]
    else:
        products = ([_matrix(x, index) for x in (a, b, c)] for index in Sweep(batch))
    for matrices in products:
        _product_or_call(matrices, bool(op.attributes.get("scales")) and c.dtype.kind == "f")
    a.release()
    b.release()
    return result


def _product_or_call(matrices: Sequence[Buffer], scales: bool) -> None:
    """A small product is unrolled into much code, so a program with many alike shares that."""

    def write(*pointers: Reg) -> None:
        pairs = zip(matrices, pointers, strict=True)
        own = [Buffer(x.dtype, x.shape, data, None, x.strides) for x, data in pairs]
        _product(*own)
        if scales:
            recompute_nans(*own)

    pointers, uses = [x.data for x in matrices], module().shared(_Uses)
    if not all(is_static(x) and (x.size <= _MAX_SHARED_SIZE).known for x in matrices):
        write(*pointers)
        return
    key = scales, matrices[0].dtype, *(n.known for x in matrices for n in (*x.shape, *x.strides))
    uses[key] += 1
    if uses[key] <= _MAX_INLINED:
        write(*pointers)
        return
    if key not in module().symbols:
        module().symbols[key] = name = module().name("product.")
        define(name, pointers, write, "internal", "noinline")
    call(f"@{module().symbols[key]}", None, *pointers)


class _Uses(Counter[Hashable]):
    """How many products of each kind have been written."""


def _product(a: Buffer, b: Buffer, c: Buffer) -> None:
    (m, k), n = a.shape, b.shape[1]
    largest = [m, k, n, *a.strides, *b.strides]
    is_fixed = is_static(a) and is_static(b)
    least = _BLAS_WORK[module().vector_bytes] if is_fixed else _DYNAMIC_BLAS_WORK
    rows = FEW_ROWS if is_fixed else 4
    is_large = (m * k * n >= least) & (m >= rows) & (n > 3) & (c.dtype in _GEMM)
    for size in largest:
        is_large &= (size >= 0) & (size < 2**31)  # BLAS counts upwards, and in 32 bits
    if is_large.known != 0:
        is_large &= has_plain_blas()
    branch(is_large, lambda: _gemm(a, b, c), lambda: multiply_matrices(a, b, c))


def _gemm(a: Buffer, b: Buffer, c: Buffer) -> Sequence[Reg]:
    """BLAS holds matrices by columns, so it is asked for the transpose: b' a'."""

    def operand(x: Buffer) -> tuple[Reg, list[Reg]]:
        by_rows = x.strides[1].known == 1
        leading, least = (x.strides[0], x.shape[1]) if by_rows else (x.strides[1], x.shape[0])
        flag = constant(ord("N" if by_rows else "T"), UINT8)
        return flag, [x.data, by_reference(select(leading < least, least, leading).to(INT32))]

    def by_reference(x: Reg) -> Reg:
        return variable(x).pointer

    (m, k), n = a.shape, b.shape[1]
    (flag_b, of_b), (flag_a, of_a), (_, of_c) = operand(b), operand(a), operand(c)
    first = [flag_b, flag_a, n.to(INT32), m.to(INT32), k.to(INT32), constant(1, c.dtype)]
    module().blas_calls += 1
    gemm = scipy_function("linalg.cython_blas", _GEMM[c.dtype])
    beta = by_reference(constant(0, c.dtype))
    call(gemm, None, *map(by_reference, first), *of_b, *of_a, beta, *of_c)
    return ()
