"""The surrogate of SciPy's sparse arrays and matrices: their operators, methods and attributes."""

from collections.abc import Iterator, Sequence
from functools import partial, partialmethod
from typing import Any

import numpy as np
from scipy import sparse

from pir import numpy as xp
from pir.capture.variables import needs_python, original_of, refuse
from pir.errors import ShapeError, UnsupportedError
from pir.numpy._operators import as_number, raise_if
from pir.scipy.sparse import patterns, subscripts
from pir.scipy.sparse.arithmetic import Arithmetic, on_examples, operand
from pir.scipy.sparse.dense import DenseMatrix, delegated, like_example
from pir.scipy.sparse.entries import Entries
from pir.scipy.sparse.patterns import is_known, shared
from pir.scipy.sparse.storage import FLAT_FORMATS, Stored, as_2d, constant, in_format
from pir.tracing.tracer import Tracer, active_trace, lift

_ZERO_KEEPING = {
    *("arcsin", "arcsinh", "arctan", "arctanh", "ceil", "deg2rad", "expm1", "floor", "log1p"),
    *("rad2deg", "rint", "sign", "sin", "sinh", "sqrt", "tan", "tanh", "trunc"),
}
_NAMESAKES = (*_ZERO_KEEPING, "conj", "max", "mean", "min", "sum", "transpose")
_METHODS = {getattr(np, x): x for x in _NAMESAKES} | {np.abs: "__abs__", np.negative: "__neg__"}
"""The functions of NumPy that call a method of their argument."""
_ATTRIBUTES = {np.shape: "shape", np.ndim: "ndim", np.real: "real", np.imag: "imag"}


def _refuse_out(method: str, out: Any) -> None:
    if out is not None:
        refuse(f"`{method}` of a sparse matrix cannot be traced with `out`")


