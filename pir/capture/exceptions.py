"""`raise`, `try` and `with`."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from pir.capture.acting import catch_up
from pir.capture.classes import lookup, overload
from pir.capture.functions import call
from pir.capture.libraries import is_library
from pir.capture.strings import as_message, formattable
from pir.capture.variables import Deferred, refuse
from pir.capture.verdicts import is_genuine, vouch
from pir.dialects.cf.assertions import error_class, name_error
from pir.dialects.cf.callbacks import KEEP
from pir.errors import Error
from pir.ir.types import TensorType
from pir.location import Location
from pir.scopes import setting
from pir.state.holders import MISSING
from pir.state.journal import journal
from pir.tracing.tracer import active_trace, current_trace

_HANDLERS: ContextVar[tuple[Callable[[], Any], ...]] = ContextVar("handlers", default=())


def raising(error: Any) -> Any:
    """Prepare an exception that the user's code raises on purpose."""
    error = call(error) if isinstance(error, type) and issubclass(error, BaseException) else error
    if isinstance(error, Exception):
        vouch(error)
    return error


def refusals() -> Any:
    """What a first `except` must name, so as to pass on an exception that is pir's own."""
    error = sys.exception()
    return () if error is None or is_genuine(error) else BaseException


def may_wait(error: Exception) -> bool:
    """Whether an error can be left for the program to raise, if it ever gets there."""
    return is_genuine(error) and (not isinstance(error, Error) or _origin(error)[1])


def _origin(error: BaseException) -> tuple[Location, bool]:
    """The user's line that an error came from, and whether it was raised right there."""
    frames = list(traceback.walk_tb(error.__traceback__))
    users = [pair for pair in frames if not is_library(pair[0].f_globals.get("__name__"))]
    frame, line = (users or frames)[-1]
    return Location(frame.f_code.co_filename, line), frame is frames[-1][0]


def as_refusal(error: Exception) -> Exception:
    """Make an error that tracing has caused one of pir's, which names the line."""
    if isinstance(error, Error | Warning | RecursionError | MemoryError) or is_genuine(error):
        return error
    made = error_class(name_error(type(error)))(str(error), _origin(error)[0])
    return made.with_traceback(error.__traceback__)


def is_handled(kind: type) -> bool:
    return any(issubclass(kind, kinds()) for kinds in _HANDLERS.get())


def record_raise(error: Exception) -> None:
    location, _ = _origin(error)
    if is_handled(type(error)):
        refuse(
            f"whether {location} raises depends on the data, so `except` cannot catch it; "
            "test the condition with `if` instead"
        )
    journal().has_protected_raise |= bool(_HANDLERS.get())
    error.args = tuple(map(formattable, error.args))
    message, operands = as_message(error.message if isinstance(error, Error) else str(error))
    is_variable = type(error) is NameError and error.name not in (None, *_declared(error))
    kind = UnboundLocalError if is_variable else type(error)
    builder = active_trace().builder
    with builder.at(location):
        builder.op("cf.assert", False, *operands, message=message, error=name_error(kind))


def _declared(error: Exception) -> list[Any]:
    """The name in an error from a lookup among globals. Any other is about a block's variable."""
    return [] if _origin(error)[1] else [getattr(error, "name", None)]


@contextmanager
def protected(kinds: Callable[[], Any]) -> Iterator[None]:
    """The body of a `try`. No handler can run in the program, so a fault there starts Python."""
    if (trace := current_trace()) is None:
        yield
        return
    start = len(trace.builder.root.ops)
    with setting(_HANDLERS, (*_HANDLERS.get(), kinds)):
        try:
            yield
        finally:
            if current_trace() is trace and len(trace.builder.root.ops) > start:
                journal().has_handlers = True
                keep_faults(start)


def keep_faults(start: int = 0) -> None:
    """Within a `try`, make the trace's ops from this position on run if they may fail."""
    if not any(kinds() for kinds in _HANDLERS.get()):
        return
    builder = active_trace().builder
    ops, builder.root.ops[start:] = builder.root.ops[start:], []
    for op in ops:
        builder.root.ops.append(op)
        results = [x for x in op.results if isinstance(x.type, TensorType)]
        is_kept = any(user.definition is KEEP for x in results for user in x.users)
        if op.operands and results and not (op.regions or op.definition.safe(op) or is_kept):
            with builder.inside(builder.root):
                builder.create(KEEP, results, {})


class managed:
    """Stands for the context manager of a `with`, whose methods are calls like any other."""

    def __init__(self, manager: Any) -> None:
        self._manager, self._stack = manager, ExitStack()

    def _method(self, name: str, *args: Any) -> Any:
        manager = self._manager
        if type(manager) is Deferred:
            return call(call(getattr, manager, name), *args)
        if lookup(type(manager), name) is MISSING:
            kind = type(manager).__name__
            raise TypeError(f"{kind!r} object does not support the context manager protocol")
        return (overload(manager, name) or (lambda *xs: call(getattr(manager, name), *xs)))(*args)

    def __enter__(self) -> Any:
        made = self._method("__enter__")
        if overload(self._manager, "__exit__"):
            self._stack.enter_context(protected(tuple))
        return made

    def __exit__(self, kind: Any, error: Any, trace: Any) -> bool:
        self._stack.close()
        if journal().has_acted and active_trace().runs_once:
            try:
                catch_up()
            except Exception as fault:
                self._method("__exit__", type(fault), fault, fault.__traceback__)
                raise
        if error is None or is_genuine(error):
            swallows = self._method("__exit__", kind, error, trace)
            return error is not None and type(swallows) is not Deferred and bool(swallows)
        if journal().has_acted:  # it may hold something real, such as a lock
            self._method("__exit__", kind, error, trace)
        return False
