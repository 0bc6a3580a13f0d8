"""Moves random parts of a program into functions, and turns its loops into recursion.

The result computes what the program did, so every check of the original applies to it.
"""

import random
from collections.abc import Callable, Sequence
from typing import Any

from pir.ir import Block, Builder, Operation, Program, Rewriter, Value, types_of
from pir.ir.core import Function
from pir.ir.types import INDEX, ListType, TensorType, Type


def with_functions(program: Program, seed: int) -> Program:
    return _Outliner(Builder(), random.Random(seed)).run(program)


def _is_data(values: Sequence[Value]) -> bool:
    return all(isinstance(x.type, TensorType | ListType) for x in values)


class _Outliner(Rewriter):
    def __init__(self, builder: Any, rng: random.Random) -> None:
        super().__init__(builder)
        self.rng = rng

    def declare(self, name: str, parameters: Sequence[Type], results: Sequence[Type]) -> Function:
        return Function(name, parameters, results, self.builder.location)

    def within(self, old: Sequence[Value], new: Sequence[Value]) -> "_Outliner":
        """A rewriter for a function's body, where the arguments `new` stand for `old`."""
        inner = _Outliner(self.builder, self.rng)
        inner.values.update(zip(old, new, strict=True))
        return inner

    def block(self, block: Block) -> None:
        self.ops(block.body)

    def ops(self, ops: Sequence[Operation]) -> None:
        while ops:
            length = self.rng.choice([1, 3, 10, 40, 150])
            run, ops = ops[:length], ops[length:]
            if self.rng.random() < 0.6 or not self.outline(run):
                for op in run:
                    self.visit(op)

    def outline(self, run: Sequence[Operation]) -> bool:
        """Replace these ops with a call, and return true if that was possible."""
        inside = {inner for op in run for inner in op.walk()}
        used = {x: None for op in run for x in (*op.operands, *op.captures())}
        inputs = [x for x in used if x.op not in inside]
        outputs = [x for op in run for x in op.results if not inside.issuperset(x.users)]
        if any(op.definition.port for op in run) or not _is_data([*inputs, *outputs]):
            return False

        def body(*arguments: Value) -> Sequence[Value]:
            inner = self.within(inputs, arguments)
            inner.ops(run)
            return inner.map(outputs)

        with self.builder.at(run[0].location):
            part = self.declare("part", types_of(inputs), types_of(outputs))
            self.builder.define(part, body)
            results = self.builder.call(part, *self.map(inputs))
        self.values.update(zip(outputs, results, strict=True))
        return True

    def loop(self, op: Operation) -> Sequence[Value]:
        if self.rng.random() < 0.25 or not _is_data(op.captures()):
            return super().loop(op)
        recursion = _Recursion(self, op)
        forms = [recursion.tail, recursion.mutual, recursion.head, recursion.tree]
        return self.rng.choice(forms)(*self.map([*op.operands, *op.captures()]))


class _Recursion:
    """Ways to run a loop by recursion.

    They pass along a *frame*: the condition, the state, and the values that the body captures.
    """

    def __init__(self, outliner: _Outliner, loop: Operation) -> None:
        self.outliner, self.builder = outliner, outliner.builder
        (self.body,), self.captures = loop.regions, loop.captures()
        self.state = types_of(loop.results)
        self.frame = (loop.operands[0].type, *self.state, *types_of(self.captures))

    def trip(self, condition: Value, *rest: Value) -> Sequence[Value]:
        """The next frame. The assertion catches a trip that is taken speculatively."""
        state, captured = rest[: len(self.state)], rest[len(self.state) :]
        if not condition.ndim and self.outliner.rng.random() < 0.3:
            self.builder.op("cf.assert", condition, message="a trip after the last")
        again, *after = self.outliner.within(self.captures, captured).region(self.body, state)
        return [self.builder.op("tensor.reshape", again, shape=condition.shape), *after, *captured]

    def finish(self, frame: Sequence[Value], trip: Callable[..., Any], count: int = 1) -> Any:
        """The loop's results, from a cycle of `count` functions that tail-call each other."""
        cycle = [self.outliner.declare("tail", self.frame, self.state) for _ in range(count)]
        for function, successor in zip(cycle, [*cycle[1:], cycle[0]], strict=True):

            def body(*frame: Value, successor: Function = successor) -> Sequence[Value]:
                return self.builder.branch(
                    frame[0],
                    lambda: self.builder.call(successor, *trip(*frame)),
                    lambda: frame[1 : 1 + len(self.state)],
                )

            self.builder.define(function, body)
        return self.builder.call(cycle[0], *frame)

    def shared_trip(self) -> Callable[..., Sequence[Value]]:
        """A call of one function that takes a trip if the condition holds."""
        step = self.outliner.declare("trip", self.frame, self.frame)
        self.builder.define(
            step,
            lambda *frame: self.builder.branch(frame[0], lambda: self.trip(*frame), lambda: frame),
        )
        return lambda *frame: self.builder.call(step, *frame)

    def tail(self, *frame: Value) -> Any:
        return self.finish(frame, self.trip)

    def mutual(self, *frame: Value) -> Any:
        return self.finish(frame, self.shared_trip(), self.outliner.rng.choice([2, 3]))

    def head(self, *frame: Value) -> Any:
        """The first trips are taken on the way back from the recursive call."""
        return self.descend(frame, lambda deeper, trip, frame: trip(*deeper(frame)))

    def tree(self, *frame: Value) -> Any:
        """The first trips are taken between two recursive calls."""
        return self.descend(frame, lambda deeper, trip, frame: deeper(trip(*deeper(frame))))

    def descend(self, frame: Sequence[Value], level: Callable[..., Sequence[Value]]) -> Any:
        builder, trip = self.builder, self.shared_trip()
        function = self.outliner.declare("descend", (INDEX, *self.frame), self.frame)

        def body(depth: Value, *frame: Value) -> Sequence[Value]:
            def deeper(frame: Sequence[Value]) -> Sequence[Value]:
                return builder.call(function, depth - 1, *frame)

            return builder.branch(depth > 0, lambda: level(deeper, trip, frame), lambda: frame)

        builder.define(function, body)
        return self.finish(builder.call(function, self.outliner.rng.choice([2, 3]), *frame), trip)
