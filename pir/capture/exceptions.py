"""`raise`, `try` and `with`."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from pir.capture import prelude
from pir.capture.acting import catch_up, cleaned_up_block
from pir.capture.classes import lookup, overload
from pir.capture.functions import call
from pir.capture.libraries import is_library, is_never_users
from pir.capture.strings import as_message, format_, formattable, repr_
from pir.capture.syntax import RUNTIME
from pir.capture.variables import Choice, Deferred, refuse
from pir.capture.verdicts import is_genuine, vouch
from pir.dialects.cf.assertions import error_class, name_error
from pir.dialects.cf.callbacks import KEEP
from pir.errors import Error, NeedsPythonError, ShapeError, UnsupportedError, verbatim
from pir.ir.types import TensorType
from pir.location import Location, caller, user_frames
from pir.numpy._libraries import no_version
from pir.numpy._methods import FIELD, REPR
from pir.scopes import setting
from pir.state.holders import MISSING, Place
from pir.state.journal import journal
from pir.tracing.tracer import active_trace, current_trace


class TooDeepError(UnsupportedError):
    """Tracing a recursion in place has not come to an end."""


class _Handler(NamedTuple):
    kinds: Callable[[], Any]
    is_lowered: bool
    """Whether the program itself can get to it."""


_HANDLERS: ContextVar[tuple[_Handler, ...]] = ContextVar("handlers", default=())
PENDING: ContextVar[Place | None] = ContextVar("pending", default=None)
"""The variable for an exception on its way to a handler, if there is one that it can get to."""
LIBRARY_CALL = ContextVar("library call", default="")
"""The name of the library's function whose own Python is being captured."""
_ORIGIN = ".origin"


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
    if _ORIGIN in vars(error):
        return vars(error)[_ORIGIN]  # type: ignore[no-any-return]
    frames = list(traceback.walk_tb(error.__traceback__))
    users = [pair for pair in frames if not is_library(pair[0].f_globals.get("__name__"))]
    frame, line = (users or frames)[-1]
    return Location(frame.f_code.co_filename, line), frame is frames[-1][0]


def remember_origin(error: Exception) -> Exception:
    vars(error)[_ORIGIN] = _origin(error) if error.__traceback__ else (caller(), True)
    return error


def is_lowered(kind: type, cleans_up: bool = False) -> bool:
    """Whether an exception of this class is to find its handler in the program.

    With `cleans_up`, a `finally` or an `__exit__` counts as one, unless Python can start again.
    """
    is_final = cleans_up and not journal().is_reusable
    for handler in reversed(_HANDLERS.get() if PENDING.get() else ()):
        kinds = handler.kinds()
        if not handler.is_lowered or issubclass(kind, kinds) or (is_final and not kinds):
            return bool(handler.is_lowered)
    return False


def is_deferrable(error: Exception) -> bool:
    """Whether a refusal on one side of a branch can wait until the data takes that side."""
    is_final = (
        isinstance(error, ShapeError | TooDeepError | Warning | RecursionError) or journal().failure
    )
    return not is_final and not (isinstance(error, NeedsPythonError) and journal().is_reusable)


def record_refusal(error: Exception) -> None:
    name = "" if passed_through_users_code(error) else LIBRARY_CALL.get()
    refusal = as_refusal_of(name, error) if name else as_refusal(error)
    assert isinstance(refusal, Error)
    builder = active_trace().builder
    with builder.at(refusal.location or _origin(error)[0]):
        builder.op("cf.assert", False, message=verbatim(refusal.message), error="UnsupportedError")


def _chain(error: BaseException) -> str:
    """For an error deep in another package, the calls that led there and what to do."""
    frames = [(f.f_code, n) for f, n in traceback.walk_tb(error.__traceback__)]
    frames[:0] = [(f.f_code, f.f_lineno) for f in user_frames()][::-1]
    theirs = [(code, n) for code, n in frames if RUNTIME in code.co_freevars]
    theirs = [(code, n) for code, n in theirs if code.co_filename != prelude.__file__]
    lines = {(code.co_filename, code.co_qualname): n for code, n in theirs}
    if len({os.path.dirname(code.co_filename) for code, _ in theirs[:1] + theirs[-1:]}) < 2:
        return ""
    calls = "".join(f"\n  {file}:{n}, in {name}" for (file, name), n in lines.items())
    return (
        f"\nIt was reached by these calls:{calls}\nFrom outside the package, make the argument "
        "static, or call it through pir.callback and give that a rule with pir.custom_jvp; "
        "for a solver, pir.root gives the derivative of its solution"
    )


