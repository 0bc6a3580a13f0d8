"""Strings made of traced values. Each value is a placeholder until the program runs."""

import operator
import re
from functools import partial
from typing import Any

from pir.capture.classes import lookup, overload
from pir.capture.exposure import Exposure, exposed
from pir.capture.variables import Choice, Deferred, load, needs_python, refuse
from pir.capture.watching import watching
from pir.errors import verbatim
from pir.ir import Value
from pir.numpy._methods import FIELD, IS_FORMATTING, REPR, field_for
from pir.numpy._operators import to_int
from pir.scopes import setting
from pir.state.holders import ATOMS
from pir.tracing import trees
from pir.tracing.tracer import Tracer, active_trace

_PERCENT = re.compile(r"%([-+ #0]*)(\d*)(\.\d*)?[hlL]?([a-zA-Z%])")


class _Shown:
    """Wraps a traced value in a container, so that the container's `repr` formats it."""

    def __init__(self, x: Any) -> None:
        self._x = x

    def __format__(self, spec: str = "") -> str:
        return format(self._x, spec) if isinstance(self._x, Tracer) else field_for(self._x, spec)

    __str__ = __format__

    def __repr__(self) -> str:
        return format(self, "" if isinstance(self._x, Tracer) and self._x.weak else REPR)


def formattable(x: Any) -> Any:
    """A copy of `x` whose `repr` has a placeholder for each traced value."""
    x = exposed(x)
    if not any(isinstance(leaf, Tracer | Deferred | Choice) for leaf in trees.flatten(x)[0]):
        return x
    return trees.map_leaves(
        lambda y: _Shown(y) if isinstance(y, Tracer | Deferred | Choice) else y, x
    )


def _shown(function: Any, x: Any, *args: Any) -> str:
    if type(x) in ATOMS or type(x) is Choice:
        return function(_Shown(x) if type(x) is Choice else x, *args)  # type: ignore[no-any-return]
    exposure = Exposure()
    given = formattable(exposure.argument(x))
    with watching(exposure, f"`{function.__name__}`"):
        return function(given, *args)  # type: ignore[no-any-return]


@setting(IS_FORMATTING, True)
def repr_(x: Any) -> Any:
    method = overload(x := load(x), "__repr__")
    return method() if method else _shown(repr, x)


@setting(IS_FORMATTING, True)
def str_(x: Any) -> Any:
    if method := overload(x := load(x), "__str__"):
        return method()
    return (
        repr_(x)
        if lookup(type(x), "__str__") is object.__str__ and type(x) not in (Deferred, Choice)
        else _shown(str, x)
    )


@setting(IS_FORMATTING, True)
def format_(x: Any, spec: str = "") -> Any:
    check_text(spec)
    if method := overload(x := load(x), "__format__"):
        return method(spec)
    if spec:
        check_text(x)
    is_plain = lookup(type(x), "__format__") is object.__format__ and not spec
    return str_(x) if is_plain else _shown(format, x, spec)


_CONVERSIONS: dict[int, Any] = {ord("s"): str_, ord("r"): repr_, ord("a"): partial(_shown, ascii)}


def formatted(x: Any, conversion: int, spec: str) -> Any:
    """A field of an f-string."""
    convert = _CONVERSIONS.get(conversion)
    return format_(convert(x) if convert else x, spec)


def interpolate(template: str, values: Any) -> Any:
    """`template % values`."""
    given = tuple(map(load, values)) if isinstance(values, tuple) else (values,)
    if ATOMS.issuperset(map(type, given)):
        return template % values
    if "%(" in template or "*" in template or template.replace("%%", "").count("%") != len(given):
        return _shown(lambda x: operator.mod(template, x), values)
    rest = iter(given)

    def field(match: re.Match[str]) -> Any:
        flags, width, precision, kind = match.groups("")
        if kind == "%":
            return "%"
        x, size = next(rest), width + (".0" if precision == "." else precision)
        if kind in "sra" and type(x) not in ATOMS:
            return formatted(x, ord(kind), size and ("<" if "-" in flags else ">") + size)
        if not isinstance(x, Tracer):
            return match[0] % (x,)
        if precision and kind in "diuoxX":
            needs_python(f"a traced integer cannot be formatted by {match[0]!r}")
        sign = "+" if "+" in flags else " " * (" " in flags)
        spec = sign + "#" * ("#" in flags)
        spec = f"<{spec}{size}" if "-" in flags else spec + "0" * ("0" in flags) + size
        return format(to_int(x), spec + "d") if kind in "diu" else format(x, spec + kind)

    return _PERCENT.sub(field, template)


def fields_of(text: str) -> list[tuple[Any, str]]:
    """The value and the format of each placeholder."""
    return [(active_trace().root.formatted[int(n)], spec) for n, spec in FIELD.findall(text)]


def as_message(text: str) -> tuple[str, list[Value]]:
    """Split a text with placeholders into a format string and the values for its fields."""
    for x, _ in fields_of(text):
        if not isinstance(x, Tracer):
            needs_python(
                getattr(x, "reason", "a message cannot hold a string that the data chooses")
            )
    message = FIELD.sub(lambda found: f"{{:{found[2].removeprefix(REPR)}}}", verbatim(text))
    return message, [x.value for x, _ in fields_of(text)]


def check_text(x: Any) -> None:
    if type(x) is str and FIELD.search(x):
        refuse("this string has a traced value in it, so it can only be stored, printed or raised")
