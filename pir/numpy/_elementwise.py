"""Functions that work element by element."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pir.dialects.tensor import complex as parts
from pir.dialects.tensor.promotion import widen
from pir.errors import InputError, TypeMismatchError
from pir.ir.dtypes import is_complex
from pir.numpy._arguments import double, integer, not_complex, promoted
from pir.numpy._creation import asarray, astype
from pir.tracing.tracer import Tracer, apply, lift, on_values

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "angle", "arccos", "arccosh", "arcsin", "arcsinh",
    "arctan", "arctan2", "arctanh", "around", "asin", "asinh", "atan", "atan2", "atanh",
    "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift",
    "bitwise_xor", "cbrt", "ceil", "clip", "conj", "conjugate", "copysign", "cos", "cosh",
    "deg2rad", "degrees", "divide", "divmod", "equal", "exp", "exp2", "expm1", "fabs", "fix",
    "float_power", "floor", "floor_divide", "fmax", "fmin", "fmod", "greater", "greater_equal",
    "heaviside", "hypot", "imag", "invert", "isclose", "iscomplex", "isfinite", "isinf", "isnan",
    "isneginf", "isposinf", "isreal", "left_shift", "less", "less_equal", "log", "log1p", "log2",
    "log10", "logaddexp", "logical_and", "logical_not", "logical_or", "logical_xor", "maximum",
    "minimum", "mod", "multiply", "nan_to_num", "negative", "nextafter", "not_equal", "positive",
    "pow", "power", "rad2deg", "radians", "real", "reciprocal", "remainder", "right_shift", "rint",
    "round", "select", "sign", "signbit", "sin", "sinc", "sinh", "sqrt", "square", "subtract",
    "tan", "tanh", "true_divide", "trunc",
]  # fmt: skip


def _function(name: str) -> Callable[..., Any]:
    def function(*arrays: Any) -> Tracer:
        return apply(name, *arrays)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"As `numpy.{name}`."
    return function


add = _function("add")
subtract = _function("subtract")
multiply = _function("multiply")
divide = true_divide = _function("divide")
floor_divide = _function("floor_divide")
remainder = mod = _function("remainder")
pow = power = _function("pow")
negative = _function("negative")
abs = absolute = _function("abs")
sign = _function("sign")
copysign = _function("copysign")
maximum = _function("maximum")
minimum = _function("minimum")
sqrt = _function("sqrt")
cbrt = _function("cbrt")
hypot = _function("hypot")
nextafter = _function("nextafter")

exp = _function("exp")
expm1 = _function("expm1")
log = _function("log")
log1p = _function("log1p")
log2 = _function("log2")
log10 = _function("log10")
logaddexp = _function("logaddexp")

sin = _function("sin")
cos = _function("cos")
tan = _function("tan")
asin = arcsin = _function("asin")
acos = arccos = _function("acos")
atan = arctan = _function("atan")
atan2 = arctan2 = _function("atan2")
sinh = _function("sinh")
cosh = _function("cosh")
tanh = _function("tanh")
asinh = arcsinh = _function("asinh")
acosh = arccosh = _function("acosh")
atanh = arctanh = _function("atanh")

floor = _function("floor")
ceil = _function("ceil")
trunc = fix = _function("trunc")
rint = _function("round")
isnan = _function("isnan")
isinf = _function("isinf")
isfinite = _function("isfinite")
signbit = _function("signbit")

equal = _function("equal")
not_equal = _function("not_equal")
less = _function("less")
less_equal = _function("less_equal")
greater = _function("greater")
greater_equal = _function("greater_equal")
logical_and = _function("logical_and")
logical_or = _function("logical_or")
logical_xor = _function("logical_xor")
logical_not = _function("logical_not")

bitwise_and = _function("bitwise_and")
bitwise_or = _function("bitwise_or")
bitwise_xor = _function("bitwise_xor")
bitwise_invert = invert = _function("bitwise_invert")
bitwise_left_shift = left_shift = _function("bitwise_left_shift")
bitwise_right_shift = right_shift = _function("bitwise_right_shift")


def positive(x: Any, /) -> Any:
    if lift(x).dtype.kind == "b":
        raise TypeMismatchError("positive is not defined for bool")
    return asarray(x)


def _number(x: Any) -> Any:
    """Convert booleans to int8, as NumPy's ufuncs do when they have no boolean loop."""
    return astype(x, np.int8) if lift(x).dtype.kind == "b" else asarray(x)


def _inexact(x: Any) -> Any:
    """Convert an array to the narrowest float dtype that holds it."""
    return astype(x, np.promote_types(lift(x).dtype, np.float16))


def real(x: Any, /) -> Any:
    return on_values(parts.real, x)


def imag(x: Any, /) -> Any:
    return on_values(parts.imag, x)


def conj(x: Any, /) -> Any:
    return on_values(parts.conj, _number(x))


conjugate = conj


def angle(z: Any, /, deg: bool = False) -> Any:
    z = lift(z)
    radians = atan2(imag(z) if is_complex(z.dtype) else 0, real(z))
    return radians * (180 / math.pi) if deg else radians


