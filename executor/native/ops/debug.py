"""The native forms of `cf.keep`, and of assertions and warnings, which seldom enter Python."""

from executor.native.llvm.flow import rarely, when
from executor.native.ops.tables import FormTable
from executor.native.python.callbacks import call_kernel
from executor.native.runtime.faults import require
from executor.native.runtime.heap import MAX_DETAILS
from executor.native.values.held import Held
from executor.native.values.tensors import Tensor
from pir.ir import Operation
from pir.ir.types import INDEX

FORMS = FormTable()


@FORMS.eager("cf.assert")
def _assert(op: Operation, holds: Tensor, *shown: Tensor) -> list[Tensor]:
    if len(shown) <= MAX_DETAILS and all(x.type == INDEX for x in op.operands[1:]):
        error = op.attributes.get("error", "")
        require(holds.item, error, op.attributes["message"], *(x.item for x in shown))
    else:  # only the kernel can format these values
        with when(rarely(~holds.item)):
            call_kernel(op, [holds, *shown])
    return []


@FORMS.eager("tensor.warn")
def _warn(op: Operation, is_due: Tensor) -> list[Tensor]:
    with when(rarely(is_due.item)):
        call_kernel(op, [is_due])
    return []


@FORMS.eager("cf.keep")
def _keep(op: Operation, *operands: Held) -> list[Tensor]:
    """It fuses nothing, so every element of its operands has been computed."""
    return []
