"""Looks names up in classes, as Python does, and logs each class on the way."""

from collections.abc import Callable, Iterable
from functools import partial
from types import FunctionType
from typing import Any

from pir.capture.functions import call
from pir.capture.libraries import is_users, is_users_class
from pir.state.holders import MISSING, ClassAttributes, Place
from pir.state.journal import OUTSIDE, journal


def search(bases: Iterable[type], name: str) -> Any:
    log = journal()
    for base in bases:
        if is_users_class(base):
            found = log.get(Place(ClassAttributes(base, base.__name__), name))
        else:
            log.note(found := vars(base).get(name, MISSING), OUTSIDE)
        if found is not MISSING:
            return found
    return MISSING


def lookup(kind: type, name: str) -> Any:
    return search(kind.__mro__, name)


def overload(x: Any, name: str) -> Callable[..., Any] | None:
    """A special method of `x`, if it is to be captured."""
    found = lookup(type(x), name)
    is_wrapped = type(found) is FunctionType and is_users(getattr(found, "__wrapped__", None))
    is_alias = hasattr(found, "__objclass__") and found.__name__ not in (name, "__repr__")
    is_inherited = type(found) is FunctionType and type(x).__module__ in journal().modules
    return (
        partial(call, found, x)
        if is_users(found) or is_wrapped or is_alias or is_inherited
        else None
    )
