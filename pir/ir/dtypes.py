"""The dtypes of the IR. A dtype is NumPy's own object, and `DTYPES` has a row for each.

Other modules list no dtypes: they read the table, or one of the groups that are derived from it.
"""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pir.errors import TypeMismatchError

DType: TypeAlias = np.dtype[Any]


class Spelling(NamedTuple):
    """What a dtype is called outside NumPy."""

    text: str
    llvm: str
    """The type of one element. A float16 is stored as its bits, and computed as a float32."""
    c: str
    """The type of one element in an exported header."""
    paddle: str | None = None
    """The tag in a saved model's JSON, after `0.t_`."""
    paddle_code: int | None = None
    """The number in a file of saved parameters."""


DTYPES: Mapping[DType, Spelling] = {
    (BOOL := np.dtype("bool")): Spelling("b", "i1", "bool", "bool", 0),
    (INT8 := np.dtype("int8")): Spelling("i8", "i8", "int8_t", "i8", 21),
    (INT16 := np.dtype("int16")): Spelling("i16", "i16", "int16_t", "i16", 1),
    (INT32 := np.dtype("int32")): Spelling("i32", "i32", "int32_t", "i32", 2),
    (INT64 := np.dtype("int64")): Spelling("i64", "i64", "int64_t", "i64", 3),
    (UINT8 := np.dtype("uint8")): Spelling("u8", "i8", "uint8_t", "ui8", 20),
    (UINT16 := np.dtype("uint16")): Spelling("u16", "i16", "uint16_t"),
    (UINT32 := np.dtype("uint32")): Spelling("u32", "i32", "uint32_t"),
    (UINT64 := np.dtype("uint64")): Spelling("u64", "i64", "uint64_t"),
    (FLOAT16 := np.dtype("float16")): Spelling("f16", "i16", "uint16_t", "f16", 4),
    (FLOAT32 := np.dtype("float32")): Spelling("f32", "float", "float", "f32", 5),
    (FLOAT64 := np.dtype("float64")): Spelling("f64", "double", "double", "f64", 6),
    (COMPLEX64 := np.dtype("complex64")): Spelling("c64", "[2 x float]", "pir_complex64"),
    (COMPLEX128 := np.dtype("complex128")): Spelling("c128", "[2 x double]", "pir_complex128"),
}
_CANONICAL = {dtype: dtype for dtype in DTYPES}


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f"


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c"


def real_dtype(dtype: DType) -> DType:
    """The dtype of a complex number's parts. Any other dtype is returned as it is."""
    return np.finfo(dtype).dtype if is_complex(dtype) else dtype


def complex_dtype(dtype: DType) -> DType:
    """The narrowest complex dtype that holds this one."""
    return np.promote_types(dtype, COMPLEX64)


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "iu"


def has_derivative(dtype: DType) -> bool:
    """Whether values of this dtype have tangents and cotangents."""
    return dtype.kind in "fc"


FLOATS = tuple(filter(is_float, DTYPES))
COMPLEXES = tuple(filter(is_complex, DTYPES))
INTEGERS = tuple(filter(is_integer, DTYPES))
NUMBERS = tuple(dtype for dtype in DTYPES if dtype != BOOL)
LAPACK_DTYPES = tuple(dtype for dtype in NUMBERS if dtype.char in "fdFD")
"""Those that BLAS and LAPACK have routines for."""


@cache
def limits(dtype: DType) -> tuple[float, float]:
    """The lowest and the highest value, as Python numbers. For a float they are infinite."""
    if is_integer(dtype):
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype == BOOL else (-math.inf, math.inf)


def as_dtype(given: Any) -> DType:
    """The supported dtype that `given` names, in this machine's byte order."""
    try:
        dtype = np.dtype(given)
    except (TypeError, ValueError, SyntaxError):
        raise TypeMismatchError(f"expected a dtype, found {given!r}") from None
    known = _CANONICAL.get(dtype if dtype.isnative else dtype.newbyteorder())
    if known is None:
        raise TypeMismatchError(
            f"dtype {dtype} is not supported; "
            "expected bool, an integer, float16, 32 or 64, or complex64 or 128"
        )
    return known
