"""Derivatives of whole programs, whose inputs and outputs go by position."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from pir.analysis.activity import active_values
from pir.analysis.extents import Extents
from pir.analysis.ranges import Ranges
from pir.autodiff.cotangents import Cotangents
from pir.autodiff.forward import Forward, Positions, Rules
from pir.autodiff.programs import (
    add_inputs,
    add_outputs,
    call,
    captured_by_callees,
    keep_outputs,
    outline,
)
from pir.autodiff.records import read_sizes_early, remove_unused
from pir.autodiff.replayable import keep_replayable_checkpoints
from pir.autodiff.reverse import Reverse, Seeds
from pir.dialects.cf.lists import cotangent_type
from pir.dialects.cf.stacks import FREEZE, OPEN
from pir.dialects.tensor.constants import CONSTANT
from pir.ir import Block, Builder, Program, Rewriter, Value, types_of
from pir.ir.core import OpDef, pick
from pir.ir.derived import DerivedFunctions
from pir.ir.program import parameters, results
from pir.ir.stacks import Stack
from pir.ir.traits import Effect
from pir.ir.types import HandleType, Type
from pir.passes.effects import as_replay, remove_effects
from pir.passes.pipeline import optimize, prepare_for_transform
from pir.scopes import collector_paused

_Table = Mapping[OpDef, Callable[..., Any]]


class Autodiff:
    """The transforms, for one table of rules.

    A rule may differentiate a region of its op, so each is given this object as its first argument.
    `wrt` has the positions of the inputs to differentiate by, and `of` those of the outputs.
    """

    def __init__(self, forward: _Table, reverse: _Table, user_op: Callable[..., Any]) -> None:
        def bound(table: _Table) -> _Table:
            return {definition: partial(rule, self) for definition, rule in table.items()}

        self._rules = Rules(bound(forward), bound(reverse), partial(user_op, self))

    def jvp(self, program: Program, wrt: Positions, of: Positions) -> Program:
        """Forward mode. The program also takes the inputs' tangents, and gives the outputs'."""
        return optimize(self._jvp(program, wrt, of))

    def tangents_only(self, program: Program, wrt: Positions, of: Positions) -> Program:
        """Like `jvp`, but without the program's own outputs and prints."""
        n, silent = len(program.outputs), remove_effects(program, Effect.OBSERVABLE)
        return keep_outputs(self._jvp(silent, wrt, of), range(n, n + len(of)))

    def _jvp(self, program: Program, wrt: Positions, of: Positions) -> Program:
        program, builder = prepare_for_transform(program), Builder()
        inputs, outputs = pick(parameters(program), wrt), pick(results(program), of)
        active = active_values(program.block.ops, inputs, outputs)
        forward = Forward(builder, active, self._rules, DerivedFunctions(builder))
        primals = add_inputs(builder, types_of(parameters(program)))
        tangents = add_inputs(builder, _cotangent_types(inputs))
        forward.tangents.update(zip(inputs, tangents, strict=True))
        made = forward.inline(program, primals)
        forward.derivatives.define_all()
        return add_outputs(builder, [*made, *forward.dense(outputs)])

    def vjp(self, program: Program, wrt: Positions, of: Positions) -> Program:
        """Reverse mode. The program also takes the outputs' cotangents, and gives the inputs'."""
        return optimize(self._vjp(program, wrt, of, ()))

    def cotangents_only(
        self, program: Program, wrt: Positions, of: Positions, onto: Positions = ()
    ) -> Program:
        """Like `vjp`, but without the program's own outputs and prints.

        Its last inputs are an accumulator for each input in `onto`, to add its cotangent to.
        """
        n, silent = len(program.outputs), remove_effects(program, Effect.OBSERVABLE)
        return keep_outputs(self._vjp(silent, wrt, of, onto), range(n, n + len(wrt)))

    def _vjp(self, program: Program, wrt: Positions, of: Positions, onto: Positions) -> Program:
        builder, forward = open_copy(program)
        inputs = parameters(forward)
        seeded = [*pick(results(forward), of), *pick(inputs, onto)]
        seeds = list(zip(seeded, add_inputs(builder, _cotangent_types(seeded)), strict=True))
        return add_outputs(builder, self.backward(builder, pick(inputs, wrt), seeds))

    @collector_paused()
    def backward(
        self, builder: Builder, inputs: Sequence[Value], seeds: Sequence[tuple[Value, Value]]
    ) -> list[Value]:
        """Add the backward pass to an `open_copy`: the inputs' cotangents, given some values'."""
        active = active_values(builder.root.ops, inputs, [value for value, _ in seeds])
        cotangents = Cotangents(active)
        for value, seed in seeds:
            cotangents.add(value, seed)
        sweep = Reverse(builder.root, active, self._rules.reverse, pullback=self.cotangents_only)
        sweep.run(builder.root.body, cotangents)
        return [cotangents.take(value) for value in inputs]

    def split_vjp(self, program: Program, wrt: Positions, of: Positions) -> tuple[Program, Program]:
        """Reverse mode, as a forward and a backward program.

        The first has the outputs of `program`, then the residuals. The second takes the outputs'
        cotangents and then the residuals, and gives the inputs' cotangents. Stacks cross as frozen
        lists, so it can run any number of times.
        """
        builder, forward = open_copy(program)
        inputs, outputs = pick(parameters(forward), wrt), pick(results(forward), of)
        draft = Block(builder, _cotangent_types(outputs))
        with builder.inside(draft):
            seeds = list(zip(outputs, draft.arguments, strict=True))
            builder.op("cf.yield", *self.backward(builder, inputs, seeds))
        remove_unused(draft)
        read_sizes_early(builder.root, draft, Extents(Ranges()))
        backward, residuals = _separate(draft)
        return optimize(add_outputs(builder, residuals)), optimize(backward)

    def replay(
        self,
        region: Block,
        arguments: Sequence[Value],
        seeds: Seeds,
        cotangents: Cotangents,
        read: Callable[[Value], Value] = lambda x: x,
        silence: Callable[[Program], Program] = remove_effects,
    ) -> None:
        """Run a region again, for the cotangents of what it captures.

        `read` wraps those, and `silence` takes away the effects that the region has already had.
        """
        program, captured = outline(region)
        active = {i: x for i, x in enumerate(captured, len(arguments)) if x in cotangents.active}
        if not active:
            return
        sums = ((i, cotangents.take_if_dense(x)) for i, x in active.items())
        onto = {i: total for i, total in sums if total is not None}
        derivative = self.cotangents_only(silence(program), [*active], [*seeds], [*onto])
        given = [*arguments, *map(read, captured), *seeds.values(), *onto.values()]
        totals = call(region.builder, derivative, given)
        for value, total in zip(active.values(), totals, strict=True):
            cotangents.add(value, total)

    def pullback(
        self, function: Callable[..., Value], primals: Sequence[Value], cotangent: Value
    ) -> list[Value]:
        """The cotangents of a function's arguments, built where their builder stands."""
        builder = cotangent.builder
        region = builder.region(lambda *xs: [function(*xs)], types_of(primals))
        program, captured = outline(region)
        region.discard()
        silent = as_replay(program, "for the derivative of the function around it")
        backward = self.cotangents_only(silent, range(len(primals)), [0])
        return call(builder, backward, [*primals, *captured, cotangent])


