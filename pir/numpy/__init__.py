"""NumPy's functions for traced arrays, with NumPy 2's names, promotion and broadcasting.

It has all of the array API standard's main namespace.
Called on plain values, outside any traced function, the functions compute at once.
"""

# Read `_products.py` first: like the other modules that `_functions.py` gathers, it composes ops in
# the active trace. `_dispatch.py` routes NumPy's own functions to those, `_tracer.py` makes them
# the methods of a traced array, and `_eager.py` lets them be called outside a trace.

from pir.numpy import _constants, _dtypes, _eager
from pir.numpy import fft as fft
from pir.numpy import linalg as linalg
from pir.numpy._dtypes import API_VERSION as __array_api_version__  # noqa: F401
from pir.numpy._dtypes import NamespaceInfo as __array_namespace_info__  # noqa: F401
from pir.numpy._functions import *  # noqa: F403

__all__ = [name for name in dir() if not name.startswith("_")]

_eager.make_traceable(globals(), {*__all__} - {*_dtypes.__all__, *vars(_constants)})