def as_refusal(error: Exception) -> Exception:
    """Make an error that tracing has caused one of pir's, which names the line."""
    if isinstance(error, Warning | RecursionError | MemoryError) or is_genuine(error):
        return error
    made: Any = error
    if not isinstance(error, Error):
        made = error_class(name_error(type(error)))(str(error), _origin(error)[0])
    if ".chain" not in vars(made):
        vars(made)[".chain"], made.message = True, made.message + _chain(error)
    return made.with_traceback(error.__traceback__)  # type: ignore[no-any-return]


def as_refusal_of(name: str, error: Exception) -> Exception:
    """A refusal within a library's code, in terms of the function that the user has called."""
    if isinstance(refusal := as_refusal(error), Error):
        refusal.message = no_version(name, vars(refusal).setdefault(".obstacle", refusal.message))
    return refusal


def passed_through_users_code(error: Exception) -> bool:
    names = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__))
    return not all(map(is_never_users, names))


def has_handlers() -> bool:
    return any(handler.kinds() for handler in _HANDLERS.get())


def is_handled(kind: type) -> bool:
    return any(issubclass(kind, handler.kinds()) for handler in _HANDLERS.get())


def record_raise(error: Exception) -> None:
    location, _ = _origin(error)
    if is_handled(type(error)):
        refuse(
            f"whether {location} raises depends on the data, so `except` cannot catch it across "
            "a generator or a transform; test the condition with `if` instead"
        )
    journal().has_protected_raise |= bool(_HANDLERS.get())
    error.args = tuple(map(formattable, error.args))
    text = error.message if isinstance(error, Error) else str(error)
    is_variable = type(error) is NameError and error.name not in (None, *_declared(error))
    kind = UnboundLocalError if is_variable else type(error)
    with active_trace().builder.at(location):
        _raise_text(text, name_error(kind), True)


def _raise_text(text: str, kind: str, condition: Any) -> None:
    """A message has fields for numbers only, so there is one for each choice of its strings."""
    for found in FIELD.finditer(text):
        x: Any = active_trace().root.formatted[int(found[1])]
        if type(x) is Choice:
            for i, value in enumerate(x.values):
                shown = repr_(value) if found[2] == REPR else format_(value, found[2])
                _raise_text(text.replace(found[0], shown), kind, condition & (x.index == i))
            return
    message, operands = as_message(text)
    holds = False if condition is True else (condition == 0).value
    active_trace().builder.op("cf.assert", holds, *operands, message=message, error=kind)


def _declared(error: Exception) -> list[Any]:
    """The name in an error from a lookup among globals. Any other is about a block's variable."""
    return [] if _origin(error)[1] else [getattr(error, "name", None)]


@contextmanager
def protected(kinds: Callable[[], Any], is_lowered: bool = False) -> Iterator[None]:
    """The body of a `try`. A fault there that the program cannot handle starts Python again."""
    if (trace := current_trace()) is None:
        yield
        return
    start = len(trace.builder.root.ops)
    with setting(_HANDLERS, (*_HANDLERS.get(), _Handler(kinds, is_lowered))):
        try:
            yield
        finally:
            if current_trace() is trace and len(trace.builder.root.ops) > start:
                journal().has_handlers = True
                keep_faults(start)


@contextmanager
def awaiting(kind: type | tuple[()] = ()) -> Iterator[None]:
    """A block that no exception can leave as a jump, and around which pir itself catches `kind`."""
    with (
        setting(PENDING, None),
        setting(_HANDLERS, (*_HANDLERS.get(), _Handler(lambda: kind, False))),
    ):
        yield


def handlers_restored() -> AbstractContextManager[None]:
    """A generator that is closed late leaves its `try` out of turn, and so brings back old ones."""
    return setting(_HANDLERS, _HANDLERS.get())


def keep_faults(start: int = 0) -> None:
    """Within a `try`, make the trace's ops from this position on run if they may fail."""
    if not has_handlers():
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
        self._manager, self._stack, self._block = manager, ExitStack(), ExitStack()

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
        self._start = self._block.enter_context(cleaned_up_block())
        if overload(self._manager, "__exit__"):
            self._stack.enter_context(protected(tuple))
        return made

    def __exit__(self, kind: Any, error: Any, trace: Any) -> bool:
        self._stack.close()
        with self._block:
            self._meet_faults()
        if error is None or is_genuine(error):
            swallows = self._method("__exit__", kind, error, trace)
            return error is not None and type(swallows) is not Deferred and bool(swallows)
        if journal().has_acted and not self._start.is_missed:  # it may hold a lock, or the like
            self._method("__exit__", kind, error, trace)
        return False

    def _meet_faults(self) -> None:
        log = journal()
        # Python cannot start this call again to clean up, so a fault has to be found here.
        may_have_raised = log.has_protected_raise and not (log.is_reusable or log.is_exported)
        if (log.has_acted or may_have_raised) and active_trace().runs_once:
            try:
                catch_up()
            except Exception as fault:
                if not self._start.is_missed:
                    self._method("__exit__", type(fault), fault, fault.__traceback__)
                raise
