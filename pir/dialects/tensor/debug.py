"""Printing and warning, and the messages that they share with assertions."""

import re
from collections.abc import Sequence
from string import Formatter
from typing import Any

import numpy as np

from pir.errors import ProgramError, TypeMismatchError, count
from pir.ir import Operation, Value, attributes
from pir.ir.core import OPTIONAL, Field
from pir.ir.definition import define, no_gradient
from pir.ir.traits import MANY, Effect
from pir.ir.types import PREDICATE, Type


def _show(x: Any, spec: str) -> str:
    array = np.asarray(x)
    if not spec:
        return str(array[()])
    if not array.ndim:
        return format(array.item(), spec)
    return np.array2string(array, formatter={"all": lambda number: format(number, spec)})


def render(message: str, arrays: Sequence[Any]) -> str:
    """The message with an array in each `{}`. A format such as `{:.3f}` applies to each element."""
    rest, parts = iter(arrays), Formatter().parse(message)
    return "".join(
        text + ("" if name is None else _show(next(rest), spec or ""))
        for text, name, spec, _ in parts
    )


def check_message(message: str, values: Sequence[Value]) -> None:
    try:
        specs = [
            (name, spec) for _, name, spec, _ in Formatter().parse(message) if name is not None
        ]
        if [name for name, _ in specs] != [""] * len(values):
            raise ValueError(f"expected {count(len(values), 'plain field')}, one for each operand")
        for (_, spec), x in zip(specs, values, strict=True):
            # A wide field is as valid as a narrow one, and trying it would cost its width.
            _show(x.dtype.type(0), re.sub(r"\d{4,}", lambda wide: wide[0][:3], spec or ""))
    except ValueError as error:
        raise ProgramError(f"cannot format {message!r}: {error}") from None


@define(
    "tensor.print",
    operands=(0, MANY),
    attributes={"message": Field(attributes.string), "end": Field(attributes.string, OPTIONAL)},
    effect=Effect.OBSERVABLE,
    takes_complex=True,
    vjp=no_gradient,
)
def PRINT(op: Operation) -> Sequence[Type]:
    """Prints `message`, with an operand in each `{}`, and then `end` or else a new line."""
    check_message(op.attributes["message"], op.operands)
    return []


@define(
    "tensor.warn",
    attributes={"message": Field(attributes.string)},
    effect=Effect.MAY_FAIL,
    vjp=no_gradient,
)
def WARN(op: Operation) -> Sequence[Type]:
    """Gives a `DerivativeWarning` with `message`, at the op's line, if the operand is true."""
    if (found := op.operands[0].type) != PREDICATE:
        raise TypeMismatchError(f"expected the condition as {PREDICATE}, found {found}")
    return []


def warn_if(condition: Value, message: str) -> None:
    condition.builder.create(WARN, [condition], {"message": message})
