"""Reductions, scans, searches and products."""

from functools import partial

import numpy as np

from executor.kernels.registry import Kernel, binder, kernel
from pir.ir import Operation


def _reduce(ufunc: np.ufunc, op: Operation) -> Kernel:
    return partial(ufunc.reduce, dtype=op.result.dtype, **op.attributes)


for _name, _ufunc in {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "all": np.logical_and,
    "any": np.logical_or,
}.items():
    binder(f"tensor.{_name}")(partial(_reduce, _ufunc))

kernel("tensor.argmax")(lambda x, axis, keepdims: np.argmax(x, axis[0], keepdims=keepdims))
kernel("tensor.argmin")(lambda x, axis, keepdims: np.argmin(x, axis[0], keepdims=keepdims))
kernel("tensor.cumulative_sum")(lambda x, axis: np.add.accumulate(x, axis, x.dtype))
kernel("tensor.cumulative_prod")(lambda x, axis: np.multiply.accumulate(x, axis, x.dtype))
kernel("tensor.argsort")(lambda x, axis: np.argsort(x, axis, kind="stable"))
kernel("tensor.searchsorted")(lambda x, keys, side: np.searchsorted(x, keys, side))
kernel("tensor.nonzero")(np.flatnonzero)
kernel("tensor.matmul")(np.matmul)
