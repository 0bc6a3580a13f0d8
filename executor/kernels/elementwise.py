"""Kernels of the elementwise ops. Where the array API standard is silent, they follow NumPy."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from executor.kernels.tables import Kernel, KernelTable
from pir.devices import Device
from pir.dialects.tensor.arithmetic import UFUNC_OPS
from pir.dialects.tensor.random import threefry
from pir.dialects.tensor.routines.rules import COMPLEX
from pir.errors import DomainError, ShapeError
from pir.ir import Operation
from pir.ir.definition import when_static
from pir.ir.dtypes import (
    COMPLEXES,
    DTYPES,
    FLOAT16,
    FLOAT64,
    FLOATS,
    INT64,
    INTEGERS,
    UINT64,
    DType,
)
from pir.ir.types import Array

KERNELS = KernelTable()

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


def _call(name: str, device: Device, *operands: Any) -> Any:
    if name.startswith("logical_"):  # the standard has these for bool alone
        operands = tuple(device.xp.astype(x, device.xp.bool) for x in operands)
    return getattr(device.xp, name)(*operands)


for _op in UFUNC_OPS:
    _dtypes = {np.dtype(loop[0]) for loop in _op.ufunc.types} & DTYPES.keys()
    KERNELS.kernel(_op.name, _dtypes)(_OPERATORS.get(_op.ufunc, _op.ufunc))
    KERNELS.portable(_op.name, _dtypes)(partial(_call, _op.name.removeprefix("tensor.")))


@KERNELS.everywhere("tensor.pow", [dtype for dtype in INTEGERS if dtype.kind == "i"])
def _integer_pow(device: Device, base: Any, exponent: Any) -> Any:
    if device.xp.count_nonzero(device.xp.broadcast_arrays(base, exponent)[1] < 0):
        raise DomainError(NEGATIVE_POWER)
    return device.xp.pow(base, exponent)


@KERNELS.binder("tensor.scale")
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


@KERNELS.binder("tensor.where")
def _where(op: Operation) -> Kernel:
    return np.where if op.result.ndim else lambda holds, a, b: a if holds else b


@KERNELS.binder("tensor.complex")
def _complex(op: Operation) -> Kernel:
    def join(re: Array, im: Array) -> Any:
        _check_parts(re, im)
        z = np.empty(re.shape, op.result.dtype)
        z.real, z.imag = re, im
        return z[()]

    return join


@KERNELS.portable("tensor.complex")
def _complex_on_device(device: Device, re: Any, im: Any) -> Any:
    """The standard has only `re + 1j * im`, which loses signs of zeros and spreads NaNs."""
    _check_parts(re, im)
    xp, turned = device.xp, 1j * abs(im)
    for special, is_special in ((math.inf, xp.isinf), (math.nan, xp.isnan)):
        turned = xp.where(is_special(im), xp.full_like(turned, complex(0, special)), turned)
    z = abs(re) + turned
    z = xp.where(xp.signbit(re) != xp.signbit(im), xp.conj(z), z)
    return xp.where(xp.signbit(re), -z, z)


@KERNELS.portable("tensor.complex", backend="torch")
def _complex_in_torch(device: Device, re: Any, im: Any) -> Any:
    _check_parts(re, im)
    return device.xp.complex(re, im)


def _check_parts(re: Any, im: Any) -> None:
    if re.shape != im.shape:
        raise ShapeError(f"expected one shape, found {list(re.shape)} and {list(im.shape)}")


KERNELS.kernel("tensor.real", COMPLEXES)(lambda z: z.real.copy())
KERNELS.kernel("tensor.imag", COMPLEXES)(lambda z: z.imag.copy())
for _name in ("real", "imag"):
    KERNELS.portable(f"tensor.{_name}", COMPLEXES)(partial(_call, _name))
KERNELS.kernel("tensor.astype")(lambda x, dtype: x.astype(dtype))
KERNELS.kernel("tensor.threefry", [UINT64])(partial(threefry, astype=lambda x, to: x.astype(to)))
KERNELS.kernel("tensor.stop_gradient")(lambda x: x)
KERNELS.portable("tensor.stop_gradient")(lambda device, x: x)
KERNELS.portable("tensor.where")(partial(_call, "where"))


@KERNELS.portable("tensor.astype")
def _astype(device: Device, x: Any, *, dtype: DType) -> Any:
    return device.xp.astype(x, device.dtype(dtype))


@KERNELS.portable("tensor.scale")
def _scale_on_device(device: Device, g: Any, factor: Any) -> Any:
    return device.xp.where((g == 0) | (factor == 0), device.xp.zeros_like(g), g * factor)


@KERNELS.portable("tensor.threefry", [UINT64])
def _threefry(device: Device, key: Any, counter: Any) -> Any:
    return threefry(key, counter, lambda x, dtype: _astype(device, x, dtype=dtype))


@KERNELS.portable("tensor.remainder", FLOATS)
def _float_remainder(device: Device, a: Any, b: Any) -> Any:
    return device.xp.copysign(a % b, b)


@KERNELS.portable("tensor.floor_divide", FLOATS)
def _float_floor_divide(device: Device, a: Any, b: Any) -> Any:
    quotient = a // b
    return device.xp.where(quotient == 0, device.xp.copysign(quotient, a / b), quotient)


@KERNELS.kernel("tensor.sech_squared", FLOATS)
def _sech_squared(x: Any) -> Any:
    y = np.cosh(x)
    y = np.reciprocal(y, out=y) if y.ndim else 1 / y
    y *= y
    return y


@KERNELS.portable("tensor.sech_squared", FLOATS)
def _sech_squared_on_device(device: Device, x: Any) -> Any:
    sech = 1 / device.xp.cosh(x)
    return sech * sech


@KERNELS.portable("tensor.cbrt", FLOATS)
def _cbrt(device: Device, x: Any) -> Any:
    """The standard has none. A step of Newton's method makes up for the rounding of 1 / 3."""
    xp = device.xp
    root = xp.copysign(abs(x) ** (1 / 3), x)
    return xp.where(xp.isfinite(x) & (x != 0), root + (x / (root * root) - root) / 3, x)


