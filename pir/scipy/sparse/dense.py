"""The dense results of sparse matrices. The `spmatrix` classes give them as `numpy.matrix`."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from pir import numpy as xp
from pir.capture.functions import call
from pir.capture.variables import load, refuse
from pir.numpy._libraries import public_package
from pir.numpy._untraced import on_constants
from pir.scipy.sparse.entries import Entries
from pir.scipy.sparse.storage import Stored, as_2d
from pir.tracing.surrogates import Parts, Surrogate
from pir.tracing.tracer import Tracer, lift

_BLIND = {
    *(np.array, np.asarray, np.ascontiguousarray, np.ravel, np.shape, np.size, np.ndim),
    *(np.diag, np.trace, np.linalg.norm, np.linalg.det, np.linalg.eigvalsh, np.allclose),
    *(np.linalg.cond, np.linalg.eigvals, np.linalg.slogdet, np.linalg.solve),
}
"""The functions to which a matrix is a plain array."""
_WRAPPING = {np.abs, np.dot, np.transpose, np.linalg.inv, np.linalg.cholesky}
"""Like a ufunc, these give a matrix where they would give an array."""


def plain(x: Any) -> Any:
    """`x`, or the array of its elements if it is a `numpy.matrix`."""
    return x.A if isinstance(x, DenseMatrix) else np.asarray(x) if type(x) is np.matrix else x


def delegated(x: Surrogate, name: str) -> Any:
    """An attribute that a surrogate lacks. It is the library's own, if `x` depends on no data."""
    why = f"{type(x).__name__}.{name} cannot be traced"
    if callable(getattr(x.example(), name)):
        return _Method(x, name, why).call
    return on_constants(getattr, (x, name), {}, why)


@frozen
class _Method:
    owner: Surrogate
    name: str
    why: str

    def call(self, *args: Any, **kwargs: Any) -> Any:
        def real(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(owner, self.name)(*args, **kwargs)

        if (result := on_constants(real, (self.owner, *args), kwargs, self.why)) is None:
            refuse(self.why)  # it has changed only a copy
        return result


@frozen
class _Frame:
    kind = np.matrix

    def build(self, arrays: Sequence[Any]) -> Any:
        return (
            DenseMatrix(arrays[0]) if isinstance(arrays[0], Tracer) else arrays[0].view(np.matrix)
        )


def _elementwise(function: Callable[..., Any], is_reflected: bool = False) -> Any:
    def method(*operands: Any) -> Any:
        if any(isinstance(x, Stored) for x in operands):
            return NotImplemented
        return DenseMatrix(function(*map(plain, operands[:: -1 if is_reflected else 1])))

    return method


def _times(a: Any, b: Any) -> Any:
    return a @ b if np.ndim(a) and np.ndim(b) else a * b


class DenseMatrix(Surrogate):
    """As much of `numpy.matrix` as it takes to do sums with one and turn it into an array."""

    ndim = 2
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, elements: Tracer) -> None:
        self._elements = elements if elements.ndim == 2 else xp.reshape(elements, (1, -1))

    @property
    def A(self) -> Any:
        return load(self._elements)

    A1 = property(lambda self: self.A.ravel())
    T = property(lambda self: DenseMatrix(self.A.T))
    shape = property(lambda self: self.A.shape)
    dtype = property(lambda self: self.A.dtype)
    size = property(lambda self: self.A.size)
    flat = property(lambda self: self.A.flat)

    __add__, __radd__ = _elementwise(operator.add), _elementwise(operator.add, True)
    __sub__, __rsub__ = _elementwise(operator.sub), _elementwise(operator.sub, True)
    __mul__, __rmul__ = _elementwise(_times), _elementwise(_times, True)
    __matmul__, __rmatmul__ = _elementwise(operator.matmul), _elementwise(operator.matmul, True)
    __truediv__, __rtruediv__ = _elementwise(operator.truediv), _elementwise(operator.truediv, True)
    __neg__, __abs__, dot = _elementwise(operator.neg), _elementwise(abs), __mul__
    __eq__, __ne__ = _elementwise(operator.eq), _elementwise(operator.ne)
    __lt__, __le__ = _elementwise(operator.lt), _elementwise(operator.le)
    __gt__, __ge__ = _elementwise(operator.gt), _elementwise(operator.ge)

    def __getitem__(self, key: Any) -> Any:
        if not (part := self.A[key]).ndim:
            return part
        is_column = isinstance(key, tuple) and len(key) == 2 and not isinstance(key[1], slice)
        return DenseMatrix(
            part[:, None] if is_column and part.ndim == 1 and not np.ndim(key[1]) else part
        )

    def ravel(self) -> "DenseMatrix":
        return DenseMatrix(self.A1)

    def flatten(self) -> "DenseMatrix":
        return DenseMatrix(self.A.flatten())

    def sum(self, axis: int | None = None) -> Any:
        return self.A.sum() if axis is None else DenseMatrix(self.A.sum(axis, keepdims=True))

    def __getattr__(self, name: str) -> Any:
        return delegated(self, name)

    def parts(self) -> Parts:
        return _Frame(), {"A": self.A}

    def example(self) -> Any:
        return np.broadcast_to(np.ones((), self.dtype), self.shape).view(np.matrix)

    def answer(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if function is np.sum:
            return self.sum(*args[1:], **kwargs)
        wraps = function in _WRAPPING or (isinstance(function, np.ufunc) and function.nout == 1)
        wraps |= function is np.linalg.solve and isinstance(args[1], DenseMatrix)
        is_blind = function in _BLIND or public_package(function).startswith("scipy.linalg")
        if not (wraps or is_blind) or {"out", "subok"} & kwargs.keys():
            return NotImplemented
        result = call(function, *map(plain, args), **kwargs)
        return DenseMatrix(result) if wraps else result


DenseMatrix.__name__ = "matrix"


def like_example(like: Any, result: Any) -> Any:
    """Entries or a dense array, with the class and the shape that SciPy gave for examples."""
    if not hasattr(like, "nnz"):
        dense = result.dense() if isinstance(result, Entries) else lift(result)
        made = xp.reshape(dense, np.shape(like))
        return DenseMatrix(made) if type(like) is np.matrix else made
    if not isinstance(result, Entries):
        result = Entries.of_dense(xp.reshape(result, as_2d(like.shape)))
    return Stored.new(
        type(like), result if result.shape == as_2d(like.shape) else result.T, like.shape
    )
