"""An op with no native form calls its kernel, in Python. The loop around it stays native."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from executor.kernels.python import quietly
from executor.kernels.registry import fault, resolve
from executor.native.llvm.flow import when
from executor.native.llvm.memory import NULL, Word, local, variable
from executor.native.llvm.registers import POINTER, Reg, constant
from executor.native.llvm.symbols import address_of
from executor.native.python import objects
from executor.native.runtime import heap
from executor.native.runtime.faults import POLL_INTERVAL, consume_fuel, outlined, propagate_failure
from executor.native.runtime.heap import CONTEXT, python
from executor.native.runtime.meters import measure
from executor.native.values.held import Held, from_parts, to_parts
from executor.native.values.positions import every
from executor.native.values.tensors import Buffer
from pir.ir import Operation, types_of
from pir.ir.dtypes import INT32, INT64


class _Caller:
    """Runs an op's kernel. A process that loads it from the disk cache finds its own kernel."""

    def __init__(self, op: Operation) -> None:
        self._op, self._kernel = op, resolve(op)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Caller, (self._op,)

    def __call__(self, *operands: Any) -> Sequence[Any]:
        given = (x[()] if isinstance(x, np.ndarray) else x for x in operands)
        try:
            made = quietly(self._kernel, *given)
        except Exception as error:
            raise fault(error, self._op) from None
        return [made] if len(self._op.results) == 1 else made or ()


def call_kernel(op: Operation, operands: Sequence[Held]) -> list[Held]:
    given, wanted = types_of(op.operands), types_of(op.results)

    def with_gil(*parts: Reg) -> list[Reg]:
        kept = heap.PYTHON_OBJECTS(CONTEXT).get()
        before = python("PyList_Size", INT64, kept)
        arguments = objects.new_tuple(from_parts(parts, given))
        made = python("PyObject_CallObject", POINTER, address_of(_Caller(op)), arguments)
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


def call_compiled(function: Reg, arguments: Sequence[Any]) -> None:
    """Call a function of an extension module, which keeps no argument, and drop its result.

    An argument is a row-major buffer, which the function sees as an array; an integer in a
    register; or any object that is known now.
    """
    state = python("PyGILState_Ensure", INT32)
    made = [_new_reference(x) for x in arguments]
    result = variable(NULL)
    with when(every(x != NULL for x in made)):
        vector = local(POINTER, len(made))
        for position, x in enumerate(made):
            Word(position, POINTER)(vector).set(x)
        count = constant(len(made))
        result.set(python("PyObject_Vectorcall", POINTER, function, vector, count, NULL))
    for x in [*made, result.get()]:
        python("Py_DecRef", None, x)
    python("PyGILState_Release", None, state)
    propagate_failure(result.get() == NULL)


def _new_reference(x: Any) -> Reg:
    if isinstance(x, Buffer):
        return objects.array_over(x)
    if isinstance(x, Reg):
        return python("PyLong_FromLongLong", POINTER, x)
    python("Py_IncRef", None, address_of(x))
    return address_of(x)
