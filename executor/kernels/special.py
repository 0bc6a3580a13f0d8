"""Special functions run SciPy's, which is loaded when the first is needed."""

from functools import partial

import numpy as np

from executor.kernels.registry import FLOATS, Kernel, binder
from pir.dialects.tensor.special import SCIPY_NAMES
from pir.ir import Operation


def _bind(name: str, op: Operation) -> Kernel:
    import scipy.special

    function, dtype = getattr(scipy.special, name), op.result.dtype
    return lambda x: function(x, dtype=np.float64).astype(dtype, copy=False)


for _name in SCIPY_NAMES:
    binder(f"tensor.{_name}", dtypes=FLOATS)(partial(_bind, _name))
