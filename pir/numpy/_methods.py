"""The methods of a traced array, and what NumPy's own functions do when they meet one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pir.dialects.tensor.special import SCIPY_NAMES
from pir.errors import TypeMismatchError, UnsupportedError
from pir.frontend.tracing import apply
from pir.location import caller
from pir.numpy._arguments import check_device, floating
from pir.numpy._indexing import At, getitem
from pir.providers import provider

__all__ = ["attribute", "call_function", "call_ufunc", "getitem"]

_METHODS = {
    *("all", "any", "argmax", "argmin", "argsort", "astype", "clip", "conj", "conjugate", "copy"),
    *("cumprod", "cumsum", "diagonal", "dot", "max", "mean", "min", "nonzero", "prod", "ravel"),
    *("repeat", "round", "searchsorted", "squeeze", "std", "sum", "swapaxes", "take", "trace"),
    "var",
}
_PROPERTIES = {"T": "transpose", "mT": "matrix_transpose", "real": "real", "imag": "imag"}
_NEED_VALUES = {"item", "tolist", "tobytes"}
_IN_PLACE = {"sort": "pir.numpy.sort(x)", "fill": "pir.numpy.full_like(x, value)"}


def _packed(function: Callable[..., Any], x: Any, *items: Any, **options: Any) -> Any:
    """As a method, `reshape` takes `(2, 3)` or `2, 3`."""
    return function(x, *([items] if len(items) > 1 else items), **options)


def _to_device(x: Any, device: Any, /, *, stream: Any = None) -> Any:
    check_device(device)
    return x


def attribute(x: Any, name: str) -> Any:
    xp = provider("numpy")
    if name in _METHODS:
        return partial(getattr(xp, name), x)
    if name in _PROPERTIES:
        return getattr(xp, _PROPERTIES[name])(x)
    match name:
        case "at":
            return At(x)
        case "reshape" | "transpose":
            return partial(_packed, getattr(xp, name), x)
        case "flatten":
            return partial(xp.ravel, x)
        case "device":
            return None
        case "to_device":
            return partial(_to_device, x)
        case "reshard":
            return partial(provider("pin"), x)
        case "itemsize":
            return x.dtype.itemsize
        case "nbytes":
            return x.dtype.itemsize * x.size
    hint = f"; it cannot be changed, so use {_IN_PLACE[name]}" if name in _IN_PLACE else ""
    hint = "; its values are known only when the program runs" if name in _NEED_VALUES else hint
    raise AttributeError(f"a traced array has no attribute {name!r}{hint}")


def _refuse_out(kwargs: dict[str, Any]) -> None:
    if kwargs.pop("out", None) is not None:
        raise TypeMismatchError(
            "a traced value cannot be written into a NumPy array; write `a = a + x` for `a += x`",
            caller(),
        )


def call_ufunc(ufunc: np.ufunc, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    _refuse_out(kwargs)
    name, xp = ufunc.__name__, provider("numpy")
    if method == "__call__" and not kwargs:
        if name in SCIPY_NAMES:
            return apply(name, floating(*args))
        if name in xp.__all__:
            return getattr(xp, name)(*args)
    raise UnsupportedError(f"this use of numpy.{name} cannot be traced; use pir.numpy", caller())


def call_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    _refuse_out(kwargs)
    xp, name = provider("numpy"), function.__name__
    namespace = {"numpy": xp, "numpy.linalg": xp.linalg}.get(function.__module__)
    if namespace is None or name not in namespace.__all__:
        raise UnsupportedError(
            f"{function.__module__}.{name} cannot be traced: pir.numpy does not have it", caller()
        )
    return getattr(namespace, name)(*args, **kwargs)
