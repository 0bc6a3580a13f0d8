"""Arithmetic with NumPy's results where the machine's differ, or where it would trap."""

import numpy as np

from executor.kernels.elementwise import NEGATIVE_POWER
from executor.native.llvm.code import module
from executor.native.llvm.flow import branch, repeat, subroutine
from executor.native.llvm.registers import Reg, alike, any_lane, constant, intrinsic, select
from executor.native.runtime.faults import require
from executor.native.values import half
from pir.errors import DomainError
from pir.ir.dtypes import BOOL, FLOAT16, INT32, INT64, UINT64, DType


def narrowed(x: Reg, dtype: DType) -> Reg:
    """Round a result to its dtype, which matters only for float16."""
    return half.rounded(x) if dtype == FLOAT16 else x


def add(a: Reg, b: Reg) -> Reg:
    return a | b if a.dtype == BOOL else a + b


def multiply(a: Reg, b: Reg) -> Reg:
    return a & b if a.dtype == BOOL else a * b


def scale(a: Reg, b: Reg) -> Reg:
    if a.dtype.kind != "f":
        return multiply(a, b)
    # Without optimisation, LLVM takes longer over a selection than over a call.
    return subroutine(_scale_floats)(a, b) if module().function.runs_once else _scale_floats(a, b)


def _scale_floats(a: Reg, b: Reg) -> Reg:
    return select((a == 0) | (b == 0), 0, a * b)


def is_nan(x: Reg) -> Reg:
    return x != x


def maximum(a: Reg, b: Reg) -> Reg:
    return select(is_nan(a), a, select(a > b, a, b))


def minimum(a: Reg, b: Reg) -> Reg:
    return select(is_nan(a), a, select(a < b, a, b))


def sign(x: Reg) -> Reg:
    return select(is_nan(x), x, (x > 0).to(x.dtype) - (x < 0).to(x.dtype))


def bits(x: Reg) -> Reg:
    return x.bits_as(np.dtype(f"i{x.dtype.itemsize}"))


def divide_down(a: Reg, b: Reg) -> tuple[Reg, Reg]:
    """The quotient rounded down, and the remainder, as `numpy.divmod` gives them."""
    return _divide_floats(a, b) if a.dtype.kind == "f" else _divide_integers(a, b)


def remainder(a: Reg, b: Reg) -> Reg:
    """A division is slow, and an index such as `(i + 1) % n` seldom needs it."""
    if a.dtype != INT64 or a.lanes > 1 or b.lanes > 1 or b.known is not None:
        return divide_down(a, b)[1]
    return branch((a >= 0) & (a < b), lambda: [a], lambda: divide_down(a, b)[1:])[0]


def _divide_integers(a: Reg, b: Reg) -> tuple[Reg, Reg]:
    """Both results are 0 for a zero divisor, and INT_MIN // -1 wraps."""
    negates = b == -1 if a.dtype.kind == "i" else constant(False, BOOL)
    divisor = select((b == 0) | negates, 1, b)
    quotient, rest = a // divisor, a % divisor
    is_over = (rest != 0) & ((rest < 0) != (b < 0))
    quotient = select(negates, -a, quotient - is_over.to(a.dtype))
    return select(b == 0, 0, quotient), select(is_over, rest + b, rest)


def _divide_floats(a: Reg, b: Reg) -> tuple[Reg, Reg]:
    rest = a % b
    is_over = (rest != 0) & ((rest < 0) != (b < 0))
    nearly = (a - rest) / b - is_over.to(a.dtype)
    whole = intrinsic("floor", nearly)
    whole = select(nearly - whole > 0.5, whole + 1, whole)
    quotient = select(b == 0, a / b, select(nearly == 0, intrinsic("copysign", 0, a / b), whole))
    rest = select(rest == 0, intrinsic("copysign", 0, b), select(is_over, rest + b, rest))
    return quotient, rest


def integer_power(base: Reg, exponent: Reg) -> Reg:
    is_valid = ~any_lane(exponent < 0)
    require(is_valid, DomainError, NEGATIVE_POWER)
    return _by_squaring(base, exponent)


@subroutine
def _by_squaring(base: Reg, exponent: Reg) -> Reg:
    def trip(power: Reg, square: Reg, left: Reg) -> list[Reg]:
        power = select((left & 1) != 0, power * square, power)
        return [any_lane(left > 1), power, square * square, left >> 1]

    return repeat(constant(True, BOOL), alike(1, base, exponent), trip)[0]


def _is_within_width(shift: Reg) -> Reg:
    return (shift >= 0) & (shift < 8 * shift.dtype.itemsize)


def shift_left(x: Reg, shift: Reg) -> Reg:
    return select(_is_within_width(shift), x << shift, 0)


def shift_right(x: Reg, shift: Reg) -> Reg:
    return select(_is_within_width(shift), x >> shift, -(x < 0).to(x.dtype))


def convert(x: Reg, dtype: DType) -> Reg:
    """Convert `x`. A float that is out of an integer's range gives NumPy's result on x86-64."""
    if dtype == FLOAT16:
        return half.rounded(x if x.dtype.kind == "f" else x.to(half.in_registers(dtype)))
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.to(dtype)
    if dtype == UINT64:
        high = convert(x - 2.0**63, INT64) ^ -(2**63)
        return select(x >= 2.0**63, high, convert(x, INT64)).to(dtype)
    through = INT32 if np.can_cast(dtype, INT32) else INT64
    least = np.iinfo(through).min
    return select(abs(x) < -float(least), x.to(through), least).to(dtype)


def ordered(a: Reg, b: Reg) -> tuple[Reg, Reg]:
    """Convert a signed and an unsigned operand to one dtype, so that they compare the same."""
    if a.dtype == b.dtype:
        return a, b
    if a.dtype == UINT64:
        return ordered(b, a)[::-1]
    return select(a < 0, 0, a).to(UINT64), select(a < 0, 1, b)
