"""The common mathematical functions, in arithmetic that vectorises and needs no library.

Each reduces its argument and sums a series, to within 4 units in the last place. A scalar
and a lane of a vector get the same bits, so a result does not depend on how a loop was split.
"""

import math
from collections.abc import Callable, Sequence
from decimal import Context
from fractions import Fraction
from functools import cache, reduce

import numpy as np

from executor.native.llvm.code import module
from executor.native.llvm.flow import branch, rarely, subroutine
from executor.native.llvm.registers import (
    Operand,
    Reg,
    alike,
    any_lane,
    call,
    clamp,
    intrinsic,
    joined,
    multiply_add,
    select,
    shuffle,
)
from executor.native.ops.arithmetic import bits, maximum
from pir.ir.dtypes import FLOAT32, FLOAT64
from pir.ir.types import Array

_LN2 = Fraction(Context(prec=60).ln(2))
_HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755291048747")
_LARGEST_ANGLE = 1e6


def lane_by_lane(function: Callable[..., Reg], *operands: Reg) -> Reg:
    wide = alike(*operands)
    results = [function(*(shuffle(x, [i]) for x in wide)) for i in range(wide[0].lanes)]
    return reduce(joined, results)


def library(name: str) -> Callable[..., Reg]:
    """A function of the C library."""

    def scalar(*operands: Reg) -> Reg:
        dtype = operands[0].dtype
        symbol = name + "f" * (dtype == FLOAT32)
        return call(module().target.system.math_names.get(symbol, symbol), dtype, *operands)

    return lambda *operands: lane_by_lane(scalar, *operands)


def polynomial(x: Reg, coefficients: Sequence[Operand]) -> Reg:
    """Estrin's scheme, whose chain of dependent steps is short. The constant term is first."""
    terms = list(coefficients)
    while len(terms) > 1:
        neighbours = zip(terms[::2], terms[1::2], strict=False)
        pairs = [multiply_add(x, high, low) for low, high in neighbours]
        terms, x = [*pairs, *terms[2 * len(pairs) :]], x * x
    return alike(terms[0], x)[0]


def _pieces(number: Fraction, digits: int, count: int) -> list[float]:
    """Floats that sum to `number`. All but the last have few digits, so products are exact."""
    if count == 1:
        return [float(number)]
    unit = Fraction(2) ** (math.frexp(number)[1] - digits)
    head = round(number / unit) * unit
    return [float(head), *_pieces(number - head, digits, count - 1)]


def _reduced(x: Reg, period: Fraction, pieces: Sequence[float]) -> tuple[Reg, Reg]:
    """The integer `k` nearest to `x / period`, and `x - k * period`."""
    shifter = 1.5 * 2.0 ** np.finfo(x.dtype).nmant  # adding it leaves no digit after the point
    shifted = multiply_add(x, float(1 / period), shifter)
    k = shifted - shifter
    for piece in pieces:
        x = multiply_add(k, -piece, x)
    return bits(shifted) - bits(alike(shifter, x)[0]), x


def _two_to(k: Reg, like: Reg) -> Reg:
    info = np.finfo(like.dtype)
    return ((k + (info.maxexp - 1)) << info.nmant).bits_as(like.dtype)


def _ln2(x: Reg) -> list[float]:
    return _pieces(_LN2, 15 if x.dtype == FLOAT32 else 40, 2)


def exponential_parts(x: Reg, correction: Reg | None = None) -> tuple[Reg, Reg]:
    """`k` and `p` with `exp(x + correction) = 2**k * (1 + p)`."""
    k, r = _reduced(x, _LN2, _ln2(x))
    r = r if correction is None else r + correction
    series = [1 / math.factorial(n) for n in range(2, 8 if x.dtype == FLOAT32 else 14)]
    return k, multiply_add(r * r, polynomial(r, series), r)


def exponential(x: Reg, correction: Reg | None = None) -> Reg:
    limit = 110.0 if x.dtype == FLOAT32 else 760.0
    k, p = exponential_parts(clamp(x, -limit, limit), correction)
    # In two factors, so that the result can overflow or be subnormal.
    first = _two_to(k >> 1, x)
    return multiply_add(p, first, first) * _two_to(k - (k >> 1), x)


@subroutine
def exp(x: Reg) -> Reg:
    return exponential(x)


@subroutine
def tanh(x: Reg) -> Reg:
    k, p = exponential_parts(select(abs(x) > 20.0, 20.0, abs(x)) * 2.0)
    power = _two_to(k, x)
    ratio = multiply_add(power, p, power - 1) / multiply_add(power, p, power + 1)
    return intrinsic("copysign", ratio, x)


@subroutine
def sech_squared(x: Reg) -> Reg:
    small = exponential(abs(x) * -2.0)
    return 4 * small / multiply_add(small, small + 2, 1)


