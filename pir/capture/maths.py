"""The module `math`, on traced values."""

import math
from collections.abc import Callable
from functools import partial, reduce
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from pir import numpy as xp
from pir import special
from pir.capture import prelude
from pir.capture.functions import rewritten
from pir.capture.unwinding import fail_if
from pir.errors import TypeMismatchError
from pir.ir.dtypes import BOOL, FLOAT64
from pir.location import caller
from pir.numpy._exact import fsum, gamma
from pir.numpy._libraries import no_version, public_name
from pir.numpy._operators import as_number, ordered, to_int
from pir.numpy._others import UFUNCS
from pir.numpy._untraced import on_constants
from pir.tracing.tracer import Tracer, lift

_LARGEST_EXPONENT = math.log(np.finfo(float).max)


def scalar(x: Any) -> Any:
    x = lift(x)
    if x.ndim:
        raise TypeMismatchError(
            f"expected a scalar, found {x.type}; use NumPy's function", caller()
        )
    return x


def real(x: Any) -> Tracer:
    return as_number(ordered(scalar(x)), FLOAT64)


_DOMAINS: dict[str, Callable[..., Any]] = {
    "sqrt": lambda x: x < 0,
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x <= 0),
    "log1p": lambda x: x <= -1,
    **dict.fromkeys(("sin", "cos", "tan"), lambda x: abs(x) == math.inf),
    **dict.fromkeys(("asin", "acos"), lambda x: abs(x) > 1),
    "acosh": lambda x: x < 1,
    "atanh": lambda x: abs(x) >= 1,
    **dict.fromkeys(("gamma", "lgamma"), lambda x: (x <= 0) & (x % 1 == 0)),
    "fmod": lambda x, y: (y == 0) | (abs(x) == math.inf),
    "pow": lambda x, y: (
        ((x < 0) & (x > -math.inf) & (y % 1 > 0)) | ((x == 0) & (y < 0) & (y > -math.inf))
    ),
}
"""For each function, the arguments for which `math` raises ValueError and NumPy does not."""
_MAY_OVERFLOW = {"exp", "exp2", "expm1", "sinh", "cosh", "pow", "gamma"}
_OTHERS: dict[str, Callable[..., Any]] = {
    "erf": special.erf,
    "erfc": special.erfc,
    "lgamma": special.gammaln,
    "gamma": gamma,
    "hypot": lambda *xs: reduce(xp.hypot, xs, 0.0),
}
_SAME = [
    *("atan", "atan2", "asinh", "tanh", "cbrt", "copysign", "degrees", "radians", "fabs"),
    *("isfinite", "isinf", "isnan", "nextafter"),
]


def _math(name: str) -> Callable[..., Tracer]:
    def function(*args: Any) -> Tracer:
        xs = list(map(real, args))
        if name in _DOMAINS:
            fail_if(_DOMAINS[name](*xs), ValueError, "math domain error")
        compute = partial(_OTHERS.get(name) or getattr(xp, name), *xs)
        if name == "exp":
            overflows = (xs[0] > _LARGEST_EXPONENT) & (xs[0] < math.inf)
            fail_if(overflows, OverflowError, "math range error")
        elif name in _MAY_OVERFLOW:
            is_finite = reduce(xp.logical_and, map(xp.isfinite, xs))
            fail_if(xp.isinf(compute()) & is_finite, OverflowError, "math range error")
        made = compute()  # after the checks, so that a path that fails has no derivative of it
        return as_number(made, made.dtype)

    return function


def _rounded(name: str, x: Any) -> Tracer:
    return to_int(scalar(x), name)


def _log(x: Any, *base: Any) -> Any:
    return _math("log")(x) / _math("log")(*base) if base else _math("log")(x)


def _remainder(x: Any, y: Any) -> Tracer:
    x, y = real(x), real(y)
    rest = _math("fmod")(x, y)
    is_odd = abs(xp.fmod(x, 2 * y)) >= abs(y)
    is_far = (2 * abs(rest) > abs(y)) | ((2 * abs(rest) == abs(y)) & is_odd)
    return real(xp.where(is_far, rest - xp.copysign(y, x), rest))


def _modf(x: Any) -> tuple[Tracer, Tracer]:
    fraction, whole = UFUNCS["modf"](real(x))
    return real(fraction), real(whole)


def _frexp(x: Any) -> tuple[Tracer, Tracer]:
    mantissa, exponent = UFUNCS["frexp"](real(x))
    return real(mantissa), to_int(exponent)


def _ldexp(x: Any, i: Any) -> Tracer:
    if (i := scalar(i)).dtype.kind not in "biu":
        raise TypeError("Expected an int as second argument to ldexp.")
    compute = partial(UFUNCS["ldexp"], x := real(x), i)
    fail_if(xp.isinf(compute()) & xp.isfinite(x), OverflowError, "math range error")
    return real(compute())


def _lacking(function: Any, /, *args: Any) -> Any:
    return on_constants(function, args, {}, no_version(public_name(function)))


def _dist(p: Any, q: Any) -> Any:
    """By `hypot`, since the squares may overflow."""
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    return real(reduce(xp.hypot, (a - b for a, b in zip(p, q, strict=True)), 0.0))


def is_close(a: Tracer, b: Tracer, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Tracer:
    tolerance = xp.maximum(rel_tol * xp.maximum(abs(a), abs(b)), abs_tol)
    return as_number((a == b) | (xp.isfinite(a - b) & (abs(a - b) <= tolerance)), BOOL)


MATH: dict[Any, Callable[..., Any]] = {
    **{f: partial(_lacking, f) for f in vars(math).values() if isinstance(f, BuiltinFunctionType)},
    **{getattr(math, n): _math(n) for n in (*_DOMAINS, *_MAY_OVERFLOW, *_OTHERS, *_SAME)},
    **{getattr(math, n): partial(_rounded, n) for n in ("floor", "ceil", "trunc")},
    math.dist: _dist,
    math.factorial: rewritten(prelude.factorial),
    math.frexp: _frexp,
    math.fsum: lambda xs: fsum(xs if isinstance(xs, Tracer) else rewritten(prelude.collect)(xs)),
    math.gcd: rewritten(prelude.gcd),
    math.isclose: lambda a, b, **tolerances: is_close(real(a), real(b), **tolerances),
    math.ldexp: _ldexp,
    math.log: _log,
    math.modf: _modf,
    math.remainder: _remainder,
    math.prod: rewritten(prelude.product),
}
