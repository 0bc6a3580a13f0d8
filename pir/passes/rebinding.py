"""Turns mutation into SSA: what an op inside a region changes becomes a result of that region."""

from collections.abc import Iterable, Sequence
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
        before = self.map(variables)
        state = before if op.is_loop else []  # a branch just captures the old values

        def body(region: Block, *arguments: Value) -> Sequence[Value]:
            own = len(region.arguments)
            self._bind(variables, arguments[own:] or before)
            return [*self.region(region, arguments[:own]), *self.map(variables)]

        types = None if self.narrows else types_of([*op.regions[0].arguments, *state])
        results = self.rebuild(op, [*self.map(op.operands), *state], body, types)
        self._bind(variables, results[n:])
        return results[:n]

    branch = loop

    def _bind(self, variables: Sequence[Value], values: Sequence[Any]) -> None:
        self.values.update(zip(variables, values, strict=True))
