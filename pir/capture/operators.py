"""Python's operators and subscripts, with the user's special methods captured."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pir.capture import containers, prelude, unseen
from pir.capture.branches import both, choose, negation, truth
from pir.capture.choices import on_each, splitting
from pir.capture.classes import lookup, overload
from pir.capture.containers import hashable
from pir.capture.exceptions import is_handled
from pir.capture.exposure import exposed
from pir.capture.functions import call, rewritten
from pir.capture.iteration import contents, iterate
from pir.capture.libraries import is_record
from pir.capture.lists import Indexable, TracedList
from pir.capture.sequences import Indexed
from pir.capture.stores import accumulate, is_scalar
from pir.capture.strings import check_text, interpolate
from pir.capture.transfers import position_of
from pir.capture.unwinding import fail_if
from pir.capture.variables import (
    Choice,
    Conflict,
    Deferred,
    Maybe,
    duplicates_of,
    identity,
    is_traced,
    load,
    refuse,
    require_type,
)
from pir.capture.verdicts import judged
from pir.ir.dtypes import BOOL
from pir.numpy._operators import as_number, is_number
from pir.numpy._tracer import ArrayTracer
from pir.state.holders import ATOMS, CONTAINERS, MISSING, Entries, Items, Place
from pir.state.journal import journal
from pir.tracing.tracer import Tracer, active_trace, contains_arrays, current_trace, lift

COMPARISONS = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
"""Each comparison, with its reflection."""
ARITHMETIC = (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"),
    *("lshift", "rshift", "and", "or", "xor"),
)
_MAY_RAISE = {"truediv", "floordiv", "mod", "divmod", "pow"}
_NUMBERS = ATOMS - {str} | {ArrayTracer}


def _function(name: str) -> Callable[..., Any]:
    return divmod if name == "divmod" else getattr(operator, f"__{name}__")


@splitting
def unary(name: str, x: Any) -> Any:
    if type(x) in _NUMBERS:
        return judged(_function(name), x)
    method = overload(x, f"__{name}__")
    return method() if method else unseen.pure(_function(name), (x,), {})


def _check_arithmetic(name: str, a: Any, b: Any) -> None:
    """Division by zero and overflow follow NumPy, unless the code waits for Python's exception."""
    if name not in _MAY_RAISE or not (is_number(a) and is_number(b) and contains_arrays((a, b))):
        return
    if is_handled(ZeroDivisionError):
        fail_if(
            (a == 0) & (b < 0) if name == "pow" else b == 0, ZeroDivisionError, "division by zero"
        )
    if name == "pow" and is_handled(OverflowError):
        is_finite = np.isfinite(a) & np.isfinite(b) & (a != 0)
        fail_if(np.isinf(np.power(1.0 * a, b)) & is_finite, OverflowError, "result too large")


@splitting
def binary(name: str, a: Any, b: Any) -> Any:
    if (type(a) in _NUMBERS and type(b) in _NUMBERS) or current_trace() is None:
        _check_arithmetic(name, a, b)
        return judged(_function(name), a, b)
    if type(a) is str and name == "mod":
        return interpolate(a, b)
    if name in COMPARISONS:
        check_text(a)
        check_text(b)
    forward, backward = f"__{name}__", f"__{COMPARISONS.get(name, f'r{name}')}__"
    if overload(a, forward) or overload(b, backward):
        return _overloaded(name, a, forward, b, backward)
    if name == "ne" and (overload(a, "__eq__") or overload(b, "__eq__")):
        return negation(truth(binary("eq", a, b)))
    if name in ("eq", "ne") and all(map(_has_no_value, (a, b))):
        return (a is b) == (name == "eq")
    is_pair = any(isinstance(a, kind) and isinstance(b, kind) for kind in (tuple, list))
    if name in COMPARISONS and is_pair:
        return _compare_items(name, list(iterate(a)), list(iterate(b)))
    if name in ("add", "mul", "or") and all(map(_is_shallow, (a, b))):
        return judged(
            _function(name), *(contents(x) if type(x) in CONTAINERS else x for x in (a, b))
        )
    return unseen.pure(_function(name), (a, b), {})