def logarithm_parts(x: Reg) -> tuple[Reg, Reg]:
    """`k` and `f` with `x = 2**k * (1 + f)`, where `1 + f` is within a root of 2 of 1."""
    info = np.finfo(x.dtype)
    is_tiny = x < float(info.smallest_normal)
    raw = bits(select(is_tiny, x * 2.0**64, x))
    k = (raw - bits(alike(math.sqrt(0.5), x)[0])) >> info.nmant
    f = (raw - (k << info.nmant)).bits_as(x.dtype) - 1
    return select(is_tiny, k - 64, k).to(np.dtype("int32")).to(x.dtype), f


@subroutine
def log(x: Reg) -> Reg:
    k, f = logarithm_parts(x)
    s = f / (f + 2)
    z, (high, low) = s * s, _ln2(x)
    series = z * polynomial(z, [2 / n for n in range(3, 11 if x.dtype == FLOAT32 else 23, 2)])
    result = multiply_add(k, high, f + multiply_add(s, series - f, k * low))
    special = select(x == 0, -np.inf, select(x < 0, np.nan, x))
    return select((x > 0) & (x < np.inf), result, special)


def hypot(a: Reg, b: Reg) -> Reg:
    """The root of the squares. Where those overflow or lose digits, it is the C library's."""
    info, squares = np.finfo(a.dtype), a * a + b * b
    y = intrinsic("sqrt", squares)
    is_fine = (squares >= float(info.tiny / info.eps)) & (squares <= float(info.max))

    def exact() -> Sequence[Reg]:
        is_far = ~is_fine & ((a != 0) | (b != 0))
        scaled = lambda: [select(is_far, library("hypot")(a, b), y)]  # noqa: E731
        return branch(any_lane(is_far), scaled, lambda: [y])

    return branch(rarely(any_lane(~is_fine)), exact, lambda: [y])[0]


def log_add_exp(a: Reg, b: Reg) -> Reg:
    excess = library("log1p")(exp(-abs(a - b)))
    return select(a == b, a + math.log(2), maximum(a, b) + excess)


def _two_sum(a: Operand, b: Operand) -> tuple[Reg, Reg]:
    """The sum and its rounding error, if `a` is the larger or zero."""
    a, b = alike(a, b)
    return a + b, b - ((a + b) - a)


def _head(x: Reg, digits: int) -> Reg:
    """Only the leading digits, so that a product of such numbers is exact."""
    return (bits(x) & -(1 << (np.finfo(x.dtype).nmant + 1 - digits))).bits_as(x.dtype)


def _precise_log(x: Reg) -> tuple[Reg, Reg]:
    """The logarithm of a float64 as a sum of two, with ten more bits than one could hold."""
    k, f = logarithm_parts(x)
    divisor, divisor_error = _two_sum(2.0, f)
    s = f / divisor
    head, divisor_head = _head(s, 13), _head(divisor, 26)
    tail = ((f - head * divisor_head) - head * ((divisor - divisor_head) + divisor_error)) / divisor
    # log(1 + f) is 2s + 2s**3 / 3 + ..., and the first two terms are exact for the head of s.
    third, cube, z = _pieces(Fraction(2, 3), 13, 2), head * head * head, s * s
    rest = z * z * s * polynomial(z, [2 / n for n in range(5, 27, 2)])
    rest += third[1] * cube + tail * (2 / 3) * (z + s * head + head * head) + 2 * tail
    near, near_error = _two_sum(2 * head, third[0] * cube)
    high, low = _ln2(x)
    total, error = _two_sum(k * high, near)
    return _two_sum(total, error + (k * low + (near_error + rest)))


@subroutine
def power(x: Reg, y: Reg) -> Reg:
    size, wide = abs(x).to(FLOAT64), y.to(FLOAT64)
    if x.dtype == FLOAT32:
        result = exponential(log(size) * wide).to(FLOAT32)
    else:
        high, low = _precise_log(size)
        head, y_head = _head(high, 26), _head(y, 26)
        product, error = _two_sum(head * y_head, head * (y - y_head) + ((high - head) + low) * y)
        result = exponential(product, select(abs(product) < 760, error, 0))
    is_whole = intrinsic("floor", y) == y
    is_odd = is_whole & (intrinsic("floor", y * 0.5) != y * 0.5)
    result = select(x < 0, select(is_odd, -result, select(is_whole, result, np.nan)), result)
    is_special = ~((size > 0) & (size < np.inf) & (abs(wide) < 2.0**64))
    exact = lambda: [select(is_special, library("pow")(x, y), result)]  # noqa: E731
    return branch(rarely(any_lane(is_special)), exact, lambda: [result])[0]


