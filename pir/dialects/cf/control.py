"""The one loop and the one branch. Their regions may use any value from around them."""

from collections.abc import Callable, Sequence
from typing import Any

from pir.dialects.builtin import check_data
from pir.dialects.tensor.shapes import Size
from pir.errors import ProgramError, TypeMismatchError, count
from pir.ir import Block, OpBuilder, Operation, Value, attributes, types_of
from pir.ir.core import OPTIONAL, Field
from pir.ir.definition import define
from pir.ir.dtypes import BOOL, INT64
from pir.ir.traits import BRANCH, LOOP, MANY
from pir.ir.types import DYNAMIC, TensorType, Type, fits, join_each, spell
from pir.location import Location


def check_condition(value: Value, location: Location | None = None) -> None:
    type = value.type
    if not (
        isinstance(type, TensorType)
        and type.dtype == BOOL
        and all(n in (1, DYNAMIC) for n in type.shape)
    ):
        raise TypeMismatchError(
            f"expected a condition of one boolean, such as tensor<b>, found {type}", location
        )


def check_loop(op: Operation, agree: Callable[[Type, Type], bool]) -> None:
    (condition, *initial), (body,) = op.operands, op.regions
    check_condition(condition)
    if len(body.arguments) != len(initial):
        raise ProgramError(
            f"expected {count(len(initial), 'block argument')}, one for each input, "
            f"found {len(body.arguments)}"
        )
    yielded, end = body.yielded, body.ops[-1].location
    if len(yielded) != len(initial) + 1:
        raise ProgramError(
            f"expected the loop to yield a condition and {count(len(initial), 'state value')}, "
            f"found {count(len(yielded), 'value')} in all",
            end,
        )
    check_condition(yielded[0], end)
    for i, (first, state, after) in enumerate(
        zip(initial, body.arguments, yielded[1:], strict=True)
    ):
        if not agree(first.type, state.type):
            raise TypeMismatchError(
                f"expected state {i} to start as {state.type}, not {first.type}"
            )
        if not agree(after.type, state.type):
            raise TypeMismatchError(
                f"expected the loop to yield state {i} as {state.type}, found {after.type}", end
            )


def _budget(given: Any, op: Operation) -> int:
    if isinstance(given, bool) or (n := attributes.integer(given, op)) < 1:
        raise ProgramError(f"expected an integer that is at least 1, found {given!r}")
    return n


@define(
    "cf.while",
    operands=(1, MANY),
    attributes={"checkpoints": Field(_budget, OPTIONAL)},
    regions=1,
    flow=LOOP,
)
def WHILE(op: Operation) -> Sequence[Type]:
    """Takes a condition and a state. While it holds, the body yields the next of each.

    The state's types may be wider than its values', which is how it changes shape. With
    `checkpoints`, reverse mode keeps at most that many states, and computes the others again.
    """
    check_loop(op, fits)
    types = types_of(op.regions[0].arguments)
    check_data(types, "loop state")
    return types


@define("cf.if", regions=2, flow=BRANCH)
def IF(op: Operation) -> Sequence[Type]:
    """Runs the first region if the condition holds, else the second, and gives what it yields."""
    check_condition(op.operands[0])
    if any(region.arguments for region in op.regions):
        raise ProgramError("expected regions without arguments")
    then, otherwise = (types_of(region.yielded) for region in op.regions)
    types = join_each(then, otherwise)
    if types is None:
        raise TypeMismatchError(
            f"expected the second branch to yield {spell(then)} like the first, "
            f"found {spell(otherwise)}",
            op.regions[1].ops[-1].location,
        )
    check_data(types, "yielded")
    return types


@define("cf.yield", operands=(0, MANY))
def YIELD(op: Operation) -> Sequence[Type]:
    """Ends a region, and hands its operands to the op around it."""
    return []


def repeat(
    builder: OpBuilder, trips: Size, state: Sequence[Value], body: Callable[..., Sequence[Value]]
) -> Sequence[Value]:
    """`for i in range(trips): state = body(i, *state)`."""

    def trip(i: Value, *state: Value) -> Sequence[Value]:
        state, after = tuple(body(i, *state)), i + 1
        return after < trips, after, *state

    zero = builder.constant(0, INT64)
    return builder.loop(zero < trips, [zero, *state], trip)[1:]


def add_state(loop: Operation, initial: Value, step: Callable[[Value], Value]) -> Value:
    """Give a loop that is still being built one more state value, and return its last value."""
    body: Block = loop.regions[0]
    index = len(loop.results)
    state, result = Value(initial.type, body, index), Value(initial.type, loop, index)
    body.arguments += (state,)
    with body.builder.inside(body):
        after = step(state)
    body.ops[-1].set_operands([*body.yielded, after])
    loop.set_operands([*loop.operands, initial])
    loop.results += (result,)
    return result
