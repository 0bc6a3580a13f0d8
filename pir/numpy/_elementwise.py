"""Functions that work element by element."""

from collections.abc import Callable
from typing import Any

from pir.frontend.eager import traceable
from pir.frontend.tracing import Tracer, apply, lift


def _function(name: str) -> Callable[..., Any]:
    def function(*arrays: Any) -> Tracer:
        return apply(name, *arrays)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"As `numpy.{name}`."
    return traceable(function)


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
hypot = _function("hypot")
nextafter = _function("nextafter")

exp = _function("exp")
expm1 = _function("expm1")
log = _function("log")
log1p = _function("log1p")
log2 = _function("log2")
log10 = _function("log10")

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
trunc = _function("trunc")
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


@traceable
def square(x: Any, /) -> Tracer:
    x = lift(x)
    return apply("multiply", x, x)


@traceable
def where(condition: Any, x: Any, y: Any, /) -> Tracer:
    """`x` where the condition holds, else `y`. NaNs on the side not taken spoil no gradient."""
    return apply("where", condition, x, y)


@traceable
def clip(x: Any, /, min: Any = None, max: Any = None) -> Tracer:
    x = lift(x) if min is None else apply("maximum", x, min)
    return x if max is None else apply("minimum", x, max)
