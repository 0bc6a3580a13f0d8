"""Reverse mode: walks a forward block from its end, and builds the backward block.

A forward loop pushes one record a trip, and its backward loop pops one a trip. A counted loop's
trips and counters are computed again. Of the others, the outermost backward loop runs while its
stack has elements. An inner loop's stack is shared by all the trips around it, so its trip count
goes in the record of the enclosing trip, as a branch's condition does. The cotangent of a value
that a region captures is handed through it as an accumulator.

A function is treated as an inner loop's body is: each call pushes a record, and each call of its
backward function pops one. `programs.finish` then turns those stacks into lists that calls hand on.

The forward block is the transform's own copy, and gains its pushes and counters in place.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import takewhile
from typing import TypeAlias

import numpy as np

from pir.analysis.activity import active_values, positions_in
from pir.analysis.counters import initial_of, step_of
from pir.analysis.ranges import Ranges
from pir.autodiff.cotangents import Cotangents
from pir.autodiff.lanes import Pullback, lanewise, reverse_lanes
from pir.autodiff.records import connect, substitute
from pir.autodiff.rewinding import Rewinder
from pir.dialects.cf.callbacks import CALLBACK
from pir.dialects.cf.control import IF, WHILE, add_state
from pir.dialects.cf.lists import cotangent_type
from pir.dialects.cf.stacks import CREATE_STACK, HAS_ELEMENTS
from pir.errors import Error, UnsupportedError
from pir.ir import Block, Function, Operation, Rewriter, Value, types_of
from pir.ir.core import OpDef, just_before, pick
from pir.ir.derived import DerivedFunctions, variant
from pir.ir.stacks import Stack
from pir.ir.types import INDEX, TensorType
from pir.location import Location

Seeds: TypeAlias = dict[int, Value]
"""The cotangents of an op's results that are not zero, by position."""

ReverseRule: TypeAlias = Callable[[Operation, Seeds, Cotangents], None]
"""Adds to the cotangents of an op's operands, and of what it captures."""


