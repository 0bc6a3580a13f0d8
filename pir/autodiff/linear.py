"""Transposes a user's rule, so that one written for either mode serves the other as well."""

from collections.abc import Callable, Sequence

from pir.autodiff.activity import active_values, dependent_values
from pir.autodiff.functions import call, keep, parameters, pure, results, silence
from pir.autodiff.transforms import cotangents_only
from pir.dialects.cf.control import WHILE, repeat
from pir.dialects.cf.lists import zeros_like
from pir.dialects.cf.rules import CUSTOM_JVP, CUSTOM_VJP, OPAQUE
from pir.dialects.tensor.constants import constant_of
from pir.dialects.tensor.elementwise import scale
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import BROADCAST_TO, apply, dims, product, reshape
from pir.errors import UnsupportedError
from pir.ir import Builder, Operation, Program, Rewriter, Value


def transposable(rule: Program, wrt: Sequence[int], of: Sequence[int], who: str) -> Program | None:
    """The rule in a form that reverse mode transposes, from the outputs `of` to the inputs `wrt`.

    None if what it does on zeros says nothing: if it iterates for as long as those inputs make
    it, or gives something other than zeros without reading them.
    """
    rule = pure(rule)
    through = _through(rule, wrt, of)
    while calls := {op for op in rule.block.walk() if _is_call(op, through)}:
        rule = pure(_Opener(calls).run(rule))
        through = _through(rule, wrt, of)
    loops = (op for op in rule.block.walk() if op.definition is WHILE)
    if any(loop.regions[0].yielded[0] in through for loop in loops):
        return None
    if not all(x in through or _is_zero(x) for x in _ends(rule, wrt, of)[1]):
        return None
    smooth = active_values(rule.block.ops, *_ends(rule, wrt, of))
    transposed = pure(cotangents_only(rule, wrt, of))
    if through != smooth or _through(transposed, wrt, range(len(wrt))):
        raise UnsupportedError(f"{who} must be linear, to be transposed; it is not")
    return rule


def _ends(rule: Program, wrt: Sequence[int], of: Sequence[int]) -> list[list[Value]]:
    inputs, outputs = parameters(rule), results(rule)
    return [[inputs[i] for i in wrt], [outputs[i] for i in of]]


def _through(rule: Program, wrt: Sequence[int], of: Sequence[int]) -> set[Value]:
    return dependent_values(rule.block.ops, *_ends(rule, wrt, of))


def _is_zero(x: Value) -> bool:
    if broadcast := x.made_by(BROADCAST_TO):
        return _is_zero(broadcast.operands[0])
    return (array := constant_of(x)) is not None and not array.any()


def _is_call(op: Operation, through: set[Value]) -> bool:
    return op.definition in (CUSTOM_JVP, CUSTOM_VJP, OPAQUE) and not through.isdisjoint(op.results)


class _Opener(Rewriter):
    """Where a rule applies a function to a tangent, it means the function and not its rule."""

    def __init__(self, calls: set[Operation]) -> None:
        super().__init__(Builder())
        self.calls = calls

    def copy(self, op: Operation) -> Sequence[Value]:
        if op in self.calls:
            return self.region(op.regions[0], self.map(op.operands))
        return super().copy(op)


def transpose_by_columns(
    rule: Program,
    of: Sequence[int],
    arguments: Callable[[Sequence[Value]], Sequence[Value]],
    likes: Sequence[Value],
    seeds: Sequence[Value],
) -> list[Value]:
    """Transpose a rule by running it on each unit vector in turn.

    `arguments` gives the rule's inputs for values of the linear ones, which are like `likes`.
    """
    builder, rule = likes[0].builder, keep(silence(rule), of)
    zeros = [zeros_like(x) for x in likes]

    def transposed(position: int, like: Value) -> Value:
        flat = reshape(zeros[position], [size := product(dims(like))])

        def column(i: Value, total: Value) -> Sequence[Value]:
            unit = apply("index_set", flat, builder.constant(1, like.dtype), key=i)
            given = [*zeros[:position], reshape(unit, dims(like)), *zeros[position + 1 :]]
            for image, seed in zip(call(builder, rule, arguments(given)), seeds, strict=True):
                term = apply("sum", scale(seed, image))
                total = apply("index_add", total, astype(term, like.dtype), key=i)
            return [total]

        return reshape(repeat(builder, size, [flat], column)[0], dims(like))

    return [transposed(position, like) for position, like in enumerate(likes)]
