"""Lists, dicts, sets and deques: their keys, their items and their methods."""

import operator
from collections import defaultdict
from collections.abc import Callable
from functools import partial, reduce
from types import FunctionType
from typing import Any

import numpy as np

from pir.capture import prelude, templates
from pir.capture.branches import choose, truth
from pir.capture.choices import split
from pir.capture.classes import lookup, overload
from pir.capture.exposure import Exposure, exposed
from pir.capture.functions import call, rewritten
from pir.capture.iteration import contents, each_unpacked, iterate
from pir.capture.lists import Indexable, TracedList
from pir.capture.sequences import Indexed
from pir.capture.stores import mirror, store
from pir.capture.strings import check_text
from pir.capture.variables import (
    Choice,
    identity,
    load,
    may_be_unset,
    peek,
    refuse,
    require_type,
)
from pir.capture.verdicts import judged, never_fails
from pir.ir.dtypes import INT64
from pir.location import caller
from pir.numpy._operators import as_number
from pir.state.holders import (
    ATOMS,
    CONTAINERS,
    MISSING,
    Entries,
    Items,
    Place,
    container_type,
    contents_of,
)
from pir.state.journal import journal
from pir.tracing.static_values import depends_only_on, require_static, static_value
from pir.tracing.tracer import Tracer, active_trace, is_dynamic, lift

_EXTENDING = {"extend", "extendleft", "__iadd__"}
_BLIND = {*_EXTENDING, "append", "appendleft", "add", "discard", "update", "__ior__", "clear"}
"""The changes that can be made without a look at what is there."""
_CHANGING = _BLIND | {
    *("insert", "pop", "popleft", "popitem", "remove", "reverse", "rotate", "move_to_end"),
    *("difference_update", "intersection_update", "symmetric_difference_update", "__init__"),
    *("__setitem__", "__delitem__", "__imul__", "__iand__", "__isub__", "__ixor__"),
}


def hashable(key: Any) -> Any:
    """Replace the traced parts of a key by their static values."""
    check_text(key := load(key))
    if isinstance(key, Tracer):
        return require_static(key, "this key", "keep the values in an array, and index that")
    if type(key) is Choice:
        refuse("which key this is depends on the data; set it in each branch")
    require_type(key)
    return tuple(map(hashable, key)) if type(key) is tuple else key


def settled(x: Any) -> Any:
    """Merge the alternatives of a choice as far as they are alike."""
    return split(x, peek) if type(x) is Choice else x


def _by_traced_key(
    mapping: Any, key: Any, use: Callable[[Any], Any], absent: Callable[[], Any]
) -> Any:
    """Go on with whichever of a dict's keys equals a traced number."""
    keys = tuple(x for x in contents(mapping) if isinstance(x, int | float | complex | np.number))
    if not keys:
        return absent()
    matches = lift(keys) == key
    chosen = Choice(as_number(matches.argmax(), INT64, len(keys)), keys)
    return choose(truth(matches.any()), lambda: split(chosen, use), absent)


def _is_chosen(key: Any) -> bool:
    is_number = isinstance(key, Tracer) and not key.is_array
    return is_number and not depends_only_on(key, journal().counters) and static_value(key) is None


def if_set(value: Any, present: Callable[[Any], Any], absent: Callable[[], Any]) -> Any:
    """Go on by whether a place is set, which may depend on the data."""
    if may_be_unset(value):
        return choose(value.is_present, lambda: present(value.value), absent)
    return absent() if value is MISSING else present(value)


def entries(x: Any) -> Any:
    """`dict(x)`, for a mapping or for pairs."""
    if isinstance(x := load(x), dict) and not overload(x, "__iter__"):
        return dict(contents(x))
    if hasattr(type(x), "keys"):
        return {key: call(operator.getitem, x, key) for key in iterate(call(type(x).keys, x))}
    return {hashable(key): value for key, value in each_unpacked(x, (None, None))}


