"""The elementary functions of a complex number, as one op on its parts.

Their formulas choose between cases, scale, and copy signs, so differentiating those would be wrong
on the axes. The op has the function's own derivative, and becomes its formula only for an engine.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from pir.dialects.tensor import complex_formulas as formulas
from pir.dialects.tensor.complex import Pair, choose
from pir.dialects.tensor.elementwise import scale, unbroadcast_operand
from pir.dialects.tensor.families import check_dtype, check_same_dtype, shapes_of
from pir.dialects.tensor.shapes import broadcast_shapes, full_like
from pir.errors import ProgramError, count, listing
from pir.ir import Operation, Value
from pir.ir.core import Cotangent, Field
from pir.ir.definition import define, when_static
from pir.ir.dimensions import Signature, broadcasting
from pir.ir.dtypes import FLOAT32, FLOAT64
from pir.ir.types import TensorType, Type


def holomorphic(function: str, *operands: Pair) -> Pair:
    parts = [x for z in operands for x in z.parts]
    return Pair(*parts[0].builder.create(HOLOMORPHIC, parts, {"function": function}).results)


def reciprocal(z: Pair) -> Pair:
    constant = partial(z.re.builder.constant, dtype=z.re.dtype)
    return holomorphic("divide", Pair(constant(1), constant(0)), z)


def _over_root(z: Pair) -> Pair:
    return reciprocal(holomorphic("sqrt", z))


def _one_minus_square(z: Pair) -> Pair:
    """Each part keeps its digits, and a zero the sign that it needs on a cut."""
    x, y = z.parts
    return Pair((1 - x) * (1 + x) + y * y, -2 * x * y)


def _sech_squared(z: Pair) -> Pair:
    cosh = holomorphic("cosh", z)
    sech = choose(cosh.is_infinite(), 0, reciprocal(cosh))
    return sech * sech


def _pow_partials(w: Pair, a: Pair, b: Pair) -> Sequence[Pair]:
    # At a = 0 the plain formulas would multiply 0 by infinity.
    by_base = b * holomorphic("pow", a, choose(a.is_zero() & b.is_zero(), 1, b - 1))
    return by_base, w * holomorphic("log", choose(a.is_zero(), 1, a))


class _Function(NamedTuple):
    formula: Callable[..., Pair]
    partials: Callable[..., Sequence[Pair]]
    """A function of the result and the operands, with one derivative for each operand."""
    operands: int = 1


FUNCTIONS = {
    "divide": _Function(formulas.divide, lambda w, a, b: (r := reciprocal(b), -(w * r)), 2),
    "pow": _Function(formulas.power, _pow_partials, 2),
    "sqrt": _Function(formulas.sqrt, lambda w, z: [reciprocal(w) * 0.5]),
    "exp": _Function(formulas.exp, lambda w, z: [w]),
    "expm1": _Function(formulas.expm1, lambda w, z: [holomorphic("exp", z)]),
    "log": _Function(formulas.log, lambda w, z: [reciprocal(z)]),
    "log1p": _Function(formulas.log1p, lambda w, z: [reciprocal(z + 1)]),
    "sinh": _Function(formulas.sinh, lambda w, z: [holomorphic("cosh", z)]),
    "cosh": _Function(formulas.cosh, lambda w, z: [holomorphic("sinh", z)]),
    "tanh": _Function(formulas.tanh, lambda w, z: [_sech_squared(z)]),
    "asin": _Function(formulas.asin, lambda w, z: [_over_root(_one_minus_square(z))]),
    "acos": _Function(formulas.acos, lambda w, z: [-_over_root(_one_minus_square(z))]),
    "acosh": _Function(formulas.acosh, lambda w, z: [_over_root(z - 1) * _over_root(z + 1)]),
    "atanh": _Function(formulas.atanh, lambda w, z: [reciprocal(_one_minus_square(z))]),
}


def _pairs(parts: Sequence[Value]) -> list[Pair]:
    return list(map(Pair, parts[::2], parts[1::2]))


def _function(given: Any, op: Operation) -> str:
    if not isinstance(given, str) or given not in FUNCTIONS:
        raise ProgramError(f"expected one of {listing(FUNCTIONS)}, found {given!r}")
    return str(given)


def _dimensions(op: Operation) -> Signature:
    one = broadcasting(shapes_of(op.operands), op.results[0].shape)
    return Signature(one.operands, [*one.results] * 2, broadcasts=True)


def _vjp(op: Operation, *cotangents: Value | None) -> Sequence[Cotangent]:
    """The parts are real, so their cotangents are those of `g * conj(slope)`."""
    pairs = zip(cotangents, op.results, strict=True)
    g = Pair(*(full_like(y, 0) if g is None else g for g, y in pairs))
    slopes = FUNCTIONS[op.attributes["function"]].partials(*_pairs([*op.results, *op.operands]))
    terms = [x for slope in slopes for x in g.product(slope.conj(), scale).parts]
    return list(map(partial(unbroadcast_operand, op), terms, op.operands))


@define(
    "tensor.holomorphic",
    operands=(2, 4),
    attributes={"function": Field(_function)},
    dimensions=_dimensions,
    safe=when_static,
    vjp=_vjp,
    decompose=lambda *parts, function: FUNCTIONS[function].formula(*_pairs(parts)).parts,
)
def HOLOMORPHIC(op: Operation) -> Sequence[Type]:
    """The real and imaginary parts of `function`, from those of each complex operand in turn.

    `function` names an elementwise op, such as `sqrt` or `divide`. The operands broadcast.
    """
    wanted = 2 * FUNCTIONS[op.attributes["function"]].operands
    if len(op.operands) != wanted:
        raise ProgramError(f"expected {count(wanted, 'operand')}, found {len(op.operands)}")
    for x in op.operands:
        check_dtype(x, [FLOAT32, FLOAT64])
        check_same_dtype(op.operands[0], x)
    return [TensorType(broadcast_shapes(*shapes_of(op.operands)), op.operands[0].dtype)] * 2
