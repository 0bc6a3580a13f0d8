"""`vmap`: a program for one lane becomes one for many, with the results of a loop over them.

While the lanes move together, each op is batched. Where they part, as in a loop whose condition
differs between them, the ops go in a loop over the lanes, which an engine may run on threads.
That loop lasts until all that it hands on has one shape for every lane. So the forward and the
backward loop of a gradient share one, and each lane has a tape of its own.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from pir.batching.rules import batched, has_lanes, one_lane, spread
from pir.dialects.cf import lists
from pir.dialects.cf.control import IF, WHILE, repeat
from pir.dialects.cf.rules import CHECKPOINT
from pir.dialects.tensor.shapes import Size
from pir.ir import Block, OpBuilder, Operation, Program, Rewriter, Value, types_of
from pir.ir.program import parameters, results
from pir.ir.traits import Effect, Family
from pir.ir.types import TensorType
from pir.passes.pipeline import prepare_for_transform


def batch(
    builder: OpBuilder, program: Program, inputs: Sequence[Value], lanes: Size
) -> list[Value]:
    """Call a program for each lane.

    An input or output that differs between lanes has them as an extra first axis.
    """
    program = prepare_for_transform(program)
    batcher = _Batcher(builder, lanes)
    batcher.values.update(zip(parameters(program), inputs, strict=True))
    ops = [op for op in program.block.ops if op.definition.port is None]
    if any(inner.definition.effect is Effect.OBSERVABLE for op in ops for inner in op.walk()):
        batcher.by_lane(ops, results(program))  # each lane has its effects, in order
    else:
        batcher.ops(ops, results(program))
    return batcher.map(results(program))


class _LanesPart(Exception):
    """An op cannot be batched."""


class _Wider(Exception):
    """More of a loop's state turned out to differ between lanes."""


def _reads(op: Operation) -> list[Value]:
    return [*op.operands, *op.captures()]


def _has_one_shape(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.type.is_static


def _holds(op: Operation, family: Family) -> bool:
    return any(inner.definition.family is family for inner in op.walk())


def _may_part_within(op: Operation) -> bool:
    """Whether to keep the loops around an op batched, although the lanes part in it.

    That pays only for matrix products, and would copy on every trip a buffer that it updates.
    """
    outermost = op
    while outermost.block.parent is not None:
        outermost = outermost.block.parent
    is_plain = all(map(_has_one_shape, op.results)) and not _holds(op, Family.UPDATE)
    return outermost is op or (is_plain and _holds(outermost, Family.CONTRACTION))


class _Batcher(Rewriter):
    def __init__(self, builder: OpBuilder, lanes: Size) -> None:
        super().__init__(builder)
        self.lanes = lanes

    def varies(self, old: Iterable[Value]) -> bool:
        return any(has_lanes(self.values[x].type, x.type) for x in old)

    def block(self, block: Block) -> None:
        self.ops(block.body, block.yielded)

    def ops(self, ops: Sequence[Operation], wanted: Sequence[Value]) -> None:
        last_use = {value: i for i, op in enumerate(ops) for value in _reads(op)}
        last_use.update((value, len(ops)) for value in wanted)
        start = 0
        while start < len(ops):
            stop = start + 1
            try:
                self.visit(ops[start])
            except _LanesPart:
                if not _may_part_within(ops[start]):
                    raise
                apart, stop = self._apart(ops, start, last_use)
                made = (result for op in apart for result in op.results)
                self.by_lane(apart, [x for x in made if last_use.get(x, 0) >= stop])
            start = stop

    def _apart(
        self, ops: Sequence[Operation], start: int, last_use: dict[Value, int]
    ) -> tuple[list[Operation], int]:
        """The ops that each lane runs from `start` on, and where they end.

        An op among them that is the same for all lanes is built at once, for all.
        """
        apart: list[Operation] = []
        made: set[Value] = set()
        position = last = start
        while position <= last and position < len(ops):
            op, position = ops[position], position + 1
            reads = _reads(op)
            if made.isdisjoint(reads) and not self.varies(reads):
                self.visit(op)
                continue
            apart.append(op)
            made.update(op.results)
            ragged = (x for x in op.results if not _has_one_shape(x))
            last = max([last, *(last_use.get(x, 0) for x in ragged)])
        return apart, position

    def by_lane(self, ops: Sequence[Operation], wanted: Sequence[Value]) -> None:
        builder, inside = self.builder, {result for op in ops for result in op.results}
        wanted = [x for x in dict.fromkeys(wanted) if x in inside]
        given = {x: self.values[x] for op in ops for x in _reads(op) if x not in inside}

        def trip(lane: Value, *collected: Value) -> Sequence[Value]:
            copy = Rewriter(builder)
            for old, new in given.items():
                if empty := new.made_by(lists.LIST):  # each lane grows its own
                    copy.visit(empty)
                copy.values[old] = one_lane(copy.values.get(new, new), old.type, lane)
            for op in ops:
                copy.visit(op)
            return list(map(partial(lists.collect, lane), collected, copy.map(wanted)))

        with builder.at(builder.location or ops[0].location):
            rows = [lists.collector(builder, x.tensor, self.lanes) for x in wanted]
            rows = list(repeat(builder, self.lanes, rows, trip))
            self.values.update(zip(wanted, map(lists.collected, rows), strict=True))

    def rewrite(self, op: Operation) -> Sequence[Any]:
        if not self.varies(_reads(op)):
            copy = Rewriter(self.builder)
            copy.values = self.values
            return copy.rewrite(op)
        if op.definition in (WHILE, IF, CHECKPOINT):
            return super().rewrite(op)
        made = batched(op, self.map(op.operands), self.lanes)
        if made is None:
            raise _LanesPart
        return made

    def _agreed(self, condition: Value) -> Value:
        if self.varies([condition]):
            raise _LanesPart
        agreed: Value = self.values[condition]
        return agreed

    def _spread(self, values: Sequence[Value], likes: Sequence[Value]) -> list[Value]:
        return [spread(x, like.type, self.lanes) for x, like in zip(values, likes, strict=True)]

    def loop(self, op: Operation) -> Sequence[Value]:
        (body,) = op.regions
        condition, initial = self._agreed(op.operands[0]), self.map(op.operands[1:])

        def trip(*state: Value) -> Sequence[Value]:
            _, *after = self.region(body, state)
            again = self._agreed(body.yielded[0])
            if any(map(has_lanes, types_of(after), types_of(state))):
                raise _Wider(after)
            return again, *self._spread(after, state)

        while True:
            try:
                return self.builder.loop(condition, initial, trip, **op.attributes)
            except _Wider as wider:
                initial = self._spread(initial, wider.args[0])

    def branch(self, op: Operation) -> Sequence[Value]:
        builder, condition = self.builder, self._agreed(op.operands[0])
        sides = [builder.region(partial(self.region, region, ())) for region in op.regions]
        for side, other in (sides, reversed(sides)):
            with builder.inside(side):
                yielded = self._spread(side.yielded, other.yielded)
            side.ops[-1].set_operands(yielded)
        return builder.create(IF, [condition], {}, sides).results