def _fitted(function: Callable[[float], float], nodes: Array, degree: int) -> list[float]:
    powers, values = np.vander(nodes, degree + 1, increasing=True), np.vectorize(function)(nodes)
    series = np.zeros(degree + 1)
    for _ in range(2):  # the second fit takes up the rounding errors of the first
        series += np.linalg.lstsq(powers, values - powers @ series)[0]
    return list(series)


@cache
def _erfc_series(largest: float, degree: int) -> list[float]:
    """`erfc(x) * exp(x**2)` from 1 to `largest`, as a polynomial in `_erfc_variable`."""

    def scaled(t: float) -> float:
        x = 1 / (1 / 3 + (t + 1) / 2 * (1 / (largest + 2) - 1 / 3)) - 2
        return math.erfc(x) * math.exp(x * x)

    return _fitted(scaled, np.cos(np.linspace(0, np.pi, 64)), degree)


def _erfc_variable(x: Reg, largest: float) -> Reg:
    slope = 2 / (1 / (largest + 2) - 1 / 3)
    return slope / (x + 2) - (slope / 3 + 1)


@subroutine
def erf(x: Reg) -> Reg:
    terms, largest, degree = (11, 4.0, 6) if x.dtype == FLOAT32 else (19, 6.0, 16)
    series = [(-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(terms)]
    first, *rest = (c * 2 / math.sqrt(math.pi) for c in series)
    near = x + x * polynomial(x * x, [first - 1, *rest])
    size = select(abs(x) > largest, largest, abs(x))
    scaled = polynomial(_erfc_variable(size, largest), _erfc_series(largest, degree))
    return select(size < 1, near, intrinsic("copysign", 1 - exp(-size * size) * scaled, x))


@cache
def _erfcx_series(degree: int) -> list[float]:
    """`(1 + 2x) * erfc(x) * exp(x**2)` for all `x >= 0`, as a polynomial in `(x - 4) / (x + 4)`."""

    def scaled(t: float) -> float:
        x = 4 * (1 + t) / (1 - t)
        if x < 1:
            return (1 + 2 * x) * math.erfc(x) * math.exp(x * x)
        fraction = reduce(lambda rest, n: x + n / 2 / rest, range(300, 0, -1), x)  # Laplace's
        return (1 + 2 * x) / (math.sqrt(math.pi) * fraction)

    return _fitted(scaled, np.cos(np.linspace(0.05, np.pi, 96)), degree)


@subroutine
def erfc(x: Reg) -> Reg:
    digits, degree = (12, 10) if x.dtype == FLOAT32 else (26, 23)
    size = select(abs(x) > 28.0, 28.0, abs(x))
    scaled = polynomial((size - 4) / (size + 4), _erfcx_series(degree)) / (1 + 2 * size)
    head = _head(size, digits)  # whose square is exact
    tail = exponential(-head * head, (head - size) * (head + size)) * scaled
    return select(x < 0, 2 - tail, tail)


def _sine(name: str, x: Reg, quarter_turns: int) -> Reg:
    wide = x.to(FLOAT64)
    k, r = _reduced(wide, _HALF_PI, _pieces(_HALF_PI, 32, 3))
    z, k, terms = r * r, k + quarter_turns, range(1, 6 if x.dtype == FLOAT32 else 9)
    odd = polynomial(z, [(-1) ** n / math.factorial(2 * n + 1) for n in terms])
    even = polynomial(z, [(-1) ** n / math.factorial(2 * n) for n in terms])
    y = select((k & 1) == 0, multiply_add(r * z, odd, r), multiply_add(z, even, 1))
    y = select((k & 2) == 0, y, -y).to(x.dtype)
    y = y if quarter_turns else select(x == 0, x, y)
    is_far = abs(x) > _LARGEST_ANGLE
    exact = lambda: [select(is_far, library(name)(x), y)]  # noqa: E731
    return branch(rarely(any_lane(is_far)), exact, lambda: [y])[0]


@subroutine
def sin(x: Reg) -> Reg:
    return _sine("sin", x, 0)


@subroutine
def cos(x: Reg) -> Reg:
    return _sine("cos", x, 1)


def _of_one_angle(name: str, x: Reg) -> Reg:
    """`sin` or `cos` of a scalar, which can branch round the reduction when the angle is small."""

    def directly() -> list[Reg]:
        wide, odd = x.to(FLOAT64), name == "sin"
        z, terms = wide * wide, range(1, 7 if x.dtype == FLOAT32 else 10)
        series = polynomial(z, [(-1) ** n / math.factorial(2 * n + odd) for n in terms])
        even = multiply_add(z, series, 1)
        return [(wide * even if odd else even).to(x.dtype)]

    return branch(abs(x) < 1.1, directly, lambda: [(sin if name == "sin" else cos)(x)])[0]


@subroutine
def scalar_sin(x: Reg) -> Reg:
    return _of_one_angle("sin", x)


@subroutine
def scalar_cos(x: Reg) -> Reg:
    return _of_one_angle("cos", x)
