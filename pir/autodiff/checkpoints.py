"""Reverse mode that computes again what it would have recorded.

A loop with a budget records nothing. Its backward loop gets the state before each trip from the
nearest checkpoint, and then runs that one trip with its derivative. `schedule.py` says which
states are kept. Only the state that a derivative reads is kept: a buffer of outputs is not.
"""

from collections.abc import Sequence
from functools import partial

from pir.autodiff.functions import call, keep, outline, parameters, silence
from pir.autodiff.reverse import Reverse, Terms, replace
from pir.autodiff.schedule import remember, stride
from pir.autodiff.transforms import cotangents_only, vjp
from pir.dialects.cf import lists
from pir.dialects.cf.control import WHILE, repeat
from pir.dialects.cf.rules import CHECKPOINT
from pir.dialects.tensor.shapes import apply
from pir.ir import Builder, Operation, Program, Rewriter, Value, types_of
from pir.ir.types import INDEX, TensorType


def _function(reverse: Reverse, op: Operation, seeds: Sequence[Value | None]) -> Terms:
    function, captured = outline(op.regions[0])
    active = {i: x for i, x in enumerate(captured) if x in reverse.active}
    known = {i: seed for i, seed in enumerate(seeds) if seed is not None}
    # No pass sees through `positive`, so none takes this run for the first and merges the two.
    arguments = [
        apply("positive", x) if x in reverse.active and isinstance(x.type, TensorType) else x
        for x in captured
    ]
    derivative = cotangents_only(silence(function), list(active), list(known))
    totals = call(reverse.builder, derivative, [*arguments, *known.values()])
    return list(zip(active.values(), totals, strict=True))


class _Loop:
    def __init__(self, reverse: Reverse, op: Operation) -> None:
        self.builder: Builder = reverse.builder
        self.op = op
        self.budget: int = op.attributes["checkpoints"]
        body, self.captured = outline(op.regions[0])
        body, n = silence(body), len(op.results)
        self.slots = reverse.active_state(op)
        self.shared = {i: x for i, x in enumerate(self.captured, n) if x in reverse.active}
        wrt = [*self.slots, *self.shared]
        derivative = vjp(body, wrt, [1 + i for i in self.slots], onto=list(self.shared))
        self.derivative = keep(derivative, range(1 + n, 1 + n + len(wrt)))
        self.needed = self._read_by(self.derivative)
        while True:
            self.step = keep(body, [1 + i for i in self.needed])
            if (wider := sorted({*self.needed, *self._read_by(self.step)})) == self.needed:
                break
            self.needed = wider

    def _read_by(self, program: Program) -> list[int]:
        return [i for i, x in enumerate(parameters(program)[: len(self.op.results)]) if x.users]

    def _call(self, program: Program, state: Sequence[Value], *more: Value) -> list[Value]:
        given = dict(zip(self.needed, state, strict=True))
        whole = [
            given[i] if i in given else lists.placeholder(self.builder, type)
            for i, type in enumerate(types_of(self.op.results))
        ]
        return call(self.builder, program, [*whole, *self.captured, *more])

    def forward(self) -> Sequence[Value]:
        """The loop's results, then its number of trips and its checkpoints."""
        types = types_of(self.op.results)

        def trip(*values: Value) -> Sequence[Value]:
            *state, trips, kept, due = values
            store = partial(remember, kept, self.budget, trips, [state[i] for i in self.needed])
            schedule = self.builder.branch(trips == due, store, lambda: [kept, due])
            return [*Rewriter(self.builder).region(self.op.regions[0], state), trips + 1, *schedule]

        none = lists.empty_list(self.builder, [INDEX, INDEX, *(types[i] for i in self.needed)])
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

        def replay() -> Sequence[Value]:
            at, _, *state = lists.get(kept, -1)
            return builder.loop(True, [at, kept, *state], advance)[1:]

        def use_up() -> Sequence[Value]:
            rest, _, _, *state = lists.split_last(kept)
            return rest, *state

        return builder.branch(lists.get(kept, -1)[0] == trip, use_up, replay)


def _loop(reverse: Reverse, op: Operation, seeds: Sequence[Value | None]) -> Terms:
    loop = _Loop(reverse, op)
    sources = [*(op.operands[1 + i] for i in loop.slots), *loop.shared.values()]
    totals = [lists.zeros_like(op.results[i]) if (g := seeds[i]) is None else g for i in loop.slots]
    totals += [lists.zeros_like(x) for x in loop.shared.values()]
    *_, trips, kept = replace(op, loop.forward)
    return list(zip(sources, loop.backward(trips, kept, totals), strict=True))


Reverse.rules.update({CHECKPOINT: _function, WHILE: _loop})
