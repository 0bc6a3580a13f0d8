"""A list of records is a Python list of tuples."""

from typing import Any, TypeAlias

import numpy as np

from executor.kernels.registry import Kernel, binder, kernel
from pir.errors import IndexingError
from pir.ir import Operation

Records: TypeAlias = list[tuple[Any, ...]]

EMPTY_POP = "the stack is empty"


def _position(records: Records, index: Any) -> int:
    if not -len(records) <= index < len(records):
        raise IndexingError(f"index {index} is out of bounds for a list of length {len(records)}")
    return int(index)


kernel("cf.list")(list)
kernel("cf.length")(lambda records: np.int64(len(records)))


@binder("cf.get")
def _get(op: Operation) -> Kernel:
    fields = 0 if len(op.results) == 1 else slice(None)
    return lambda records, index: records[_position(records, index)][fields]


@kernel("cf.set")
def _set(records: Records, index: Any, *record: Any) -> Records:
    records[_position(records, index)] = record
    return records


@kernel("cf.append")
def _append(records: Records, *record: Any) -> Records:
    records.append(record)
    return records


@kernel("cf.split_last")
def _split_last(records: Records) -> Any:
    if not records:
        raise IndexingError(EMPTY_POP)
    record = records.pop()
    return (records, *record) if record else records
