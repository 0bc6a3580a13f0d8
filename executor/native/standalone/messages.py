"""What went wrong, as a status and as text in a buffer of the calling thread.

Each fault's message becomes a format for `snprintf`, with its line already in it.
"""

import re
from itertools import accumulate

import numpy as np

from executor.native.llvm.code import listed, module, write
from executor.native.llvm.flow import leave, when
from executor.native.llvm.memory import load, offset, store, text
from executor.native.llvm.registers import POINTER, Reg, call, constant, select
from executor.native.llvm.symbols import elements_of
from executor.native.runtime import heap
from executor.native.runtime.faults import Fault
from executor.native.runtime.heap import CONTEXT
from executor.native.standalone.signature import Status
from pir.errors import OutOfMemoryError
from pir.ir.dtypes import FLOAT64, INT32, INT64, UINT8

_BUFFER_BYTES = 1024
_PERCENT = "\0"
"""It stands for the `%` of a conversion, until the text's own have been escaped."""


def buffer() -> Reg:
    module().declare(
        f"@pir.message = internal thread_local global [{_BUFFER_BYTES} x i8] zeroinitializer"
    )
    return Reg("@pir.message", POINTER)


def clear() -> None:
    store(buffer(), constant(0, UINT8))


def say(message: str) -> None:
    _append(text(message))


def _append(pattern: Reg, *values: Reg) -> None:
    module().declare("declare i32 @snprintf(ptr, i64, ptr, ...)")
    used = call("strlen", INT64, buffer())
    arguments = listed([offset(buffer(), used), _BUFFER_BYTES - used, pattern, *values])
    write(f"call i32 (ptr, i64, ptr, ...) @snprintf({arguments})")


class _Conversion:
    """Formatted by Python, it gives C's conversion for a detail of this kind."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __format__(self, spec: str) -> str:
        if self._kind != "f":
            return _PERCENT + "lld"
        return _PERCENT + (spec if re.fullmatch(r"\+?\d{0,2}(\.\d{1,2})?[efg]", spec) else ".15g")


def _pattern(fault: Fault) -> bytes:
    plain = fault._replace(message=fault.message.replace(_PERCENT, ""))
    error = plain.error([_Conversion(kind) for kind in fault.details])
    message = f"{error.location.short}: {error.message}" if error.location else error.message
    return message.replace("%", "%%").replace(_PERCENT, "%").encode(errors="replace") + b"\0"


def report(failed: Reg) -> Reg:
    """Write the message of the context's fault or warning, and return the status."""
    faults = module().faults
    number = select(failed, heap.FAULT(CONTEXT).get(), heap.WARNING(CONTEXT).get())
    with when(number == 0):
        leave(constant(Status.OK, INT32))
    patterns, shapes = list(map(_pattern, faults)), [*dict.fromkeys(x.details for x in faults)]
    distinct = dict.fromkeys(patterns)
    starts = dict(zip(distinct, accumulate(map(len, distinct), initial=0), strict=False))
    rows = [
        (starts[pattern], shapes.index(fault.details), _status(fault))
        for pattern, fault in zip(patterns, faults, strict=True)
    ]
    row = offset(elements_of(np.array(rows, INT32)), 3 * (number - 1), INT32)
    start, shape, status = (load(offset(row, i, INT32), INT32) for i in range(3))
    pattern = offset(elements_of(np.frombuffer(b"".join(distinct), UINT8)), start.to(INT64))
    for i, kinds in enumerate(shapes):
        with when(shape == i):
            words = [heap.DETAILS(CONTEXT, n).pointer for n in range(len(kinds))]
            pairs = zip(words, kinds, strict=True)
            _append(pattern, *(load(word, FLOAT64 if k == "f" else INT64) for word, k in pairs))
    trip = heap.TRIP(CONTEXT).get()
    with when(failed & (trip != 0)):
        _append(text(" (on trip %lld)"), trip)
    return select(failed, status, Status.OK)


def _status(fault: Fault) -> Status:
    return Status.OUT_OF_MEMORY if fault.kind is OutOfMemoryError else Status.FAULT
