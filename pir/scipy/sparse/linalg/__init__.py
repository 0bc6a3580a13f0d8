"""pir's version of `scipy.sparse.linalg`. Each solver's derivative is that of the solution."""

import scipy.sparse.linalg

from pir.scipy.sparse.linalg.direct import LU, factorized, splu, spsolve, spsolve_triangular
from pir.scipy.sparse.matrix import SparseMatrix, matrix_power
from pir.scipy.sparse.storage import KINDS

__all__ = ["factorized", "matrix_power", "splu", "spsolve", "spsolve_triangular"]

SURROGATES = {**dict.fromkeys(KINDS, SparseMatrix), scipy.sparse.linalg.SuperLU: LU}
