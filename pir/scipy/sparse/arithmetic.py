"""The operators of sparse matrices.

SciPy applies each to empty examples first. That gives the result's class and shape, or its error.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from pir import numpy as xp
from pir.capture.variables import as_surrogate, load
from pir.capture.verdicts import example
from pir.numpy._operators import raise_if
from pir.numpy._untraced import on_constants
from pir.scipy.sparse.dense import DenseMatrix, like_example, plain
from pir.scipy.sparse.entries import Entries, joined
from pir.scipy.sparse.patterns import settled
from pir.scipy.sparse.storage import Stored, as_2d, constant
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import Tracer, lift, untraced

Binary = Callable[[Any, Any], Any]


def operand(x: Any) -> Any:
    """A sparse matrix, a `numpy.matrix`, or a traced array."""
    x = load(x)
    if type(x) is np.matrix:
        return DenseMatrix(lift(np.asarray(x)))
    return x if isinstance(x, Stored | DenseMatrix | Tracer) else lift(x)


def on_examples(function: Callable[..., Any], *operands: Any) -> Any:
    examples = list(map(example, operands))
    with untraced(), np.errstate(all="ignore"):
        return function(*examples)


def as_dense(x: Any) -> Any:
    return x.dense() if isinstance(x, Stored) else plain(x)


def _number(x: Any) -> Any:
    """The value of an operand that is a static number, or else None."""
    value = settled(x) if isinstance(x, Tracer) and not x.ndim else x
    return value[()] if isinstance(value, np.ndarray) else None


def _reordered_for(like: Any, matrix: Stored, entries: Entries) -> Any:
    """A matrix like the example. If it has the format of `matrix`, the entries keep their order."""
    is_alike = type(like) is matrix._kind and like.shape == matrix.shape
    return (
        Stored.holding(type(like), entries, like.shape) if is_alike else like_example(like, entries)
    )


def _combine(function: Binary, a: Any, b: Any) -> Any:
    """A sum or a difference."""
    if _number(a) == 0 or _number(b) == 0:
        return (a if isinstance(a, Stored) else b if function is operator.add else -b).copy()
    like = on_examples(function, a, b)
    if not (isinstance(a, Stored) and isinstance(b, Stored)):
        return like_example(like, function(as_dense(a), as_dense(b)))
    left, right = (x.entries.astype(np.result_type(a.dtype, b.dtype)) for x in (a, b))
    if left.rows is right.rows and left.columns is right.columns:
        return like_example(like, left.holding(function(left.values, right.values)).pruned())
    right = right if function is operator.add else right.holding(-right.values)
    return like_example(like, joined([left, right], left.shape).pruned())


def _at_entries(x: Any, entries: Entries) -> Any:
    """The elements of a dense array that broadcasts to a matrix, where that has entries."""
    if not x.ndim:
        return x
    x = xp.atleast_2d(x)
    return x[tuple(0 if n == 1 else p for n, p in zip(x.type.shape, entries[1:3], strict=True))]


def _stretched(entries: Entries, shape: tuple[int, int]) -> Entries:
    """Broadcast a single row or column."""
    if entries.shape[0] != shape[0]:
        entries = entries.of_rows(np.zeros(shape[0], int))
    return entries if entries.shape == shape else _stretched(entries.T, shape[::-1]).T


def _scale(function: Binary, real: Binary, matrix: Stored, other: Any) -> Any:
    """An elementwise product or quotient, which SciPy computes by `real`."""
    like = on_examples(real, matrix, other)
    if not sparse.issparse(like):
        return like_example(like, function(matrix.dense(), as_dense(other)))
    entries = _stretched(matrix.entries, shape := as_2d(like.shape))
    if isinstance(other, Stored):
        return like_example(like, entries.multiply(_stretched(other.entries, shape)))
    values = function(entries.values, _at_entries(plain(other), entries))
    return _reordered_for(like, matrix, entries.holding(values))


def _by_scipy(function: Binary, a: Any, b: Any, what: str) -> Any:
    return as_surrogate(on_constants(function, (a, b), {}, f"{what} cannot be traced"))


def _matmul(a: Any, b: Any) -> Any:
    if isinstance(a, Stored) and isinstance(b, Stored):
        right = b.entries if len(b.shape) == 2 else b.entries.T
        return like_example(on_examples(operator.matmul, a, b), a.entries.matmul(right))
    matrix, x = (a, plain(b)) if isinstance(a, Stored) else (b, plain(a))
    if x.ndim not in (1, 2):
        on_examples(operator.matmul, a, b)
        return _by_scipy(operator.matmul, a, b, "a product of a sparse matrix and a stack")
    if len(matrix.shape) == 1:
        made = matrix.entries.times(x.T if matrix is a else x)[..., 0]
    elif matrix is a:
        made = xp.ascontiguousarray(matrix.entries.times(x.T).T)
    else:
        made = matrix.entries.T.times(x)
    return DenseMatrix(made) if DenseMatrix in (type(a), type(b)) else made


def _times(a: Any, b: Any) -> Any:
    """`*` is the matrix product for an `spmatrix`, and elementwise for an `sparray`."""
    matrix, other = (a, b) if isinstance(a, Stored) else (b, a)
    if issubclass(matrix._kind, sparse.spmatrix) and other.ndim:
        return _matmul(a, b)
    return _scale(operator.mul, operator.mul, matrix, other)


def _compare(function: Binary, real: Binary, matrix: Stored, other: Any) -> Any:
    """A comparison, `maximum` or `minimum`. It is traced with a number that leaves zeros zero."""
    if (value := _number(other)) is None or function(0, value):
        return _by_scipy(real, matrix, other, f"this `{function.__name__}` of a sparse matrix")
    entries = matrix.distinct_entries
    like = on_examples(real, matrix, value)
    return like_example(like, entries.holding(function(entries.values, other)).pruned())


def matrix_power(A: Any, power: Any) -> Any:
    like = on_examples(linalg.matrix_power, A, n := constant(power, "the power"))
    return reduce(_matmul, [A] * (n - 1), A.copy()) if n else as_surrogate(like)


def _method(function: Binary, is_reflected: bool = False) -> Any:
    def method(self: Any, other: Any) -> Any:
        if isinstance(other, Surrogate) and not isinstance(other, Stored | DenseMatrix):
            return NotImplemented
        return function(operand(other), self) if is_reflected else function(self, operand(other))

    return method


def _comparison(function: Binary, real: Binary | None = None) -> Any:
    return _method(partial(_compare, function, real or function))


def _in_place(name: str) -> Any:
    """As in SciPy, a factor changes the matrix itself, but a term only in the LIL format."""

    def method(self: Stored, other: Any) -> Any:
        if name in ("mul", "truediv") and not operand(other).ndim:
            return self.write(getattr(operator, f"i{name}")(lift(self.entries.values), other))
        result = getattr(operator, name)(self, other)
        if self.format != "lil" or not isinstance(result, Stored) or result.shape != self.shape:
            return result
        return self.assign(result.entries.astype(self.dtype).summed().pruned())

    return method


_add, _subtract = partial(_combine, operator.add), partial(_combine, operator.sub)


class Arithmetic(Stored):
    __hash__ = None  # type: ignore[assignment]

    __add__, __radd__ = _method(_add), _method(_add, True)
    __sub__, __rsub__ = _method(_subtract), _method(_subtract, True)
    __mul__, __rmul__ = _method(_times), _method(_times, True)
    __matmul__, __rmatmul__ = _method(_matmul), _method(_matmul, True)
    __truediv__ = _method(partial(_scale, operator.truediv, operator.truediv))
    __iadd__, __isub__ = _in_place("add"), _in_place("sub")
    __imul__, __itruediv__ = _in_place("mul"), _in_place("truediv")
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    maximum = _comparison(np.maximum, lambda a, b: a.maximum(b))
    minimum = _comparison(np.minimum, lambda a, b: a.minimum(b))
    multiply = _method(partial(_scale, operator.mul, lambda a, b: a.multiply(b)))

    real = property(lambda self: self._mapped(xp.real, np.real))
    imag = property(lambda self: self._mapped(xp.imag, np.imag))

    def dot(self, other: Any) -> Any:
        return self @ other if operand(other).ndim else self * other

    def _mapped(self, function: Callable[..., Any], real: Callable[..., Any], *args: Any) -> Any:
        """Apply a function that leaves zeros zero. `real` does so to SciPy's matrix."""
        like, entries = on_examples(real, self, *args), self.distinct_entries
        return _reordered_for(like, self, entries.holding(function(entries.values)))

    def __neg__(self) -> Any:
        entries = self.entries
        return _reordered_for(-self.example(), self, entries.holding(-entries.values))

    def __abs__(self) -> Any:
        return self._mapped(abs, abs)

    def conjugate(self, copy: bool = True) -> Any:
        is_kept = not copy and self.dtype.kind != "c"
        return self if is_kept else self._mapped(xp.conj, np.conj)

    conj = conjugate

    def power(self, n: Any, dtype: Any = None) -> Any:
        if isinstance(n, Tracer):
            raise_if(n == 0, NotImplementedError, "zero power is not supported")
        return self._mapped(lambda x: xp.astype(x, dtype or x.dtype) ** n, self._kind.power, n)

    def __pow__(self, n: Any) -> Any:
        return self.power(n) if issubclass(self._kind, sparse.sparray) else matrix_power(self, n)