class Reverse:
    def __init__(
        self,
        home: Block,
        active: set[Value],
        rules: Mapping[OpDef, ReverseRule],
        is_backward: bool = True,
        pullback: Pullback | None = None,
    ) -> None:
        self.home = home
        """The outermost forward block, at whose start the stacks are made."""
        self.builder, self.active, self.rules = home.builder, active, rules
        self.is_backward = is_backward
        """False where the sweep only transposes a rule, for forward mode."""
        self._pullback = pullback
        self._derivatives = DerivedFunctions(self.builder)
        self._is_in_function = False
        self._ranges = Ranges()
        self._rewinder = Rewinder(self._ranges)
        self._restored: set[Value] = set()
        """The rewound arrays that the loops around this point only read."""

    def run(self, ops: Sequence[Operation], cotangents: Cotangents) -> None:
        """Turn the cotangents of what these ops make into those of what they use."""
        self._sweep(ops, cotangents)
        self._is_in_function = True
        self._derivatives.define_all()

    def _sweep(self, ops: Sequence[Operation], cotangents: Cotangents) -> None:
        for op in reversed(ops):
            is_rewound = bool(self._rewinder.changed_by(op))
            if is_rewound and not op.regions:
                with self.builder.at(self._marked(op.location)):
                    self._rewinder.undo(op)
            is_active = any(result in cotangents for result in op.results)
            if op.definition.port or not (is_active or (is_rewound and op.regions)):
                continue
            with self.builder.at(self._marked(op.location)):
                if op.definition is WHILE and not op.attributes:
                    self._lanes_or_loop(op, cotangents)
                elif op.definition is IF:
                    self._branch(op, cotangents)
                elif op.callee:
                    self._call(op, op.callee, cotangents)
                elif op.definition in self.rules:
                    self._own_rule(op, cotangents)
                else:
                    self._op(op, cotangents)

    def _marked(self, location: Location) -> Location:
        return location._replace(is_backward=True) if self.is_backward else location

    def _own_rule(self, op: Operation, cotangents: Cotangents) -> None:
        seeds = {i: cotangents.take(x) for i, x in enumerate(op.results) if x in cotangents}
        made = self.builder.block
        last = self.builder.constant(0).op  # marks where the rule's ops begin
        try:
            self.rules[op.definition](op, seeds, cotangents)
        except Error as error:
            raise error.at(op.location, op.name) from None
        for new in takewhile(lambda new: new is not last, reversed(made.ops)):
            for inner in new.walk():  # what a rule inlines comes with locations of its own
                inner.location = self._marked(inner.location)

    def _op(self, op: Operation, cotangents: Cotangents) -> None:
        if op.definition.vjp is None:
            raise no_rule(op, "reverse")
        seen = self._rewinder.with_factors_read_again(op) if self._rewinder.now else op
        terms = op.definition.vjp(seen, *map(cotangents.take_if_any, op.results))
        for operand, term in zip(op.operands, terms, strict=False):
            cotangents.add(operand, term)

    def _branch(self, op: Operation, outer: Cotangents) -> None:
        captured = [value for value in op.captures() if value in self.active]
        seeds = [outer.take_if_any(result) for result in op.results]
        totals = [outer.take_if_dense(value) for value in captured]
        now, rewound = self._rewinder.now, self._rewinder.changed_by(op)
        after = {x: now[x] for x in rewound}

        def side(region: Block) -> Sequence[Value]:
            now.update(after)
            made = self._region(region, [*captured, *region.yielded], [*totals, *seeds], captured)
            return [*made, *(now[x] for x in rewound)]

        regions = [self.builder.region(partial(side, region)) for region in op.regions]
        for forward, backward in zip(op.regions, regions, strict=True):
            connect(forward, backward, self._new_stack, self._ranges, self._restored)
        results = self.builder.create(IF, op.operands, {}, regions).results
        now.update(zip(rewound, results[len(captured) :], strict=True))
        for value, total in zip(captured, results, strict=False):
            outer.add(value, total)

    def _lanes_or_loop(self, op: Operation, outer: Cotangents) -> None:
        is_outermost = not (self._is_in_function or op.block.parent)
        if self._pullback and is_outermost and (lanes := lanewise(op, self.active, self._ranges)):
            reverse_lanes(lanes, outer, self._pullback)
        else:
            self._loop(op, outer)

    def _loop(self, op: Operation, outer: Cotangents) -> None:
        builder, (body,), rewinder = self.builder, op.regions, self._rewinder
        captured = [value for value in op.captures() if value in self.active]
        slots = positions_in(body.arguments, self.active)
        seeded = [*captured, *(body.yielded[1 + i] for i in slots)]
        wanted = [*captured, *(body.arguments[i] for i in slots)]
        initial = [outer.take(value) for value in (*captured, *(op.results[i] for i in slots))]
        types = [cotangent_type(value.type) for value in wanted]
        stack, trips = cache(self._new_stack), self._trips(op)
        rewinder.begin(op)
        rewound, restored = rewinder.changed_by(op), rewinder.restored(op.captures())
        others = [*(rewinder.now[x] for x in rewound), *([] if trips is None else [trips])]

        def trip(*state: Value) -> Sequence[Value]:
            rewinder.now.update(zip(rewound, state[len(seeded) :], strict=False))
            totals = self._region(body, seeded, state[: len(seeded)], wanted)
            totals += [rewinder.now[x] for x in rewound]
            if trips is None:
                return self._has_elements(stack()), *totals
            left = state[-1] - 1
            return left > 0, *totals, left

        around, self._restored = self._restored, {*self._restored, *restored}
        condition = self._has_elements(stack()) if trips is None else trips > 0
        backward = builder.region(trip, [*types, *types_of(others)])
        loop = builder.create(WHILE, [condition, *initial, *others], {}, [backward])
        counters = _counters(op, loop, None if trips is None else backward.arguments[-1])
        connect(body, backward, stack, self._ranges, self._restored, counters, trips is None)
        substitute(backward, restored)
        self._restored = around
        rewinder.now.update(zip(rewound, loop.results[len(seeded) :], strict=False))
        sources = [*captured, *(op.operands[1 + i] for i in slots)]
        for value, total in zip(sources, loop.results, strict=False):
            outer.add(value, total)

    def _trips(self, loop: Operation) -> Value | None:
        """How many trips the loop took, or at most 0 for none. None if its stack can tell."""
        if count := self._ranges.computable_count(loop):
            return count.high - count.low + count.offset
        if not (self._is_in_function or any(loop.block.enclosing_loops())):
            return None
        with self.builder.splice(loop.block, 0):
            zero = self.builder.constant(0)
        return add_state(loop, zero, lambda trips: trips + 1)

    def _call(self, op: Operation, callee: Function, outer: Cotangents) -> None:
        """The backward function takes the results' cotangents, then the operands' accumulators.

        An array that has no accumulator yet gets none: adding zeros would cost its whole size.
        """
        wrt, of = positions_in(op.operands, self.active), positions_in(op.results, outer)
        given = [outer.take(result) for result in pick(op.results, of)]
        sums = {i: _accumulator(op.operands[i], outer) for i in wrt}
        onto = tuple(i for i in wrt if sums[i] is not None)

        def declare() -> tuple[Function, Function]:
            taken = map(cotangent_type, [*pick(callee.results, of), *pick(callee.parameters, onto)])
            totals = map(cotangent_type, pick(callee.parameters, wrt))
            forward = variant(callee, ".forward", callee.parameters, callee.results)
            location = self._marked(callee.location)
            return forward, Function(f"{callee.name}.backward", taken, totals, location)

        def define(pair: tuple[Function, Function]) -> None:
            builder, (forward, backward) = self.builder, pair
            with builder.at(forward.location):
                copy = partial(Rewriter(builder).body, callee.body)
                body = builder.region(copy, callee.parameters)
            inputs, outputs = pick(body.arguments, wrt), pick(body.yielded, of)
            self.active.update(inputs, active_values(body.body, inputs, outputs))
            seeded = [*outputs, *pick(body.arguments, onto)]
            with builder.at(backward.location):
                sweep = builder.region(
                    lambda *seeds: self._region(body, seeded, seeds, inputs), backward.parameters
                )
                connect(body, sweep, self._new_stack, self._ranges)
            forward.define(body)
            backward.define(sweep)

        forward, backward = self._derivatives.get((callee, wrt, of, onto), declare, define)
        op.attributes = {"callee": forward}
        totals = self.builder.call(backward, *given, *(sums[i] for i in onto))
        for operand, total in zip(pick(op.operands, wrt), totals, strict=True):
            outer.add(operand, total)

    def _region(
        self,
        region: Block,
        seeded: Sequence[Value],
        seeds: Sequence[Value | None],
        wanted: Sequence[Value],
    ) -> list[Value]:
        cotangents = Cotangents(self.active)
        for value, seed in zip(seeded, seeds, strict=True):
            cotangents.add(value, seed)
        self._sweep(region.body, cotangents)
        return [cotangents.take(value) for value in wanted]

    def _new_stack(self) -> Stack:
        with self.builder.splice(self.home, 0):  # where every region can see it
            return Stack(self.builder.create(CREATE_STACK, [], {}))

    def _has_elements(self, stack: Stack) -> Value:
        return self.builder.create(HAS_ELEMENTS, stack.origin.results[:1], {}).result


