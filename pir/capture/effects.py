"""The effects that pir knows to be harmless: output, warnings, logs, clocks and random numbers.

They change nothing that traced code can read, so each is a callback and the program is reused.
"""

import copy
import io
import logging
import random
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import FrameType, FunctionType
from typing import Any

import numpy as np

from pir.capture import prelude, unseen
from pir.capture.acting import call_at_run_time, may_act_now, perform, prefer_python
from pir.capture.exposure import exposed
from pir.capture.functions import rewritten, run_rewritten
from pir.capture.libraries import full_name, is_rng, receiver
from pir.capture.strings import as_message, fields_of, str_
from pir.capture.transfers import Transfer, move
from pir.capture.variables import is_traced, load
from pir.capture.verdicts import example
from pir.location import user_frames
from pir.numpy._methods import REPR
from pir.numpy._untraced import as_traced, if_static
from pir.state.journal import journal
from pir.state.performance import Performance
from pir.tracing import trees
from pir.tracing.static_values import static_value
from pir.tracing.tracer import Tracer, active_trace

_CLOCKS = [
    getattr(time, name + unit)
    for name in ("time", "perf_counter", "monotonic", "process_time", "thread_time")
    for unit in ("", "_ns")
]
_LEVELS = {"debug": 10, "info": 20, "warning": 30, "warn": 30, "error": 40, "exception": 40}
_LEVELS |= {"critical": 50, "log": 0}
_SEEDED = {"default_rng", "RandomState", "Random"}
_UNTYPED = {"shuffle", "choices", "sample", "spawn", "getstate", "get_state", "bytes", "randbytes"}


def harmless(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Have the program make a call whose result does not matter."""
    transfer = Transfer(is_kept=False)
    recipe = transfer.whole((args, tuple(kwargs.items())))

    def action(performance: Performance, operands: Sequence[Any]) -> Sequence[Any]:
        performance.commit()
        given, pairs = recipe(performance, operands)
        function(*given, **dict(pairs))
        return ()

    if journal().is_exported:
        call_at_run_time(action, transfer.operands)
    else:
        perform(action, transfer.operands)


def print_(
    *values: Any, sep: Any = " ", end: Any = "\n", file: Any = None, flush: Any = False
) -> None:
    text = (" " if sep is None else sep).join(map(str_, values))
    is_plain = all(isinstance(x, Tracer) and spec != REPR for x, spec in fields_of(text))
    if file in (None, sys.stdout) and (is_plain or journal().is_exported):
        message, operands = as_message(text)
        options = {} if end in (None, "\n") else {"end": end}
        active_trace().builder.op("tensor.print", *operands, message=message, **options)
    elif file is None or (isinstance(file, io.IOBase) and journal().is_outside(file)):
        harmless(print, text, end=end, file=file, flush=flush)
    else:
        rewritten(prelude.write)(file, text, "\n" if end is None else end, flush)


_TRAMPOLINE = (lambda function, args, kwargs: function(*args, **kwargs)).__code__


def _as_if_from(frame: FrameType) -> Callable[..., Any]:
    """A way to make a call that, to whoever looks at the stack, comes from this frame's line."""
    code = _TRAMPOLINE.replace(
        co_filename=frame.f_code.co_filename,
        co_name=frame.f_code.co_name,
        co_firstlineno=frame.f_lineno,
    )
    return FunctionType(code, frame.f_globals)


def _from_line(function: Callable[..., Any], level: int) -> Callable[..., Any]:
    """Wrap a function that reports its caller's line, or with a `level` above 1 an outer one."""
    frames = list(user_frames(lambda frame: frame.f_code is run_rewritten.__code__))
    if level <= len(frames):
        invoke = _as_if_from(frames[max(level, 1) - 1])
        return lambda *args, **kwargs: invoke(function, args, kwargs)
    return lambda *args, **kwargs: _as_if_from(next(user_frames()))(function, args, kwargs)


def _warn(message: Any, category: Any = None, stacklevel: int = 1, source: Any = None) -> None:
    harmless(_from_line(warnings.warn, stacklevel), message, category, 1, source)


def _filter(function: Any, action: str, *args: Any, **kwargs: Any) -> None:
    if action == "error":
        prefer_python("compiled code gives no floating-point warnings to turn into errors")
    harmless(function, action, *args, **kwargs)


@contextmanager
def _ignoring_warnings() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):
        yield


class _CatchWarnings:
    def __init__(self, **options: Any) -> None:
        self._options = options

    def __enter__(self) -> None:
        def action(performance: Performance, operands: Sequence[Any]) -> Sequence[Any]:
            performance.entered.append(manager := warnings.catch_warnings(**self._options))
            manager.__enter__()
            return ()

        call_at_run_time(action, ())
        self._outer, journal().quietly = journal().quietly, _ignoring_warnings

    def __exit__(self, *error: Any) -> None:
        def action(performance: Performance, operands: Sequence[Any]) -> Sequence[Any]:
            performance.entered.pop().__exit__(None, None, None)
            return ()

        call_at_run_time(action, ())
        journal().quietly = self._outer


def _catch_warnings(**options: Any) -> Any:
    if options.get("record") or options.get("action") == "error":
        prefer_python("compiled code gives no floating-point warnings to catch")
        return unseen.opaque(warnings.catch_warnings, (), options)
    return _CatchWarnings(**options)


