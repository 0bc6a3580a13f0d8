"""Makes, copies and inspects objects, which Python does in C or in generated code."""

import copy
import dataclasses
import operator
from collections.abc import Callable
from functools import partial, reduce
from inspect import signature
from types import FunctionType
from typing import Any

import numpy as np

from pir.capture import containers, unseen
from pir.capture.acting import prefer_python
from pir.capture.attributes import attribute, of_tracer, own_place, set_attribute, set_generic
from pir.capture.branches import truth
from pir.capture.classes import lookup, overload
from pir.capture.exceptions import awaiting
from pir.capture.functions import call
from pir.capture.iteration import iterate
from pir.capture.libraries import is_record, is_users
from pir.capture.sequences import Indexed
from pir.capture.transfers import blank
from pir.capture.variables import identity, load, may_be_unset, peek
from pir.capture.verdicts import example, is_genuine
from pir.state.holders import ATOMS, CONTAINERS, MISSING, holders_of
from pir.state.journal import journal
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import DynamicList, Tracer


def is_generated(function: Any) -> bool:
    return type(function) is FunctionType and function.__code__.co_filename == "<string>"


def construct(kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`type.__call__`."""
    if is_users(lookup(kind, "__del__")):
        prefer_python(f"a {kind.__name__} has a `__del__`")
    new = lookup(kind, "__new__")
    new = getattr(new, "__func__", new)
    if new is object.__new__:
        made = object.__new__(kind)
    elif is_users(new) and not (is_generated(new) and issubclass(kind, tuple)):
        made = load(call(new, kind, *args, **kwargs))
    else:
        made = allocate(new, kind, *args, **kwargs)
    journal().note(made)
    initialize = lookup(type(made), "__init__") if isinstance(made, kind) else None
    if initialize is object.__init__ and new is object.__new__ and (args or kwargs):
        raise TypeError(f"{kind.__name__}() takes no arguments")
    if initialize not in (None, object.__init__):
        call(initialize, made, *args, **kwargs)
    return made


def allocate(new: Any, kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a `__new__` that is built in, or a named tuple's."""
    if issubclass(kind, tuple) and not is_generated(new):
        args = tuple(map(iterate, args))
    if issubclass(kind, (*CONTAINERS, tuple, BaseException)) or new is object.__new__:
        return new(kind, *map(identity, args), **kwargs)
    return unseen.pure(partial(new, kind), args, kwargs)


def is_dataclass_init(function: Any, x: Any) -> bool:
    owners = (base for base in type(x).__mro__ if "__dataclass_fields__" in vars(base))
    return is_generated(function) and any(vars(x).get("__init__") is function for x in owners)


def initialize_dataclass(function: Any, x: Any, /, *args: Any, **kwargs: Any) -> None:
    """The `__init__` that `dataclass` writes, which has no source to capture."""
    kind = next(base for base in type(x).__mro__ if vars(base).get("__init__") is function)
    given = signature(function).bind(x, *args, **kwargs).arguments
    assign = set_generic if vars(kind)["__dataclass_params__"].frozen else set_attribute
    stored, extras = {field.name for field in dataclasses.fields(kind)}, []
    for name, field in vars(kind)["__dataclass_fields__"].items():
        is_parameter = name in signature(function).parameters
        if is_parameter and name in given:
            value = given[name]
        elif field.default_factory is not dataclasses.MISSING:
            journal().inherit([field.default_factory], journal().note(kind))
            value = call(field.default_factory)
        elif field.default is not dataclasses.MISSING and (
            is_parameter or "__slots__" in vars(kind)
        ):
            journal().inherit([value := field.default], journal().note(kind))
        else:
            continue
        if name in stored:
            assign(x, name, peek(value))
        elif is_parameter:
            extras.append(value)
    if hasattr(kind, "__post_init__"):
        call(attribute(x, "__post_init__"), *extras)


def _replace(x: Any, /, **changes: Any) -> Any:
    kept = [f.name for f in dataclasses.fields(x) if f.init and f.name not in changes]
    return call(type(x), **{name: attribute(x, name) for name in kept}, **changes)


def _is_plain(x: Any) -> bool:
    """Whether `copy` would copy an object's contents and do nothing else."""
    hooks = ("__reduce_ex__", "__reduce__", "__getstate__", "__setstate__", "__getnewargs__")
    is_standard = (
        is_record(x) and not isinstance(x, tuple) and not any(overload(x, n) for n in hooks)
    )
    return type(x) in CONTAINERS or is_standard


def _copy(x: Any, memo: dict[int, Any] | None = None) -> Any:
    """`copy.copy`, or with a memo `copy.deepcopy`."""
    log, x, is_deep = journal(), peek(x), memo is not None
    if memo is not None and id(x) in memo:
        return memo[id(x)]
    if isinstance(x, Tracer | DynamicList):
        made = x.copy() if isinstance(x, DynamicList) else copy.copy(x)  # type: ignore[attr-defined]
    elif method := overload(x, "__deepcopy__" if is_deep else "__copy__"):
        made = method(memo) if is_deep else method()
    elif isinstance(x, tuple) and not hasattr(x, "__dict__"):
        made = tuple.__new__(type(x), [_copy(y, memo) for y in x]) if is_deep else x
    elif type(x) in ATOMS or (callable(x) and not is_record(x)):
        return x
    elif _is_plain(x):
        made = log.made(blank(x))
        if memo is not None:
            memo[id(x)] = made
        for old, new in zip(log.holders_of(x), holders_of(made), strict=True):
            now = log.whole(old)
            values = now.values()
            new.restore(
                now.keys(),
                [identity(_copy(y, memo)) if is_deep and y is not MISSING else y for y in values],
            )
    else:
        made = unseen.pure(copy.deepcopy if is_deep else copy.copy, (x,), {})
    if memo is not None:
        memo[id(x)] = made
    return made


def real(x: Any) -> Any:
    """An object of the type that `x` has in plain Python."""
    return range(0) if isinstance(x, Indexed) else example(load(x))


def _isinstance(x: Any, kinds: Any) -> Any:
    if isinstance(kinds, tuple):
        return any(_isinstance(x, kind) for kind in kinds)
    if method := overload(kinds, "__instancecheck__"):
        return truth(method(x))
    if type(kinds) is not type and is_record(x) and journal().is_outside(x):
        return unseen.query(isinstance, (x, kinds), {})  # by a protocol, or by registration
    is_ours = str(getattr(kinds, "__module__", "")).startswith("pir.")
    return isinstance(real(x), kinds) or (is_ours and isinstance(x, kinds))


def _getattr(x: Any, name: str, *default: Any) -> Any:
    if not default:
        return attribute(load(x), name)
    return _if_has(load(x), name, peek, lambda: default[0])


def _if_has(x: Any, name: str, present: Callable[[Any], Any], absent: Callable[[], Any]) -> Any:
    place = own_place(x, name) if is_record(x) and lookup(type(x), name) is MISSING else None
    if place and may_be_unset(value := journal().get(place)):
        return containers.if_set(value, present, absent)
    try:
        with awaiting(AttributeError):
            value = (
                of_tracer(x, name, is_strict=True) if isinstance(x, Tracer) else attribute(x, name)
            )
    except AttributeError as error:
        if not is_genuine(error):
            raise
        return absent()
    return present(value)


def _hasattr(x: Any, name: str) -> Any:
    if isinstance(x := load(x), Surrogate) or (isinstance(x, Tracer) and x.plain is x):
        return hasattr(example(x), name)
    return _if_has(x, name, lambda _: True, lambda: False)


def _id(x: Any) -> int:
    if not isinstance(x, Tracer) or x.mapping is not None or x.cell.memory is None:
        if not isinstance(x, Tracer) and id(x) in journal().stand_ins:
            journal().give_up_guess("it asks for the `id` of an argument")
        return id(identity(x))
    log = journal()
    log.guards.pinned.add(id(x.cell.memory))
    if any(x.cell.memory is given for given in log.arguments):
        log.give_up_reuse("it asks for the `id` of an argument")
    return id(x.cell.memory)


def use_getter(getter: Any, x: Any) -> Any:
    """Call an `attrgetter` or an `itemgetter`."""
    keys = getter.__reduce__()[1]
    if type(getter) is operator.itemgetter:
        found = [call(operator.getitem, x, key) for key in keys]
    else:
        found = [reduce(_getattr, key.split("."), x) for key in keys]
    return found[0] if len(found) == 1 else tuple(found)


def _by_example(function: Callable[..., Any]) -> Callable[..., Any]:
    def test(x: Any, /, *args: Any) -> Any:
        is_traced = isinstance(load(x), Tracer | DynamicList | Indexed)
        return function(real(x), *args) if is_traced else unseen.pure(function, (x, *args), {})

    return test


VERSIONS: dict[Any, Callable[..., Any]] = {
    callable: lambda x: callable(real(x)),
    copy.copy: _copy,
    copy.deepcopy: lambda x, memo=None: _copy(x, {} if memo is None else memo),
    dataclasses.replace: _replace,
    delattr: lambda x, name: set_attribute(load(x), name, MISSING),
    getattr: _getattr,
    hasattr: _hasattr,
    id: _id,
    isinstance: _isinstance,
    setattr: lambda x, name, value: set_attribute(load(x), name, value),
    type: lambda x: type(real(x)),
    vars: lambda x: attribute(load(x), "__dict__"),
    **{test: _by_example(test) for test in (dir, np.isscalar, np.iterable)},
}
