"""pir's versions of the functions of `scipy.special`."""

from pir.numpy._special import *  # noqa: F403
from pir.numpy._special import __all__ as __all__
