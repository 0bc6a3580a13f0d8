"""Where arrays live: an array API library, and one of its devices."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np
from attrs import frozen

from pir.errors import InputError, UnsupportedError
from pir.location import caller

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

    def dtype(self, dtype: np.dtype[Any]) -> Any:
        if not hasattr(self.xp, dtype.name):
            raise UnsupportedError(f"{self} has no dtype {dtype}")
        return getattr(self.xp, dtype.name)

    def with_wide_dtypes(self) -> AbstractContextManager[Any]:
        """A scope for this thread in which 64 bits are 64. By default JAX makes 32 of them."""
        return sys.modules["jax"].enable_x64(True) if self.library == "jax" else nullcontext()

    def put(self, array: Any) -> Any:
        """Copy a NumPy array to this device."""
        copy = np.array(array, order="C")
        dtype = self.dtype(copy.dtype)
        try:
            return self.xp.asarray(copy, dtype=dtype, device=self.place)
        except (TypeError, ValueError) as error:
            raise UnsupportedError(f"{self} cannot hold {copy.dtype}: {error}") from None

    def get(self, x: Any) -> np.ndarray[Any, Any]:
        """Copy an array from this device to the host."""
        return np.array(x if self is HOST else np.from_dlpack(x, device="cpu"))

    def copy(self, x: Any) -> Any:
        return np.array(x, order="C") if self is HOST else self.xp.asarray(x, copy=True)


HOST = Device("numpy", np, "cpu")
RANKS = Device("pir", np, "the ranks of a mesh")
"""The device of sharded values. A plain array that is used with them is given to every rank."""


class Sharded:
    """A value that is spread over ranks. A program that is given one runs on all of them."""

    _type: Any
    _layout: Any

    def _spread(self, array: Any) -> Any:
        """Shard a whole array of the same shape in the way that this value is sharded."""
        raise NotImplementedError


def is_foreign(x: Any) -> bool:
    """Whether `x` is sharded, or is an array of another array API library, such as torch."""
    if isinstance(x, Sharded):
        return True
    if isinstance(x, np.ndarray | np.generic) or not hasattr(type(x), "__dlpack__"):
        return False
    from array_api_compat import is_array_api_obj

    return bool(is_array_api_obj(x))


def device_of(x: Any) -> Device | None:
    """The device of an array, or of the arrays in a list of records. None for a number."""
    if isinstance(x, Sharded):
        return RANKS
    if is_foreign(x):
        import array_api_compat

        xp = array_api_compat.array_namespace(x)
        library = xp.__name__.removeprefix("array_api_compat.").partition(".")[0]
        return Device(library, xp, array_api_compat.device(x))
    if isinstance(x, list | tuple):
        return device_of(x[0]) if x else None
    return HOST if isinstance(x, np.ndarray) else None


def common_device(named: Iterable[tuple[str, Device | None]]) -> Device | None:
    """The device that all of these are on, or None if none has one. Two devices are an error."""
    found: dict[Device, str] = {}
    for name, device in named:
        if device is not None:
            found.setdefault(device, name)
    if RANKS in found:
        return RANKS
    if len(found) > 1:
        places = " and ".join(f"{name} in {device}" for device, name in found.items())
        raise InputError(f"expected arrays on one device, found {places}", caller())
    return next(iter(found), None)


def foreign_device(named: Iterable[tuple[str, Any]]) -> Device | None:
    """Like `common_device`, for arrays. NumPy's are ignored, since they can go to any device."""
    places = ((name, device_of(x)) for name, x in named)
    return common_device(pair for pair in places if pair[1] is not HOST)
