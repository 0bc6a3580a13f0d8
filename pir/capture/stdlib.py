"""Python's built-in functions and `math`, on traced values."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from pir import numpy as xp
from pir import special
from pir.capture import prelude
from pir.capture.branches import choose, truth
from pir.capture.effects import formattable
from pir.capture.functions import rewritten
from pir.capture.lists import TracedList
from pir.capture.sequences import Indexed, traced_range
from pir.capture.variables import load
from pir.errors import TypeMismatchError
from pir.ir.dtypes import BOOL, FLOAT64
from pir.location import caller
from pir.numpy._exact import fsum, gamma
from pir.numpy._operators import as_number, is_number, raise_if, to_int
from pir.tracing.tracer import Tracer, apply, lift

_LARGEST_EXPONENT = math.log(np.finfo(float).max)
_MAX_UNPACKED = 16


def _scalar(x: Any) -> Any:
    x = lift(x)
    if x.ndim:
        raise TypeMismatchError(
            f"expected a scalar, found {x.type}; use NumPy's function", caller()
        )
    return x


def _real(x: Any) -> Tracer:
    return as_number(_scalar(x), FLOAT64)


def _length(x: Any) -> Any:
    if isinstance(x, TracedList):
        return x.length()
    if isinstance(x, Indexed):
        return x.length
    return x.shape[0] if isinstance(x, Tracer) and x.ndim else len(x)


def _example(x: Any) -> Any:
    """A value of the type that `x` would have in plain Python, for `type` and `isinstance`."""
    if not isinstance(x, Tracer):
        return [] if isinstance(x, TracedList) else range(0) if isinstance(x, Indexed) else x
    example = np.zeros((), x.dtype)
    return example if x.is_array else example.item() if x.weak else example[()]


def _precedes(a: Any, b: Any) -> Any:
    """`a < b`, also for tuples, which Python would compare by asking for the truth of each part."""
    if not (isinstance(a, tuple) and isinstance(b, tuple)):
        return load(a) < load(b)
    if not a or not b:
        return len(a) < len(b)
    is_tied = truth(load(a[0]) == load(b[0]))
    return choose(is_tied, lambda: _precedes(a[1:], b[1:]), lambda: _precedes(a[0], b[0]))


def _extreme(name: str, beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def better(best: Any, x: Any) -> Any:
        made = apply("where", beats(x, best), x, best)
        if not (is_number(x) and is_number(best)):
            return made
        return as_number(made, made.dtype, max(lift(x).bound, lift(best).bound))

    def extreme(*args: Any, **options: Any) -> Any:
        items = args[0] if len(args) == 1 else args
        if not options and type(items) in (tuple, list) and items:
            items = list(map(load, items))
            if all(
                isinstance(x, Tracer | int | float | np.generic) and not np.ndim(x) for x in items
            ):
                return reduce(better, items)
        return rewritten(prelude.extreme)(name, items, beats, **options)

    return extreme


def _list(items: Any) -> Any:
    if isinstance(items, TracedList):
        return items.copy()
    is_long = isinstance(length := _length(items), Tracer) or length > _MAX_UNPACKED
    if is_long and (isinstance(items, Indexed) or getattr(items, "ndim", 0) == 1):
        return rewritten(prelude.collect)(items)
    return list(items)


def _sorted(items: Any, *, key: Any = None, reverse: bool = False) -> Any:
    if key is not None or (array := xp.asarray(items)).ndim != 1:
        return sorted(items, key=key, reverse=reverse)
    return _list(xp.sort(array, descending=reverse))


BUILTINS: dict[Any, Callable[..., Any]] = {
    all: rewritten(prelude.every),
    any: rewritten(prelude.some),
    bool: truth,
    float: _real,
    int: lambda x: to_int(_scalar(x)),
    isinstance: lambda x, kinds: isinstance(x, kinds) or isinstance(_example(x), kinds),
    len: _length,
    list: _list,
    max: _extreme("max", lambda x, best: _precedes(best, x)),
    min: _extreme("min", _precedes),
    range: traced_range,
    repr: lambda x: repr(formattable(x)),
    sorted: _sorted,
    str: lambda x: str(formattable(x)),
    sum: rewritten(prelude.total),
    type: lambda x: type(_example(x)),
}
"""The replacement for each built-in function, used when an argument is traced."""

_concatenate = rewritten(prelude.concatenate)


def _stack(pieces: TracedList, axis: int = 0) -> Any:
    return xp.moveaxis(pieces.stacked(), 0, axis)


def _raised(pieces: TracedList, rank: Callable[[Any], Any], axis: int) -> Any:
    return _concatenate(rewritten(prelude.mapped)(rank, pieces), axis)


JOINS: dict[str, Callable[..., Any]] = {
    "stack": _stack,
    "concatenate": _concatenate,
    "vstack": lambda pieces: _raised(pieces, xp.atleast_2d, 0),
    "hstack": lambda pieces: _raised(pieces, xp.atleast_1d, int(np.ndim(pieces[0]) > 1)),
    "column_stack": lambda pieces: _raised(pieces, lambda x: xp.column_stack([x]), 1),
}
"""NumPy's functions that join arrays, for a list whose length is traced."""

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
        xs = list(map(_real, args))
        if name in _DOMAINS:
            raise_if(_DOMAINS[name](*xs), ValueError, "math domain error")
        made = (_OTHERS.get(name) or getattr(xp, name))(*xs)
        if name == "exp":
            raise_if(
                (xs[0] > _LARGEST_EXPONENT) & (xs[0] < math.inf), OverflowError, "math range error"
            )
        elif name in _MAY_OVERFLOW:
            is_finite = reduce(xp.logical_and, map(xp.isfinite, xs))
            raise_if(xp.isinf(made) & is_finite, OverflowError, "math range error")
        return as_number(made, made.dtype)

    return function


def _rounded(name: str, x: Any) -> Tracer:
    return to_int(_scalar(x), name)


def _log(x: Any, *base: Any) -> Any:
    return _math("log")(x) / _math("log")(*base) if base else _math("log")(x)


def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Tracer:
    a, b = _real(a), _real(b)
    tolerance = xp.maximum(rel_tol * xp.maximum(abs(a), abs(b)), abs_tol)
    return as_number((a == b) | (xp.isfinite(a - b) & (abs(a - b) <= tolerance)), BOOL)


MATH: dict[Any, Callable[..., Any]] = {
    **{getattr(math, n): _math(n) for n in (*_DOMAINS, *_MAY_OVERFLOW, *_OTHERS, *_SAME)},
    **{getattr(math, n): partial(_rounded, n) for n in ("floor", "ceil", "trunc")},
    math.dist: lambda p, q: _real(xp.linalg.norm(xp.subtract(p, q))),
    math.factorial: rewritten(prelude.factorial),
    math.fsum: lambda xs: fsum(xs if isinstance(xs, Tracer) else rewritten(prelude.collect)(xs)),
    math.gcd: rewritten(prelude.gcd),
    math.isclose: _isclose,
    math.log: _log,
    math.prod: rewritten(prelude.product),
}
