"""The types of values. Rank and dtype are static; a dimension may be known only at run time."""

import math
import operator
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen

from pir.errors import ShapeError, TypeMismatchError
from pir.ir.dtypes import BOOL, DTYPES, INT64, DType, as_dtype

Array: TypeAlias = np.ndarray[Any, Any]
Shape: TypeAlias = tuple[int, ...]

DYNAMIC = -1
MAX_RANK = 32
MAX_SIZE = 1 << 56


def check_size(shape: Shape) -> None:
    if math.prod(n for n in shape if n > 0) > MAX_SIZE:
        raise ShapeError(f"a tensor of shape {list(shape)} is too large for any memory")


@frozen(cache_hash=True)
class TensorType:
    shape: Shape
    dtype: DType
    is_static: bool = field(init=False, eq=False, repr=False)
    size: int = field(init=False, eq=False, repr=False)
    """The number of elements, or DYNAMIC."""

    def __attrs_post_init__(self) -> None:
        if len(self.shape) > MAX_RANK:
            raise ShapeError(f"expected at most {MAX_RANK} dimensions, found {len(self.shape)}")
        check_size(self.shape)
        object.__setattr__(self, "is_static", DYNAMIC not in self.shape)
        object.__setattr__(self, "size", math.prod(self.shape) if self.is_static else DYNAMIC)

    def __str__(self) -> str:
        return f"tensor<{''.join(f'{n}x' for n in self.shape)}{DTYPES[self.dtype].text}>"


def tensor_type(shape: Any, dtype: Any) -> TensorType:
    """The type with this shape and dtype, which come from a user and may be anything."""
    try:
        sizes = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise ShapeError(f"expected a shape of integers, found {shape!r}") from None
    if any(n < DYNAMIC for n in sizes):
        raise ShapeError(f"expected sizes that are -1 or more, found {list(sizes)}")
    return TensorType(sizes, as_dtype(dtype))


def as_type(given: Any) -> TensorType:
    """A tensor's type, which a user may also give as the pair `(shape, dtype)`."""
    if isinstance(given, TensorType):
        return given
    if not isinstance(given, tuple) or len(given) != 2:
        raise TypeMismatchError(f"expected a type as (shape, dtype), found {given!r}")
    return tensor_type(*given)


@frozen
class ListType:
    """An immutable sequence of records, each with these fields."""

    fields: tuple["Type", ...]

    def __str__(self) -> str:
        return f"cf.list[{','.join(map(str, self.fields))}]"


class HandleType(Enum):
    """The three ends of a stack."""

    STACK = "cf.stack"
    INLET = "cf.inlet"
    OUTLET = "cf.outlet"

    def __str__(self) -> str:
        return self.value


@frozen
class OpaqueType:
    """A type of another system's dialect, which only that dialect's lowering reads."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


Type: TypeAlias = TensorType | ListType | HandleType | OpaqueType

PREDICATE = TensorType((), BOOL)
INDEX = TensorType((), INT64)


def join(a: Type, b: Type) -> Type | None:
    """The most precise type that holds every value of `a` and of `b`, if there is one."""
    if a == b:
        return a
    if isinstance(a, TensorType) and isinstance(b, TensorType):
        if a.dtype != b.dtype or len(a.shape) != len(b.shape):
            return None
        shape = (m if m == n else DYNAMIC for m, n in zip(a.shape, b.shape, strict=True))
        return TensorType(tuple(shape), a.dtype)
    if isinstance(a, ListType) and isinstance(b, ListType):
        fields = join_each(a.fields, b.fields)
        return None if fields is None else ListType(fields)
    return None


def join_each(left: Sequence[Type], right: Sequence[Type]) -> tuple[Type, ...] | None:
    if len(left) != len(right):
        return None
    joined = tuple(t for a, b in zip(left, right, strict=True) if (t := join(a, b)) is not None)
    return joined if len(joined) == len(left) else None


def fits(narrow: Type, wide: Type) -> bool:
    """Whether every value of `narrow` is also one of `wide`."""
    return join(narrow, wide) == wide


def spell(types: Iterable[Type]) -> str:
    return f"({', '.join(map(str, types))})"
