"""Discrete Fourier, cosine and sine transforms along the axes in `axis`, with no normalisation.

Each transform is linear, and its transpose is one of them between weights.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from pir.dialects.tensor.complex import Pair, real
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.families import check_dtype
from pir.dialects.tensor.layout import expand_dims
from pir.dialects.tensor.shapes import Size, apply, arange, dim, given_shape, split_sizes
from pir.errors import ProgramError, ShapeError
from pir.ir import Operation, Value, attributes
from pir.ir.core import Cotangent, Field
from pir.ir.definition import define, when_static
from pir.ir.dimensions import Signature, along
from pir.ir.dtypes import COMPLEXES, FLOAT32, FLOAT64, DType, complex_dtype, is_complex, real_dtype
from pir.ir.types import DYNAMIC, Shape, TensorType, Type

TOO_SHORT = "expected at least {} along each axis of the transform, found shape {}"
WRONG_HALF = "expected n // 2 + 1 frequencies for a length of {}, found shape {}"
_REALS = (FLOAT32, FLOAT64)


def _some_axes(given: Any, op: Operation) -> Shape:
    if not (axes := attributes.axes(given, op)):
        raise ShapeError("expected at least one axis to transform, found none")
    return axes


def _dimensions(op: Operation) -> Signature:
    return along(op.attributes["axis"], [op.operands[0].shape], [op.result.shape])


_AXES = {"axis": Field(_some_axes, -1)}
_transform = partial(
    define, dimensions=_dimensions, safe=when_static, linear=True, takes_complex=True
)


def least_length(op: Operation) -> int:
    return 2 if op.attributes.get("type") == 1 and not op.attributes["sine"] else 1


def check_shape(op: Operation, shape: Shape, length: int = DYNAMIC) -> None:
    """Check the shape of the data, and the `length` of a `tensor.irfft`, where they are known."""
    axes = op.attributes["axis"]
    if any(0 <= shape[axis] < least_length(op) for axis in axes):
        raise ShapeError(TOO_SHORT.format(least_length(op), list(shape)))
    if length != DYNAMIC and (length < 1 or shape[axes[-1]] not in (DYNAMIC, length // 2 + 1)):
        raise ShapeError(WRONG_HALF.format(length, list(shape)))


def _data_type(op: Operation, dtypes: Collection[DType], length: int = DYNAMIC) -> TensorType:
    x = op.operands[0]
    check_dtype(x, dtypes)
    check_shape(op, x.shape, length)
    return x.tensor


def _with_length(op: Operation, n: int) -> Shape:
    shape, axis = op.operands[0].shape, op.attributes["axis"][-1]
    return (*shape[:axis], n, *shape[axis + 1 :])


def _weights(x: Value, axis: int, positions: Sequence[Size], weight: float) -> Value:
    """`weight` at these positions along an axis of `x`, and 1 at the others."""
    constant = partial(x.builder.constant, dtype=real_dtype(x.dtype))
    steps, weights = arange(x.builder, dim(x, axis)), constant(1)
    for position in positions:
        weights = where(steps == position, constant(weight), weights)
    return expand_dims(weights, *range(1, x.ndim - axis))


def _fft_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    back = apply("fft", g, **op.attributes)
    return [back if is_complex(op.operands[0].dtype) else real(back)]


@_transform(
    "tensor.fft", attributes=_AXES | {"inverse": Field(attributes.boolean, False)}, vjp=_fft_vjp
)
def FFT(op: Operation) -> Sequence[Type]:
    """The complex Fourier transform. With `inverse`, the sign of the exponent is positive."""
    type = _data_type(op, (*_REALS, *COMPLEXES))
    return [TensorType(type.shape, complex_dtype(type.dtype))]


def _multiplicities(half: Value, axis: int, n: Size) -> Value:
    """How often each frequency occurs in the whole spectrum of `n` reals."""
    return 2 * _weights(half, axis, [0, n // 2 * (1 - n % 2)], 0.5)


def _conjugate_times(z: Value, weights: Value) -> Value:
    return (Pair.of(z).conj() * weights).joined()


def _rfft_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    axes = op.attributes["axis"]
    n = dim(op.operands[0], axes[-1])
    return [irfft(_conjugate_times(g, 1 / _multiplicities(g, axes[-1], n)), axes, n)]


@_transform("tensor.rfft", attributes=_AXES, vjp=_rfft_vjp)
def RFFT(op: Operation) -> Sequence[Type]:
    """The `tensor.fft` of a real tensor, with only the first `n // 2 + 1` of the last `axis`."""
    type = _data_type(op, _REALS)
    n = type.shape[op.attributes["axis"][-1]]
    return [TensorType(_with_length(op, n if n < 0 else n // 2 + 1), complex_dtype(type.dtype))]


def _irfft_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    axes = op.attributes["axis"]
    half = apply("rfft", g, axis=axes)
    return [_conjugate_times(half, _multiplicities(half, axes[-1], dim(g, axes[-1])))]


@_transform(
    "tensor.irfft",
    operands=(1, 2),
    attributes=_AXES | {"shape": Field(attributes.shape)},
    vjp=_irfft_vjp,
    simplify=lambda half, *n, axis, shape: irfft(half, axis, *n) if n else None,
)
def IRFFT(op: Operation) -> Sequence[Type]:
    """The real inverse of a `tensor.rfft`, undivided. `shape` has the length of the last `axis`."""
    shape = given_shape(op, op.operands[1:])
    if len(shape) != 1:
        raise ShapeError(f"expected a shape of rank 1, found {list(shape)}")
    type = _data_type(op, COMPLEXES, *shape)
    return [TensorType(_with_length(op, *shape), real_dtype(type.dtype))]


def irfft(half: Value, axes: Sequence[int], n: Size) -> Value:
    shape, operands = split_sizes([n])
    return apply("irfft", half, *operands, axis=tuple(axes), shape=shape)


def inverse_type(type: int) -> int:
    return {2: 3, 3: 2}.get(type, type)


def weigh_ends(x: Value, axes: Sequence[int], type: int, sine: bool, weight: float) -> Value:
    """Scale the elements that a `tensor.dct` of this type counts once, and not twice."""
    ends = {(1, False): (0, -1), (3, False): (0,), (3, True): (-1,)}.get((type, sine), ())
    for axis in axes if ends else ():
        x = x * _weights(x, axis, [dim(x, axis) - 1 if end else 0 for end in ends], weight)
    return x


def _dct_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    axes, type, sine = (op.attributes[name] for name in ("axis", "type", "sine"))
    other = inverse_type(type)
    back = apply("dct", weigh_ends(g, axes, other, sine, 2), axis=axes, type=other, sine=sine)
    return [weigh_ends(back, axes, type, sine, 0.5)]


@_transform(
    "tensor.dct",
    attributes=_AXES
    | {"type": Field(attributes.integer, 2), "sine": Field(attributes.boolean, False)},
    vjp=_dct_vjp,
)
def DCT(op: Operation) -> Sequence[Type]:
    """SciPy's cosine transform of a `type` from 1 to 4, or with `sine` its sine transform."""
    if op.attributes["type"] not in (1, 2, 3, 4):
        raise ProgramError(f"expected a type from 1 to 4, found {op.attributes['type']}")
    return [_data_type(op, _REALS)]
