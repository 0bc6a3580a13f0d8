"""Linear algebra on LAPACK, as in `numpy.linalg`. Leading axes hold a stack of matrices.

A Hermitian or triangular matrix is read from one triangle, so the other has no derivative.
"""

from pir.numpy._eager import make_traceable
from pir.numpy._linalg import *  # noqa: F403
from pir.numpy._linalg import __all__ as __all__

make_traceable(globals(), __all__)
