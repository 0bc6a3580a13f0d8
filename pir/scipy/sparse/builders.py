"""pir's versions of the functions that build sparse matrices, and of the constructors."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse

from pir import numpy as xp
from pir.capture.variables import refuse
from pir.errors import ShapeError
from pir.numpy._untraced import unless_static
from pir.scipy.sparse import patterns
from pir.scipy.sparse.arithmetic import on_examples, operand
from pir.scipy.sparse.dense import like_example, plain
from pir.scipy.sparse.entries import Entries, joined
from pir.scipy.sparse.patterns import Positions, is_known, settled, shared
from pir.scipy.sparse.storage import (
    FLAT_FORMATS,
    KINDS,
    Stored,
    as_2d,
    constant,
    format_of,
    in_format,
)
from pir.tracing.tracer import Tracer, lift


def entries_of(x: Any) -> Entries:
    """Those of a sparse matrix or of a dense array."""
    if isinstance(x := operand(x), Stored):
        return x.entries
    dense = xp.atleast_2d(plain(x))
    if dense.ndim > 2:
        refuse(f"a sparse array of {dense.ndim} axes cannot be traced")
    if not is_known(known := settled(dense)):
        return Entries.of_dense(xp.reshape(dense, constant(dense.shape, "the shape")))
    rows, columns = np.nonzero(known)
    return Entries(lift(known[rows, columns]), shared(rows), shared(columns), known.shape)


def _checked(positions: Positions, size: int, axis: int) -> Positions:
    message = f"an index of axis {axis} is negative, or exceeds the matrix dimension {size}"
    return shared(patterns.checked(positions, 0, size, ValueError, message))


def _triplets(values: Any, positions: Sequence[Positions], shape: Any) -> tuple[Entries, Any]:
    """The entries, and the shape, which by default is the least that has them all."""
    if shape is None and not is_known(*positions):
        refuse("these positions depend on the data, so the sparse matrix needs a `shape`")
    shape = shape or tuple(int(x.max()) + 1 for x in positions)
    if len(shape) != len(positions) or len(shape) > 2:
        refuse(f"a sparse array of shape {shape} cannot be traced with {len(positions)} indices")
    *rows, columns = map(_checked, positions, shape, range(2))
    values = values if isinstance(values, Tracer) else lift(values)
    shapes = [x.shape for x in (values, *positions)]
    if any(len(x) != 1 for x in shapes) or len({x for x in shapes if is_known(*x)}) > 1:
        raise ShapeError(f"expected values and indices as vectors of one length, found {shapes}")
    if not all(is_known(*x) for x in shapes):
        length = next((x for x in shapes if is_known(*x)), shapes[0])
        values, *rows, columns = (
            x if is_known(*x.shape) else xp.reshape(x, length) for x in (values, *rows, columns)
        )
    return Entries(values, rows[0] if rows else shared(columns * 0), columns, as_2d(shape)), shape


def _compressed(
    format: str, values: Any, indices: Any, indptr: Any, shape: Any
) -> tuple[Entries, Any]:
    starts, minor = settled(indptr), settled(indices)
    positions = (patterns.expanded(starts), minor)[:: -1 if format == "csc" else 1]
    if shape is None and is_known(minor):
        shape = (starts.shape[0] - 1, int(minor.max()) + 1)[:: -1 if format == "csc" else 1]
    if shape is not None and starts.shape[0] != (wanted := shape[format == "csc"] + 1):
        raise ShapeError(f"expected {wanted} index pointers, found {starts.shape[0]}")
    return _triplets(values, positions, shape)


def _by_columns(data: Any, offsets: Any, shape: tuple[int, int]) -> Entries:
    """Diagonals as the DIA format has them: each element lies under its column."""
    data, offsets = xp.atleast_2d(lift(data)), np.atleast_1d(constant(offsets, "`offsets`"))
    if data.shape[0] != len(offsets):
        raise ShapeError(f"expected {len(offsets)} diagonals, found {data.shape[0]}")
    parts = []
    for i, k in enumerate(offsets.tolist()):
        first = max(k, 0)
        parts.append(_diagonal(data[i, first : max(first, min(shape[1], shape[0] + k))], k, shape))
    return joined(parts, shape).pruned()


def _diagonal(values: Tracer, k: int, shape: tuple[int, int]) -> Entries:
    steps = np.arange(constant(values.shape[0], "the length of a diagonal"))
    return Entries(values, steps - min(k, 0), steps + max(k, 0), shape)


def _construct(
    kind: type, arg1: Any, shape: Any = None, dtype: Any = None, copy: bool = False
) -> Any:
    format, shape, may_share = format_of(kind), constant(shape, "the shape"), False
    if isinstance(arg1, tuple) and format == "dia" and shape is not None:
        entries = _by_columns(arg1[0], arg1[1], shape)
    elif isinstance(arg1, tuple) and len(arg1) == 3 and format in ("csc", "csr"):
        entries, shape = _compressed(format, *arg1, shape)
        may_share = is_known(keys := entries.keys) and np.unique(keys).size == keys.size
    elif isinstance(arg1, tuple) and len(arg1) == 2 and np.ndim(lift(arg1[0])):
        positions = arg1[1] if isinstance(arg1[1], tuple | list) else list(lift(arg1[1]))
        entries, shape = _triplets(arg1[0], list(map(settled, positions)), shape)
        may_share = format == "coo"
    elif isinstance(arg1, tuple):
        return kind(constant(arg1, "the shape"), dtype=dtype)
    else:
        entries, source = entries_of(arg1), operand(arg1)
        found = source.shape if source.ndim and issubclass(kind, sparse.sparray) else entries.shape
        if shape not in (None, found):
            raise ShapeError(f"expected a matrix of shape {shape}, found {found}")
        shape, may_share = found, isinstance(source, Stored) and source.format == format
    if dtype is not None and np.dtype(dtype) != entries.values.dtype:
        entries = entries.astype(dtype)
    if may_share and format in FLAT_FORMATS:
        entries = entries.holding(lift(entries.values)) if copy else entries
        return Stored.holding(kind, entries, shape)
    return Stored.new(kind, entries, shape)


def _constructor(kind: type) -> Callable[..., Any]:
    """Constants are left to SciPy, which can tell their zeros. A conversion may share its data."""
    traced = partial(_construct, kind)
    either = unless_static(kind)(traced)

    @wraps(traced)
    def construct(arg1: Any, *args: Any, **kwargs: Any) -> Any:
        return (traced if isinstance(arg1, Stored) else either)(arg1, *args, **kwargs)

    return construct


CONSTRUCTORS = {kind.__name__: _constructor(kind) for kind in KINDS}


def _diagonals(real: Callable[..., Any], diagonals: Any, offsets: Any, **options: Any) -> Any:
    offsets, options = (
        constant(offsets, "`offsets`"),
        {k: constant(x, "the shape") for k, x in options.items()},
    )
    is_list = isinstance(diagonals, tuple | list) and np.ndim(offsets)
    given = list(map(lift, diagonals)) if is_list else [lift(diagonals)]
    like = on_examples(
        lambda *xs: real(xs if is_list else xs[0], offsets=offsets, **options), *given
    )
    (m, n), parts = like.shape, []
    for x, k in zip(
        given if is_list or not np.ndim(offsets) else given[0],
        np.ravel(offsets).tolist(),
        strict=True,
    ):
        length = min(m + k, n - k, m, n)
        values = xp.broadcast_to(xp.atleast_1d(x)[:length], (length,))
        parts.append(_diagonal(xp.astype(values, like.dtype), k, (m, n)))
    return like_example(like, joined(parts, (m, n)).pruned())


_UNSET: Any = object()


def _given(**options: Any) -> dict[str, Any]:
    return {name: x for name, x in options.items() if x is not _UNSET}


@unless_static(sparse.diags)
def diags(
    diagonals: Any, offsets: Any = 0, shape: Any = None, format: Any = None, dtype: Any = _UNSET
) -> Any:
    return _diagonals(
        sparse.diags, diagonals, offsets, **_given(shape=shape, format=format, dtype=dtype)
    )


@unless_static(sparse.diags_array)
def diags_array(
    diagonals: Any,
    /,
    *,
    offsets: Any = 0,
    shape: Any = None,
    format: Any = None,
    dtype: Any = _UNSET,
) -> Any:
    return _diagonals(
        sparse.diags_array, diagonals, offsets, **_given(shape=shape, format=format, dtype=dtype)
    )


@unless_static(sparse.spdiags)
def spdiags(data: Any, diags: Any, m: Any = None, n: Any = None, format: Any = None) -> Any:
    if m is None and n is None:
        m = n = lift(data).shape[-1]
    shape = constant(m if n is None else (m, n), "the shape")
    return Stored.new(in_format(sparse.dia_matrix, format), _by_columns(data, diags, shape))


def _kind_for(operands: Sequence[Any], format: str) -> Any:
    """Arrays are catching: the result is a matrix only if no operand is a sparse array."""
    is_array = any(isinstance(x, Stored) and issubclass(x._kind, sparse.sparray) for x in operands)
    return in_format(sparse.coo_array if is_array else sparse.coo_matrix, format)


@unless_static(sparse.kron)
def kron(A: Any, B: Any, format: Any = None) -> Any:
    left, right = entries_of(A), entries_of(B)
    count = right.rows.shape[0]
    if format in (None, "bsr") and is_known(count) and 2 * count >= np.prod(right.shape):
        format, right = "bsr", Entries.of_dense(right.dense())._replace(hides_zeros=False)
    return Stored.new(_kind_for([A, B], format), left.kron(right))


@unless_static(sparse.kronsum)
def kronsum(A: Any, B: Any, format: Any = None) -> Any:
    a, b = entries_of(A), entries_of(B)
    on_examples(sparse.kronsum, sparse.coo_array(a.shape), sparse.coo_array(b.shape))
    one_a, one_b = (_diagonal(xp.ones(x.shape[0], x.values.dtype), 0, x.shape) for x in (a, b))
    left, right = one_b.kron(a), b.kron(one_a)
    return Stored.new(
        _kind_for([A, B], format or "csr"), joined([left, right], left.shape).summed().pruned()
    )


def _blocks(real: Callable[..., Any], blocks: Sequence[Sequence[Any]], **options: Any) -> Any:
    """`real` takes a grid of examples. It checks the sizes, and decides the format."""
    grid = [[x if x is None else entries_of(x) for x in row] for row in blocks]

    def example(block: Any, entries: Entries | None) -> Any:
        kind = block._kind if isinstance(block, Stored) else sparse.coo_matrix
        return entries and kind(entries.shape, dtype=entries.values.dtype)

    like = real([list(map(example, *rows)) for rows in zip(blocks, grid, strict=True)], **options)
    tops, lefts = (
        [0, *accumulate(max((x.shape[axis] for x in line if x), default=0) for line in lines)]
        for axis, lines in enumerate([grid, zip(*grid, strict=True)])
    )
    placed = [
        (x, top, left)
        for row, top in zip(grid, tops, strict=False)
        for x, left in zip(row, lefts, strict=False)
        if x
    ]
    return _assembled(like, placed)


def _assembled(like: Any, placed: Sequence[tuple[Entries, int, int]]) -> Any:
    moved = [
        x.astype(like.dtype).at(x.rows + top, x.columns + left, like.shape)
        for x, top, left in placed
    ]
    return like_example(like, joined(moved, like.shape))


@unless_static(sparse.bmat)
def bmat(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    return _blocks(sparse.bmat, blocks, format=format, dtype=dtype)


@unless_static(sparse.block_array)
def block_array(blocks: Any, *, format: Any = None, dtype: Any = None) -> Any:
    return _blocks(sparse.block_array, blocks, format=format, dtype=dtype)


@unless_static(sparse.hstack)
def hstack(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    return _blocks(lambda grid: sparse.hstack(grid[0], format, dtype), [blocks])


@unless_static(sparse.vstack)
def vstack(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    return _blocks(
        lambda grid: sparse.vstack([x for (x,) in grid], format, dtype), [[x] for x in blocks]
    )


@unless_static(sparse.block_diag)
def block_diag(mats: Any, format: Any = None, dtype: Any = None) -> Any:
    parts = list(map(entries_of, mats))
    tops, lefts = ([0, *accumulate(x.shape[axis] for x in parts)] for axis in (0, 1))
    dtype = dtype or np.result_type(*(x.values.dtype for x in parts))
    like = _kind_for(mats, format)((tops[-1], lefts[-1]), dtype=dtype)
    return _assembled(like, list(zip(parts, tops, lefts, strict=False)))


@unless_static(sparse.tril)
def tril(A: Any, k: Any = 0, format: Any = None) -> Any:
    x = entries_of(A)
    return Stored.new(
        _kind_for([A], format), x.where(x.columns - x.rows <= constant(k, "a diagonal"))
    )


@unless_static(sparse.triu)
def triu(A: Any, k: Any = 0, format: Any = None) -> Any:
    x = entries_of(A)
    return Stored.new(
        _kind_for([A], format), x.where(x.columns - x.rows >= constant(k, "a diagonal"))
    )


@unless_static(sparse.find)
def find(A: Any) -> tuple[Tracer, ...]:
    x = entries_of(A).summed()
    return tuple(lift(part)[x.values != 0] for part in (x.rows, x.columns, x.values))
