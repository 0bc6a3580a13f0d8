"""Calls in captured code: a user's function is rewritten, and a library's is dispatched."""

import functools
import inspect
import itertools
import os
import time
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.capture import ACTIVE_RUNTIME, prelude
from pir.capture.effects import check_message, check_repeatable, check_text, is_rng, print_
from pir.capture.expressions import RUNTIME
from pir.capture.functions import rewritten, run_rewritten, run_unchanged
from pir.capture.lists import TracedList
from pir.capture.sequences import Indexed
from pir.capture.stdlib import BUILTINS, JOINS, MATH
from pir.capture.variables import Maybe, load, load_tree, refuse
from pir.numpy._dispatch import FROM_SHAPE, as_traced, call_function, call_ufunc
from pir.tracing.heap import ATOMS, is_library
from pir.tracing.tracer import DynamicList, Tracer, active_trace, current_trace

_STANDARD = BUILTINS | MATH
_TAKE_FUNCTIONS = {map, filter, sorted, functools.reduce, itertools.accumulate, itertools.starmap}
_IMPURE = {time.time, time.perf_counter, time.monotonic, time.process_time, os.urandom, input, open}
_CONTAINERS = {"builtins", "_operator", "collections", "_collections", "functools", "_functools"}
"""The modules whose functions return existing arrays, and never new ones."""


def is_users(function: Any) -> bool:
    return isinstance(function, FunctionType) and not is_library(
        function.__globals__.get("__name__")
    )


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_rewritten = isinstance(function, FunctionType) and RUNTIME in function.__code__.co_freevars
    if is_rewritten or current_trace() is None:
        return function(*args, **kwargs)
    if is_users(function):
        return run_rewritten(function, args, kwargs)
    if isinstance(function, MethodType) and is_users(function.__func__):
        return call(function.__func__, function.__self__, *args, **kwargs)
    if type(function) is functools.partial:
        given = map(load, function.args)
        return call(function.func, *given, *args, **{**function.keywords, **kwargs})
    if is_users(method := inspect.getattr_static(type(function), "__call__", None)):
        return call(method, function, *args, **kwargs)
    if isinstance(function, type) and _is_plain_class(function):
        return _construct(function, args, kwargs)
    if ACTIVE_RUNTIME.get(None) is None:
        return function(*args, **kwargs)
    return _library(function, args, kwargs)


def _is_plain_class(kind: Any) -> bool:
    is_written = is_users(kind.__init__) and kind.__init__.__code__.co_filename != "<string>"
    return is_written and kind.__new__ is object.__new__


def _construct(kind: Any, args: Any, kwargs: Any) -> Any:
    made = object.__new__(kind)
    call(kind.__init__, made, *args, **kwargs)
    return made


def _is_traced(x: Any) -> bool:
    if type(x) in (tuple, list):
        return not ATOMS.issuperset(map(type, x)) and any(map(_is_traced, x))
    return isinstance(x, Tracer | DynamicList | Indexed | Maybe | np.ndarray)


def _module_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if owner is not None and not isinstance(owner, ModuleType):
        return str(type(owner).__module__)
    return str(getattr(function, "__module__", None) or type(function).__module__)


def _library(function: Any, args: Any, kwargs: Any) -> Any:
    module, owner = _module_of(function), getattr(function, "__self__", None)
    package, is_builtin = module.partition(".")[0], isinstance(function, BuiltinFunctionType | type)
    if function is print:
        return print_(*args, **kwargs)
    if type(owner) is list and function.__name__ == "extend" and _is_traced(args):
        return rewritten(prelude.extend)(owner, *args)
    if type(owner) is list and isinstance(now := load(owner), TracedList):
        return getattr(now, function.__name__)(*args, **kwargs)  # it became traced just now
    if is_builtin and function in _STANDARD and _needs_tracing(function, args, kwargs):
        return _STANDARD[function](*args, **kwargs)
    if package == "pir":
        return function(*load_tree(args), **load_tree(kwargs))
    if package in ("logging", "_warnings"):
        check_message(function, args)
    _check_effects(function, [owner, *args], is_builtin)
    if package in ("numpy", "scipy"):
        return _numpy(function, load_tree(args), load_tree(kwargs))
    if is_builtin and function in _TAKE_FUNCTIONS:
        args, kwargs = map(_captured, args), {key: _captured(x) for key, x in kwargs.items()}
    result = function(*args, **kwargs)
    if is_rng(result):
        active_trace().generators[id(result)] = result
    return result if package in _CONTAINERS else as_traced(result)


def _needs_tracing(function: Any, args: Any, kwargs: Any) -> bool:
    if function in (min, max) and ("key" in kwargs or hasattr(args[0], "__next__")):
        return True
    if function in (isinstance, type, len, list, bool, float, int):
        return bool(args) and isinstance(args[0], Tracer | DynamicList | Indexed)
    return _is_traced(args)


def _check_effects(function: Any, objects: list[Any], is_builtin: bool) -> None:
    is_error = isinstance(function, type) and issubclass(function, BaseException)
    is_joining = getattr(function, "__name__", "") in ("format", "join", "append")
    for x in () if function in (isinstance, type, id) else objects:
        check_repeatable(x)
        if not (is_error or is_joining):
            check_text(x)
    is_unseeded = getattr(function, "__name__", "") == "default_rng" and objects[1:] in ([], [None])
    if (is_unseeded or (is_builtin and function in _IMPURE)) and any(
        each.is_repeated for each in active_trace().ancestry()
    ):
        refuse(
            f"`{function.__name__}` would be called once, while tracing, and not each time this "
            "line runs; call it outside, and pass in what it gives"
        )


def _captured(x: Any) -> Any:
    return functools.partial(call, x) if callable(x) else x


def _numpy(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if function is np.fromfunction:
        return call_function(function, (_captured(args[0]), *args[1:]), kwargs)
    if args and isinstance(args[0], TracedList) and name in JOINS:
        return JOINS[name](*args, **kwargs)
    if _is_traced([args, list(kwargs.values())]):
        if isinstance(function, np.ufunc):
            return call_ufunc(function, "__call__", args, kwargs)
        if isinstance(owner, np.ufunc):
            return call_ufunc(owner, name, args, kwargs)
        if isinstance(function, type) and issubclass(function, np.generic):
            return xp.astype(args[0], function)
        return call_function(function, args, kwargs)
    if name in FROM_SHAPE and getattr(np, name) is function and _holds_numbers(args, kwargs):
        return call_function(function, args, kwargs)
    result = run_unchanged(function, args, kwargs, f"`{name}` is not captured")
    if is_rng(result):
        active_trace().generators[id(result)] = result
    return as_traced(result)


def _holds_numbers(args: Any, kwargs: Any) -> bool:
    """Whether a call such as `np.zeros(...)` asks for a dtype that pir has."""
    options = (*args[1:], *kwargs.values())
    kinds = [x for x in options if isinstance(x, type | np.dtype | str | complex)]
    return all(x in ("C", "F") or np.result_type(x).kind in "biuf" for x in kinds)
