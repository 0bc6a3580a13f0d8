"""An assertion returns to Python only to fail."""

from executor.native.llvm.flow import rarely, when
from executor.native.ops.forms import form
from executor.native.python.callbacks import call_kernel
from executor.native.values.tensors import Tensor
from pir.ir import Operation


@form("cf.assert")
def _check(op: Operation, holds: Tensor, *shown: Tensor) -> list[Tensor]:
    with when(rarely(~holds.item)):
        call_kernel(op, [holds, *shown])
    return []
