"""Calls into Python, the names by which programs know their functions, and `cf.keep`."""

import os
import re
import weakref
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias

from pir.dialects.builtin import check_data
from pir.errors import TypeMismatchError
from pir.ir import OpBuilder, Operation, Program, Value, attributes, types_of
from pir.ir.core import Field
from pir.ir.definition import define, no_gradient
from pir.ir.traits import MANY, Effect
from pir.ir.types import TensorType, Type

PythonFunction: TypeAlias = Callable[..., Any]

PERFORMER: ContextVar[Callable[[Callable[[], Any]], Any] | None]
PERFORMER = ContextVar("performer", default=None)
"""If set, each print and callback is handed to it as a thunk, and has the result that it returns.

It may so note the effects of one run, and skip them in another. It is unset within the thunk.
"""

_NAMES: dict[int, str] = {}
"""By the `id` of each function that has been named, for as long as that function lives."""
_FUNCTIONS: weakref.WeakValueDictionary[str, PythonFunction] = weakref.WeakValueDictionary()
_STAND_INS: weakref.WeakValueDictionary[int, PythonFunction] = weakref.WeakValueDictionary()
"""For the callables that take no weak reference, such as ufuncs."""


class FunctionName(str):
    """The name of a Python function. It keeps the function alive, if this process has it."""

    def __init__(self, name: str) -> None:
        self.function = _FUNCTIONS.get(name)
        self.label = name.rpartition("#")[0] or name

    def __reduce__(self) -> tuple[Any, ...]:
        if self.function is None:
            return FunctionName, (str(self),)
        return name_function, (self.function,)


def name_function(function: PythonFunction) -> FunctionName:
    """The name has a random part, so that no text can ever run another function in its place."""
    label = getattr(function, "__name__", type(function).__name__)
    if not type(function).__weakrefoffset__:
        function = _STAND_INS.setdefault(id(function), partial(function))
    fresh = f"{label}#{os.urandom(8).hex()}"
    name = _NAMES.setdefault(id(function), fresh)
    if name is fresh:
        weakref.finalize(function, _NAMES.pop, id(function)).atexit = False
    _FUNCTIONS[name] = function
    return FunctionName(name)


def without_random_names(text: str) -> str:
    """A program's text, as far as processes that built it alike agree on it."""
    return re.sub(r'#[0-9a-f]{16}"', '"', text)


def _function_name(given: Any, op: Operation) -> FunctionName:
    return FunctionName(attributes.string(given, op))


@define(
    "cf.callback",
    operands=(0, MANY),
    attributes={"function": Field(_function_name)},
    effect=Effect.OBSERVABLE,
    declared=True,
    takes_complex=True,
)
def CALLBACK(op: Operation) -> Sequence[Type]:
    """Calls a Python function with a copy of each operand. It returns an array for each result.

    The results are declared, with static shapes. `function` is a name that holds only in the
    process that made it, and while the function lives. The text loads anywhere.
    """
    for x in op.operands:
        if not isinstance(x.type, TensorType):
            raise TypeMismatchError(f"expected tensors as operands, found {x.type}")
    for x in op.results:
        if not x.tensor.is_static:
            raise TypeMismatchError(f"expected results with static shapes, found {x.type}")
    return types_of(op.results)


def call_back(
    builder: OpBuilder,
    function: PythonFunction,
    operands: Sequence[Value],
    types: Sequence[TensorType],
) -> Sequence[Value]:
    """Add a call of `function(*arrays)`, which returns a sequence with an array of each type."""
    given = {"function": name_function(function)}
    return builder.create(CALLBACK, operands, given, types=types).results


def has_callbacks(program: Program) -> bool:
    return any(op.definition is CALLBACK for op in program.walk())


@define("cf.keep", operands=(0, MANY), effect=Effect.MAY_FAIL, vjp=no_gradient)
def KEEP(op: Operation) -> Sequence[Type]:
    """Does nothing, but needs its operands. So the ops that make them run, and may fail."""
    check_data(types_of(op.operands), "an operand")
    return []
