"""Special functions, as in `scipy.special`. Floats keep their dtype; the rest become float64."""

from pir.numpy._eager import make_traceable
from pir.numpy._special import *  # noqa: F403
from pir.numpy._special import __all__ as __all__

make_traceable(globals(), __all__)
