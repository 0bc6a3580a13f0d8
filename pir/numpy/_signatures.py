"""Hands the arguments of a call of a library's function to pir's version of that function.

The call is read by the library's own signature. Required arguments go by position and all others
by name, so one that pir's version lacks can be neither lost nor taken for another.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from inspect import Parameter
from typing import Any

from pir.errors import InputError, NeedsPythonError, TypeMismatchError
from pir.location import caller
from pir.numpy._untraced import if_static


@cache
def parameters_of(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    """There are none if it has no signature, as is so for the C functions of an older NumPy."""
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def _is_default(x: Any, parameter: Parameter | None) -> bool:
    if parameter is None or type(x) is not type(parameter.default):
        return False
    return x is parameter.default or (isinstance(x, str | int | float) and x == parameter.default)


def without_defaults(theirs: Mapping[str, Parameter], options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: x for name, x in options.items() if not _is_default(x, theirs.get(name))}


def read_call(
    theirs: Mapping[str, Parameter],
    ours: Mapping[str, Parameter],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> tuple[list[Any], dict[str, Any]]:
    """The required arguments, and by name those of the others that are not at their defaults."""
    listed = [p for p in theirs.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    names = [p.name for p in listed]
    required = max(
        sum(p.default is p.empty for p in listed),
        sum(p.kind == p.POSITIONAL_ONLY for p in ours.values()),
        len(args) if len(args) > len(names) else 0,
    )
    if twice := kwargs.keys() & names[: len(args)]:
        raise InputError(f"found two values for the argument `{twice.pop()}`")
    given = list(args[:required])
    options = dict(zip(names[required:], args[required:], strict=False)) | dict(kwargs)
    while len(given) < min(required, len(names)) and names[len(given)] in options:
        given.append(options.pop(names[len(given)]))
    return given, without_defaults(theirs, options)


def lacking(
    theirs: Mapping[str, Parameter], ours: Mapping[str, Parameter], options: Mapping[str, Any]
) -> list[str]:
    """The options that pir's version lacks. Its `**kwargs` stand only for the library's."""
    is_open = any(p.kind == p.VAR_KEYWORD for p in ours.values())
    return [name for name in options if name not in ours and (name in theirs or not is_open)]


def refuse_options(spelled: str, names: Iterable[str]) -> None:
    """Refuse a call of the function with this name, if there are any options to name."""
    if options := " and ".join(f"`{name}`" for name in names):
        raise NeedsPythonError(f"{spelled} cannot be traced with {options}", caller())


def untraceable(
    function: Callable[..., Any], spelled: str, names: Sequence[str], args: Any, kwargs: Any
) -> Any:
    """For a call with options that pir lacks: the library's result, if that depends on no data."""
    result = NotImplemented
    with suppress(TypeMismatchError):  # a function among the arguments has given a traced value
        result = if_static(function, args, kwargs)
    if result is NotImplemented:
        refuse_options(spelled, names)
    return result
