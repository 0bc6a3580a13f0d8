"""Brings the ranges of a program's integers to their registers."""

from executor.native.llvm.code import module
from executor.native.llvm.registers import Reg, constant
from executor.native.values.held import Held
from executor.native.values.tensors import Scalar
from pir.analysis.ranges import ANY, Ranges
from pir.ir import Value
from pir.ir.dtypes import INT64
from pir.ir.types import INDEX


def ranges() -> Ranges:
    return module().shared(Ranges)


def with_bounds(x: Value, held: Held) -> Held:
    """Tell an integer's register its range, so that the checks which cannot fail are left out."""
    if x.type != INDEX or not isinstance(held, Scalar) or held.reg.known is not None:
        return held
    least, most = bounds = ranges().interval(x)
    if bounds == ANY:
        return held
    return Scalar(constant(least) if least == most else Reg(held.reg.text, INT64, bounds=bounds))
