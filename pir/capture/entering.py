"""Where a transform calls the user's function, and what is settled when that returns."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from inspect import GEN_SUSPENDED, getgeneratorstate
from typing import Any

from pir.capture import ACTIVE_RUNTIME, runtime
from pir.capture.acting import prefer_python
from pir.capture.exceptions import PENDING, as_refusal, handlers_restored, keep_faults
from pir.capture.exposure import exposed
from pir.capture.functions import call
from pir.capture.regions import OuterState, RegionTrace
from pir.capture.stores import is_scalar, settle_closures
from pir.capture.transfers import Transfer, evaluated, update_twins
from pir.capture.variables import Conflict, identity, is_traced, refuse
from pir.capture.verdicts import is_genuine
from pir.errors import NeedsPythonError
from pir.scopes import setting
from pir.state.holders import Items, Place, is_same
from pir.state.journal import OUTSIDE, Scope, journal
from pir.tracing import trees
from pir.tracing.tracer import Trace, Tracer, active_trace


def enter(function: Any, args: Any, kwargs: Any) -> Any:
    """Call a user's function for a transform, such as `jit` or `grad`."""
    log, trace = journal(), active_trace()
    is_new = trace not in log.entered and not isinstance(trace, RegionTrace)
    with setting(ACTIVE_RUNTIME, ACTIVE_RUNTIME.get(runtime)), ExitStack() as stack:
        if is_new:
            stack.enter_context(handlers_restored())
            stack.enter_context(_whole_function(trace))
        log.note(function, OUTSIDE)
        for x in (*args, *kwargs.values()):
            _note_argument(x)
        given = {name: identity(x) for name, x in kwargs.items()}
        return exposed(call(function, *map(identity, args), **given))


def _note_argument(x: Any) -> None:
    """An argument is from outside, unless the transform has just put tracers in it."""
    log, leaves = journal(), trees.flatten(x)[0]
    if not any(isinstance(leaf, Tracer) for leaf in leaves):
        log.note(x, OUTSIDE)
    elif not log.has_met(x):
        for leaf in leaves:
            log.note(leaf, OUTSIDE)
    log.note(x)


@contextmanager
def _whole_function(trace: Trace) -> Iterator[None]:
    log = journal()
    scope, is_outermost = log.scope(), not log.entered
    scope.trace = trace.parent
    log.entered.add(trace)
    try:
        with log.logging(scope), setting(PENDING, None):
            yield
            if log.failure is not None:
                raise log.failure
            for generator in _suspended() if is_outermost else ():
                if log.is_local(generator):
                    generator.close()
            settle_closures()
            update_twins(is_final=True)
            keep_faults()
            if is_outermost:
                _check_cleanup(trace)
            if not is_outermost or not trace.runs_once:
                _hide_results(scope, trace)
    except Exception as error:
        if not is_genuine(error):
            _unwind(is_outermost)
            raise as_refusal(error) from error.__cause__
        if is_outermost and trace.runs_once and not log.is_exported:
            settle_closures()
            _make_real(error)
        elif any(op.effects for op in trace.builder.root.ops):
            prefer_python("an exception leaves a transformed function that has had effects")
        raise
    finally:
        if is_outermost:
            _abandon_generators()
        log.entered.discard(trace)


def _suspended() -> list[Any]:
    log = journal()
    made = (generator for generator, *_ in reversed(log.generators.values()))
    return [x for x in made if getgeneratorstate(x) == GEN_SUSPENDED and not log.is_outside(x)]


def _abandon_generators() -> None:
    """Close what discarded traces have left open, or its `finally` would run later, for real."""
    for generator in _suspended():
        with suppress(Exception), RegionTrace(OuterState((), ())).running():
            generator.close()


def _make_real(error: Exception) -> None:
    """Have the effects that come before an exception, and put real values in it."""
    journal().give_up_guess("it raises an exception")
    journal().is_reusable = False
    error.args, pairs = evaluated((error.args, tuple(vars(error).items())), Transfer(is_kept=False))
    vars(error).update(pairs)


def _check_cleanup(trace: Trace) -> None:
    """After a fault, `finally` and `__exit__` run only if Python can start the call again."""
    log = journal()
    if log.has_protected_raise and log.stores:
        prints = (op.name == "tensor.print" for top in trace.builder.root.ops for op in top.walk())
        if len(log.performance.actions) > log.stores or any(prints):
            prefer_python("it has output, and a `raise` in a `with` or `try` depends on the data")


def _unwind(is_outermost: bool) -> None:
    managers = journal().performance.entered
    while is_outermost and managers:
        managers.pop().__exit__(None, None, None)


def _hide_results(scope: Scope, trace: Trace) -> None:
    """Traced values end with their trace. Only the running program has them for a place outside."""
    log = journal()
    for saved in scope.changed():
        holder = saved.holder
        now = holder.contents()
        for key, old in saved.changes().items() if log.is_visible(holder.target) else ():
            place, new = Place(holder, key), now.get(key)
            is_read = (id(log.original(holder.target)), key) in scope.read
            is_state = is_read and is_scalar(old) and is_scalar(new) and not is_same(old, new)
            if is_state and not trace.runs_once_in_parent:
                refuse(f"{place} is state that this function cannot carry; use Python's own loop")
            if is_traced(new):
                why = f"{place} is set by a transformed function; read it after the call"
                if isinstance(holder, Items) and type(holder.target) is not list:
                    log.unknown[id(holder.target)] = why
                else:
                    holder.put(key, Conflict(why, NeedsPythonError))