def contained(x: Any, container: Any) -> Any:
    """`x in container`, for a built-in container."""
    if isinstance(container, dict) and _is_chosen(x):
        return _by_traced_key(container, x, lambda _: True, lambda: False)
    if isinstance(container, dict):
        return if_set(_entry(container, x)[1], lambda _: True, lambda: False)
    items = contents(container) if isinstance(container, CONTAINERS) else container
    if isinstance(items, set | frozenset) and not isinstance(x, Tracer):
        return hashable(x) in items
    if ATOMS.issuperset(map(type, (x, *items))):
        check_text(x)
        return x in items
    tests = []
    for y in map(load, items):
        if (is_equal := x is y or truth(call(operator.eq, y, x))) is True:
            return True
        tests.append(is_equal)
    return reduce(operator.or_, tests, False)


def _entry(mapping: Any, key: Any) -> tuple[Place, Any]:
    place = Place(Entries(mapping), hashable(key))
    return place, journal().get(place)


def _key_error(key: Any) -> Any:
    raise KeyError(key)


def _missing(mapping: Any, key: Any) -> Any:
    if method := overload(mapping, "__missing__"):
        return method(key)
    if isinstance(theirs := lookup(type(mapping), "__missing__"), FunctionType):
        return call(theirs, mapping, key)
    if not isinstance(mapping, defaultdict) or mapping.default_factory is None:
        raise KeyError(key)
    journal().inherit([mapping.default_factory], journal().note(mapping))
    return _assigned(Place(Entries(mapping), key), call(mapping.default_factory))


def _assigned(place: Place, value: Any, result: Any = MISSING) -> Any:
    store(place, value)
    return value if result is MISSING else result


def _update(mapping: Any, other: Any = (), /, **more: Any) -> None:
    for key, value in (entries(other) | more).items():
        store(Place(Entries(mapping), key), value)


def _without_key(mapping: Any, name: str, key: Any, default: Any) -> Any:
    if name == "get" or (name == "pop" and default is not MISSING):
        return None if default is MISSING else default
    if name in ("__setitem__", "setdefault") or hasattr(type(mapping), "__missing__"):
        refuse("a new key of a dict cannot be traced; keep the values in an array, and index that")
    raise KeyError(key)


def _by_key(mapping: Any, name: str, key: Any, default: Any = MISSING) -> Any:
    if _is_chosen(key := load(key)):
        use = lambda known: _by_key(mapping, name, known, default)  # noqa: E731
        return _by_traced_key(mapping, key, use, lambda: _without_key(mapping, name, key, default))
    if name == "__setitem__":
        return store(Place(Entries(mapping), hashable(key)), default)
    place, value = _entry(mapping, key)
    fallback = None if default is MISSING else default
    match name:
        case "__getitem__":
            return if_set(value, peek, lambda: _missing(mapping, place.key))
        case "get":
            return if_set(value, peek, lambda: fallback)
        case "setdefault":
            return if_set(value, peek, lambda: _assigned(place, fallback))
    absent = (lambda: _key_error(place.key)) if default is MISSING else (lambda: default)
    return if_set(value, lambda old: _assigned(place, MISSING, [old])[0], absent)


