"""pir's versions of the root finders of `scipy.optimize`. Each root has the implicit derivative."""

from pir.scipy.optimize.iterations import fixed_point, newton
from pir.scipy.optimize.scalars import bisect, brenth, brentq, ridder, root_scalar, toms748
from pir.scipy.optimize.systems import fsolve, root

__all__ = [
    "bisect",
    "brenth",
    "brentq",
    "fixed_point",
    "fsolve",
    "newton",
    "ridder",
    "root",
    "root_scalar",
    "toms748",
]
