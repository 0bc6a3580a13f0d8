"""The class of traced arrays: `Tracer`, with NumPy's operators, methods and protocols."""

import operator
import sys
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Number
from types import ModuleType
from typing import Any, Self

import numpy as np

from pir.devices import is_foreign
from pir.errors import TypeMismatchError, located
from pir.forks import delays_forks
from pir.ir.operators import Operators
from pir.ir.types import Array
from pir.location import caller
from pir.numpy import _aliasing, _meanings, _methods, _views
from pir.numpy._dispatch import call_function
from pir.numpy._operators import operate
from pir.numpy._ufuncs import call_ufunc
from pir.thread_stack import with_room
from pir.tracing.staging import stage_with
from pir.tracing.static_values import require_static, static_value
from pir.tracing.tracer import DynamicList, Tracer

_OPERATORS = {
    "subtract": "sub", "multiply": "mul", "divide": "truediv", "floor_divide": "floordiv",
    "remainder": "mod", "negative": "neg", "bitwise_invert": "invert", "bitwise_and": "and_",
    "bitwise_or": "or_", "bitwise_xor": "xor", "bitwise_left_shift": "lshift",
    "bitwise_right_shift": "rshift", "less": "lt", "less_equal": "le", "greater": "gt",
    "greater_equal": "ge", "equal": "eq", "not_equal": "ne",
}  # fmt: skip
"""The names in `operator` that differ from those of the ops."""


class ArrayLike(Operators):
    """What a traced array has in common with a `DistTensor`."""

    __slots__ = ()

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        return sys.modules[__package__]

    def __divmod__(self, other: Any) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Self, Self]:
        return other // self, other % self


def _is_operand(x: Any) -> bool:
    """Whether an array would take `x` as numbers. Anything else may have operators of its own."""
    if isinstance(x, Tracer | Number | DynamicList) or is_foreign(x):
        return True
    if getattr(type(x), "__array_ufunc__", True) is None:
        return False
    is_array = hasattr(type(x), "__array__") or hasattr(x, "__array_interface__")
    return is_array or (isinstance(x, Sequence) and not isinstance(x, str))


def _operate(name: str, *operands: Any) -> Any:
    if not all(map(_is_operand, operands)):
        return NotImplemented
    if _meanings.are_involved(operands):
        real = getattr(operator, _OPERATORS.get(name, name))
        return _meanings.elementwise(name, real, partial(operate, name), operands)
    return operate(name, *operands)


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    def update(x: Tracer, other: Any) -> Any:
        if (result := _operate(name, x, other)) is NotImplemented or not x.is_array:
            return result
        if _meanings.are_involved([x, other]):
            return _meanings.updated(x, result)
        return _views.store(x, result)

    return update


def _part(name: str) -> property:
    read = _methods.PROPERTIES[name]
    return property(read, lambda x, values: _views.assign(read(x), ..., values))


class ArrayTracer(Tracer, ArrayLike):
    __slots__ = ()
    __array_priority__ = __pandas_priority__ = 10_000
    """Makes masked arrays and pandas leave an operator to the tracer, whichever side it is on."""

    _apply, set_shape = staticmethod(_operate), located(_aliasing.set_shape)
    __getitem__, __setitem__, __getattr__ = _views.subscript, _views.assign, _methods.attribute
    __round__, __format__ = _methods.rounded, _methods.formatted
    __iadd__, __isub__ = _in_place("add"), _in_place("subtract")
    __imul__, __itruediv__ = _in_place("multiply"), _in_place("divide")
    __ifloordiv__, __imod__ = _in_place("floor_divide"), _in_place("remainder")
    __ipow__, __imatmul__ = _in_place("pow"), _in_place("matmul")
    __iand__, __ior__ = _in_place("bitwise_and"), _in_place("bitwise_or")
    __ixor__ = _in_place("bitwise_xor")
    __ilshift__, __irshift__ = _in_place("bitwise_left_shift"), _in_place("bitwise_right_shift")

    @property
    def flat(self) -> Any:
        return _aliasing.flat(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        self.flat[:] = values

    real, imag = _part("real"), _part("imag")

    def __pos__(self) -> Any:
        return np.positive(self) if self.is_array else super().__pos__()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return call_function(function, args, kwargs)

    def _static(self, x: Tracer, what: str, remedy: str) -> Any:
        """The value of `x` while tracing, for the protocols that must return a Python object."""
        return require_static(x, f"this {self.type} is traced, so {what}", remedy)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeMismatchError("an array of rank 0 has no length", caller())
        if isinstance(length := self.shape[0], int):
            return length
        return int(self._static(length, "its length", "use x.shape[0], which is a traced integer"))

    def __bool__(self) -> bool:
        remedy = "use pir.cond, pir.while_loop or pir.numpy.where"
        return bool(self._static(self, "its truth", remedy))

    def __index__(self) -> int:
        remedy = "index an array by it, or use pir.fori_loop to count to it"
        return int(self._static(self, "its value", remedy).__index__())

    def __float__(self) -> float:
        return float(self._static(self, "its value", "use the functions of pir.numpy on it"))

    def __complex__(self) -> complex:
        return complex(self._static(self, "its value", "use the functions of pir.numpy on it"))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if static_value(self) is None:
            _meanings.refuse_conversion(sys._getframe(1).f_globals.get("__name__", ""))
        remedy = (
            "use pir.numpy in place of NumPy, and pir.numpy.asarray(a)[i] to index an array by it"
        )
        return np.array(self._static(self, "its value", remedy), dtype, copy=copy)

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        if _methods.IS_FORMATTING.get():
            return format(self, "" if self.weak else _methods.REPR)
        return super().__repr__()


stage = with_room(delays_forks(partial(stage_with, ArrayTracer)))
"""Trace a function of flat arguments into a program."""
