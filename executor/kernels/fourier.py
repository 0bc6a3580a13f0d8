"""Kernels of the Fourier, cosine and sine transforms, by `scipy.fft`."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from executor.kernels.tables import Kernel, KernelTable
from pir.dialects.tensor.fourier import check_shape
from pir.ir import Operation
from pir.ir.dtypes import LAPACK_DTYPES

KERNELS = KernelTable()


def _fft(library: Any, x: Any, *, axis: Any, inverse: bool) -> Any:
    return library.ifftn(x, axes=axis, norm="forward") if inverse else library.fftn(x, axes=axis)


def _rfft(library: Any, x: Any, *, axis: Any) -> Any:
    return library.rfftn(x, axes=axis)


def _irfft(library: Any, x: Any, *n: int, axis: Any, shape: Any) -> Any:
    sizes = [*(x.shape[a] for a in axis[:-1]), *(n or shape)]
    return library.irfftn(x, s=sizes, axes=axis, norm="forward")


def _dct(library: Any, x: Any, *, axis: Any, type: int, sine: bool) -> Any:
    return (library.dstn if sine else library.dctn)(x, type, axes=axis)


def _bind(transform: Callable[..., Any], op: Operation) -> Kernel:
    bound = partial(transform, import_module("scipy.fft"), **op.attributes)

    def run(x: Any, *sizes: Any) -> Any:
        lengths = [max(int(n), 0) for n in sizes]
        check_shape(op, x.shape, *(lengths or op.attributes.get("shape", ())))
        return bound(x, *lengths)

    return run


for _name, _transform in {"fft": _fft, "rfft": _rfft, "irfft": _irfft, "dct": _dct}.items():
    KERNELS.binder(f"tensor.{_name}", LAPACK_DTYPES)(partial(_bind, _transform))
