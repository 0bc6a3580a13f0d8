"""`x.name`: Python's own lookup, with each step logged and each descriptor captured."""

import threading
from contextlib import nullcontext
from functools import cached_property, partial, partialmethod, singledispatchmethod
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from pir.capture import unseen
from pir.capture.choices import split
from pir.capture.classes import lookup, overload, search
from pir.capture.containers import if_set
from pir.capture.exceptions import awaiting, is_handled
from pir.capture.exposure import exposed
from pir.capture.functions import call
from pir.capture.libraries import is_record, is_users, is_users_class
from pir.capture.lists import TracedList
from pir.capture.stores import store
from pir.capture.variables import Choice, Deferred, identity, load, original_of, peek, refuse
from pir.capture.verdicts import example, is_genuine, judged
from pir.state.holders import (
    ATOMS,
    MISSING,
    ClassAttributes,
    Namespace,
    Place,
    Slots,
    ThreadLocal,
    namespace_of,
)
from pir.state.journal import OUTSIDE, journal
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import Tracer


def attribute(x: Any, name: str) -> Any:
    kind = type(x)
    if kind in ATOMS:
        return getattr(x, name)
    if issubclass(kind, Tracer):
        return of_tracer(x, name, is_strict=is_handled(AttributeError))
    if issubclass(kind, Surrogate):
        return _of_surrogate(x, name)
    if kind is Choice:
        return split(x, lambda each: attribute(load(each), name))
    if kind is TracedList:
        return getattr(identity(x), name)
    if kind is Deferred:
        return unseen.opaque(getattr, (x, name), {})
    custom, fallback = overload(x, "__getattribute__"), overload(x, "__getattr__")
    try:
        with awaiting(AttributeError) if fallback else nullcontext():
            return custom(name) if custom else generic_attribute(x, name)
    except AttributeError as error:
        if not is_genuine(error) or not fallback:
            raise
    return fallback(name)


def _of_surrogate(x: Surrogate, name: str) -> Any:
    """A method stays the original's if it can, so that a callback can be given it."""
    if name == "__class__":
        return type(x.example())
    original = original_of(x)
    is_method = original is not None and callable(getattr(type(original), name, None))
    return peek(getattr(original, name) if is_method else judged(getattr, x, name))


class _Flags(NamedTuple):
    """The one of an array's flags that tracing knows."""

    writeable: bool

    def __getattr__(self, name: str) -> Any:
        refuse(f"a traced array has no flag {name!r}")


def of_tracer(x: Tracer, name: str, is_strict: bool) -> Any:
    """Unless `is_strict`, a tracer has pir's attributes too, and a number an array's."""
    real = example(x) if x.plain is x else x
    if name == "__class__":
        return type(real)
    if name == "flags" and x.is_array:
        return _Flags(x.cell.memory is None or x.cell.memory.flags.writeable)
    if not is_strict or name == "at" or hasattr(real, name):
        try:
            return getattr(x, name)
        except AttributeError:
            if hasattr(real, name):
                refuse(f"a traced array has no attribute {name!r}")
    return getattr(real, name)


def own_place(x: Any, name: str) -> Place | None:
    """The entry of an object's own `__dict__`."""
    if isinstance(x, threading.local):
        return Place(ThreadLocal(x), name)
    if not type(x).__dictoffset__:
        return None
    log, namespace = journal(), namespace_of(x)
    log.note(namespace, log.note(x))
    return Place(Namespace(namespace), name)


def _is_data_descriptor(found: Any) -> bool:
    return hasattr(type(found), "__set__") or hasattr(type(found), "__delete__")


def _is_slot(found: Any) -> bool:
    return type(found) is MemberDescriptorType and "__slots__" in vars(found.__objclass__)


def generic_attribute(x: Any, name: str) -> Any:
    """`object.__getattribute__`, and the same for classes, modules and `super()`."""
    kind = type(x)
    if kind is super:
        owner, bases = x.__self__, x.__self_class__.__mro__
        found = search(bases[bases.index(x.__thisclass__) + 1 :], name)
        instance = MISSING if owner is x.__self_class__ else owner
        return getattr(x, name) if found is MISSING else _bound(found, instance, bases[0], name)
    found, log = lookup(kind, name), journal()
    if is_record(x) and log.is_outside(x) and log.guards.is_new((type, id(x))):
        log.guards.expect(partial(type, x), kind)

    def inherited() -> Any:
        if found is not MISSING:
            return _bound(found, x, kind, name)
        if is_record(x) and type(lookup(kind, "__getattr__")) in (FunctionType, type(MISSING)):
            return _absent(x, name)
        return unseen.attribute(x, name)

    if _is_data_descriptor(found) and hasattr(type(found), "__get__"):
        return inherited()
    if issubclass(kind, type):
        return if_set(lookup(x, name), lambda own: _bound(own, MISSING, x, name), inherited)
    place = own_place(x, name)
    return if_set(journal().get(place) if place else MISSING, peek, inherited)


