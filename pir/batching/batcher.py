"""`vmap`: a program for one lane becomes one for many, with the results of a loop over them.

While the lanes move together, each op is batched. Where they diverge, as in a loop whose condition
differs between them, the ops go in a loop over the lanes, which an engine may run on threads.
That loop lasts until all that it hands on has one shape for every lane. So the forward and the
backward loop of a gradient share one, and each lane has a tape of its own.

An assertion is tested for all lanes at once. Only if one fails is the program run again lane by
lane, to raise the error that a loop would meet first.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from typing import Any

from pir.batching.rules import batched, has_lanes, one_lane, spread
from pir.cache import remembered
from pir.dialects.cf import lists
from pir.dialects.cf.assertions import ASSERT
from pir.dialects.cf.callbacks import KEEP
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.shapes import Size, apply, broadcast_to, dims, reshape
from pir.ir import Block, Function, OpBuilder, Operation, Program, Rewriter, Value, types_of
from pir.ir.derived import DerivedFunctions, variant
from pir.ir.program import parameters, results
from pir.ir.traits import Effect, Family
from pir.ir.types import DYNAMIC, INDEX, TensorType, Type
from pir.passes.call_inlining import inline_calls
from pir.passes.pipeline import prepare_for_transform


def batch(
    builder: OpBuilder, program: Program, inputs: Sequence[Value], lanes: Size
) -> list[Value]:
    """Call a program for each lane.

    An input or output that differs between lanes has them as an extra first axis.
    """
    program = _prepared(program)
    batcher = _Batcher(builder, lanes, DerivedFunctions(builder), program)
    batcher.values.update(zip(parameters(program), inputs, strict=True))
    ops = _without_ports(program)
    if any(Effect.OBSERVABLE in op.effects for op in ops):
        batcher.by_lane(ops, results(program))  # each lane has its effects, in order
    else:
        batcher.ops(ops, results(program))
    batcher.derived.define_all()
    return batcher.map(results(program))


@remembered
def _prepared(program: Program) -> Program:
    return prepare_for_transform(inline_calls(program, _hides_assertions))


def _without_ports(program: Program) -> list[Operation]:
    return [op for op in program.block.ops if op.definition.port is None]


def _hides_assertions(call: Operation) -> bool:
    is_recursive = call.attributes["callee"].is_recursive
    return _may_fail(call) and not is_recursive and not _always_fails(call.block)


def _may_fail(op: Operation) -> bool:
    return Effect.MAY_FAIL in op.effects


def _always_fails(block: Block) -> bool:
    return any(op.definition is ASSERT and number_of(op.operands[0]) is False for op in block.ops)


class _LanesDiverge(Exception):
    """An op cannot be batched."""


class _MoreStateVaries(Exception):
    """More of a loop's state turned out to differ between lanes."""


def _has_one_shape(type: Type) -> bool:
    return isinstance(type, TensorType) and type.is_static


def _contains(op: Operation, family: Family) -> bool:
    return any(inner.definition.family is family for inner in op.walk())


def _may_diverge_within(op: Operation) -> bool:
    """Whether to keep the loops around an op batched, although the lanes diverge in it.

    That pays only for matrix products, and would copy on every trip a buffer that it updates.
    """
    outermost = op
    while outermost.block.parent is not None:
        outermost = outermost.block.parent
    is_plain = all(map(_has_one_shape, types_of(op.results))) and not _contains(op, Family.UPDATE)
    return outermost is op or (is_plain and _contains(outermost, Family.CONTRACTION))


