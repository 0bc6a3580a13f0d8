"""Printing and assertions that work inside compiled code. Only a proved check is ever dropped."""

from string import Formatter
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.devices import is_foreign
from pir.errors import InputError, TypeMismatchError, verbatim
from pir.ir import Value
from pir.numpy._eager import traceable
from pir.tracing import trees
from pir.tracing.tracer import Tracer, active_trace, value_of

__all__ = ["check", "print"]

_OPEN, _CLOSE = "\ue000", "\ue001"
"""Private characters, which stand for the braces of a field while other braces are escaped."""


def _is_array(x: Any) -> bool:
    return isinstance(x, Tracer | np.ndarray) or is_foreign(x)


class _FieldCollector(Formatter):
    """Formats what is known now, and leaves a mark in the text for each array."""

    def __init__(self) -> None:
        self.arrays: list[Value] = []

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        has_arrays = any(map(_is_array, trees.flatten(value)[0]))
        return value if has_arrays else super().convert_field(value, conversion)

    def format_field(self, value: Any, format_spec: str) -> str:
        leaves, structure = trees.flatten(value)
        if not any(map(_is_array, leaves)):
            return format(value, format_spec)
        self.arrays += [value_of(leaf) for leaf in leaves if _is_array(leaf)]
        mark = f"{_OPEN}:{format_spec}{_CLOSE}" if format_spec else _OPEN + _CLOSE
        return trees.describe(structure, [mark if _is_array(x) else repr(x) for x in leaves])


def _record(name: str, operands: list[Value], message: Any, args: Any, kwargs: Any) -> None:
    if not isinstance(message, str):
        raise TypeMismatchError(f"expected a message such as 'x = {{}}', found {message!r}")
    collector = _FieldCollector()
    try:
        text = verbatim(collector.vformat(message, args, kwargs))
    except (LookupError, ValueError) as error:
        raise InputError(f"cannot format {message!r} with these arguments: {error}") from None
    text = text.replace(_OPEN, "{").replace(_CLOSE, "}")
    active_trace().builder.op(name, *operands, *collector.arrays, message=text)


@traceable
def print(message: str, /, *args: Any, **kwargs: Any) -> None:
    """Print `message.format(*args, **kwargs)` each time that the program gets here.

    A format such as `{:.3f}` applies to each element of an array.
    """
    _record("tensor.print", [], message, args, kwargs)


@traceable
def check(condition: Any, message: str, /, *args: Any, **kwargs: Any) -> None:
    """Stop the program unless every element of the condition is true.

    It raises an `AssertionError`, which is a `pir.Error` too, with the line and with
    `message.format(*args, **kwargs)`.
    """
    _record("cf.assert", [value_of(xp.all(condition))], message, args, kwargs)
