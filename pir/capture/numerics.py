"""Hands the calls of NumPy and SciPy that involve traced values to `pir.numpy`."""

from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.capture import prelude
from pir.capture.exceptions import (
    LIBRARY_CALL,
    as_refusal_of,
    is_lowered,
    passed_through_users_code,
)
from pir.capture.functions import call, rewritten
from pir.capture.libraries import is_distribution
from pir.capture.lists import TracedList
from pir.capture.sequences import Indexed
from pir.capture.unwinding import fail_if
from pir.capture.variables import is_traced
from pir.capture.verdicts import is_genuine
from pir.numpy._arguments import castable
from pir.numpy._dispatch import FROM_SHAPE, call_function, counterpart
from pir.numpy._libraries import method_version, no_version, public_name
from pir.numpy._ufuncs import call_ufunc
from pir.numpy._untraced import on_constants
from pir.scopes import setting
from pir.state.journal import journal
from pir.tracing.static_values import static_value
from pir.tracing.tracer import Tracer

_HEAP_TYPE = 1 << 9
_REPLACED = (
    *("scipy.fft", "scipy.linalg", "scipy.sparse", "scipy.special"),
    *(f"scipy.interpolate._{x}" for x in ("bsplines", "cubic", "fitpack", "interpolate", "rgi")),
    *(f"scipy.stats._{x}" for x in ("continuous_d", "discrete_d", "distn_", "multivariate")),
)
"""The starts of the names of modules that have functions or methods of which pir has versions."""
_concatenate = rewritten(prelude.concatenate)


def _stack(pieces: TracedList, axis: int = 0) -> Any:
    return xp.moveaxis(pieces.stacked(), 0, axis)


def _raised(pieces: TracedList, rank: Any, axis: int) -> Any:
    return _concatenate(rewritten(prelude.mapped)(rank, pieces), axis)


def _column(x: Any) -> Any:
    return xp.column_stack([x])


_JOINS: dict[str, Any] = {
    "stack": _stack,
    "concatenate": _concatenate,
    "vstack": lambda pieces: _raised(pieces, xp.atleast_2d, 0),
    "hstack": lambda pieces: _raised(pieces, xp.atleast_1d, int(np.ndim(pieces[0]) > 1)),
    "column_stack": lambda pieces: _raised(pieces, _column, 1),
}
"""NumPy's functions that join arrays, for a list whose length is traced."""


def source_for(function: Any, tracers: list[Any]) -> Callable[..., Any] | None:
    """A way to capture a function of NumPy or SciPy, if it gets data and pir has no version."""
    owner = function.__self__ if type(function) is MethodType else function
    if (
        not tracers
        or isinstance(function, np.ufunc)
        or hasattr(function, "arg_extractor")  # the source of such a function only picks a backend
        or (hasattr(function, "__name__") and counterpart(function))
    ):
        return None
    is_method = owner is not function or not hasattr(function, "__name__")
    if is_method and (own := method_version(owner, getattr(function, "__name__", "__call__"))):
        return None if _are_static(tracers) else partial(own, owner)
    if type(function) is MethodType and is_distribution(owner) and function.__name__[0] == "_":
        return partial(rewritten(function.__func__), owner)  # a formula, which `pir.scipy` calls
    is_python = isinstance(function, type | MethodType) or not hasattr(function, "__name__")
    kind = owner if isinstance(owner, type) else type(owner)
    code = function if type(function) is FunctionType else getattr(function, "__wrapped__", None)
    if is_python:
        modules = {base.__module__ for base in kind.__mro__[:-1]} - {"builtins", "abc"}
        is_plain = all(base.__flags__ & _HEAP_TYPE or base is dict for base in kind.__mro__[:-1])
        if not is_plain or not all(map(_may_adopt, modules)):
            return None
    elif type(code) is FunctionType:
        modules = set(filter(_may_adopt, [code.__globals__["__name__"], code.__module__]))
    else:
        return None
    if _are_static(tracers):
        return None
    if is_python and modules <= journal().modules:
        return None
    journal().modules |= modules
    source = partial(call, function) if is_python else rewritten(code)
    return partial(from_source, public_name(function), source)


def adopt(kind: type) -> None:
    """Capture the methods of one of SciPy's classes from now on, as if it were the user's."""
    journal().modules |= set(filter(_may_adopt, (base.__module__ for base in kind.__mro__)))


def own_source(function: Any) -> Callable[..., Any]:
    """Capture a function of SciPy, and the rest of its module, although pir has a version of it."""
    journal().modules |= {function.__module__}
    return partial(from_source, public_name(function), rewritten(function))


