"""Reads what a user passes as an array: NumPy's, another library's, or nested numbers."""

from typing import Any

import numpy as np

from pir.devices import is_foreign
from pir.dialects.tensor.constants import as_array
from pir.ir.dtypes import as_dtype
from pir.ir.types import TensorType


def as_input(x: Any) -> Any:
    """Convert an array-like to a NumPy array. Another library's array is returned as it is."""
    return x if is_foreign(x) else as_array(x)


def type_of(array: Any) -> TensorType:
    """The tensor type of an array from `as_input`. Every library names dtypes as NumPy does."""
    dtype = array.dtype
    name = dtype if isinstance(dtype, np.dtype) else str(dtype).rpartition(".")[2]
    return TensorType(tuple(array.shape), as_dtype(name))
