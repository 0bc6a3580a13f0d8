"""Tells the exceptions that Python would raise too from those that tracing has caused.

Only a *genuine* one may reach the user's `except`, or be left for the program to raise.
"""

import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from pir.capture.variables import is_traced
from pir.errors import Error, UnsupportedError
from pir.state.journal import journal
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import DynamicList, Tracer, untraced

_VERDICT = ".genuine"
_FAITHFUL = ("pir.capture.", "pir.state.")
"""These raise a built-in exception only where Python does."""
_READ_ATTRIBUTES = (".attributes", ".unseen", ".verdicts", ".objects")


def vouch(error: BaseException) -> None:
    vars(error)[_VERDICT] = True


def doubt(error: BaseException) -> None:
    vars(error).setdefault(_VERDICT, False)


def is_genuine(error: BaseException) -> bool:
    if error is journal().failure:
        return False
    if _VERDICT in vars(error) or not isinstance(error, Exception):
        return bool(vars(error).get(_VERDICT, True))
    if isinstance(error, Error | RecursionError | MemoryError):
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    module = str(frames[-1].f_globals.get("__name__")) if frames else ""
    if module.startswith(_FAITHFUL) and isinstance(error, AttributeError | AssertionError):
        return module.endswith(_READ_ATTRIBUTES)
    return module.startswith(_FAITHFUL) or module.partition(".")[0] not in ("pir", "executor")


def example(x: Any, size: int = 2) -> Any:
    """A value of the type that `x` would have in plain Python."""
    if issubclass(type(x), DynamicList):
        return []
    if issubclass(type(x), Surrogate):
        return x.example()
    if not issubclass(type(x), Tracer):
        return x
    one = np.array(size - 1 if x.dtype.kind in "iu" else 1, x.dtype)
    if x.is_array:
        return np.broadcast_to(
            one, [n if type(n) is int and n >= 0 else size for n in x.type.shape]
        )
    return one.item() if x.weak else one[()]


def _examples(x: Any) -> Any:
    return type(x)(map(_examples, x)) if type(x) in (tuple, list) else example(x)


def never_fails(*args: Any) -> None:
    """As `real`, for a function with effects, which must not be tried on examples."""


def judged(function: Callable[..., Any], *args: Any, real: Any = None) -> Any:
    """Call a pure function. If it fails on traced values, see whether `real` does on examples."""
    try:
        return function(*args)
    except Exception as error:
        if _VERDICT in vars(error) or not is_traced(args):
            raise
        doubt(error)
        if isinstance(error, UnsupportedError):
            raise
        try:
            with untraced(), np.errstate(all="ignore"):
                (real or function)(*_examples(args))
        except (TypeError, ValueError, IndexError, AttributeError) as plain:
            if isinstance(error, type(plain)):
                vouch(error)
            elif not isinstance(plain, ValueError):
                vouch(plain)
                raise plain from None
        except Exception:  # it has to do with the example's value
            pass
        raise
