"""Where arrays live: an array API library, and one of its devices."""

from types import ModuleType
from typing import Any

import numpy as np
from attrs import frozen

from pir.errors import UnsupportedError
from pir.ir.types import Array, DType

PORTABLE = "array_api"
"""The backend whose kernels are written to the array API standard, for any library but NumPy."""


@frozen
class Device:
    library: str
    xp: ModuleType
    place: Any
    """The library's own object for the device."""

    def __str__(self) -> str:
        return f"{self.library} on {self.place}"

    def dtype(self, dtype: DType) -> Any:
        if not hasattr(self.xp, dtype.name):
            raise UnsupportedError(f"{self} has no dtype {dtype}")
        return getattr(self.xp, dtype.name)

    def put(self, array: Any) -> Any:
        """A copy here of a NumPy array."""
        copy = np.array(array, order="C")
        dtype = self.dtype(copy.dtype)
        try:
            return self.xp.asarray(copy, dtype=dtype, device=self.place)
        except (TypeError, ValueError) as error:
            raise UnsupportedError(f"{self} cannot hold {copy.dtype}: {error}") from None

    def get(self, x: Any) -> Array:
        """A copy on the host of an array that is here."""
        return np.array(x if self is HOST else np.from_dlpack(x, device="cpu"))

    def copy(self, x: Any) -> Any:
        return np.array(x, order="C") if self is HOST else self.xp.asarray(x, copy=True)


HOST = Device("numpy", np, "cpu")
