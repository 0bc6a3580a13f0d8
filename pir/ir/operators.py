"""Python's operators, as calls of the tensor ops that the array API standard names."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

T = TypeVar("T", bound="Operators")


def _unary(name: str) -> Callable[[T], T]:
    return lambda self: self._apply(name, self)


def _binary(name: str) -> Callable[[T, Any], T]:
    return lambda self, other: self._apply(name, self, other)


def _reflected(name: str) -> Callable[[T, Any], T]:
    return lambda self, other: self._apply(name, other, self)


class Operators:
    __slots__ = ()

    def _apply(self, name: str, *operands: Any) -> Self:
        raise NotImplementedError

    __neg__, __abs__, __invert__ = _unary("negative"), _unary("abs"), _unary("bitwise_invert")
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __and__, __rand__ = _binary("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _binary("bitwise_left_shift"), _reflected("bitwise_left_shift")
    __rshift__, __rrshift__ = _binary("bitwise_right_shift"), _reflected("bitwise_right_shift")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")

    def __pos__(self) -> Self:
        return self

    def __eq__(self, other: Any) -> Self:  # type: ignore[override]
        return self._apply("equal", self, other)

    def __ne__(self, other: Any) -> Self:  # type: ignore[override]
        return self._apply("not_equal", self, other)

    __hash__ = object.__hash__
