"""What a variable can hold after a traced branch or loop, and what reading it then does."""

from typing import Any, NoReturn

import numpy as np
from attrs import frozen

from pir.errors import UnsupportedError, verbatim
from pir.ir.dtypes import DTYPES
from pir.location import Location, caller
from pir.numpy._operators import raise_if
from pir.numpy._tracer import ArrayTracer
from pir.tracing.heap import ATOMS
from pir.tracing.holders import MISSING, DictEntries, Holder, Saved, SequenceItems
from pir.tracing.tracer import DynamicList, Tracer, active_trace, current_trace, is_dynamic, wrap

UNDEFINED: Any = type("Never", (), {"__repr__": lambda self: "nothing yet"})()
"""A value that is never read, such as the result of a function that has yet to return."""


def refuse(message: str) -> NoReturn:
    raise UnsupportedError(message, caller())


@frozen
class Conflict:
    """Replaces values from different paths that have no common type. Reading it is an error."""

    reason: str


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


def is_traceable(x: Any) -> bool:
    """Whether `x` is a plain array of one of pir's dtypes. A masked array, for one, is not."""
    is_plain = isinstance(x, np.ndarray) and type(x).__mul__ is np.ndarray.__mul__
    return is_plain and x.dtype.newbyteorder("=") in DTYPES


def peek(x: Any) -> Any:
    """Read a value for captured code: an array becomes traced, and a `Maybe` may stay one."""
    kind = type(x)
    if kind in ATOMS or kind is ArrayTracer or (trace := current_trace()) is None:
        return x
    if kind is Conflict:
        refuse(x.reason)
    if isinstance(x, DynamicList) and x.is_storage:
        refuse("this loop changes the list that it runs over; use `while i < len(items)`")
    if kind is Maybe:
        return x if x.otherwise is None else peek(x.unwrap())
    if isinstance(x, np.ndarray):
        if is_traceable(x):
            return trace.array(x, may_have_changed=False)
        trace.root.guarded[id(x)] = x
    if trace.root.duplicates:
        _check_duplicates(x.items if isinstance(x, DynamicList) else x)
    return x[0].proxy(x) if is_dynamic(x) else x


def load(x: Any) -> Any:
    """Like `peek`, but it unwraps a `Maybe`, with a run-time check that the value is present."""
    x = peek(x)
    return load(x.unwrap()) if type(x) is Maybe else x


def load_tree(tree: Any) -> Any:
    """Apply `load` throughout nested tuples, lists and dicts, for code that is not captured."""
    tree = load(tree)
    if type(tree) in (tuple, list) and not ATOMS.issuperset(map(type, tree)):
        parts = list(map(load_tree, tree))
        return tree if all(a is b for a, b in zip(parts, tree, strict=True)) else type(tree)(parts)
    if type(tree) is dict:
        parts = load_tree(values := list(tree.values()))
        return tree if parts is values else dict(zip(tree, parts, strict=True))
    return tree


def holder_of(x: Any) -> Holder:
    if isinstance(x, list):
        return SequenceItems(x, "")
    if isinstance(x, dict):
        return DictEntries(x, "")
    slots = [name for kind in type(x).__mro__ for name in vars(kind).get("__slots__", ())]
    return Holder(x, "", [*getattr(x, "__dict__", ()), *(n for n in slots if n[:2] != "__")])


def note_duplicate(x: Any, duplicate: Any) -> None:
    """Record that `x` and another object may be one in Python: if that changes, `x` is stale."""
    duplicates = active_trace().root.duplicates
    duplicates.setdefault(id(x), (x, []))[1].append((Saved(holder_of(duplicate)), caller()))


def _check_duplicates(x: Any) -> None:
    guarded: list[tuple[Saved, Location]] = active_trace().root.duplicates.get(id(x), (x, []))[1]
    for saved, location in guarded:
        if not saved.is_current():
            refuse(
                f"this {type(x).__name__} may be, or hold, an object that has changed since "
                f"{location}, and whether it does depends on the data; make a copy there"
            )
