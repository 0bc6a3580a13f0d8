"""Lets a transform be called outside any trace, where it must also run what it records."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec

import numpy as np

from pir.api.compilation import Declined, Options, RestartInPython
from pir.api.keys import Static
from pir.api.records import opened
from pir.api.speculation import Speculation
from pir.errors import located
from pir.numpy import _eager
from pir.tracing.tracer import current_trace

P = ParamSpec("P")


def reusable(function: Callable[P, Any]) -> Callable[P, Any]:
    """Outside a trace, trace each call and run it at once. The result may hold records."""

    @_eager.reusable
    def with_records(is_outermost: bool, /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return opened(result) if is_outermost else result

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Any:
        return with_records(current_trace() is None, *args, **kwargs)

    return wrapper


def compiled_once(function: Callable[..., Any], argnums: int | Sequence[int]) -> Callable[..., Any]:
    """Let a derivative by these arguments be called outside a trace, and keep what it compiles."""
    traced_each_time = reusable(function)
    speculation = Speculation(function, Options(None, check_nans=False, capture=True))
    chosen = np.ravel(argnums).tolist()

    @wraps(function)
    @located
    def derivative(*args: Any, **kwargs: Any) -> Any:
        if current_trace() is None:
            n = len(args)
            marked = (x if i in chosen or i - n in chosen else _mark(x) for i, x in enumerate(args))
            try:
                return speculation(tuple(marked), {name: _mark(x) for name, x in kwargs.items()})
            except (Declined, RestartInPython):
                pass
        return traced_each_time(*args, **kwargs)

    return derivative


def _mark(x: Any) -> Any:
    """An argument that is not differentiated. Ints and sequences of numbers stay Python's."""
    is_sequence = type(x) in (list, tuple) and all(
        type(item) in (int, float, complex) for item in x
    )
    return Static(x) if is_sequence or isinstance(x, int | np.integer) else x
