"""The family of ops that work element by element, and broadcast as NumPy does.

Each is defined by the NumPy ufunc whose meaning and dtypes it has, and by its partial
derivatives: a function of the result and the operands, with one entry for each operand.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen

from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.families import Arguments, shapes_of
from pir.dialects.tensor.promotion import astype, convert, kind_of, lift, promote, resolve_dtypes
from pir.dialects.tensor.shapes import (
    BROADCAST_TO,
    apply,
    broadcast_shapes,
    broadcast_to,
    unbroadcast,
)
from pir.errors import TypeMismatchError
from pir.ir import OpBuilder, Operation, Value, attributes
from pir.ir.core import Cotangent, Field, OpDef
from pir.ir.definition import always, define, no_gradient, register, when_static
from pir.ir.dimensions import Signature, broadcasting
from pir.ir.dtypes import BOOL, INT64, DType, is_integer, limits
from pir.ir.traits import Family
from pir.ir.types import TensorType, Type

_Additive: TypeAlias = Callable[[Operation], Sequence[int]]


@frozen(eq=False)
class UfuncDef(OpDef):
    ufunc: np.ufunc = field(kw_only=True)
    """It gives the op its dtypes and, unless the op's doc says otherwise, its meaning."""


def pointwise(op: Operation, additive: _Additive = lambda op: ()) -> Signature:
    """The signature of any elementwise op."""
    return broadcasting(shapes_of(op.operands), op.result.shape, additive(op))


def _result(op: Operation, dtype: DType) -> Sequence[Type]:
    return [TensorType(broadcast_shapes(*(x.shape for x in op.operands)), dtype)]


def _infer(ufunc: np.ufunc, op: Operation) -> Sequence[Type]:
    return _result_types(ufunc, *[x.tensor for x in op.operands])


@lru_cache(1024)
def _result_types(ufunc: np.ufunc, *operands: TensorType) -> Sequence[Type]:
    found = [x.dtype for x in operands]
    *wanted, dtype = resolve_dtypes(ufunc, found)
    if wanted != found:
        raise TypeMismatchError(
            f"expected {' and '.join(map(str, wanted))}, found {' and '.join(map(str, found))}; "
            "convert with tensor.astype"
        )
    return (TensorType(broadcast_shapes(*(x.shape for x in operands)), dtype),)


@cache
def _takes(ufunc: np.ufunc, *dtypes: DType) -> bool:
    return resolve_dtypes(ufunc, dtypes)[:-1] == dtypes


def _promote(
    ufunc: np.ufunc, builder: OpBuilder, operands: Sequence[Any], given: dict[str, Any]
) -> Arguments:
    dtypes = [x.dtype for x in operands if type(x) is Value]
    if len(operands) != ufunc.nin or (len(dtypes) == ufunc.nin and _takes(ufunc, *dtypes)):
        return operands, given
    operands = lift(builder, operands)
    kinds = [kind_of(x) for x in operands]
    *dtypes, result = resolve_dtypes(ufunc, kinds)
    if result == BOOL and is_integer(dtypes[0]):
        # Integers compare exactly, even with a Python int that their dtype could not hold.
        for position, x in enumerate(operands):
            low, high = limits(dtypes[position])
            if kinds[position] is int and not (isinstance(x, int) and low <= x <= high):
                kinds[position] = INT64
        dtypes = list(resolve_dtypes(ufunc, kinds)[:-1])
    return [convert(builder, x, dtype) for x, dtype in zip(operands, dtypes, strict=True)], given


def unbroadcast_operand(op: Operation, g: Value, x: Value) -> Value:
    """Undo the broadcast of `x`, which cannot have been along an axis that only `x` has."""
    others = [y for y in op.operands if y is not x]
    exact = [
        axis
        for axis in range(x.ndim)
        if all(y.ndim < x.ndim - axis or y.shape[axis - x.ndim] == 1 for y in others)
    ]
    return unbroadcast(g, x, exact)


def scale(g: Value, factor: Value | float) -> Value:
    if isinstance(factor, Value):
        return apply("scale", g, factor)
    return g if factor == 1 else -g if factor == -1 else g * factor


def _vjp(partials: Callable[..., Sequence[Any]], op: Operation, g: Value) -> Sequence[Cotangent]:
    return [
        None if factor is None else unbroadcast_operand(op, scale(g, factor), x)
        for x, factor in zip(op.operands, partials(op.result, *op.operands), strict=True)
    ]


def _broadcast_last(name: str, *operands: Value, **given: Any) -> Value | None:
    """f(broadcast(a), b) is broadcast(f(a, b)), which computes less and stores less."""
    inner = [x.made_by(BROADCAST_TO) for x in operands]
    if not any(inner) or not all(x.tensor.is_static for x in operands):
        return None
    sources = [op.operands[0] if op else x for op, x in zip(inner, operands, strict=True)]
    if not all(x.tensor.is_static for x in sources):
        return None
    shape = broadcast_shapes(*(x.shape for x in operands))
    return broadcast_to(apply(name, *sources, **given), shape)


