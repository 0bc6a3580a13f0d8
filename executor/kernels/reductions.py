"""Reductions and products."""

from functools import partial

import numpy as np

from executor.kernels.registry import Kernel, binder, kernel
from pir.ir import Operation


def _reduce(ufunc: np.ufunc, op: Operation) -> Kernel:
    return partial(ufunc.reduce, dtype=op.result.dtype, **op.attributes)


for _name, _ufunc in {
    "sum": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "all": np.logical_and,
    "any": np.logical_or,
}.items():
    binder(f"tensor.{_name}")(partial(_reduce, _ufunc))

kernel("tensor.matmul")(np.matmul)
