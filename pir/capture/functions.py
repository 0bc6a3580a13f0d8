"""Runs a Python function in its rewritten form, or as it is if it cannot be rewritten."""

from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from pir.capture import ACTIVE_RUNTIME, source
from pir.capture.expressions import RUNTIME
from pir.capture.rewriting import rewrite
from pir.capture.variables import refuse
from pir.scopes import setting
from pir.tracing.heap import Snapshot
from pir.tracing.static_values import WHY_NOT_CAPTURED
from pir.tracing.tracer import active_trace

_REWRITTEN: WeakKeyDictionary[CodeType, dict[str, CodeType | str]] = WeakKeyDictionary()
"""The rewritten code, or why there is none. It is by file too, as equal code can be in several."""


def _rewritten_code(function: FunctionType) -> CodeType | str:
    code = function.__code__
    known = _REWRITTEN.setdefault(code, {})
    if code.co_filename not in known:
        try:
            found = source.find(code, function.__globals__)
        except source.NoSourceError as error:
            known[code.co_filename] = str(error)
        else:
            rewrite(found.tree)
            known[code.co_filename] = source.compiled(found, code, [RUNTIME])
    return known[code.co_filename]


def run_rewritten(function: FunctionType, args: Any, kwargs: Any) -> Any:
    runtime = ACTIVE_RUNTIME.get(None)
    code = _rewritten_code(function) if runtime else "capture is switched off"
    if isinstance(code, str):
        return run_unchanged(
            function, args, kwargs, f"`{function.__name__}` is not captured: {code}"
        )
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    cells[RUNTIME] = CellType(runtime)
    closure = tuple(cells[name] for name in code.co_freevars)
    made = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    return made(*args, **kwargs)


def run_unchanged(function: Any, args: Any, kwargs: Any, why: str) -> Any:
    """Call uncaptured code. It may compute constants from the arrays it reaches, so guard them."""
    trace = active_trace()
    for array in Snapshot([function, args, kwargs], is_whole=False).arrays():
        read = trace.root.arrays.get(id(array))
        if read and any(read.tracer.cell in each.written for each in trace.ancestry()):
            refuse(f"this call may read an array that traced code has written to, but {why}")
        trace.root.guarded[id(array)] = array
    with setting(WHY_NOT_CAPTURED, why):
        return function(*args, **kwargs)


def rewritten(function: Any) -> Callable[..., Any]:
    """Wrap a function of `prelude` so that it is captured like a user's."""
    return lambda *args, **kwargs: run_rewritten(function, args, kwargs)
