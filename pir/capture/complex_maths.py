"""Python's `complex` and the module `cmath`, on traced values."""

import cmath
import math
from collections.abc import Callable
from typing import Any

from pir import numpy as xp
from pir.capture.maths import MATH, is_close, real, scalar
from pir.capture.unwinding import fail_if
from pir.ir.dtypes import COMPLEX128, is_complex
from pir.numpy._operators import as_number
from pir.tracing.tracer import Tracer, apply


def _number(z: Any) -> Tracer:
    return as_number(scalar(z), COMPLEX128)


def to_complex(real: Any = 0.0, imag: Any = None) -> Tracer:
    """`complex(real, imag)`. A real argument goes in as it is, with the sign of a zero."""
    if imag is None:
        return _number(real)
    a, b = _number(real), _number(imag)
    re = a.real - b.imag if is_complex(scalar(imag).dtype) else a.real
    im = b.real + a.imag if is_complex(scalar(real).dtype) else b.real
    return _number(apply("complex", re, im))


_WITH_POLES = ("log", "log10", "atan", "atanh")
_PERIODIC = ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_TOTAL = ("sqrt", "asin", "acos", "asinh", "acosh", "isfinite", "isinf", "isnan")


def _cmath(name: str) -> Callable[[Any], Tracer]:
    def function(z: Any) -> Tracer:
        z, compute = _number(z), getattr(xp, name)
        if name in _WITH_POLES:
            is_pole = z == 0 if "log" in name else z * z == (1 if name == "atanh" else -1)
            fail_if(is_pole, ValueError, "math domain error")
        elif name in _PERIODIC:
            w = compute(z)
            fail_if(xp.isnan(w) & ~xp.isnan(z), ValueError, "math domain error")
            fail_if(xp.isinf(w) & xp.isfinite(z), OverflowError, "math range error")
        made = compute(z)  # after the checks, so that a path that fails has no derivative of it
        return as_number(made, made.dtype)

    return function


def _log(z: Any, *base: Any) -> Any:
    return _cmath("log")(z) / _cmath("log")(*base) if base else _cmath("log")(z)


def _phase(z: Any) -> Tracer:
    return real(xp.angle(_number(z)))


def _rect(r: Any, phi: Any) -> Tracer:
    r, phi = real(r), real(phi)
    return to_complex(r * MATH[math.cos](phi), r * xp.sin(phi))


CMATH: dict[Any, Callable[..., Any]] = {
    **{getattr(cmath, name): _cmath(name) for name in (*_WITH_POLES, *_PERIODIC, *_TOTAL)},
    cmath.isclose: lambda a, b, **tolerances: is_close(_number(a), _number(b), **tolerances),
    cmath.log: _log,
    cmath.phase: _phase,
    cmath.polar: lambda z: (abs(_number(z)), _phase(z)),
    cmath.rect: _rect,
}
