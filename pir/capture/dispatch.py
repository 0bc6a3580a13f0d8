"""Decides what a call of anything but the user's own functions becomes."""

import contextlib
import dataclasses
import functools
import inspect
import itertools
import operator
import typing
from collections import namedtuple
from collections.abc import Callable
from enum import EnumType
from types import (
    BuiltinFunctionType,
    FunctionType,
    GeneratorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from pir.capture import containers, effects, numerics, objects, stdlib, unseen
from pir.capture.attributes import generic_attribute, set_generic
from pir.capture.choices import on_each, split
from pir.capture.classes import overload
from pir.capture.exceptions import awaiting
from pir.capture.exposure import Exposure, check_iterator
from pir.capture.functions import call
from pir.capture.libraries import (
    full_name,
    is_record,
    is_users,
    is_users_class,
    package_of,
    receiver,
)
from pir.capture.variables import (
    Choice,
    Deferred,
    Maybe,
    as_surrogate,
    identity,
    load,
    require_type,
)
from pir.state.holders import CONTAINERS, MISSING, Namespace
from pir.state.journal import journal
from pir.tracing import trees
from pir.tracing.static_values import static_value
from pir.tracing.tracer import Tracer

_VERSIONS = {
    id(f): own for f, own in (stdlib.VERSIONS | objects.VERSIONS | effects.VERSIONS).items()
}
_BLIND = {
    *(classmethod, staticmethod, property, slice, super, object, issubclass, SimpleNamespace),
    *(functools.partial, functools.partialmethod, functools.wraps, functools.update_wrapper),
    *(functools.cache, functools.lru_cache, functools.singledispatch, functools.cmp_to_key),
    *(dataclasses.dataclass, dataclasses.field, dataclasses.fields, dataclasses.is_dataclass),
    *(contextlib.contextmanager, itertools.repeat, typing.cast, namedtuple),
    *(inspect.signature, inspect.getfullargspec),
    *(operator.attrgetter, operator.itemgetter, MethodType),
}
_BLIND_IDS = set(map(id, _BLIND))
"""These keep their arguments or look at their types, and read nothing in them that can change."""


def dispatch(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if type(function) is Choice:
        return split(function, lambda each: call(each, *args, **kwargs))
    if _has_choices(function, [*args, *kwargs.values()]):
        return on_each(
            lambda *xs: dispatch(
                function, xs[: len(args)], dict(zip(kwargs, xs[len(args) :], strict=True))
            ),
            [*args, *kwargs.values()],
            is_none_fine=any(function is test for test in _TYPE_TESTS),
        )
    if type(function) is functools.partial or function is unseen.faithful:
        return function(*args, **kwargs)
    if type(function) is Deferred or (args and type(args[0]) is Deferred and _needs_type(function)):
        return unseen.opaque(function, args, kwargs)
    if own := _VERSIONS.get(id(function)):
        return own(*args, **kwargs)
    if id(function) in _BLIND_IDS:
        return function(*map(identity, args), **{key: identity(x) for key, x in kwargs.items()})
    is_unbound = isinstance(function, MethodDescriptorType | WrapperDescriptorType) and args
    if is_unbound and isinstance(owner := identity(load(args[0])), function.__objclass__):
        function, args = function.__get__(owner), args[1:]
    if (owner := receiver(function)) is not as_surrogate(owner):
        return call(getattr(load(owner), function.__name__), *args, **kwargs)
    own = _of_method(function) or _of_callable(function) or effects.version_of(function)
    if own:
        return own(*args, **kwargs)
    if package_of(full_name(function)) == "pir":
        return _ours(function, args, kwargs)
    return unseen.call_unseen(function, args, kwargs)


_TYPE_TESTS = (isinstance, type, hasattr, callable, np.isscalar)


def _has_choices(function: Any, args: list[Any]) -> bool:
    """Whether a call is to be made once for each alternative of its arguments."""
    if any(function is test for test in _TYPE_TESTS) and Maybe in map(type, args):
        return True
    if not any(type(x.value if type(x) is Maybe else x) is Choice for x in args):
        return False
    name = getattr(function, "__name__", "")
    is_kept = (
        name in ("append", "print", "format", "str", "repr", "setattr")
        or id(function) in _BLIND_IDS
    )
    return not (is_kept or (isinstance(function, type) and _of_callable(function)))


def _needs_type(function: Any) -> bool:
    """Whether it is a built-in function that does more with its argument than to show it."""
    return id(function) in _VERSIONS and function not in (print, str, repr, format)


def _of_method(function: Any) -> Callable[..., Any] | None:
    """pir's version of a method that is written in C."""
    if not isinstance(function, BuiltinFunctionType | MethodWrapperType):
        return None
    owner, name = receiver(function), function.__name__
    if name == "__new__":
        return functools.partial(objects.allocate, function)
    if name in ("__setattr__", "__delattr__") and (is_record(owner) or isinstance(owner, type)):
        return lambda key, value=MISSING: set_generic(owner, key, value)
    if name == "__getattribute__" and is_record(owner):
        return functools.partial(generic_attribute, owner)
    if name == "__call__" and isinstance(owner, type):
        return functools.partial(objects.construct, owner)
    if isinstance(owner, CONTAINERS) and not full_name(function).startswith("builtins:object."):
        return functools.partial(containers.method, owner, name)
    if isinstance(owner, GeneratorType) and not journal().is_outside(owner):
        check_iterator(owner)
        return awaiting()(function)
    if name in ("__init__", "__get__", "with_traceback", "add_note", "__init_subclass__"):
        return None if journal().is_outside(owner) and name != "__get__" else function
    return stdlib.method_of(owner, name)


def _of_callable(function: Any) -> Callable[..., Any] | None:
    """What to call for a class, for an object with a `__call__`, or for a wrapper."""
    if own := numerics.python_of(function):
        return own
    if method := overload(function, "__call__"):
        return method
    if isinstance(function, type):
        if isinstance(function, EnumType):
            return lambda *args, **kwargs: function(*map(containers.hashable, args), **kwargs)
        is_ours = is_users_class(function)
        is_simple = issubclass(function, BaseException) or hasattr(function, "_fields")
        is_captured = is_users(function.__init__) or is_simple  # type: ignore[misc]
        return functools.partial(objects.construct, function) if is_ours or is_captured else None
    is_method = type(function) is MethodType
    if (
        is_method
        and hasattr(function.__func__, "__wrapped__")
        and package_of(full_name(function.__func__)) in ("functools", "pir")
    ):
        return functools.partial(call, function.__func__, function.__self__)
    if type(function) in (operator.attrgetter, operator.itemgetter):
        return functools.partial(objects.use_getter, function)
    if type(function) is FunctionType and full_name(function).startswith(
        "functools:singledispatch"
    ):
        return functools.partial(_single_dispatch, function)
    if hasattr(type(function), "cache_info") and is_users(function.__wrapped__):
        return functools.partial(_cached, function)
    return None


def _single_dispatch(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not hasattr(function, "dispatch"):  # it is `register`
        return function(*args, **kwargs)
    chosen = unseen.query(function.dispatch, (call(type, args[0]),), {})
    return call(chosen, *args, **kwargs)


def _cached(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A cache cannot hold what depends on the data, and only saves time."""
    given = list(map(load, (*args, *kwargs.values())))
    is_new = any(is_record(x) and not journal().is_outside(x) for x in given)
    if is_new or any(isinstance(x, Tracer) and (x.ndim or static_value(x) is None) for x in given):
        return call(function.__wrapped__, *args, **kwargs)
    if not journal().is_outside(function):
        journal().inherit([function.__wrapped__], journal().note(function))
        return call(function.__wrapped__, *args, **kwargs)
    return unseen.query(function, args, kwargs)


def _ours(function: Any, args: Any, kwargs: Any) -> Any:
    log, exposure = journal(), Exposure(is_shallow=True)
    is_object = not isinstance(function, FunctionType | type | MethodType)
    if is_object and hasattr(function, "__dict__"):  # such as a function whose rule can be replaced
        log.note(vars(function), log.note(function))
        log.whole(Namespace(vars(function)))
    args, kwargs = exposure.arguments(args, kwargs)
    for x in trees.flatten((args, kwargs))[0] if exposure.has_deferred else ():
        require_type(x)
    return function(*args, **kwargs)
