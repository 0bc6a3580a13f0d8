"""Subscripts such as the `i, 1:n` of `x[i, 1:n]`, and what they select by NumPy's rules.

An op holds a subscript as the string that Python would have there, with a `?` for each operand:
`x[i, 1:n, ::-1]` is `{at:"?, 1:?, ::-1"}` with the operands `i` and `n`.
"""

import operator
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.promotion import Weak, astype
from pir.dialects.tensor.shapes import broadcast_shapes
from pir.errors import IndexingError, ProgramError, ShapeError, TypeMismatchError, count
from pir.ir import OpBuilder, Value
from pir.ir.dtypes import INT64, is_integer
from pir.ir.types import DYNAMIC, Shape

Key: TypeAlias = tuple[Any, ...]
"""A subscript as Python has it: integers, slices, None, Ellipsis and arrays of some kind."""

_OPERAND = "?"
_WORDS = {"None": None, "...": ..., _OPERAND: _OPERAND, "": None}
_PART = r"(?:-?[0-9]{1,19}|\?)"
_ENTRY = re.compile(rf"None|\.\.\.|{_PART}|{_PART}?:{_PART}?(?::{_PART}?)?")
_LIMIT = 2**62


@lru_cache(maxsize=4096)
def _parse(at: str) -> Key:
    entries = []
    for text in at.replace(" ", "").split(",") if at.strip() else ():
        if not _ENTRY.fullmatch(text):
            raise ProgramError(f"expected a subscript such as '?, 1:, ::2', found {at!r}")
        parts = [_WORDS[part] if part in _WORDS else _clamp(int(part)) for part in text.split(":")]
        entries.append(slice(*parts) if len(parts) > 1 else parts[0])
    return tuple(entries)


def _clamp(n: int) -> int:
    """Limit an index, so that no engine overflows. No tensor is long enough for it to matter."""
    return max(-_LIMIT, min(n, _LIMIT))


def _map_parts(key: Key, function: Callable[[Any], Any]) -> Key:
    def part(x: Any) -> Any:
        return x if x is None or x is ... else function(x)

    return tuple(
        slice(part(e.start), part(e.stop), part(e.step)) if isinstance(e, slice) else part(e)
        for e in key
    )


def key_of(at: str, operands: Sequence[Any]) -> Key:
    """The subscript `at`, with the operands in place of its question marks."""
    if at.count(_OPERAND) != len(operands):
        wanted = count(at.count(_OPERAND), "index operand")
        raise ProgramError(f"expected {wanted} for {at!r}, found {len(operands)}")
    rest = iter(operands)
    return _map_parts(_parse(at), lambda x: next(rest) if x is _OPERAND else x)


def spell_key(builder: OpBuilder, key: Any) -> tuple[str, list[Value]]:
    """The inverse of `key_of`."""
    operands: list[Value] = []

    def spell(x: Any) -> str:
        x = x.value if isinstance(x, Weak) else x
        if hasattr(x, "__index__") and not getattr(x, "ndim", 0) and not isinstance(x, bool):
            return str(_clamp(operator.index(x)))
        value = builder.constant([], INT64) if isinstance(x, list) and not x else builder.value(x)
        if not is_integer(value.dtype):
            raise IndexingError(f"expected integers, slices, None or ..., found {value.type}")
        if (known := number_of(value)) is not None:
            return str(_clamp(known))
        operands.append(astype(value, INT64))
        return _OPERAND

    entries = []
    for entry in _map_parts(key if isinstance(key, tuple) else (key,), spell):
        if isinstance(entry, slice):
            parts = [entry.start, entry.stop, *([entry.step] if entry.step else [])]
            entry = ":".join(part or "" for part in parts)
        entries.append("..." if entry is ... else str(entry))
    return ", ".join(entries), operands


class Selection(NamedTuple):
    """A subscript, with each entry matched to an axis of the tensor."""

    windows: list[tuple[int, slice] | None]
    """For each axis of the result that no index array makes: an axis and its slice, or None."""
    points: list[tuple[int, Any]]
    """The axes that an integer, or an array of them, indexes."""
    position: int
    """How many windows come before the axes that the index arrays broadcast to."""


def select(key: Key, rank: int) -> Selection:
    used = sum(entry is not None and entry is not ... for entry in key)
    if used > rank:
        raise IndexingError(f"expected at most {rank} indices for this tensor, found {used}")
    ellipses = sum(entry is ... for entry in key)
    if ellipses > 1:
        raise IndexingError("expected at most one ... in a subscript")
    windows: list[tuple[int, slice] | None] = []
    points, places, position = [], [], 0
    axes = iter(range(rank))
    for place, entry in enumerate(key if ellipses else (*key, ...)):
        if entry is ...:
            windows += [(next(axes), slice(None)) for _ in range(rank - used)]
        elif entry is None:
            windows.append(None)
        elif isinstance(entry, slice):
            windows.append((next(axes), entry))
        else:
            points.append((next(axes), entry))
            places.append(place)
            position = len(windows)
    together = not places or places[-1] - places[0] == len(places) - 1
    return Selection(windows, points, position if together else 0)


def selected_shape(shape: Shape, key: Key) -> Shape:
    """The shape of `x[key]`. Indices are checked only at run time, since the op may never run."""
    selection = select(key, len(shape))
    sizes = [1 if w is None else _length(w[1], shape[w[0]]) for w in selection.windows]
    arrays = [index for _, index in selection.points if isinstance(index, Value)]
    for index in arrays:
        if index.dtype != INT64:
            raise TypeMismatchError(f"expected indices of dtype int64, found {index.type}")
    sizes[selection.position : selection.position] = broadcast_shapes(*(i.shape for i in arrays))
    return tuple(sizes)


def _length(window: slice, size: int) -> int:
    computed = [x for x in (window.start, window.stop, window.step) if isinstance(x, Value)]
    for bound in computed:
        if bound.ndim or bound.dtype != INT64:
            raise TypeMismatchError(f"expected int64 scalars in a slice, found {bound.type}")
    if isinstance(window.step, int) and window.step == 0:
        raise ShapeError("a slice's step cannot be zero")
    return DYNAMIC if computed or size == DYNAMIC else len(range(*window.indices(size)))
