"""Skips a backward loop when the cotangent that it spreads is zero.

    g = where(is_least, total, 0)                       if g != 0 {
    a = while ... { a[k] += scale(g, x[k]) }   becomes      a = while ... { a[k] += scale(g, x[k]) }
                                                        }

The result is for running only: the derivative of a zero need not be zero.
"""

from collections.abc import Sequence

from pir.analysis.ranges import Ranges
from pir.dialects.cf.control import IF
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.elementwise import WHERE
from pir.dialects.tensor.indexing import INDEX_ADD
from pir.ir import Block, Builder, Operation, Program, Rewriter, Value
from pir.ir.types import TensorType

_MIN_TRIPS = 8


def skip_zero_cotangents(program: Program) -> Program:
    """Put a test of its cotangent around each loop that does nothing if that is zero."""
    ranges = Ranges()
    loops = [op for op in program.walk() if op.is_loop]
    guards = {op: g for op in loops if (g := _guard(op, ranges)) is not None}
    return _Skipper(guards).run(program) if guards else program


class _Skipper(Rewriter):
    def __init__(self, guards: dict[Operation, Value]) -> None:
        super().__init__(Builder())
        self.guards = guards

    def loop(self, op: Operation) -> Sequence[Value]:
        plain = super().loop
        if op not in self.guards:
            return plain(op)
        (cotangent,) = self.map([self.guards[op]])
        return self.builder.branch(
            cotangent != 0, lambda: plain(op), lambda: self.map(op.operands[1:])
        )


def _guard(loop: Operation, ranges: Ranges) -> Value | None:
    if not any(op.name == "tensor.scale" for op in loop.walk()):
        return None  # it is no derivative, so its zeros have signs and its reads may fail
    if loop.effects or not ranges.count(loop) or ranges.typical_trips(loop) < _MIN_TRIPS:
        return None
    floats = (x for x in loop.captures() if isinstance(x.type, TensorType) and x.dtype.kind == "f")
    candidates = (x for x in floats if not x.ndim and _is_often_zero(x))
    return next((x for x in candidates if _Zeros(x).changes_nothing(loop)), None)


def _is_often_zero(x: Value, depth: int = 4) -> bool:
    """Whether it comes from a choice of which one side is zero, as a loser's cotangent does."""
    if (op := x.op) is None or not depth:
        return False
    if op.definition in (WHERE, IF):
        choices = [*op.operands[1:], *(region.yielded[x.index] for region in op.regions)]
        return any(number_of(y) == 0 or _is_often_zero(y, depth - 1) for y in choices)
    is_linear = op.name in ("tensor.scale", "tensor.negative", "tensor.multiply", "tensor.add")
    return is_linear and any(_is_often_zero(y, depth - 1) for y in op.operands)


class _Zeros:
    """What follows within a loop if one value is zero."""

    def __init__(self, zero: Value) -> None:
        self.zeros = {zero}
        self.same: dict[Value, Value] = {}
        """For a value that equals an earlier one, the earliest."""

    def changes_nothing(self, loop: Operation) -> bool:
        """Whether each result that is used is the loop's initial value."""
        return all(x.index in self._unchanged(loop) for x in loop.results if x.users)

    def _unchanged(self, loop: Operation) -> set[int]:
        (body,) = loop.regions
        self._block(body)
        after = zip(body.arguments, body.yielded[1:], strict=True)
        return {x.index for x, y in after if self._first(y) is x}

    def _first(self, x: Value) -> Value:
        return self.same.get(x, x)

    def _block(self, block: Block) -> None:
        for op in block.body:
            is_zero = [x in self.zeros for x in op.operands]
            if op.is_loop:
                for i in self._unchanged(op):
                    self.same[op.results[i]] = self._first(op.operands[1 + i])
            elif not any(is_zero):
                continue
            elif _gives_zero(op, is_zero):
                self.zeros.add(op.result)
            elif op.name == "tensor.add" or (op.definition is INDEX_ADD and is_zero[1]):
                kept = op.operands[op.name == "tensor.add" and is_zero[0]]
                if kept.type == op.result.type:
                    self.same[op.result] = self._first(kept)


def _gives_zero(op: Operation, is_zero: Sequence[bool]) -> bool:
    """For an op with at least one operand that is zero."""
    if op.name in ("tensor.scale", "tensor.negative") or (op.name == "tensor.add" and all(is_zero)):
        return True
    numbers = [number_of(x) for x in op.operands] if op.name == "tensor.multiply" else ()
    return any(n is not None and abs(n) < float("inf") for n in numbers)