def _log(function: Any, /, *args: Any, stacklevel: int = 1, **kwargs: Any) -> None:
    name, logger = function.__name__, receiver(function)
    if logger and not unseen.query(logger.isEnabledFor, (_LEVELS[name] or args[0],), {}):
        return
    if kwargs.get("exc_info", name == "exception") is True:
        kwargs["exc_info"] = sys.exception()
    harmless(_from_line(function, stacklevel), *args, **kwargs)


def _read_clock(clock: Callable[[], Any]) -> Any:
    add = unseen.typed_results(clock())
    assert add is not None
    return add(lambda performance, operands: clock(), [], clock.__name__)


def _seeded(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make a random generator, or a part of one."""
    log, given = journal(), exposed((args, kwargs))
    if trees.flatten(given)[0] and (made := if_static(function, *given)) is not NotImplemented:
        return made
    if function.__name__ not in _SEEDED or may_act_now():
        return unseen.opaque(function, args, kwargs)
    transfer, key = Transfer(is_kept=False), id(made := log.made(function(0)))
    recipe = transfer.whole((args, tuple(kwargs.items())))

    def action(performance: Performance, operands: Sequence[Any]) -> Sequence[Any]:
        args, pairs = recipe(performance, operands)
        performance.twins[key] = function(*args, **dict(pairs))
        return ()

    log.moved[key] = copy.deepcopy(made)
    call_at_run_time(action, transfer.operands)
    return made


def _size_or_example(x: Any) -> Any:
    is_size = isinstance(x, Tracer) and x.dtype.kind in "iu" and not x.ndim
    return value if is_size and (value := static_value(x)) is not None else x


def _typed_draw(spare: Any, name: str, given: Any) -> Callable[..., Any] | None:
    """Find the type of a draw by trials. None if it has none, or if that depends on the data."""
    shown = [trees.map_leaves(partial(example, size=size), given) for size in (2, 3)]
    try:
        trials = [getattr(spare, name)(*args, **kwargs) for args, kwargs in shown]
    except (TypeError, ValueError):
        return None
    return unseen.typed_results(trials[0]) if len(set(map(np.shape, trials))) == 1 else None


def _draw(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    log, generator, name = journal(), receiver(function), function.__name__
    if name == "shuffle" and isinstance(x := load(args[0]), Tracer):
        x[...] = x[_draw(generator.permutation, len(x))]
        return None
    if name == "choice" and isinstance(generator, random.Random):
        return rewritten(prelude.choice)(generator, *args, **kwargs)
    if name in _UNTYPED or "out" in kwargs:
        is_free = log.is_local(generator) and id(generator) not in log.moved
        return (unseen.pure if is_free else unseen.opaque)(function, args, kwargs)
    given = trees.map_leaves(_size_or_example, exposed((args, kwargs)))
    if log.is_local(generator) and id(generator) not in log.moved:
        if (made := if_static(function, *given)) is not NotImplemented:
            return made
    elif log.is_outside(generator) and may_act_now() and not (log.is_exported or is_traced(given)):
        return as_traced(function(*given[0], **given[1]))
    add = _typed_draw(copy.deepcopy(generator), name, given)
    if add is None:
        return unseen.opaque(function, args, kwargs)
    if not log.is_outside(generator):
        move(generator)
    transfer = Transfer(is_kept=False)
    recipe = transfer.whole((generator, given[0], tuple(given[1].items())))

    def draw(performance: Performance, operands: Sequence[Any]) -> Any:
        performance.commit()
        generator, args, pairs = recipe(performance, operands)
        return getattr(generator, name)(*args, **dict(pairs))

    return add(draw, transfer.operands, name)


def _errstate(function: Any, /, **modes: Any) -> Any:
    if {"raise", "call"} & set(modes.values()):
        prefer_python("compiled code does not stop at a floating-point error")
    return unseen.call_unseen(function, (), modes)


VERSIONS: dict[Any, Callable[..., Any]] = {
    print: print_,
    warnings.warn: _warn,
    warnings.catch_warnings: _catch_warnings,
    warnings.simplefilter: partial(_filter, warnings.simplefilter),
    warnings.filterwarnings: partial(_filter, warnings.filterwarnings),
    time.sleep: partial(harmless, time.sleep),
    np.errstate: partial(_errstate, np.errstate),
    np.seterr: partial(_errstate, np.seterr),
    **{clock: partial(_read_clock, clock) for clock in _CLOCKS},
}


def version_of(function: Any) -> Callable[..., Any] | None:
    """pir's version of a method or a function that is known by its kind."""
    owner, name = receiver(function), getattr(function, "__name__", "")
    if is_rng(owner):
        return partial(_draw, function)
    if name in _LEVELS and (isinstance(owner, logging.Logger) or function is vars(logging)[name]):
        return partial(_log, function)
    if name in ("write", "flush") and isinstance(owner, io.IOBase) and journal().is_outside(owner):
        return lambda *args: unseen.call_back(function, args, {}, name, is_harmless=True)
    is_maker = isinstance(function, type) or name == "default_rng"
    if function is random.Random or (is_maker and full_name(function).startswith("numpy.random")):
        return partial(_seeded, function)
    return None
