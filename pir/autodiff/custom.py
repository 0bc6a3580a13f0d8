"""Both modes for `cf.custom_jvp` and `cf.custom_vjp`.

The mode that a rule was written for inlines it, and the other transposes it. A rule covers only
the operands. For the values that the function captures, the function itself is differentiated.
"""

from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from pir.autodiff.cotangents import Cotangents
from pir.autodiff.forward import Forward, Tangents, by_definition
from pir.autodiff.linear import refuse_offset, transposable, transpose_by_columns
from pir.autodiff.preludes import split_prelude
from pir.autodiff.programs import call, float_positions, keep_outputs, outline, quiet_outputs
from pir.autodiff.reverse import Seeds, replace
from pir.autodiff.transforms import Autodiff
from pir.dialects.cf.callbacks import has_callbacks
from pir.dialects.cf.lists import add, zeros_like
from pir.dialects.cf.rules import floats
from pir.errors import UnsupportedError
from pir.ir import Operation, Program, Rewriter, Value, types_of
from pir.ir.core import just_before
from pir.passes.effects import as_replay


def _subject(mode: str, op: Operation) -> str:
    return f"for {mode} mode, the rule of {op.attributes['name']}"


def _for_closure(function: Program) -> Program:
    purpose = (
        "for the derivative by a value that a function with a custom rule closes over; "
        "pass that value as an argument"
    )
    return as_replay(function, purpose)


def jvp_forward(
    autodiff: Autodiff, op: Operation, forward: Forward
) -> tuple[Sequence[Value], Tangents]:
    arguments = [*forward.map(op.operands), *forward.dense(floats(op.operands))]
    made, n = forward.region(op.regions[1], arguments), len(op.results)
    return made[:n], _with_closure(autodiff, forward, op, made[n:])


def vjp_forward(
    autodiff: Autodiff, op: Operation, forward: Forward
) -> tuple[Sequence[Value], Tangents]:
    made, n = forward.region(op.regions[1], forward.map(op.operands)), len(op.results)
    rule, captured = outline(op.regions[2])
    likes, operands = floats(made[:n]), floats(op.operands)
    wrt = range(len(made) - n, len(made) - n + len(likes))
    of = [i for i, x in enumerate(operands) if x in forward.active]
    seeds, subject = forward.dense([operands[i] for i in of]), _subject("forward", op)

    logs: list[Value] = []

    def arguments(cotangents: Sequence[Value]) -> list[Value]:
        return [*made[n:], *cotangents, *forward.map(captured), *logs]

    if of and has_callbacks(rule):
        prelude, rule = split_prelude(rule, wrt)
        logs += call(forward.builder, prelude, arguments([zeros_like(x) for x in likes]))
    if not of:
        tangents = list(map(zeros_like, likes))
    elif linear := transposable(autodiff, rule, wrt, of, subject):
        zeros = arguments([zeros_like(x) for x in likes])
        refuse_offset(linear, wrt, of, zeros, subject)
        transposed = autodiff.cotangents_only(linear, wrt, of)
        tangents = call(forward.builder, transposed, [*zeros, *seeds])
    else:
        tangents = transpose_by_columns(rule, of, arguments, likes, seeds, subject)
    return made[:n], _with_closure(autodiff, forward, op, tangents)


def user_op_forward(
    autodiff: Autodiff, op: Operation, forward: Forward
) -> tuple[Sequence[Value], Tangents]:
    """Forward mode for an op whose `vjp` is a user's, and so is not known to be linear."""
    made, tangents = by_definition(op, forward)
    new, vjp = made[0].op, op.definition.vjp
    assert new is not None and vjp is not None
    zeros = list(map(zeros_like, floats(made)))

    def terms(*cotangents: Value) -> list[Value]:
        given = dict(zip(floats(made), cotangents, strict=True))
        pairs = zip(op.operands, vjp(new, *map(given.get, made)), strict=True)
        return [g for x, g in pairs if x in forward.active and isinstance(g, Value)]

    region = forward.builder.region(terms, types_of(zeros))
    rule, captured = outline(region)
    region.discard()
    wrt, of = range(len(zeros)), range(len(rule.outputs))
    subject = f"for forward mode, the rule of {op.name}"
    if (linear := transposable(autodiff, rule, wrt, of, subject)) is None:
        raise UnsupportedError(
            f"{subject} cannot be transposed: it iterates on its cotangent, or calls back"
        )
    refuse_offset(linear, wrt, of, [*zeros, *captured], subject)
    return made, tangents