def _absent(x: Any, name: str) -> Any:
    raise AttributeError(f"{type(x).__name__!r} object has no attribute {name!r}", name=name)


def _bound(found: Any, x: Any, kind: type, name: str) -> Any:
    """What a class's attribute gives for the instance `x`, or with MISSING for the class."""
    instance = None if x is MISSING else x
    if issubclass(type(found), Tracer) or not hasattr(type(found), "__get__"):
        return peek(found)
    if getter := overload(found, "__get__"):
        return getter(instance, kind)
    if x is not MISSING:
        if isinstance(found, property) and is_users(found.fget):
            return call(found.fget, x)
        if _is_slot(found):
            value = journal().get(Place(Slots(x), name))
            return if_set(value, peek, lambda: _absent(x, name))
        if isinstance(found, cached_property) and is_users(found.func):
            set_generic(x, name, value := call(found.func, x))
            return value
        if isinstance(found, singledispatchmethod):
            return partial(unseen.faithful, _dispatch_method, found, x)
        if not (callable(found) or isinstance(found, classmethod | partialmethod)):
            return unseen.attribute(x, name)
    made = found.__get__(instance, kind)
    if not isinstance(made, MethodType | partial) and x is MISSING:
        journal().note(made, journal().note(found))
    return made


def _dispatch_method(method: Any, x: Any, first: Any, /, *args: Any, **kwargs: Any) -> Any:
    chosen = method.dispatcher.dispatch(call(type, first))
    return call(chosen.__get__(x, type(x)), first, *args, **kwargs)


def _is_plain(x: Any) -> bool:
    """Whether an attribute of `x` is assigned by a store and nothing else."""
    is_class = isinstance(x, type) and is_users_class(x)
    return is_class or is_record(x) or isinstance(x, ModuleType | FunctionType | threading.local)


def _data_place(x: Any, name: str, found: Any) -> Place | None:
    if _is_slot(found):
        return Place(Slots(x), name)
    if _is_data_descriptor(found) or not _is_plain(x):
        return None
    if isinstance(x, type):
        return Place(ClassAttributes(x, x.__name__), name)
    return own_place(x, name)


def set_attribute(x: Any, name: str, value: Any) -> None:
    """Assign an attribute, or with MISSING delete it."""
    method, given = ("__delattr__", ()) if value is MISSING else ("__setattr__", (value,))
    if type(x) is Choice:
        split(x, lambda each: set_attribute(load(each), name, value))
    elif isinstance(x, Tracer | Surrogate):
        setattr(x, name, exposed(value))
    elif custom := overload(x, method):
        custom(name, *given)
    elif type(lookup(type(x), method)) is FunctionType:
        unseen.change(getattr(x, method), x, (name, *given))
    else:
        set_generic(x, name, value)


def set_generic(x: Any, name: str, value: Any) -> None:
    """`object.__setattr__` and `object.__delattr__`."""
    found, given = lookup(type(x), name), () if value is MISSING else (value,)
    accessor = (found.fset if given else found.fdel) if isinstance(found, property) else None
    if custom := overload(found, "__set__" if given else "__delete__"):
        custom(x, *given)
    elif is_users(accessor):
        call(accessor, x, *given)
    elif place := _data_place(x, name, found):
        if not given:
            if_set(journal().get(place), lambda _: None, lambda: _absent(x, name))
        store(place, value)
    elif isinstance(found, property) and accessor is None:
        raise AttributeError(f"property {name!r} of {type(x).__name__!r} object has no setter")
    else:
        owner = type if isinstance(x, type) else object
        unseen.change(
            getattr(owner, "__setattr__" if given else "__delattr__"), x, (x, name, *given)
        )


class Attributes:
    """The attributes of an object, by name."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def place(self, name: str) -> Place | None:
        """The place that both a load and a store of this attribute use, if there is one."""
        x = self._target
        if journal().note(x) != OUTSIDE or not _is_plain(x):
            return None
        if any(
            type(lookup(type(x), n)) is FunctionType for n in ("__getattribute__", "__setattr__")
        ):
            return None
        return _data_place(x, name, lookup(type(x), name))

    def __getitem__(self, name: str) -> Any:
        return attribute(self._target, name)

    def __setitem__(self, name: str, value: Any) -> None:
        set_attribute(self._target, name, value)

    def __delitem__(self, name: str) -> None:
        set_attribute(self._target, name, MISSING)
