"""Arrays of other array API libraries, such as torch's. They stay on their own device."""

from typing import Any

import numpy as np

from pir.dialects.tensor.constants import as_array
from pir.ir.types import TensorType, as_dtype


class Sharded:
    """A value that is spread over ranks. A program that is given one runs on all of them."""

    def _spread(self, array: Any) -> Any:
        """A whole array of the same shape, cut as this one is."""
        raise NotImplementedError


def is_foreign(x: Any) -> bool:
    if isinstance(x, Sharded):
        return True
    if isinstance(x, np.ndarray | np.generic) or not hasattr(type(x), "__dlpack__"):
        return False
    from array_api_compat import is_array_api_obj

    return bool(is_array_api_obj(x))


def as_input(x: Any) -> Any:
    """Anything array-like as a program takes it: a NumPy array, unless it is another library's."""
    return x if is_foreign(x) else as_array(x)


def type_of(array: Any) -> TensorType:
    """The type of what `as_input` gives. Every library calls a dtype as NumPy does."""
    dtype = array.dtype
    name = dtype if isinstance(dtype, np.dtype) else str(dtype).rpartition(".")[2]
    return TensorType(tuple(array.shape), as_dtype(name))
