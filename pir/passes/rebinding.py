"""Turns mutation into SSA: what an op inside a region changes becomes a result of that region."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from pir.ir import Block, Operation, Rewriter, Value, types_of


class Rebinder(Rewriter):
    """A rewriter for which an old value may be a variable: `values[old]` is what it holds now."""

    def writes(self, op: Operation) -> Iterable[Value]:
        """The variables that rewriting this one op rebinds."""
        raise NotImplementedError

    def variables(self, op: Operation) -> list[Value]:
        """The variables from outside that are rebound within the op's regions."""
        inside = {region for inner in op.walk() for region in inner.regions}
        written = (value for inner in op.walk() for value in self.writes(inner))
        return list({value: None for value in written if value.block not in inside})

    def loop(self, op: Operation) -> Sequence[Any]:
        variables, n = self.variables(op), len(op.results)

        def trip(*state: Value) -> Sequence[Value]:
            self._bind(variables, state[n:])
            return [*self.region(op.regions[0], state[:n]), *self.map(variables)]

        condition, *state = self.map([*op.operands, *variables])
        types = None if self.narrows else types_of([*op.results, *state[n:]])
        results = self.builder.loop(condition, state, trip, types, **op.attributes)
        self._bind(variables, results[n:])
        return results[:n]

    def branch(self, op: Operation) -> Sequence[Any]:
        variables, n = self.variables(op), len(op.results)
        condition, *before = self.map([*op.operands, *variables])

        def side(region: Block) -> Sequence[Value]:
            self._bind(variables, before)
            return [*self.region(region, ()), *self.map(variables)]

        then, otherwise = (partial(side, region) for region in op.regions)
        results = self.builder.branch(condition, then, otherwise)
        self._bind(variables, results[n:])
        return results[:n]

    def _bind(self, variables: Sequence[Value], values: Sequence[Any]) -> None:
        self.values.update(zip(variables, values, strict=True))
