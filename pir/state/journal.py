"""The log of one call's loads and stores.

Every object has an *age*: when the traced code first met it. What the code reads from an object is
as old as that object, so all that it reaches from a global, a closure or an argument is *outside*
the call, and the rest is new.

Tracing never changes what is outside. The first store there makes a private copy, its *shadow*,
and later loads see that. A *scope* logs the stores to objects that are older than it, so that a
loop or a branch can find what it assigned, and undo it.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from operator import is_not
from types import FunctionType, MethodType, ModuleType
from typing import Any

from pir.errors import NeedsPythonError
from pir.location import caller
from pir.state.call import TracedCall
from pir.state.guards import Guards
from pir.state.holders import ATOMS, MISSING, Holder, Items, Place, Saved, holders_of
from pir.tracing.tracer import Trace, Tracer, current_trace

OUTSIDE = 0


class Scope:
    def __init__(self, start: int, trace: Trace | None) -> None:
        self.start = start
        self.trace = trace
        """The trace in which it was opened."""
        self.before: dict[int, Saved] = {}
        self.of_callees: set[int] = set()
        """The ids of the variables that it knows only from the scopes within it."""
        self.read: set[tuple[int, Any]] = set()
        """The places that were read before they were assigned."""

    def changed(self) -> list[Saved]:
        return [saved for saved in self.before.values() if not saved.is_current()]

    def restore(self) -> None:
        for saved in self.changed():
            saved.restore()


class Shadow:
    def __init__(self, original: Holder) -> None:
        self.holder = original.copy()
        self.original = Saved(self.holder)
        """What the real holder had in it. It is read from the copy, which no thread can change."""
        self.original.holder = original
        self.first = dict(zip(self.original.keys, self.original.values, strict=True))
        self.is_written = False
        self.assigned: dict[Any, Trace | None] = {}
        """For each key, the last trace that assigned it. There, its first value does not matter."""

    def follow(self, before: Saved) -> None:
        real = before.holder
        if isinstance(real, Items):
            self.holder.restore(real.keys(), real.values())
        else:
            for key in before.changes():
                self.holder.put(key, real.get(key))


class Journal(TracedCall):
    def __init__(self, is_reusable: bool = False, is_live: bool = True) -> None:
        super().__init__(is_reusable)
        self.guards = Guards()
        self.shadows: dict[int, Shadow] = {}
        """By the id of the real target, and by that of the copy."""
        self.scopes: list[Scope] = []
        self.unknown: dict[int, str] = {}
        """By a target's id, why its contents cannot be read any more."""
        self.frozen: dict[int, str] = {}
        """By a target's id, why it cannot be changed any more."""
        self.escaped: dict[int, Any] = {}
        """By their ids, the new targets that outlive the call. Each change to one is an effect."""
        self.moved: dict[int, Any] = {}
        """By id, the new random generators whose state has moved to run time, with that state."""
        self.enclosed: dict[int, Any] = {}
        """By id, the new variables that closures hold, and that may so outlive their frames."""
        self.copies: dict[int, tuple[Any, Any]] = {}
        """By id, each copy of a container that was given to a library, with its original."""
        self._ages: dict[int, tuple[Any, int]] = {}
        self._clock, self._oldest = 1, OUTSIDE if is_live else 1

    def note(self, x: Any, age: int | None = None) -> int:
        """Return an object's age. If this is its first sight, it is `age`, or else new."""
        if type(x) in ATOMS or isinstance(x, Tracer):
            return self._oldest
        if (known := self._ages.get(id(x))) is not None:
            return known[1]
        if age is None:  # a definition in traced code says so by `made`
            age = OUTSIDE if isinstance(x, FunctionType | type | ModuleType) else self._clock
        age = max(age, self._oldest)
        self._ages[id(x)] = x, age
        self.inherit(_fixed_parts(x), age)
        return age

    def made(self, x: Any) -> Any:
        self.note(x, self._clock)
        if isinstance(x, FunctionType):
            self.enclosed.update((id(c), c) for c in x.__closure__ or () if not self.is_outside(c))
        return x

    def inherit(self, parts: Iterable[Any], age: int) -> None:
        """Note what an object of this age holds in places that no guard covers."""
        for part in parts:
            if self.note(part, age) == OUTSIDE:
                self.guards.pinned.add(id(part))

    def holders_of(self, x: Any) -> list[Holder]:
        """Where an object keeps its contents. They are as old as it is."""
        holders = holders_of(x)
        for holder in holders:
            self.note(holder.target, self.note(x))
        return holders

    def adopt(self, x: Any) -> None:
        """Make a new object an outside one, since it is really going to be stored there."""
        self._ages[id(x)] = x, OUTSIDE

    def has_met(self, x: Any) -> bool:
        return id(x) in self._ages

    def is_outside(self, x: Any) -> bool:
        return self.note(x) == OUTSIDE

    def is_visible(self, x: Any) -> bool:
        """Whether a change to `x` outlives the call."""
        return self.is_outside(x) or id(x) in self.escaped

    def is_local(self, x: Any) -> bool:
        """Whether `x` was made as often as the line that is being traced will run."""
        if self.is_outside(x) or (trace := current_trace()) is None:
            return not self.is_outside(x)
        inner = takewhile(partial(is_not, self.birthplace(x)), trace.ancestry())
        return all(each.runs_once_in_parent for each in inner)

    def is_written(self, target: Any) -> bool:
        """Whether code that is not traced would see an outside object without its changes."""
        return id(target) in self.shadows and self.shadows[id(target)].is_written

    def original(self, x: Any) -> Any:
        if (shadow := self.shadows.get(id(x))) is not None:
            return shadow.original.holder.target
        return self.copies.get(id(x), (x, x))[1]

    def current(self, holder: Holder) -> Holder:
        """The holder as traced code sees it. Nothing is logged."""
        shadow = self.shadows.get(id(holder.target))
        return holder if shadow is None else shadow.holder

    def _shadow(self, holder: Holder) -> Shadow:
        if (shadow := self.shadows.get(id(holder.target))) is None:
            shadow = self.shadows[id(holder.target)] = Shadow(holder)
            self.shadows[id(shadow.holder.target)] = shadow
            self.note(shadow.holder.target, OUTSIDE)
        return shadow

    @contextmanager
    def following(self) -> Iterator[None]:
        """Bring the shadows up to date with what untraced code really does in a `with` block."""
        before = [(x, Saved(x.original.holder)) for x in dict.fromkeys(self.shadows.values())]
        try:
            yield
        finally:
            for shadow, saved in before:
                if not saved.is_current():
                    self.touch(shadow.holder)
                    shadow.follow(saved)

    def check_known(self, holder: Holder) -> None:
        if self.unknown and (why := self.unknown.get(id(self.current(holder).target))):
            raise NeedsPythonError(why, caller())

    def peek(self, place: Place) -> Any:
        """What a place holds, for a use on which no result depends."""
        value = self.current(place.holder).get(place.key)
        self.note(value, self.note(place.holder.target))
        return value

    def get(self, place: Place) -> Any:
        holder, key = place
        self.check_known(holder)
        value, shadow = self.peek(place), self.shadows.get(id(holder.target))
        for scope in self.scopes:
            scope.read.add(place.identity)
        if not self.is_outside(holder.target):
            return value
        if shadow is not None:
            if isinstance(holder, Items):
                return self.whole(holder).get(key)
            if self._is_assigned(shadow, key) or self._is_assigned(shadow, ...):
                return value
        self.rely_on_first(place, value)
        return value

    def rely_on_first(self, place: Place, value: Any) -> None:
        """Guard what an outside place held when the call began. With no shadow, that is `value`."""
        holder, key = place
        if (shadow := self.shadows.get(id(holder.target))) is not None:
            if isinstance(holder, Items):
                self.guards.expect_whole(shadow.original)
                return
            holder, value = shadow.original.holder, shadow.first.get(key, MISSING)
        if self.guards.is_new((id(holder.target), key)):
            self.guards.expect(holder.reader(key), value, key)

    @staticmethod
    def _is_assigned(shadow: Shadow, key: Any) -> bool:
        trace = current_trace()
        return trace is not None and shadow.assigned.get(key) in list(trace.ancestry())

    def note_cleared(self, holder: Holder) -> None:
        if shadow := self.shadows.get(id(holder.target)):
            shadow.assigned[...] = current_trace()

    def is_in_use(self, holder: Holder) -> bool:
        """Whether to read all of a holder would add no guard."""
        shadow = self.shadows.get(id(holder.target))
        is_cleared = shadow is not None and self._is_assigned(shadow, ...)
        return (
            is_cleared
            or not self.is_outside(holder.target)
            or self.guards.covers_whole(holder.target)
        )

    def whole(self, holder: Holder) -> Holder:
        """Read all of a holder's keys and values. Returns it as traced code sees it."""
        self.check_known(holder)
        if (age := self.note(holder.target)) == OUTSIDE:
            shadow = self._shadow(holder)
            if not self._is_assigned(shadow, ...):
                self.guards.expect_whole(shadow.original)
            holder = shadow.holder
        self._note_all([*holder.values(), *holder.keys()], age)
        for scope in self.scopes:
            scope.read.add((id(self.original(holder.target)), ...))
        return holder

    def writable(self, holder: Holder) -> Holder:
        """Log a change that is about to be made. Returns the holder to make it in."""
        if why := self.frozen.get(id(holder.target)):
            raise NeedsPythonError(why, caller())
        if self.is_outside(holder.target):
            shadow = self._shadow(holder)
            holder, shadow.is_written = shadow.holder, True
        self.touch(holder)
        return holder

    def touch(self, holder: Holder) -> None:
        """Save a holder's contents in each scope that would have to restore them."""
        age, key, saved = self.note(holder.target), id(holder.target), None
        for scope in self.scopes:
            if scope.start > age and key not in scope.before:
                saved = scope.before[key] = saved or Saved(holder)
        if saved is not None:
            self._note_all(saved.values, age)

    def _note_all(self, parts: list[Any], age: int) -> None:
        if not ATOMS.issuperset(map(type, parts)):
            for part in parts:
                self.note(part, age)

    def put(self, place: Place, value: Any, is_update: bool = False) -> None:
        """Assign a place. With `is_update`, the value was computed from a `peek` at it."""
        self.writable(place.holder).put(place.key, value)
        if not is_update and (shadow := self.shadows.get(id(place.holder.target))):
            shadow.assigned[place.key] = current_trace()

    def scope(self, holders: Iterable[Holder] = ()) -> Scope:
        """A new scope. `holders` are those that it may assign without a word to the journal."""
        listed = list(holders)
        for holder in listed:
            self.inherit(holder.values(), self.note(holder.target))
            for scope in self.scopes:
                if id(holder.target) not in scope.before:
                    scope.of_callees.add(id(holder.target))
            self.touch(holder)
        self._clock += 1
        made = Scope(self._clock, current_trace())
        made.before.update((id(holder.target), Saved(holder)) for holder in listed)
        return made

    @contextmanager
    def logging(self, scope: Scope) -> Iterator[None]:
        self.scopes.append(scope)
        try:
            yield
        finally:
            self.scopes.remove(scope)

    @contextmanager
    def attempt(self, holders: Iterable[Holder]) -> Iterator[Callable[[], None]]:
        """Log a `with` block. It gives a function that undoes the block, during it or after."""
        scope = self.scope(holders)
        tables = [(table, table.copy()) for table in (self.unknown, self.frozen, self.moved)]

        def undo() -> None:
            scope.restore()
            for table, before in tables:
                table.clear()
                table.update(before)

        with self.logging(scope):
            yield undo

    def birthplace(self, x: Any) -> Trace | None:
        """The trace that made a new object, or the nearest one around it that is still open."""
        age = self.note(x)
        return next((s.trace for s in self.scopes if s.start > age), current_trace())

    def outside_objects(self) -> list[Any]:
        return [x for x, age in self._ages.values() if age == OUTSIDE]


def _fixed_parts(x: Any) -> Iterable[Any]:
    """What an object holds for good, so that reading it passes through no hook."""
    match x:
        case tuple() | frozenset():
            return () if ATOMS.issuperset(map(type, x)) else x
        case FunctionType():
            return x.__closure__ or ()
        case MethodType():
            return x.__self__, x.__func__
        case partial():
            return x.func, *x.args, *x.keywords.values()
        case staticmethod() | classmethod():
            return (x.__func__,)
        case property():
            return x.fget, x.fset, x.fdel
    owner = getattr(x, "__self__", None) if type(x).__module__ == "builtins" else None
    return () if owner is None else (owner,)


def journal() -> Journal:
    """The journal of the call that is being traced. With no trace, nothing is outside."""
    if (trace := current_trace()) is None:
        return Journal(is_live=False)
    if trace.root.journal is None:
        trace.root.journal = Journal()
    made: Journal = trace.root.journal
    return made
