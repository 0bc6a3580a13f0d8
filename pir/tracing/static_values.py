"""Evaluates a traced array while tracing, where that is possible.

Python sometimes needs a concrete value: to index a list, or to call a function that pir lacks. A
value is *static* if it depends only on constants, on the arrays that the function closes over and
on its integer arguments. `jit` compiles again when one that was used in this way changes.
"""

from collections.abc import Container
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from pir.dialects.builtin import INPUT
from pir.dialects.cf.callbacks import has_callbacks
from pir.dialects.tensor.constants import as_array, constant_of
from pir.errors import DomainError, IndexingError, TypeMismatchError
from pir.ir import Builder, Operation, Program, Rewriter, Value
from pir.ir.backend import backend
from pir.ir.traits import Effect
from pir.location import caller
from pir.passes.dead_code import remove_dead_code
from pir.passes.effects import remove_effects
from pir.tracing.tracer import Trace, Tracer, active_trace, value_of

WHY_NOT_CAPTURED: ContextVar[str] = ContextVar("uncaptured", default="")
"""Why the running function was not captured, if it was not."""

_Reads: TypeAlias = list[tuple[Trace, Value, Any]]
"""The inputs that a value was computed from, each with its trace and its contents."""


def static_value(x: Tracer, is_heavy: bool = False, is_size: bool = False) -> Any:
    """`x` as a Python number, a NumPy scalar or a read-only array. None if it is not static.

    With `is_heavy`, the loops that compute it may be long, and are worth compiling. With `is_size`,
    the integers behind it become constants, since other sizes would make another program anyway.
    """
    specialized: _Reads = []
    try:
        array = _evaluate(value_of(x), active_trace(), specialized, is_heavy)
    except (IndexingError, DomainError):
        array = None  # the op fails, but the program may never reach it
    if array is None:
        return None
    for trace, value, contents in specialized:
        trace.specialized.add(value)
        if is_size and not value.ndim and value.dtype.kind in "iu":
            trace.sizes[value] = contents
    array = np.asarray(array).view()
    array.flags.writeable = False
    return array.item() if x.weak else array if x.is_array else array[()]


def require_static(x: Tracer, subject: str, remedy: str) -> Any:
    if (value := static_value(x)) is None:
        message = f"{subject} is known only when the program runs; {remedy}"
        why = WHY_NOT_CAPTURED.get()
        raise TypeMismatchError(f"{message} ({why})" if why else message, caller())
    return value


def depends_only_on(x: Tracer, given: Container[Value]) -> bool:
    """Whether `x` would be static if these inputs were."""

    def holds(value: Value, trace: Trace) -> bool:
        inputs = [op.result for op in _ancestors(value) if op.definition is INPUT]
        for source in (trace.sources.get(each) for each in inputs if each not in given):
            if isinstance(source, Tracer) and trace.parent is not None:
                if not holds(source.cell.initial, trace.parent):
                    return False
            elif source is None:
                return False
        return True

    return holds(value_of(x), active_trace())


def _ancestors(value: Value) -> list[Operation]:
    found: set[Operation] = set()
    pending = [value]
    while pending:
        op = pending.pop().op
        if op is not None and op not in found:
            found.add(op)
            pending += op.reads()
    return [op for op in value.block.ops if op in found]


def _evaluate(value: Value, trace: Trace, specialized: _Reads, is_heavy: bool) -> Any:
    if (constant := constant_of(value)) is not None:
        return constant
    if value.made_by(INPUT):
        if any(trace.imported.get(cell) is value for cell in trace.varying):
            return None
        source = trace.sources.get(value)
        contents = as_array(source) if isinstance(source, np.ndarray | np.integer | int) else None
        if isinstance(source, Tracer) and trace.parent is not None:
            contents = _evaluate(source.cell.initial, trace.parent, specialized, is_heavy)
        specialized.append((trace, value, contents))
        return contents
    ops = _ancestors(value)
    if any(op.effects & Effect.STACK for op in ops):
        return None
    rewriter = Rewriter(Builder())
    for op in ops:
        rewriter.visit(op)
    rewriter.builder.output("value", rewriter.values[value])
    program = remove_dead_code(remove_effects(Program(rewriter.builder.root)))
    if has_callbacks(program):
        return None
    originals = {op.attributes["name"]: op.result for op in ops if op.definition is INPUT}
    inputs = []
    for name, declared in program.inputs.items():
        if not declared.users:
            program.block.ops.remove(declared.owner)  # type: ignore[arg-type]
        elif (given := _evaluate(originals[name], trace, specialized, is_heavy)) is None:
            return None
        else:
            inputs.append(given)
    if is_heavy and any(op.is_loop for op in program.walk()):
        return backend().compile(program.block, "native", keeps_memory=False)(inputs)[0]
    return backend().compile(program.block, "interpreter", optimize=False)(inputs)[0]
