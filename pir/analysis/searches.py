"""Finds searches: code that reaches its answer by comparing, so that the answer has no derivative.

Masks, step counts and step-size control compare too, and lose nothing by it. A search differs in
that it returns one of the very candidates that it tests, and the input enters the test but not the
candidate. If it is a loop, each test also decides what the next one compares, and no state evolves
by arithmetic on the input, as that of Newton's method or of an integrator does.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pir.analysis.counters import ORDERS
from pir.analysis.influence import Influence, is_boolean, reach
from pir.dialects.cf.lists import has_cotangent
from pir.dialects.tensor.indexing import INDEX
from pir.forks import computed_once
from pir.ir import Operation, Program, Value
from pir.ir.core import with_callees
from pir.ir.regions import conditions, entering, leaving
from pir.ir.traits import Family


def _tensor_ops(names: str) -> frozenset[str]:
    return frozenset(f"tensor.{name}" for name in names.split())


_TESTS = _tensor_ops("equal not_equal signbit").union(ORDERS)
_BEST = _tensor_ops("argmin argmax")
_COMPARISONS = _TESTS | _BEST | _tensor_ops("argsort searchsorted")
_ROUNDINGS = _tensor_ops("sign floor ceil trunc round floor_divide")
_SIGNS = _tensor_ops("sign copysign")
_COPIES = _tensor_ops("where astype positive")
_SUMS = _tensor_ops("add subtract negative")
_PRODUCTS = _tensor_ops("multiply divide")


class Search(NamedTuple):
    comparison: Operation
    answer: Value
    inputs: set[Value]
    """The inputs that move the answer, by way of the comparison."""
    narrows: bool = False
    """Whether it closes in on a real number, as bisection does, and does not pick from a table."""
    ranks: bool = False
    """Whether it compares candidates with each other, and so finds an optimum."""


def is_comparison(op: Operation) -> bool:
    return op.name in _COMPARISONS and has_cotangent(op.operands[0].type)


def is_rounding(op: Operation) -> bool:
    """Whether it maps a float to a whole number, and so compares it with the boundaries."""
    if op.name == "tensor.astype":
        return has_cotangent(op.operands[0].type) and not has_cotangent(op.result.type)
    return op.name in _ROUNDINGS and has_cotangent(op.operands[0].type)


def find_searches(program: Program, graph: Influence, inputs: set[Value]) -> Iterator[Search]:
    varied = reach(inputs, graph.smoothly_made_into)
    for op in program.walk():
        if op.is_loop:
            yield from _Loop(op, graph, inputs, varied).searches()
        elif op.name in _BEST and is_comparison(op):
            yield from _lookups(op, graph, inputs)


def _lookups(best: Operation, graph: Influence, inputs: set[Value]) -> Iterator[Search]:
    """`grid[argmin(f(grid, a))]`."""
    tested = reach(best.operands, graph.made_of)
    for x in reach(best.results, lambda x: () if has_cotangent(x.type) else graph.made_into(x)):
        if (read := x.made_by(INDEX)) and has_cotangent(x.type) and read.operands[0] in tested:
            yield Search(best, x, inputs & tested)


def _only_moves(x: Value) -> bool:
    op = x.op
    if op is None or op.definition.flow or op.name in _COPIES:
        return True
    return op.definition.family in (Family.INDEX_MAP, Family.UPDATE) or op.name == "tensor.concat"


class _Loop:
    def __init__(
        self, op: Operation, graph: Influence, inputs: set[Value], varied: set[Value]
    ) -> None:
        self.op, self.graph, self.inputs, self.varied = op, graph, inputs, varied
        (body,) = op.regions
        self.initial = dict(zip(body.arguments, entering(op), strict=True))
        self.next = dict(zip(body.arguments, leaving(body), strict=True))
        self.blocks = {region for inner in op.walk() for region in inner.regions}
        for function in with_callees(body.callees()):
            self.blocks.update(inner.block for inner in function.body.walk())

    def searches(self) -> Iterator[Search]:
        if any(map(self._evolves, self.next)):
            return
        parts = {x: self._parts([after]) for x, after in self.next.items() if not is_boolean(x)}
        choices = {
            x: self._tests(self._choosers(made_of)) | self._signs(made_of)
            for x, made_of in parts.items()
        }
        exits = self._tests(conditions(self.op))
        for test in sorted(set().union(*choices.values()), key=lambda op: op.location):
            tested, chosen = self._parts(test.operands), [x for x in parts if test in choices[x]]
            if tested.isdisjoint(chosen):
                continue
            for state in chosen:
                candidates = parts[state] & tested & self._changing
                narrows = any(map(self._combines, candidates))
                # A test that ends the loop only counts trips, unless it narrows as well.
                if candidates and (narrows or test not in exits):
                    yield self._search(test, state, parts[state], narrows)

    def _search(self, test: Operation, state: Value, parts: set[Value], narrows: bool) -> Search:
        sides = [self._inputs_of(x, parts) for x in test.operands]
        smooth = reach(self._outside(parts), self.graph.smoothly_made_of)
        ranks = test.name in ORDERS and all(sides) and self._changing.issuperset(test.operands)
        inputs = set().union(*sides) - smooth
        return Search(test, self.op.results[state.index], inputs, narrows, ranks)

    def _inputs_of(self, x: Value, candidate: set[Value]) -> set[Value]:
        """The inputs that `x` depends on, other than through the first bracket."""
        parts = self._parts([x])
        others = (first for state, first in self.initial.items() if state in parts - candidate)
        return self.inputs & reach([*self._outside(parts), *others], self.graph.made_of)

    def _parts(self, values: Iterable[Value]) -> set[Value]:
        """What these are made of on this and earlier trips, up to the values from outside."""

        def step(x: Value) -> Sequence[Value]:
            if x in self.next:
                return [self.next[x]]
            if x.op and x.op.name in _SIGNS:  # its last operand only chooses
                return x.op.operands[:-1]
            return self.graph.made_of(x) if x.block in self.blocks else ()

        return reach(values, step)

    def _outside(self, parts: Iterable[Value]) -> list[Value]:
        return [x for x in parts if x.block not in self.blocks]

    def _after(self, states: Iterable[Value]) -> set[Value]:
        return reach(
            states, lambda x: (y for y in self.graph.made_into(x) if y.block in self.blocks)
        )

    @computed_once
    def _changing(self) -> set[Value]:
        return self._after(x for x, after in self.next.items() if after is not x)

    def _choosers(self, values: Iterable[Value]) -> Iterator[Value]:
        inside = (x for x in values if x.block in self.blocks and not (x.op and x.op.is_loop))
        return (condition for x in inside for condition in self.graph.chosen_by(x))

    def _tests(self, booleans: Iterable[Value]) -> set[Operation]:
        """The comparisons in this loop from which these booleans are put together."""
        found = reach(booleans, lambda x: filter(is_boolean, self.graph.depends_on(x)))
        return {x.op for x in found if x.op and x.block in self.blocks and is_comparison(x.op)}

    def _signs(self, parts: Iterable[Value]) -> set[Operation]:
        """A step that is multiplied by a sign is chosen by a comparison with zero."""
        return {x.op for x in parts if x.op and x.block in self.blocks and x.op.name in _SIGNS}

    def _combines(self, x: Value) -> bool:
        """Whether it is a float that is computed from two that change, as a midpoint is."""
        if x.op is None or _only_moves(x) or not has_cotangent(x.type):
            return False
        return len(self._changing.intersection(x.op.operands)) > 1

    def _is_affine(self, x: Value) -> bool:
        if x.op is None or _only_moves(x) or x not in self._changing or x not in self.varied:
            return True
        return x.op.name in _SUMS or (x.op.name in _PRODUCTS and not self._combines(x))

    def _evolves(self, state: Value) -> bool:
        """Whether each trip computes on a state with a derivative, and does more than blend it."""
        if state not in self.varied:
            return False
        parts = self._parts([self.next[state]])
        if all(map(_only_moves, parts & self._after([state]))):
            return False
        is_blend = all(map(self._is_affine, parts))
        return not (is_blend and self.varied.isdisjoint(self._outside(parts)))
