"""Kernels of the Fourier, cosine and sine transforms, by `scipy.fft` or a device's library."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from executor.kernels.tables import Kernel, KernelTable
from pir.devices import HOST, Device
from pir.dialects.tensor.fourier import check_shape
from pir.ir import Operation

KERNELS = KernelTable()


def _fft(library: Any, x: Any, *, axis: Any, inverse: bool) -> Any:
    x = x if isinstance(x, np.ndarray) else x + 0j  # the standard takes no real array
    return library.ifftn(x, axes=axis, norm="forward") if inverse else library.fftn(x, axes=axis)


def _rfft(library: Any, x: Any, *, axis: Any) -> Any:
    return library.rfftn(x, axes=axis)


def _irfft(library: Any, x: Any, *n: int, axis: Any, shape: Any) -> Any:
    sizes = [*(x.shape[a] for a in axis[:-1]), *(n or shape)]
    return library.irfftn(x, s=sizes, axes=axis, norm="forward")


def _dct(library: Any, x: Any, *, axis: Any, type: int, sine: bool) -> Any:
    return (library.dstn if sine else library.dctn)(x, type, axes=axis)


def _bind(transform: Kernel, op: Operation, device: Device = HOST) -> Kernel:
    library = import_module("scipy.fft") if device is HOST else device.xp.fft
    bound = partial(transform, library, **op.attributes)

    def run(x: Any, *sizes: Any) -> Any:
        lengths = [max(int(n), 0) for n in sizes]
        check_shape(op, tuple(x.shape), *(lengths or op.attributes.get("shape", ())))
        return bound(x, *lengths)

    return run


_IN_THE_STANDARD: dict[str, Kernel] = {"fft": _fft, "rfft": _rfft, "irfft": _irfft}
for _name, _transform in _IN_THE_STANDARD.items():
    KERNELS.binder_everywhere(f"tensor.{_name}")(partial(_bind, _transform))
KERNELS.binder("tensor.dct")(partial(_bind, _dct))
