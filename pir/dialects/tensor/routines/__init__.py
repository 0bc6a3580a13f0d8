"""The op that calls a compiled routine of `scipy.special`. Read `rules.py` next.

The other files are tables with a row for each routine, and are imported when one is first used.
"""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from pir.dialects.tensor.elementwise import broadcasts_safely, define_elementwise, scale
from pir.dialects.tensor.routines.rules import Routine
from pir.dialects.tensor.shapes import broadcast_shapes, unbroadcast
from pir.errors import ProgramError, TypeMismatchError, UnsupportedError, suggestion
from pir.ir import Operation, Value, attributes
from pir.ir.core import Cotangent, Field, Sparse
from pir.ir.dtypes import FLOAT64
from pir.ir.types import TensorType, Type


@cache
def routines() -> Mapping[str, Routine]:
    from pir.dialects.tensor.routines import bessel, elliptic, gamma, holomorphic, integrals, series

    modules = bessel, elliptic, gamma, holomorphic, integrals, series
    return {name: row for module in modules for name, row in module.TABLE.items()}


def _vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    """Each term is built only if its operand is active, since some are long and some refuse."""
    name = op.attributes["function"]
    routine = routines()[name]

    def add_term(position: int, total: Value) -> Value:
        if (slope := routine.slopes[position]) is None:
            raise UnsupportedError(
                f"pir has no derivative of scipy.special.{name} by `{routine.parameters[position]}`"
                "; give it one with pir.custom_jvp, or use pir.stop_gradient",
                op.location,
            )
        if routine.results > 1:
            factor = slope(*op.operands)[op.attributes["result"]]
        else:
            factor = slope(op.result, *op.operands)
        return total + unbroadcast(scale(g, factor), op.operands[position])

    return [Sparse(partial(add_term, position)) for position in range(len(op.operands))]


@define_elementwise(
    "tensor.special",
    operands=(1, 4),
    attributes={"function": Field(attributes.string), "result": Field(attributes.integer, 0)},
    safe=broadcasts_safely,
    vjp=_vjp,
)
def SPECIAL(op: Operation) -> Sequence[Type]:
    """This `function` of `scipy.special` in float64, or one `result` if it has several.

    A degree may be an int64. With the prefix `complex_`, its last two operands and its two results
    are real and imaginary parts.
    """
    name, result = op.attributes["function"], op.attributes["result"]
    if (routine := routines().get(name)) is None:
        raise ProgramError(f"unknown function {name!r}{suggestion(name, routines())}")
    if len(op.operands) != len(routine.parameters):
        raise ProgramError(f"expected {len(routine.parameters)} operands, found {len(op.operands)}")
    if not 0 <= result < routine.results:
        raise ProgramError(f"expected a result from 0 to {routine.results - 1}, found {result}")
    for x, parameter, dtypes in zip(op.operands, routine.parameters, routine.dtypes, strict=True):
        if x.dtype not in dtypes:
            raise TypeMismatchError(f"expected `{parameter}` as {dtypes[0]}, found {x.dtype}")
    return [TensorType(broadcast_shapes(*(x.shape for x in op.operands)), FLOAT64)]
