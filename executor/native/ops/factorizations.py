"""Native forms of the factorizations. LAPACK is not asked for vectors that nothing reads."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from executor.native.llvm.registers import Reg, constant, select
from executor.native.ops.arithmetic import maximum, minimum
from executor.native.ops.lapack import Batch, element, lapack_form, masked, put
from executor.native.ops.tables import FormTable
from executor.native.values.positions import Index, Position, Sweep
from executor.native.values.tensors import Buffer
from pir.ir.dtypes import FLOAT64, INT32

FORMS = FormTable()


def _triangle(matrix: Buffer, keeps: Callable[[Reg, Reg], Reg]) -> Callable[[Index], list[Reg]]:
    """The elements whose row and column `keeps` accepts, and zeros elsewhere."""
    return lambda index: masked(element(matrix, index), keeps(index[0].start, index[1].start))


def _is_read(batch: Batch, *results: int) -> bool:
    return any(batch.op.results[i].users for i in results)


@lapack_form(FORMS, "tensor.lu")
def _lu(batch: Batch) -> None:
    m, n, k = batch.m, batch.n, minimum(batch.m, batch.n)
    packed, pivots = batch.temporary(m, n), batch.temporary(k, dtype=INT32)
    batch.declare([m, n], [k])
    for _ in batch:
        batch.load(packed, batch.a)
        batch.call("getrf", m, n, packed, pivots)
        batch.store(0, packed)
        batch.store(1, lambda index: [pivots.at(index) - 1])


@lapack_form(FORMS, "tensor.cholesky")
def _cholesky(batch: Batch) -> None:
    n = batch.square()
    factor = batch.temporary(n, n)
    batch.declare([n, n])
    for _ in batch:
        batch.load(factor, batch.a)
        batch.check(batch.call("potrf", "L", n, factor) == 0)
        batch.store(0, _triangle(factor, operator.ge))


@lapack_form(FORMS, "tensor.eigh")
def _eigh(batch: Batch) -> None:
    n, job = batch.square(), "V" if _is_read(batch, 1) else "N"
    a, values = batch.temporary(n, n), batch.temporary(n, dtype=FLOAT64)
    indices = batch.temporary(3 + 10 * n, dtype=INT32)
    head: tuple[Any, ...]
    if is_mrrr := batch.op.attributes.get("mrrr"):
        vectors, supports = batch.temporary(n, n), batch.temporary(2 * n + 2, dtype=INT32)
        zero, reals = constant(0, FLOAT64), batch.real_workspace(1 + 24 * n, with_size=True)
        every_value = zero, zero, n, n, zero, n
        head = "syevr/heevr", job, "A", "L", n, a, *every_value, values, vectors, supports
    else:
        vectors, reals = a, batch.real_workspace(1 + 5 * n + 2 * n * n, with_size=True)
        head = "syevd/heevd", job, "L", n, a, values
    factorize = batch.workspace(
        lambda *work: batch.call(*head, *work, *reals, indices, indices.size)
    )
    batch.declare([n], [n, n])
    for _ in batch:
        batch.load(a, batch.a)
        if is_mrrr:
            batch.check_finite(a, is_lower=True)
        batch.check(factorize() == 0)
        batch.store(0, values)
        if job == "V":
            batch.store(1, vectors)


def _unpacked(vectors: Buffer, imaginary: Buffer, index: Index) -> list[Reg]:
    """A real routine gives a conjugate pair of vectors as two columns: the parts of the first."""
    row, column = index
    side = imaginary.at([column])
    first = column.start - (side < 0).to(column.start.dtype)
    re, im = (vectors.at([row, Position(j)]) for j in (first, select(side != 0, first + 1, first)))
    return [re, select(side > 0, im, select(side < 0, -im, 0))]


@lapack_form(FORMS, "tensor.eig")
def _eig(batch: Batch) -> None:
    n, job = batch.square(), "V" if _is_read(batch, 1) else "N"
    a, vectors = batch.temporary(n, n), batch.temporary(n, n)
    values = [batch.temporary(n) for _ in range(1 if batch.is_complex else 2)]
    outputs, reals = (*values, vectors, vectors), batch.real_workspace(2 * n)
    factorize = batch.workspace(
        lambda *work: batch.call("geev", "N", job, n, a, *outputs, *work, *reals)
    )
    batch.declare([n], [n, n])
    for _ in batch:
        batch.load(a, batch.a)
        batch.check_finite(a)
        batch.check(factorize() == 0)
        batch.store(0, lambda index: [part for x in values for part in element(x, index)])
        if job == "V":
            batch.store(1, vectors if batch.is_complex else partial(_unpacked, vectors, values[1]))


@lapack_form(FORMS, "tensor.qr")
def _qr(batch: Batch) -> None:
    m, n, k = batch.m, batch.n, minimum(batch.m, batch.n)
    width = m if batch.op.attributes["full"] else k
    packed, scales = batch.temporary(m, maximum(n, width)), batch.temporary(k)
    reflect = batch.workspace(lambda *work: batch.call("geqrf", m, n, packed, scales, *work))
    unpack = batch.workspace(
        lambda *work: batch.call("orgqr/ungqr", m, width, k, packed, scales, *work)
    )
    batch.declare([m, width], [width, n])
    for _ in batch:
        batch.load(packed, batch.a)
        reflect()
        batch.store(1, _triangle(packed, operator.le))
        unpack()
        batch.store(0, packed)


@lapack_form(FORMS, "tensor.svd")
def _svd(batch: Batch) -> None:
    m, n, k = batch.m, batch.n, minimum(batch.m, batch.n)
    job, width, height = ("A", m, n) if batch.op.attributes["full"] else ("S", k, k)
    job = job if _is_read(batch, 0, 2) else "N"
    a, indices = batch.temporary(m, n), batch.temporary(8 * k + 1, dtype=INT32)
    u, vh = batch.temporary(m, width), batch.temporary(height, n)
    s = batch.temporary(k, dtype=FLOAT64)
    reals = batch.real_workspace(k * (2 * maximum(m, n) + 5 * k + 7) + 1)
    factorize = batch.workspace(
        lambda *work: batch.call("gesdd", job, m, n, a, s, u, vh, *work, *reals, indices)
    )
    batch.declare(u.shape, s.shape, vh.shape)
    bases = {} if job == "N" else {0: u, 2: vh}
    for basis in bases.values():  # which LAPACK leaves as they are if the matrix is empty
        for row, column in Sweep(basis.shape):
            put(basis, [row, column], [row.start == column.start, constant(0)])
    for _ in batch:
        batch.load(a, batch.a)
        batch.check_finite(a)
        batch.check(factorize() == 0)
        for which, factor in (bases | {1: s}).items():
            batch.store(which, factor)
