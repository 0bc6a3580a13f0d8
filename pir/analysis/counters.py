"""The counters of a loop, and the comparison of one of them that ends it."""

from collections.abc import Iterator
from typing import NamedTuple

from pir.dialects.cf.control import IF
from pir.dialects.tensor.arithmetic import ADD, SUBTRACT
from pir.dialects.tensor.constants import number_of
from pir.ir import Operation, Value
from pir.ir.types import TensorType

AND = ("tensor.logical_and", "tensor.bitwise_and")
ORDERS = {
    "tensor.less": (False, 0),
    "tensor.less_equal": (False, 1),
    "tensor.greater": (True, 0),
    "tensor.greater_equal": (True, 1),
}


class Order(NamedTuple):
    """The condition `low < high + slack`."""

    low: Value
    high: Value
    slack: int


def as_order(condition: Value) -> Order | None:
    op = condition.op
    if op is None or op.name not in ORDERS:
        return None
    is_reversed, slack = ORDERS[op.name]
    low, high = op.operands[::-1] if is_reversed else op.operands
    return Order(low, high, slack)


def without_offset(x: Value) -> tuple[Value, int]:
    """The value and the constant that `x` is the sum of."""
    offset = 0
    while op := x.made_by(ADD) or x.made_by(SUBTRACT):
        a, b = op.operands
        if (number := number_of(b)) is not None:
            x, offset = a, offset + (number if op.definition is ADD else -number)
        elif op.definition is ADD and (number := number_of(a)) is not None:
            x, offset = b, offset + number
        else:
            break
    return x, offset


def step_of(state: Value) -> int | None:
    """What each trip adds to an argument of a loop's body, if that is an integer constant."""
    body, type = state.block, state.type
    if state.op is not None or body.parent is None or not body.parent.is_loop:
        return None
    if not isinstance(type, TensorType) or type.shape or type.dtype.kind not in "iu":
        return None
    base, step = without_offset(body.yielded[1 + state.index])
    return step if base is state else None


def initial_of(state: Value) -> Value:
    """What an argument of a loop's body is on the first trip."""
    assert state.block.parent is not None
    return state.block.parent.operands[1 + state.index]


def conjuncts(condition: Value) -> Iterator[Value]:
    """Conditions that all hold if this one does."""
    pending = [condition]
    while pending:
        x = pending.pop()
        op = x.op
        if op is not None and op.name in AND:
            pending += op.operands
        elif op is not None and op.definition is IF and _is_false_otherwise(op, x.index):
            pending.append(op.operands[0])
        else:
            yield x


def _is_false_otherwise(branch: Operation, position: int) -> bool:
    """As in Python's `a and b`, which is `b if a else a`."""
    otherwise = branch.regions[1].yielded[position]
    return otherwise is branch.operands[0] or number_of(otherwise) is False
