"""Reads the sizes, axes and options that NumPy's functions take. A size may be traced."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from pir.dialects.tensor import promotion, shapes
from pir.dialects.tensor.shapes import Size
from pir.errors import InputError, ShapeError, TypeMismatchError, UnsupportedError, listing, warn_at
from pir.ir import Value
from pir.ir.attributes import normal_axes, normal_axis
from pir.ir.dtypes import FLOAT64, INT64, as_dtype, is_complex
from pir.location import caller
from pir.tracing.static_values import require_static
from pir.tracing.tracer import (
    Tracer,
    active_trace,
    apply,
    contains_arrays,
    is_weak,
    lift,
    operand_of,
    size_of,
    value_of,
    wrap,
)


def integer(given: Any, role: str) -> int:
    """An integer that must be known while tracing."""
    try:
        return operator.index(given)
    except TypeError:
        raise TypeMismatchError(f"expected {role} as a plain integer, found {given!r}") from None


def static(given: Any, role: str, remedy: str = "make it a constant") -> Any:
    """An argument that must be known while tracing, as a value of Python or NumPy."""
    return require_static(given, role, remedy) if isinstance(given, Tracer) else given


def is_sequence(given: Any) -> bool:
    return isinstance(given, tuple | list | range) or getattr(given, "ndim", 0) > 0


def items(given: Any) -> list[Any]:
    """The entries of a sequence, or a list of just `given` if it is not a sequence."""
    return list(given) if is_sequence(given) else [given]


def size_argument(size: Any) -> Size:
    if isinstance(size, Tracer) and size.dtype.kind in "iu" and not size.ndim:
        return promotion.astype(value_of(size), INT64)
    return integer(size, "each size")


def shape_argument(shape: Any) -> list[Size]:
    return [size_argument(size) for size in items(shape)]


def axis_argument(axis: Any, rank: int) -> int:
    return normal_axis(integer(axis, "the axis"), rank)


def axes_argument(axis: Any, rank: int) -> tuple[int, ...]:
    """Normalise one axis or several, keeping their order. None means every axis."""
    if axis is None:
        return tuple(range(rank))
    return normal_axes(tuple(integer(a, "each axis") for a in items(axis)), rank)


def option(given: Any, name: str, known: Sequence[Any]) -> Any:
    if given not in known:
        raise InputError(f"expected {name} to be one of {listing(known)}, found {given!r}")
    return given


def check_device(device: Any) -> None:
    if device not in (None, "cpu"):
        raise UnsupportedError(
            f"expected no device, found {device!r}: a program runs where its inputs are"
        )


def promoted(*arrays: Any) -> list[Tracer]:
    """Convert arrays to their common dtype, by NumPy's promotion rules."""
    return [wrap(x) for x in promotion.promote(active_trace().builder, [*map(operand_of, arrays)])]


def floating(x: Any) -> Tracer:
    """Convert an array to float64, unless it already holds floats, real or complex."""
    value = value_of(x)
    return wrap(value if value.dtype.kind in "fc" else promotion.astype(value, FLOAT64))


def double(x: Any) -> Tracer:
    """Convert an array to float64, or to complex128 if it is complex."""
    value = value_of(x)
    return wrap(promotion.astype(value, np.promote_types(value.dtype, FLOAT64)))


def not_complex(x: Any, role: str) -> Any:
    """Return an array-like as it is, where only real numbers make sense."""
    if _holds_complex(x):
        raise TypeMismatchError(
            f"expected {role} to be real, found {lift(x).dtype}; take its .real or its abs()"
        )
    return x


def _holds_complex(x: Any) -> bool:
    if isinstance(x, tuple | list):
        return any(map(_holds_complex, x))
    if isinstance(x, Tracer | np.ndarray | np.generic):
        return is_complex(x.dtype)
    return isinstance(x, complex) or (contains_arrays(x) and is_complex(lift(x).dtype))


def loses_imaginary_part(x: Any, dtype: Any) -> bool:
    return dtype is not None and as_dtype(dtype).kind in "iuf" and _holds_complex(x)


def castable(x: Any, dtype: Any) -> Any:
    """What NumPy keeps of `x` when it is told to cast it, with its warning if that is not all."""
    if not loses_imaginary_part(x, dtype):
        return x
    if is_weak(x):
        not_complex(x, f"a Python number that becomes a {as_dtype(dtype)}")
    message = "Casting complex values to real discards the imaginary part"
    warn_at(caller(), message, np.exceptions.ComplexWarning)
    return apply("real", x)


def of_rank(x: Any, *ranks: int) -> Tracer:
    array = lift(x)
    if array.ndim not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise ShapeError(f"expected an array of rank {wanted}, found {array.value.type}")
    return array


def require(condition: Any, x: Any, message: str) -> Any:
    """Return `x`, guarded by a condition that raises ShapeError, at run time if it is traced."""
    if isinstance(condition, Tracer):
        checked = shapes.require(value_of(condition), value_of(x), message)
        return wrap(checked, lift(x).weak)
    if not condition:
        raise ShapeError(message)
    return x


def same_size(m: Any, n: Any, role: str) -> Any:
    found = f", found {m} and {n}" if isinstance(m, int) and isinstance(n, int) else ""
    return require(m == n, m, f"expected {role} to have one size{found}")


def common_shape(*given: Sequence[Any]) -> tuple[Any, ...]:
    """The broadcast of some shapes. Traced sizes are checked later, by the broadcast op."""
    each = [shape_argument(shape) for shape in given]
    known = shapes.broadcast_shapes(*(shapes.split_sizes(sizes)[0] for sizes in each))
    result: list[Size] = list(known)
    for axis in range(-len(known), 0):
        traced = [n for s in each if -axis <= len(s) and isinstance(n := s[axis], Value)]
        if known[axis] < 0:
            result[axis] = traced[0]
            for size in traced[1:]:
                result[axis] = size.builder.op("tensor.where", size == 1, result[axis], size)
    return tuple(map(size_of, result))
