"""Elementwise ops run the ufuncs that define them."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from executor.kernels.registry import Kernel, binder, kernel
from pir.dialects.tensor.elementwise import UFUNCS
from pir.dialects.tensor.random import threefry
from pir.errors import DomainError
from pir.ir import Operation
from pir.ir.definition import when_static
from pir.ir.dtypes import UINT64, DType
from pir.ir.types import SPELLINGS, Array

# On NumPy's scalars an operator takes a tenth of the time of its ufunc.
_OPERATORS: dict[np.ufunc, Kernel] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.negative: operator.neg,
    np.absolute: operator.abs,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
}

NEGATIVE_POWER = "an integer cannot be raised to a negative power"


def dtypes_of(ufunc: np.ufunc) -> list[DType]:
    """The dtypes that a ufunc takes as they are."""
    taken = {np.dtype(loop[0]) for loop in ufunc.types}
    return [dtype for dtype in SPELLINGS if dtype in taken]


for _name, _ufunc in UFUNCS.items():
    kernel(_name, dtypes=dtypes_of(_ufunc))(_OPERATORS.get(_ufunc, _ufunc))


@kernel("tensor.pow", dtypes=[np.dtype(f"i{n}") for n in (1, 2, 4, 8)])
def _integer_pow(base: Array, exponent: Array) -> Any:
    if (np.broadcast_arrays(base, exponent)[1] < 0).any():
        raise DomainError(NEGATIVE_POWER)
    return np.power(base, exponent)


@binder("tensor.scale")
def _scale(op: Operation) -> Kernel:
    zero = op.result.dtype.type(0)

    def scale_number(g: Any, factor: Any) -> Any:
        product = g * factor
        return product if product == product or (g and factor) else zero

    def scale(g: Array, factor: Array) -> Any:
        product = g * factor
        squares = np.vdot(product, product)  # the quickest way to ask whether any is NaN
        return product if squares == squares else np.where((g == 0) | (factor == 0), zero, product)

    def scale_outer(a: Array, b: Array) -> Any:
        """BLAS multiplies a column by a row in a third of the time that broadcasting takes."""
        column, row = (a, b) if a.shape[1] == 1 else (b, a)
        return column.dot(row) if math.isfinite(np.vdot(a, a) + np.vdot(b, b)) else scale(a, b)

    ones = {tuple(n == 1 for n in x.shape) for x in op.operands}
    if ones == {(True, False), (False, True)} and when_static(op):
        return scale_outer
    return scale if op.result.ndim else scale_number


@binder("tensor.where")
def _where(op: Operation) -> Kernel:
    return np.where if op.result.ndim else lambda holds, a, b: a if holds else b


@kernel("tensor.astype")
def _astype(x: Array, *, dtype: DType) -> Array:
    return x.astype(dtype)


kernel("tensor.threefry", dtypes=[UINT64])(partial(threefry, astype=lambda x, to: x.astype(to)))
kernel("tensor.stop_gradient")(lambda x: x)
