"""A whole program as one native call."""

import ctypes
import weakref
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from executor import settings
from executor.kernels.python import Raised
from executor.native.blocks import write_function, write_main
from executor.native.destinations import large_outputs
from executor.native.functions import define_functions
from executor.native.llvm import flow
from executor.native.llvm.code import Module, writing
from executor.native.llvm.code import module as current_module
from executor.native.llvm.loader import MachineCode, ObjectCode, compile_module
from executor.native.llvm.machine import new_module
from executor.native.llvm.memory import NULL
from executor.native.llvm.registers import POINTER, Reg, call, constant
from executor.native.python import objects
from executor.native.runtime import contexts, heap
from executor.native.runtime.faults import Fault, fallible, outlined, propagate_failure
from executor.native.runtime.heap import CONTEXT, python
from executor.native.runtime.threads import MIN_WORK_TO_START
from executor.native.values.held import from_parts, to_parts
from executor.native.values.tensors import small_size
from pir.errors import Error, OutOfMemoryError, on_trip
from pir.ir import Program, types_of
from pir.ir.dtypes import BOOL, UINT8
from pir.progress import doing
from pir.scopes import collector_paused
from pir.thread_stack import CURRENT, on_new_stack

# It is entered with the GIL, so that ctypes raises whatever exception it leaves behind.
_ENTRY = ctypes.PYFUNCTYPE(ctypes.c_uint8, ctypes.c_void_p, ctypes.py_object)
_FAILED, _NO_ROOM = 1, 2
_LITTLE_MEMORY = 32 << 20
_RESERVE = 1 << 20
"""The stack that is left for Python and for libraries."""
_RESERVE_FOR_LAPACK = 4 << 20
"""OpenBLAS's threaded LU recurses with frames of half a megabyte."""


@doing("writing native code")
@collector_paused()
def write_program(program: Program, metered: bool = False) -> Module:
    """The function `main` takes the inputs, and leaves the outputs in the context."""
    inputs, outputs = list(program.inputs.values()), list(program.outputs.values())
    given, wanted = types_of(inputs), types_of(outputs)
    large = large_outputs(outputs)

    def main(arguments: Reg) -> None:
        module.function.only_moves_values = True
        parts = to_parts(objects.read_all(arguments, given, borrow=True), given)
        arrays = {position: objects.kept_array(outputs[position].tensor) for position in large}
        addresses = list(map(objects.data_of, arrays.values()))
        thread = python("PyEval_SaveThread", POINTER)
        compute = partial(write_main, program, list(large.values()))
        failed, read = outlined(compute, [*addresses, *parts])
        python("PyEval_RestoreThread", None, thread)
        propagate_failure(failed)
        results = from_parts(read(), wanted)
        objects.new_tuple(results, arrays)
        for result in results:
            result.release()

    with writing(new_module()) as module:
        module.small = small_size(program)
        module.meters = {} if metered else None
        define_functions(program.functions, write_function)
        flow.define("main", [CONTEXT, NULL], fallible(main), attributes="noinline")
        flow.define("enter", [CONTEXT, NULL], partial(_enter, module.function.callee_frames))
    return module


def _enter(frame_bound: int, context: Reg, arguments: Reg) -> Reg:
    """Call `main`, but only if the stack has room for it."""
    reserve = _RESERVE_FOR_LAPACK if current_module().uses_lapack else _RESERVE
    heap.set_stack(heap.STACK_FLOOR(context).get(), reserve, frame_bound)
    with flow.when(heap.stack_room() < frame_bound):
        flow.leave(constant(_NO_ROOM, UINT8))
    return call("@main", BOOL, context, arguments).to(UINT8)


class Executable(NamedTuple):
    """All that a process needs to run a program. The disk cache keeps this."""

    code: ObjectCode
    faults: Sequence[Fault]
    uses_threads: bool
    uses_blas: bool

    @staticmethod
    def of(module: Module) -> "Executable":
        code = compile_module(module)
        return Executable(code, module.faults, module.uses_threads, module.blas_calls > 0)


class NativeProgram:
    """The memory that a call took is kept for the next, while this object lives."""

    def __init__(self, executable: Executable, keeps_memory: bool = True) -> None:
        self._faults = executable.faults
        self._code = MachineCode(executable.code)
        self._main = _ENTRY(self._code.address("enter"))
        self._limit = settings.memory_limit()
        self._max_idle = min(
            contexts.MAX_IDLE_BYTES if keeps_memory else _LITTLE_MEMORY, self._limit // 2
        )
        self._token = object()
        weakref.finalize(self, contexts.forget, self._token).atexit = False
        self._threads = settings.thread_count() if executable.uses_threads else 0
        # BLAS's threads stay busy for a while after a call, so only long batches compete with them.
        self._min_work = MIN_WORK_TO_START if executable.uses_blas else 0
        if executable.uses_blas:
            settings.limit_blas()

    def __call__(self, inputs: Sequence[Any]) -> Sequence[Any]:
        context, has_failed = contexts.acquire(), True
        try:
            context.words[heap.LIMIT.number] = self._limit
            if self._threads:
                context.prepare_workers(self._threads, self._min_work)
            status = self._enter(context, inputs)
            if status == _NO_ROOM:
                needed = context.words[heap.FRAME_BOUND.number]
                status = on_new_stack(partial(self._enter, context, inputs), needed)
            if status == _FAILED:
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
            contexts.release(context, has_failed, self._token, self._max_idle)

    def _enter(self, context: contexts.Context, inputs: Sequence[Any]) -> int:
        context.words[heap.STACK_FLOOR.number] = CURRENT.bottom
        status: int = self._main(context.address, inputs)
        return status
