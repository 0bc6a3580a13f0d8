"""The one op that checks a condition, and the names by which it knows exception classes."""

import builtins
from collections.abc import Sequence
from functools import cache
from typing import Any

from pir import errors
from pir.dialects.tensor.debug import check_message
from pir.errors import CheckError, Error, TypeMismatchError
from pir.ir import Operation, Value, attributes
from pir.ir.core import OPTIONAL, Field
from pir.ir.definition import define, no_gradient
from pir.ir.traits import MANY, Effect
from pir.ir.types import PREDICATE, Type

_CLASSES: dict[str, type[BaseException]] = {
    name: x for name, x in vars(errors).items() if isinstance(x, type) and issubclass(x, Error)
}
"""pir's own errors, and those that traced code has raised. An entry never changes."""


@define(
    "cf.assert",
    operands=(1, MANY),
    attributes={"message": Field(attributes.string), "error": Field(attributes.string, OPTIONAL)},
    effect=Effect.MAY_FAIL,
    takes_complex=True,
    vjp=no_gradient,
)
def ASSERT(op: Operation) -> Sequence[Type]:
    """Raises `message` unless the first operand is true. The others fill its `{}`.

    The exception is an `AssertionError`, or of the class that `error` names.
    """
    condition, *shown = op.operands
    if condition.type != PREDICATE:
        raise TypeMismatchError(f"expected the condition as {PREDICATE}, found {condition.type}")
    check_message(op.attributes["message"], shown)
    return []


def check(condition: Value, error: type[BaseException], message: str, *shown: Value) -> None:
    """Add an assertion that raises this class of error."""
    given = {"message": message, "error": name_error(error)}
    condition.builder.create(ASSERT, [condition, *shown], given)


def name_error(cls: type[BaseException]) -> str:
    """A name by which `error_class` finds an exception class again."""
    name = cls.__qualname__
    while _CLASSES.setdefault(name, cls) is not cls:
        name += "'"
    return name


def error_class(name: str) -> type[Error]:
    """A `pir.Error` that is also the class with this name, if this process knows one."""
    cls: Any = _CLASSES.get(name, getattr(builtins, name, None))
    is_known = isinstance(cls, type) and issubclass(cls, Exception) and cls is not AssertionError
    return _as_error(cls) if is_known else CheckError


@cache
def _as_error(cls: type[Exception]) -> type[Error]:
    def initialize(self: Error, message: str, location: Any = None) -> None:
        """The class's own `__init__` may want other arguments, so it is left out."""
        self.args, self.message, self.location = (message,), message, location

    def reduce(self: Error) -> tuple[Any, ...]:
        """No module has this class, so `pickle` makes it again from its base."""
        return _new_error, (cls, self.message), vars(self)

    if issubclass(cls, Error):
        return cls
    return type(cls.__name__, (Error, cls), {"__init__": initialize, "__reduce__": reduce})


def _new_error(cls: Any, message: str) -> Error:
    return _as_error(cls)(message)
