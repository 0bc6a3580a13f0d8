"""Failure: code stores the fault's number and details, and each function returns true."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from executor.kernels.registry import OUT_OF_MEMORY, locate_error
from executor.native.llvm import flow
from executor.native.llvm.code import listed, module, once
from executor.native.llvm.flow import leave, rarely, when
from executor.native.llvm.memory import NULL, StructLayout, local, variable
from executor.native.llvm.registers import FALSE, TRUE, Reg, call, constant, select
from executor.native.runtime import heap
from executor.native.runtime.heap import CONTEXT
from pir.dialects.cf.assertions import error_class
from pir.errors import Error, OutOfMemoryError, ShapeError
from pir.ir import Operation
from pir.ir.dtypes import BOOL, FLOAT64, INT64

POLL_INTERVAL = 100_000
"""The fuel of a function: about how many nanoseconds it works before it reads the clock."""


class Fault(NamedTuple):
    kind: type[Error] | str
    """A class, or an assertion's name for one, which each process looks up for itself."""
    message: str
    """A format string, with a `{}` for each detail."""
    op: Operation | None
    details: str = ""
    """For each detail, "i" if it is an integer and "f" if a float."""

    def error(self, details: Sequence[object]) -> Error:
        kind = error_class(self.kind) if isinstance(self.kind, str) else self.kind
        error = kind(self.message.format(*details, *"?" * self.message.count("{}")))
        return error if self.op is None else locate_error(error, self.op)


def require(condition: Reg, kind: type[Error] | str, message: str, *details: Reg) -> None:
    """Go on only if the condition holds. Else the call raises, with the details in the message."""

    def check() -> None:
        faults = module().faults
        kept = details[: heap.MAX_DETAILS]
        letters = "".join("f" if x.dtype.kind == "f" else "i" for x in kept)
        faults.append(Fault(kind, message, module().op, letters))
        with when(rarely(~condition)):
            heap.FAULT(CONTEXT).set(len(faults))
            for position, detail in enumerate(kept):
                wide = FLOAT64 if detail.dtype.kind == "f" else INT64
                heap.DETAILS(CONTEXT, position).set(detail.to(wide))
            flow.jump(module().function.on_failure)

    if not condition.known:
        once((require, condition.text), check)


def require_shape(condition: Reg, message: str, *shown: Reg | Sequence[Reg]) -> None:
    """Like `require`, for a `ShapeError`. Each `{}` of the message shows a size or a shape."""
    fields = ["{}" if isinstance(x, Reg) else f"[{listed(['{}'] * len(x))}]" for x in shown]
    sizes = [size for x in shown for size in ([x] if isinstance(x, Reg) else x)]
    require(condition, ShapeError, message.format(*fields), *sizes)


def propagate_failure(failed: Reg) -> None:
    """Fail too if a callee has failed, with a stored fault or a Python exception."""
    flow.jump(module().function.on_failure, rarely(failed))


@contextmanager
def on_trip(number: Reg) -> Iterator[None]:
    """A fault in the code written within reports this trip, unless an inner loop reports one."""
    function = module().function
    outer = function.on_failure, function.trip
    function.on_failure = module().name("failed")
    function.trip = number if function.trip is None else function.trip
    yield
    with flow.out_of_line(function.on_failure):
        stored = heap.TRIP(CONTEXT).get()
        heap.TRIP(CONTEXT).set(select(stored == 0, number, stored))
        leave(TRUE)
    function.on_failure, function.trip = outer


def allocated(block: Reg) -> Reg:
    require(block != NULL, OutOfMemoryError, OUT_OF_MEMORY)
    return block


def consume_fuel(work: Reg | int) -> None:
    module().function.fuel.add(-work)


def poll(trips: int = 1) -> None:
    """Check for Ctrl-C if the fuel is used up. Every loop and function that may not end does so."""
    fuel = module().function.fuel
    with when(rarely(fuel.add(-8 * trips) < 0)):
        fuel.set(POLL_INTERVAL)
        if module().function.trip is not None:
            heap.PROGRESS(CONTEXT).set(module().function.trip)
        propagate_failure(heap.poll())


def fallible(body: Callable[..., None]) -> Callable[..., Reg]:
    """Make a function's body, which takes the context first and returns whether it failed."""

    def function(context: Reg, *parameters: Reg) -> Reg:
        module().function.fuel = variable(constant(POLL_INTERVAL))
        body(*parameters)
        with flow.out_of_line(module().function.on_failure):
            leave(TRUE)
        return FALSE

    return function


def outlined(
    body: Callable[..., Sequence[Reg]], arguments: Sequence[Reg]
) -> tuple[Reg, Callable[[], list[Reg]]]:
    """Call `body` as a separate function. Returns whether it failed, and a reader of results."""
    results: Sequence[Reg] = ()

    def function(frame: Reg, *parameters: Reg) -> None:
        nonlocal results
        results = body(*parameters)
        StructLayout.holding(results).store(frame, results)

    name = module().name("outlined.")
    flow.define(name, [CONTEXT, NULL, *arguments], fallible(function), "internal", "noinline")
    layout = StructLayout.holding(results)
    frame = local(INT64, layout.size // 8)
    return call(f"@{name}", BOOL, CONTEXT, frame, *arguments), lambda: layout.load(frame)
