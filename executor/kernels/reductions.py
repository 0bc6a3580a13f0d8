"""Reductions, scans and searches."""

from functools import partial

import numpy as np

from executor.kernels.registry import NUMBERS, Kernel, binder, kernel
from pir.ir import Operation
from pir.ir.dtypes import BOOL, DType


def _reduce(ufunc: np.ufunc, op: Operation) -> Kernel:
    return partial(ufunc.reduce, dtype=op.result.dtype, **op.attributes)


_FOLDS: dict[str, tuple[np.ufunc, list[DType] | None]] = {
    "sum": (np.add, NUMBERS),
    "prod": (np.multiply, NUMBERS),
    "max": (np.maximum, None),
    "min": (np.minimum, None),
    "all": (np.logical_and, [BOOL]),
    "any": (np.logical_or, [BOOL]),
}
for _name, (_ufunc, _dtypes) in _FOLDS.items():
    binder(f"tensor.{_name}", dtypes=_dtypes)(partial(_reduce, _ufunc))

kernel("tensor.argmax")(lambda x, axis, keepdims: np.argmax(x, axis[0], keepdims=keepdims))
kernel("tensor.argmin")(lambda x, axis, keepdims: np.argmin(x, axis[0], keepdims=keepdims))
kernel("tensor.cumulative_sum", dtypes=NUMBERS)(lambda x, axis: np.add.accumulate(x, axis, x.dtype))
kernel("tensor.cumulative_prod", dtypes=NUMBERS)(
    lambda x, axis: np.multiply.accumulate(x, axis, x.dtype)
)
kernel("tensor.argsort")(lambda x, axis: np.argsort(x, axis, kind="stable"))
kernel("tensor.searchsorted")(lambda x, keys, side: np.searchsorted(x, keys, side))
kernel("tensor.nonzero", dtypes=[BOOL])(np.flatnonzero)
