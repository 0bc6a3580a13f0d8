"""Alias analysis for Paddle's in-place ops, and the detection of its placeholders."""

from pir.ir import Block, Operation, Program, Value
from pir.paddle.ops import RULES
from pir.paddle.ops.operands import OperandKind


class Aliases:
    """Maps each value to the first value of its variable.

    The operand and the result of an in-place op are one variable. So is a tensor array before and
    after a region that passes it through.
    """

    def __init__(self, program: Program) -> None:
        self._earlier: dict[Value, Value] = {}
        self._search(program.block)
        for function in program.functions:
            self._search(function.body)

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
            for i, value in enumerate(op.results if op.regions and op.definition.foreign else ()):
                if OperandKind.of_type(value.type) is OperandKind.ARRAY:
                    self._follow_array(op, i)

    def _follow_array(self, op: Operation, i: int) -> None:
        if op.is_loop:
            (body,) = op.regions
            initial, state = self[op.operands[1 + i]], body.arguments[i]
            if self[body.yielded[1 + i]] in {initial, state}:
                self._earlier[state] = self._earlier[op.results[i]] = initial
        else:
            then, otherwise = (self[region.yielded[i]] for region in op.regions)
            if then is otherwise:
                self._earlier[op.results[i]] = then


def is_placeholder(value: Value) -> bool:
    """Whether this may be the scalar zero with which `to_static` fills a variable before it is set.

    Such a zero has a printed type that is not a scalar, or else it is forwarded and never read.
    """
    is_read = _is_read(value)
    while (holder := value.op or value.block.parent) and holder.name == "pd_op.while":
        value = holder.operands[1 + value.index]
        is_read |= _is_read(value)
    op = value.op
    if op is None or op.name != "pd_op.full" or op.attributes["shape"] or op.attributes["value"]:
        return False
    return not is_read or getattr(value.type, "shape", ()) != ()


def _is_read(value: Value) -> bool:
    forwarding = ("cf.yield", "pd_op.while", "cf.tuple_push")
    return any(user.name not in forwarding for user in value.users)
