"""pir's versions of the functions of `scipy.linalg`. None uses its leave to overwrite an array.

Most are a few lines over `pir.numpy.linalg`. Leading axes hold a stack of matrices.
"""

# ruff: noqa: F403
from pir.scipy.linalg._banded import *
from pir.scipy.linalg._builders import *
from pir.scipy.linalg._equations import *
from pir.scipy.linalg._factors import *
from pir.scipy.linalg._functions import *
from pir.scipy.linalg._spectra import *
from pir.scipy.linalg._systems import *

__all__ = [name for name in dir() if not name.startswith("_")]
