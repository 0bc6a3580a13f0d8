"""Reads what a user passes as an array: NumPy's, another library's, or nested numbers."""

from functools import lru_cache
from typing import Any

import numpy as np

from pir.devices import is_foreign
from pir.dialects.tensor.constants import as_array
from pir.errors import NeedsPythonError
from pir.ir.dtypes import DTYPES, as_dtype
from pir.ir.types import TensorType
from pir.location import caller

_PROTOCOLS = ("__array_ufunc__", "__array_function__", "__array_priority__", "__array_wrap__")
_BOOKKEEPING = {
    *("__array__", "__array_finalize__", "__array_interface__", "__array_priority__"),
    *("__class_getitem__", "__copy__", "__deepcopy__", "__doc__", "__format__", "__hash__"),
    *("__getstate__", "__init__", "__init_subclass__", "__len__", "__module__", "__new__"),
    *("__reduce__", "__reduce_ex__", "__repr__", "__setstate__", "__str__"),
    *("dtype", "ndim", "shape", "size"),
}
_BEHAVIOUR = frozenset(dir(np.ndarray)) - _BOOKKEEPING


@lru_cache(maxsize=256)
def redefines_arrays(kind: type) -> bool:
    """Whether a class has its own version of an array's operators, methods or protocols."""
    trusted = (object, np.ndarray, np.memmap, np.recarray)
    others = (c for c in kind.__mro__ if c not in trusted and not c.__module__.startswith("pir."))
    return any(_BEHAVIOUR.intersection(vars(c)) for c in others)


@lru_cache(maxsize=256)
def _takes_over(kind: Any) -> bool:
    if np.generic in kind.__mro__ or not hasattr(kind, "__array__"):
        return False
    return redefines_arrays(kind) and any(hasattr(kind, name) for name in _PROTOCOLS)


def has_own_meaning(x: Any) -> bool:
    """Whether `x` is an array-like that NumPy does not treat as the array of its elements.

    A masked array, a `numpy.matrix`, a pandas object and an array with units are such.
    """
    return _takes_over(type(x)) and not is_foreign(x)  # type: ignore[arg-type]


def loses_meaning(x: Any, what: str = "it") -> NeedsPythonError:
    """The error for an object that would be traced as a plain array, but does not act as one."""
    remedy = ".filled(...) and .mask" if isinstance(x, np.ma.MaskedArray) else "numpy.asarray(...)"
    return NeedsPythonError(
        f"a {type(x).__name__} does not act as a plain array, so {what} cannot be traced; "
        f"work on {remedy} of it",
        caller(),
    )


def is_plain_number(x: Any) -> bool:
    """Whether `x` is a number of Python's or of NumPy's that one of pir's dtypes holds."""
    is_number = isinstance(x, bool | int | float | complex | np.generic)
    return is_number and np.asarray(x).dtype in DTYPES


def as_input(x: Any) -> Any:
    """Convert an array-like to a NumPy array. Another library's array is returned as it is."""
    return x if is_foreign(x) else as_array(x)


def type_of(array: Any) -> TensorType:
    """The tensor type of an array from `as_input`. Every library names dtypes as NumPy does."""
    dtype = array.dtype
    name = dtype if isinstance(dtype, np.dtype) else str(dtype).rpartition(".")[2]
    return TensorType(tuple(array.shape), as_dtype(name))
