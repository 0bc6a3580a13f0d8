"""The constants, dtypes and dtype predicates that `pir.numpy` re-exports from NumPy."""

import numpy as np

__all__ = [
    "bool", "bool_", "complex64", "complex128", "dtype", "e", "float16", "float32", "float64",
    "floating", "inf", "int8", "int16", "int32", "int64", "int_", "integer", "intp", "isdtype",
    "issubdtype", "nan", "ndarray", "newaxis", "pi", "promote_types", "uint8", "uint16", "uint32",
    "uint64",
]  # fmt: skip

e, inf, nan, newaxis, pi = np.e, np.inf, np.nan, np.newaxis, np.pi

bool = bool_ = np.bool
int8, int16, int32, int64 = np.int8, np.int16, np.int32, np.int64
int_ = intp = np.int64
uint8, uint16, uint32, uint64 = np.uint8, np.uint16, np.uint32, np.uint64
float16, float32, float64 = np.float16, np.float32, np.float64
complex64, complex128 = np.complex64, np.complex128
"""pir has no complex numbers. These names exist so that using one gives a clear error."""

ndarray, dtype, floating, integer = np.ndarray, np.dtype, np.floating, np.integer
isdtype, issubdtype, promote_types = np.isdtype, np.issubdtype, np.promote_types
