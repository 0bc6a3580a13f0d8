"""How traced code acts on Python: by a callback when the program runs, or for real while tracing.

To act for real is possible only where a line runs exactly once in the call. All that the program
would have done before then is done first, and the program is not used for another call.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from pir.capture.variables import needs_python
from pir.dialects.builtin import INPUT
from pir.dialects.cf.callbacks import call_back
from pir.ir import Builder, Program, Rewriter, Value
from pir.ir.traits import Effect
from pir.ir.types import TensorType
from pir.numpy._eager import execute
from pir.state.call import Milestone
from pir.state.journal import journal
from pir.state.performance import Action, act
from pir.tracing.tracer import Trace, Tracer, active_trace, current_trace, lift, untraced, value_of


def call_at_run_time(
    action: Action, operands: Sequence[Any], types: Sequence[TensorType] = (), label: str = "effect"
) -> Sequence[Value]:
    log, trace, values = journal(), active_trace(), list(map(value_of, operands))
    performance = log.performance
    performance.actions.append(action)
    may_be_late = log.may_repeat  # as in a backward rule
    if log.is_exported or may_be_late or (types and operands):
        function = performance.bound(action)
        function.__name__ = label
        return call_back(trace.builder, function, values, types)
    number = trace.builder.constant(len(performance.actions) - 1)
    return call_back(trace.builder, act, [number, *values], types)


def perform(action: Action, operands: Sequence[Any]) -> None:
    """Have an effect that gives no result."""
    if operands or not may_act_now():
        call_at_run_time(action, operands)
    else:
        performance = journal().performance
        with untraced():
            action(performance, ())


def may_act_now() -> bool:
    """Whether to act while tracing would cost nothing, and keep the order of effects."""
    return not journal().is_reusable and active_trace().runs_once and not has_pending_effects()


def has_pending_effects() -> bool:
    settled = journal().settled
    for trace in active_trace().ancestry():
        ops = trace.builder.root.ops
        for position in range(settled.get(trace, 0), len(ops)):
            if ops[position].effects & Effect.REQUIRED:
                return True
            settled[trace] = position + 1
    return False


def prefer_python(why: str) -> None:
    """Leave the whole call to Python, if that is still possible."""
    if journal().is_reusable:
        needs_python(why)


def prepare_to_act(why: str) -> None:
    log, root = journal(), active_trace().root
    if not active_trace().runs_once:
        needs_python(f"{why}, which cannot happen as often as this line runs; use pir.callback")
    if any(_is_callers(cell.memory) for cell in root.overwritten):
        prefer_python(f"{why}, and it would not see a write to an array")
    if log.has_protected_raise and log.stores:  # only Python, starting again, would clean up
        prefer_python(f"{why}, and a `raise` in a `with` or `try` depends on the data")
    log.give_up_reuse(why)


@contextmanager
def acting(why: str, arrays: Sequence[tuple[Tracer, Any]] = ()) -> Iterator[None]:
    """Let a `with` block act for real. `arrays` pairs tracers with arrays that it may write to."""
    log, root = journal(), active_trace().root
    prepare_to_act(why)
    catch_up()
    watched = [(x, array, array.copy()) for x, array in (*arrays, *_callers_arrays(root))]
    try:
        with log.following():
            yield
    finally:
        for x, array, before in watched:
            if array.tobytes() != before.tobytes():
                x[...] = lift(array.copy())


def _is_callers(array: Any) -> bool:
    return id(array) in active_trace().root.arrays or any(x is array for x in journal().arguments)


def _callers_arrays(root: Trace) -> list[tuple[Tracer, Any]]:
    """They may now change before the program runs, so its inputs become copies."""
    assert root.arguments is not None
    for value, given in root.arguments.items():
        root.arguments[value] = given.copy() if isinstance(given, np.ndarray) else given
    for read in root.arrays.values():
        if root.hidden[read.position] is read.array:
            root.hidden[read.position] = root.sources[read.tracer.cell.initial] = read.array.copy()
    given = [(x, x.cell.memory) for x in journal().inputs if x.cell.memory is not None]
    return [*given, *((read.tracer, read.array) for read in root.arrays.values())]


def catch_up() -> None:
    """Run what has been traced so far, if it has effects. The whole program will skip those."""
    log = journal()
    log.has_acted = True
    log.performance.inputs = [*log.arguments, *active_trace().root.closed_over()]
    if not has_pending_effects():
        return
    if log.is_exported:
        needs_python("this must happen after effects of a program that does not run yet")
    try:
        while log.milestones:
            _run_up_to(log.milestones[0])
            del log.milestones[0]
        _run_up_to(Milestone(active_trace()))
    except Exception as error:
        log.failure = error
        for milestone in log.milestones:
            milestone.is_missed = True
        raise
    finally:
        log.settled.update((x, len(x.builder.root.ops)) for x in active_trace().ancestry())


@contextmanager
def cleaned_up_block() -> Iterator[Milestone]:
    """Gives the block's start. If the call fails before that, there is nothing to clean up."""
    log, start = journal(), Milestone(trace := current_trace())
    if trace is not None and trace.runs_once and has_pending_effects():
        log.milestones.append(start)
    try:
        yield start
    finally:
        log.milestones = [x for x in log.milestones if x is not start]


def _run_up_to(end: Milestone) -> None:
    (program, inputs), performance = _prefix(end), journal().performance
    with untraced(), performance.running(is_partial=True):
        execute(program, inputs)


def _prefix(end: Milestone) -> tuple[Program, list[Any]]:
    """The ops of the nested traces up to a point as one program, and the values of its inputs."""
    assert end.trace is not None
    copy, inputs = Rewriter(Builder()), []
    for trace in list(end.trace.ancestry())[::-1]:
        assert trace.arguments is not None
        sources = trace.sources | trace.arguments
        for op in trace.builder.root.ops[: end.length if trace is end.trace else None]:
            given = sources[op.result] if op.definition is INPUT else None
            if isinstance(given, Tracer):
                (copy.values[op.result],) = copy.map([given.cell.initial])
                continue
            copy.visit(op)
            inputs += [given] * (op.definition is INPUT)
    return Program(copy.builder.root), inputs
