"""Native forms of the ops on lists, which also serve for stacks."""

from functools import partial

from executor.kernels.lists import EMPTY_POP
from executor.native.llvm.registers import Reg
from executor.native.ops.indexing import checked_position
from executor.native.ops.tables import FormTable
from executor.native.runtime.faults import require
from executor.native.runtime.meters import measure
from executor.native.values.held import Held, NativeList
from executor.native.values.tensors import Scalar, Tensor
from pir.errors import IndexingError
from pir.ir import Operation
from pir.ir.types import ListType

FORMS = FormTable()


def _position(records: NativeList, index: Tensor) -> Reg:
    return checked_position(index.item, records.length, "a list of length")


def _bytes(x: Held) -> Reg | int:
    """The size of a field, for a profile. An inner list is counted where it is appended to."""
    return x.size * x.dtype.itemsize if isinstance(x, Tensor) else 0


@FORMS.eager("cf.list")
def _list(op: Operation) -> Held:
    assert isinstance(op.result.type, ListType)
    return NativeList.empty(op.result.type)


@FORMS.eager("cf.length")
def _length(op: Operation, records: NativeList) -> Held:
    return Scalar(records.length)


@FORMS.eager("cf.get")
def _get(op: Operation, records: NativeList, index: Tensor) -> list[Held]:
    return records.get(_position(records, index))


@FORMS.eager("cf.set")
def _set(op: Operation, records: NativeList, index: Tensor, *record: Held) -> Held:
    wide = records.widened(op.result.type)
    return wide.replaced(_position(records, index), [x.shared() for x in record])


@FORMS.eager("cf.append")
def _append(op: Operation, records: NativeList, *record: Held) -> Held:
    measure("records", lambda: 1)
    for field, x in enumerate(record):
        measure(field, partial(_bytes, x))
    return records.widened(op.result.type).appended([x.shared() for x in record])


@FORMS.eager("cf.split_last")
def _split_last(op: Operation, records: NativeList) -> list[Held]:
    require(records.length > 0, IndexingError, EMPTY_POP)
    return records.split_last()
