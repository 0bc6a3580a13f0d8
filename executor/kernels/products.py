"""Kernels of the matrix product."""

from typing import Any

import numpy as np

from executor.kernels.tables import Kernel, KernelTable
from pir.devices import Device
from pir.ir import Operation
from pir.ir.types import Array

KERNELS = KernelTable()


def _term_by_term(xp: Any, a: Any, b: Any, shape: tuple[int, ...]) -> Any:
    """The product in which zero times anything is zero. Only its finite terms go to BLAS."""
    a, b = a[None, :] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    is_finite = xp.all(xp.isfinite(a), axis=tuple(range(a.ndim - 1)))
    is_finite &= xp.all(xp.isfinite(b), axis=(*range(b.ndim - 2), b.ndim - 1))
    total = xp.where(is_finite, a, 0) @ xp.where(is_finite[:, None], b, 0)
    for k in map(int, xp.nonzero(~is_finite)[0]):
        x, y = a[..., k : k + 1], b[..., k : k + 1, :]
        total += xp.where((x == 0) | (y == 0), 0, x * y)
    return xp.reshape(total, shape)


def _scaling(a: Array, b: Array) -> Any:
    product = a @ b
    squares = np.vdot(product, product)  # the quickest way to ask whether any is NaN
    return product if squares == squares else _term_by_term(np, a, b, product.shape)[()]


@KERNELS.binder("tensor.matmul")
def _matmul(op: Operation) -> Kernel:
    return _scaling if op.attributes.get("scales") else np.matmul


@KERNELS.portable("tensor.matmul")
def _on_device(device: Device, a: Any, b: Any, *, scales: bool = False) -> Any:
    xp, product = device.xp, device.xp.matmul(a, b)
    has_nans = scales and xp.any(product != product)
    return _term_by_term(xp, a, b, tuple(product.shape)) if has_nans else product
