"""The way from a running program out to the user's Python, which must not notice the engine.

An engine silences NumPy's warnings, and rewords what its kernels raise. A callback or a print sees
the caller's settings, and its exceptions come through as they are.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn, TypeVar

import numpy as np

from pir.dialects.cf.callbacks import PERFORMER

T = TypeVar("T")

_CALLERS_ERRSTATE: ContextVar[Any] = ContextVar("callers_errstate")


class Raised(BaseException):
    """Carries the user's exception past an engine's handlers, to its entry point."""

    def __init__(self, error: BaseException) -> None:
        self.error = error

    def unwrap(self) -> NoReturn:
        error, context = self.error, self.error.__context__
        try:
            raise error
        finally:  # `raise` has chained it to this carrier
            BaseException.__setattr__(error, "__context__", context)
            del error, self


def quietly(function: Callable[..., T], *arguments: Any) -> T:
    """Run kernels. Overflows and invalid operations give infinities and NaNs without a word."""
    token = _CALLERS_ERRSTATE.set(np.seterr(all="ignore"))
    try:
        return function(*arguments)
    finally:
        np.seterr(**_CALLERS_ERRSTATE.get())
        _CALLERS_ERRSTATE.reset(token)


def perform(effect: Callable[[], T]) -> T:
    """Have an effect from within `quietly`, as the program's caller would have it."""

    def thunk() -> T:
        token = PERFORMER.set(None)
        try:
            return effect()
        finally:
            PERFORMER.reset(token)

    performer = PERFORMER.get()
    np.seterr(**_CALLERS_ERRSTATE.get())
    try:
        return effect() if performer is None else performer(thunk)
    except BaseException as error:
        raise Raised(error) from None
    finally:
        _CALLERS_ERRSTATE.set(np.seterr(all="ignore"))
