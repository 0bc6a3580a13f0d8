"""Array-likes that do not act as plain arrays: masked arrays, matrices, pandas objects and more.

To trace one as the array of its elements would change what it means. So a call that involves one
is left to NumPy if its arguments are static, and refused if not. The exceptions are the calls in
which NumPy too reads only the elements, and the part of pandas that `_labels.py` follows.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from pir.errors import NeedsPythonError
from pir.location import caller
from pir.numpy import _labels as labels
from pir.numpy._labels import Labelled
from pir.numpy._untraced import if_static
from pir.numpy._views import store
from pir.tracing import trees
from pir.tracing.arrays import has_own_meaning, loses_meaning
from pir.tracing.tracer import Tracer, elements_of, lift

_CONVERSIONS = {np.array, np.asarray, np.ascontiguousarray, np.asfortranarray}
_BLIND_TO_LABELS = {
    *(np.allclose, np.append, np.asanyarray, np.atleast_1d, np.atleast_2d, np.column_stack),
    *(np.concatenate, np.convolve, np.copy, np.corrcoef, np.cov, np.diag, np.diff, np.dot),
    *(np.einsum, np.empty_like, np.full_like, np.hstack, np.inner, np.interp, np.median, np.ndim),
    *(np.ones_like, np.outer, np.polyval, np.ravel, np.shape, np.size, np.sort, np.stack),
    *(np.tensordot, np.trapezoid, np.vander, np.vdot, np.vstack, np.where, np.zeros_like),
    *(np.linalg.lstsq, np.linalg.norm, np.linalg.solve),
}
"""The functions of NumPy that convert a pandas object to an array before they use it."""
_LIBRARIES = ("numpy.ma", "numpy.matrixlib", "pandas", "scipy.sparse")


def _has_meaning(x: Any) -> bool:
    return isinstance(x, Labelled) or has_own_meaning(x)


def are_involved(arguments: Iterable[Any]) -> bool:
    return any(are_involved(x) if type(x) in (tuple, list) else _has_meaning(x) for x in arguments)


def as_data(x: Any) -> Any:
    """`x` for one of pir's own functions. Labels can be dropped; a mask or a unit cannot."""
    return elements_of(x) if isinstance(x, Labelled | np.matrix) or labels.is_pandas(x) else x


def rows_of(x: Any) -> Any:
    """`x` for a loop over its first axis. Only a Series has rows that are plain values."""
    return as_data(x) if _has_meaning(x) and x.ndim == 1 else x


@cache
def _labelled_class(tracer_class: Any) -> Any:
    return type("LabelledTracer", (Labelled, tracer_class), {"__slots__": ()})


def _with_labels(x: Any, axes: Sequence[Any] | None) -> Any:
    kind: Any = type(x)
    return _labelled_class(kind)(x, axes) if axes else x


def in_place_of(original: Any, x: Tracer) -> Any:
    """The tracer `x`, with the meaning of the argument that it stands for."""
    return _with_labels(x, labels.axes_of(original))


def elementwise(name: str, real: Callable[..., Any], traced: Any, operands: Sequence[Any]) -> Any:
    """An operator or a ufunc. `real` takes the objects themselves, and `traced` plain arrays."""
    if (result := if_static(real, operands, {})) is not NotImplemented:
        return result
    axes = labels.axes_of_result(name, operands)
    return _with_labels(traced(*map(elements_of, operands)), axes)


def call(function: Any, args: Any, kwargs: Any, traced: Callable[..., Any]) -> Any:
    """Call a function of NumPy. `traced(args, kwargs)` records a call on plain arrays."""
    found = list(filter(_has_meaning, trees.flatten((args, kwargs))[0]))
    is_pandas = all(isinstance(x, Labelled) or labels.is_pandas(x) for x in found)
    is_conversion = function in _CONVERSIONS and not kwargs.get("subok")
    if not is_conversion and (result := if_static(function, args, kwargs)) is not NotImplemented:
        return result
    if is_conversion or (is_pandas and function in _BLIND_TO_LABELS):
        return traced(*trees.map_leaves(elements_of, (args, kwargs)))
    if not isinstance(found[0], Labelled):
        raise loses_meaning(found[0], "this call")
    name = {"amax": "max", "amin": "min"}.get(function.__name__, function.__name__)
    if name not in labels.REDUCTIONS or len(found) > 1 or not args or args[0] is not found[0]:
        labels.refuse(f"`{name}`")
    defaults = {"ddof": 0} if name in ("std", "var") else {}
    return labels.reduce(name, *args, **({} if args[1:] else {"axis": None}) | defaults | kwargs)


def updated(x: Tracer, result: Any) -> Any:
    """The value of `x` after `x += y`, where `result` is `x + y`."""
    if not isinstance(x, Labelled):
        return in_place_of(result, lift(store(x, as_data(result))))  # pandas returns a new object
    if result.dtype != x.dtype:
        labels.refuse("an update that changes the dtype")
    store(x.plain, elements_of(result))
    return x


def refuse_conversion(module: str) -> None:
    """Refuse to give a traced array to `module`, if that would make an array of its own of it."""
    if library := next((name for name in _LIBRARIES if f"{module}.".startswith(f"{name}.")), None):
        raise NeedsPythonError(
            f"{library} needs the value of a traced array, which is known only when the program "
            "runs; work on plain NumPy arrays",
            caller(),
        )