def method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call the built-in method of a container, or of an instance of a subclass."""
    owner = identity(owner)
    if name == "__contains__":
        return contained(load(args[0]), owner)
    if isinstance(owner, dict):
        if name in ("__getitem__", "__setitem__", "__delitem__", "get", "pop", "setdefault"):
            return _by_key(owner, name, *args, *kwargs.values())
        if name == "__init__" and isinstance(owner, defaultdict):
            defaultdict.__init__(owner, *args[:1])
            args = args[1:]
        if name in ("update", "__ior__", "__init__"):
            _update(owner, *args, **kwargs)
            return owner if name == "__ior__" else None
    if name == "sort":
        return method(owner, "__setitem__", slice(None), call(sorted, owner, **kwargs))
    is_item = name in ("__getitem__", "__setitem__") and isinstance(load(owner), list)
    if is_item and type(args[0]) is int:
        return _list_item(owner, *args)
    if name in _CHANGING:
        return _change(owner, name, list(args), kwargs)
    if isinstance(traced := load(owner), TracedList):
        return getattr(traced, name)(*map(load, args), **kwargs)
    if name == "__getitem__" and isinstance(owner, list):
        return settled(Indexable(contents(owner))[load(args[0])])
    if name in ("__iter__", "__reversed__"):
        return map(peek, getattr(contents(owner), name)())
    return _query(owner, name, args, kwargs)


def _query(owner: Any, name: str, args: Any, kwargs: Any) -> Any:
    kind, now = container_type(owner), contents(owner)
    if name in ("index", "count", "__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"):
        now, args = Exposure().argument((now, args))
    elif isinstance(owner, set):
        args = [set(map(hashable, iterate(x))) if name[0] != "_" else exposed(x) for x in args]
    else:
        args = [contents(x) if isinstance(x, CONTAINERS) else x for x in map(load, args)]
    if isinstance(owner, defaultdict) and name in ("copy", "__copy__"):
        return type(owner)(owner.default_factory, now)
    return judged(partial(getattr(kind, name), now, **kwargs), *args)


def _list_item(items: Any, index: int, *value: Any) -> Any:
    log, place = journal(), Place(Items(items), index)
    old = log.peek(place) if value else log.get(place)
    if old is MISSING:
        log.get(place)
        raise IndexError(f"list {'assignment ' * len(value)}index out of range")
    return store(place, *value) if value else peek(old)


def _change(owner: Any, name: str, args: list[Any], kwargs: Any) -> Any:
    log, holder, kind = journal(), contents_of(owner), container_type(owner)
    is_sliced = name == "__setitem__" and isinstance(args[0], slice)
    traced = Tracer | TracedList | Indexed
    if name in _EXTENDING and any(isinstance(x, traced) for x in (load(args[0]), load(owner))):
        rewritten(prelude.extend)(owner, args[0])
        return owner if name == "__iadd__" else None
    if name in _EXTENDING or is_sliced or (name == "__init__" and args):
        args[is_sliced] = list(iterate(args[is_sliced]))
    elif kind is set:
        is_one = name in ("add", "discard", "remove")
        args = [hashable(x) if is_one else set(map(hashable, iterate(x))) for x in args]
    elif name == "remove":
        name, args = "__delitem__", [_query(owner, "index", tuple(args), kwargs)]
    args = [identity(x) for x in map(peek, args)]
    now = log.current(holder).target
    if name in _BLIND and log.is_visible(owner) and not _can_follow(owner, name, args):
        why = f"this {kind.__name__} is changed by a traced loop or branch at {caller()}"
        log.unknown[id(log.writable(holder).target)] = f"{why}; read it after the call"
        result = None
    else:
        if name not in _BLIND:
            log.whole(holder)
        now = log.writable(holder).target
        if is_dynamic(now):
            result = getattr(TracedList(now), name)(*args, **kwargs)
        elif name == "__setitem__" and kind is list and not is_sliced:
            result, Indexable(now)[args[0]] = None, args[1]
        else:
            result = judged(partial(getattr(kind, name), now, **kwargs), *args, real=never_fails)
        if name == "clear":
            log.note_cleared(holder)
    mirror(holder, lambda real, *given: getattr(kind, name)(real.target, *given, **kwargs), *args)
    return owner if name.startswith("__i") and name != "__init__" else result


def _can_follow(owner: Any, name: str, args: list[Any]) -> bool:
    """Whether to keep track of what a change leaves in a container that outlives the call."""
    log, holder = journal(), contents_of(owner)
    if id(log.current(holder).target) in log.unknown:
        return False
    if active_trace().runs_once:
        return True
    if type(owner) is not list or name == "clear" or not log.is_in_use(holder):
        return False
    added = args[0] if name in _EXTENDING else args
    row = templates.row_of(templates.describe(list(added)), "")
    held = templates.row_of(templates.describe(owner), "")
    return templates.is_numeric(row) and not templates.conflict_in(templates.join(held, row, ""))
