"""The C functions that SciPy and NumPy export, by address."""

import ctypes
from functools import cache
from importlib import import_module
from typing import Any

_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _address(capsule: Any) -> int:
    return int(_pointer(capsule, _name(capsule)))


@cache
def scipy_function(module: str, name: str, signature: str = "") -> int:
    """`signature` is the start of a C type, and picks among the versions for several dtypes."""
    exported = import_module(f"scipy.{module}").__pyx_capi__
    versions = [name, *(f"__pyx_fuse_{n}{name}" for n in range(4))]
    capsules = (exported[version] for version in versions if version in exported)
    return _address(next(c for c in capsules if _name(c).decode().startswith(signature)))


@cache
def numpy_function(slot: int) -> int:
    """An entry of NumPy's C API, whose slots keep their numbers from release to release."""
    table = _address(import_module("numpy._core._multiarray_umath")._ARRAY_API)
    return int(ctypes.cast(table, ctypes.POINTER(ctypes.c_void_p))[slot])
