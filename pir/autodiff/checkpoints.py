"""Reverse mode that computes again what it would have recorded.

A loop with a budget records nothing. Its backward loop gets the state before each trip from the
nearest checkpoint, and then runs that one trip with its derivative. `schedule.py` says which
states are kept. Only the state that a derivative reads is kept: a buffer of outputs is not.
"""

from collections.abc import Sequence
from functools import partial

from pir.analysis.activity import positions_in
from pir.autodiff.cotangents import Cotangents
from pir.autodiff.programs import call, keep_outputs, outline
from pir.autodiff.reverse import Seeds, replace
from pir.autodiff.schedule import store_checkpoint, stride
from pir.autodiff.transforms import Autodiff
from pir.dialects.cf import lists
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.shapes import apply
from pir.ir import Operation, Program, Rewriter, Value, types_of
from pir.ir.core import pick
from pir.ir.program import parameters
from pir.ir.types import INDEX, TensorType
from pir.passes.effects import remove_effects


def region_reverse(autodiff: Autodiff, op: Operation, seeds: Seeds, cotangents: Cotangents) -> None:
    def copied(x: Value) -> Value:
        """Where both runs share a block, a copy keeps CSE from merging them."""
        is_exposed = op.block.parent is None and isinstance(x.type, TensorType)
        return apply("positive", x) if is_exposed and x in cotangents.active else x

    autodiff.replay(op.regions[0], (), seeds, cotangents, copied)


class _CheckpointedLoop:
    """A loop's body as two programs: the `derivative` of a trip, and a `step` of its replay."""

    def __init__(self, autodiff: Autodiff, op: Operation, active: set[Value]) -> None:
        self.builder = op.block.builder
        self.op = op
        self.budget: int = op.attributes["checkpoints"]
        body, self.captured = outline(op.regions[0])
        body, n = remove_effects(body), len(op.results)
        self.slots = positions_in(op.regions[0].arguments, active)
        self.shared = {i: x for i, x in enumerate(self.captured, n) if x in active}
        wrt, of = [*self.slots, *self.shared], [1 + i for i in self.slots]
        self.derivative = autodiff.cotangents_only(body, wrt, of, list(self.shared))
        self.needed = self._read_by(self.derivative)
        while True:
            self.step = keep_outputs(body, [1 + i for i in self.needed])
            if (wider := sorted({*self.needed, *self._read_by(self.step)})) == self.needed:
                break
            self.needed = wider

    def _read_by(self, program: Program) -> list[int]:
        return [i for i, x in enumerate(parameters(program)[: len(self.op.results)]) if x.users]

    def _call(self, program: Program, state: Sequence[Value], *more: Value) -> list[Value]:
        given = dict(zip(self.needed, state, strict=True))
        whole = [
            given[i] if i in given else self.builder.placeholder(type)
            for i, type in enumerate(types_of(self.op.results))
        ]
        return call(self.builder, program, [*whole, *self.captured, *more])

    def forward(self) -> Sequence[Value]:
        """The loop's results, then its number of trips and its checkpoints."""
        types = types_of(self.op.results)

        def trip(*values: Value) -> Sequence[Value]:
            *state, trips, kept, due = values
            store = partial(store_checkpoint, kept, self.budget, trips, pick(state, self.needed))
            schedule = self.builder.branch(trips == due, store, lambda: [kept, due])
            return [*Rewriter(self.builder).region(self.op.regions[0], state), trips + 1, *schedule]

        none = lists.empty_list(self.builder, [INDEX, INDEX, *pick(types, self.needed)])
        condition, *initial = self.op.operands
        guess = [*types, INDEX, none.type, INDEX]
        return self.builder.loop(condition, [*initial, 0, none, 0], trip, guess)[:-1]

    def backward(self, trips: Value, kept: Value, totals: Sequence[Value]) -> Sequence[Value]:
        def trip(left: Value, kept: Value, *totals: Value) -> Sequence[Value]:
            kept, *state = self._restore(kept, left - 1)
            return left > 1, left - 1, kept, *self._call(self.derivative, state, *totals)

        return self.builder.loop(trips > 0, [trips, kept, *totals], trip)[2:]

    def _restore(self, kept: Value, trip: Value) -> Sequence[Value]:
        """The checkpoints of earlier trips, and the state before this one."""
        builder = self.builder

        def advance(at: Value, kept: Value, *state: Value) -> Sequence[Value]:
            steps = stride(trip + 1 - at, self.budget + 1 - lists.length(kept))
            after = repeat(builder, steps, state, lambda _, *xs: self._call(self.step, xs))
            at = at + steps
            store = partial(lists.append, kept, at, builder.constant(0), *after)
            (kept,) = builder.branch(at < trip, lambda: [store()], lambda: [kept])
            return at < trip, at, kept, *after

        def recompute() -> Sequence[Value]:
            at, _, *state = lists.get(kept, -1)
            return builder.loop(True, [at, kept, *state], advance)[1:]

        def pop_state() -> Sequence[Value]:
            rest, _, _, *state = lists.split_last(kept)
            return rest, *state

        return builder.branch(lists.get(kept, -1)[0] == trip, pop_state, recompute)


def loop_reverse(autodiff: Autodiff, op: Operation, seeds: Seeds, cotangents: Cotangents) -> None:
    loop = _CheckpointedLoop(autodiff, op, cotangents.active)
    sources = [*(op.operands[1 + i] for i in loop.slots), *loop.shared.values()]
    totals = [seeds[i] if i in seeds else lists.zeros_like(op.results[i]) for i in loop.slots]
    totals += map(cotangents.take, loop.shared.values())
    *_, trips, kept = replace(op, loop.forward)
    for source, total in zip(sources, loop.backward(trips, kept, totals), strict=True):
        cotangents.add(source, total)
