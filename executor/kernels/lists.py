"""Kernels of the ops on lists. A list of records is a Python list of tuples, on any device."""

from typing import Any, TypeAlias

import numpy as np

from executor.kernels.tables import Kernel, KernelTable
from executor.settings import memory_limit
from pir.devices import HOST, PORTABLE
from pir.errors import IndexingError, OutOfMemoryError
from pir.ir import Operation

KERNELS = KernelTable()

Records: TypeAlias = list[tuple[Any, ...]]

EMPTY_POP = "the stack is empty"
OUT_OF_MEMORY = "out of memory; if a loop's stack is what grows, give the loop `checkpoints`"

_OVERHEAD = 64
"""About how many bytes Python adds to each record, and to each of its fields."""


def _bytes(records: Records) -> int:
    """Estimate a list's size from its last record, less what that shares with the one before."""
    total = _OVERHEAD
    for new, old in zip(*records[:-3:-1], strict=True) if records[1:2] else ():
        if isinstance(new, list):
            total += 0 if new is old else _bytes(new)
        elif new is not old:
            total += _OVERHEAD + (new.nbytes if isinstance(new, np.ndarray) else 0)
    return total * len(records)


def grow(records: Records, record: tuple[Any, ...]) -> None:
    """Append a record. The memory limit is checked a few times for each doubling of the length."""
    records.append(record)
    n = len(records)
    if n < 8 * (n & -n) and _bytes(records) > memory_limit():
        raise OutOfMemoryError(OUT_OF_MEMORY)


def _position(records: Records, index: Any) -> int:
    i = int(index)
    if not -len(records) <= i < len(records):
        raise IndexingError(f"index {i} is out of bounds for a list of length {len(records)}")
    return i


KERNELS.kernel("cf.length")(lambda records: np.int64(len(records)))
KERNELS.portable("cf.length")(lambda device, records: device.put(np.int64(len(records))))


def _get(op: Operation) -> Kernel:
    fields = 0 if len(op.results) == 1 else slice(None)
    return lambda records, index: records[_position(records, index)][fields]


def _set(records: Records, index: Any, *record: Any) -> Records:
    records[_position(records, index)] = record
    return records


def _append(records: Records, *record: Any) -> Records:
    grow(records, record)
    return records


def _split_last(records: Records) -> Any:
    if not records:
        raise IndexingError(EMPTY_POP)
    record = records.pop()
    return (records, *record) if record else records


for _backend in (HOST.library, PORTABLE):
    KERNELS.kernel("cf.list", backend=_backend)(list)
    KERNELS.binder("cf.get", backend=_backend)(_get)
    KERNELS.kernel("cf.set", backend=_backend)(_set)
    KERNELS.kernel("cf.append", backend=_backend)(_append)
    KERNELS.kernel("cf.split_last", backend=_backend)(_split_last)
