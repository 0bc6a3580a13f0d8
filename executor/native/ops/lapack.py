"""Native forms of the solves and factorizations: calls of SciPy's LAPACK.

Each matrix of a batch is copied by columns into float64, which is how NumPy computes float32 too.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import Any

from executor.kernels.linalg import FAULTS
from executor.native.llvm.code import module
from executor.native.llvm.flow import counting
from executor.native.llvm.foreign import has_plain_blas, scipy_function
from executor.native.llvm.memory import variable
from executor.native.llvm.registers import Reg, call, constant, select
from executor.native.ops.arithmetic import maximum, minimum
from executor.native.ops.tables import FormTable
from executor.native.ops.transcendental import library
from executor.native.python.callbacks import call_kernel
from executor.native.runtime.faults import consume_fuel, require, require_shape
from executor.native.values.held import Held
from executor.native.values.positions import Index, Position, Sweep, product, same_shape
from executor.native.values.tensors import Buffer, Tensor, allocate_for, blank
from pir.errors import LinAlgError
from pir.ir import Operation
from pir.ir.dtypes import FLOAT64, INT32, UINT8, DType

FORMS = FormTable()

_MAX_ON_C_STACK = 256
_MAX_SIZE = 2**31 - 1
"""LAPACK counts in 32 bits."""
_TOO_LARGE = "the matrix is too large for LAPACK"


def _lapack(name: str, *arguments: str | Reg | Buffer) -> Reg:
    """Call a routine, and return its `info`. A matrix stands for its data and leading dimension."""
    pointers = []
    for x in arguments:
        if isinstance(x, Buffer):
            pointers.append(x.data)
            numbers = [maximum(x.shape[0], constant(1)).to(INT32)] * (len(x.shape) == 2)
        else:
            numbers = [constant(ord(x), UINT8) if isinstance(x, str) else x.to(INT32)]
        pointers += [variable(number).pointer for number in numbers]
    module().uses_lapack = True
    info = variable(constant(0, INT32))
    call(scipy_function("linalg.cython_lapack", name), None, *pointers, info.pointer)
    return info.get()


def _triangle(matrix: Buffer, keeps: Callable[[Reg, Reg], Reg]) -> Callable[[Index], Reg]:
    """The elements whose row and column `keeps` accepts, and zeros elsewhere."""
    return lambda index: select(keeps(index[0].start, index[1].start), matrix.at(index), 0)


class _Batch:
    """The loop of one op over a batch of matrices, with the scratch memory that LAPACK needs."""

    def __init__(self, op: Operation, a: Tensor) -> None:
        self.op, self.a = op, a
        *self.batch_shape, self.m, self.n = a.shape
        self.place: Index = ()
        """The index of the current matrix."""
        self.scratch: list[Buffer] = []
        self.results: list[Buffer] = []

    def __iter__(self) -> Iterator[None]:
        for place in Sweep(self.batch_shape):
            self.place = place
            consume_fuel(self.m * self.n * minimum(self.m, self.n) + 100)
            yield

    def square(self) -> Reg:
        require_shape(self.m == self.n, "expected square matrices, found shape {}", self.a.shape)
        return self.n

    def temporary(self, *shape: Reg, dtype: DType = FLOAT64) -> Buffer:
        for size in shape:
            require_shape(size <= _MAX_SIZE, _TOO_LARGE)
        known = product(shape).known
        flat = blank(dtype, shape, known is not None and known <= _MAX_ON_C_STACK)
        self.scratch.append(flat)
        return Buffer(dtype, shape, flat.data, None, [constant(1), shape[0]][: len(shape)])

    def workspace(self, routine: Callable[[Buffer, Reg], Reg]) -> Callable[[], Reg]:
        """Query a routine for its workspace, and return a function that calls it with one."""
        answer = self.temporary(constant(1))
        routine(answer, constant(-1))
        require_shape((answer.item >= 0) & (answer.item <= _MAX_SIZE), _TOO_LARGE)
        size = maximum(answer.item.to(self.n.dtype), constant(1))
        work = self.temporary(size)
        return lambda: routine(work, size)

    def declare(self, *shapes: Sequence[Reg]) -> None:
        """Make the op's results, given the shape of each for one matrix."""
        pairs = zip(self.op.results, shapes, strict=True)
        self.results = [allocate_for(x.tensor, [*self.batch_shape, *shape]) for x, shape in pairs]

    def load(self, buffer: Buffer, x: Tensor) -> None:
        for index in Sweep(x.shape[-2:]):
            buffer.put(index, x.at([*self.place, *index]).to(FLOAT64))

    def store(self, which: int, element: Callable[[Index], Reg]) -> None:
        result = self.results[which]
        for index in Sweep(result.shape[len(self.batch_shape) :], None, 1):
            result.put([*self.place, *index], element(index).to(result.dtype))

    def check(self, holds: Reg) -> None:
        require(holds, LinAlgError, FAULTS[self.op.name])


def _lapack_form(*names: str) -> Callable[[Callable[..., None]], Any]:
    def register(write: Callable[..., None]) -> Any:
        @FORMS.eager(*names)
        @wraps(write)
        def run(op: Operation, a: Tensor, *others: Tensor) -> Sequence[Held]:
            if not has_plain_blas():
                return call_kernel(op, [a, *others])
            batch = _Batch(op, a)
            write(batch, *others)
            for buffer in batch.scratch:
                buffer.release()
            return batch.results

        return run

    return register