def has_method_version(function: Any) -> bool:
    return type(function) is MethodType and bool(
        method_version(function.__self__, function.__name__)
    )


def takes_functions(function: Any) -> bool:
    """Whether pir has a version of a solver, which traces the functions that it is given."""
    return isinstance(function, FunctionType | type) and hasattr(
        counterpart(function), "takes_functions"
    )


def _are_static(tracers: list[Any]) -> bool:
    return all(isinstance(x, Tracer) and static_value(x) is not None for x in tracers)


def from_source(name: str, source: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A refusal within the library's code is put in terms of the function that the user called."""
    with setting(LIBRARY_CALL, LIBRARY_CALL.get() or name):
        try:
            return source(*args, **kwargs)
        except Exception as error:
            if is_genuine(error) or passed_through_users_code(error):
                raise
            raise as_refusal_of(name, error) from None


def _may_adopt(module: str) -> bool:
    """Whether to capture all of a module from now on. Not if pir has versions of some of it."""
    return module.startswith(("scipy.", "numpy.polynomial.")) and not module.startswith(_REPLACED)


def python_of(function: Any) -> Callable[..., Any] | None:
    """What to capture in place of a function that Numba compiles, or a loop of NumPy's."""
    if isinstance(function, np.vectorize) and not (function.signature or function.excluded):
        return partial(_vectorized, function, function.pyfunc)
    if isinstance(function, np.poly1d):
        return partial(rewritten(prelude.polynomial_at), function)
    # SciPy's statistics use this only for data with NaN, a path that is not worth compiling.
    if function is np.apply_along_axis and not LIBRARY_CALL.get():
        return rewritten(prelude.along_axis)
    if not type(function).__module__.startswith("numba."):
        return None
    if source := getattr(function, "py_func", None):
        return partial(call, source)
    source = getattr(getattr(function, "_dispatcher", None), "py_func", None)
    return source and partial(rewritten(prelude.elementwise), source)


def _vectorized(function: Any, source: Any, /, *args: Any, **kwargs: Any) -> Any:
    made = rewritten(prelude.elementwise)(partial(source, **kwargs), *args)
    return call(np.asarray, made, function.otypes[0] if function.otypes else None)


def check_matrix(name: str, a: Any) -> None:
    """If a handler waits for the factorisation's error, test for it beforehand."""
    if name in ("solve", "inv") and is_lowered(np.linalg.LinAlgError):
        fail_if(xp.any(xp.linalg.slogdet(a)[0] == 0), np.linalg.LinAlgError, "Singular matrix")
    if name in ("cholesky", "cho_factor") and is_lowered(np.linalg.LinAlgError):
        fails = ~xp.all(xp.linalg.eigvalsh(a) > 0)
        fail_if(fails, np.linalg.LinAlgError, "Matrix is not positive definite")


def is_traceable_call(function: Any, args: Any, kwargs: Any) -> bool:
    if is_traced([args, kwargs]) or any(isinstance(x, Indexed) for x in args):
        return True
    name = getattr(function, "__name__", "")
    is_from_shape = name in FROM_SHAPE and getattr(np, name) is function
    return is_from_shape and _holds_numbers(name, args, kwargs)


def _holds_numbers(name: str, args: Any, kwargs: Any) -> bool:
    """Whether a call such as `np.zeros(...)` makes an array of numbers."""

    def given(position: int, keyword: str) -> Any:
        return args[position] if position < len(args) else kwargs.get(keyword)

    dtype = given({"full": 2, "eye": 3}.get(name, 1), "dtype")
    if dtype is None and name == "full":
        dtype = np.asarray(given(1, "fill_value")).dtype
    return np.dtype(dtype).kind in "biufc"


def trace_call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if args and isinstance(args[0], TracedList) and name in _JOINS:
        return _JOINS[name](*args, **kwargs)
    if args and "linalg" in str(getattr(function, "__module__", "")):
        check_matrix(name, args[0])
    if isinstance(function, np.ufunc):
        return call_ufunc(function, "__call__", args, kwargs)
    if isinstance(owner, np.ufunc):
        return call_ufunc(owner, name, args, kwargs)
    if isinstance(function, type) and issubclass(function, np.generic):
        return xp.astype(castable(args[0], function), function)
    if name and hasattr(function, "__module__"):
        return call_function(function, args, kwargs)
    return on_constants(function, args, kwargs, no_version(public_name(function)))
