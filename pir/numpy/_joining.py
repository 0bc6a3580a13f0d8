"""Functions that join arrays, or take one apart."""

from itertools import accumulate, pairwise
from typing import Any

from pir.dialects.tensor import layout
from pir.errors import ShapeError
from pir.ir import Value
from pir.numpy._arguments import axis_argument, integer, is_sequence, promoted, require
from pir.numpy._creation import asarray
from pir.numpy._manipulation import atleast_1d, atleast_2d, moveaxis, ravel
from pir.tracing.tracer import Tracer, lift, wrap

__all__ = [
    "append", "array_split", "block", "column_stack", "concat", "concatenate", "dstack", "hstack",
    "split", "stack", "unstack", "vstack",
]  # fmt: skip


def _pieces(arrays: Any, dtype: Any) -> list[Value]:
    pieces = [asarray(x, dtype) for x in arrays]
    if not pieces:
        raise ShapeError("expected at least one array to join")
    return [x.value for x in promoted(*pieces)]


def concat(arrays: Any, /, axis: int | None = 0, *, dtype: Any = None) -> Tracer:
    if axis is None:
        arrays, axis = [ravel(x) for x in arrays], 0
    return wrap(layout.concat(_pieces(arrays, dtype), axis))


concatenate = concat


def stack(arrays: Any, /, axis: int = 0, *, dtype: Any = None) -> Tracer:
    return wrap(layout.stack(_pieces(arrays, dtype), axis))


def hstack(arrays: Any, /, *, dtype: Any = None) -> Any:
    pieces = [atleast_1d(x) for x in arrays]
    return concat(pieces, int(any(x.ndim > 1 for x in pieces)), dtype=dtype)


def vstack(arrays: Any, /, *, dtype: Any = None) -> Any:
    return concat([atleast_2d(x) for x in arrays], dtype=dtype)


def dstack(arrays: Any, /) -> Any:
    return concat([x if x.ndim > 2 else atleast_2d(x)[..., None] for x in map(lift, arrays)], 2)


def column_stack(arrays: Any, /) -> Any:
    return concat([x if x.ndim > 1 else atleast_2d(x).T for x in map(lift, arrays)], 1)


def block(arrays: Any, /) -> Any:
    """Nested lists as one array: the innermost are joined along the last axis, and so on out."""

    def depth(part: Any) -> int:
        return 1 + max(map(depth, part), default=0) if isinstance(part, list) else 0

    def rank(part: Any) -> int:
        return max(map(rank, part), default=0) if isinstance(part, list) else lift(part).ndim

    def join(part: Any, level: int) -> Any:
        if isinstance(part, list) != (level > 0):
            raise ShapeError("expected every block to be nested equally deep")
        if level:
            return concat([join(inner, level - 1) for inner in part], -level)
        return lift(part)[(None,) * (full_rank - lift(part).ndim)]

    full_rank = max(depth(arrays), rank(arrays))
    return join(arrays, depth(arrays))


def append(x: Any, values: Any, /, axis: int | None = None) -> Any:
    return concat([x, values], axis)


def unstack(x: Any, /, *, axis: int = 0) -> tuple[Tracer, ...]:
    return tuple(moveaxis(x, axis, 0))


def array_split(x: Any, indices_or_sections: Any, /, axis: int = 0) -> list[Any]:
    x, cuts = lift(x), indices_or_sections
    axis = axis_argument(axis, x.ndim)
    if not is_sequence(cuts):
        sections, n = _sections(cuts), x.shape[axis]
        cuts = accumulate((n + sections - 1 - i) // sections for i in range(sections - 1))
    return [x[layout.along(axis, slice(*ends))] for ends in pairwise([None, *cuts, None])]


def _sections(given: Any) -> int:
    if integer(given, "the number of sections") < 1:
        raise ShapeError(f"expected at least one section, found {given}")
    return int(given)


def split(x: Any, indices_or_sections: Any, /, axis: int = 0) -> Any:
    x, cuts = lift(x), indices_or_sections
    if not is_sequence(cuts):
        sections, n = _sections(cuts), x.shape[axis_argument(axis, x.ndim)]
        n = require(n % sections == 0, n, f"expected a size that {sections} sections divide")
        cuts = [n // sections * i for i in range(1, sections)]
    return array_split(x, cuts, axis)
