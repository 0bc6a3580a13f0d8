"""What a function can reach of Python's own state, and whether any of it has changed.

`jit` uses a snapshot to detect that a compilation is stale. A captured loop or branch uses one to
find everything that its body assigns.
"""

import dis
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from sys import modules
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from pir.tracing.holders import (
    ClassAttributes,
    ClosureVariable,
    DictEntries,
    Holder,
    InstanceAttributes,
    NamedEntries,
    Saved,
    SequenceItems,
)
from pir.tracing.tracer import DynamicList

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, np.float64, np.int64})

_LIBRARIES = {"pir", "executor", "numpy", "scipy", "optree", "torch", "cupy", "_pytest", "IPython"}
_STANDARD = os.path.dirname(os.__file__) + os.sep
_REFLECTION = {"getattr", "vars", "__dict__", "asdict", "astuple", "replace", "copy", "deepcopy"}


@lru_cache(maxsize=1024)
def is_library(module: str | None) -> bool:
    """Whether a module is a library's, so that its code is not captured nor its state tracked."""
    if module not in modules or module == "__main__":
        return False
    file = getattr(modules[module], "__file__", None) or _STANDARD
    is_standard = file.startswith(_STANDARD) and "site-packages" not in file
    return is_standard or module.partition(".")[0] in _LIBRARIES


def is_user_object(x: Any) -> bool:
    """Whether an object's attributes are the user's data."""
    module = type(x).__module__
    return isinstance(x, SimpleNamespace) or module == "argparse" or not is_library(module)


def is_same(a: Any, b: Any) -> bool:
    """Whether these are one object or equal constants. 0.0 differs from -0.0; NaN equals NaN."""
    is_constant = type(a) is type(b) and (type(a) in ATOMS or isinstance(a, np.generic))
    return a is b or (is_constant and (a == b if type(a) is int else repr(a) == repr(b)))


