"""Calls of library code that pir has no version of. `libraries.py` says which kind each is."""

import operator
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from pir.capture import numerics
from pir.capture.acting import acting, call_at_run_time, prepare_to_act
from pir.capture.exposure import Exposure, exposed, reaches_data
from pir.capture.libraries import (
    Conduct,
    conduct_of,
    draws_unseeded,
    full_name,
    is_fixed,
    is_rng,
    package_of,
    receiver,
)
from pir.capture.strings import check_text
from pir.capture.transfers import Transfer, array_key, evaluated
from pir.capture.variables import (
    Deferred,
    as_surrogate,
    is_traced,
    load,
    needs_python,
    peek,
    refuse,
)
from pir.capture.verdicts import doubt, judged, never_fails, vouch
from pir.capture.watching import note_change, watching
from pir.errors import UnsupportedError
from pir.ir.dtypes import DTYPES, has_derivative
from pir.ir.types import TensorType
from pir.location import caller
from pir.numpy._dispatch import call_function
from pir.numpy._operators import MAX_INT
from pir.numpy._untraced import on_constants
from pir.state.holders import ATOMS, CONTAINERS, Saved, contents_of
from pir.state.journal import OUTSIDE, journal
from pir.state.performance import Performance
from pir.tracing import trees
from pir.tracing.static_values import static_value
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import Tracer, active_trace, untraced

_TYPED: dict[Any, Any] = {
    complex: 0j, float: 0.0, int: 0, len: 0, bool: False, isinstance: False, hasattr: False,
    operator.is_: False, operator.truth: False, operator.contains: False,
}  # fmt: skip
"""The functions that always give one type, with a value of it."""


