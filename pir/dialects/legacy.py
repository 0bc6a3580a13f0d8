"""The ops that only version 1 of the text has. Lowering turns each into a `cf.assert`."""

from collections.abc import Sequence

from attrs import evolve

from pir.dialects.builtin import check_data
from pir.dialects.cf.assertions import ASSERT, check
from pir.errors import ConvergenceError, TypeMismatchError, verbatim
from pir.ir import OpBuilder, Operation, Value, attributes, types_of
from pir.ir.core import Field
from pir.ir.definition import define, register
from pir.ir.traits import MANY
from pir.ir.types import INDEX, Type, spell

_MESSAGE = {"message": Field(attributes.string)}


def _check(builder: OpBuilder, op: Operation, *operands: Value) -> Sequence[Value]:
    return builder.create(ASSERT, operands, op.attributes).results


CHECK = register(evolve(ASSERT, name="tensor.check", doc="As `cf.assert`.", expand=_check))


def _fail(builder: OpBuilder, op: Operation, *sizes: Value) -> Sequence[Value]:
    texts = op.attributes["message"].split("{}", len(sizes))
    message = "{}".join(map(verbatim, texts))
    return builder.fail(message, types_of(op.results), *sizes[: len(texts) - 1])


@define("builtin.fail", operands=(0, MANY), attributes=_MESSAGE, declared=True, expand=_fail)
def FAIL(op: Operation) -> Sequence[Type]:
    """Raises `message`, with a size in each of its first `{}`, if its results are needed."""
    if any(x.type != INDEX for x in op.operands):
        raise TypeMismatchError(f"expected sizes as {INDEX}, found {spell(types_of(op.operands))}")
    check_data(types_of(op.results), "a result")
    return types_of(op.results)


def _give_up(builder: OpBuilder, op: Operation, solution: Value, error: Value) -> Sequence[Value]:
    message = verbatim(op.attributes["message"]) + "; the error left is {:.3g}"
    check(builder.constant(False), ConvergenceError, message, error)
    return [solution]


@define("cf.give_up", operands=2, attributes=_MESSAGE, expand=_give_up)
def GIVE_UP(op: Operation) -> Sequence[Type]:
    """Raises `message` and the second operand, as the error left, if its result is needed."""
    solution, error = op.operands
    if error.ndim:
        raise TypeMismatchError(f"expected the error as one number, found {error.type}")
    return [solution.tensor]


OPS = (CHECK, FAIL, GIVE_UP)