@_lapack_form("tensor.solve", "tensor.solve_triangular")
def _solve(batch: _Batch, b: Tensor) -> None:
    a, n, k = batch.a, batch.square(), b.shape[-1]
    message = "expected shapes [..., n, n] and [..., n, k], found {} and {}"
    require_shape(same_shape(a.shape[:-1], b.shape[:-1]), message, a.shape, b.shape)
    left, right = batch.temporary(n, n), batch.temporary(n, k)
    pivots = batch.temporary(n, dtype=INT32)
    batch.declare([n, k])
    for _ in batch:
        batch.load(left, a)
        batch.load(right, b)
        if "lower" in batch.op.attributes:
            side = "L" if batch.op.attributes["lower"] else "U"
            batch.check(_lapack("dtrtrs", side, "N", "N", n, k, left, right) == 0)
        else:
            batch.check(_lapack("dgesv", n, k, left, pivots, right) == 0)
        batch.store(0, right.at)


@_lapack_form("tensor.det", "tensor.slogdet")
def _determinant(batch: _Batch) -> None:
    n = batch.square()
    lu, pivots = batch.temporary(n, n), batch.temporary(n, dtype=INT32)
    batch.declare(*[[]] * len(batch.op.results))
    for _ in batch:
        batch.load(lu, batch.a)
        is_singular = _lapack("dgetrf", n, n, lu, pivots) != 0
        sign, size = variable(constant(1, FLOAT64)), variable(constant(0, FLOAT64))
        for i in counting(0, n):
            pivot = lu.at([Position(i)] * 2)
            is_swapped = pivots.at([Position(i)]) != (i + 1).to(INT32)
            sign.set(select((pivot < 0) ^ is_swapped, -sign.get(), sign.get()))
            size.add(library("log")(abs(pivot)))
        results = [select(is_singular, 0, sign.get()), select(is_singular, -math.inf, size.get())]
        if len(batch.results) == 1:
            results = [results[0] * library("exp")(results[1])]
        for buffer, x in zip(batch.results, results, strict=True):
            buffer.put(batch.place, x.to(buffer.dtype))


@_lapack_form("tensor.cholesky")
def _cholesky(batch: _Batch) -> None:
    n = batch.square()
    factor = batch.temporary(n, n)
    batch.declare([n, n])
    for _ in batch:
        batch.load(factor, batch.a)
        batch.check(_lapack("dpotrf", "L", n, factor) == 0)
        batch.store(0, _triangle(factor, operator.ge))


@_lapack_form("tensor.eigh")
def _eigh(batch: _Batch) -> None:
    n = batch.square()
    vectors, values = batch.temporary(n, n), batch.temporary(n)
    indices = batch.temporary(3 + 5 * n, dtype=INT32)
    factorize = batch.workspace(
        lambda *work: _lapack("dsyevd", "V", "L", n, vectors, values, *work, indices, indices.size)
    )
    batch.declare([n], [n, n])
    for _ in batch:
        batch.load(vectors, batch.a)
        batch.check(factorize() == 0)
        batch.store(0, values.at)
        batch.store(1, vectors.at)


@_lapack_form("tensor.qr")
def _qr(batch: _Batch) -> None:
    m, n, k = batch.m, batch.n, minimum(batch.m, batch.n)
    width = m if batch.op.attributes["full"] else k
    packed, scales = batch.temporary(m, maximum(n, width)), batch.temporary(k)
    reflect = batch.workspace(lambda *work: _lapack("dgeqrf", m, n, packed, scales, *work))
    unpack = batch.workspace(lambda *work: _lapack("dorgqr", m, width, k, packed, scales, *work))
    batch.declare([m, width], [width, n])
    for _ in batch:
        batch.load(packed, batch.a)
        reflect()
        batch.store(1, _triangle(packed, operator.le))
        unpack()
        batch.store(0, packed.at)


@_lapack_form("tensor.svd")
def _svd(batch: _Batch) -> None:
    m, n, k = batch.m, batch.n, minimum(batch.m, batch.n)
    job, width, height = ("A", m, n) if batch.op.attributes["full"] else ("S", k, k)
    a, indices = batch.temporary(m, n), batch.temporary(8 * k + 1, dtype=INT32)
    u, s, vh = batch.temporary(m, width), batch.temporary(k), batch.temporary(height, n)
    factorize = batch.workspace(
        lambda *work: _lapack("dgesdd", job, m, n, a, s, u, vh, *work, indices)
    )
    batch.declare(u.shape, s.shape, vh.shape)
    for basis in (u, vh):  # which LAPACK leaves as they are if the matrix is empty
        for row, column in Sweep(basis.shape):
            basis.put([row, column], (row.start == column.start).to(FLOAT64))
    for _ in batch:
        batch.load(a, batch.a)
        for index in Sweep(a.shape):  # LAPACK may never return from an infinity
            batch.check(abs(a.at(index)) < math.inf)
        batch.check(factorize() == 0)
        for which, factor in enumerate((u, s, vh)):
            batch.store(which, factor.at)