def _simplify(name: str, rule: Callable[..., Value | None] | None, *operands: Value) -> Any:
    simpler = rule(*operands) if rule else None
    return _broadcast_last(name, *operands) if simpler is None else simpler


def broadcasts_safely(op: Operation) -> bool:
    """Whether the operands' shapes are sure to broadcast when the op runs."""
    return len({x for x in op.operands if x.ndim}) <= 1 or when_static(op)


def elementwise(
    name: str,
    ufunc: np.ufunc,
    partials: Callable[..., Sequence[Any]] | None = None,
    *,
    cheap: bool = True,
    simplify: Callable[..., Value | None] | None = None,
    safe: Callable[[Operation], bool] = broadcasts_safely,
    additive: _Additive = lambda op: (),
    doc: str = "",
) -> UfuncDef:
    """Define an op. One with no `partials` has a derivative of zero."""
    definition = UfuncDef(
        f"tensor.{name}",
        doc or f"As `numpy.{ufunc.__name__}`.",
        partial(_infer, ufunc),
        operands=ufunc.nin,
        dimensions=partial(pointwise, additive=additive),
        family=Family.ELEMENTWISE,
        safe=safe,
        cheap=cheap,
        vjp=partial(_vjp, partials) if partials else no_gradient,
        simplify=partial(_simplify, name, simplify),
        sugar=partial(_promote, ufunc),
        ufunc=ufunc,
    )
    register(definition)
    return definition


costly = partial(elementwise, cheap=False)
define_elementwise = partial(define, dimensions=pointwise, family=Family.ELEMENTWISE)
"""For an op with a type rule of its own."""


def where(condition: Value, a: Any, b: Any) -> Value:
    return apply("where", condition, a, b)


def _simpler_scale(g: Value, factor: Value) -> Value | None:
    for known, other in ((factor, g), (g, factor)):
        number = number_of(known)
        if number and math.isfinite(number):
            return other if number == 1 else g * factor
    return None


elementwise(
    "scale",
    np.multiply,
    lambda y, a, b: (b, a),
    simplify=_simpler_scale,
    doc="""A cotangent times a factor, and zero where either is zero whatever the other.

    This keeps the NaNs of discarded work out of a gradient. It is differentiated as a plain
    product, which a `where` on the cotangent would not be.
    """,
)


def _promote_choices(
    builder: OpBuilder, operands: Sequence[Any], given: dict[str, Any]
) -> Arguments:
    if len(operands) != 3:
        return operands, given
    return [convert(builder, operands[0], BOOL), *promote(builder, operands[1:])], given


def _simpler_where(condition: Value, a: Value, b: Value) -> Value | None:
    truth = number_of(condition)
    if truth is not None and a.type == b.type and a.tensor.is_static:
        return a if truth else b
    return _broadcast_last("where", condition, a, b)


def _where_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    condition, a, b = op.operands
    taken, other = where(condition, g, 0), where(condition, 0, g)
    return None, unbroadcast_operand(op, taken, a), unbroadcast_operand(op, other, b)


@define_elementwise(
    "tensor.where",
    operands=3,
    safe=broadcasts_safely,
    cheap=True,
    vjp=_where_vjp,
    simplify=_simpler_where,
    sugar=_promote_choices,
)
def WHERE(op: Operation) -> Sequence[Type]:
    """The second operand where the first is true, and the third elsewhere."""
    condition, a, b = op.operands
    if condition.dtype != BOOL:
        raise TypeMismatchError(f"expected a condition of dtype bool, found {condition.type}")
    if a.dtype != b.dtype:
        raise TypeMismatchError(f"expected choices of one dtype, found {a.dtype} and {b.dtype}")
    return _result(op, a.dtype)


def _simpler_astype(x: Value, *, dtype: DType) -> Value | None:
    return x if x.dtype == dtype else _broadcast_last("astype", x, dtype=dtype)


@define_elementwise(
    "tensor.astype",
    attributes={"dtype": Field(attributes.dtype)},
    safe=always,
    cheap=True,
    vjp=lambda op, g: [astype(g, op.operands[0].dtype)],
    simplify=_simpler_astype,
)
def ASTYPE(op: Operation) -> Sequence[Type]:
    """The operand in another `dtype`. A float becomes an integer by truncation."""
    return _result(op, op.attributes["dtype"])


@define("tensor.stop_gradient", dimensions=pointwise, safe=always, cheap=True, vjp=no_gradient)
def STOP_GRADIENT(op: Operation) -> Sequence[Type]:
    """The operand, as a constant to every derivative. Only an engine may drop it."""
    return [op.operands[0].tensor]
