"""The function that C calls.

Each call has a context of its own, on its stack, and gives back all its memory and threads before
it returns. So any threads may call it at once, and there is nothing to set up or to free.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from executor.native.blocks import write_function, write_main
from executor.native.destinations import large_outputs
from executor.native.functions import define_functions
from executor.native.llvm import flow
from executor.native.llvm.code import FunctionText, module
from executor.native.llvm.flow import when
from executor.native.llvm.memory import NULL, copy, store
from executor.native.llvm.registers import POINTER, Reg, call, constant, select
from executor.native.llvm.symbols import elements_of
from executor.native.runtime import heap
from executor.native.runtime.faults import (
    allocated,
    fallible,
    outlined,
    propagate_failure,
    require,
    require_shape,
)
from executor.native.runtime.heap import CONTEXT
from executor.native.standalone import contexts, messages
from executor.native.standalone.signature import Parameter, Signature, Status
from executor.native.values import half
from executor.native.values.held import from_parts, to_parts, to_representation
from executor.native.values.positions import every, product
from executor.native.values.tensors import Buffer, Tensor, check_size, small_size, stored
from pir.errors import InputError
from pir.ir import Program
from pir.ir.dtypes import BOOL, INT32

_SPILLS = 64 << 10
"""What frames are taken to need beyond their variables, where the sure bound is larger."""


def define_entry(signature: Signature, program: Program) -> None:
    module().small = small_size(program)
    define_functions(program.functions, write_function)
    inputs = [x for p in signature.inputs for x in (NULL, *[constant(0)] * len(p.sizes))]
    parameters = [*inputs, *(NULL for p in signature.outputs for _ in range(1 + len(p.sizes)))]
    body = fallible(partial(_main, signature, program))
    flow.define("pir.main", [CONTEXT, *parameters], body, "internal", "noinline")
    flow.define("pir.call", [CONTEXT, *parameters], partial(_call, module().function), "internal")

    def entry(*given: Reg) -> Reg:
        return call("@pir.call", INT32, contexts.new(), *given)

    flow.define(signature.name, parameters, entry)
    flow.define(signature.message_function, [], messages.buffer)


def _stack_needed(frames: FunctionText) -> int:
    return min(frames.callee_frames, frames.callee_bytes + _SPILLS)


def _call(frames: FunctionText, context: Reg, *given: Reg) -> Reg:
    messages.clear()
    contexts.set_limits(frames.callee_frames)
    with when(heap.stack_room() < _stack_needed(frames)):
        messages.say("this thread's stack is too small for the function")
        flow.leave(constant(Status.STACK_TOO_SMALL, INT32))
    with contexts.resources():
        failed = call("@pir.main", BOOL, context, *given)
    return messages.report(failed)


def _main(signature: Signature, program: Program, *given: Reg) -> None:
    module().function.only_moves_values = True
    rest, large = iter(given), large_outputs(list(program.outputs.values()))
    large = {i: x for i, x in large.items() if signature.outputs[i].type.is_static}
    values = [_read(parameter, rest) for parameter in signature.inputs]
    places = [[next(rest) for _ in range(1 + len(p.sizes))] for p in signature.outputs]
    for parameter, pointers in zip(signature.outputs, places, strict=True):
        _require_pointers(parameter, pointers, constant(parameter.type.size == 0, BOOL))
    parts = to_parts(values, [parameter.type for parameter in signature.inputs])
    compute = partial(write_main, program, list(large.values()))
    failed, read = outlined(compute, [*(places[i][0] for i in large), *parts])
    propagate_failure(failed)
    results = from_parts(read(), [parameter.type for parameter in signature.outputs])
    _write(signature.outputs, places, [stored(x) for x in results if isinstance(x, Tensor)])


def _require_pointers(parameter: Parameter, pointers: Sequence[Reg], is_empty: Reg) -> None:
    is_given = every(pointer != NULL for pointer in pointers) | is_empty
    require(is_given, InputError, f"expected a pointer for {parameter.name}, found NULL")


def _read(parameter: Parameter, given: Iterator[Reg]) -> Tensor:
    type, data, default = parameter.type, next(given), parameter.default
    shape = [next(given) if i in parameter.sizes else constant(n) for i, n in enumerate(type.shape)]
    if default is not None:
        is_left_out = data == NULL
        data = select(is_left_out, elements_of(np.ascontiguousarray(default)), data)
        shape = [select(is_left_out, n, size) for n, size in zip(default.shape, shape, strict=True)]
    message = f"expected sizes of {parameter.name} that are not negative, found {{}}"
    require_shape(every(size >= 0 for size in shape), message, shape)
    check_size(shape)
    _require_pointers(parameter, [data], product(shape) == 0)
    x = to_representation(Buffer(type.dtype, shape, data, CONTEXT).shared(), type)
    assert isinstance(x, Tensor)
    return x


def _write(
    outputs: Sequence[Parameter], places: Sequence[Sequence[Reg]], results: Sequence[Buffer]
) -> None:
    """An output whose size varies is the caller's to free, but only if the call succeeds."""
    varying = [i for i, parameter in enumerate(outputs) if parameter.sizes]
    made = {i: call("malloc", POINTER, results[i].bytes + 1) for i in varying}
    if made:
        is_made = every(pointer != NULL for pointer in made.values())
        with when(~is_made):
            for pointer in made.values():
                call("free", None, pointer)
            allocated(NULL)
    for i, (parameter, (place, *sizes), x) in enumerate(zip(outputs, places, results, strict=True)):
        if i in made:
            store(place, made[i])
        for axis, size in zip(parameter.sizes, sizes, strict=True):
            store(size, x.shape[axis])
        with when(x.data != (data := made.get(i, place))):
            copy(data, x.data, x.size, half.in_memory(x.dtype))