def no_rule(op: Operation, mode: str) -> Error:
    """The error for an op that a derivative would have to pass through, and cannot."""
    if op.definition is not CALLBACK:
        return UnsupportedError(f"{mode} mode: {op.name} has no derivative rule", op.location)
    return UnsupportedError(
        f"a derivative would have to pass through {op.attributes['function'].label!r}, which runs "
        "as a callback into Python; give it a rule with pir.custom_jvp or pir.custom_vjp, or put "
        "pir.stop_gradient around its result",
        op.location,
    )


def _accumulator(x: Value, cotangents: Cotangents) -> Value | None:
    """A scalar always has one, so that fewer versions of a function are needed."""
    is_scalar = isinstance(x.type, TensorType) and not x.ndim
    return cotangents.take(x) if is_scalar else cotangents.take_if_dense(x)


def replace(op: Operation, build: Callable[[], Sequence[Value]]) -> Sequence[Value]:
    """Put other ops in place of a forward op. They make its results first, and perhaps more."""
    block = op.block
    with just_before(op):
        made = build()
    for old, new in zip(op.results, made, strict=False):
        for user in list(old.users):
            user.set_operands([new if x is old else x for x in user.operands])
    block.ops.remove(op)
    for inner in op.walk():
        inner.set_operands(())
    return made


def _counters(
    forward: Operation, backward: Operation, left: Value | None
) -> dict[Value, Callable[[], Value]]:
    """For each integer that moves by a fixed step, a way for the backward loop to compute it.

    `left` is how many trips that has left, if it counts them.
    """

    def find(state: Value, step: int) -> Value:
        if left is not None and state.type == INDEX:
            return initial_of(state) + (left - 1) * step
        stride = state.builder.constant(np.array(step).astype(state.dtype))
        add_state(backward, forward.results[state.index], lambda after: after - stride)
        return backward.regions[0].arguments[-1] - stride

    steps = ((x, step_of(x)) for x in forward.regions[0].arguments)
    return {x: partial(find, x, step) for x, step in steps if step and abs(step) < 1 << 63}
