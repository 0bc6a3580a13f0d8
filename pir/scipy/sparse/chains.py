"""Finds and adds single entries at run time, for a loop that assigns a matrix's elements.

The entries of each row are a linked list, so an access costs the length of its row, as in SciPy's
LIL format. New entries go to spare places at the end, whose number doubles when they run out.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pir.dialects.cf.control import repeat
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.indexing import update
from pir.dialects.tensor.layout import concat
from pir.dialects.tensor.shapes import broadcast_to, dim, dims, full_like, ravel, reshape
from pir.ir import Value
from pir.ir.dtypes import INT64
from pir.scipy.sparse.entries import Entries
from pir.scipy.sparse.patterns import Positions, is_known, note_unknown, shared
from pir.tracing.tracer import Tracer, lift, value_of, wrap

NONE = -1
"""The end of a list, and the row of a spare place."""


class Chains(NamedTuple):
    heads: Any
    """The last entry of each row."""
    links: Any
    """For each entry, the one before it in its row."""
    spare: Any
    """With no spare places, the lists may have yet to be made."""

    @property
    def are_linked(self) -> bool:
        """Whether they may be, so that the entries may be out of order and have spare places."""
        return self is not UNLINKED and lift(self.links).type.shape != (0,)


UNLINKED = Chains(np.zeros(0, INT64), np.zeros(0, INT64), np.int64(0))


def without_spares(entries: Entries) -> Entries:
    is_used = entries.rows != NONE
    if is_known(is_used):
        return entries.where(is_used)
    values, rows, columns = (x[: is_used.sum()] for x in entries[:3])
    return entries.holding(values).at(rows, columns, entries.shape)


def _set(x: Value, i: Value, new: Value) -> Value:
    return update("index_set", x, i, new)


def _reserve(height: int, needed: Value, state: Sequence[Value]) -> Sequence[Value]:
    """Leave more spare places than are needed, so that none are left only before this has run."""
    values, rows, columns, _, _, spare = state
    builder, size = rows.builder, dim(rows, 0)

    def link(k: Value, heads: Value, links: Value) -> Sequence[Value]:
        links = _set(links, k, heads[rows[k]])  # first, so that `heads` is updated in place
        return _set(heads, rows[k], k), links

    def grow() -> Sequence[Value]:
        more = needed + size + 1
        pairs = [(values, 0), (rows, NONE), (columns, NONE)]
        grown = [
            concat([x, broadcast_to(builder.constant(fill, x.dtype), [more])]) for x, fill in pairs
        ]
        empty = [broadcast_to(builder.constant(NONE), [n]) for n in (height, more + size)]
        return *grown, *repeat(builder, size - spare, empty, link), spare + more

    return builder.branch(spare <= needed, grow, lambda: state)


def _search(heads: Value, links: Value, columns: Value, i: Value, j: Value) -> Value:
    def step(k: Value) -> tuple[Value, Value]:
        return (k != NONE) & (columns[k] != j), k

    is_other, first = step(heads[i])
    return heads.builder.loop(is_other, [first], lambda k: step(links[k]))[0]


def locate(
    entries: Entries, chains: Chains, i: Positions, j: Positions, adds: bool
) -> tuple[Entries, Chains, Tracer]:
    """Where the entries at `i, j` are. One that is missing is added as a zero, or is at -1."""
    shape, (i, j) = dims(value_of(i)), (ravel(value_of(shared(x))) for x in (i, j))
    builder, count = i.builder, dim(i, 0)
    given = list(map(value_of, (*entries[:3], *chains)))
    values, *state = _reserve(entries.shape[0], builder.value(count), given)

    def visit(n: Value, found: Value, *state: Value) -> Sequence[Value]:
        rows, columns, heads, links, spare = state
        k = _search(heads, links, columns, i[n], j[n])
        if not adds:
            return _set(found, n, k), *state
        is_new, head = k == NONE, heads[i[n]]
        k = where(is_new, dim(rows, 0) - spare, k)
        links = _set(links, k, where(is_new, head, links[k]))
        heads = _set(heads, i[n], where(is_new, k, head))
        placed = _set(rows, k, i[n]), _set(columns, k, j[n])
        return _set(found, n, k), *placed, heads, links, where(is_new, spare - 1, spare)

    start = [full_like(i, NONE, INT64), *state]
    found, *state = (
        repeat(builder, count, start, visit) if shape else visit(builder.constant(0), *start)
    )
    rows, columns, *linked = map(wrap, state)
    note_unknown(rows, columns)
    entries = entries._replace(values=wrap(values), rows=rows, columns=columns)
    return entries, Chains(*linked), wrap(reshape(found, shape))