@lru_cache(maxsize=4096)
def _names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that code uses, and all the names in it, attributes included."""
    used = {i.argval for i in dis.get_instructions(code) if i.opname.endswith(("_GLOBAL", "_NAME"))}
    named = set(code.co_names)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            used |= _names(inner)[0]
            named |= _names(inner)[1]
    return frozenset(used), frozenset(named)


class Snapshot:
    """The saved contents of everything that some roots reach through the user's code and data.

    Of a module or a class, it saves only the attributes that the reached code names. It does the
    same for other objects, unless `is_whole` is set.
    """

    def __init__(self, roots: Iterable[Any], is_whole: bool = True) -> None:
        self.saved: list[Saved] = []
        self.seen: dict[int, Any] = {}
        self._is_whole = is_whole
        self._named: set[str] = set()
        self._globals: dict[int, set[str]] = {}
        self._owners: list[tuple[Any, str, set[str]]] = []
        self._pending = deque((root, "") for root in roots)
        while self._pending:
            while self._pending:
                x, label = self._pending.popleft()
                if type(x) not in ATOMS and id(x) not in self.seen:
                    self.seen[id(x)] = x
                    self._visit(x, label)
            for owner in self._owners:
                self._attributes(*owner)

    def now(self) -> list[Saved]:
        return [Saved(saved.holder) for saved in self.saved]

    def changed(self) -> list[Saved]:
        return [saved for saved in self.saved if not saved.is_current()]

    def restore(self) -> None:
        for saved in self.changed():
            saved.restore()

    def arrays(self) -> Iterator[np.ndarray[Any, Any]]:
        return (x for x in self.seen.values() if isinstance(x, np.ndarray))

    def _save(self, holder: Holder) -> None:
        self.saved.append(saved := Saved(holder))
        if not ATOMS.issuperset(map(type, saved.values)):
            pairs = zip(saved.values, saved.keys, strict=False)
            self._pending += [(x, holder.name(key)) for x, key in pairs if type(x) not in ATOMS]

    def _follow(self, objects: Iterable[Any], label: str) -> None:
        self._pending += [(x, label) for x in objects]

    def _visit(self, x: Any, label: str) -> None:
        if isinstance(x, FunctionType):
            self._function(x, label)
        elif isinstance(x, dict):
            self._save(DictEntries(x, label))
        elif isinstance(x, list | set | deque | bytearray):
            self._save(SequenceItems(x, label))
        elif isinstance(x, tuple | frozenset):
            self._follow(x, label)
        elif isinstance(x, Mapping) and is_library(type(x).__module__):
            self._follow(x.values(), label)
        elif isinstance(x, MethodType):
            self._follow([x.__func__, x.__self__], label)
        elif isinstance(x, partial):
            self._follow([x.func, *x.args, *x.keywords.values()], label)
        elif isinstance(x, property):
            self._follow([x.fget, x.fset], label)
        elif isinstance(x, DynamicList):
            self._follow([] if x.is_storage else [x.items], label)
        elif isinstance(x, ModuleType | type):
            if not is_library(x.__name__ if isinstance(x, ModuleType) else x.__module__):
                self._owners.append((x, label, set()))
                self._follow(getattr(x, "__bases__", ()), label)
            return
        elif (callable(x) or hasattr(type(x), "__get__")) and is_library(type(x).__module__):
            inner = [getattr(x, name, None) for name in ("__self__", "__func__", "func")]
            self._follow([*inner, *getattr(x, "__dict__", {}).values()], label)
        if is_user_object(x):
            self._object(x, label)

    def _function(self, function: FunctionType, label: str) -> None:
        cells: Sequence[CellType] = function.__closure__ or ()
        variables = [
            ClosureVariable(cell, "", [name])
            for name, cell in zip(function.__code__.co_freevars, cells, strict=True)
            if id(cell) not in self.seen
        ]
        self.seen.update((id(variable.target), variable.target) for variable in variables)
        is_captured = any(name.startswith(".") for name in function.__code__.co_freevars)
        if is_library(function.__globals__.get("__name__")) and not is_captured:
            self._follow([variable.values()[0] for variable in variables], label)
            return
        for variable in variables:
            self._save(variable)
        used, named = _names(function.__code__)
        self._named |= named
        done = self._globals.setdefault(id(function.__globals__), set())
        if fresh := sorted(used - done):
            done.update(fresh)
            self._save(NamedEntries(function.__globals__, "", fresh))
        if function.__defaults__ or function.__kwdefaults__:
            self._save(Holder(function, label, ["__defaults__", "__kwdefaults__"]))
        if vars(function):
            self._owners.append((function, label, set()))

    def _object(self, x: Any, label: str) -> None:
        self._follow([type(x)], label)
        slots = [name for kind in type(x).__mro__ for name in vars(kind).get("__slots__", ())]
        if slots := [name for name in slots if name not in ("__dict__", "__weakref__")]:
            self._save(Holder(x, label, slots))
        if hasattr(x, "__dict__") and self._is_whole:
            self._save(InstanceAttributes(vars(x), label))
        elif hasattr(x, "__dict__"):
            self._owners.append((x, label, set()))

    def _attributes(self, owner: Any, label: str, done: set[str]) -> None:
        """Save the attributes of `owner` that the code found so far may use."""
        own, is_class = vars(owner), isinstance(owner, type)
        if isinstance(owner, ModuleType | type) or self._named.isdisjoint(_REFLECTION):
            names = {name for name in self._named if name in own or name in vars(type(owner))}
        else:
            names = set(own)
        if is_class:
            names |= {n for n, x in own.items() if n[:2] == "__" and isinstance(x, FunctionType)}
            names.discard("__annotate_func__")  # made by Python; it closes over the whole class
        if fresh := sorted(names - done):
            done.update(fresh)
            kind, target = (ClassAttributes, owner) if is_class else (NamedEntries, own)
            self._save(kind(target, label, fresh))
