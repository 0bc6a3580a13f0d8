"""The one source of random bits: a block cipher, so a draw depends on its key and counter alone."""

from collections.abc import Callable, Sequence
from typing import Any

from pir.dialects.tensor.elementwise import define_elementwise
from pir.dialects.tensor.shapes import broadcast_shapes
from pir.errors import TypeMismatchError
from pir.ir import Operation, types_of
from pir.ir.definition import no_gradient, when_static
from pir.ir.dtypes import UINT32, UINT64, DType
from pir.ir.types import TensorType, Type, spell

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA


@define_elementwise("tensor.threefry", operands=2, safe=when_static, vjp=no_gradient)
def THREEFRY(op: Operation) -> Sequence[Type]:
    """64 random bits for each key and counter: Threefry-2x32 with 20 rounds, high word first."""
    if any(x.dtype != UINT64 for x in op.operands):
        raise TypeMismatchError(f"expected uint64 twice, found {spell(types_of(op.operands))}")
    return [TensorType(broadcast_shapes(*(x.shape for x in op.operands)), UINT64)]


def threefry(key: Any, counter: Any, astype: Callable[[Any, DType], Any]) -> Any:
    """The cipher, for anything that has NumPy's operators: arrays, or values of a program."""
    high, low, a, b = (astype(x, UINT32) for x in (key >> 32, key, counter >> 32, counter))
    schedule = high, low, high ^ low ^ _PARITY
    a, b = a + high, b + low
    for turn in range(1, 6):
        for bits in _ROTATIONS[(turn - 1) % 2]:
            a = a + b
            b = ((b << bits) | (b >> (32 - bits))) ^ a
        a, b = a + schedule[turn % 3], b + (schedule[(turn + 1) % 3] + turn)
    return (astype(a, UINT64) << 32) | astype(b, UINT64)