def faithful(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Marks, as its first argument, a function of pir's that stands for one of the user's."""
    return function(*args, **kwargs)


def label_of(function: Any) -> str:
    return str(getattr(function, "__name__", None) or type(function).__name__)


def call_unseen(function: Any, args: Any, kwargs: Any) -> Any:
    if numerics.takes_functions(function):
        given = exposed((tuple(args), dict(kwargs)))
        if reaches_data(given):
            return call_function(function, *given)
        args, kwargs = _static(given)
    conduct = conduct_of(full_name(function))
    if conduct is Conduct.PURE and draws_unseeded(function, args, kwargs):
        conduct = Conduct.PURE if numerics.has_method_version(function) else Conduct.OPAQUE
    return _CALLERS[conduct](function, args, kwargs)


def _conduct_of(x: Any, method: str) -> Conduct:
    kind = next((base for base in type(x).__mro__ if method in vars(base)), type(x))
    return conduct_of(f"{kind.__module__}:{kind.__qualname__}.{method}")


def special(function: Any, x: Any, args: Any) -> Any:
    """Apply a function such as `len`, which calls the special method of `x` with its name."""
    conduct = _conduct_of(x, f"__{function.__name__}__")
    return _CALLERS[conduct](function, args, {})


def attribute(x: Any, name: str) -> Any:
    """An attribute that a library's code computes."""
    log, kind = journal(), type(x)
    is_stateful = is_rng(x) or kind.__module__.startswith("numpy.random")
    if is_stateful and (log.is_outside(x) or id(x) in log.moved):
        return opaque(getattr, (x, name), {})
    is_fixed_part = isinstance(
        x, tuple | slice | FunctionType | MethodType | partial | BaseException
    )
    is_ours = package_of(kind.__module__) == "pir"
    if (
        is_fixed(x)
        or is_fixed_part
        or is_ours
        or name in ("__dict__", "__class__")
        or not log.is_outside(x)
    ):
        log.inherit([value := getattr(x, name)], log.note(x))
        return peek(value)
    return (pure if _conduct_of(x, name) is Conduct.PURE else query)(getattr, (x, name), {})


def change(function: Any, x: Any, args: Any) -> Any:
    """Call a function that changes the library's object `x`."""
    log = journal()
    if isinstance(x, Surrogate):  # it logs its own changes
        return judged(function, *exposed(args), real=never_fails)
    if type(x) is Deferred or (log.is_outside(x) and not is_fixed(x) and not isinstance(x, tuple)):
        return opaque(function, args, {})
    if why := log.frozen.get(id(x)):
        needs_python(why)
    if not (log.is_local(x) or log.is_outside(x)):
        refuse(f"a change to this {type(x).__name__} cannot be traced; use a dict or an array")
    return judged(function, *exposed(args), real=never_fails)


def _global_random_state() -> Any:
    state = (
        sys.modules["numpy.random"].get_state(legacy=False) if "numpy.random" in sys.modules else {}
    )
    return repr(
        [x[:2] if isinstance(x, np.ndarray) else x for x in state.get("state", {}).values()]
    )


def pure(function: Any, args: Any, kwargs: Any) -> Any:
    """Call a function now, and guard all that it can read."""
    exposure, owner = Exposure(), receiver(function)
    package = package_of(full_name(function))
    is_instance = owner is None and not hasattr(function, "__name__")
    exposure.reach(function if is_instance or hasattr(function, "pyfunc") else owner)
    given, options = exposure.arguments(args, kwargs)
    if exposure.has_deferred or exposure.impurity:
        return opaque(function, args, kwargs)
    if (result := _ask_surrogates(function, package, given, options)) is not NotImplemented:
        return as_surrogate(result)
    if package in ("numpy", "scipy") and (
        source := numerics.source_for(function, exposure.tracers)
    ):
        return source(*args, **kwargs)
    if label_of(function) not in ("format", "join", "add", "mul"):
        for x in (owner, *given):
            check_text(x)
    label = f"`{label_of(function)}`"
    if package in ("numpy", "scipy") and numerics.is_traceable_call(function, given, options):
        run: Any = partial(numerics.trace_call, function, **options)
    else:
        run = lambda *xs: exposure.result(function(*xs, **options))  # noqa: E731
    may_draw = package in ("scipy", "pandas") and not isinstance(function, np.ufunc)
    state = may_draw and _global_random_state()
    with ExitStack() as stack:
        if exposure.lent or exposure.watched or exposure.objects:
            stack.enter_context(watching(exposure, label))
        if quietly := journal().quietly:
            stack.enter_context(quietly())
        has_callees = exposure.watched or exposure.objects
        real = never_fails if has_callees else partial(function, **options)
        try:
            result = judged(run, *given, real=real)
        except Exception as error:
            if is_traced(options):
                doubt(error)
            raise
    if may_draw and state != _global_random_state():
        note_change(label, is_outside=True)
    return as_surrogate(result)


def _ask_surrogates(function: Any, package: str, args: Any, kwargs: Any) -> Any:
    """A call with surrogates among its arguments. NotImplemented if pir's SciPy is to take it."""
    found = [x for x in trees.flatten((args, kwargs))[0] if isinstance(x, Surrogate)]
    if found and package in ("builtins", "operator"):
        return judged(partial(function, **kwargs), *args)
    if found and label_of(function).startswith(("issparse", "isspmatrix")):
        return function(found[0].example())
    for x in found:
        if (result := x.answer(function, args, kwargs)) is not NotImplemented:
            return result
    if not found or package == "scipy":
        return NotImplemented
    why = f"`{label_of(function)}` cannot be traced on a {type(found[0]).__name__}"
    return on_constants(function, args, kwargs, f"{why}; work on a plain array of it")


def _static(x: Any) -> Any:
    """`x` with static values for its tracers. It holds None in place of one that has none."""
    return trees.map_leaves(lambda y: static_value(y) if isinstance(y, Tracer) else y, x)


def query(function: Any, args: Any, kwargs: Any) -> Any:
    """Call a function now, and again before each later call, to see that its answer stands."""
    log, given = journal(), exposed((tuple(args), dict(kwargs)))
    leaves = trees.flatten(given)[0]
    if any(
        type(x) is Deferred or (isinstance(x, Tracer) and static_value(x) is None) for x in leaves
    ):
        return opaque(function, args, kwargs)
    args, kwargs = _static(given)
    if (owner := receiver(function)) is not None:
        log.guards.is_new(id(owner))
        if why := log.unknown.get(id(owner)):
            needs_python(why)

    def answer() -> Any:
        try:
            return function(*args, **kwargs)
        except (LookupError, AttributeError, ImportError) as error:
            return type(error)

    try:
        with untraced():
            value = function(*args, **kwargs)
    except Exception as error:
        log.guards.expect(answer, type(error))
        vouch(error)
        raise
    log.guards.expect(answer, value)
    log.note(value, OUTSIDE)
    return peek(value)


def typed_results(like: Any) -> Callable[..., Any] | None:
    """If `like` holds only numbers and arrays, a function that adds a callback which gives such."""
    leaves, structure = trees.flatten(like)
    kinds = (bool, int, float, complex, np.generic, np.ndarray)
    if not all(isinstance(x, kinds) and np.asarray(x).dtype in DTYPES for x in leaves):
        return None

    def add(compute: Callable[..., Any], operands: Sequence[Tracer], label: str) -> Any:
        types = [TensorType(np.shape(x), np.asarray(x).dtype) for x in leaves]
        flat = lambda *given: list(map(np.asarray, trees.flatten(compute(*given))[0]))  # noqa: E731
        made = map(active_trace().wrap, call_at_run_time(flat, operands, types, label))
        return structure.unflatten(map(_like, made, leaves))

    return add


def _like(x: Tracer, like: Any) -> Tracer:
    x.weak, x.is_array = type(like) in (bool, int, float, complex), isinstance(like, np.ndarray)
    x.bound, x.cell.is_row_major = MAX_INT, True
    return x


def opaque(function: Any, args: Any, kwargs: Any) -> Any:
    """Call a function that may do anything: now if this line runs once, and else by a callback."""
    function = load(function)
    label = next((x.label for x in (function, *args) if type(x) is Deferred), label_of(function))
    if active_trace().runs_once:
        return _call_now(function, args, kwargs, label)
    return call_back(function, args, kwargs, label)


def _lent(args: Sequence[Any]) -> list[int]:
    """The positions of the containers of which a call will get only a copy."""
    log = journal()
    return [i for i, x in enumerate(args) if isinstance(x, CONTAINERS) and not log.is_outside(x)]


def _sources(transfer: Transfer, owner: Any, needs_any: bool) -> tuple[Tracer, ...]:
    """The data that a method's result may depend on: its arguments, and what its object has had."""
    log, floats = journal(), (*transfer.operands, *transfer.sources)
    given = [x for x in floats if has_derivative(x.dtype) and static_value(x) is None]
    earlier = log.given.setdefault(id(owner), []) if owner is not None else []
    alive = [x for x in earlier if x.cell.owner in list(active_trace().ancestry())]
    is_transformed = any(trace.parent for trace in log.entered)
    if needs_any and is_transformed and len(alive) < len(earlier):
        needs_python(f"no derivative can follow a value through a {type(owner).__name__}")
    earlier += given
    return *alive, *given


def _call_now(function: Any, args: Any, kwargs: Any, label: str) -> Any:
    log, key, why = journal(), object(), f"pir cannot see into `{label}`"
    prepare_to_act(why)
    owner = receiver(function)
    transfer, performance = Transfer(), log.performance
    function, given, pairs = evaluated((function, tuple(args), tuple(kwargs.items())), transfer)
    lent = [Saved(contents_of(given[i])) for i in _lent(args)]
    with acting(why, [(x, performance.twins[array_key(x)]) for x in transfer.arrays]), untraced():
        try:
            result = function(*given, **dict(pairs))
        except Exception as error:
            vouch(error)
            raise
    if not all(map(Saved.is_current, lent)):
        log.fail(f"`{label}` changes a container that holds traced values; use pir.callback")
    sources = _sources(transfer, owner, needs_any=result is not None)
    if not sources or result is None or type(result) in (bool, int):
        log.note(result, OUTSIDE)
        return peek(result)
    if add := typed_results(result):  # through an op that has no derivative
        return add(lambda performance, operands: result, sources, label)
    performance.results[key] = result
    return Deferred(label, key, sources)


def call_back(function: Any, args: Any, kwargs: Any, label: str, is_harmless: bool = False) -> Any:
    """Have the program make a call, and check that it changes nothing in use unless harmless."""
    log, key, location = journal(), object(), caller()
    transfer, lent = Transfer(is_kept=False), _lent(args)
    recipe = transfer.whole((function, tuple(args), tuple(kwargs.items())))
    for x in () if is_harmless else (receiver(function), *args):
        if (
            type(x) not in ATOMS
            and not isinstance(x, Tracer)
            and log.is_outside(x)
            and not is_fixed(x)
        ):
            log.unknown[id(x)] = f"`{label}` may change this {type(x).__name__} at {location}"
            if log.guards.covers(x):
                needs_python(log.unknown[id(x)])

    def run(performance: Performance, operands: Sequence[Any]) -> Any:
        performance.commit()
        for array in operands:
            array.flags.writeable = is_harmless
        function, given, pairs = recipe(performance, operands)
        if is_harmless:
            return function(*given, **dict(pairs))
        guards, copies = log.guards.now(), [Saved(contents_of(given[i])) for i in lent]
        result = function(*given, **dict(pairs))
        if not (guards.hold() and all(map(Saved.is_current, copies))):
            raise UnsupportedError(
                f"`{label}` has changed something that the compiled code uses", location
            )
        return result

    def remember(performance: Performance, operands: Sequence[Any]) -> Sequence[Any]:
        performance.results[key] = run(performance, operands)
        return ()

    sources = () if is_harmless else _sources(transfer, receiver(function), needs_any=False)
    if type(function) is not Deferred and (like := _typed_like(function)) is not None:
        add = typed_results(like)
        assert add is not None
        return add(run, [*transfer.operands, *sources], label)
    call_at_run_time(remember, transfer.operands)
    return Deferred(label, key, sources)


def _typed_like(function: Any) -> Any:
    return next((like for known, like in _TYPED.items() if known is function), None)


_CALLERS = {Conduct.PURE: pure, Conduct.QUERY: query, Conduct.OPAQUE: opaque}
