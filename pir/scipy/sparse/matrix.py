"""The surrogate of SciPy's sparse arrays and matrices: their operators, methods and attributes."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial, partialmethod, reduce
from typing import Any

import numpy as np
import scipy.sparse.linalg
from scipy import sparse

from pir import numpy as xp
from pir.capture.variables import needs_python, refuse
from pir.errors import ShapeError, UnsupportedError
from pir.numpy._operators import as_number, raise_if
from pir.scipy.sparse import arithmetic, patterns, subscripts
from pir.scipy.sparse.arithmetic import distinct_entries, on_examples, operand
from pir.scipy.sparse.dense import DenseMatrix, delegated, like_example
from pir.scipy.sparse.entries import Entries
from pir.scipy.sparse.patterns import is_known, shared
from pir.scipy.sparse.storage import FLAT_FORMATS, Stored, as_2d, in_format
from pir.state.journal import journal
from pir.tracing.static_values import require_static
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import Tracer, active_trace, lift

_ZERO_KEEPING = {
    *("arcsin", "arcsinh", "arctan", "arctanh", "ceil", "deg2rad", "expm1", "floor", "log1p"),
    *("rad2deg", "rint", "sign", "sin", "sinh", "sqrt", "tan", "tanh", "trunc"),
}
_METHODS: dict[Any, str] = {
    **{
        getattr(np, name): name
        for name in (*_ZERO_KEEPING, "sum", "mean", "transpose", "max", "min")
    },
    np.abs: "__abs__",
    np.negative: "__neg__",
    np.conj: "conj",
}
"""The functions of NumPy that call a method of their argument."""
_ATTRIBUTES = {np.shape: "shape", np.ndim: "ndim", np.real: "real", np.imag: "imag"}


def constant(x: Any, what: str) -> Any:
    """An argument that decides a shape or a pattern, as a Python value."""
    if isinstance(x, tuple | list):
        return tuple(constant(y, what) for y in x)
    if isinstance(x, Tracer):
        return require_static(x, f"{what} of a sparse matrix", "make it a constant")
    return x


def refuse_options(name: str, **options: Any) -> None:
    for option, value in options.items():
        if value is not None:
            refuse(f"`{name}` of a sparse matrix cannot be traced with `{option}`")


def _binary(function: Callable[[Any, Any], Any], is_reflected: bool = False) -> Any:
    def method(self: Any, other: Any) -> Any:
        if isinstance(other, Surrogate) and not isinstance(other, Stored | DenseMatrix):
            return NotImplemented
        return function(operand(other), self) if is_reflected else function(self, operand(other))

    return method


def _add(a: Any, b: Any) -> Any:
    return arithmetic.add(operator.add, a, b)


def _subtract(a: Any, b: Any) -> Any:
    return arithmetic.add(operator.sub, a, b)


def _times(a: Any, b: Any) -> Any:
    """`*` is the matrix product for an `spmatrix`, and elementwise for an `sparray`."""
    matrix, other = (a, b) if isinstance(a, Stored) else (b, a)
    if issubclass(matrix._kind, sparse.spmatrix) and other.ndim:
        return arithmetic.matmul(a, b)
    return arithmetic.scale(operator.mul, operator.mul, matrix, other)


def _comparison(function: Any, real: Any = None) -> Any:
    return _binary(lambda a, b: arithmetic.compare(function, real or function, a, b))


def _in_place(function: Callable[[Any, Any], Any]) -> Any:
    def method(self: "SparseMatrix", other: Any) -> Any:
        if (x := operand(other)).ndim or self.format == "lil":
            return self._replaced_by(function(self, x))
        values = lift(self.entries.values)
        return self.write(getattr(operator, f"i{function.__name__}")(values, x))

    return method


class SparseMatrix(Stored):
    __hash__ = None  # type: ignore[assignment]

    # Attributes

    ndim = property(lambda self: len(self.shape))
    T = property(lambda self: self.transpose())
    real = property(lambda self: self._mapped(xp.real, np.real))
    imag = property(lambda self: self._mapped(xp.imag, np.imag))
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
        return entries

    @property
    def data(self) -> Tracer:
        return self._stored("data").values

    @data.setter
    def data(self, values: Any) -> None:
        entries, values = self._stored("data"), operand(values)
        if values is not entries.values:
            if values.ndim != 1 or (
                is_known(*values.shape, *entries.rows.shape) and values.shape != entries.rows.shape
            ):
                raise ShapeError(
                    f"expected `data` of shape {entries.rows.shape}, found {values.shape}"
                )
            self.assign(entries._replace(values=values, hides_zeros=False))

    def _positions(self, name: str) -> Any:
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
            self._stored(name)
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

    def copy(self) -> Any:
        entries = self.entries
        return self.like(self.example(), entries.holding(lift(entries.values)))

    def __copy__(self) -> Any:
        return journal().made(Stored.holding(self._kind, self.entries, self.shape))

    def asformat(self, format: str | None, copy: bool = False) -> Any:
        if (kind := in_format(self._kind, format)) is self._kind:
            return self.copy() if copy else self
        return Stored.new(kind, self.entries, self.shape)

    tocsr, tocsc = partialmethod(asformat, "csr"), partialmethod(asformat, "csc")
    tolil, todok = partialmethod(asformat, "lil"), partialmethod(asformat, "dok")
    todia = partialmethod(asformat, "dia")

    def tocoo(self, copy: bool | None = None) -> Any:
        if copy is False and self.format in ("csc", "csr"):
            return journal().made(
                Stored.holding(in_format(self._kind, "coo"), self.entries, self.shape)
            )
        return self.asformat("coo", bool(copy))

    def tobsr(self, blocksize: Any = None, copy: bool = False) -> Any:
        on_examples(lambda x: x.tobsr(constant(blocksize, "`blocksize`")), self)
        return self.asformat("bsr", copy)

    def toarray(self, order: str | None = None, out: Any = None) -> Any:
        refuse_options("toarray", out=out)
        order = order or ("F" if self.format == "csc" else "C")
        return xp.reshape(self.entries.dense(), self.shape).copy(order)

    def todense(self, order: str | None = None, out: Any = None) -> Any:
        dense = self.toarray(order, out)
        return DenseMatrix(dense) if issubclass(self._kind, sparse.spmatrix) else dense

    def astype(self, dtype: Any, casting: Any = "unsafe", copy: bool = True) -> Any:
        if np.dtype(dtype) == self.dtype:
            return self.copy() if copy else self
        entries = distinct_entries(self)
        values = entries.values.astype(dtype, casting=casting)
        return Stored.new(self._kind, entries.holding(values), self.shape)

    def transpose(self, axes: Any = None, copy: bool = False) -> Any:
        like = on_examples(lambda x: x.transpose(axes), self)
        if self.ndim == 1 or axes == (0, 1):
            return self.copy() if copy else self
        if copy or self.format not in FLAT_FORMATS:
            return like_example(like, self.entries.T)
        return journal().made(Stored.holding(type(like), self.entries.T))

    def reshape(self, *shape: Any, order: str = "C", copy: bool = False) -> Any:
        like = on_examples(lambda x: x.reshape(*constant(shape, "the shape"), order=order), self)
        if like.shape == self.shape:
            return self.copy() if copy else self
        entries, (m, n) = self.entries, as_2d(like.shape)
        positions = divmod(entries.keys, n) if order == "C" else divmod(entries.T.keys, m)[::-1]
        return like_example(like, entries.at(*positions, (m, n)))

    # Arithmetic

    __add__, __radd__ = _binary(_add), _binary(_add, True)
    __sub__, __rsub__ = _binary(_subtract), _binary(_subtract, True)
    __mul__, __rmul__ = _binary(_times), _binary(_times, True)
    __matmul__, __rmatmul__ = _binary(arithmetic.matmul), _binary(arithmetic.matmul, True)
    __imul__, __itruediv__ = _in_place(operator.mul), _in_place(operator.truediv)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    maximum = _comparison(np.maximum, lambda a, b: a.maximum(b))
    minimum = _comparison(np.minimum, lambda a, b: a.minimum(b))

    def _replaced_by(self, result: Any) -> Any:
        """The end of `A += B` and its like, which only the formats made for it do in place."""
        if self.format not in ("dok", "lil") or not isinstance(result, Stored):
            return result
        return self.assign(Stored.new(self._kind, result.entries.astype(self.dtype)).entries)

    def __iadd__(self, other: Any) -> Any:
        return self._replaced_by(self + other) if self.format == "lil" else self + other

    def __isub__(self, other: Any) -> Any:
        return self._replaced_by(self - other) if self.format == "lil" else self - other

    def __truediv__(self, other: Any) -> Any:
        return arithmetic.scale(operator.truediv, operator.truediv, self, operand(other))

    def multiply(self, other: Any) -> Any:
        return arithmetic.scale(operator.mul, lambda a, b: a.multiply(b), self, operand(other))

    def dot(self, other: Any) -> Any:
        return self @ other if operand(other).ndim else self * other

    def _mapped(self, function: Callable[..., Any], real: Callable[..., Any], *args: Any) -> Any:
        """Apply a function that leaves zeros zero. `real` does so to SciPy's matrix."""
        like = on_examples(real, self, *args)
        entries = distinct_entries(self)
        return self.like(like, entries.holding(function(entries.values)))

    def like(self, like: Any, entries: Entries) -> Any:
        """A matrix in the format of `like`. If that is this one's, the entries keep their order."""
        if type(like) is not self._kind or like.shape != self.shape:
            return like_example(like, entries)
        return journal().made(Stored.holding(self._kind, entries, self.shape))

    def __neg__(self) -> Any:
        return self.like(-self.example(), self.entries.holding(-self.entries.values))

    def __abs__(self) -> Any:
        return self._mapped(abs, abs)

    def conjugate(self, copy: bool = True) -> Any:
        is_kept = not copy and self.dtype.kind != "c"
        return self if is_kept else self._mapped(xp.conj, np.conj)

    conj = conjugate

    def getH(self) -> Any:
        return self.T.conj()

    def power(self, n: Any, dtype: Any = None) -> Any:
        if isinstance(n, Tracer):
            raise_if(n == 0, NotImplementedError, "zero power is not supported")
        return self._mapped(lambda x: xp.astype(x, dtype or x.dtype) ** n, self._kind.power, n)

    def __pow__(self, n: Any) -> Any:
        if issubclass(self._kind, sparse.sparray):
            return self.power(n)
        return matrix_power(self, n)

    # Reductions

    def sum(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        refuse_options("sum", out=out)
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
        values = distinct_entries(self).values
        is_full = values.shape[0] == int(np.prod(self.shape))
        pad = xp.where(is_full, xp.concat([values, xp.zeros(1, self.dtype)])[:1], 0)
        return getattr(xp, name)(xp.concat([values, xp.astype(pad, self.dtype)]))

    max, min = partialmethod(_extremum, "max"), partialmethod(_extremum, "min")

    def count_nonzero(self, axis: Any = None) -> Any:
        entries = distinct_entries(self)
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


def matrix_power(A: Any, power: Any) -> Any:
    like = on_examples(scipy.sparse.linalg.matrix_power, A, n := constant(power, "the power"))
    return reduce(operator.matmul, [A] * (n - 1), A.copy()) if n else like
