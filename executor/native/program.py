"""A whole program as one native call."""

import ctypes
from collections.abc import Sequence
from typing import Any

from executor import settings
from executor.kernels.python import Raised
from executor.native.blocks import BlockWriter, write_function
from executor.native.functions import define_functions
from executor.native.llvm import flow
from executor.native.llvm.code import Module, writing
from executor.native.llvm.machine import MachineCode, new_module
from executor.native.llvm.memory import NULL
from executor.native.llvm.registers import POINTER, Reg
from executor.native.python import objects
from executor.native.runtime import contexts, heap
from executor.native.runtime.faults import fallible, outlined, propagate_failure
from executor.native.runtime.heap import CONTEXT, python
from executor.native.runtime.threads import MIN_WORK_TO_START
from executor.native.values.held import from_parts, to_parts
from executor.native.values.tensors import small_size
from pir.errors import Error, OutOfMemoryError, on_trip
from pir.ir import Function, Program, types_of
from pir.scopes import collector_paused

# It is entered with the GIL, so that ctypes raises whatever exception it leaves behind.
_ENTRY = ctypes.PYFUNCTYPE(ctypes.c_uint8, ctypes.c_void_p, ctypes.py_object)


@collector_paused()
def write_program(program: Program, metered: bool = False) -> Module:
    """The function `main` takes the inputs, and leaves the outputs in the context."""
    inputs, outputs = list(program.inputs.values()), list(program.outputs.values())
    given, wanted = types_of(inputs), types_of(outputs)

    def compute(*parts: Reg) -> list[Reg]:
        writer = BlockWriter(dict(zip(inputs, from_parts(parts, given), strict=True)))
        return to_parts(writer.region(program.block, inputs, outputs), wanted)

    def main(arguments: Reg) -> None:
        module.function.only_moves_values = True
        parts = to_parts(objects.read_all(arguments, given, borrow=True), given)
        thread = python("PyEval_SaveThread", POINTER)
        failed, read = outlined(compute, parts)
        python("PyEval_RestoreThread", None, thread)
        propagate_failure(failed)
        results = from_parts(read(), wanted)
        objects.new_tuple(results)
        for result in results:
            result.release()

    with writing(new_module()) as module:
        module.small = small_size(program)
        module.meters = {} if metered else None
        define_functions(program.functions, write_function)
        flow.define("main", [CONTEXT, NULL], fallible(main))
    return module


class NativeProgram:
    def __init__(self, module: Module) -> None:
        self._faults = module.faults
        self._code = MachineCode(module)
        self._main = _ENTRY(self._code.address("main"))
        self._has_calls = any(isinstance(symbol, Function) for symbol in module.symbols)
        self._limit = settings.memory_limit()
        self._threads = settings.thread_count() if module.uses_threads else 0
        # BLAS's threads stay busy for a while after a call, so only long batches compete with them.
        self._min_work = MIN_WORK_TO_START if module.blas_calls else 0
        if module.blas_calls:
            settings.limit_blas()

    def __call__(self, inputs: Sequence[Any]) -> Sequence[Any]:
        context, has_failed = contexts.acquire(), True
        try:
            context.words[heap.LIMIT.number] = self._limit
            if self._has_calls:
                context.prepare_calls()
            if self._threads:
                context.prepare_workers(self._threads, self._min_work)
            if self._main(context.address, inputs) & 1:
                fault = self._faults[context.take(heap.FAULT) - 1]
                raise fault.error(context.words[heap.DETAILS.number :][: heap.MAX_DETAILS])
            has_failed = False
            outputs: Any = context.kept[-1]
            return list(outputs)
        except Raised as raised:
            raised.unwrap()
        except Error as error:
            trip = context.take(heap.TRIP)
            raise on_trip(error, trip) if trip else error from None
        except MemoryError as error:
            raise OutOfMemoryError(str(error) or "out of memory") from None
        finally:
            contexts.release(context, has_failed)
