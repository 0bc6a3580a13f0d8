"""Sparse direct solvers. SuperLU factors the matrix, and a derivative reuses the factors."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse.linalg
from scipy import sparse

from pir import numpy as xp
from pir.capture.unwinding import fail_if
from pir.capture.variables import load
from pir.dialects.tensor.sparse import ORDERINGS, Factors
from pir.errors import InputError, LinAlgError, ShapeError, TypeMismatchError
from pir.ir.dtypes import FLOAT32, is_complex
from pir.numpy._operators import raise_if
from pir.numpy._untraced import unless_static
from pir.scipy.sparse.arithmetic import as_dense, operand
from pir.scipy.sparse.builders import entries_of
from pir.scipy.sparse.dense import delegated, like_example, plain
from pir.scipy.sparse.entries import Entries, joined
from pir.scipy.sparse.patterns import shared
from pir.scipy.sparse.storage import Stored, constant
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import Tracer, active_trace, apply, lift, value_of, wrap


def _as_real(matrix: Entries) -> Entries:
    """A complex matrix as a real one, which acts on real and imaginary parts that alternate."""
    if not is_complex(matrix.values.dtype):
        return matrix
    re, im = xp.real(matrix.values), xp.imag(matrix.values)
    shape = 2 * matrix.shape[0], 2 * matrix.shape[1]
    corners = [(re, 0, 0), (-im, 0, 1), (im, 1, 0), (re, 1, 1)]
    parts = [Entries(x, 2 * matrix.rows + i, 2 * matrix.columns + j, shape) for x, i, j in corners]
    return joined(parts, shape)


class _Solver(NamedTuple):
    """A real matrix with its factors."""

    matrix: tuple[Any, ...]
    factors: Factors[Any]
    kind: str = "complete"

    @staticmethod
    def of(matrix: Entries, ordering: str | None, **options: Any) -> "_Solver":
        if matrix.shape[0] != matrix.shape[1]:
            raise ShapeError(f"expected a square matrix, found shape {matrix.shape}")
        if (ordering := (ordering or ORDERINGS[0]).upper()) not in ORDERINGS:
            raise InputError(f"expected `permc_spec` among {ORDERINGS}, found {ordering!r}")
        real, builder = _as_real(matrix), active_trace().builder
        given = map(value_of, real[:3])
        options = {
            name: float(constant(x, f"`{name}`")) for name, x in options.items() if x is not None
        }
        made = builder.op(
            "tensor.sparse_lu", *given, size=real.shape[0], ordering=ordering, **options
        )
        kind = "incomplete" if "drop_tol" in options else "complete"
        return _Solver(
            (lift(real.values), real.rows, real.columns), Factors(*map(wrap, made)), kind
        )

    @staticmethod
    def by_factors(factors: Factors[Any]) -> "_Solver":
        """For constant factors. No derivative goes to their matrix, so it needs no entries."""
        nowhere = shared(np.zeros(0))
        return _Solver((np.zeros(0, factors.diagonal.dtype), nowhere, nowhere), factors)

    def solve(self, b: Tracer, is_adjoint: bool) -> Tracer:
        """Solve for each vector along the last axis. A complex `b` is for a complex matrix."""
        if is_complex(b.dtype):
            parts = xp.reshape(xp.stack([xp.real(b), xp.imag(b)], axis=-1), (*b.shape[:-1], -1))
            x = self.solve(parts, is_adjoint)
            return xp.astype(x[..., ::2] + 1j * x[..., 1::2], b.dtype)
        options = {"transposed": is_adjoint, "incomplete": self.kind != "complete"}
        return apply("sparse_solve", b, *self.matrix, *self.factors, **options)

    @property
    def is_singular(self) -> Any:
        return xp.any(xp.isnan(self.factors.diagonal))


def _vectors(b: Tracer, n: int, dtype: Any) -> Tracer:
    """The columns of a right-hand side, along the last axis."""
    if b.ndim not in (1, 2) or (isinstance(b.shape[0], int) and b.shape[0] != n):
        raise ShapeError(f"expected a right-hand side with {n} rows, found shape {b.shape}")
    return xp.astype(xp.reshape(b, (n, *b.shape[1:])).T, dtype)


def _solve(matrix: Entries, b: Tracer, ordering: str | None) -> tuple[Tracer, _Solver]:
    dtype = np.result_type(matrix.values.dtype, b.dtype, FLOAT32)
    if is_complex(dtype) and not is_complex(matrix.values.dtype):
        solver = _Solver.of(matrix.astype(np.finfo(dtype).dtype), ordering)
        vectors = _vectors(b, matrix.shape[0], dtype)
        re, im = solver.solve(xp.stack([xp.real(vectors), xp.imag(vectors)]), False)
        return xp.astype(re + 1j * im, dtype).T, solver
    solver = _Solver.of(matrix.astype(dtype), ordering)
    return solver.solve(_vectors(b, matrix.shape[0], dtype), False).T, solver


def spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Any:
    b = operand(b)
    x, _ = _solve(entries_of(A), as_dense(b), permc_spec)
    if x.ndim == 2 and x.type.shape[1] == 1:
        return x[:, 0]
    if isinstance(b, Stored) and x.ndim == 2:
        is_kept = isinstance(A, Stored) and A.format in ("csc", "csr")
        return like_example((A._kind if is_kept else sparse.csc_array)(x.shape), x)
    return x


def spsolve_triangular(
    A: Any,
    b: Any,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
) -> Tracer:
    matrix = entries_of(A)
    distance = matrix.rows - matrix.columns if lower else matrix.columns - matrix.rows
    matrix = matrix.where(distance >= int(unit_diagonal))
    if unit_diagonal:
        steps = np.arange(n := matrix.shape[0])
        matrix = joined(
            [matrix, Entries(xp.ones(n, matrix.values.dtype), steps, steps, (n, n))], matrix.shape
        )
    # An upper triangle is its own factor, and a lower one becomes one if all is reversed.
    flip = slice(None, None, -1 if lower else 1)
    if lower:
        matrix = matrix.at(
            matrix.shape[0] - 1 - matrix.rows, matrix.shape[1] - 1 - matrix.columns, matrix.shape
        )
    x, solver = _solve(matrix, lift(plain(b))[flip], "NATURAL")
    raise_if(solver.is_singular, LinAlgError, "A is singular: zero entry on diagonal.")
    return lift(x[flip])


def _real_factors(lu: Any) -> Factors[Any]:
    """The factors of `_as_real(A)`, from those of a complex `A`.

    A complex number is a block of 2 by 2, so `U` is triangular but for the blocks on its diagonal.
    Each has an LU of its own, after a swap of its columns if the imaginary part is the larger.
    """
    turn, n = np.array([[0, -1], [1, 0]]), lu.shape[0]
    lower, upper = (
        sparse.kron(x.real, np.eye(2)) + sparse.kron(x.imag, turn) for x in (lu.L, lu.U)
    )
    pivots, evens = lu.U.diagonal(), 2 * np.arange(n)
    is_swapped = abs(pivots.imag) > abs(pivots.real)
    swaps = np.arange(2 * n) ^ np.repeat(is_swapped, 2)
    upper = upper.tocsc()[:, swaps]
    ratios = upper.diagonal(-1)[::2] / upper.diagonal()[::2]
    below = sparse.csc_array((ratios, (evens + 1, evens)), upper.shape)
    dtype = pivots.real.dtype
    rows, columns = ((2 * x[:, None] + [0, 1]).ravel() for x in (lu.perm_r, lu.perm_c))
    return Factors.of(
        SimpleNamespace(
            L=sparse.csc_array(sparse.tril(lower + lower @ below), dtype=dtype),
            U=sparse.csc_array(sparse.triu(upper - below @ upper), dtype=dtype),
            perm_r=rows,
            perm_c=swaps[columns],
        )
    )


class LU(Surrogate):
    """The surrogate of `SuperLU`."""

    def __init__(self, solver: _Solver, dtype: Any) -> None:
        self._solver, self._dtype = solver, np.dtype(dtype)

    @property
    def shape(self) -> tuple[int, int]:
        n = self._solver.factors.diagonal.shape[0] // (2 if is_complex(self._dtype) else 1)
        return n, n

    @staticmethod
    def of(original: Any) -> Surrogate:
        factors = Factors.of(original)
        if not is_complex(dtype := factors.diagonal.dtype):
            return LU(_Solver.by_factors(factors), dtype)
        return LU(_Solver.by_factors(_real_factors(original)), dtype)

    def solve(self, rhs: Any, trans: str = "N") -> Any:
        b = lift(plain(load(rhs)))
        if trans not in ("N", "T", "H"):
            raise InputError(f"expected `trans` to be N, T or H, found {trans!r}")
        if not np.can_cast(b.dtype, self._dtype):
            raise TypeMismatchError(f"cannot cast {b.dtype} to the factors' {self._dtype} safely")
        x = _vectors(b, self.shape[0], self._dtype)
        x = xp.conj(x) if trans == "T" else x
        x = self._solver.solve(x, trans != "N")
        return (xp.conj(x) if trans == "T" else x).T

    def example(self) -> Any:
        return scipy.sparse.linalg.splu(sparse.csc_array(np.ones((1, 1), self._dtype)))

    def __getattr__(self, name: str) -> Any:
        return delegated(self, name)


LU.__name__ = "SuperLU"


def _factored(A: Any, ordering: str | None, **options: Any) -> LU:
    matrix = entries_of(A)
    matrix = matrix.astype(np.result_type(matrix.values.dtype, FLOAT32))
    solver = _Solver.of(matrix, ordering, **options)
    fail_if(solver.is_singular, RuntimeError, "Factor is exactly singular")
    return LU(solver, matrix.values.dtype)


@unless_static(scipy.sparse.linalg.splu)
def splu(A: Any, permc_spec: str | None = None, diag_pivot_thresh: Any = None) -> LU:
    return _factored(A, permc_spec, diag_pivot_thresh=diag_pivot_thresh)


@unless_static(scipy.sparse.linalg.spilu)
def spilu(
    A: Any,
    drop_tol: Any = 1e-4,
    fill_factor: Any = None,
    permc_spec: str | None = None,
    diag_pivot_thresh: Any = None,
) -> LU:
    options = {"fill_factor": fill_factor, "diag_pivot_thresh": diag_pivot_thresh}
    return _factored(A, permc_spec, drop_tol=drop_tol, **options)


def factorized(A: Any) -> Any:
    return _factored(A, None).solve