@collector_paused()
def open_copy(program: Program) -> tuple[Builder, Program]:
    """A copy of the program for reverse mode to change, in a builder that is still open."""
    builder = Builder()
    Rewriter(builder).block(keep_replayable_checkpoints(prepare_for_transform(program)).block)
    return builder, Program(builder.root)


def _cotangent_types(values: Sequence[Value]) -> list[Type]:
    return [cotangent_type(value.type) for value in values]


def _separate(draft: Block) -> tuple[Program, list[Value]]:
    """A backward block as a program of its own, and the forward values that it must be given."""
    copy = Rewriter(Builder())
    copy.functions = DerivedFunctions(copy.builder)
    arguments, residuals = add_inputs(copy.builder, types_of(draft.arguments)), []

    def as_residual(value: Value) -> Value:
        residuals.append(value)
        return add_inputs(copy.builder, [value.type])[0]

    for value in (*draft.captures(), *captured_by_callees(draft)):
        if value in copy.values:
            continue
        if isinstance(value.type, HandleType):
            handles = Stack.of(value).origin.results
            records = as_residual(draft.builder.create(FREEZE, handles[:1], {}).result)
            opened = copy.builder.create(OPEN, [records], {})
            copy.values.update(zip(handles, opened.results, strict=True))
        elif constant := value.made_by(CONSTANT):
            copy.visit(constant)
        else:
            copy.values[value] = as_residual(value)
    totals = copy.region(draft, arguments)
    copy.functions.define_all()
    draft.discard()
    return add_outputs(copy.builder, totals), residuals
