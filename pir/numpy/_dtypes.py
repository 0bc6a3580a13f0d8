"""Questions about dtypes and shapes. They record nothing, and answer at once."""

from typing import Any

import numpy as np

from pir.ir.dtypes import COMPLEX128, DTYPES, FLOAT64, INT64, DType, as_dtype
from pir.ir.types import MAX_RANK
from pir.numpy._arguments import common_shape
from pir.tracing.tracer import Tracer

__all__ = ["broadcast_shapes", "can_cast", "finfo", "iinfo", "ndim", "result_type", "shape"]

API_VERSION = "2025.12"


def _described(x: Any) -> Any:
    """An array or a dtype, as an argument of `numpy.result_type`."""
    if isinstance(x, Tracer):
        return x.dtype.type(0).item() if x.weak else x.dtype
    return x if isinstance(x, type) else getattr(x, "dtype", x)


def _dtype_of(x: Any) -> DType:
    return as_dtype(x.dtype if isinstance(x, Tracer) else _described(x))


def result_type(*arrays_and_dtypes: Any) -> DType:
    return as_dtype(np.result_type(*map(_described, arrays_and_dtypes)))


def can_cast(from_: Any, to: Any, /, casting: Any = "safe") -> bool:
    return np.can_cast(_dtype_of(from_), as_dtype(to), casting)


def finfo(type: Any, /) -> Any:
    return np.finfo(_dtype_of(type))


def iinfo(type: Any, /) -> Any:
    return np.iinfo(_dtype_of(type))


def shape(x: Any, /) -> tuple[Any, ...]:
    if isinstance(x, tuple | list) and x:
        return (len(x), *shape(x[0]))
    return tuple(x.shape) if hasattr(x, "shape") else np.shape(x)


def ndim(x: Any, /) -> int:
    return x.ndim if isinstance(x, Tracer) else len(shape(x))


def broadcast_shapes(*shapes: Any) -> tuple[Any, ...]:
    return common_shape(*shapes)


class NamespaceInfo:
    """The inspection interface of the array API standard."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> None:
        return None

    def devices(self) -> tuple[None]:
        return (None,)

    def default_dtypes(self, *, device: Any = None) -> dict[str, DType]:
        return {
            "real floating": FLOAT64,
            "complex floating": COMPLEX128,
            "integral": INT64,
            "indexing": INT64,
        }

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, DType]:
        standard = (dtype for dtype in DTYPES if dtype != np.float16)
        return {dtype.name: dtype for dtype in standard if kind is None or np.isdtype(dtype, kind)}