def _compare_items(name: str, a: list[Any], b: list[Any]) -> Any:
    """Compare two sequences. The first pair of items that differ decides."""
    if name in ("eq", "ne") and len(a) != len(b):
        return name == "ne"
    for i, (x, y) in enumerate(zip(map(load, a), map(load, b), strict=False)):
        if (is_tied := x is y or truth(binary("eq", x, y))) is not True:
            rest = partial(_compare_items, name, a[i + 1 :], b[i + 1 :])
            decided = partial(binary, name, x, y)
            return choose(is_tied, lambda: rest(), lambda: truth(decided()))  # noqa: B023
    return _function(name)(len(a), len(b))


def _has_no_value(x: Any) -> bool:
    """Whether `x` equals only itself."""
    return x is None or (lookup(type(x), "__eq__") is object.__eq__ and type(x) is not Deferred)


def _is_shallow(x: Any) -> bool:
    return type(x) in (*CONTAINERS, tuple, TracedList, str) or is_scalar(x)


def _overloaded(name: str, a: Any, forward: str, b: Any, backward: str) -> Any:
    attempts = [(a, forward, b), (b, backward, a)]
    if type(a) is type(b) and name not in COMPARISONS:
        del attempts[1]
    elif type(a) is not type(b) and isinstance(b, type(a)):
        is_overridden = lookup(type(b), backward) is not lookup(type(a), backward)
        attempts = attempts[:: -1 if is_overridden or name in COMPARISONS else 1]
    for x, method, other in attempts:
        if (found := lookup(type(x), method)) is MISSING:
            continue
        is_native = type(x) in _NUMBERS or found is getattr(object, method, None)
        is_sequence = isinstance(x, (*CONTAINERS, tuple, str)) and not overload(x, method)
        if is_sequence and not isinstance(other, type(x)):
            continue
        result = found(x, other) if is_native and is_record(other) else call(found, x, other)
        if result is not NotImplemented:
            return load(result)
    if name in ("eq", "ne"):
        return (a is b) == (name == "eq")
    kinds = " and ".join(repr(call(type, x).__name__) for x in (a, b))
    raise TypeError(f"unsupported operand types for {name}: {kinds}")


@splitting
def in_place(name: str, a: Any, b: Any) -> Any:
    """The value that `a += b` assigns."""
    method = f"__i{name}__"
    if isinstance(a, Tracer) and not is_record(b) and type(b) is not Deferred:
        _check_arithmetic(name, a, b)
        return judged(_function(f"i{name}"), a, exposed(b), real=_function(name))
    if custom := overload(a, method):
        result = custom(b)
        return binary(name, a, b) if result is NotImplemented else result
    if isinstance(a, Tracer) or not hasattr(type(identity(a)), method):
        return binary(name, a, b)
    if isinstance(identity(a), CONTAINERS):
        return containers.method(a, method, b)
    return unseen.change(_function(f"i{name}"), a, (a, b))


def updating(places: Any, key: Any, name: str) -> Callable[[Any], None]:
    """The first half of `places[key] += value`. The function that it returns takes the value."""
    place = places.place(key) if current_trace() else None
    is_outside = place is not None and journal().is_outside(place.holder.target)
    before = journal().peek(place) if place and is_outside else MISSING
    may_skip_load = is_scalar(before) or type(before) is Conflict
    old = MISSING if may_skip_load else load(places[key])

    def finish(value: Any) -> None:
        nonlocal old
        if old is MISSING:
            assert place is not None
            if journal().peek(place) is before and accumulate(place, name, value):
                return
            journal().rely_on_first(place, before)
            old = load(before)
        new = in_place(name, old, value)
        if place is None or identity(new) is not identity(old) or is_scalar(old):
            places[key] = new

    return finish


