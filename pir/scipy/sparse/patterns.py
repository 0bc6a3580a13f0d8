"""Where a sparse matrix has entries: integer arithmetic on their rows and columns.

A pattern that is known while tracing is a pair of NumPy arrays, and NumPy then does this work once.
Any other is a pair of traced arrays, and the same code records it for the program to do.
"""

import zlib
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from pir import numpy as xp
from pir.ir.dtypes import INT32, INT64
from pir.ir.types import Array
from pir.numpy._operators import raise_if
from pir.state.journal import OUTSIDE, journal
from pir.tracing.static_values import static_value
from pir.tracing.tracer import Trace, Tracer, active_trace, lift

Positions: TypeAlias = Any
"""An integer array, either NumPy's or traced."""

_SHARED: WeakValueDictionary[tuple[int, int], Array] = WeakValueDictionary()
_EVALUATED: WeakKeyDictionary[Trace, dict[Any, Array | None]] = WeakKeyDictionary()


def is_known(*arrays: Positions) -> bool:
    return not any(isinstance(x, Tracer) for x in arrays)


def library_for(*arrays: Positions) -> Any:
    return np if is_known(*arrays) else xp


def shared(x: Positions) -> Positions:
    """A vector as int32. Equal known ones become one object, so that a loop sees no change."""
    if isinstance(x, Tracer):
        return xp.astype(x, INT32)
    x = np.ascontiguousarray(x, INT32)
    key = x.size, zlib.crc32(x.data)
    if (found := _SHARED.get(key)) is None or not np.array_equal(found, x):
        found = _SHARED[key] = x.copy()
        found.flags.writeable = False
    journal().note(found, OUTSIDE)
    return found


def settled(x: Any) -> Positions:
    """An array-like as a NumPy array if it is static, and else as a tracer."""
    known = static_value(traced := lift(x), is_heavy=True)
    return traced if known is None else np.asarray(known)


def settled_pair(rows: Positions, columns: Positions) -> tuple[Positions, Positions]:
    """The same for a pattern, whose arrays never change, and which is evaluated only once."""
    if is_known(rows, columns):
        return rows, columns
    cache = _EVALUATED.setdefault(active_trace().root, {})
    key = tuple(x.cell.initial if isinstance(x, Tracer) else lift(x).value for x in (rows, columns))
    if key not in cache:
        cache[key] = static_value(xp.stack([rows, columns]), is_heavy=True)
    both = cache[key]
    return (lift(rows), lift(columns)) if both is None else (shared(both[0]), shared(both[1]))


def note_unknown(rows: Tracer, columns: Tracer) -> None:
    """Spare `settled_pair` the search through all that this pattern was computed from."""
    _EVALUATED.setdefault(active_trace().root, {})[rows.cell.initial, columns.cell.initial] = None


def checked(x: Positions, start: int, stop: int, error: type[Exception], message: str) -> Positions:
    """Indices that must lie in a range. Known ones fail only if the program gets this far."""
    is_outside = library_for(x).any((x < start) | (x >= stop))
    if isinstance(x, Tracer) or is_outside:
        raise_if(is_outside, error, message)
    return x * 0 if is_known(x) and is_outside else x


def take(x: Positions, at: Positions) -> Positions:
    return x[at] if is_known(x, at) else lift(x)[at]


def keys(major: Positions, minor: Positions, width: int) -> Positions:
    """One number for each position, in the order of `major` and then of `minor`."""
    return major.astype(INT64) * width + minor


def distinct(keys: Positions) -> tuple[Positions, Positions | None]:
    """The sorted keys without repeats, and where each key is among them: None if where it was."""
    if is_known(keys) and np.all(keys[1:] > keys[:-1]):
        return keys, None
    values, inverse = library_for(keys).unique_inverse(keys)
    return values, inverse


def _sorted(x: Positions) -> tuple[Positions, Positions]:
    order = library_for(x).argsort(x, stable=True)
    return x[order], order


def matches(a: Positions, b: Positions) -> tuple[Positions, Positions]:
    """Every `i, j` for which `a[i] == b[j]`, in the order of `i`."""
    (table, order), lib = _sorted(b), library_for(a, b)
    first = lib.searchsorted(table, a)
    counts = lib.searchsorted(table, a, side="right") - first
    i = lib.repeat(lib.arange(a.shape[0]), counts)
    skipped = lib.cumsum(counts) - counts - first
    return i, take(order, lib.arange(i.shape[0]) - take(skipped, i))


def find(wanted: Positions, among: Positions) -> Positions:
    """Where each of `wanted` is among some distinct keys, or -1."""
    (table, order), lib = _sorted(among), library_for(wanted, among)
    padded, order = (library_for(among).concat([x, np.array([-1])]) for x in (table, order))
    place = lib.searchsorted(table, wanted)
    return lib.where(take(padded, place) == wanted, take(order, place), -1)


def starts(major: Positions, count: int) -> Positions:
    """The index pointers of a compressed format, from its sorted rows or columns."""
    return library_for(major).searchsorted(major, np.arange(count + 1))


def expanded(starts: Positions) -> Positions:
    """The inverse of `starts`."""
    lib = library_for(starts)
    return lib.repeat(lib.arange(starts.shape[0] - 1), starts[1:] - starts[:-1])