@KERNELS.portable("tensor.nextafter", [FLOAT16])
def _next_half(device: Device, a: Any, b: Any) -> Any:
    """For two zeros, NumPy gives the first operand in this dtype only."""
    return device.xp.where(a == b, a, device.xp.nextafter(a, b))


def _divisor(xp: Any, b: Any) -> Any:
    """Replace by 1 the divisors on which a processor may trap: 0, and -1 of a signed dtype."""
    is_risky = (b == 0) | (b == -1) if xp.iinfo(b.dtype).min else b == 0
    return xp.where(is_risky, xp.ones_like(b), b)


@KERNELS.portable("tensor.floor_divide", INTEGERS)
def _floor_divide(device: Device, a: Any, b: Any) -> Any:
    divisor = _divisor(device.xp, b)
    return device.xp.where(divisor == b, a // divisor, a * b)


@KERNELS.portable("tensor.remainder", INTEGERS)
def _remainder(device: Device, a: Any, b: Any) -> Any:
    return a % _divisor(device.xp, b)


def _in_scipy(name: str, op: Operation) -> Kernel:
    import scipy.special  # late, since it is slow to load

    function, dtype = getattr(scipy.special, name), op.result.dtype
    return lambda x: function(x, dtype=np.float64).astype(dtype, copy=False)


@KERNELS.binder("tensor.special", [FLOAT64, INT64])
def _special(op: Operation) -> Kernel:
    import scipy.special  # late, since it is slow to load

    name, result = op.attributes["function"], op.attributes["result"]
    function = getattr(scipy.special, name.removeprefix(COMPLEX))

    def of_complex(*operands: Any) -> Any:
        *leading, real, imag = operands
        z = np.empty(np.broadcast(real, imag).shape, complex)
        z.real, z.imag = real, imag
        return (np.real, np.imag)[result](function(*leading, z)).copy()

    if name.startswith(COMPLEX):
        return of_complex
    return function if getattr(function, "nout", 1) == 1 else lambda *xs: function(*xs)[result]


def _in_torch(name: str, device: Device, x: Any) -> Any:
    xp = device.xp
    result = xp.astype(getattr(xp.special, name)(xp.astype(x, xp.float64)), x.dtype)
    return xp.where(x == -np.inf, x, result) if name == "gammaln" else result


for _name in ("erf", "erfc", "erfinv", "gammaln", "expit"):
    KERNELS.binder(f"tensor.{_name}", FLOATS)(partial(_in_scipy, _name))
    KERNELS.portable(f"tensor.{_name}", FLOATS, "torch")(partial(_in_torch, _name))
KERNELS.binder("tensor.gamma", FLOATS)(partial(_in_scipy, "gamma"))
KERNELS.portable("tensor.expit", FLOATS)(lambda device, x: 1 / (1 + device.xp.exp(-x)))
