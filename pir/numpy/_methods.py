"""The methods of a traced array."""

import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from pir.dialects.dist.layouts import Mesh, read_layout
from pir.errors import DomainError, TypeMismatchError, located
from pir.ir.dtypes import COMPLEX128, FLOAT64, is_complex
from pir.location import caller
from pir.numpy import _aliasing as aliasing
from pir.numpy._arguments import check_device, integer, option
from pir.numpy._dispatch import call_function
from pir.numpy._exact import round_number
from pir.numpy._indexing import At
from pir.numpy._operators import as_number, ordered, to_int
from pir.numpy._views import assign
from pir.tracing.tracer import Tracer, active_trace, lift, value_of, wrap

_METHODS = {
    *("all", "any", "argmax", "argmin", "argsort", "cumprod", "cumsum", "diagonal", "dot"),
    *("max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "searchsorted"),
    *("squeeze", "std", "sum", "swapaxes", "take", "trace", "var", "put"),
}

FIELD = re.compile(r"<<traced #(\d+):(.*?)>>")
"""The placeholder for a traced value in a string, until the string is printed or raised."""
REPR = "!r"
"""In a placeholder, the format that stands for `repr`."""
IS_FORMATTING = ContextVar("formatting", default=False)
"""Whether a `repr` is wanted for the user's text, and not for an error of pir's."""


def _numpy(name: str, *args: Any, **kwargs: Any) -> Any:
    return call_function(getattr(np, name), args, kwargs)


def _packed(name: str, x: Any, *items: Any, **options: Any) -> Any:
    """As a method, `reshape` takes `(2, 3)` or `2, 3`."""
    return _numpy(name, x, *([items] if len(items) > 1 else items), **options)


def _to_device(x: Any, device: Any, /, *, stream: Any = None) -> Any:
    check_device(device)
    option(stream, "stream", [None])
    return x


def _item(x: Tracer, *index: Any) -> Tracer:
    if not index and x.type.size > 1:
        raise DomainError("can only convert an array of size 1 to a Python scalar", caller())
    one = x[index] if len(index) > 1 else x.flat[index[0]] if index else x.reshape(())
    if x.dtype.kind in "iu":
        return to_int(one)
    return as_number(one, {"f": FLOAT64, "c": COMPLEX128}.get(x.dtype.kind, x.dtype))


def _part(name: str, x: Tracer) -> Any:
    """What is made from a Python number stays one."""
    made = _numpy(name, x)
    return as_number(made, made.dtype, x.bound) if x.weak else made


def _conjugate(x: Tracer) -> Tracer:
    return _part("conjugate", x) if is_complex(x.dtype) else x


def _tolist(x: Tracer) -> Any:
    return [_tolist(row) for row in x] if x.ndim else _item(x)


@located
def pin(x: Any, dims_mapping: Sequence[int], mesh: Mesh | None = None) -> Any:
    """`reshard`, as a method of a traced array."""
    value = value_of(x)
    # Where the mesh is not known yet, one with many axes lets the rest of the mapping be checked.
    layout = read_layout(value.shape, Mesh([1] * 32) if mesh is None else mesh, dims_mapping)
    given: dict[str, Any] = {"dims_mapping": layout.dims_mapping}
    if mesh is not None:
        given["mesh"] = mesh.shape
        if not mesh._takes_all:
            given["ranks"] = mesh.ranks
    return wrap(active_trace().builder.op("dist.pin", value, **given))


PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "T": partial(_numpy, "transpose"),
    "flat": aliasing.flat,
    "imag": partial(_part, "imag"),
    "mT": partial(_numpy, "matrix_transpose"),
    "real": partial(_part, "real"),
}
_OTHERS: dict[str, Callable[..., Any]] = {
    "astype": located(aliasing.astype),
    "clip": lambda x, min=None, max=None, *args, **kwargs: _numpy(
        "clip", x, min, max, *args, **kwargs
    ),
    "compress": lambda x, condition, *args, **kwargs: _numpy(
        "compress", condition, x, *args, **kwargs
    ),
    "conj": _conjugate,
    "conjugate": _conjugate,
    "copy": lambda x, order="C": _numpy("copy", x, order) if x.is_array else lift(x),
    "fill": lambda x, value: assign(x, ..., value),
    "flatten": located(aliasing.flatten),
    "is_integer": lambda x: as_number(x % 1 == 0, bool),
    "item": _item,
    "reshape": partial(_packed, "reshape"),
    "reshard": pin,
    "sort": lambda x, *args, **kwargs: assign(x, ..., _numpy("sort", x, *args, **kwargs)),
    "to_device": _to_device,
    "tolist": _tolist,
    "transpose": partial(_packed, "transpose"),
    "view": located(aliasing.view),
}


def attribute(x: Any, name: str) -> Any:
    if name in _METHODS:
        return partial(_numpy, name, x)
    if name in _OTHERS:
        return partial(_OTHERS[name], x)
    if name in PROPERTIES:
        return PROPERTIES[name](x)
    match name:
        case "at":
            return At(x)
        case "device":
            return None
        case "itemsize":
            return x.dtype.itemsize
        case "nbytes":
            return x.dtype.itemsize * x.size
    raise AttributeError(f"a traced array has no attribute {name!r}")


def rounded(x: Tracer, digits: Any = None) -> Any:
    if x.ndim:
        raise TypeMismatchError("`round` takes a scalar; use numpy.round for an array", caller())
    if digits is None:
        return to_int(x, "round")
    if x.weak or x.dtype == bool:
        return round_number(ordered(x), integer(digits, "the number of digits"))
    return _numpy("round", x, digits)


def formatted(x: Tracer, spec: str) -> str:
    return field_for(lift(x), spec)


def field_for(x: Any, spec: str) -> str:
    values = active_trace().root.formatted
    values.append(x)
    return f"<<traced #{len(values) - 1}:{spec}>>"
