"""Arrays of other array API libraries, such as torch's. They stay on their own device."""

from typing import Any

import numpy as np

from pir.devices import Sharded as Sharded
from pir.devices import is_foreign as is_foreign
from pir.dialects.tensor.constants import as_array
from pir.ir.types import TensorType, as_dtype


def as_input(x: Any) -> Any:
    """Anything array-like as a program takes it: a NumPy array, unless it is another library's."""
    return x if is_foreign(x) else as_array(x)


def type_of(array: Any) -> TensorType:
    """The type of what `as_input` gives. Every library calls a dtype as NumPy does."""
    dtype = array.dtype
    name = dtype if isinstance(dtype, np.dtype) else str(dtype).rpartition(".")[2]
    return TensorType(tuple(array.shape), as_dtype(name))
