"""What a variable can hold in captured code, and what reading it then does."""

from typing import Any, NoReturn

import numpy as np
from attrs import frozen

from pir.errors import NeedsPythonError, UnsupportedError, verbatim
from pir.ir.dtypes import DTYPES
from pir.location import Location, caller
from pir.numpy._operators import raise_if
from pir.numpy._tracer import ArrayTracer
from pir.state.holders import ATOMS, MISSING, Items, Saved, holders_of
from pir.state.journal import journal
from pir.tracing.arrays import has_own_meaning
from pir.tracing.surrogates import Surrogate, surrogate_class
from pir.tracing.tracer import DynamicList, Tracer, active_trace, current_trace, is_dynamic, wrap

UNDEFINED: Any = type("Never", (), {"__repr__": lambda self: "nothing yet"})()
"""A value that is never read, such as the result of a function that has yet to return."""


def refuse(message: str) -> NoReturn:
    raise UnsupportedError(message, caller())


def needs_python(message: str) -> NoReturn:
    raise NeedsPythonError(message, caller())


@frozen
class Conflict:
    """Replaces values from different paths that have no common type. Reading it is an error."""

    reason: str
    error: type[UnsupportedError] = UnsupportedError


@frozen(eq=False)
class Maybe:
    """A value that is present on some paths. On the others it is None, unset or a `Conflict`."""

    value: Any
    is_present: Tracer
    otherwise: Any
    name: str

    def unwrap(self) -> Any:
        is_absent = ~wrap(self.is_present.value)
        if self.otherwise is MISSING:
            raise_if(is_absent, UnboundLocalError, verbatim(f"{self.name} is not set here"))
        elif self.otherwise is None:
            raise_if(is_absent, TypeError, verbatim(f"{self.name} is None here"))
        else:
            raise_if(is_absent, UnsupportedError, verbatim(self.otherwise.reason))
        return self.value


@frozen(eq=False)
class Choice:
    """One of several Python values, such as strings or functions. The data says which."""

    index: Tracer
    values: tuple[Any, ...]


def may_be_unset(x: Any) -> bool:
    return type(x) is Maybe and x.otherwise is MISSING


@frozen(eq=False)
class Deferred:
    """The result of a call that is made when the program runs. Not even its type is known."""

    label: str
    key: object
    operands: tuple[Tracer, ...]
    """What it was computed from, so that no derivative passes through it unnoticed."""

    @property
    def reason(self) -> str:
        return (
            f"the type of what `{self.label}` gives is known only when the program runs; "
            "convert it with float() or int(), or call it through pir.callback"
        )


def require_type(x: Any) -> None:
    """Refuse a deferred result, in a place where tracing has to know what kind of thing it is."""
    if type(x) is Deferred:
        needs_python(x.reason)


def is_traceable(x: Any) -> bool:
    """Whether `x` is a plain array of one of pir's dtypes. A masked array, for one, is not."""
    is_plain = isinstance(x, np.ndarray) and not has_own_meaning(x)
    return is_plain and x.dtype.newbyteorder("=") in DTYPES


def traced_array(x: Any) -> Tracer:
    """The tracer of an array. One from outside is an input, and a new one is new at each call."""
    log, trace = journal(), active_trace()
    if id(x) in trace.root.arrays or log.is_outside(x):
        return trace.array(x, may_have_changed=False)
    if id(x) not in log.arrays:
        owner = log.birthplace(x) or trace.root
        with owner.builder.inside(owner.builder.root):
            made = owner.wrap(owner.builder.constant(x.copy()))
        log.arrays[id(x)] = made, x.tobytes()
        made.cell.stand_for(x)
    made, contents = log.arrays[id(x)]
    if contents != x.tobytes():  # a library has written to it
        log.arrays[id(x)] = made, x.tobytes()
        made[...] = wrap(trace.builder.constant(x.copy()))
    return made


def as_surrogate(x: Any) -> Any:
    """The surrogate of a library's object, which is as old as that object. Else `x` itself."""
    kind: Any = type(x)
    if (own := surrogate_class(kind)) is None:
        return x
    log = journal()
    if id(x) not in log.surrogates:
        if (made := own.of(x)) is None:
            return x
        log.inherit([made, vars(made), *vars(made).values()], log.note(x))
        log.surrogates[id(x)] = log.surrogates[id(made)] = x, made
    return log.surrogates[id(x)][1]


def original_of(x: Any) -> Any:
    """The object that a surrogate was made for, if that can have changed in no way. Else None."""
    log = journal()
    original = log.surrogates.get(id(x), (None,))[0] if isinstance(x, Surrogate) else None
    return original if original is None or log.is_outside(x) or x.parts() is None else None


def peek(x: Any) -> Any:
    """Read a value for captured code: an array becomes traced, and a `Maybe` may stay one."""
    kind = type(x)
    if kind in ATOMS or kind is ArrayTracer or (trace := current_trace()) is None:
        return x
    if kind is Conflict:
        raise x.error(x.reason, caller())
    if issubclass(kind, DynamicList) and x.is_storage:
        refuse("this loop changes the list that it runs over; use `while i < len(items)`")
    if kind is Maybe:
        return x if x.otherwise is None else peek(x.unwrap())
    if issubclass(kind, np.ndarray) and is_traceable(x):
        return traced_array(x)
    log = journal()
    log.note(x := as_surrogate(identity(x)))
    if trace.root.duplicates:
        _check_duplicates(x)
    if type(x) is list and is_dynamic(now := log.current(Items(x)).target):
        log.check_known(Items(x))
        return now[0].proxy(now)
    return x


def load(x: Any) -> Any:
    """Like `peek`, but it unwraps a `Maybe`, with a run-time check that the value is present."""
    x = peek(x)
    return load(x.unwrap()) if type(x) is Maybe else x


def identity(x: Any) -> Any:
    """The object that Python would have, for the proxy of a list or the shadow of a container."""
    is_proxy = issubclass(type(x), DynamicList) and not x.is_storage
    return journal().original(x.items if is_proxy else x)


_TRACED = Tracer | DynamicList | Surrogate | Maybe | Choice | Deferred | np.ndarray


def is_traced(x: Any) -> bool:
    """Whether `x`, or a tuple, list or dict in it, holds something that stands for a value."""
    if type(x) in (tuple, list):
        return not ATOMS.issuperset(map(type, x)) and any(map(is_traced, x))
    if type(x) is dict:
        return is_traced(list(x.values()))
    return issubclass(type(x), _TRACED)


def note_duplicate(x: Any, duplicate: Any) -> None:
    """Record that `x` and another object may be one in Python: if that changes, `x` is stale."""
    log, x = journal(), identity(x)
    watched = [Saved(log.whole(holder)) for holder in holders_of(duplicate)]
    entry = duplicate, watched, caller()
    active_trace().root.duplicates.setdefault(id(x), (x, []))[1].append(entry)


def duplicates_of(x: Any) -> list[tuple[Any, list[Saved], Location]]:
    trace = current_trace()
    return trace.root.duplicates.get(id(x), (x, []))[1] if trace else []


def _check_duplicates(x: Any) -> None:
    for _, watched, location in duplicates_of(x):
        if not all(map(Saved.is_current, watched)):
            refuse(
                f"this {type(x).__name__} may be, or hold, an object that has changed since "
                f"{location}, and whether it does depends on the data; make a copy there"
            )
