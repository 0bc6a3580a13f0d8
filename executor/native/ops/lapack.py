"""Native forms of the solves and factorizations: calls of SciPy's LAPACK.

Each matrix of a stack is copied by columns into float64, which is how NumPy computes float32 too.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import Any

from executor.kernels.linalg import FAULTS
from executor.native.llvm.flow import counting
from executor.native.llvm.foreign import has_plain_blas, scipy_function
from executor.native.llvm.memory import variable
from executor.native.llvm.registers import Reg, call, constant, select
from executor.native.ops.arithmetic import maximum, minimum
from executor.native.ops.tables import FormTable
from executor.native.ops.transcendental import library
from executor.native.python.callbacks import call_kernel
from executor.native.runtime.faults import require, shape_fields, spend
from executor.native.values.held import Held
from executor.native.values.positions import Index, Position, Sweep, product, same_shape
from executor.native.values.tensors import Buffer, Tensor, blank, blank_for
from pir.errors import LinAlgError, ShapeError
from pir.ir import Operation
from pir.ir.dtypes import FLOAT64, INT32, UINT8, DType

FORMS = FormTable()

_ON_STACK = 256
_MOST = 2**31 - 1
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
    info = variable(constant(0, INT32))
    call(scipy_function("linalg.cython_lapack", name), None, *pointers, info.pointer)
    return info.get()


def _is_upper(index: Index) -> Reg:
    return index[0].start <= index[1].start


def _is_lower(index: Index) -> Reg:
    return index[0].start >= index[1].start


class _Stack:
    """One op's walk over a stack of matrices, with the room that LAPACK works in."""

    def __init__(self, op: Operation, a: Tensor) -> None:
        self.op, self.a = op, a
        *self.batch, self.m, self.n = a.shape
        self.place: Index = ()
        """Where in the stack the loop is."""
        self.scratch: list[Buffer] = []
        self.results: list[Buffer] = []

    def __iter__(self) -> Iterator[None]:
        for place in Sweep(self.batch, None, 1):
            self.place = place
            spend(self.m * self.n * minimum(self.m, self.n) + 100)
            yield

    def square(self) -> Reg:
        message = f"expected square matrices, found shape {shape_fields(self.a.shape)}"
        require(self.m == self.n, ShapeError, message, *self.a.shape)
        return self.n

    def room(self, *shape: Reg, dtype: DType = FLOAT64) -> Buffer:
        for size in shape:
            require(size <= _MOST, ShapeError, _TOO_LARGE)
        known = product(shape).known
        flat = blank(dtype, shape, known is not None and known <= _ON_STACK)
        self.scratch.append(flat)
        return Buffer(dtype, shape, flat.data, None, [constant(1), shape[0]][: len(shape)])

    def workspace(self, routine: Callable[[Buffer, Reg], Reg]) -> Callable[[], Reg]:
        """Ask a routine how much room it wants. The result calls it with that."""
        answer = self.room(constant(1))
        routine(answer, constant(-1))
        require((answer.item >= 0) & (answer.item <= _MOST), ShapeError, _TOO_LARGE)
        size = maximum(answer.item.to(self.n.dtype), constant(1))
        work = self.room(size)
        return lambda: routine(work, size)

    def declare(self, *shapes: Sequence[Reg]) -> None:
        """Make the op's results, given the shape of each for one matrix."""
        pairs = zip(self.op.results, shapes, strict=True)
        self.results = [blank_for(x.tensor, [*self.batch, *shape]) for x, shape in pairs]

    def load(self, room: Buffer, x: Tensor) -> None:
        for index in Sweep(x.shape[-2:], None, 1):
            room.put(index, x.at([*self.place, *index]).to(FLOAT64))

    def store(self, which: int, element: Callable[[Index], Reg]) -> None:
        result = self.results[which]
        for index in Sweep(result.shape[len(self.batch) :], None, 1):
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
            stack = _Stack(op, a)
            write(stack, *others)
            for room in stack.scratch:
                room.release()
            return stack.results

        return run

    return register


@_lapack_form("tensor.solve", "tensor.solve_triangular")
def _solve(stack: _Stack, b: Tensor) -> None:
    a, n, k = stack.a, stack.square(), b.shape[-1]
    found = f"{shape_fields(a.shape)} and {shape_fields(b.shape)}"
    message = f"expected shapes [..., n, n] and [..., n, k], found {found}"
    require(same_shape(a.shape[:-1], b.shape[:-1]), ShapeError, message, *a.shape, *b.shape)
    left, right, pivots = stack.room(n, n), stack.room(n, k), stack.room(n, dtype=INT32)
    stack.declare([n, k])
    for _ in stack:
        stack.load(left, a)
        stack.load(right, b)
        if "lower" in stack.op.attributes:
            side = "L" if stack.op.attributes["lower"] else "U"
            stack.check(_lapack("dtrtrs", side, "N", "N", n, k, left, right) == 0)
        else:
            stack.check(_lapack("dgesv", n, k, left, pivots, right) == 0)
        stack.store(0, right.at)


