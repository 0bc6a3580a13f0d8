"""Attributes: the immutable facts that an op carries beside its operands.

One is a bool, int, float, string, dtype, `Symbol`, `Dense`, `Function`, or a tuple of them.
An op declares each of its own with a `Field`, which checks it and gives it one normal form.
"""

import base64
import operator
from collections.abc import Hashable
from typing import Any

import numpy as np
from attrs import field, frozen

from pir.errors import IndexingError, ProgramError, ShapeError
from pir.ir.core import Function, Operation
from pir.ir.dtypes import DType, as_dtype
from pir.ir.types import DYNAMIC, Array, Shape


class Symbol(str):
    """A word that is written without quotes, such as `Undefined` or `Place(cpu)`."""

    __slots__ = ()


LARGEST_FILL = 1 << 20
"""The most elements of a constant that text may fill with one number."""


class Dense:
    """The elements of a constant. Two are equal when their bits are, so 0.0 is not -0.0.

    One that a single number fills stores only that number.
    """

    def __init__(self, array: Array) -> None:
        self.is_filled = array.size > 1 and not any(array.strides)
        stored = array[(0,) * array.ndim] if self.is_filled else array
        self._key = (array.dtype, array.shape, stored.tobytes())
        elements = np.frombuffer(self._key[2], array.dtype).reshape(stored.shape)
        self.array: Array = np.broadcast_to(elements, array.shape) if self.is_filled else elements

    @property
    def data(self) -> bytes:
        return self._key[2]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dense) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        dtype, shape, data = self._key
        return _dense, (dtype, shape, () if self.is_filled else shape, data)


def _dense(dtype: DType, shape: Shape, stored: Shape, data: bytes) -> Dense:
    return Dense(np.broadcast_to(np.frombuffer(data, dtype).reshape(stored), shape))


@frozen(eq=False)
class Default:
    """What an input is when none is given, such as a trained weight.

    Unlike a constant it is never folded, compared or copied, so its size costs the passes nothing.
    In text it is a string: the Base64 of its elements, little-endian and in row-major order.
    """

    array: Array = field(repr=False)

    def __str__(self) -> str:
        stored = self.array.astype(self.array.dtype.newbyteorder("<"), copy=False)
        return base64.b64encode(stored.tobytes()).decode()


def identity(attribute: Any) -> Hashable:
    """A key that tells apart what `==` does not: 0.0 and -0.0, 1 and True."""
    return attribute if isinstance(attribute, Dense | Function) else repr(attribute)


def boolean(given: Any, op: Operation) -> bool:
    if not isinstance(given, bool | np.bool_):
        raise ProgramError(f"expected true or false, found {given!r}")
    return bool(given)


def integer(given: Any, op: Operation) -> int:
    try:
        n = operator.index(given)
    except TypeError:
        raise ProgramError(f"expected an integer, found {given!r}") from None
    if not -(2**63) <= n < 2**63:
        raise ProgramError(f"expected an integer of 64 bits, found {n}")
    return n


def integers(given: Any, op: Operation) -> tuple[int, ...]:
    return tuple(integer(n, op) for n in (given if isinstance(given, tuple | list) else [given]))


def string(given: Any, op: Operation) -> str:
    if not isinstance(given, str):
        raise ProgramError(f"expected a string, found {given!r}")
    return str(given)


def dtype(given: Any, op: Operation) -> DType:
    return as_dtype(given)


def shape(given: Any, op: Operation) -> tuple[int, ...]:
    sizes = integers(given, op)
    if any(n < DYNAMIC for n in sizes):
        raise ShapeError(f"expected sizes that are not negative, found {list(sizes)}")
    return sizes


def axis(given: Any, op: Operation) -> int:
    """One axis of the first operand."""
    return normal_axis(integer(given, op), op.operands[0].ndim)


def axes(given: Any, op: Operation) -> tuple[int, ...]:
    """A set of axes of the first operand; None means all."""
    rank = op.operands[0].ndim
    if given is None:
        return tuple(range(rank))
    return tuple(sorted(normal_axes(integers(given, op), rank)))


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise IndexingError(f"axis {axis} is out of range for a tensor of rank {rank}")
    return axis % rank


def normal_axes(axes: tuple[int, ...], rank: int) -> tuple[int, ...]:
    normal = tuple(normal_axis(axis, rank) for axis in axes)
    if len(set(normal)) < len(normal):
        raise ShapeError(f"expected each axis once, found {list(axes)}")
    return normal
