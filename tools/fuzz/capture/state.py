"""Flatten all that a world can reach, and find where two worlds differ."""

import collections
import contextvars
import functools
import itertools
import random
import types

import numpy as np

MODULE = "program"
_NUMBERS = (bool, int, float, np.bool_, np.integer, np.floating)


def leaves(names, arguments):
    """A dict from each path to a number, an array, or a text that describes what is there."""
    found, seen = {}, {}

    def visit(path, value):
        # Types are tested exactly, because a tracer may answer `isinstance` as its value would.
        kind = type(value)
        if issubclass(kind, _NUMBERS):
            found[path] = value
        elif value is None or kind is str:
            found[path] = repr(value)
        elif id(value) in seen:
            found[path] = f"the same object as {seen[id(value)][0]}"
        elif kind is np.ndarray:
            seen[id(value)], found[path] = (path, value), value
        else:
            if not issubclass(kind, tuple):
                seen[id(value)] = path, value  # Kept alive, so that its id stays its own.
            found[path], parts = _opened(value)
            for step, part in parts:
                visit(path + step, part)

    for name, value in _public(names):
        visit(name, value)
    for name, value in zip("ab", arguments, strict=False):
        visit(f"argument {name}", value)
    return found


def _public(names):
    return sorted((name, value) for name, value in names.items() if not name.startswith("__"))


def _dotted(pairs):
    return [(f".{name}", value) for name, value in pairs]


def _opened(value):
    """A description of an object, and the steps to its parts."""
    kind = type(value)
    name = kind.__name__
    if issubclass(kind, dict):
        keys = [key for key in value if key != "__builtins__"]
        return f"{name} with keys {keys}", [(f"[{key!r}]", value[key]) for key in keys]
    if issubclass(kind, list | tuple | collections.deque):
        return f"{name} of {len(value)}", [(f"[{k}]", part) for k, part in enumerate(value)]
    if kind is set:
        return f"set of {sorted(map(repr, value))}", []
    if kind is np.random.Generator:
        return f"{name} at {value.bit_generator.state}", []
    if kind is random.Random:
        return f"{name} at {hash(value.getstate()[1]), value.getstate()[2]}", []
    if kind is itertools.count:
        return repr(value), []
    if kind is contextvars.ContextVar:
        return name, [(".get()", value.get(None))]
    if kind is functools.partial:
        return name, [(".args", value.args)]
    if kind is types.FunctionType and value.__module__ == MODULE:
        return f"function {value.__name__}", _dotted(_function_parts(value))
    if kind is type and value.__module__ == MODULE:
        return f"class {value.__name__}", _dotted(_public(vars(value)))
    if kind is types.ModuleType and value.__name__ == "tuning":
        return name, _dotted(_public(vars(value)))
    if kind is types.SimpleNamespace or kind.__module__ == MODULE:
        slots = [slot for slot in getattr(kind, "__slots__", ()) if hasattr(value, slot)]
        parts = getattr(value, "__dict__", {}) | {slot: getattr(value, slot) for slot in slots}
        return f"{name} with attributes {list(parts)}", _dotted(parts.items())
    return f"a {kind.__module__}.{name}", []


def _function_parts(function):
    if hasattr(function, "registry"):  # The cells of `singledispatch` hold only its caches.
        return []
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return [
        ("__defaults__", function.__defaults__),
        ("__kwdefaults__", function.__kwdefaults__),
        *_public(vars(function)),
        # A function made under capture may have further cells, under names that no program uses.
        *((f"<cell {x}>", cell.cell_contents) for x, cell in cells if x[0].isalpha()),
    ]


def is_close(wanted, found):
    return np.shape(wanted) == np.shape(found) and bool(
        np.array_equal(wanted, found) or np.allclose(found, wanted, 1e-7, 1e-9, equal_nan=True)
    )


def _may_stand_for(wanted, found):
    """Where paths merge an int may become a float, and a float or bool be NumPy's or Python's."""
    if type(wanted) in (bool, np.bool_):
        return type(found) in (bool, np.bool_)
    return type(found) in (type(wanted), float, np.float64)


def _shown(leaf):
    return leaf if type(leaf) is str else f"{leaf!r} ({type(leaf).__name__})"


def differences(wanted, found):
    """Yield the kind and a description of each difference between two results of `leaves`."""
    arrays = []
    for path in wanted | found:
        python, traced = wanted.get(path, "nothing"), found.get(path, "nothing")
        if type(python) is str or type(traced) is str:
            kind = None if type(python) is type(traced) and python == traced else "state"
            if kind and str(traced).startswith("a pir."):
                kind = "tracer left behind"
            elif kind and "the same object" in f"{python}{traced}":
                kind = "aliasing"
        elif type(python) is np.ndarray:
            kind = None if type(traced) is np.ndarray and python.dtype == traced.dtype else "type"
            if not kind:
                arrays.append(path)
                kind = None if is_close(python, traced) else "state"
        elif _may_stand_for(python, traced):
            kind = None if is_close(python, traced) else "state"
        else:
            kind = "type"
        if kind:
            yield kind, f"{path}: Python has {_shown(python)}, pir has {_shown(traced)}"
    for one, other in itertools.combinations(arrays, 2):
        python, traced = (np.shares_memory(side[one], side[other]) for side in (wanted, found))
        if python != traced:
            yield "aliasing", f"{one} and {other} overlap only in {'Python' if python else 'pir'}"


def copy_arrays(wanted, found):
    """Give the arrays of one world the elements that the other's have."""
    for path, source in wanted.items():
        target = found.get(path)
        if type(source) is type(target) is np.ndarray and source.shape == target.shape:
            target[...] = source
