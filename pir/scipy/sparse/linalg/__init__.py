"""pir's version of `scipy.sparse.linalg`. Each solver's derivative is that of the solution."""

from typing import Any

from scipy.sparse import linalg

from pir import numpy as xp
from pir.errors import NeedsPythonError
from pir.scipy.sparse.arithmetic import matrix_power, on_examples
from pir.scipy.sparse.linalg.direct import LU, factorized, spilu, splu, spsolve, spsolve_triangular
from pir.scipy.sparse.linalg.iterative import bicgstab, cg, gmres
from pir.scipy.sparse.linalg.operators import LinearOperator, Operator, aslinearoperator
from pir.scipy.sparse.matrix import SparseMatrix
from pir.scipy.sparse.storage import KINDS
from pir.tracing.surrogates import Surrogate

__all__ = [
    "LinearOperator", "aslinearoperator", "bicgstab", "cg", "factorized", "gmres", "matrix_power",
    "norm", "spilu", "splu", "spsolve", "spsolve_triangular",
]  # fmt: skip


def surrogate_for(kind: type) -> type[Surrogate] | None:
    if issubclass(kind, linalg.LinearOperator):
        return Operator
    return SparseMatrix if kind in KINDS else LU if kind is linalg.SuperLU else None


def norm(x: Any, ord: Any = None, axis: Any = None) -> Any:
    if axis is None and ord in (None, "fro", "f"):
        on_examples(linalg.norm, x)
        return xp.linalg.norm(x.distinct_entries.values)
    if isinstance(axis, tuple) or ord not in ((1, xp.inf) if axis is None else (None, 1, 2)):
        raise NeedsPythonError(
            f"the norm of a sparse matrix cannot be traced with `ord` {ord} and `axis` {axis}"
        )
    entries, power = x.distinct_entries, 1 if axis is None else ord or 2
    is_by_rows = ord != 1 if axis is None else axis % 2
    sums = (entries if is_by_rows else entries.T).holding(abs(entries.values) ** power).sums()
    return xp.max(sums) if axis is None else sums ** (1 / power)
