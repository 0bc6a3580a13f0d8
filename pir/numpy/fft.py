"""Discrete Fourier transforms, as in `numpy.fft`."""

from pir.numpy._eager import make_traceable
from pir.numpy._fft import *  # noqa: F403
from pir.numpy._fft import __all__ as __all__

make_traceable(globals(), __all__)