class _Batcher(Rewriter):
    def __init__(
        self, builder: OpBuilder, lanes: Size, derived: DerivedFunctions, program: Program
    ) -> None:
        super().__init__(builder)
        self.lanes, self.derived, self.program = lanes, derived, program

    def _is_shared(self, op: Operation) -> bool:
        """Whether the op can run once for all lanes. With no lanes, nothing may fail."""
        may_be_empty = isinstance(self.lanes, Value) or not self.lanes
        return not (self.varies(op.reads()) or (may_be_empty and _may_fail(op)))

    def varies(self, old: Iterable[Value]) -> bool:
        return any(has_lanes(self.values[x].type, x.type) for x in old)

    def block(self, block: Block) -> None:
        self.ops(block.body, block.yielded)

    def ops(self, ops: Sequence[Operation], wanted: Sequence[Value]) -> None:
        last_use = {value: i for i, op in enumerate(ops) for value in op.reads()}
        last_use.update((value, len(ops)) for value in wanted)
        start = 0
        while start < len(ops):
            stop = start + 1
            try:
                self.visit(ops[start])
            except _LanesDiverge:
                if not _may_diverge_within(ops[start]):
                    raise
                span, stop = self._divergent_span(ops, start, last_use)
                made = (result for op in span for result in op.results)
                self.by_lane(span, [x for x in made if last_use.get(x, 0) >= stop])
            start = stop

    def _divergent_span(
        self, ops: Sequence[Operation], start: int, last_use: dict[Value, int]
    ) -> tuple[list[Operation], int]:
        """The ops that each lane runs from `start` on, and where they end.

        An op among them that is the same for all lanes is built at once, for all. From an
        assertion on, they include every later one, so that the lowest lane fails first.
        """
        span: list[Operation] = []
        made: set[Value] = set()
        position, last, has_assertions = start, start, False
        while position <= last and position < len(ops):
            op, position = ops[position], position + 1
            reads = op.reads()
            if not has_assertions and made.isdisjoint(reads) and self._is_shared(op):
                self.visit(op)
                continue
            span.append(op)
            made.update(op.results)
            ragged = (x for x in op.results if not _has_one_shape(x.type))
            last = max([last, *(last_use.get(x, 0) for x in ragged)])
            if not has_assertions and _may_fail(op):
                if op.block.parent is not None:
                    raise _LanesDiverge
                has_assertions = True
                last = max(last, *(i for i, later in enumerate(ops) if _may_fail(later)))
        return span, position

    def by_lane(self, ops: Sequence[Operation], wanted: Sequence[Value]) -> None:
        builder, inside = self.builder, {result for op in ops for result in op.results}
        wanted = [x for x in dict.fromkeys(wanted) if x in inside]

        def trip(lane: Value, *collected: Value) -> Sequence[Value]:
            copy = self._in_lane(lane, ops)
            return list(map(partial(lists.collect, lane), collected, copy.map(wanted)))

        with builder.at(builder.location or ops[0].location):
            rows = [lists.collector(builder, x.tensor, self.lanes) for x in wanted]
            rows = list(repeat(builder, self.lanes, rows, trip))
            self.values.update(zip(wanted, map(lists.collected, rows), strict=True))

    def _in_lane(self, lane: Value, ops: Sequence[Operation]) -> Rewriter:
        """Copy ops as one lane runs them."""
        copy, inside = Rewriter(self.builder), {result for op in ops for result in op.results}
        for old in dict.fromkeys(x for op in ops for x in op.reads() if x not in inside):
            new = self.values[old]
            if empty := new.made_by(lists.LIST):  # each lane grows its own
                copy.visit(empty)
            copy.values[old] = one_lane(copy.values.get(new, new), old.type, lane)
        for op in ops:
            copy.visit(op)
        return copy

    def rewrite(self, op: Operation) -> Sequence[Any]:
        if self._is_shared(op):
            copy = Rewriter(self.builder)
            copy.values = self.values
            return copy.rewrite(op)
        flow = op.definition.flow
        if op.definition is ASSERT:
            return self._assertion(op)
        if op.definition is KEEP:
            return self.copy(op)
        if flow is not None and not flow.is_opaque:
            return super().rewrite(op)
        made = None if op.regions else batched(op, self.map(op.operands), self.lanes)
        if made is None:
            raise _LanesDiverge
        return made

    def _assertion(self, op: Operation) -> Sequence[Value]:
        def fail(lane: Value) -> None:
            shown = (one_lane(self.values[x], x.type, lane) for x in op.operands[1:])
            self.builder.create(ASSERT, [self.builder.constant(False), *shown], op.attributes)

        self._guard(~self.values[op.operands[0]], fail)
        return ()

    def _guard(self, fails: Value, fail: Callable[[Value], object]) -> None:
        """Go on only if no lane fails here. `fail` builds the failure of one that does."""
        fails = broadcast_to(reshape(fails, dims(fails)[:1]), [self.lanes])

        def report() -> Sequence[Value]:
            self._run_by_lane()
            fail(apply("argmax", fails, axis=0))  # alone, that lane rounded otherwise and passed
            return ()

        self.builder.branch(apply("any", fails), report, tuple)

    def _run_by_lane(self) -> None:
        old, ops = parameters(self.program), _without_ports(self.program)
        arguments = [self.builder.value(self.lanes), *self.map(old)]

        def body(lanes: Value, *inputs: Value) -> Sequence[Value]:
            inner = self._within(lanes)
            inner.values.update(zip(old, inputs, strict=True))
            inner.by_lane(ops, ())
            return ()

        declare = partial(Function, "first_failure", types_of(arguments), (), ops[0].location)
        self.builder.call(self.derived.function(self.program, declare, body), *arguments)

    def _within(self, lanes: Value) -> "_Batcher":
        """The batcher of a function's body, whose first argument is the number of lanes."""
        known = self.lanes if isinstance(self.lanes, int) else lanes
        return _Batcher(self.builder, known, self.derived, self.program)

    def call(self, op: Operation, callee: Function) -> Sequence[Value]:
        """Each result of a batched function has lanes, and so must have one shape."""
        size = self.lanes if isinstance(self.lanes, int) else DYNAMIC
        varying = [self.varies([x]) for x in op.operands]
        lifted = [*compress(callee.parameters, varying), *callee.results]
        if _may_fail(op) or not all(map(_has_one_shape, lifted)):
            raise _LanesDiverge

        def with_lanes(type: Type, varies: bool = True) -> Type:
            if varies and isinstance(type, TensorType):
                return TensorType((size, *type.shape), type.dtype)
            return type

        taken = [INDEX, *map(with_lanes, callee.parameters, varying)]
        given = list(map(with_lanes, callee.results))

        def body(lanes: Value, *arguments: Value) -> Sequence[Value]:
            inner = self._within(lanes)
            made = inner.region(callee.body, arguments)
            return [spread(x, type, inner.lanes) for x, type in zip(made, given, strict=True)]

        declare = partial(variant, callee, ".batched", taken, given)
        function = self.derived.function((callee, *varying), declare, body)
        return self.builder.call(function, self.lanes, *self.map(op.operands))

    def _uniform(self, condition: Value) -> Value:
        if self.varies([condition]):
            raise _LanesDiverge
        uniform: Value = self.values[condition]
        return uniform

    def _spread(self, values: Sequence[Value], likes: Sequence[Value]) -> list[Value]:
        return [spread(x, like.type, self.lanes) for x, like in zip(values, likes, strict=True)]

    def loop(self, op: Operation) -> Sequence[Value]:
        (body,) = op.regions
        condition, initial = self._uniform(op.operands[0]), self.map(op.operands[1:])

        def trip(*state: Value) -> Sequence[Value]:
            _, *after = self.region(body, state)
            again = self._uniform(body.yielded[0])
            if any(map(has_lanes, types_of(after), types_of(state))):
                raise _MoreStateVaries(after)
            return again, *self._spread(after, state)

        while True:
            try:
                return self.builder.loop(condition, initial, trip, **op.attributes)
            except _MoreStateVaries as more:
                initial = self._spread(initial, more.args[0])

    def branch(self, op: Operation) -> Sequence[Value]:
        builder, failing = self.builder, list(map(_always_fails, op.regions))
        if any(failing) and self.varies(op.operands) and _has_one_shape(op.operands[0].type):
            (condition,), i = self.map(op.operands), failing.index(True)
            fail = partial(self._in_lane, ops=op.regions[i].body)
            self._guard(~condition if i else condition, fail)
            return self.region(op.regions[1 - i], ())
        condition = self._uniform(op.operands[0])
        sides = [builder.region(partial(self.region, region, ())) for region in op.regions]
        for side, other in (sides, reversed(sides)):
            with builder.inside(side):
                yielded = self._spread(side.yielded, other.yielded)
            side.ops[-1].set_operands(yielded)
        return builder.create(op.definition, [condition], {}, sides).results
