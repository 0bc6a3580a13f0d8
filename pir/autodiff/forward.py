"""Forward mode: copies a program, and computes a tangent beside each active value.

There is no table of forward rules. An op's `vjp` is linear in the cotangent, so reverse mode
applied to that rule transposes it, and that is the op's forward rule. Linear ops and products
need not go that way round. A stack has become a list by now, and its tangent is a second list.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

from attrs import frozen

from pir.analysis.activity import active_values, positions_in
from pir.autodiff.cotangents import Cotangents
from pir.autodiff.reverse import Reverse, ReverseRule
from pir.dialects.cf import lists
from pir.dialects.cf.lists import conform, cotangent_type, has_cotangent, zeros_like
from pir.dialects.cf.rules import floats
from pir.errors import UnsupportedError
from pir.ir import Block, Function, OpBuilder, Operation, Rewriter, Value, types_of
from pir.ir.core import OpDef, Sparse, pick
from pir.ir.derived import DerivedFunctions, variant
from pir.ir.regions import bodies
from pir.ir.traits import Family

Tangents: TypeAlias = Sequence[Value | None]
"""None is zero."""

Rule: TypeAlias = Callable[[Operation, "Forward"], tuple[Sequence[Value], Tangents]]
"""Builds an op's results, and the tangents of those that are floats."""
_FIRST_FIELD = {lists.APPEND: 1, lists.SET: 2}


@frozen
class Rules:
    """The rules of the ops that a `vjp` cannot describe, and of users' ops in forward mode."""

    forward: Mapping[OpDef, Rule]
    reverse: Mapping[OpDef, ReverseRule]
    user_op: Rule


class Forward(Rewriter):
    def __init__(
        self, builder: OpBuilder, active: set[Value], rules: Rules, derivatives: DerivedFunctions
    ) -> None:
        super().__init__(builder)
        self.active, self.rules, self.derivatives = active, rules, derivatives
        self.tangents: dict[Value, Value | None] = {}

    def dense(self, values: Sequence[Value]) -> list[Value]:
        """The tangents of these old values, even where they are zero."""
        pairs = zip(map(self.tangents.get, values), self.map(values), strict=True)
        return [zeros_like(primal) if tangent is None else tangent for tangent, primal in pairs]

    def rewrite(self, op: Operation) -> Sequence[Any]:
        if self.active.isdisjoint(op.results):
            return super().rewrite(op)
        if op.callee:
            return self._call(op, op.callee)
        if bodies(op):
            return self._loop(op) if op.is_loop else self._run_once(op)
        default = by_definition if op.definition.is_builtin else self.rules.user_op
        results, tangents = self.rules.forward.get(op.definition, default)(op, self)
        self.tangents.update(zip(floats(op.results), tangents, strict=True))
        return results

    def _split(self, op: Operation, slots: Sequence[int], made: Sequence[Value]) -> Sequence[Value]:
        n = len(op.results)
        self.tangents.update(zip([op.results[i] for i in slots], made[n:], strict=True))
        return made[:n]

    def _loop(self, op: Operation) -> Sequence[Value]:
        (body,), n = op.regions, len(op.results)
        slots = positions_in(body.arguments, self.active)

        def trip(*state: Value) -> Sequence[Value]:
            self.tangents.update(zip([body.arguments[i] for i in slots], state[n:], strict=True))
            after = self.region(body, state[:n])
            return [*after, *self.dense([body.yielded[1 + i] for i in slots])]

        condition, *initial = self.map(op.operands)
        initial += self.dense([op.operands[1 + i] for i in slots])
        types = [*types_of(op.results), *(cotangent_type(op.results[i].type) for i in slots)]
        made = self.builder.loop(condition, initial, trip, types, **op.attributes)
        return self._split(op, slots, made)

    def _run_once(self, op: Operation) -> Sequence[Value]:
        slots = positions_in(op.results, self.active)

        def side(region: Block) -> Sequence[Value]:
            return [*self.region(region, ()), *self.dense([region.yielded[i] for i in slots])]

        regions = [self.builder.region(partial(side, region)) for region in op.regions]
        made = self.builder.create(op.definition, self.map(op.operands), {}, regions).results
        return self._split(op, slots, made)

    def _call(self, op: Operation, callee: Function) -> Sequence[Value]:
        """The derivative of a function also takes tangents, and also gives them."""
        wrt, of = positions_in(op.operands, self.active), positions_in(op.results, self.active)

        def declare() -> Function:
            taken = map(cotangent_type, pick(callee.parameters, wrt))
            given = map(cotangent_type, pick(callee.results, of))
            return variant(callee, ".jvp", [*callee.parameters, *taken], [*callee.results, *given])

        def body(*arguments: Value) -> Sequence[Value]:
            old, n = callee.body, len(callee.parameters)
            inputs, outputs = pick(old.arguments, wrt), pick(old.yielded, of)
            active = active_values(old.body, inputs, outputs)
            inner = Forward(self.builder, active, self.rules, self.derivatives)
            inner.tangents.update(zip(inputs, arguments[n:], strict=True))
            return [*inner.region(old, arguments[:n]), *inner.dense(outputs)]

        function = self.derivatives.function((callee, wrt, of), declare, body)
        tangents = self.dense(pick(op.operands, wrt))
        return self._split(op, of, self.builder.call(function, *self.map(op.operands), *tangents))


def by_definition(op: Operation, forward: Forward) -> tuple[Sequence[Value], Tangents]:
    definition = op.definition
    tangents = [forward.tangents.get(x) if x in forward.active else None for x in op.operands]
    if definition.vjp is None:
        raise UnsupportedError(f"forward mode: {op.name} has no derivative rule", op.location)
    results = forward.copy(op)
    new = results[0].op
    assert new is not None
    if all(tangent is None for tangent in tangents):
        return results, [None] * len(floats(results))
    if definition.linear or definition.family is Family.INDEX_MAP:
        return results, _linear(new, tangents)
    if definition.family is Family.CONTRACTION:
        return results, _multilinear(new, tangents)
    return results, _transposed(new, tangents, forward.rules)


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


def _transposed(op: Operation, tangents: Tangents, rules: Rules) -> Tangents:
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
    Reverse(block, active, rules.reverse, is_backward=False).run(ops, totals)
    return [totals.take_if_any(probe) for probe in probes.values()]