@_lapack_form("tensor.det", "tensor.slogdet")
def _determinant(stack: _Stack) -> None:
    n = stack.square()
    lu, pivots = stack.room(n, n), stack.room(n, dtype=INT32)
    stack.declare(*[[]] * len(stack.op.results))
    for _ in stack:
        stack.load(lu, stack.a)
        is_singular = _lapack("dgetrf", n, n, lu, pivots) != 0
        sign, size = variable(constant(1, FLOAT64)), variable(constant(0, FLOAT64))
        for i in counting(0, n):
            pivot = lu.at([Position(i)] * 2)
            is_swapped = pivots.at([Position(i)]) != (i + 1).to(INT32)
            sign.set(select((pivot < 0) ^ is_swapped, -sign.get(), sign.get()))
            size.add(library("log")(abs(pivot)))
        results = [select(is_singular, 0, sign.get()), select(is_singular, -math.inf, size.get())]
        if len(stack.results) == 1:
            results = [results[0] * library("exp")(results[1])]
        for buffer, x in zip(stack.results, results, strict=True):
            buffer.put(stack.place, x.to(buffer.dtype))


@_lapack_form("tensor.cholesky")
def _cholesky(stack: _Stack) -> None:
    n = stack.square()
    factor = stack.room(n, n)
    stack.declare([n, n])
    for _ in stack:
        stack.load(factor, stack.a)
        stack.check(_lapack("dpotrf", "L", n, factor) == 0)
        stack.store(0, lambda index: select(_is_lower(index), factor.at(index), 0))


@_lapack_form("tensor.eigh")
def _eigh(stack: _Stack) -> None:
    n = stack.square()
    vectors, values, indices = stack.room(n, n), stack.room(n), stack.room(3 + 5 * n, dtype=INT32)
    factorize = stack.workspace(
        lambda *work: _lapack("dsyevd", "V", "L", n, vectors, values, *work, indices, indices.size)
    )
    stack.declare([n], [n, n])
    for _ in stack:
        stack.load(vectors, stack.a)
        stack.check(factorize() == 0)
        stack.store(0, values.at)
        stack.store(1, vectors.at)


@_lapack_form("tensor.qr")
def _qr(stack: _Stack) -> None:
    m, n, k = stack.m, stack.n, minimum(stack.m, stack.n)
    width = m if stack.op.attributes["full"] else k
    packed, scales = stack.room(m, maximum(n, width)), stack.room(k)
    reflect = stack.workspace(lambda *work: _lapack("dgeqrf", m, n, packed, scales, *work))
    unpack = stack.workspace(lambda *work: _lapack("dorgqr", m, width, k, packed, scales, *work))
    stack.declare([m, width], [width, n])
    for _ in stack:
        stack.load(packed, stack.a)
        reflect()
        stack.store(1, lambda index: select(_is_upper(index), packed.at(index), 0))
        unpack()
        stack.store(0, packed.at)


@_lapack_form("tensor.svd")
def _svd(stack: _Stack) -> None:
    m, n, k = stack.m, stack.n, minimum(stack.m, stack.n)
    job, width, height = ("A", m, n) if stack.op.attributes["full"] else ("S", k, k)
    a, indices = stack.room(m, n), stack.room(8 * k + 1, dtype=INT32)
    u, s, vh = stack.room(m, width), stack.room(k), stack.room(height, n)
    factorize = stack.workspace(
        lambda *work: _lapack("dgesdd", job, m, n, a, s, u, vh, *work, indices)
    )
    stack.declare(u.shape, s.shape, vh.shape)
    for basis in (u, vh):  # which LAPACK leaves as they are if the matrix is empty
        for row, column in Sweep(basis.shape, None, 1):
            basis.put([row, column], (row.start == column.start).to(FLOAT64))
    for _ in stack:
        stack.load(a, stack.a)
        for index in Sweep(a.shape, None, 1):  # LAPACK may never return from an infinity
            stack.check(abs(a.at(index)) < math.inf)
        stack.check(factorize() == 0)
        for which, factor in enumerate((u, s, vh)):
            stack.store(which, factor.at)