def iscomplex(x: Any, /) -> Any:
    return imag(x) != 0


def isreal(x: Any, /) -> Any:
    return imag(x) == 0


def on_parts(function: Callable[[Tracer], Any], x: Tracer) -> Any:
    """Apply a function of real arrays to `x`, or to each of its parts if it is complex."""
    if not is_complex(x.dtype):
        return function(x)
    return apply("complex", function(real(x)), function(imag(x)))


def square(x: Any, /) -> Any:
    x = _number(x)
    return x * x


def reciprocal(x: Any, /) -> Any:
    x = _number(x)
    return astype(1 / x, x.dtype)


def round(x: Any, /, decimals: int = 0) -> Any:
    """To the nearest multiple of `10**-decimals`, and a half to the even one."""
    x, decimals = asarray(x), integer(decimals, "decimals")
    if x.dtype.kind in "iu" and decimals >= 0:
        return x
    if is_complex(x.dtype):
        return on_parts(partial(round, decimals=decimals), x)
    if decimals == 0:
        return rint(x)
    unit = 10.0 ** math.fabs(decimals)
    return astype(rint(x * unit) / unit if decimals > 0 else rint(x / unit) * unit, x.dtype)


around = round


def fabs(x: Any, /) -> Any:
    return abs(_inexact(not_complex(x, "the operand of fabs")))


def exp2(x: Any, /) -> Any:
    x = _inexact(x)
    return exp(on_parts(lambda part: part * math.log(2), x)) if is_complex(x.dtype) else pow(2, x)


def deg2rad(x: Any, /) -> Any:
    return _inexact(not_complex(x, "an angle")) * (math.pi / 180)


def rad2deg(x: Any, /) -> Any:
    return _inexact(not_complex(x, "an angle")) * (180 / math.pi)


radians, degrees = deg2rad, rad2deg


def sinc(x: Any, /) -> Any:
    """Near 0 it is a series, so that its derivatives are right there too."""
    angle = math.pi * asarray(x)
    wide = on_values(widen, angle)
    is_small, squared = abs(wide) < 1, wide * wide
    series: Any = 1.0
    for n in range(20, 0, -2):
        series = 1 - squared * series / (n * (n + 1))
    return astype(apply("where", is_small, series, sin(wide) / wide), angle.dtype)


def heaviside(x: Any, at_zero: Any, /) -> Any:
    x, at_zero = map(_inexact, promoted(x, at_zero))
    not_complex(x, "the operands of heaviside")
    return apply("where", x == 0, at_zero, maximum(sign(x), 0))


def fmax(a: Any, b: Any, /) -> Any:
    return apply("where", isnan(a), b, apply("where", isnan(b), a, maximum(a, b)))


def fmin(a: Any, b: Any, /) -> Any:
    return apply("where", isnan(a), b, apply("where", isnan(b), a, minimum(a, b)))


def fmod(a: Any, b: Any, /) -> Any:
    """The remainder that has the sign of `a`, as in C."""
    a, b = map(_number, promoted(a, b))
    if a.dtype.kind == "f":
        size = abs(b)
        return apply("where", signbit(a), -(-a % size), a % size)
    rest = a % b
    return apply("where", (rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)


def divmod(a: Any, b: Any, /) -> tuple[Any, Any]:
    return floor_divide(a, b), remainder(a, b)


def clip(
    x: Any, /, min: Any = None, max: Any = None, *, a_min: Any = None, a_max: Any = None
) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    dtype = lift(x).dtype
    if dtype.kind in "iu":  # a Python int outside the dtype's range clips nothing
        low = None if type(low) is int and low <= np.iinfo(dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(dtype).max else high
    x = lift(x) if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def select(conditions: Sequence[Any], choices: Sequence[Any], default: Any = 0) -> Any:
    if len(conditions) != len(choices):
        raise InputError(f"expected {len(conditions)} choices, found {len(choices)}")
    *options, result = promoted(*choices, default)
    for condition, choice in reversed([*zip(conditions, options, strict=True)]):
        result = apply("where", condition, choice, result)
    return result


def nan_to_num(x: Any, /, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = asarray(x)
    if is_complex(x.dtype):
        return on_parts(partial(nan_to_num, nan=nan, posinf=posinf, neginf=neginf), x)
    if x.dtype.kind != "f":
        return x
    largest = np.finfo(x.dtype).max
    fills = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    return select(
        [isnan(x), x == math.inf, x == -math.inf], [asarray(f, x.dtype) for f in fills], x
    )


def isclose(a: Any, b: Any, /, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b, _ = promoted(a, b, 0.0)
    close = ((abs(a - b) <= atol + rtol * abs(b)) & isfinite(b)) | (a == b)
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def float_power(a: Any, b: Any, /) -> Any:
    return pow(double(a), double(b))


def isposinf(x: Any, /) -> Any:
    return lift(not_complex(x, "the operand of isposinf")) == math.inf


def isneginf(x: Any, /) -> Any:
    return lift(not_complex(x, "the operand of isneginf")) == -math.inf
