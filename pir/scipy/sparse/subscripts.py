"""`A[key]` and `A[key] = x` for a sparse matrix."""

from typing import Any, NamedTuple

import numpy as np

from pir import numpy as xp
from pir.capture.variables import refuse
from pir.errors import IndexingError
from pir.scipy.sparse import patterns
from pir.scipy.sparse.arithmetic import as_dense
from pir.scipy.sparse.chains import locate
from pir.scipy.sparse.dense import like_example
from pir.scipy.sparse.entries import Entries, joined, read_at
from pir.scipy.sparse.patterns import Positions, checked, is_known, library_for, settled, shared
from pir.scipy.sparse.storage import FLAT_FORMATS, Stored, as_2d
from pir.tracing.tracer import Tracer, lift

_SMALL_BLOCK = 1024


class _Axis(NamedTuple):
    """What a subscript selects along one axis."""

    positions: Positions
    window: slice | None = None

    @property
    def example(self) -> Any:
        """A subscript of the same form, for SciPy to say what it gives."""
        if not is_known(*self.positions.shape):
            refuse("the shape of this part of a sparse matrix depends on the data")
        return self.window or (np.zeros(self.positions.shape, int) if self.positions.ndim else 0)


def _axis(key: Any, size: int) -> _Axis:
    if isinstance(key, slice):
        bounds = [x if x is None else settled(x) for x in (key.start, key.stop, key.step)]
        if not is_known(*bounds):
            return _Axis(xp.arange(size)[key], slice(None))
        window = slice(*(x if x is None else x.__index__() for x in bounds))
        return _Axis(np.arange(size)[window], window)
    if key is None:
        refuse("a sparse matrix cannot be traced with None in a subscript")
    x = settled(np.zeros(0, int) if isinstance(key, list) and not key else key)
    lib = library_for(x)
    if x.dtype == bool and x.ndim == 1 and (not is_known(*x.shape) or x.shape == (size,)):
        return _Axis(lib.nonzero(lib.reshape(x, (size,)))[0])
    if x.dtype.kind not in "iu":
        raise IndexingError(
            f"expected integers or a mask of size {size} as an index, found {x.dtype}"
        )
    x = checked(x, -size, size, IndexError, f"index out of range for size {size}")
    return _Axis(lib.where(x < 0, x + size, x))


def _axes(matrix: Stored, key: Any) -> tuple[_Axis, _Axis]:
    parts, rank = list(key) if isinstance(key, tuple) else [key], len(matrix.shape)
    if isinstance(key, Stored) or (isinstance(key, Tracer) and key.ndim == 2 and key.dtype == bool):
        refuse("a sparse matrix cannot be traced with a mask of two axes as its subscript")
    place = next((i for i, x in enumerate(parts) if x is ...), len(parts))
    parts[place : place + 1] = [slice(None)] * (rank - len(parts) + (place < len(parts)))
    if len(parts) != rank:
        raise IndexingError(f"expected at most {rank} indices, found {len(parts)}")
    rows, columns = map(_axis, [0] * (2 - rank) + parts, as_2d(matrix.shape))
    return rows, columns


def _is_block(rows: _Axis, columns: _Axis) -> bool:
    """Whether each of the rows goes with each of the columns."""
    i, j = rows.positions, columns.positions
    is_open_mesh = i.ndim == 2 and i.shape[1] == 1 and j.ndim and all(n == 1 for n in j.shape[:-1])
    return bool(rows.window or columns.window or is_open_mesh)


def _points(rows: _Axis, columns: _Axis) -> list[Positions]:
    i, j = rows.positions, columns.positions
    if rows.window or columns.window:
        i = i.reshape(-1, 1)
    return list(library_for(i, j).broadcast_arrays(i, j))


def _read(matrix: Stored, i: Positions, j: Positions) -> Any:
    entries, chains = matrix.raw()
    if not chains.are_linked or matrix.has_known_pattern:
        return matrix.distinct_entries.read(i, j)
    entries, chains, at = locate(entries, chains, i, j, adds=False)
    matrix.assign(entries, chains)
    return read_at(entries.values, at)


