"""How a transform calls a user's function: through `pir.capture`, unless that is switched off."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from pir.api.records import opened
from pir.api.transformed import transformation
from pir.capture import ACTIVE_RUNTIME
from pir.errors import TypeMismatchError, UnsupportedError
from pir.location import caller
from pir.scopes import setting
from pir.tracing import trees
from pir.tracing.tracer import active_trace, current_trace, lift


def check_callable(function: Any) -> None:
    if not callable(function):
        raise TypeMismatchError(f"expected a function, found {function!r:.60}", caller())


def captured(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a user's function, so that inside a trace its plain Python is captured."""
    check_callable(function)

    @wraps(function, updated=())
    def entry(*args: Any, **kwargs: Any) -> Any:
        if current_trace() is None:
            return function(*args, **kwargs)
        from pir.capture.entering import enter  # it is slow to import, and only tracing needs it

        return enter(function, args, kwargs)

    return entry


def captured_body(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `captured`, for the body of a functional loop or branch, which may not write outside."""
    entry = captured(function)

    @wraps(function, updated=())
    def body(*args: Any) -> Any:
        trace = active_trace()
        trace.is_repeated = True
        result = entry(*trees.map_leaves(lift, opened(args)))
        if trace.changed():
            raise UnsupportedError(
                "this function writes to an array from outside it; pass the array in and return "
                "it, or use Python's own `while`, `for` and `if`",
                caller(),
            )
        return opened(result)

    return body


@transformation
def no_capture(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, traced as it is: neither it nor what it calls is rewritten.

    A Python loop in it is unrolled, and a condition must be known while tracing.
    """
    entry = captured(function)

    @wraps(function, updated=())
    def uncaptured(*args: Any, **kwargs: Any) -> Any:
        with setting(ACTIVE_RUNTIME, None):
            return entry(*args, **kwargs)

    return uncaptured
