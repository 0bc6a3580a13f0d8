"""Effects: `print` and `raise` happen when the program runs, and others are refused."""

import builtins
import io
import logging
import random
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import numpy as np

from pir.capture.variables import load_tree, refuse
from pir.dialects.cf.assertions import name_error
from pir.errors import Error, verbatim
from pir.ir import Value
from pir.location import Location
from pir.numpy._methods import FIELD
from pir.numpy._operators import to_int
from pir.scopes import setting
from pir.tracing import trees
from pir.tracing.heap import is_library
from pir.tracing.tracer import DynamicList, Tracer, active_trace, current_trace

_HANDLERS: ContextVar[tuple[Callable[[], Any], ...]] = ContextVar("handlers", default=())
_PERCENT = re.compile(r"%([-+ #0]*)(\d*(?:\.\d+)?)([a-zA-Z%])")


class _Formattable:
    """Wraps a traced value in a container, so that the container's `repr` formats it."""

    def __init__(self, x: Any) -> None:
        self._x = x

    def __format__(self, spec: str = "") -> str:
        return format(self._x, spec)

    __repr__ = __str__ = __format__


def formattable(x: Any) -> Any:
    """A copy of `x` whose `repr` has a placeholder for each traced value."""
    x = load_tree(x)
    if not any(isinstance(leaf, Tracer) for leaf in trees.flatten(x)[0]):
        return x
    return trees.map_leaves(lambda y: _Formattable(y) if isinstance(y, Tracer) else y, x)


def interpolate(template: str, values: Any) -> Any:
    """`template % values`."""
    given = values if isinstance(values, tuple) else (values,)
    if not any(isinstance(x, Tracer) for x in given):
        return template % values
    rest = iter(given)

    def field(match: re.Match[str]) -> str:
        flags, width, kind = match.groups()
        if kind == "%" or not isinstance(x := next(rest), Tracer):
            return match[0] % (() if kind == "%" else (x,))
        spec = ("<" if "-" in flags else "") + "".join(f for f in "+ #0" if f in flags) + width
        return format(to_int(x), spec + "d") if kind in "di" else format(x, spec + kind.strip("sr"))

    return _PERCENT.sub(field, template)


def _message(text: str) -> tuple[str, list[Value]]:
    """Split a text with placeholders into a format string and the values for its fields."""
    literal, *rest = FIELD.split(verbatim(text))
    values = [active_trace().root.formatted[int(n)].value for n in rest[::3]]
    fields = (f"{{:{spec}}}{after}" for spec, after in zip(rest[1::3], rest[2::3], strict=True))
    return literal + "".join(fields), values


def print_(
    *values: Any, sep: Any = " ", end: Any = "\n", file: Any = None, flush: bool = False
) -> None:
    if file not in (None, sys.stdout):
        refuse("a traced function can print to standard output only")
    text = io.StringIO()
    builtins.print(*map(formattable, values), sep=sep, end="", file=text)
    message, operands = _message(text.getvalue())
    options = {} if end in (None, "\n") else {"end": end}
    active_trace().builder.op("tensor.print", *operands, message=message, **options)


def check_text(x: Any) -> None:
    if type(x) is str and FIELD.search(x):
        refuse("this string has a traced value in it, so it can only be printed or raised")


def check_message(function: Any, args: Sequence[Any]) -> None:
    """Refuse a warning or a log record that is conditional or traced: it would be issued once."""
    name, logger = getattr(function, "__name__", ""), getattr(function, "__self__", logging.root)
    level = logging.getLevelNamesMapping().get(name.upper())
    is_logged = level and isinstance(logger, logging.Logger) and logger.isEnabledFor(level)
    is_conditional = bool(active_trace().preexisting) and active_trace().parent is not None
    is_traced = any(isinstance(x, Tracer) for x in args)
    if (function is warnings.warn or is_logged) and (is_conditional or is_traced):
        refuse(f"`{name}` would be called once, while tracing; use `print` or `raise`")


def raising(error: Any) -> Any:
    """Mark an exception as one that the user's code raises on purpose."""
    error = error() if isinstance(error, type) and issubclass(error, BaseException) else error
    if isinstance(error, Exception):
        error.args = tuple(map(formattable, error.args))
        vars(error)[".raised"] = True
    return error


def would_raise_in_python(error: Exception) -> bool:
    """Whether plain Python would also raise this error here, so that tracing did not cause it."""
    if ".raised" in vars(error):
        return True
    if isinstance(error, NameError):
        return "variable" in str(error)  # an unset variable, and not a mistyped name
    is_about_none = isinstance(error, TypeError) and "NoneType" in str(error)
    is_about_values = isinstance(error, ZeroDivisionError | IndexError) or "math " in str(error)
    return not isinstance(error, Error) and (is_about_none or is_about_values)


def record_raise(error: Exception) -> None:
    frames = list(traceback.walk_tb(error.__traceback__))
    users = [pair for pair in frames if not is_library(pair[0].f_globals.get("__name__"))]
    frame, line = (users or frames)[-1]
    location = Location(frame.f_code.co_filename, line)
    if any(isinstance(error, kinds()) for kinds in _HANDLERS.get()):
        refuse(
            f"whether {location} raises depends on the data, so `except` cannot catch it; "
            "test the condition with `if` instead"
        )
    kind = UnboundLocalError if type(error) is NameError else type(error)
    message, operands = _message(error.message if isinstance(error, Error) else str(error))
    builder = active_trace().builder
    with builder.at(location):
        builder.op("cf.assert", False, *operands, message=message, error=name_error(kind))


def catching(kinds: Callable[[], Any]) -> AbstractContextManager[None]:
    return setting(_HANDLERS, (*_HANDLERS.get(), kinds))


def is_rng(x: Any) -> bool:
    """Whether `x` is a random number generator."""
    kinds = ("Generator", "RandomState")
    is_numpys = type(x).__module__.startswith("numpy.random") and type(x).__name__ in kinds
    return is_numpys or isinstance(x, random.Random)


def check_repeatable(x: Any) -> None:
    """Refuse an outer iterator or random generator, which tracing would advance only once."""
    if isinstance(x, Tracer | DynamicList | np.ndarray) or (trace := current_trace()) is None:
        return
    if is_rng(x):
        for each in trace.ancestry():
            if id(x) in each.generators:
                return
            if each.is_repeated:
                refuse(
                    "these random numbers would be drawn once, and be the same each time this "
                    "line runs; draw them beforehand and pass them in, or use pir.random"
                )
    elif hasattr(type(x), "__next__") and trace.is_preexisting(x):
        refuse(
            f"this {type(x).__name__} would be used once, while tracing, and not each time this "
            "line runs; read it into a list or an array beforehand"
        )
