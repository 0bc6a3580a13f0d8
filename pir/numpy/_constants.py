"""The constants, dtypes and dtype predicates that `pir.numpy` re-exports from NumPy."""

import numpy as _np  # private, so that every public name here is one to export

e, inf, nan, newaxis, pi = _np.e, _np.inf, _np.nan, _np.newaxis, _np.pi

bool = bool_ = _np.bool
int8, int16, int32, int64 = _np.int8, _np.int16, _np.int32, _np.int64
int_ = intp = _np.int64
uint8, uint16, uint32, uint64 = _np.uint8, _np.uint16, _np.uint32, _np.uint64
float16, float32, float64 = _np.float16, _np.float32, _np.float64
complex64, complex128 = _np.complex64, _np.complex128

ndarray, dtype, floating, integer = _np.ndarray, _np.dtype, _np.floating, _np.integer
isdtype, issubdtype, promote_types = _np.isdtype, _np.issubdtype, _np.promote_types