class SparseMatrix(Arithmetic):
    # Attributes

    ndim = property(lambda self: len(self.shape))
    T = property(lambda self: self.transpose())
    size = property(lambda self: self.nnz)

    @property
    def nnz(self) -> Any:
        values, *_, hides_zeros = self.entries
        if hides_zeros is False:
            return values.shape[0]
        return as_number(xp.count_nonzero((values != 0) | xp.logical_not(hides_zeros)), np.int64)

    def _stored(self, name: str) -> Entries:
        """The entries, for code that looks at how they are stored."""
        getattr(self.example(), name)
        if self.format not in FLAT_FORMATS:
            needs_python(f"`{name}` of a {type(self).__name__} cannot be traced; use .tocsr()")
        entries, (own, chains) = self.entries, self.raw()
        if chains.are_linked or entries.values is not own.values:
            self.assign(entries)
        if entries.hides_zeros is not False:
            message = (
                f"SciPy would have dropped a zero from this matrix, so its `{name}` depends on "
                "the data; use the matrix's operators and methods, or build it from triplets"
            )
            raise_if(xp.any(entries.values == 0) & entries.hides_zeros, UnsupportedError, message)
            self._store(_is_exposed=True)
        return entries

    def _original_storage(self, name: str) -> Any:
        """An array of a constant in a format that is held otherwise here, to be read. Else None."""
        original = None if self.format in FLAT_FORMATS else original_of(self)
        if original is None:
            return None
        view = getattr(original, name).view()
        view.flags.writeable = False
        return view

    @property
    def data(self) -> Any:
        found = self._original_storage("data")
        return self._stored("data").values if found is None else found

    @data.setter
    def data(self, values: Any) -> None:
        entries, values = self._stored("data"), operand(values)
        wanted, found = entries.rows.shape, values.shape
        if len(found) != 1 or (is_known(*wanted, *found) and found != wanted):
            raise ShapeError(f"expected `data` of shape {wanted}, found {found}")
        if values is not entries.values:
            self.assign(entries._replace(values=values, hides_zeros=False))

    def _positions(self, name: str) -> Any:
        if (found := self._original_storage(name)) is not None:
            return found
        entries = self._stored(name)
        entries = entries.T if self.format == "csc" else entries
        if name == "indptr":
            found = shared(patterns.starts(entries.rows, entries.shape[0]))
        else:
            found = entries.rows if name == "row" else entries.columns
        return active_trace().array(found) if is_known(found) else lift(found)

    row = property(lambda self: self._positions("row"))
    col = property(lambda self: self._positions("col"))
    indices = property(lambda self: self._positions("indices"))
    indptr = property(lambda self: self._positions("indptr"))
    coords = property(lambda self: (self.row, self.col)[-self.ndim :])

    def __getattr__(self, name: str) -> Any:
        if name in _ZERO_KEEPING and hasattr(self._kind, name):
            return partial(self._mapped, getattr(np, name), getattr(self._kind, name))
        if name in ("rows", "offsets"):
            return self._positions(name)
        return delegated(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "data":
            refuse(f"`{name}` of a {type(self).__name__} cannot be assigned in a trace")
        super().__setattr__(name, value)

    def answer(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if function in (np.iscomplexobj, np.isrealobj):
            return on_examples(function, self)
        if args and args[0] is self and function in _METHODS:
            return getattr(self, _METHODS[function])(*args[1:], **kwargs)
        return getattr(self, _ATTRIBUTES[function]) if function in _ATTRIBUTES else NotImplemented

    # Conversions

    def __copy__(self) -> Any:
        return Stored.holding(self._kind, self.entries, self.shape)

    def asformat(self, format: str | None, copy: bool = False) -> Any:
        if (kind := in_format(self._kind, format)) is self._kind:
            return self.copy() if copy else self
        return Stored.new(kind, self.entries, self.shape)

    tocsr, tocsc = partialmethod(asformat, "csr"), partialmethod(asformat, "csc")
    tolil, todok = partialmethod(asformat, "lil"), partialmethod(asformat, "dok")
    todia = partialmethod(asformat, "dia")

    def tocoo(self, copy: bool | None = None) -> Any:
        if copy is False and self.format in ("csc", "csr"):
            return Stored.holding(in_format(self._kind, "coo"), self.entries, self.shape)
        return self.asformat("coo", bool(copy))

    def tobsr(self, blocksize: Any = None, copy: bool = False) -> Any:
        on_examples(lambda x: x.tobsr(constant(blocksize, "`blocksize`")), self)
        return self.asformat("bsr", copy)

    def toarray(self, order: str | None = None, out: Any = None) -> Any:
        _refuse_out("toarray", out)
        order = order or ("F" if self.format == "csc" else "C")
        return self.dense().copy(order)

    def todense(self, order: str | None = None, out: Any = None) -> Any:
        dense = self.toarray(order, out)
        return DenseMatrix(dense) if issubclass(self._kind, sparse.spmatrix) else dense

    def astype(self, dtype: Any, casting: Any = "unsafe", copy: bool = True) -> Any:
        if np.dtype(dtype) == self.dtype:
            return self.copy() if copy else self
        entries = self.distinct_entries
        values = entries.values.astype(dtype, casting=casting)
        return Stored.new(self._kind, entries.holding(values), self.shape)

    def transpose(self, axes: Any = None, copy: bool = False) -> Any:
        like = on_examples(lambda x: x.transpose(axes), self)
        if self.ndim == 1 or axes == (0, 1):
            return self.copy() if copy else self
        if copy or self.format not in FLAT_FORMATS:
            return like_example(like, self.entries.T)
        return Stored.holding(type(like), self.entries.T)

    def getH(self) -> Any:
        return self.T.conj()

    def reshape(self, *shape: Any, order: str = "C", copy: bool = False) -> Any:
        like = on_examples(lambda x: x.reshape(*constant(shape, "the shape"), order=order), self)
        if like.shape == self.shape:
            return self.copy() if copy else self
        entries, (m, n) = self.entries, as_2d(like.shape)
        i, j = divmod(entries.keys, n) if order == "C" else divmod(entries.T.keys, m)[::-1]
        return like_example(like, entries.at(i, j, (m, n)))

    # Reductions

    def sum(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        _refuse_out("sum", out)
        like = on_examples(lambda x: x.sum(axis, dtype), self)
        entries = self.entries.astype(like.dtype)
        if not like.ndim:
            return xp.sum(entries.values, dtype=like.dtype)
        return like_example(like, (entries if np.ravel(axis)[0] % 2 else entries.T).sums())

    def mean(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        like = on_examples(lambda x: x.mean(axis, dtype), self)
        return (self / float(np.prod(self.shape) // like.size)).sum(axis, like.dtype, out)

    def _extremum(
        self, name: str, axis: Any = None, out: Any = None, *, explicit: bool = False
    ) -> Any:
        if axis is not None or out is not None or explicit:
            return delegated(self, name)(axis, out, explicit=explicit)
        values = self.distinct_entries.values
        is_full = values.shape[0] == int(np.prod(self.shape))
        pad = xp.where(is_full, xp.concat([values, xp.zeros(1, self.dtype)])[:1], 0)
        return getattr(xp, name)(xp.concat([values, xp.astype(pad, self.dtype)]))

    max, min = partialmethod(_extremum, "max"), partialmethod(_extremum, "min")

    def count_nonzero(self, axis: Any = None) -> Any:
        entries = self.distinct_entries
        counts = entries.holding(xp.astype(entries.values != 0, np.intp))
        if axis is None or self.ndim == 1:
            return xp.sum(counts.values)
        return (counts if axis % 2 else counts.T).sums()

    def nonzero(self) -> tuple[Tracer, ...]:
        entries = self.entries.summed() if self.format == "csc" else self.entries
        return tuple(lift(x)[entries.values != 0] for x in entries[1:3])[-self.ndim :]

    def diagonal(self, k: Any = 0) -> Tracer:
        return self.entries.diagonal(constant(k, "a diagonal"))

    def trace(self, offset: Any = 0) -> Any:
        return xp.sum(self.diagonal(offset))

    # Elements

    __getitem__, __setitem__ = subscripts.get, subscripts.put

    def __iter__(self) -> Iterator[Any]:
        if self.format == "dok":
            needs_python(f"the keys of a {type(self).__name__} cannot be traced")
        return (self[i] for i in range(self.shape[0]))

    def __len__(self) -> int:
        raise TypeError("sparse array length is ambiguous; use getnnz() or shape[0]")

    def __bool__(self) -> bool:
        refuse("the truth of a sparse matrix cannot be traced")

    def getrow(self, i: Any) -> Any:
        return self.tocsr()[i, :]

    def getcol(self, j: Any) -> Any:
        return self.tocsr()[:, j]

    def getnnz(self, axis: Any = None) -> Any:
        return self.nnz if axis is None else delegated(self, "getnnz")(axis)

    def get_shape(self) -> tuple[int, ...]:
        return self.shape

    def setdiag(self, values: Any, k: Any = 0) -> None:
        (m, n), k, values = self.shape, constant(k, "a diagonal"), lift(values)
        if not -m < k < n:
            raise ShapeError(f"expected a diagonal from {1 - m} to {n - 1}, found {k}")
        length = min(m + min(k, 0), n - max(k, 0), *constant(values.shape, "a diagonal"))
        steps, new = np.arange(length), values[:length] if values.ndim else values
        subscripts.write(self, steps - min(k, 0), steps + max(k, 0), xp.astype(new, self.dtype))

    def eliminate_zeros(self) -> None:
        entries, chains = self.raw()
        self.assign(entries.pruned(), chains)

    def sum_duplicates(self) -> None:
        entries = self.entries
        summed = entries.T.summed().T if self.format == "csc" else entries.summed()
        if summed.values is not self.raw()[0].values:
            self.assign(summed)

    def sort_indices(self) -> None:
        self.sum_duplicates()

    def sorted_indices(self) -> Any:
        return Stored.new(self._kind, self.entries, self.shape)
