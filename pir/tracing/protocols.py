"""What Python and NumPy ask of a traced array. `pir.numpy` has the answers."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from pir.ir.operators import Operators
from pir.ir.types import Array
from pir.providers import provider


def _methods() -> Any:
    return provider("methods")


def _method(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: getattr(_methods(), name)(*args, **kwargs)


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: _methods().in_place(name, self, other)


class ArrayLike(Operators):
    """Sends NumPy's own functions to those of `pir.numpy`."""

    __slots__ = ()

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return provider("numpy")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return _methods().call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _methods().call_function(function, args, kwargs)

    def __divmod__(self, other: Any) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Self, Self]:
        return other // self, other % self


class Protocols(ArrayLike):
    __slots__ = ()

    def _apply(self, name: str, *operands: Any) -> Self:
        return _methods().operate(name, *operands)  # type: ignore[no-any-return]

    def __getitem__(self, key: Any) -> Self:
        result: Self = _methods().subscript(self, key)
        return result

    def __getattr__(self, name: str) -> Any:
        return _methods().attribute(self, name)

    __setitem__ = _method("assign")
    __iadd__, __isub__ = _in_place("add"), _in_place("subtract")
    __imul__, __itruediv__ = _in_place("multiply"), _in_place("divide")
    __ifloordiv__, __imod__ = _in_place("floor_divide"), _in_place("remainder")
    __ipow__, __imatmul__ = _in_place("pow"), _in_place("matmul")
    __iand__, __ior__ = _in_place("bitwise_and"), _in_place("bitwise_or")
    __ixor__ = _in_place("bitwise_xor")
    __ilshift__, __irshift__ = _in_place("bitwise_left_shift"), _in_place("bitwise_right_shift")
    __round__, __format__ = _method("rounded"), _method("formatted")

    def _now(self, x: Any, what: str, remedy: str) -> Any:
        """The value of `x`, which Python cannot go on without."""
        return _methods().demand(x, f"this {self.type} is traced, so {what}", remedy)

    def __bool__(self) -> bool:
        return bool(self._now(self, "its truth", "use pir.cond, pir.while_loop or pir.numpy.where"))

    def __index__(self) -> int:
        remedy = "index an array by it, or use pir.fori_loop to count to it"
        return int(self._now(self, "its value", remedy).__index__())

    def __float__(self) -> float:
        return float(self._now(self, "its value", "use the functions of pir.numpy on it"))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        remedy = (
            "use pir.numpy in place of NumPy, and pir.numpy.asarray(a)[i] to index an array by it"
        )
        return np.array(self._now(self, "its value", remedy), dtype, copy=copy)

    def __str__(self) -> str:
        return format(self)
