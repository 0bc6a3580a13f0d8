"""Printing and assertions. No pass drops, merges or moves one."""

from collections.abc import Sequence
from string import Formatter
from typing import Any

import numpy as np

from pir.errors import ProgramError, TypeMismatchError, count
from pir.ir import Operation, Value, attributes
from pir.ir.attributes import Field
from pir.ir.definition import MANY, Effect, define, no_gradient
from pir.ir.types import PREDICATE, Type

_MESSAGE = {"message": Field(attributes.string)}


def _show(x: Any, spec: str) -> str:
    array = np.asarray(x)
    if not spec:
        return str(array[()])
    return np.array2string(array, formatter={"all": lambda number: format(number, spec)})


def render(message: str, arrays: Sequence[Any]) -> str:
    """The message with an array in each `{}`. A format such as `{:.3f}` applies to each element."""
    rest, parts = iter(arrays), Formatter().parse(message)
    return "".join(
        text + ("" if name is None else _show(next(rest), spec or ""))
        for text, name, spec, _ in parts
    )


def _check_message(message: str, values: Sequence[Value]) -> None:
    samples = [value.dtype.type(0) for value in values]
    try:
        names = [name for _, name, _, _ in Formatter().parse(message) if name is not None]
        if names != [""] * len(values):
            raise ValueError(f"expected {count(len(values), 'plain field')}, one for each operand")
        render(message, samples)
    except ValueError as error:
        raise ProgramError(f"cannot format {message!r}: {error}") from None


@define(
    "tensor.print",
    operands=(0, MANY),
    attributes=_MESSAGE,
    effect=Effect.OBSERVABLE,
    vjp=no_gradient,
)
def PRINT(op: Operation) -> Sequence[Type]:
    """Writes a line to standard output: `message`, with an operand in each `{}`."""
    _check_message(op.attributes["message"], op.operands)
    return []


@define(
    "tensor.check",
    operands=(1, MANY),
    attributes=_MESSAGE,
    effect=Effect.OBSERVABLE,
    vjp=no_gradient,
)
def CHECK(op: Operation) -> Sequence[Type]:
    """Raises `message` unless the first operand is true. The others fill its `{}`."""
    condition, *shown = op.operands
    if condition.type != PREDICATE:
        raise TypeMismatchError(f"expected the condition as {PREDICATE}, found {condition.type}")
    _check_message(op.attributes["message"], shown)
    return []