def get(matrix: Stored, key: Any) -> Any:
    rows, columns = _axes(matrix, key)
    if not (rows.positions.ndim or columns.positions.ndim):
        return _read(matrix, rows.positions, columns.positions)[()]
    like = matrix.example()[(rows.example, columns.example)[-len(matrix.shape) :]]
    # An element's block is read point by point, which a loop that assembles can afford.
    is_small = (
        not is_known(rows.positions, columns.positions) and np.prod(like.shape) <= _SMALL_BLOCK
    )
    if is_small or not _is_block(rows, columns):
        return like_example(like, _read(matrix, *_points(rows, columns)))
    entries = matrix.entries
    if rows.window != slice(None) or not is_known(rows.positions):
        entries = entries.of_rows(rows.positions.ravel())
    if columns.window != slice(None) or not is_known(columns.positions):
        entries = entries.T.of_rows(columns.positions.ravel()).T
    return like_example(like, entries)


def _clear(matrix: Stored, rows: _Axis, columns: _Axis) -> None:
    """Zero the entries of a block. They stay, so that the pattern does."""
    entries, chains = matrix.raw()
    is_cleared: Any = True
    for own, axis, size in zip(entries[1:3], (rows, columns), entries.shape, strict=True):
        if not axis.positions.ndim:
            is_cleared = is_cleared & (own == axis.positions)
        elif axis.window != slice(None) or not is_known(axis.positions):
            is_chosen = xp.zeros(size, bool).at[axis.positions].set(True)
            is_cleared = is_cleared & is_chosen[own]
    values = xp.where(is_cleared, xp.zeros((), matrix.dtype), entries.values)
    if chains.are_linked:
        matrix.assign(entries.holding(values), chains)
    else:
        matrix.write(values)


def write(matrix: Stored, i: Positions, j: Positions, new: Any) -> None:
    """Assign the elements at `i, j`, which are arrays of one shape."""
    if matrix.format == "coo":
        matrix.assign(matrix.entries.summed())
    if not (is_known(i, j) and matrix.has_known_pattern):
        entries, chains, at = locate(*matrix.raw(), i, j, adds=True)
        matrix.assign(entries.holding(entries.values.at[at].set(new)), chains)
        return
    entries = matrix.entries
    keys = patterns.keys(i, j, entries.shape[1])
    if np.any(is_new := patterns.find(keys, entries.keys) < 0):
        zeros = xp.zeros(int(np.sum(is_new)), matrix.dtype)
        added = Entries(zeros, shared(i[is_new]), shared(j[is_new]), entries.shape)
        entries = Stored.new(matrix._kind, joined([entries, added], entries.shape).summed()).entries
        matrix.assign(entries)
    at = patterns.find(keys, entries.keys)
    if matrix.format in FLAT_FORMATS and entries.values is matrix.raw()[0].values:
        entries.values[at] = new
    else:
        matrix.assign(entries.holding(entries.values.at[at].set(new)))


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [n for n in shape if n != 1]


def put(matrix: Stored, key: Any, new: Any) -> None:
    rows, columns = _axes(matrix, key)
    has_window = bool(rows.window or columns.window)
    if isinstance(new, Stored) and has_window:
        i, j, part = rows.positions.ravel(), columns.positions.ravel(), new.entries.summed()
        part = part.T if len(new.shape) == 1 and not columns.positions.ndim else part
        if is_known(*i.shape, *j.shape) and part.shape == (i.size, j.size):
            _clear(matrix, rows, columns)
            write(matrix, patterns.take(i, part.rows), patterns.take(j, part.columns), part.values)
            return
    new = lift(as_dense(new))
    if has_window and not new.ndim and is_known(value := settled(new)) and value == 0:
        _clear(matrix, rows, columns)
        return
    i, j = _points(rows, columns)
    if is_known(*i.shape, *new.shape) and _squeezed(new.shape) == _squeezed(i.shape):
        new = xp.reshape(new, i.shape)
    write(matrix, i, j, xp.broadcast_to(xp.astype(new, matrix.dtype), i.shape))
