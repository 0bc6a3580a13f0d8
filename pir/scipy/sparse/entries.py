"""The algebra of sparse matrices, whatever their format: on entries with traced values."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from pir import numpy as xp
from pir.dialects.tensor.sparse import sparse_product
from pir.errors import ShapeError
from pir.ir.dtypes import BOOL, INT32
from pir.scipy.sparse import patterns
from pir.scipy.sparse.patterns import Positions, is_known, library_for, shared, take
from pir.tracing.tracer import Tracer, lift, value_of, wrap


def product(values: Any, rows: Positions, columns: Positions, x: Any, size: Any) -> Tracer:
    """`tensor.sparse_product`, with NumPy's promotion."""
    dtype = xp.result_type(values, x)
    values, x = (value_of(xp.astype(a, INT32 if dtype == BOOL else dtype)) for a in (values, x))
    pattern = (value_of(shared(p)) for p in (rows, columns))
    size = size.value if isinstance(size, Tracer) else size
    return xp.astype(wrap(sparse_product(values, *pattern, x, size)), dtype)  # type: ignore[call-arg]


def collected(values: Tracer, sources: Positions, targets: Positions, size: Any) -> Tracer:
    """Add `values[sources]` to zeros at `targets`. None stands for all positions, in order.

    Unlike a subscript, the product cannot fail. So it can leave a loop, and a factorization too.
    """
    count = (targets if sources is None else sources).shape[0]
    sources, targets = (xp.arange(count) if x is None else x for x in (sources, targets))
    return product(xp.ones(count, values.dtype), targets, sources, values, size)


def picked(values: Tracer, at: Positions) -> Tracer:
    return collected(values, at, None, at.shape[0]) if is_known(at) else values[at]


class Entries(NamedTuple):
    """They may come in any order, and those at one position add up."""

    values: Tracer
    rows: Positions
    columns: Positions
    shape: tuple[int, int]
    hides_zeros: Any = False
    """Whether SciPy would have dropped the entries that are zero, which here keep a derivative."""

    @staticmethod
    def of_dense(x: Tracer) -> "Entries":
        m, n = x.shape
        rows, columns = np.divmod(np.arange(m * n), max(n, 1))
        return Entries(xp.ravel(x), shared(rows), shared(columns), (m, n), hides_zeros=True)

    def at(self, rows: Positions, columns: Positions, shape: tuple[int, int]) -> "Entries":
        return self._replace(rows=shared(rows), columns=shared(columns), shape=shape)

    def holding(self, values: Any) -> "Entries":
        return self._replace(values=values)

    def astype(self, dtype: Any) -> "Entries":
        return self.holding(xp.astype(self.values, dtype))

    def pruned(self) -> "Entries":
        return self._replace(hides_zeros=True)

    @property
    def T(self) -> "Entries":
        return self._replace(rows=self.columns, columns=self.rows, shape=self.shape[::-1])

    @property
    def keys(self) -> Positions:
        return patterns.keys(self.rows, self.columns, self.shape[1])

    def summed(self) -> "Entries":
        """With one entry for each position, sorted by rows."""
        keys, targets = patterns.distinct(self.keys)
        if targets is None:
            return self
        values, width = collected(self.values, None, targets, keys.shape[0]), max(self.shape[1], 1)
        return self.holding(values).at(keys // width, keys % width, self.shape)

    def only(self, at: Positions) -> "Entries":
        rows, columns = take(self.rows, at), take(self.columns, at)
        return self.holding(picked(self.values, at)).at(rows, columns, self.shape)

    def where(self, is_kept: Positions) -> "Entries":
        return self.only(library_for(is_kept).nonzero(is_kept)[0])

    def of_rows(self, chosen: Positions) -> "Entries":
        rows, at = patterns.matches(chosen, self.rows)
        kept = self.only(at)
        return kept.at(rows, kept.columns, (chosen.shape[0], self.shape[1]))

    def read(self, rows: Positions, columns: Positions) -> Any:
        """The elements at these positions, where no two entries are at one."""
        return read_at(
            self.values, patterns.find(patterns.keys(rows, columns, self.shape[1]), self.keys)
        )

    def dense(self) -> Tracer:
        zeros = xp.zeros(self.shape, self.values.dtype)
        made: Tracer = zeros.at[self.rows, self.columns].add(self.values)
        return made

    def sums(self) -> Tracer:
        """The sum of each row."""
        return collected(self.values, None, self.rows, self.shape[0])

    def diagonal(self, k: int) -> Tracer:
        m, n = self.shape
        on = self.where(self.columns - self.rows == k)
        length = max(min(m + min(k, 0), n - max(k, 0)), 0)
        return collected(on.values, None, on.rows if k >= 0 else on.columns, length)

    def times(self, x: Tracer) -> Tracer:
        """The product with each vector along the last axis of `x`."""
        m, n = self.shape
        if not isinstance(x.shape[-1], int):
            x = xp.reshape(x, (*x.shape[:-1], n))
        elif x.shape[-1] != n:
            raise ShapeError(f"dimension mismatch: expected a size of {n}, found {x.shape[-1]}")
        return product(self.values, self.rows, self.columns, x, m)

    def matmul(self, other: "Entries") -> "Entries":
        i, j = patterns.matches(self.columns, other.rows)
        shape, width = (self.shape[0], other.shape[1]), max(other.shape[1], 1)
        terms = patterns.keys(take(self.rows, i), take(other.columns, j), width)
        keys, targets = patterns.distinct(terms)
        targets = xp.arange(keys.shape[0]) if targets is None else targets
        values = product(picked(self.values, i), targets, j, other.values, keys.shape[0])
        return self.holding(values).at(keys // width, keys % width, shape).pruned()

    def multiply(self, other: "Entries") -> "Entries":
        i, j = patterns.matches(self.keys, other.keys)
        kept = self.only(i)
        return kept.holding(kept.values * picked(other.values, j)).pruned()

    def kron(self, other: "Entries") -> "Entries":
        (m, n), (p, q) = self.shape, other.shape
        rows = (self.rows[:, None] * p + other.rows).ravel()
        columns = (self.columns[:, None] * q + other.columns).ravel()
        values = xp.ravel(self.values[:, None] * other.values)
        hides_zeros = self.hides_zeros | other.hides_zeros
        return Entries(values, shared(rows), shared(columns), (m * p, n * q), hides_zeros)


def read_at(values: Tracer, at: Positions) -> Any:
    """`values[at]`, and zero where `at` is -1."""
    zero = xp.zeros((), values.dtype)
    if values.type.shape == (0,):
        return xp.broadcast_to(zero, at.shape)
    return xp.where(at >= 0, values[at], zero)


def joined(parts: Sequence[Entries], shape: tuple[int, int]) -> Entries:
    """The entries of all the parts together, which is their sum."""
    rows, columns = [x.rows for x in parts], [x.columns for x in parts]
    rows, columns = (shared(library_for(*each).concat(each)) for each in (rows, columns))
    values = xp.concat([lift(x.values) for x in parts])
    return Entries(values, rows, columns, shape, reduce(or_, (x.hides_zeros for x in parts)))
