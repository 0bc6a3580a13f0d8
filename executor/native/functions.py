"""A function of the program as one of LLVM's, and a call of it.

Arguments pass as their parts, and results through a record on the caller's stack. The caller's
fuel goes in and comes back too, so that Ctrl-C stops a recursion that has no loop in it.
"""

from collections.abc import Callable, Sequence
from functools import partial

from executor.native.llvm import flow
from executor.native.llvm.code import module
from executor.native.llvm.memory import NULL, StructLayout, load, local
from executor.native.llvm.registers import POINTER, Reg, call, constant
from executor.native.runtime.faults import fallible, poll, propagate_failure, require
from executor.native.runtime.heap import CONTEXT, DEPTH, stack_room
from executor.native.values.held import Held, from_parts, kinds, to_parts
from pir.dialects.cf.calls import MAX_DEPTH, TOO_DEEP, CallDepthError
from pir.ir import Function
from pir.ir.dtypes import BOOL, INT64
from pir.ir.types import INDEX

_LARGEST_FRAME = Reg("@largest_frame", POINTER)
_NO_ROOM = (
    "this thread's stack is full after {} nested calls; "
    "does this recursion ever end? If so, use the interpreter"
)


def _returned(function: Function) -> StructLayout:
    return StructLayout(kinds(INDEX, *function.results))


def define_functions(
    functions: Sequence[Function], write_body: Callable[[Function, list[Held]], Sequence[Held]]
) -> None:
    """`write_body` takes over the arguments' references, and gives those of the results."""
    frame_sizes = [0]

    def body(function: Function, record: Reg, fuel: Reg, *parts: Reg) -> None:
        text = module().function
        text.fuel.set(fuel)
        poll()
        results = write_body(function, from_parts(parts, function.parameters))
        returned = to_parts(results, function.results)
        _returned(function).store(record, [text.fuel.get(), *returned])
        frame_sizes.append(text.frame_bound(len(parts)))

    module().symbols.update((function, module().name("function.")) for function in functions)
    for function in functions:
        parts = [constant(0, *kind) for kind in kinds(*function.parameters)]
        name, parameters = module().symbols[function], [CONTEXT, NULL, constant(0), *parts]
        flow.define(name, parameters, fallible(partial(body, function)), "internal", "noinline")
    module().declare(f"{_LARGEST_FRAME.text} = internal constant i64 {max(frame_sizes)}")


def call_function(function: Function, arguments: Sequence[Held]) -> list[Held]:
    depth, fuel, layout = DEPTH(CONTEXT).get(), module().function.fuel, _returned(function)
    require(depth < MAX_DEPTH, CallDepthError, TOO_DEEP)
    require(stack_room() > load(_LARGEST_FRAME, INT64), CallDepthError, _NO_ROOM, depth)
    record, parts = local(INT64, layout.size // 8), to_parts(arguments, function.parameters)
    DEPTH(CONTEXT).set(depth + 1)
    name = f"@{module().symbols[function]}"
    propagate_failure(call(name, BOOL, CONTEXT, record, fuel.get(), *parts))
    DEPTH(CONTEXT).set(depth)
    left, *results = layout.load(record)
    fuel.set(left)
    return from_parts(results, function.results)
