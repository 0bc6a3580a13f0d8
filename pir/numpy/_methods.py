"""The methods of a traced array, and what NumPy's ufuncs do when they meet one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pir.errors import TypeMismatchError, UnsupportedError
from pir.location import caller
from pir.numpy import _creation, _elementwise, _manipulation, _reductions
from pir.numpy._indexing import At, getitem

__all__ = ["attribute", "call_ufunc", "getitem"]


def _packed(function: Callable[..., Any]) -> Callable[..., Any]:
    """As a method, `reshape` takes `(2, 3)` or `2, 3`."""
    return lambda x, *items: function(x, *([items] if len(items) > 1 else items))


_PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "at": At,
    "T": _manipulation.transpose,
    "mT": _manipulation.matrix_transpose,
}
_METHODS: dict[str, Callable[..., Any]] = {
    "astype": _creation.astype,
    "copy": _creation.asarray,
    "clip": _elementwise.clip,
    "reshape": _packed(_manipulation.reshape),
    "transpose": _packed(_manipulation.transpose),
    "ravel": _manipulation.ravel,
    "flatten": _manipulation.ravel,
    "squeeze": _manipulation.squeeze,
    **{name: getattr(_reductions, name) for name in ("sum", "mean", "max", "min", "all", "any")},
}


def attribute(x: Any, name: str) -> Any:
    if name in _PROPERTIES:
        return _PROPERTIES[name](x)
    if name in _METHODS:
        return partial(_METHODS[name], x)
    raise AttributeError(f"a traced array has no attribute {name!r}")


def call_ufunc(ufunc: np.ufunc, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if "out" in kwargs:
        raise TypeMismatchError(
            "a traced value cannot be written into a NumPy array; write `a = a + x` for `a += x`",
            caller(),
        )
    name = ufunc.__name__
    function = _reductions.matmul if ufunc is np.matmul else getattr(_elementwise, name, None)
    if function is None or method != "__call__" or kwargs:
        raise UnsupportedError(
            f"this use of numpy.{name} cannot be traced; use pir.numpy", caller()
        )
    return function(*args)
