"""Computes a large output in the NumPy array that returns it, so that it need not be copied."""

from collections.abc import Sequence

from executor import settings
from executor.native.llvm.registers import Reg, constant
from executor.native.runtime import heap
from executor.native.runtime.faults import allocated
from executor.native.values.tensors import Buffer
from pir.analysis.in_place import InPlace
from pir.dialects.tensor.shapes import RESHAPE
from pir.ir import Value
from pir.ir.traits import Family
from pir.ir.types import TensorType

_MIN_BYTES = 1 << 18


def large_outputs(outputs: Sequence[Value]) -> dict[int, Value]:
    """By position, the first version of each large output: what updates and reshapes make it of."""
    in_place, found = InPlace(), dict[Value, int]()
    for position, x in enumerate(outputs):
        if isinstance(x.type, TensorType) and x.type.size * x.dtype.itemsize >= _MIN_BYTES:
            found.setdefault(_first_version(x, in_place), position)
    total = sum(x.tensor.size * x.dtype.itemsize for x in found)
    is_allowed = total <= settings.memory_limit() // 2  # which does not count NumPy's memory
    return {position: x for x, position in found.items() if is_allowed}


def _first_version(x: Value, in_place: InPlace) -> Value:
    while (op := x.op) is not None:
        if op.is_loop and in_place.versions(op.regions[0].arguments[x.index]):
            before = op.operands[1 + x.index]
        elif op.definition.family is Family.UPDATE or op.definition is RESHAPE:
            before = op.operands[0]
        else:
            break
        is_handed_on = len(before.users) == 1 and sum(y is before for y in op.operands) == 1
        if not is_handed_on or before.tensor.size != x.tensor.size:
            break
        x = before
    return x


def buffer_at(data: Reg, type: TensorType) -> Buffer:
    """A buffer in NumPy's memory. An empty block counts its references, so updates are in place."""
    return Buffer(type.dtype, list(map(constant, type.shape)), data, allocated(heap.allocate(0)))
