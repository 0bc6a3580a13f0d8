"""Calls a Python function in its rewritten form, or as it is if it cannot be rewritten."""

from collections.abc import Callable
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any
from weakref import WeakKeyDictionary

from pir.capture import ACTIVE_RUNTIME, source
from pir.capture.libraries import is_users
from pir.capture.rewriting import rewrite
from pir.capture.stores import store
from pir.capture.syntax import OUTER, RUNTIME
from pir.capture.variables import load
from pir.capture.watching import run_unchanged
from pir.state.holders import MISSING, Namespace, Place, Variable
from pir.state.journal import OUTSIDE, journal
from pir.tracing.tracer import current_trace

_REWRITTEN: WeakKeyDictionary[CodeType, dict[str, CodeType | str]] = WeakKeyDictionary()
"""The rewritten code, or why there is none. It is by file too, as equal code can be in several."""


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What every call in captured code becomes."""
    if current_trace() is None:
        return function(*args, **kwargs)
    function = load(function)
    if is_users(function):
        return run_rewritten(function, args, kwargs)
    if type(function) is MethodType and is_users(function.__func__):
        return run_rewritten(function.__func__, (function.__self__, *args), kwargs)
    if type(function) is partial and function.func is not call:
        return call(function.func, *function.args, *args, **{**function.keywords, **kwargs})
    if (runtime := ACTIVE_RUNTIME.get(None)) is None:
        return run_unchanged(function, args, kwargs, "")
    return runtime.dispatch(function, args, kwargs)


def captured(function: Any) -> Callable[..., Any]:
    """A function for a library to call in place of the user's."""
    return partial(call, function)


class OuterVariables:
    """The globals and the free variables of a running function."""

    def __init__(self, function: Any) -> None:
        self.globals, self._builtins = function.__globals__, function.__builtins__
        names = function.__code__.co_freevars
        self.cells = dict(zip(names, function.__closure__ or (), strict=True))
        for namespace in (self.globals, self._builtins):
            journal().note(namespace, OUTSIDE)

    def place(self, name: str) -> Place:
        if name in self.cells:
            return Place(Variable(self.cells[name], name), None)
        return Place(Namespace(self.globals), name)

    def find(self, name: str) -> Any:
        log = journal()
        if (value := log.get(self.place(name))) is MISSING and name not in self.cells:
            return log.get(Place(Namespace(self._builtins), name))
        return value

    def __getitem__(self, name: str) -> Any:
        if (value := self.find(name)) is MISSING:
            raise NameError(f"name {name!r} is not defined", name=name)
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        store(self.place(name), value)

    def __delitem__(self, name: str) -> None:
        self[name]
        self[name] = MISSING


def _rewritten_code(function: FunctionType) -> CodeType | str:
    code = function.__code__
    known = _REWRITTEN.setdefault(code, {})
    if code.co_filename not in known:
        try:
            found = source.find(code, function.__globals__)
        except source.NoSourceError as error:
            known[code.co_filename] = str(error)
        else:
            rewrite(found.tree, found.owner)
            known[code.co_filename] = source.compiled(found, code, [RUNTIME, OUTER])
    return known[code.co_filename]


def _log_definition(function: FunctionType) -> None:
    """A function's code and defaults can be replaced, as a notebook's autoreload does."""
    log, keywords = journal(), function.__kwdefaults__
    age = log.note(function)
    if age == OUTSIDE and log.guards.is_new(id(function)):
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            if (value := getattr(function, name)) is not None:
                log.guards.expect(partial(getattr, function, name), value)
    log.inherit([function.__defaults__, keywords], age)
    if keywords:
        log.whole(Namespace(keywords))


def run_rewritten(function: Any, args: Any, kwargs: Any) -> Any:
    runtime = ACTIVE_RUNTIME.get(None)
    code = _rewritten_code(function) if runtime else "capture is switched off"
    if isinstance(code, str) and runtime and args and runtime.is_dataclass_init(function, args[0]):
        return runtime.initialize_dataclass(function, *args, **kwargs)
    if isinstance(code, str):
        why = f"`{function.__name__}` is not captured: {code}"
        return run_unchanged(function, args, kwargs, why)
    _log_definition(function)
    outer = OuterVariables(function)
    cells = outer.cells | {RUNTIME: CellType(runtime), OUTER: CellType(outer)}
    closure = tuple(cells[name] for name in code.co_freevars)
    made = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    return made(*args, **kwargs)


def rewritten(function: Any) -> Callable[..., Any]:
    """Wrap a function of `prelude` so that it is captured like a user's."""
    return lambda *args, **kwargs: run_rewritten(function, args, kwargs)
