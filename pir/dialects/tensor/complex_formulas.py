"""The elementary functions of `x + iy`, in real ops. No derivative is ever taken of these.

Branch cuts, signed zeros and infinities follow Annex G of C99, as NumPy's do, and nothing overflows
unless the result does. The formulas for `tanh` and the inverse functions are from W. Kahan, "Branch
Cuts for Complex Elementary Functions" (1987).
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from pir.dialects.tensor.complex import Pair, Real, choose, vanishes
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply
from pir.ir import Value
from pir.ir.dtypes import INT32

MAX_MULTIPLIED = 100
"""As in NumPy, a whole exponent that is smaller than this is applied by multiplying."""

_sqrt, _exp, _log, _log1p = (partial(apply, name) for name in ("sqrt", "exp", "log", "log1p"))
_sin, _cos, _atan2, _asinh = (partial(apply, name) for name in ("sin", "cos", "atan2", "asinh"))
_isinf, _isfinite = partial(apply, "isinf"), partial(apply, "isfinite")


def _copysign(size: Real, sign: Value) -> Value:
    return apply("copysign", sign.builder.value(size, sign), sign)


def _either(condition: Value, a: float, b: float, like: Value) -> Value:
    return where(condition, like.builder.constant(a, like.dtype), b)


def _epsilon(x: Value) -> float:
    return float(np.finfo(x.dtype).eps)


def _exceeds(z: Pair, bound: float) -> Value:
    return (abs(z.re) > bound) | (abs(z.im) > bound)


def divide(a: Pair, b: Pair) -> Pair:
    """Smith's method, which divides through by the larger part of `b`."""
    x, y = a.parts
    if vanishes(b.im):
        ratio = b.im * _copysign(1, b.re)
        return Pair(x + y * ratio, y - x * ratio) * (1 / (b.re + 0))  # NumPy takes -0 as 0
    is_flat = abs(b.re) >= abs(b.im)
    large, small = where(is_flat, b.re, b.im), where(is_flat, b.im, b.re)
    ratio = small / large
    inverse = 1 / (large + small * ratio)
    flat, steep = Pair(x + y * ratio, y - x * ratio), Pair(x * ratio + y, y * ratio - x)
    return choose(b.is_zero(), a * math.inf, choose(is_flat, flat, steep) * inverse)


def _balanced(z: Pair) -> tuple[Pair, Value]:
    """`z * k**2` and `k`: a power of two that keeps `abs` from overflow and from subnormals."""
    limits, step = np.finfo(z.re.dtype), 1 / _epsilon(z.re)
    is_huge, is_normal = _exceeds(z, float(limits.max) / 4), _exceeds(z, float(limits.tiny) * 4)
    k = where(is_huge, 0.5, _either(is_normal, 1, step, z.re))
    return z * (k * k), k


def sqrt(z: Pair) -> Pair:
    scaled, k = _balanced(z)
    large = _sqrt((abs(scaled.re) + abs(scaled)) * 0.5) / k
    small = where(large == 0, 0, abs(z.im) / (large + large))
    large, small = (where(_isinf(z.im), math.inf, x) for x in (large, small))
    is_right = z.re >= 0
    return Pair(where(is_right, large, small), _copysign(where(is_right, small, large), z.im))


def _log_abs(z: Pair) -> Value:
    scaled, k = _balanced(z)
    a, b = (apply(name, abs(z.re), abs(z.im)) for name in ("maximum", "minimum"))
    shift = where(k < 1, math.log(0.25), _either(k > 1, -2 * math.log(_epsilon(k)), 0, k))
    near_one = 0.5 * _log1p((a - 1) * (a + 1) + b * b)
    return where((a > 0.5) & (a < 2), near_one, _log(abs(scaled)) - shift)


def log(z: Pair) -> Pair:
    return Pair(_log_abs(z), _atan2(z.im, z.re))


def log1p(z: Pair) -> Pair:
    (x, y), plain = z.parts, log(z + 1)
    return Pair(where(_exceeds(z, 0.25), plain.re, 0.5 * _log1p(x * (2 + x) + y * y)), plain.im)


def _tamed(x: Value, size: Value) -> tuple[Value, Value]:
    """An `x` nearer to zero, where `exp(size)` would overflow, and the factor that makes up."""
    shift = math.floor(math.log(np.finfo(x.dtype).max) * 0.9)
    is_large = size > shift * 1.1
    return where(is_large, x - _copysign(shift, x), x), _either(is_large, math.exp(shift), 1, x)


def _cosine(z: Pair) -> Value:
    """The cosine of the imaginary part. An infinite result stays so, whatever its angle."""
    return where(_isinf(z.re) & ~_isfinite(z.im), 1, _cos(z.im))


def exp(z: Pair) -> Pair:
    y = z.im
    if vanishes(z.re):
        return Pair(_cos(y), _sin(y)) * (1 + z.re)
    x, factor = _tamed(z.re, z.re)
    size, is_real = _exp(x), (y == 0) | ((x == -math.inf) & ~_isfinite(y))
    im = where(is_real, _copysign(0, y), size * _sin(y) * factor)
    return Pair(size * _cosine(z) * factor, im)


