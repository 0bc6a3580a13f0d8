"""What code that is not captured can reach: all of it is guarded, and watched for changes.

This is the one place that searches. It starts from the arguments of one call.
"""

import dis
import gc
from collections.abc import Iterator
from functools import lru_cache, partial
from operator import is_
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from pir.capture.fingerprints import Fingerprint, Snapshot, state_of
from pir.capture.libraries import (
    Conduct,
    conduct_of,
    full_name,
    is_distribution,
    is_fixed,
    is_record,
    is_rng,
    is_users,
    is_users_class,
    package_of,
    receiver,
)
from pir.capture.variables import (
    Choice,
    Deferred,
    is_traceable,
    is_traced,
    load,
    needs_python,
    refuse,
)
from pir.devices import is_foreign
from pir.errors import NeedsPythonError
from pir.numpy._untraced import as_traced
from pir.state.guards import Guards
from pir.state.holders import (
    ATOMS,
    CONTAINERS,
    MISSING,
    ClassAttributes,
    Holder,
    Namespace,
    Place,
    Saved,
    Variable,
    contents_of,
)
from pir.state.journal import OUTSIDE, journal
from pir.tracing import trees
from pir.tracing.static_values import depends_only_on
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import DynamicList, Tracer, active_trace


@lru_cache(maxsize=4096)
def _names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that code uses, and all the names and strings in it."""
    used = {i.argval for i in dis.get_instructions(code) if i.opname.endswith(("_GLOBAL", "_NAME"))}
    named = {*code.co_names, *(x for x in code.co_consts if type(x) is str)}
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            used |= _names(inner)[0]
            named |= _names(inner)[1]
    return frozenset(used), frozenset(named)


@lru_cache(maxsize=4096)
def _assigns_globals(code: CodeType) -> bool:
    return any(i.opname == "STORE_GLOBAL" for i in dis.get_instructions(code))


def check_iterator(x: Any) -> None:
    if why := journal().unknown.get(id(x)):
        refuse(why)
    if not journal().is_local(x):
        refuse(
            f"this {type(x).__name__} would be used once, while tracing, and not each time this "
            "line runs; read it into a list or an array beforehand"
        )


def _check_unwritten(arrays: list[Any]) -> None:
    for cell in active_trace().overwritten:
        if cell.memory is not None and any(np.may_share_memory(cell.memory, x) for x in arrays):
            needs_python("code that is not captured may read an array that traced code has written")


def _is_machinery(x: Any) -> bool:
    """Of a distribution: the generator that only `rvs` uses, or SciPy's loop over a method."""
    return is_rng(x) or (isinstance(x, np.vectorize) and not is_users(x.pyfunc))


