"""float16, which is held in registers as float32 and rounded after every op, as NumPy does.

The conversions are plain arithmetic, since not every machine has instructions for them.
"""

import numpy as np

from executor.native.llvm.registers import Reg, intrinsic, select
from pir.ir.dtypes import FLOAT16, FLOAT32, INT32, UINT16, DType


def in_registers(dtype: DType) -> DType:
    return FLOAT32 if dtype == FLOAT16 else dtype


def in_memory(dtype: DType) -> DType:
    return UINT16 if dtype == FLOAT16 else dtype


def rounded(x: Reg) -> Reg:
    """The nearest float16 to a float32 or a float64."""
    digits, integer = np.finfo(x.dtype).nmant, np.dtype(f"i{x.dtype.itemsize}")
    size = abs(x)
    scale = select(size > 2.0**-14, select(size < 2.0**16, size, 2.0**16), 2.0**-14)
    # Adding this number pushes out all but the ten digits that are kept.
    shifter = (((scale.bits_as(integer) >> digits) + (digits - 10)) << digits).bits_as(x.dtype)
    size = (size + shifter) - shifter
    return intrinsic("copysign", select(size > 65504.0, np.inf, size), x).to(FLOAT32)


def unpack(bits: Reg) -> Reg:
    wide = bits.to(INT32)
    body = (wide & 0x7FFF) << 13
    is_finite = body < 0x7C00 << 13
    finite, special = body.bits_as(FLOAT32) * 2.0**112, (body | 0x7F80_0000).bits_as(FLOAT32)
    size = select(is_finite, finite, special)
    return (size.bits_as(INT32) | ((wide >> 15) << 31)).bits_as(FLOAT32)


def pack(x: Reg) -> Reg:
    """The bits of a value that is already rounded."""
    body = ((abs(x) * 2.0**-112).bits_as(INT32) >> 13) & 0x7FFF
    return (body | ((x.bits_as(INT32) >> 16) & 0x8000)).to(UINT16)
