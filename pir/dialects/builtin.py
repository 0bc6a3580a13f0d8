"""The `builtin` dialect: a program's inputs and outputs."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from pir.errors import ProgramError, TypeMismatchError
from pir.ir import OpBuilder, Operation, Value, attributes, types_of
from pir.ir.attributes import Default
from pir.ir.core import OPTIONAL, Field
from pir.ir.definition import define
from pir.ir.traits import Effect, Port
from pir.ir.types import Array, ListType, OpaqueType, TensorType, Type

_NAME = {"name": Field(attributes.string)}


def check_data(types: Sequence[Type], role: str) -> None:
    """Only tensors and lists are data. A handle is not, so its stack is always known."""
    for type in types:
        if isinstance(type, ListType):
            check_data(type.fields, role)
        elif not isinstance(type, TensorType):
            raise TypeMismatchError(f"expected a tensor or a list to be {role}, found {type}")


def _default(given: Any, op: Operation) -> Default:
    type = op.results[0].tensor if op.results else None
    if type is None or not type.is_static:
        raise ProgramError("expected a signature that gives the input's whole shape")
    if isinstance(given, Default):
        if (found := TensorType(given.array.shape, given.array.dtype)) != type:
            raise ProgramError(f"expected {type}, found {found}")
        return given
    try:
        data = base64.b64decode(attributes.string(given, op), validate=True)
    except ValueError:
        raise ProgramError(f"expected a string in Base64, found {given!r:.40}") from None
    if len(data) != (wanted := type.size * type.dtype.itemsize):
        raise ProgramError(f"expected {wanted} bytes for {type}, found {len(data)}")
    return Default(read_elements(data, type))


def read_elements(data: bytes | memoryview, type: TensorType) -> Array:
    """A read-only tensor from its little-endian bytes."""
    stored = np.dtype("u1") if type.dtype.kind == "b" else type.dtype.newbyteorder("<")
    array = np.frombuffer(data, stored).reshape(type.shape).astype(type.dtype)
    array.flags.writeable = False
    return array


@define(
    "builtin.input",
    operands=0,
    attributes={**_NAME, "default": Field(_default, OPTIONAL)},
    declared=True,
    effect=Effect.OBSERVABLE,
    port=Port(is_input=True),
)
def INPUT(op: Operation) -> Sequence[Type]:
    """The input called `name`. One that has a `default` may be left out."""
    if len(op.results) != 1:
        raise ProgramError("expected a signature with one result, such as `: () -> tensor<f64>`")
    check_data(types_of(op.results), "an input")
    return types_of(op.results)


@define("builtin.output", attributes=_NAME, effect=Effect.OBSERVABLE, port=Port(is_input=False))
def OUTPUT(op: Operation) -> Sequence[Type]:
    """Makes its operand the output called `name`."""
    check_data(types_of(op.operands), "an output")
    return []


@define("builtin.null", operands=0)
def NULL(op: Operation) -> Sequence[Type]:
    """An operand that is absent. It is written in place, as `<<NULL VALUE>>`."""
    return [OpaqueType("<<NULL TYPE>>")]


def declare_input(builder: OpBuilder, name: str, type: Type) -> Value:
    return builder.create(INPUT, [], {"name": name}, types=[type]).result
