"""Arrays from outside a trace that share memory, and what a write to one does to another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pir.dialects.tensor.indexing import update
from pir.dialects.tensor.shapes import arange, broadcast_to
from pir.ir import Value
from pir.ir.dtypes import INT64
from pir.ir.types import Array


class Placement(NamedTuple):
    """Where an array lies in a buffer, in elements."""

    offset: int
    strides: Sequence[int]


def shares_memory(a: Array, b: Array) -> bool:
    return bool(np.may_share_memory(a, b) and np.shares_memory(a, b))


def places_of(arrays: Sequence[Array]) -> list[Placement] | None:
    """Their places in the smallest buffer that holds them. None if they split it differently."""
    start, size = min(np.lib.array_utils.byte_bounds(x)[0] for x in arrays), arrays[0].itemsize
    in_bytes = [(x.ctypes.data - start, *x.strides) for x in arrays]
    if len({x.dtype for x in arrays}) > 1 or any(n % size for steps in in_bytes for n in steps):
        return None
    return [Placement(at // size, tuple(n // size for n in strides)) for at, *strides in in_bytes]


def in_one_buffer(
    arrays: Sequence[Value], places: Sequence[Placement]
) -> tuple[Value, list[Value]]:
    """A buffer with these arrays written into it in turn, and the positions of their elements."""
    builder, positions, size = arrays[0].builder, [], 0
    for x, (offset, strides) in zip(arrays, places, strict=True):
        at = builder.constant(offset, INT64)
        for n, stride in zip(x.shape, strides, strict=True):
            at = at[..., None] + arange(builder, n) * stride
            offset += max((n - 1) * stride, 0)
        positions.append(at)
        size = max(size, offset + 1)
    buffer = broadcast_to(builder.constant(0, arrays[0].dtype), [size])
    for x, at in zip(arrays, positions, strict=True):
        buffer = update("index_set", buffer, at, x)
    return buffer, positions


def overwritten(old: Value, new: Value, places: Sequence[Placement]) -> Value:
    """What becomes of `old` at the first place, when `new` is written to the second."""
    if old.shape == new.shape and places[0] == places[1]:
        return new
    buffer, (at, _) = in_one_buffer([old, new], places)
    return buffer[at]
