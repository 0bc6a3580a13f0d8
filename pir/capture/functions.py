"""Calls a Python function in its rewritten form, or as it is if it cannot be rewritten."""

from collections.abc import Callable
from functools import partial
from inspect import CO_GENERATOR, GEN_CREATED, getgeneratorstate
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any
from weakref import WeakKeyDictionary

from pir.capture import ACTIVE_RUNTIME, source
from pir.capture.desugaring import yield_by_calling
from pir.capture.libraries import is_users
from pir.capture.rewriting import rewrite
from pir.capture.stores import store
from pir.capture.syntax import OUTER, RUNTIME
from pir.capture.variables import load
from pir.capture.watching import run_unchanged
from pir.state.holders import MISSING, Namespace, Place, Variable
from pir.state.journal import OUTSIDE, journal
from pir.tracing.tracer import current_trace

_REWRITTEN: WeakKeyDictionary[CodeType, dict[Any, CodeType | str]] = WeakKeyDictionary()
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
        journal().note(function.keywords, journal().note(function))
        given = journal().whole(Namespace(function.keywords)).target
        return call(function.func, *function.args, *args, **{**given, **kwargs})
    if (runtime := ACTIVE_RUNTIME.get(None)) is None:
        return run_unchanged(function, args, kwargs, "")
    return runtime.dispatch(function, args, kwargs)


def captured(function: Any) -> Callable[..., Any]:
    """A function for a library to call in place of the user's."""
    return partial(call, function)


class OuterVariables:
    """The globals and the free variables of a running function."""

    def __init__(self, function: Any, consumer: Any = None) -> None:
        self.consumer = consumer
        """For a generator that runs as a function, what takes its items."""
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


def _rewritten_code(function: FunctionType, is_consumed: bool = False) -> CodeType | str:
    code = function.__code__
    known = _REWRITTEN.setdefault(code, {})
    key = code.co_filename, is_consumed
    if key not in known:
        try:
            found = source.find(code, function.__globals__)
        except source.NoSourceError as error:
            known[key] = str(error)
        else:
            if is_consumed and not yield_by_calling(found.tree.body):
                return known.setdefault(key, "it has to be suspended")
            rewrite(found.tree, found.owner)
            known[key] = source.compiled(found, code, [RUNTIME, OUTER])
    return known[key]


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


def run_rewritten(function: Any, args: Any, kwargs: Any, consumer: Any = None) -> Any:
    runtime = ACTIVE_RUNTIME.get(None)
    code = _rewritten_code(function, consumer is not None) if runtime else "capture is switched off"
    if isinstance(code, str) and runtime and args and runtime.is_dataclass_init(function, args[0]):
        return runtime.initialize_dataclass(function, *args, **kwargs)
    if isinstance(code, str):
        why = f"`{function.__name__}` is not captured: {code}"
        return run_unchanged(function, args, kwargs, why)
    assert runtime is not None
    _log_definition(function)
    outer = OuterVariables(function, consumer)
    cells = outer.cells | {RUNTIME: CellType(runtime), OUTER: CellType(outer)}
    closure = tuple(cells[name] for name in code.co_freevars)
    made = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    if code.co_flags & CO_GENERATOR:
        generator = journal().made(made(*args, **kwargs))
        journal().generators[id(generator)] = generator, function, args, kwargs
        return generator
    return runtime.run_call(function, lambda args, kwargs: made(*args, **kwargs), args, kwargs)


def as_function(generator: Any) -> Callable[[Any], Any] | None:
    """For a new generator that has yet to start, a function that runs it for a consumer."""
    log = journal()
    if id(generator) not in log.generators or getgeneratorstate(generator) != GEN_CREATED:
        return None
    _, function, args, kwargs = log.generators[id(generator)]
    if not log.is_local(generator) or isinstance(_rewritten_code(function, True), str):
        return None
    return partial(run_rewritten, function, args, kwargs)


def rewritten(function: Any) -> Callable[..., Any]:
    """Wrap a function of `prelude` so that it is captured like a user's."""
    return lambda *args, **kwargs: run_rewritten(function, args, kwargs)
