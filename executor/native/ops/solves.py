"""Native forms of the linear systems and the determinants."""

import math
from collections.abc import Callable, Sequence

from executor.native.llvm.flow import counting
from executor.native.llvm.memory import variable
from executor.native.llvm.registers import Reg, constant, select
from executor.native.ops.arithmetic import maximum
from executor.native.ops.lapack import Batch, element, lapack_form, put
from executor.native.ops.tables import FormTable
from executor.native.ops.transcendental import library
from executor.native.runtime.faults import require_shape
from executor.native.values.positions import ORIGIN, Position, Sweep, same_shape
from executor.native.values.tensors import Buffer, Tensor
from pir.dialects.tensor.bands import MISMATCH, WRONG_WIDTH
from pir.ir.dtypes import FLOAT64, INT32

FORMS = FormTable()


_NOT_A_SYSTEM = "expected shapes [..., n, n] and [..., n, k], found {} and {}"


def _solver(batch: Batch, b: Tensor, mismatch: str) -> Callable[..., None]:
    """A function that solves the current system, given a routine and its arguments before `b`."""
    fits = same_shape([*batch.batch_shape, batch.n], b.shape[:-1])
    require_shape(fits, mismatch, batch.a.shape, b.shape)
    batch.declare(b.shape[-2:])
    right = batch.temporary(*b.shape[-2:])

    def solve(routine: str, *arguments: str | Reg | Buffer) -> None:
        batch.load(right, b)
        batch.check(batch.call(routine, *arguments, right) == 0)
        batch.store(0, right)

    return solve


@lapack_form(FORMS, "tensor.solve")
def _solve(batch: Batch, b: Tensor) -> None:
    n, solve = batch.square(), _solver(batch, b, _NOT_A_SYSTEM)
    left, pivots = batch.temporary(n, n), batch.temporary(n, dtype=INT32)
    for _ in batch:
        batch.load(left, batch.a)
        solve("gesv", n, b.shape[-1], left, pivots)


@lapack_form(FORMS, "tensor.solve_triangular")
def _solve_triangular(batch: Batch, b: Tensor) -> None:
    a, n, solve = batch.a, batch.square(), _solver(batch, b, _NOT_A_SYSTEM)
    side, other = ("L", "U") if batch.op.attributes["lower"] else ("U", "L")
    if isinstance(a, Buffer) and a.dtype == batch.dtype:
        for _ in batch:  # a copy would cost more than the solve, and rows are a transpose's columns
            transpose = Buffer(a.dtype, [n, n], a.address([*batch.place, ORIGIN, ORIGIN]), None)
            solve("trtrs", other, "T", "N", n, b.shape[-1], transpose)
        return
    left = batch.temporary(n, n)
    for _ in batch:
        batch.load(left, a)
        solve("trtrs", side, "N", "N", n, b.shape[-1], left)


def _load_diagonal(batch: Batch, vector: Buffer, row: int, first: int = 0) -> None:
    for (i,) in Sweep(vector.shape):
        put(vector, [i], batch.read(batch.a, Position(constant(row)), i + constant(first)))


def _off_diagonal(batch: Batch) -> Buffer:
    return batch.temporary(maximum(batch.n - 1, constant(0)))


@lapack_form(FORMS, "tensor.solve_banded")
def _solve_banded(batch: Batch, b: Tensor) -> None:
    lower, upper = (constant(batch.op.attributes[side]) for side in ("lower", "upper"))
    require_shape(batch.m == lower + upper + 1, WRONG_WIDTH, lower + upper + 1, batch.m)
    n, k, solve = batch.n, b.shape[-1], _solver(batch, b, MISMATCH)
    if lower.known == upper.known == 1:
        diagonals = _off_diagonal(batch), batch.temporary(n), _off_diagonal(batch)
        for _ in batch:
            for vector, row, first in zip(diagonals, (2, 1, 0), (0, 0, 1), strict=True):
                _load_diagonal(batch, vector, row, first)
            solve("gtsv", n, k, *diagonals)
        return
    bands, pivots = batch.temporary(lower + batch.m, n), batch.temporary(n, dtype=INT32)
    for _ in batch:
        for j, i in Sweep([n, batch.m]):  # the rows above are for what pivoting fills in
            put(bands, [i + lower, j], batch.read(batch.a, i, j))
        solve("gbsv", n, lower, upper, k, bands, pivots)


@lapack_form(FORMS, "tensor.solve_definite_banded")
def _solve_definite_banded(batch: Batch, b: Tensor) -> None:
    require_shape(batch.m > 0, MISMATCH, batch.a.shape, b.shape)
    n, k, solve = batch.n, b.shape[-1], _solver(batch, b, MISMATCH)
    if batch.m.known == 2:
        diagonals = batch.temporary(n, dtype=FLOAT64), _off_diagonal(batch)
        for _ in batch:
            for row, vector in enumerate(diagonals):
                _load_diagonal(batch, vector, row)
            solve("ptsv", n, k, *diagonals)
        return
    bands = batch.temporary(batch.m, n)
    for _ in batch:
        batch.load(bands, batch.a)
        solve("pbsv", "L", n, batch.m - 1, k, bands)


def _times(a: Sequence[Reg], b: Sequence[Reg]) -> list[Reg]:
    if len(a) == 1:
        return [a[0] * b[0]]
    return [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]


@lapack_form(FORMS, "tensor.det", "tensor.slogdet")
def _determinant(batch: Batch) -> None:
    n = batch.square()
    lu, pivots = batch.temporary(n, n), batch.temporary(n, dtype=INT32)
    batch.declare(*[[]] * len(batch.op.results))
    for _ in batch:
        batch.load(lu, batch.a)
        is_singular = batch.call("getrf", n, n, lu, pivots) != 0
        sign = [variable(constant(x, FLOAT64)) for x in [1, 0][: 1 + batch.is_complex]]
        total = variable(constant(0, FLOAT64))
        for i in counting(0, n):
            pivot = element(lu, [Position(i)] * 2)
            if batch.is_complex:
                size = library("hypot")(*pivot)
                unit = [part / size for part in pivot]
            else:
                size, unit = abs(pivot[0]), [select(pivot[0] < 0, constant(-1, FLOAT64), 1)]
            is_swapped = pivots.at([Position(i)]) != (i + 1).to(INT32)
            for cell, part in zip(sign, _times([x.get() for x in sign], unit), strict=True):
                cell.set(select(is_swapped, -part, part))
            total.add(library("log")(size))
        log = select(is_singular, -math.inf, total.get())
        results = [[select(is_singular, 0, x.get()) for x in sign], [log]]
        if len(batch.results) == 1:
            results = [[part * library("exp")(log) for part in results[0]]]
        for buffer, parts in zip(batch.results, results, strict=True):
            put(buffer, batch.place, parts)
