"""A list of records is a Python list of tuples, whatever device its arrays are on."""

from typing import Any, TypeAlias

import numpy as np

from executor.kernels.device import HOST, PORTABLE
from executor.kernels.registry import Kernel, binder, kernel, portable
from pir.errors import IndexingError
from pir.ir import Operation

Records: TypeAlias = list[tuple[Any, ...]]

EMPTY_POP = "the stack is empty"


def _position(records: Records, index: Any) -> int:
    i = int(index)
    if not -len(records) <= i < len(records):
        raise IndexingError(f"index {i} is out of bounds for a list of length {len(records)}")
    return i


kernel("cf.length")(lambda records: np.int64(len(records)))
portable("cf.length")(lambda device, records: device.put(np.int64(len(records))))


def _get(op: Operation) -> Kernel:
    fields = 0 if len(op.results) == 1 else slice(None)
    return lambda records, index: records[_position(records, index)][fields]


def _set(records: Records, index: Any, *record: Any) -> Records:
    records[_position(records, index)] = record
    return records


def _append(records: Records, *record: Any) -> Records:
    records.append(record)
    return records


def _split_last(records: Records) -> Any:
    if not records:
        raise IndexingError(EMPTY_POP)
    record = records.pop()
    return (records, *record) if record else records


for _backend in (HOST.library, PORTABLE):
    kernel("cf.list", _backend)(list)
    binder("cf.get", _backend)(_get)
    kernel("cf.set", _backend)(_set)
    kernel("cf.append", _backend)(_append)
    kernel("cf.split_last", _backend)(_split_last)
