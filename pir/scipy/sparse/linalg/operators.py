"""The surrogate of `LinearOperator`: a matrix that is known by what it does to a vector."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import linalg

from pir import numpy as xp
from pir.api.derivatives import vjp
from pir.api.vmap import vmap
from pir.capture.attributes import attribute, own_place
from pir.capture.classes import overload
from pir.capture.functions import call
from pir.capture.variables import load
from pir.errors import InputError, ShapeError
from pir.ir.dtypes import FLOAT32
from pir.ir.types import TensorType
from pir.numpy._tracer import stage
from pir.scipy._solving.functions import solver
from pir.scipy.sparse.arithmetic import operand
from pir.scipy.sparse.dense import delegated, plain
from pir.scipy.sparse.storage import constant
from pir.state.journal import journal
from pir.tracing.staging import Abstract
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import Tracer, lift

Action = Callable[[Tracer], Any]


class Operator(Surrogate):
    ndim = 2

    def __init__(self, shape: Any, dtype: Any, action: Action, adjoint: Action | None) -> None:
        self.shape, self.dtype, self._action, self._adjoint = (
            shape,
            np.dtype(dtype),
            action,
            adjoint,
        )

    @staticmethod
    def of(original: Any) -> Any:
        """SciPy makes its operators from a few private classes, which keep what they were given."""

        def part(name: str) -> Any:
            place = own_place(original, name)
            return place and load(journal().get(place))

        kind = type(original).__name__.strip("_").removesuffix("LinearOperator")
        if kind == "Custom":
            actions = (part(f"_CustomLinearOperator__{x}_impl") for x in ("matvec", "rmatvec"))
            return Operator(original.shape, original.dtype, *actions)
        if kind not in _COMBINATIONS:
            return None
        return _COMBINATIONS[kind](*map(load, part("args")))

    def example(self) -> Any:
        return linalg.LinearOperator(self.shape, abs, dtype=self.dtype)

    def __getattr__(self, name: str) -> Any:
        return delegated(self, name)

    def matvec(self, x: Any) -> Any:
        x, (m, n) = lift(plain(x)), self.shape
        if x.type.is_static and x.shape not in ((n,), (n, 1)):
            raise ShapeError(f"dimension mismatch: expected a vector of size {n}, found {x.shape}")
        return xp.reshape(plain(call(self._action, x)), (m, *x.shape[1:]))

    def matmat(self, x: Any) -> Any:
        return vmap(self.matvec, 1, 1)(plain(x))

    def _by_transposition(self, y: Tracer) -> Any:
        _, pullback = vjp(self.matvec, xp.zeros(self.shape[1], xp.result_type(self.dtype, y, 1.0)))
        return xp.conj(pullback(xp.conj(xp.ravel(y)))[0])

    def adjoint(self) -> "Operator":
        action = self._adjoint or self._by_transposition
        return Operator(self.shape[::-1], self.dtype, action, self._action)

    def derived_adjoint(self) -> "Operator":
        """The true adjoint of the action, whatever `rmatvec` says."""
        return Operator(self.shape[::-1], self.dtype, self._by_transposition, self._action)

    def transpose(self) -> "Operator":
        def conjugated(action: Action) -> Action:
            return lambda x: xp.conj(action(xp.conj(x)))

        actions = map(conjugated, (self.rmatvec, self.matvec))
        return Operator(self.shape[::-1], self.dtype, *actions)

    H, T = property(adjoint), property(transpose)

    def rmatvec(self, x: Any) -> Any:
        return self.adjoint().matvec(x)

    def rmatmat(self, x: Any) -> Any:
        return self.adjoint().matmat(x)

    def dot(self, x: Any) -> Any:
        if isinstance(x, Operator):
            dtype = (self.example() @ x.example()).dtype
            actions = lambda v: self.matvec(x.matvec(v)), lambda v: x.rmatvec(self.rmatvec(v))
            return Operator((self.shape[0], x.shape[1]), dtype, *actions)
        if not (factor := plain(operand(x))).ndim:
            actions = lambda v: factor * self.matvec(v), lambda v: xp.conj(factor) * self.rmatvec(v)
            return Operator(self.shape, xp.result_type(self.dtype, factor), *actions)
        return self.matvec(factor) if factor.ndim == 1 else self.matmat(factor)

    __call__ = __mul__ = __matmul__ = dot

    def __rmul__(self, x: Any) -> Any:
        x = plain(operand(x))
        return self.T.dot(x.T).T if x.ndim else self.dot(x)

    __rmatmul__ = __rmul__

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Operator):
            return NotImplemented
        actions = (
            lambda v: self.matvec(v) + other.matvec(v),
            lambda v: self.rmatvec(v) + other.rmatvec(v),
        )
        return Operator(self.shape, (self.example() + other.example()).dtype, *actions)

    def __neg__(self) -> Any:
        return self.dot(-1)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __truediv__(self, x: Any) -> Any:
        return self.dot(1.0 / x)


Operator.__name__ = "LinearOperator"


def aslinearoperator(A: Any) -> Any:
    if isinstance(A := load(A), Operator):
        return A
    if isinstance(A, Surrogate | Tracer | np.matrix | list):
        matrix = plain(operand(A))
        actions = lambda x: matrix @ x, lambda x: xp.conj(matrix.T @ xp.conj(x))
        return Operator(constant(matrix.shape, "the shape"), matrix.dtype, *actions)
    name = "_matvec" if overload(A, "_matvec") else "matvec"
    return LinearOperator(
        attribute(A, "shape"), attribute(A, name), dtype=call(getattr, A, "dtype", None)
    )


@solver
def LinearOperator(
    shape: Any,
    matvec: Action,
    rmatvec: Action | None = None,
    matmat: Action | None = None,
    dtype: Any = None,
    rmatmat: Action | None = None,
) -> Operator:
    """`matmat` and `rmatmat` only offer a faster way, which mapping over the columns replaces."""
    if len(shape := constant(shape, "the shape")) != 2:
        raise InputError(f"expected the shape of a matrix, found {shape}")
    if dtype is None:
        probe = Abstract(TensorType(shape[1:], FLOAT32))  # the narrowest that is not rounded
        dtype = stage(lambda x: plain(call(matvec, x)), [probe]).results[0].type.dtype
    return Operator(shape, dtype, matvec, rmatvec)


_COMBINATIONS: dict[str, Callable[..., Any]] = {
    "Adjoint": Operator.adjoint,
    "Matrix": aslinearoperator,
    "Product": Operator.dot,
    "Scaled": Operator.dot,
    "Sum": Operator.__add__,
    "Transposed": Operator.transpose,
}