def _with_closure(
    autodiff: Autodiff, forward: Forward, op: Operation, tangents: Sequence[Value]
) -> Tangents:
    function, captured = outline(op.regions[0])
    active = {i: x for i, x in enumerate(captured, len(op.operands)) if x in forward.active}
    if not active:
        return tangents
    arguments = [*forward.map([*op.operands, *captured]), *forward.dense(list(active.values()))]
    derivative = autodiff.tangents_only(
        _for_closure(function), list(active), float_positions(op.results)
    )
    return list(map(add, tangents, call(forward.builder, derivative, arguments)))


def jvp_reverse(autodiff: Autodiff, op: Operation, seeds: Seeds, cotangents: Cotangents) -> None:
    autodiff.replay(op.regions[0], op.operands, seeds, cotangents, silence=_for_closure)
    builder, n, first = op.block.builder, len(op.results), len(op.operands)
    rule, captured = outline(op.regions[1])
    operands = dict(enumerate(floats(op.operands), first))
    active = {i: x for i, x in operands.items() if x in cotangents.active}
    likes, subject = list(active.values()), _subject("reverse", op)
    known = {j: seeds[i] for j, i in enumerate(float_positions(op.results), n) if i in seeds}

    def arguments(tangents: Sequence[Value]) -> list[Value]:
        given = dict(zip(active, tangents, strict=True))
        rest = (given[i] if i in given else zeros_like(x) for i, x in operands.items())
        return [*op.operands, *rest, *captured]

    if not active:
        return
    wrt, of, given = list(operands), list(known), list(known.values())
    if calls_back := has_callbacks(rule):
        prelude, rule = split_prelude(rule, wrt)
        with just_before(op):
            captured += call(builder, prelude, arguments(list(map(zeros_like, likes))))
    if linear := transposable(autodiff, rule, wrt, of, subject):
        forward, backward = autodiff.split_vjp(linear, list(active), of)
        residuals = range(len(rule.outputs), len(forward.outputs))
        forward = keep_outputs(forward, [*range(n), *residuals])

        def on_zeros() -> Sequence[Value]:
            zeros = arguments(list(map(zeros_like, likes)))
            refuse_offset(linear, wrt, of, zeros, subject)
            return call(builder, forward, zeros)

        totals = call(builder, backward, [*given, *replace(op, on_zeros)[n:]])
    else:
        totals = transpose_by_columns(rule, of, arguments, likes, given, subject)
        if calls_back:  # the prelude has stood in for the function, which must not run as well
            primal = quiet_outputs(rule, range(n))
            replace(op, lambda: call(builder, primal, arguments(list(map(zeros_like, likes)))))
    for operand, total in zip(likes, totals, strict=True):
        cotangents.add(operand, total)


def vjp_reverse(autodiff: Autodiff, op: Operation, seeds: Seeds, cotangents: Cotangents) -> None:
    autodiff.replay(op.regions[0], op.operands, seeds, cotangents, silence=_for_closure)
    builder, operands, results = op.block.builder, op.operands, op.results
    if cotangents.active.isdisjoint(operands):
        return
    dense = [seeds[i] if i in seeds else zeros_like(results[i]) for i in float_positions(results)]
    rule, captured = outline(op.regions[2])
    made = replace(op, partial(Rewriter(builder).region, op.regions[1], operands))
    totals = call(builder, rule, [*made[len(results) :], *dense, *captured])
    for operand, total in zip(floats(operands), totals, strict=True):
        cotangents.add(operand, total)


def refuse(autodiff: Autodiff, op: Operation, *_: object) -> NoReturn:
    raise UnsupportedError(
        f"the custom rule of {op.attributes['name']} was not traced to so high an order; "
        "take some of these derivatives in Python, before tracing",
        op.location,
    )