class Exposure:
    """The reach of one call. With `is_shallow`, only nested tuples, lists and dicts count."""

    def __init__(self, is_shallow: bool = False) -> None:
        self.impurity = ""
        """What it reaches that has a state of its own, such as a file or a random generator."""
        self.is_stale = False
        """Whether it reaches an outside object, and would miss a change to it."""
        self.has_deferred = False
        self.tracers: list[Any] = []
        self.lent: list[tuple[Any, Saved]] = []
        """Each container among the arguments, with what the call gets in its place."""
        self.watched: list[Saved] = []
        self.objects: list[Snapshot] = []
        self._held: dict[int, Any] = {}
        self._arrays: list[tuple[Any, int]] = []
        self._is_shallow, self._log = is_shallow, journal()
        self._seen: dict[int, Any] = {}
        self._reached: dict[int, Any] = {}
        self._named: set[str] = set()
        self._owners: list[tuple[Holder, set[str]]] = []

    def argument(self, x: Any) -> Any:
        """What to pass for `x`: with tracers for its arrays, and with the changes made so far."""
        if type(x) in ATOMS:
            return x
        x = load(x)
        if isinstance(x, tuple) and not hasattr(x, "__dict__"):
            parts = list(map(self.argument, x))
            return x if all(map(is_, parts, x)) else tuple.__new__(type(x), parts)
        if type(x) is Choice and not self._is_shallow:
            refuse("which value this is depends on the data; use it outside the container")
        if type(x) not in CONTAINERS:
            self.has_deferred |= type(x) is Deferred
            if not self._is_shallow:
                self.reach(x)
            return x
        if id(x) not in self._seen:
            self._seen[id(x)] = x
            holder = self._log.whole(contents_of(x))
            values = holder.values()
            parts = values if ATOMS.issuperset(map(type, values)) else [*map(self.argument, values)]
            if self._log.is_visible(x) or not all(map(is_, parts, values)):
                (holder := holder.copy()).restore(holder.keys(), parts)
                self._log.copies[id(holder.target)] = holder.target, x
            self._log.touch(holder)
            self.lent.append((x, Saved(holder)))
            self._seen[id(x)] = holder.target
        return self._seen[id(x)]

    def arguments(self, args: Any, kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Those of a call. Its dict of keywords is no container of the user's, so is not lent."""
        given, pairs = self.argument((tuple(args), tuple(kwargs.items())))
        return given, dict(pairs)

    def reach(self, root: Any) -> None:
        pending = [root]
        while pending:
            while pending:
                if type(x := pending.pop()) not in ATOMS and id(x) not in self._reached:
                    self._reached[id(x)] = x
                    pending += self._visit(x)
            for holder, done in self._owners:
                names = self._named.intersection(self._log.current(holder).keys()) - done
                done |= names
                pending += [self._read(Place(holder, name)) for name in sorted(names)]

    def _read(self, place: Place) -> Any:
        value = self._log.get(place)
        if place.holder.get(place.key) is not value:
            self._note_stale([value])
        self._watch(place.holder, [place.key])
        return None if value is MISSING else value

    def _note_stale(self, values: list[Any]) -> None:
        if is_traced([x for x in values if not isinstance(x, np.ndarray)]):
            needs_python(
                "code that is not captured may read a traced value that was stored outside"
            )
        self.is_stale = True

    def _watch(self, holder: Holder, keys: Any = None) -> None:
        if not self._log.is_outside(holder.target):
            self._log.touch(holder)
        self.watched.append(Saved(holder if keys is None else _Some(holder, keys)))

    def _visit(self, x: Any) -> Iterator[Any]:
        log, kind = self._log, type(x)
        if why := log.unknown.get(id(x)):
            needs_python(why)
        if id(x) in log.stand_ins and not (kind in CONTAINERS or issubclass(kind, Surrogate)):
            log.give_up_guess("code that is not captured would see the fields of a record traced")
        if issubclass(kind, Tracer | DynamicList | Deferred) or is_foreign(x):
            self.has_deferred |= kind is Deferred
            self.tracers += [x] * issubclass(kind, Tracer | DynamicList)
        elif issubclass(kind, Surrogate):
            if parts := x.parts():
                self.tracers += [y for y in parts[1].values() if isinstance(y, Tracer)]
        elif is_traceable(x):
            self._array(x)
        elif kind is FunctionType:
            yield from self._function(x)
        elif issubclass(kind, ModuleType):
            if package_of(x.__name__) != "pir":
                self._owners.append((Namespace(vars(x)), set()))
        elif issubclass(kind, type) and is_users_class(x):
            self._named.update(n for n, f in vars(x).items() if n[:2] == "__" and is_users(f))
            self._owners.append((ClassAttributes(x), set()))
            yield from x.__bases__
        elif issubclass(kind, tuple | frozenset) and not hasattr(x, "__dict__"):
            yield from x
        elif issubclass(kind, (*CONTAINERS, BaseException)) or is_record(x):
            yield kind
            for holder in log.holders_of(x):
                now = log.whole(holder)
                if log.is_written(holder.target):
                    self._note_stale(now.values())
                self._watch(holder)
                is_lent = is_distribution(x)
                yield from (y for y in now.values() if not (is_lent and _is_machinery(y)))
        else:
            yield from self._library_object(x)

    def _array(self, x: Any) -> None:
        log = self._log
        _check_unwritten([x])
        if log.is_outside(x):
            log.guards.expect_elements(x)
        self.objects.append(Snapshot(x, state_of(x)))

    def _function(self, function: Any) -> Iterator[Any]:
        self._log.note(function)
        cells = [Variable(cell) for cell in function.__closure__ or ()]
        if not is_users(function):
            self._check_conduct(function)
            contents = (x for cell in cells for x in cell.values())
            yield from (x for x in contents if callable(x) and not isinstance(x, type))
            return
        used, named = _names(function.__code__)
        self._named |= named
        if _assigns_globals(function.__code__) and not self._log.is_trusting:
            self.impurity = self.impurity or "`global`"
        yield from (self._read(Place(cell, None)) for cell in cells)
        self._log.note(function.__globals__, OUTSIDE)
        for name in sorted(used):
            found = self._read(Place(Namespace(function.__globals__), name))
            yield function.__builtins__.get(name) if found is None else found
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._log.inherit([*defaults, vars(function)], self._log.note(function))
        self._owners.append((Namespace(vars(function)), set()))
        yield from defaults

    def _check_conduct(self, function: Any) -> None:
        if conduct_of(name := full_name(function)) is not Conduct.PURE and function is not print:
            self.impurity = self.impurity or f"`{name.partition(':')[2]}`"

    def _library_object(self, x: Any) -> Iterator[Any]:
        log = self._log
        if isinstance(x, np.ndarray):
            self._arrays.append((x, log.note(x)))
        if isinstance(x, MethodType | partial | property | staticmethod | classmethod):
            parts = ("__func__", "__self__", "func", "args", "keywords", "fget", "fset")
            yield from (getattr(x, name, None) for name in parts)
        elif package_of(type(x).__module__) == "pir":
            yield from filter(callable, getattr(x, "__dict__", {}).values())
        elif is_fixed(x) or type(x) is type(len) or isinstance(x, type(np.sum)):
            if callable(x):
                self._check_conduct(x)
                yield receiver(x)
        elif hasattr(type(x), "__next__") and not log.is_outside(x):
            check_iterator(x)
        elif is_rng(x) and log.is_local(x) and id(x) not in log.moved:
            pass
        elif is_rng(x) or hasattr(type(x), "__next__"):
            self.impurity = self.impurity or f"a {type(x).__name__}"
        elif not log.is_local(x) or id(x) in log.frozen or active_trace().overwritten:
            fingerprint = Fingerprint(x)
            _check_unwritten(fingerprint.arrays)
            self.objects.append(Snapshot(x, fingerprint.text))
            if log.is_outside(x) and fingerprint.text is None:
                self.impurity = self.impurity or f"a {type(x).__name__}"
            elif log.is_outside(x) and log.guards.is_new(id(x)):
                log.guards.expect(partial(state_of, x), fingerprint.text)
            log.inherit(fingerprint.functions, log.note(x))
            self._arrays += [(array, log.note(x)) for array in fingerprint.arrays]
            self._held |= fingerprint.held() if log.is_outside(x) else {}
            yield from fingerprint.functions

    def result(self, made: Any) -> Any:
        """What the call returned. Its arrays are new, unless an object it reached has them."""
        parts = trees.flatten(made)[0] if self._arrays or self._held else ()
        ages = [(x, age) for x in (made, *parts) if (age := self._age_of(x)) is not None]
        for x, age in ages:
            self._log.inherit([x], age)
        return made if ages else as_traced(made)

    def _age_of(self, x: Any) -> int | None:
        if is_fixed(x) or isinstance(x, Tracer):
            return None
        if id(x) in self._held:
            return OUTSIDE
        if isinstance(x, np.ndarray):
            return next((age for y, age in self._arrays if np.may_share_memory(x, y)), None)
        if not self._held or isinstance(x, (tuple, *CONTAINERS)) or hasattr(type(x), "__next__"):
            return None
        # A handle such as `frame.loc` holds the object itself, and a change to it goes there.
        owners = {id(state.target) for state in self.objects}
        parts = [*gc.get_referents(x), *getattr(x, "__dict__", {}).values()]
        return OUTSIDE if not owners.isdisjoint(map(id, parts)) else None

    def changed(self) -> list[Any]:
        """What the call has changed behind the journal's back, and the journal cannot undo."""
        log = self._log
        targets = [x.holder.target for x in self.watched if not x.is_current()]
        objects = [state.target for state in self.objects if state.has_changed()]
        shared = [x for x in targets if log.is_visible(x) or id(x) in log.frozen]
        return shared + [x for x in objects if not log.is_local(x) or id(x) in log.frozen]


class _Survey(Exposure):
    """A search for traced values, on behalf of a call that can be captured if there are any."""

    def _visit(self, x: Any) -> Iterator[Any]:
        holds_tracers = type(x).__module__.startswith(("pir.capture.", "pir.scipy."))
        if holds_tracers or id(x) in self._log.stand_ins:
            self.tracers.append(x)
        elif not self.tracers:
            yield from super()._visit(x)

    def _array(self, x: Any) -> None:
        _check_unwritten([x])


def reaches_data(arguments: Any) -> bool:
    """Whether one of these depends on the data, or is a function that can get at a traced value."""
    survey, leaves = _Survey(), trees.flatten(arguments)[0]
    if any(isinstance(x, Tracer) and not depends_only_on(x, ()) for x in leaves):
        return True
    # The call itself guards what it reads, whichever way it is made.
    guards, journal().guards = journal().guards, Guards()
    try:
        survey.reach(tuple(x for x in leaves if not isinstance(x, Tracer)))
    except NeedsPythonError:
        return True
    finally:
        journal().guards = guards
    return bool(survey.tracers)


class _Some(Holder):
    """Some of a holder's places."""

    def __init__(self, holder: Holder, keys: list[Any]) -> None:
        super().__init__(holder.target, holder.label)
        self._keys, self.get, self.put = keys, holder.get, holder.put  # type: ignore[method-assign]

    def keys(self) -> list[Any]:
        return self._keys


def exposed(x: Any) -> Any:
    """Nested tuples, lists and dicts as untraced code must see them."""
    return Exposure(is_shallow=True).argument(x)
