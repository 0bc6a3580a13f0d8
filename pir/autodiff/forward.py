"""Forward mode: copies a program, and computes a tangent beside each active value.

There is no table of forward rules. An op's `vjp` is linear in the cotangent, so reverse mode
applied to that rule transposes it, and that is the op's forward rule. Linear ops and products
need not go that way round. A stack has become a list by now, and its tangent is a second list.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, ClassVar, TypeAlias

from pir.analysis.activity import active_state, active_values
from pir.autodiff.cotangents import Cotangents
from pir.autodiff.reverse import Reverse
from pir.dialects.cf import lists
from pir.dialects.cf.control import IF, WHILE
from pir.dialects.cf.lists import conform, cotangent_type, has_cotangent, zeros_like
from pir.dialects.cf.rules import CHECKPOINT, floats
from pir.errors import UnsupportedError
from pir.ir import Block, OpBuilder, Operation, Rewriter, Value, types_of
from pir.ir.core import OpDef, Sparse
from pir.ir.traits import Family

Tangents: TypeAlias = Sequence[Value | None]
"""None is zero."""

Rule: TypeAlias = Callable[[Operation, "Forward"], tuple[Sequence[Value], Tangents]]
"""Builds the results of an op with regions, and the tangents of those that are floats."""

_FIRST_FIELD = {lists.APPEND: 1, lists.SET: 2}


class Forward(Rewriter):
    rules: ClassVar[dict[OpDef, Rule]] = {}
    """For the ops that hold a rule of their own. Those rules use this class, and so add to it."""

    def __init__(self, builder: OpBuilder, active: set[Value]) -> None:
        super().__init__(builder)
        self.active = active
        self.tangents: dict[Value, Value | None] = {}

    def dense(self, values: Sequence[Value]) -> list[Value]:
        """The tangents of these old values, even where they are zero."""
        pairs = zip(map(self.tangents.get, values), self.map(values), strict=True)
        return [zeros_like(primal) if tangent is None else tangent for tangent, primal in pairs]

    def rewrite(self, op: Operation) -> Sequence[Any]:
        if self.active.isdisjoint(op.results):
            return super().rewrite(op)
        if op.definition is WHILE:
            return self._loop(op)
        if op.definition in (IF, CHECKPOINT):
            return self._branch(op)
        rule = self.rules.get(op.definition)
        results, tangents = rule(op, self) if rule else self.by_definition(op)
        self.tangents.update(zip(floats(op.results), tangents, strict=True))
        return results

    def _split(self, op: Operation, slots: Sequence[int], made: Sequence[Value]) -> Sequence[Value]:
        n = len(op.results)
        self.tangents.update(zip([op.results[i] for i in slots], made[n:], strict=True))
        return made[:n]

    def _loop(self, op: Operation) -> Sequence[Value]:
        (body,), n = op.regions, len(op.results)
        slots = active_state(op, self.active)

        def trip(*state: Value) -> Sequence[Value]:
            self.tangents.update(zip([body.arguments[i] for i in slots], state[n:], strict=True))
            after = self.region(body, state[:n])
            return [*after, *self.dense([body.yielded[1 + i] for i in slots])]

        condition, *initial = self.map(op.operands)
        initial += self.dense([op.operands[1 + i] for i in slots])
        types = [*types_of(op.results), *(cotangent_type(op.results[i].type) for i in slots)]
        made = self.builder.loop(condition, initial, trip, types, **op.attributes)
        return self._split(op, slots, made)

    def _branch(self, op: Operation) -> Sequence[Value]:
        slots = [i for i, result in enumerate(op.results) if result in self.active]

        def side(region: Block) -> Sequence[Value]:
            return [*self.region(region, ()), *self.dense([region.yielded[i] for i in slots])]

        regions = [self.builder.region(partial(side, region)) for region in op.regions]
        made = self.builder.create(op.definition, self.map(op.operands), {}, regions).results
        return self._split(op, slots, made)

    def by_definition(self, op: Operation) -> tuple[Sequence[Value], Tangents]:
        definition = op.definition
        tangents = [self.tangents.get(x) if x in self.active else None for x in op.operands]
        if definition.vjp is None:
            raise UnsupportedError(f"forward mode: {op.name} has no derivative rule", op.location)
        results = self.copy(op)
        new = results[0].op
        assert new is not None
        if all(tangent is None for tangent in tangents):
            return results, [None] * len(floats(results))
        if definition.linear or definition.family is Family.INDEX_MAP:
            return results, _linear(new, tangents)
        if definition.family is Family.CONTRACTION:
            return results, _multilinear(new, tangents)
        return results, _transposed(new, tangents)


def _apply(op: Operation, operands: Sequence[Value]) -> list[Value]:
    return floats(op.block.builder.create(op.definition, operands, op.attributes).results)


def _linear(op: Operation, tangents: Tangents) -> Tangents:
    operands = []
    for position, (x, tangent) in enumerate(zip(op.operands, tangents, strict=True)):
        if has_cotangent(x.type):
            operands.append(zeros_like(x) if tangent is None else tangent)
        elif position < _FIRST_FIELD.get(op.definition, len(op.operands)):
            operands.append(x)  # an index or a size; a field with no tangent is left out
    return _apply(op, operands)


def _multilinear(op: Operation, tangents: Tangents) -> Tangents:
    terms = [
        _apply(op, [*op.operands[:i], tangent, *op.operands[i + 1 :]])[0]
        for i, tangent in enumerate(tangents)
        if tangent is not None
    ]
    return [reduce(lists.add, terms)]


def _transposed(op: Operation, tangents: Tangents) -> Tangents:
    """Build the op's `vjp` on zeros, and pull the tangents back through it.

    Only the factors in that rule are read. The zeros and all that follows from them are dead.
    """
    block, rule = op.block, op.definition.vjp
    assert rule is not None
    probes = {x: zeros_like(x) for x in floats(op.results)}
    known = len(block.ops)
    seeds = []
    for x, term, tangent in zip(
        op.operands, rule(op, *map(probes.get, op.results)), tangents, strict=False
    ):
        if term is not None and tangent is not None:
            dense = term.add_to(zeros_like(x)) if isinstance(term, Sparse) else term
            seeds.append((dense, conform(tangent, dense.type)))
    ops = block.ops[known:]
    active = active_values(ops, probes.values(), [term for term, _ in seeds])
    totals = Cotangents(active)
    for term, tangent in seeds:
        totals.add(term, tangent)
    Reverse(block, active, is_backward=False).sweep(ops, totals)
    return [totals.take_if_any(probe) for probe in probes.values()]
