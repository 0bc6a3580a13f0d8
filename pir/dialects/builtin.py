"""The `builtin` dialect: a program's edges."""

from collections.abc import Sequence

from pir.errors import ProgramError, TypeMismatchError
from pir.ir import Builder, Operation, Value, attributes, types_of
from pir.ir.attributes import Field
from pir.ir.definition import Effect, Port, define
from pir.ir.types import ListType, OpaqueType, TensorType, Type

_NAME = {"name": Field(attributes.string)}


def check_data(types: Sequence[Type], role: str) -> None:
    """Only tensors and lists of them are data. Keeping handles still makes stacks static."""
    for type in types:
        if isinstance(type, ListType):
            check_data(type.fields, role)
        elif not isinstance(type, TensorType):
            raise TypeMismatchError(f"expected a tensor or a list to be {role}, found {type}")


@define(
    "builtin.input",
    operands=0,
    attributes=_NAME,
    declared=True,
    effect=Effect.OBSERVABLE,
    port=Port(is_input=True),
)
def INPUT(op: Operation) -> Sequence[Type]:
    """The input called `name`."""
    if len(op.results) != 1:
        raise ProgramError("expected a signature with one result, such as `: () -> tensor<f64>`")
    check_data(types_of(op.results), "an input")
    return types_of(op.results)


@define("builtin.output", attributes=_NAME, effect=Effect.OBSERVABLE, port=Port(is_input=False))
def OUTPUT(op: Operation) -> Sequence[Type]:
    """Makes its operand the output called `name`."""
    check_data(types_of(op.operands), "an output")
    return []


@define("builtin.fail", operands=0, attributes={"message": Field(attributes.string)}, declared=True)
def FAIL(op: Operation) -> Sequence[Type]:
    """Stands for an op whose shapes cannot fit, and raises `message` if it is reached."""
    check_data(types_of(op.results), "a result")
    return types_of(op.results)


@define("builtin.null", operands=0)
def NULL(op: Operation) -> Sequence[Type]:
    """An operand that is absent. It is written in place, as `<<NULL VALUE>>`."""
    return [OpaqueType("<<NULL TYPE>>")]


def declare_input(builder: Builder, name: str, type: Type) -> Value:
    return builder.create(INPUT, [], {"name": name}, types=[type]).result
