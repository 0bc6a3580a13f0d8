"""The C functions that SciPy and NumPy export, by address."""

import ctypes
import os
import sys
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

from pir.forks import new_lock

_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

# `_extension` goes round the import system, and so round the lock that it has for each module.
_LOCK = new_lock()


def _address(capsule: Any) -> int:
    return int(_pointer(capsule, _name(capsule)))


@cache
def _extension(name: str) -> Any:
    """Load BLAS or LAPACK without the rest of `scipy.linalg`, which takes ten times as long."""
    if name.startswith("scipy.linalg.") and "scipy.linalg" not in sys.modules:
        folders = [os.path.join(path, "linalg") for path in import_module("scipy").__path__]
        spec = PathFinder.find_spec(name, folders)
        if spec is not None and spec.loader is not None:
            with _LOCK:
                extension = module_from_spec(spec)
                spec.loader.exec_module(extension)
                sys.modules.pop(name, None)  # so that a later import binds it in its package
            return extension
    return import_module(name)


@cache
def scipy_function(module: str, name: str, signature: str = "") -> int:
    """`signature` is the start of a C type, and picks among the versions for several dtypes."""
    exported = _extension(f"scipy.{module}").__pyx_capi__
    versions = [name, *(f"__pyx_fuse_{n}{name}" for n in range(4))]
    capsules = (exported[version] for version in versions if version in exported)
    return _address(next(c for c in capsules if _name(c).decode().startswith(signature)))


def has_plain_blas() -> bool:
    """Whether SciPy's BLAS and LAPACK count in C's `int`. It can be built for 64 bits instead."""
    signature = _name(_extension("scipy.linalg.cython_blas").__pyx_capi__["dgemm"])
    return bool(signature.startswith(b"void (char *, char *, int *,"))


@cache
def numpy_function(slot: int) -> int:
    """An entry of NumPy's C API, whose slots keep their numbers from release to release.

    The capsule is part of NumPy's ABI despite its name: `import_array` in its C header reads it.
    """
    table = _address(import_module("numpy._core._multiarray_umath")._ARRAY_API)
    return int(ctypes.cast(table, ctypes.POINTER(ctypes.c_void_p))[slot])
