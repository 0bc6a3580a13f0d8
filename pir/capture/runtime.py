"""Everything that rewritten code calls. Such code finds this module in its variable `.pir`."""

# ruff: noqa: F401
import inspect
import sys
from collections import deque
from collections.abc import Callable
from functools import reduce
from operator import or_
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from pir.capture import ACTIVE_RUNTIME
from pir.capture.branches import both, choose, either, negation, static_condition, truth
from pir.capture.calls import call, is_users
from pir.capture.effects import catching, check_text, formattable, interpolate, raising
from pir.capture.lists import Indexable, TracedList
from pir.capture.loops import for_, while_
from pir.capture.sequences import ADAPTERS
from pir.capture.variables import UNDEFINED, Maybe, load, load_tree, peek, refuse
from pir.errors import Error
from pir.ir.dtypes import BOOL
from pir.numpy._dispatch import as_traced
from pir.numpy._operators import as_number
from pir.scopes import setting
from pir.tracing import trees
from pir.tracing.heap import ATOMS, is_user_object
from pir.tracing.static_values import require_static
from pir.tracing.tracer import Tracer, active_trace, contains_arrays, current_trace, lift


def enter(function: Any, args: Any, kwargs: Any) -> Any:
    """Call a user's function for a transform, such as `jit` or `grad`."""
    with setting(ACTIVE_RUNTIME, ACTIVE_RUNTIME.get(sys.modules[__name__])):
        result = load_tree(call(function, *args, **kwargs))
    for leaf in trees.flatten(result)[0]:
        check_text(leaf)
    return result


def _writable(x: Any) -> Any:
    """Return `x`, unless it is a library's object, whose changes pir could not track."""
    trace = current_trace()
    is_tracked = isinstance(x, dict | list | deque | type | FunctionType) or is_user_object(x)
    if trace is not None and not is_tracked and trace.is_preexisting(x):
        refuse(f"a change to this {type(x).__name__} cannot be traced; use a dict or an array")
    return x


class _AttributeProxy:
    """Wraps the object in `x.name`, so that its properties are captured and its arrays traced."""

    def __init__(self, target: Any) -> None:
        object.__setattr__(self, "target", target)

    def __getattribute__(self, name: str) -> Any:
        target = object.__getattribute__(self, "target")
        getter = getattr(inspect.getattr_static(type(target), name, None), "fget", None)
        return peek(call(getter, target) if is_users(getter) else getattr(target, name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_writable(object.__getattribute__(self, "target")), name, value)

    def __delattr__(self, name: str) -> None:
        delattr(object.__getattribute__(self, "target"), name)


def attributes(x: Any) -> Any:
    is_plain = type(x) in ATOMS or isinstance(x, Tracer | TracedList | ModuleType)
    return x if is_plain else _AttributeProxy(x)


class _ItemProxy:
    """Wraps the object in `x[key]`, unless it is an array, a list or a tuple."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def __getitem__(self, key: Any) -> Any:
        kind = type(self._target)
        if is_users(method := getattr(kind, "__getitem__", None)):
            return call(method, self._target, key)
        parts = key if isinstance(key, tuple) else (key,)
        if kind in (type(np.r_), type(np.c_)) and contains_arrays(parts):
            join = np.hstack if self._target is np.r_ else np.column_stack
            return call(join, [np.r_[x] if isinstance(x, slice) else x for x in parts])
        found = self._target[_plain(key) if isinstance(self._target, dict) else key]
        return as_traced(found) if kind.__module__.startswith("numpy.lib") else peek(found)

    def __setitem__(self, key: Any, value: Any) -> None:
        if is_users(method := getattr(type(self._target), "__setitem__", None)):
            call(method, self._target, key, value)
        else:
            _writable(self._target)[_plain(key) if isinstance(self._target, dict) else key] = value

    def __delitem__(self, key: Any) -> None:
        del self._target[key]


def _plain(key: Any) -> Any:
    """Replace the traced parts of a dict's key by their static values."""
    if isinstance(key, Tracer):
        return require_static(key, "this key", "keep the values in an array, and index that")
    return tuple(map(_plain, key)) if type(key) is tuple else key


def items(x: Any) -> Any:
    if isinstance(x, Tracer | TracedList) or current_trace() is None:
        return x
    check_text(x)
    return Indexable(x) if type(x) in (list, tuple) else _ItemProxy(x)


def iterable(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make a call whose result a `for` iterates over."""
    if isinstance(function, type) and function in ADAPTERS and current_trace() is not None:
        return ADAPTERS[function](*args, **kwargs)
    return load(call(function, *args, **kwargs))


def chain(left: Any, compare: Callable[[Any, Any], Any], following: Any, *rest: Any) -> Any:
    """`a < b <= c`. After `a` come pairs: a comparison, and a thunk for its right side."""
    holds = compare(left, right := following())
    if not rest:
        return holds
    return both(holds, lambda: chain(right, *rest))


def identical(a: Any, b: Any) -> bool | Tracer:
    for x, other in ((a, b), (b, a)):
        if isinstance(x, Maybe):
            if other is None:
                return negation(x.is_present)
            return both(x.is_present, lambda: identical(x.value, other))  # type: ignore[no-any-return]  # noqa: B023
        if isinstance(x, Tracer) and x.weak and x.dtype == BOOL and type(other) is bool:
            return x == other
    if isinstance(a, Tracer) and isinstance(b, Tracer) and b.cell in active_trace().linked(a.cell):
        refuse("whether these are one array depends on the data; keep a flag that says so")
    if isinstance(a, TracedList) and isinstance(b, TracedList):
        return a.items is b.items
    return a is b


def contained(x: Any, container: Any) -> Any:
    if isinstance(container, Tracer | TracedList):
        return as_number((lift(container) == x).any(), BOOL)
    if isinstance(container, range) and isinstance(x, Tracer):
        return contained(x, lift(list(container)))
    is_listed = isinstance(container, tuple | list | set | frozenset)
    if is_listed and any(isinstance(y, Tracer) for y in (x, *container)):
        return reduce(or_, (truth(x == load(y)) for y in container), False)
    return _plain(x) in container
