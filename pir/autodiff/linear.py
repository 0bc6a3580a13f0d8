"""Transposes a user's rule, so that one written for either mode serves the other as well.

Only a linear rule has a transpose. What cannot be proved of it is checked when the program runs.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from pir.analysis.activity import active_values, dependent_values
from pir.autodiff.implicit import loose_tolerance
from pir.autodiff.programs import call, quiet_outputs
from pir.autodiff.transforms import Autodiff
from pir.dialects.cf.assertions import check
from pir.dialects.cf.callbacks import CALLBACK
from pir.dialects.cf.control import repeat
from pir.dialects.cf.lists import add, has_cotangent, zeros_like
from pir.dialects.cf.rules import CUSTOM_JVP, CUSTOM_VJP, OPAQUE
from pir.dialects.tensor.constants import constant_of
from pir.dialects.tensor.elementwise import scale
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import BROADCAST_TO, apply, dims, full_like, product, reshape
from pir.errors import UnsupportedError, verbatim
from pir.ir import Operation, Program, Value
from pir.ir.core import pick
from pir.ir.dtypes import FLOAT64
from pir.ir.program import parameters, results
from pir.ir.regions import conditions
from pir.ir.traits import Effect, Family
from pir.passes.call_inlining import inline_calls
from pir.passes.effects import as_replay
from pir.passes.pipeline import prepare_for_transform
from pir.passes.replacing import replace_ops
from pir.passes.rule_inlining import without_rule

_PROBE = -3
"""The input at which linearity is tested. It differs from a unit vector in sign and in size."""
_SLACK = 1e-2
"""A rule that iterates is linear only up to a tolerance of its own, which is not known."""


def transposable(
    autodiff: Autodiff, rule: Program, wrt: Sequence[int], of: Sequence[int], subject: str
) -> Program | None:
    """The rule in a form that reverse mode transposes, from the outputs `of` to the inputs `wrt`.

    None if its trip count depends on those inputs, or it hands them to a callback: a run on zeros
    then says nothing about it.
    """
    while True:
        rule = inline_calls(rule, lambda op: not op.attributes["callee"].is_recursive)
        rule = prepare_for_transform(rule)
        through = _through(rule, wrt, of)
        if not (with_rules := {op for op in rule.block.walk() if _has_rule(op, through)}):
            break
        # Where a rule applies a function to a tangent, it means the function and not its rule.
        rule = replace_ops(rule, with_rules, without_rule)
    if any(_iterates_on(op, through) or _calls_back(op, through) for op in rule.block.walk()):
        return None
    smooth = active_values(rule.block.ops, *_endpoints(rule, wrt, of))
    transposed = prepare_for_transform(autodiff.cotangents_only(rule, wrt, of))
    if through != smooth or _through(transposed, wrt, range(len(wrt))):
        raise UnsupportedError(_message(subject, "it is not"))
    return rule


def refuse_offset(
    rule: Program, wrt: Sequence[int], of: Sequence[int], zeros: Sequence[Value], subject: str
) -> None:
    """Check that the rule maps zeros to zeros: a transpose would lose the 42 of `42 + t`.

    `zeros` are its arguments, with zeros for the inputs `wrt`.
    """
    if all(map(_is_zero, _offsets(rule.block.ops, *_endpoints(rule, wrt, of)))):
        return
    silent = as_replay(quiet_outputs(rule, of), f"to check {subject}", Effect.OBSERVABLE)
    for image in call(zeros[0].builder, silent, zeros):
        # NaN passes: that is what a linear rule makes of zero times infinity.
        _refuse(apply("any", abs(image) > 0), subject, "it does not take zeros to zeros")


def _offsets(
    ops: Sequence[Operation], inputs: Sequence[Value], outputs: Sequence[Value]
) -> list[Value]:
    """The floats that a function adds to its inputs. If it is linear, they are all zeros."""
    through = dependent_values(ops, inputs, outputs)
    mixed = list(outputs)
    for op in (op for outer in ops for op in outer.walk()):
        if not (through.isdisjoint(op.results) or _is_product(op)):
            mixed += [*op.operands, *(x for region in op.regions for x in region.yielded)]
    return [x for x in mixed if x not in through and has_cotangent(x.type)]


def _is_product(op: Operation) -> bool:
    is_scaling = op.name in ("tensor.multiply", "tensor.divide", "tensor.scale")
    return is_scaling or op.definition.family is Family.CONTRACTION


def _message(subject: str, fault: str) -> str:
    return f"{subject} must be linear, to be transposed; {fault}"


def _refuse(is_wrong: Value, subject: str, fault: str) -> None:
    check(~is_wrong, UnsupportedError, verbatim(_message(subject, fault)))


def _endpoints(rule: Program, wrt: Sequence[int], of: Sequence[int]) -> list[list[Value]]:
    return [pick(parameters(rule), wrt), pick(results(rule), of)]


def _through(rule: Program, wrt: Sequence[int], of: Sequence[int]) -> set[Value]:
    return dependent_values(rule.block.ops, *_endpoints(rule, wrt, of))


def _is_zero(x: Value) -> bool:
    if broadcast := x.made_by(BROADCAST_TO):
        return _is_zero(broadcast.operands[0])
    return (array := constant_of(x)) is not None and not array.any()


def _iterates_on(op: Operation, values: set[Value]) -> bool:
    deciding = op.results if op.callee else conditions(op)[1:] if op.is_loop else ()
    return not values.isdisjoint(deciding)


def _calls_back(op: Operation, through: set[Value]) -> bool:
    return op.definition is CALLBACK and not through.isdisjoint(op.results)


def _has_rule(op: Operation, through: set[Value]) -> bool:
    return op.definition in (CUSTOM_JVP, CUSTOM_VJP, OPAQUE) and not through.isdisjoint(op.results)


def transpose_by_columns(
    rule: Program,
    of: Sequence[int],
    arguments: Callable[[Sequence[Value]], Sequence[Value]],
    likes: Sequence[Value],
    seeds: Sequence[Value],
    subject: str,
) -> list[Value]:
    """Transpose a rule by running it on each unit vector in turn, and once more as a check.

    `arguments` gives the rule's inputs for values of the linear ones, which are like `likes`.
    """
    builder, rule = likes[0].builder, quiet_outputs(rule, of)
    zeros = [zeros_like(x) for x in likes]

    def terms(given: Sequence[Value]) -> list[Value]:
        return list(map(scale, seeds, call(builder, rule, arguments(given))))

    def transposed(position: int, like: Value) -> Value:
        flat = reshape(zeros[position], [size := product(dims(like))])

        def column(i: Value, total: Value) -> Sequence[Value]:
            unit = apply("index_set", flat, builder.constant(1, like.dtype), key=i)
            given = [*zeros[:position], reshape(unit, dims(like)), *zeros[position + 1 :]]
            for term in terms(given):
                total = apply("index_add", total, astype(apply("sum", term), like.dtype), key=i)
            return [total]

        return reshape(repeat(builder, size, [flat], column)[0], dims(like))

    totals = [transposed(position, like) for position, like in enumerate(likes)]
    cancelling = [*terms([full_like(x, _PROBE) for x in likes]), *(x * -_PROBE for x in totals)]
    noise = _sum([abs(seed) * loose_tolerance(seed.dtype) for seed in seeds])
    allowed = _SLACK * _sum(list(map(abs, cancelling))) + noise
    _refuse(abs(_sum(cancelling)) > allowed, subject, "it is not")
    return totals


def _sum(arrays: Sequence[Value]) -> Value:
    return reduce(add, (astype(apply("sum", x), FLOAT64) for x in arrays))
