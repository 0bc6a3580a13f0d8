"""Calls of SciPy's LAPACK, and the loop over a batch of matrices that its ops' forms share.

Each matrix is copied by columns into double precision, which is how NumPy computes float32 too.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import Any

from executor.kernels.linalg import FAULTS
from executor.native.llvm.code import module
from executor.native.llvm.foreign import has_plain_blas, scipy_function
from executor.native.llvm.memory import variable
from executor.native.llvm.registers import FALSE, Reg, call, constant, select
from executor.native.ops.arithmetic import maximum, minimum
from executor.native.ops.complex import parts_of
from executor.native.ops.tables import FormTable
from executor.native.python.callbacks import call_kernel
from executor.native.runtime.faults import consume_fuel, require, require_shape
from executor.native.values.held import Held
from executor.native.values.positions import Index, Sweep, product
from executor.native.values.tensors import Buffer, Tensor, allocate_for, blank
from pir.errors import LinAlgError
from pir.ir import Operation
from pir.ir.dtypes import COMPLEX128, FLOAT64, INT32, UINT8, DType, is_complex, real_dtype

_MAX_ON_C_STACK = 256
_MAX_SIZE = 2**31 - 1
"""LAPACK counts in 32 bits."""
_TOO_LARGE = "the matrix is too large for LAPACK"


def element(x: Tensor, index: Index) -> list[Reg]:
    """The parts of one element: two if it is complex."""
    return [part.at(index) for part in (parts_of(x) if isinstance(x, Buffer) else [x])]


def put(x: Buffer, index: Index, parts: Sequence[Reg]) -> None:
    for buffer, part in zip(parts_of(x), parts, strict=False):
        buffer.put(index, part.to(buffer.dtype))


def masked(parts: Sequence[Reg], is_kept: Reg) -> list[Reg]:
    return [select(is_kept, part, 0) for part in parts]


class Batch:
    """The loop of one op over a batch of matrices, with the scratch memory that LAPACK needs."""

    def __init__(self, op: Operation, a: Tensor) -> None:
        self.op, self.a = op, a
        *self.batch_shape, self.m, self.n = a.shape
        self.is_complex = is_complex(a.dtype)
        self.dtype = COMPLEX128 if self.is_complex else FLOAT64
        self.place: Index = ()
        """The index of the current matrix."""
        self.scratch: list[Buffer] = []
        self.results: list[Buffer] = []

    def __iter__(self) -> Iterator[None]:
        for place in Sweep(self.batch_shape):
            self.place = place
            consume_fuel(self.m * self.n * minimum(self.m, self.n) + 100)
            yield

    def call(self, name: str, *arguments: str | Reg | Buffer) -> Reg:
        """Call the routine for this dtype, and return its `info`.

        A matrix stands for its data and its leading dimension. `name` lacks the letter of the
        dtype, and is a real and a complex name with a `/` between if the rest differs too.
        """
        pointers = []
        for x in arguments:
            if isinstance(x, Buffer):
                pointers.append(x.data)
                numbers = [maximum(x.shape[0], constant(1)).to(INT32)] * (len(x.shape) == 2)
            elif isinstance(x, str):
                numbers = [constant(ord(x), UINT8)]
            else:
                numbers = [x if x.dtype == FLOAT64 else x.to(INT32)]
            pointers += [variable(number).pointer for number in numbers]
        module().uses_lapack = True
        info, names = variable(constant(0, INT32)), name.split("/")
        routine = f"z{names[-1]}" if self.is_complex else f"d{names[0]}"
        call(scipy_function("linalg.cython_lapack", routine), None, *pointers, info.pointer)
        return info.get()

    def square(self) -> Reg:
        require_shape(self.m == self.n, "expected square matrices, found shape {}", self.a.shape)
        return self.n

    def temporary(self, *shape: Reg, dtype: DType | None = None) -> Buffer:
        dtype = dtype or self.dtype
        for size in shape:
            require_shape(size <= _MAX_SIZE, _TOO_LARGE)
        words = [*shape, constant(2)] if is_complex(dtype) else shape
        known = product(words).known
        flat = blank(real_dtype(dtype), words, known is not None and known <= _MAX_ON_C_STACK)
        self.scratch.append(flat)
        return Buffer(dtype, shape, flat.data, None, [constant(1), shape[0]][: len(shape)])

    def real_workspace(self, size: Reg, with_size: bool = False) -> list[Reg | Buffer]:
        """The arguments for it, which only a complex routine has."""
        if not self.is_complex:
            return []
        return [self.temporary(size, dtype=FLOAT64), *[size] * with_size]

    def workspace(self, routine: Callable[[Buffer, Reg], Reg]) -> Callable[[], Reg]:
        """Query a routine for its workspace, and return a function that calls it with one."""
        answer = self.temporary(constant(1))
        routine(answer, constant(-1))
        wanted = parts_of(answer)[0].item
        require_shape((wanted >= 0) & (wanted <= _MAX_SIZE), _TOO_LARGE)
        size = maximum(wanted.to(self.n.dtype), constant(1))
        work = self.temporary(size)
        return lambda: routine(work, size)

    def declare(self, *shapes: Sequence[Reg]) -> None:
        """Make the op's results, given the shape of each for one matrix."""
        pairs = zip(self.op.results, shapes, strict=True)
        self.results = [allocate_for(x.tensor, [*self.batch_shape, *shape]) for x, shape in pairs]

    def read(self, x: Tensor, *index: Any) -> list[Reg]:
        """An element of an operand's current matrix."""
        return element(x, [*self.place, *index])

    def load(self, buffer: Buffer, x: Tensor) -> None:
        for index in Sweep(x.shape[-2:]):
            put(buffer, index, self.read(x, *index))

    def store(self, which: int, source: Buffer | Callable[[Index], Sequence[Reg]]) -> None:
        result = self.results[which]
        for index in Sweep(result.shape[len(self.batch_shape) :], None, 1):
            parts = element(source, index) if isinstance(source, Buffer) else source(index)
            put(result, [*self.place, *index], parts)

    def check(self, holds: Reg) -> None:
        require(holds, LinAlgError, FAULTS[self.op.name])

    def check_finite(self, matrix: Buffer, is_lower: bool = False) -> None:
        """For the routines that may never return from an infinity or a NaN."""
        for row, column in Sweep(matrix.shape):
            is_unread = (row.start < column.start) if is_lower else FALSE
            for part in element(matrix, [row, column]):
                self.check((abs(part) < math.inf) | is_unread)


def lapack_form(forms: FormTable, *names: str) -> Callable[[Callable[..., None]], Any]:
    """Enter a form that is written as a function of a `Batch` and the operands after the first."""

    def register(write: Callable[..., None]) -> Any:
        @forms.eager(*names)
        @wraps(write)
        def run(op: Operation, a: Tensor, *others: Tensor) -> Sequence[Held]:
            if not has_plain_blas():
                return call_kernel(op, [a, *others])
            batch = Batch(op, a)
            write(batch, *others)
            for buffer in batch.scratch:
                buffer.release()
            return batch.results

        return run

    return register
