"""Which of Paddle's values are one variable, and which only fill one that is unset."""

from pir.ir import Block, Operation, Value
from pir.paddle.ops import control
from pir.paddle.ops.operands import Form
from pir.paddle.ops.table import RULES


class Aliases:
    """Which values are one variable: the operand and the result of an op that works in place,
    and an array before and after a region that hands it on."""

    def __init__(self, block: Block) -> None:
        self._earlier: dict[Value, Value] = {}
        self._search(block)

    def __getitem__(self, value: Value) -> Value:
        while value in self._earlier:
            value = self._earlier[value]
        return value

    def _search(self, block: Block) -> None:
        for op in block.ops:
            for region in op.regions:
                self._search(region)
            if op.name in RULES:
                for result, operand in RULES[op.name].writes.items():
                    self._earlier[op.results[result]] = self[op.operands[operand]]
            for i, value in enumerate(op.results if op.regions else ()):
                if Form.of_type(value.type) is Form.ARRAY:
                    self._follow_array(op, i)

    def _follow_array(self, op: Operation, i: int) -> None:
        if op.definition is control.WHILE:
            (body,) = op.regions
            initial, state = self[op.operands[1 + i]], body.arguments[i]
            if self[body.yielded[1 + i]] in {initial, state}:
                self._earlier[state] = self._earlier[op.results[i]] = initial
        elif op.definition is control.IF:
            then, otherwise = (self[region.yielded[i]] for region in op.regions)
            if then is otherwise:
                self._earlier[op.results[i]] = then


def is_placeholder(value: Value) -> bool:
    """Whether this may be the scalar zero with which `to_static` fills a variable before it is set.

    That has a printed type that says otherwise, or else it is only ever handed on.
    """
    is_read = _is_read(value)
    while (holder := value.op or value.block.parent) and holder.definition is control.WHILE:
        value = holder.operands[1 + value.index]
        is_read |= _is_read(value)
    op = value.op
    if op is None or op.name != "pd_op.full" or op.attributes["shape"] or op.attributes["value"]:
        return False
    return not is_read or getattr(value.type, "shape", ()) != ()


def _is_read(value: Value) -> bool:
    handing_on = ("cf.yield", control.WHILE.name, control.TUPLE_PUSH.name)
    return any(user.name not in handing_on for user in value.users)
