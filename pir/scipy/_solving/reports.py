"""Errors, warnings and result objects as SciPy gives them, where the data decides which."""

import warnings
from collections.abc import Mapping
from typing import Any

import scipy.optimize

from pir.capture.functions import rewritten
from pir.capture.numerics import adopt
from pir.capture.unwinding import fail_if
from pir.errors import InputError
from pir.ir import Value
from pir.location import caller
from pir.numpy import _functions as xp
from pir.state.journal import journal
from pir.tracing.tracer import Tracer, wrap


def require(holds: Any, message: str) -> None:
    """Check an argument: now, or with a `ValueError` at run time if it is traced.

    Like `fail_if` it may go on in a new trace, so it must not come between IR values and their use.
    """
    if isinstance(holds, Tracer):
        fail_if(~xp.all(holds), ValueError, message)
    elif not (holds if isinstance(holds, bool) else holds.all()):
        raise InputError(message, caller())


def number(x: Value) -> Tracer:
    """A scalar, as the Python number that SciPy returns."""
    return wrap(x, weak=True)


def result(kind: type, **fields: Any) -> Any:
    """One of SciPy's results, which are dicts with attributes."""
    adopt(kind)
    made: Any = journal().made(dict.__new__(kind))
    made.update(fields)
    return made


def root_results(root: Any, iterations: Any, calls: Any, converged: Any, method: str) -> Any:
    return result(
        scipy.optimize.RootResults,
        root=root,
        iterations=iterations,
        function_calls=calls,
        converged=converged,
        flag=message_for(converged * 1, {0: "convergence error", 1: "converged"}),
        method=method,
    )


@rewritten
def message_for(status: Any, messages: Mapping[int, str]) -> str:
    return messages[status]


@rewritten
def warn_if(condition: Any, category: type[Warning], message: str) -> None:
    if condition:
        warnings.warn(message, category, stacklevel=2)
