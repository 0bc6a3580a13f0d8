"""Kernels of the special functions. SciPy is loaded when the first is needed."""

from functools import partial
from typing import Any

import numpy as np

from executor.kernels.tables import Kernel, KernelTable
from pir.devices import Device
from pir.ir import Operation
from pir.ir.dtypes import FLOATS

KERNELS = KernelTable()


def _in_scipy(name: str, op: Operation) -> Kernel:
    import scipy.special

    function, dtype = getattr(scipy.special, name), op.result.dtype
    return lambda x: function(x, dtype=np.float64).astype(dtype, copy=False)


def _in_torch(name: str, device: Device, x: Any) -> Any:
    xp = device.xp
    result = xp.astype(getattr(xp.special, name)(xp.astype(x, xp.float64)), x.dtype)
    return xp.where(x == -np.inf, x, result) if name == "gammaln" else result


for _name in ("erf", "erfc", "erfinv", "gammaln", "expit"):
    KERNELS.binder(f"tensor.{_name}", FLOATS)(partial(_in_scipy, _name))
    KERNELS.portable(f"tensor.{_name}", FLOATS, "torch")(partial(_in_torch, _name))
KERNELS.portable("tensor.expit", FLOATS)(lambda device, x: 1 / (1 + device.xp.exp(-x)))
