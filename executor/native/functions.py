"""A function of the program as one of LLVM's, and a call of it.

Arguments pass as their parts, and results through a record on the caller's stack. The caller's
fuel goes in and comes back too, so that Ctrl-C stops a recursion that has no loop in it.
"""

from collections.abc import Callable, Sequence

from executor.native.llvm import flow
from executor.native.llvm.code import module
from executor.native.llvm.memory import NULL, StructLayout, load, local
from executor.native.llvm.registers import POINTER, Reg, call, constant
from executor.native.runtime.faults import fallible, poll, propagate_failure, require
from executor.native.runtime.heap import CONTEXT, DEPTH, STACK_FLOOR
from executor.native.values.held import Held, from_parts, kinds, to_parts
from pir.dialects.cf.calls import MAX_DEPTH, TOO_DEEP, CallDepthError
from pir.ir import Function
from pir.ir.dtypes import BOOL, INT64

_LARGEST_FRAME = Reg("@largest_frame", POINTER)
_SPILLS = 3
"""With the registers that it spills, a function may take this many times its `alloca`s."""
_NO_ROOM = (
    "this thread's stack is full after {} nested calls; "
    "does this recursion ever end? If so, use the interpreter"
)


def _returned(function: Function) -> StructLayout:
    return StructLayout([(INT64, 1), *(kind for type in function.results for kind in kinds(type))])


def define_functions(
    functions: Sequence[Function], write_body: Callable[[Function, list[Held]], Sequence[Held]]
) -> None:
    """`write_body` takes over the arguments' references, and gives those of the results."""
    module().symbols.update((function, module().name("function.")) for function in functions)
    largest = max((_define(function, write_body) for function in functions), default=0)
    module().declare(f"{_LARGEST_FRAME.text} = internal constant i64 {_SPILLS * largest}")


def _define(
    function: Function, write_body: Callable[[Function, list[Held]], Sequence[Held]]
) -> int:
    """Returns the bytes of stack that its `alloca`s take."""
    size = 0

    def body(record: Reg, fuel: Reg, *parts: Reg) -> None:
        nonlocal size
        current = module().function
        current.fuel.set(fuel)
        poll()
        results = to_parts(
            write_body(function, from_parts(parts, function.parameters)), function.results
        )
        for cell, part in zip(
            _returned(function).cells(record), [current.fuel.get(), *results], strict=True
        ):
            cell.set(part)
        size = current.stack_bytes + current.callee_bytes

    parts = [constant(0, *kind) for type in function.parameters for kind in kinds(type)]
    parameters = [CONTEXT, NULL, constant(0), *parts]
    flow.define(module().symbols[function], parameters, fallible(body), "internal", "noinline")
    return size


def call_function(function: Function, arguments: Sequence[Held]) -> list[Held]:
    depth, fuel, layout = DEPTH(CONTEXT).get(), module().function.fuel, _returned(function)
    room = call("llvm.stacksave.p0", POINTER).bits_as(INT64) - STACK_FLOOR(CONTEXT).get()
    require(depth < MAX_DEPTH, CallDepthError, TOO_DEEP)
    require(room > load(_LARGEST_FRAME, INT64), CallDepthError, _NO_ROOM, depth)
    record, parts = local(INT64, layout.size // 8), to_parts(arguments, function.parameters)
    DEPTH(CONTEXT).set(depth + 1)
    name = f"@{module().symbols[function]}"
    propagate_failure(call(name, BOOL, CONTEXT, record, fuel.get(), *parts))
    DEPTH(CONTEXT).set(depth)
    left, *results = (cell.get() for cell in layout.cells(record))
    fuel.set(left)
    return from_parts(results, function.results)