def expm1(z: Pair) -> Pair:
    (x, y), plain, half = z.parts, exp(z) - 1, _sin(z.im * 0.5)
    return Pair(
        where(abs(x) < 1, apply("expm1", x) * _cos(y) - 2 * half * half, plain.re), plain.im
    )


def _times(a: Value, b: Value) -> Value:
    """A product in which zero outweighs infinity and NaN."""
    return where((a == 0) | (b == 0), _copysign(0, a) * _copysign(1, b), a * b)


def _hyperbolic(by_cosine: str, by_sine: str, z: Pair) -> Pair:
    x, factor = _tamed(z.re, abs(z.re))
    re, im = _times(apply(by_cosine, x), _cosine(z)), _times(apply(by_sine, x), _sin(z.im))
    return Pair(re, im) * factor


sinh, cosh = partial(_hyperbolic, "sinh", "cosh"), partial(_hyperbolic, "cosh", "sinh")


def tanh(z: Pair) -> Pair:
    x, y = z.parts
    t, s = apply("tan", where(_isinf(x) & ~_isfinite(y), 0, y)), apply("sinh", x)
    beta = 1 + t * t
    near = Pair(beta * _sqrt(1 + s * s) * s, t).map(lambda part: part / (1 + beta * s * s))
    far = Pair(_copysign(1, x) + 0 * t, 4 * t / beta * _exp(-2 * abs(x)))
    w = choose(abs(x) > -math.log(_epsilon(x)) / 2 + 1, far, near)
    return Pair(where(x == 0, x, w.re), where(y == 0, y, w.im))


def _inverse_sine(z: Pair, near: Callable[[Pair, Pair], Value], far: Value) -> Pair:
    """The imaginary part of `asin`, with a real part from `sqrt(1 - z)` and `sqrt(1 + z)`."""
    a, b = sqrt(1 - z), sqrt(z + 1)
    is_far = _exceeds(z, 1 / _epsilon(z.re))
    size = where(is_far, _log_abs(z) + math.log(2), _asinh(a.re * b.im - a.im * b.re))
    return Pair(where(is_far, far, near(a, b)), _copysign(size, z.im))


def asin(z: Pair) -> Pair:
    x, y = z.parts
    w = _inverse_sine(z, lambda a, b: _atan2(x, (a * b).re), _atan2(x, abs(y)))
    return Pair(where(x == 0, x, w.re), w.im)


def acos(z: Pair) -> Pair:
    x, y = z.parts
    w = _inverse_sine(z, lambda a, b: 2 * _atan2(a.re, b.re), _atan2(abs(y), x))
    return Pair(where(x == 0, math.pi / 2, w.re), -w.im)


def acosh(z: Pair) -> Pair:
    w = acos(z)
    return Pair(abs(w.im), _copysign(w.re, z.im))


def atanh(z: Pair) -> Pair:
    x, y, small = abs(z.re), z.im, _epsilon(z.re)
    to_pole, half = abs(Pair(1 - x, y)), abs(z * 0.5)
    at_pole = 0.5 * (math.log(2) - _log(to_pole))
    re = where(to_pole < small, at_pole, 0.25 * _log1p(4 * x / to_pole / to_pole))
    near = Pair(re, 0.5 * _atan2(2 * y, (1 - x) * (1 + x) - y * y))
    angle = where(z.is_nan() & ~_isinf(y), math.nan, _copysign(math.pi / 2, y))
    far = Pair(where(z.is_infinite(), 0, 0.25 * x / half / half), angle)
    w = choose(_exceeds(z, 1 / small), far, near)
    return Pair(_copysign(where(x == 0, x, w.re), z.re), w.im)


def _whole_power(z: Pair, exponent: Value) -> Pair:
    """Square and multiply, for each bit that a small exponent can have."""
    bits = astype(abs(exponent), INT32)
    w = choose(bits & 1 != 0, z, 1)
    for bit in (1 << k for k in range(1, MAX_MULTIPLIED.bit_length())):
        z = z * z
        w = choose(bits & bit != 0, choose(bits & (bit - 1) != 0, w * z, z), w)
    one = Pair(*(exponent.builder.constant(n, exponent.dtype) for n in (1, 0)))
    return choose(exponent < 0, divide(one, w), w)


def power(a: Pair, b: Pair) -> Pair:
    is_whole = (b.im == 0) & (apply("trunc", b.re) == b.re) & (abs(b.re) < MAX_MULTIPLIED)

    def whole() -> tuple[Value, Value]:
        return _whole_power(a, b.re).parts

    def general() -> tuple[Value, Value]:
        return exp(b * log(a)).parts

    if is_whole.ndim:
        w = choose(is_whole, Pair(*whole()), Pair(*general()))
    else:
        w = Pair(*is_whole.builder.branch(is_whole, whole, general))
    of_zero = _either(b.re > 0, 0, math.nan, b.re)
    return choose(a.is_zero() & ~b.is_zero(), Pair(of_zero, of_zero), w)