class Subscripts:
    """The items of an object, by key."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def place(self, key: Any) -> Place | None:
        x = self._target
        if type(x) is list and type(key) is int:
            return Place(Items(x), key)
        is_dict = isinstance(x, dict) and not (
            overload(x, "__getitem__") or overload(x, "__setitem__")
        )
        return Place(Entries(x), hashable(key)) if is_dict and not is_traced(key) else None

    def __getitem__(self, key: Any) -> Any:
        x = self._target
        if Choice in (type(x), type(key)):
            return on_each(lambda x, key: Subscripts(x)[key], (x, key))
        if isinstance(x, Tracer):
            return judged(operator.getitem, x, _index(key))
        if method := overload(x, "__getitem__"):
            return method(key)
        if isinstance(identity(x), CONTAINERS) and not isinstance(x, set):
            return containers.method(x, "__getitem__", _index(key) if isinstance(x, list) else key)
        if isinstance(x, tuple):
            return containers.settled(Indexable(x)[_index(key)])
        if isinstance(x, Indexed):
            return x[key]
        parts = exposed(key if isinstance(key, tuple) else (key,))
        if type(x) in (type(np.r_), type(np.c_)) and contains_arrays(parts):
            join = rewritten(prelude.joined) if x is np.r_ else np.column_stack
            return call(join, [np.r_[y] if isinstance(y, slice) else y for y in parts])
        return unseen.special(operator.getitem, x, (x, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        if Choice in (type(self._target), type(key)):
            on_each(lambda x, key: Subscripts(x).__setitem__(key, value), (self._target, key))
        elif isinstance(self._target, Tracer):
            self._target[_index(key)] = _index(value)
        else:
            self._change("setitem", key, value)

    def __delitem__(self, key: Any) -> None:
        self._change("delitem", key)

    def _change(self, name: str, *args: Any) -> None:
        x = self._target
        if method := overload(x, f"__{name}__"):
            method(*args)
        elif isinstance(identity(x), CONTAINERS) and not isinstance(x, set):
            containers.method(x, f"__{name}__", *args)
        else:
            unseen.change(getattr(operator, name), x, (x, *args))


def _index(x: Any) -> Any:
    require_type(x)
    method = None if type(x) in _NUMBERS else overload(x, "__index__")
    return method() if method else exposed(x)


def equality(name: str, a: Any, b: Any) -> Any:
    """`==` or `!=`, whose operands may be None on some paths."""
    return load(on_each(partial(binary, name), (a, b), is_none_fine=True))


def chain(left: Any, compare: Callable[[Any, Any], Any], following: Any, *rest: Any) -> Any:
    """`a < b <= c`. After `a` come pairs: a comparison, and a thunk for its right side."""
    holds = compare(left, right := following())
    if not rest:
        return holds
    return both(holds, lambda: chain(right, *rest))


@splitting
def identical(a: Any, b: Any) -> Any:
    for x, other in ((a, b), (b, a)):
        if type(x) is Deferred:
            return unseen.opaque(operator.is_, (a, b), {})
        if type(x) is Maybe:
            if other is None:
                return negation(x.is_present)
            return both(x.is_present, lambda: identical(load(x.value), other))  # noqa: B023
        if isinstance(x, Tracer) and x.weak and x.dtype == BOOL and type(other) is bool:
            return x == other
    if isinstance(a, Tracer) and isinstance(b, Tracer) and b.cell in active_trace().linked(a.cell):
        refuse("whether these are one array depends on the data; keep a flag that says so")
    if a is not b and isinstance(a, Tracer) and isinstance(b, Tracer) and a.type == b.type:
        return _are_one_array(a, b)
    if a is not b and any(other is b for other, _, _ in duplicates_of(a)):
        refuse("whether these are one object depends on the data; keep a flag that says so")
    return identity(a) is identity(b)


def _are_one_array(a: Tracer, b: Tracer) -> bool:
    """Two inputs may be one array in some calls, so the answer becomes a guard."""
    places = [position_of(x.cell) for x in (a, b) if x.mapping is None]
    if len(places) < 2 or None in places:
        return False
    journal().identities.append((*places, a.cell.memory is b.cell.memory))
    return a.cell.memory is b.cell.memory


@splitting
def contained(x: Any, container: Any) -> Any:
    """`x in container`."""
    if isinstance(container, Tracer | TracedList):
        return as_number((lift(container) == exposed(x)).any(), BOOL)
    if isinstance(container, range) and isinstance(x, Tracer):
        low, high = sorted((container[0], container[-1])) if container else (1, 0)
        n, step = x.real + np.int64(0), container.step
        return as_number((x == n) & (low <= n) & (n <= high) & (n % step == low % step), BOOL)
    if method := overload(container, "__contains__"):
        return truth(method(x))
    if isinstance(container, (*CONTAINERS, tuple, frozenset)) and type(x) is not Deferred:
        return containers.contained(x, container)
    if hasattr(type(container), "__contains__") or Deferred in (type(x), type(container)):
        return truth(unseen.special(operator.contains, container, (container, x)))
    return containers.contained(x, tuple(iterate(container)))
