"""Both modes for `cf.custom_jvp` and `cf.custom_vjp`.

The mode that a rule was written for inlines it, and the other transposes it. A rule speaks only
of the operands: by what the function closes over, the function itself is differentiated.
"""

from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from pir.autodiff.forward import Forward, Tangents
from pir.autodiff.functions import call, float_positions, keep, outline, silence
from pir.autodiff.linear import transposable, transpose_by_columns
from pir.autodiff.reverse import Reverse, Terms, replace
from pir.autodiff.transforms import cotangents_only, jvp, split_vjp
from pir.dialects.cf.lists import add, zeros_like
from pir.dialects.cf.rules import CUSTOM_JVP, CUSTOM_VJP, OPAQUE, floats
from pir.errors import UnsupportedError
from pir.ir import Operation, Rewriter, Value


def _who(mode: str, op: Operation) -> str:
    return f"for {mode} mode, the rule of {op.attributes['name']}"


def _jvp_forward(forward: Forward, op: Operation) -> tuple[Sequence[Value], Tangents]:
    arguments = [*forward.map(op.operands), *forward.dense(floats(op.operands))]
    made, n = forward.region(op.regions[1], arguments), len(op.results)
    return made[:n], _with_closure(forward, op, made[n:])


def _vjp_forward(forward: Forward, op: Operation) -> tuple[Sequence[Value], Tangents]:
    made, n = forward.region(op.regions[1], forward.map(op.operands)), len(op.results)
    rule, captured = outline(op.regions[2])
    likes, operands = floats(made[:n]), floats(op.operands)
    wrt = range(len(made) - n, len(made) - n + len(likes))
    of = [i for i, x in enumerate(operands) if x in forward.active]
    seeds = forward.dense([operands[i] for i in of])

    def arguments(cotangents: Sequence[Value]) -> list[Value]:
        return [*made[n:], *cotangents, *forward.map(captured)]

    if linear := transposable(silence(rule), wrt, of, _who("forward", op)):
        zeros = arguments([zeros_like(x) for x in likes])
        tangents = call(forward.builder, cotangents_only(linear, wrt, of), [*zeros, *seeds])
    else:
        tangents = transpose_by_columns(rule, of, arguments, likes, seeds)
    return made[:n], _with_closure(forward, op, tangents)


def _with_closure(forward: Forward, op: Operation, tangents: Sequence[Value]) -> Tangents:
    function, captured = outline(op.regions[0])
    active = {i: x for i, x in enumerate(captured, len(op.operands)) if x in forward.active}
    if not active:
        return tangents
    arguments = [*forward.map([*op.operands, *captured]), *forward.dense(list(active.values()))]
    derivative = jvp(silence(function), list(active), float_positions(op.results))
    return list(map(add, tangents, call(forward.builder, derivative, arguments)[len(op.results) :]))


def _jvp_reverse(reverse: Reverse, op: Operation, seeds: Sequence[Value | None]) -> Terms:
    builder, n, given = reverse.builder, len(op.results), len(op.operands)
    rule, captured = outline(op.regions[1])
    operands = floats(op.operands)
    wrt = [i for i, x in enumerate(operands, given) if x in reverse.active]
    likes = [operands[i - given] for i in wrt]
    seeded = enumerate((seeds[i] for i in float_positions(op.results)), n)
    known = {i: seed for i, seed in seeded if seed is not None}
    terms = _closure_terms(reverse, op, seeds)

    def arguments(tangents: Sequence[Value]) -> list[Value]:
        chosen = dict(zip(wrt, tangents, strict=True))
        rest = (chosen[i] if i in chosen else zeros_like(x) for i, x in enumerate(operands, given))
        return [*op.operands, *rest, *captured]

    if linear := transposable(rule, wrt, list(known), _who("reverse", op)):
        first, second = split_vjp(linear, wrt, list(known))
        first = keep(first, [*range(n), *range(len(rule.outputs), len(first.outputs))])
        made = replace(op, lambda: call(builder, first, arguments([zeros_like(x) for x in likes])))
        totals = call(builder, second, [*known.values(), *made[n:]])
    else:
        totals = transpose_by_columns(rule, list(known), arguments, likes, list(known.values()))
    return [*terms, *zip(likes, totals, strict=True)]


def _vjp_reverse(reverse: Reverse, op: Operation, seeds: Sequence[Value | None]) -> Terms:
    copy, operands, (_, first, second) = Rewriter(reverse.builder), op.operands, op.regions
    terms = _closure_terms(reverse, op, seeds)
    pairs = ((op.results[i], seeds[i]) for i in float_positions(op.results))
    dense = [zeros_like(result) if seed is None else seed for result, seed in pairs]
    rule, captured = outline(second)
    residuals = replace(op, partial(copy.region, first, operands))[len(op.results) :]
    totals = call(reverse.builder, rule, [*residuals, *dense, *captured])
    return [*terms, *zip(floats(operands), totals, strict=True)]


def _closure_terms(reverse: Reverse, op: Operation, seeds: Sequence[Value | None]) -> Terms:
    function, captured = outline(op.regions[0])
    active = {i: x for i, x in enumerate(captured, len(op.operands)) if x in reverse.active}
    if not active:
        return []
    known = {i: seed for i, seed in enumerate(seeds) if seed is not None}
    derivative = cotangents_only(silence(function), list(active), list(known))
    totals = call(reverse.builder, derivative, [*op.operands, *captured, *known.values()])
    return list(zip(active.values(), totals, strict=True))


def _too_deep(mode: object, op: Operation, *seeds: object) -> NoReturn:
    raise UnsupportedError(
        f"the custom rule of {op.attributes['name']} was not traced to so high an order; "
        "take some of these derivatives in Python, before tracing",
        op.location,
    )


Forward.rules.update({CUSTOM_JVP: _jvp_forward, CUSTOM_VJP: _vjp_forward, OPAQUE: _too_deep})
Reverse.rules.update({CUSTOM_JVP: _jvp_reverse, CUSTOM_VJP: _vjp_reverse, OPAQUE: _too_deep})
