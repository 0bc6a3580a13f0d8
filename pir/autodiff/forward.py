"""Forward mode: copies a program, and computes a tangent beside each active value.

There is no table of forward rules. An op's `vjp` is linear in the cotangent, so reverse mode
applied to that rule transposes it, and that is the op's forward rule. Linear ops and products
have a shorter rule. A stack has become a list by now, and its tangent is a second list.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

from attrs import frozen

from pir.analysis.activity import active_values, positions_in
from pir.autodiff.cotangents import Cotangents
from pir.autodiff.reverse import Reverse, ReverseRule, no_rule
from pir.dialects.cf import lists
from pir.dialects.cf.lists import conform, cotangent_type, has_cotangent, zeros_like
from pir.dialects.cf.rules import floats
from pir.ir import Block, Function, OpBuilder, Operation, Rewriter, Value, types_of
from pir.ir.core import OpDef, Sparse, pick
from pir.ir.derived import DerivedFunctions, variant
from pir.ir.regions import bodies, entering, leaving
from pir.ir.traits import Family
from pir.ir.types import Type

Positions: TypeAlias = Sequence[int]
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
        if bodies(op):
            return self._through_bodies(op)
        default = by_definition if op.definition.is_builtin else self.rules.user_op
        results, tangents = self.rules.forward.get(op.definition, default)(op, self)
        for old, new, t in zip(floats(op.results), floats(results), tangents, strict=True):
            self.tangents[old] = None if t is None else conform(t, cotangent_type(new.type))
        return results

    def _through_bodies(self, op: Operation) -> Sequence[Value]:
        """A body also takes the tangents of its active arguments, and yields those of results."""
        first, n = bodies(op)[0], len(op.results)
        wrt = positions_in(op.operands if op.callee else first.arguments, self.active)
        of = wrt if op.is_loop else positions_in(op.results, self.active)
        operands = [*self.map(op.operands), *self.dense(pick(entering(op), wrt))]
        types = _with_tangents(types_of(first.arguments), wrt)
        if op.callee:
            made = self.builder.call(self._derivative(op.callee, wrt, of), *operands)
        else:
            made = self.rebuild(op, operands, partial(self._body, wrt, of), types)
        self.tangents.update(zip(pick(op.results, of), made[n:], strict=True))
        return made[:n]

    def _body(
        self, wrt: Positions, of: Positions, old: Block, *arguments: Value
    ) -> Sequence[Value]:
        n = len(old.arguments)
        self.tangents.update(zip(pick(old.arguments, wrt), arguments[n:], strict=True))
        return [*self.region(old, arguments[:n]), *self.dense(pick(leaving(old), of))]

    def _derivative(self, callee: Function, wrt: Positions, of: Positions) -> Function:
        def body(*arguments: Value) -> Sequence[Value]:
            old = callee.body
            active = active_values(old.body, pick(old.arguments, wrt), pick(old.yielded, of))
            inner = Forward(self.builder, active, self.rules, self.derivatives)
            return inner._body(wrt, of, old, *arguments)

        types = _with_tangents(callee.parameters, wrt), _with_tangents(callee.results, of)
        declare = partial(variant, callee, ".jvp", *types)
        return self.derivatives.function((callee, wrt, of), declare, body)


def _with_tangents(types: Sequence[Type], positions: Positions) -> list[Type]:
    return [*types, *map(cotangent_type, pick(types, positions))]


def by_definition(op: Operation, forward: Forward) -> tuple[Sequence[Value], Tangents]:
    definition = op.definition
    tangents = [forward.tangents.get(x) if x in forward.active else None for x in op.operands]
    if definition.vjp is None:
        raise no_rule(op, "forward")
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
