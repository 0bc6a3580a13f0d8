"""An op with no native form calls its kernel, in Python. The loop around it stays native."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from executor.kernels.python import quietly
from executor.kernels.registry import fault, resolve
from executor.native.llvm.memory import NULL
from executor.native.llvm.registers import POINTER, Reg, constant
from executor.native.llvm.symbols import address_of
from executor.native.python import objects
from executor.native.runtime import heap
from executor.native.runtime.faults import POLL_INTERVAL, consume_fuel, outlined, propagate_failure
from executor.native.runtime.heap import CONTEXT, python
from executor.native.runtime.meters import measure
from executor.native.values.held import Held, from_parts, to_parts
from pir.ir import Operation, types_of
from pir.ir.dtypes import INT32, INT64


def _caller(op: Operation) -> Callable[..., Sequence[Any]]:
    kernel = resolve(op)

    def run(*operands: Any) -> Sequence[Any]:
        try:
            made = quietly(kernel, *(x[()] if isinstance(x, np.ndarray) else x for x in operands))
        except Exception as error:
            raise fault(error, op) from None
        return [made] if len(op.results) == 1 else made or ()

    return run


def call_kernel(op: Operation, operands: Sequence[Held]) -> list[Held]:
    given, wanted = types_of(op.operands), types_of(op.results)

    def with_gil(*parts: Reg) -> list[Reg]:
        kept = heap.PYTHON_OBJECTS(CONTEXT).get()
        before = python("PyList_Size", INT64, kept)
        arguments = objects.new_tuple(from_parts(parts, given))
        made = python("PyObject_CallObject", POINTER, address_of(_caller(op)), arguments)
        results = objects.read_all(objects.checked(objects.keep(made)), wanted, borrow=False)
        python("PyList_SetSlice", INT32, kept, before, constant(2**62), NULL)
        return to_parts(results, wanted)

    parts = to_parts(operands, given)
    state = python("PyGILState_Ensure", INT32)
    failed, read = outlined(with_gil, parts)
    python("PyGILState_Release", None, state)
    propagate_failure(failed)
    consume_fuel(POLL_INTERVAL)
    measure("callbacks", lambda: 1)
    return from_parts(read(), wanted)
