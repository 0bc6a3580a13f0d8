"""The C functions that SciPy, NumPy and Python export, as symbols that code can call."""

import ctypes
import os
import sys
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

from attrs import frozen

from executor.native.llvm.symbols import function_symbol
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


@frozen
class ScipyFunction:
    module: str
    name: str
    """The key in the module's table of capsules."""

    def address(self) -> int:
        return _address(self._capsule())

    @property
    def signature(self) -> str:
        """Its C type."""
        return str(_name(self._capsule()).decode())

    def _capsule(self) -> Any:
        return _extension(f"scipy.{self.module}").__pyx_capi__[self.name]


def scipy_function(module: str, name: str, signature: str = "") -> str:
    """`signature` is the start of a C type, and picks among the versions for several dtypes."""
    exported = _extension(f"scipy.{module}").__pyx_capi__
    versions = (x for x in exported if x.removeprefix("__pyx_fuse_").lstrip("0123_") == name)
    name = next(x for x in versions if _name(exported[x]).decode().startswith(signature))
    return function_symbol(f"scipy.{module}.{name}", ScipyFunction(module, name))


def has_plain_blas() -> bool:
    """Whether SciPy's BLAS and LAPACK count in C's `int`. It can be built for 64 bits instead."""
    signature = _name(_extension("scipy.linalg.cython_blas").__pyx_capi__["dgemm"])
    return bool(signature.startswith(b"void (char *, char *, int *,"))


@frozen
class _NumpyFunction:
    slot: int

    def address(self) -> int:
        """The capsule is part of NumPy's ABI despite its name: its C header reads it."""
        table = _address(import_module("numpy._core._multiarray_umath")._ARRAY_API)
        return int(ctypes.cast(table, ctypes.POINTER(ctypes.c_void_p))[self.slot])


def numpy_function(slot: int) -> str:
    """An entry of NumPy's C API, whose slots keep their numbers from release to release."""
    return function_symbol(f"numpy.api.{slot}", _NumpyFunction(slot))


@frozen
class _PythonFunction:
    name: str

    def address(self) -> int:
        return ctypes.cast(getattr(ctypes.pythonapi, self.name), ctypes.c_void_p).value or 0


def python_function(name: str) -> str:
    return function_symbol(name, _PythonFunction(name))
