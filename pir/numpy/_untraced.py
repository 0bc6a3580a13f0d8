"""Leaves a call to NumPy itself, while tracing. That needs arguments which depend on no data."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from pir.devices import Sharded
from pir.errors import UnsupportedError
from pir.ir.dtypes import DTYPES
from pir.ir.types import Array, TensorType
from pir.location import caller
from pir.numpy._views import assign, maybe_shared
from pir.tracing import trees
from pir.tracing.layouts import Layout
from pir.tracing.static_values import static_value
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import DynamicList, Tracer, active_trace, lift

_LARGEST_CONSTANT = 32


def _traced(x: Any) -> Any:
    if type(x) is not np.ndarray or x.dtype.newbyteorder("=") not in DTYPES:
        return x
    trace, plain = active_trace(), x.astype(x.dtype.newbyteorder("="), "C")
    if x.size <= _LARGEST_CONSTANT:
        made = trace.wrap(trace.builder.constant(plain))
    else:
        made = lift(trace.external(plain, TensorType(x.shape, plain.dtype)))
    made.is_array, made.cell.layout = True, Layout.of(x)
    return made


def as_traced(result: Any) -> Any:
    """Replace each array in a result that NumPy has just computed by a new traced array."""
    leaves, structure = trees.flatten(result)
    if np.ndarray not in map(type, leaves):
        return result
    made = list(map(_traced, leaves))
    for x, traced in zip(leaves, made, strict=True) if len(leaves) > 1 else ():
        if traced is not x:
            traced.cell.memory = x  # they may be views of each other
    return structure.unflatten(made)


def _in_layout(value: Array, layout: Layout) -> Array:
    """A copy with the same order of axes, which is what most functions can observe."""
    axes = layout.axes("K") or range(value.ndim)
    return np.array(value.transpose(axes), order="C").transpose(np.argsort(axes).tolist())


def _original(x: Surrogate) -> Any:
    """The library's object for a surrogate, if its arrays are static."""
    if (parts := x.parts()) is None:
        return active_trace().root.journal.surrogates.get(id(x), [None])[0]
    frame, arrays = parts
    known = [static_value(lift(array)) for array in arrays.values()]
    return None if any(a is None for a in known) else frame.build(list(map(np.array, known)))


def if_static(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call a function on the static values of its arguments. NotImplemented if one has none."""
    leaves, structure = trees.flatten((args, kwargs))
    values, arrays = list(leaves), []
    for i, leaf in enumerate(leaves):
        if isinstance(leaf, np.ndarray):
            active_trace().root.guarded[id(leaf)] = leaf
        elif isinstance(leaf, Surrogate):
            values[i] = _original(leaf)
            if values[i] is None:
                return NotImplemented
        elif isinstance(leaf, Tracer | DynamicList | Sharded):
            x = leaf if isinstance(leaf, Tracer) else lift(leaf)
            values[i] = known = static_value(x) if x.plain is x else None
            if known is None:
                return NotImplemented
            if x.is_array:
                values[i] = _in_layout(np.asarray(known), x.layout)
                arrays.append((x, values[i], known))
    args, kwargs = structure.unflatten(values)
    result = function(*args, **kwargs)
    for x, now, before in arrays:
        if now.tobytes() != before.tobytes():
            assign(x, ..., _traced(now))
    if same := [x for x, now, _ in arrays if now is result]:
        return same[0]
    traced = as_traced(result)
    for made, x in zip(trees.flatten(result)[0], trees.flatten(traced)[0], strict=True):
        if x is not made and (bases := [a for a, v, _ in arrays if np.may_share_memory(made, v)]):
            maybe_shared(x, *bases)
    return traced


def on_constants(function: Callable[..., Any], args: Any, kwargs: Any, why: str) -> Any:
    """Call a function that cannot be traced. Its arguments must be static, or `why` is raised."""
    if (result := if_static(function, args, kwargs)) is NotImplemented:
        raise UnsupportedError(why, caller())
    return result


def unless_static(original: Any) -> Callable[[Any], Callable[..., Any]]:
    """Decorate pir's version of `original`, so that a call on static values is left to that."""

    def decorate(version: Any) -> Callable[..., Any]:
        @wraps(version)
        def either(*args: Any, **kwargs: Any) -> Any:
            made = if_static(original, args, kwargs)
            return version(*args, **kwargs) if made is NotImplemented else made

        return either

    return decorate
