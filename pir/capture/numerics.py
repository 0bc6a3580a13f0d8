"""Hands the calls of NumPy and SciPy that involve traced values to `pir.numpy`."""

from typing import Any

import numpy as np

from pir import numpy as xp
from pir.capture import prelude
from pir.capture.functions import rewritten
from pir.capture.lists import TracedList
from pir.capture.sequences import Indexed
from pir.capture.variables import is_traced
from pir.numpy._dispatch import FROM_SHAPE, call_function, call_ufunc
from pir.numpy._untraced import on_constants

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


def is_traceable_call(function: Any, args: Any, kwargs: Any) -> bool:
    if is_traced([args, kwargs]) or any(isinstance(x, Indexed) for x in args):
        return True
    name = getattr(function, "__name__", "")
    return name in FROM_SHAPE and getattr(np, name) is function and _holds_numbers(args, kwargs)


def _holds_numbers(args: Any, kwargs: Any) -> bool:
    """Whether a call such as `np.zeros(...)` asks for a dtype that pir has."""
    options = (*args[1:], *kwargs.values())
    kinds = [x for x in options if isinstance(x, type | np.dtype | str | complex)]
    return all(x in ("C", "F") or np.result_type(x).kind in "biuf" for x in kinds)


def trace_call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if args and isinstance(args[0], TracedList) and name in _JOINS:
        return _JOINS[name](*args, **kwargs)
    if isinstance(function, np.ufunc):
        return call_ufunc(function, "__call__", args, kwargs)
    if isinstance(owner, np.ufunc):
        return call_ufunc(owner, name, args, kwargs)
    if isinstance(function, type) and issubclass(function, np.generic):
        return xp.astype(args[0], function)
    if name and hasattr(function, "__module__"):
        return call_function(function, args, kwargs)
    why = f"a {type(function).__name__} cannot be called on traced values"
    return on_constants(function, args, kwargs, why)
