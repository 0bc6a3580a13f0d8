"""The ops that make and split complex tensors, and a complex tensor as a pair of real ones.

`pir.passes.complex_lowering` turns all other work on complex tensors into work on their parts. An
op that hands whole complex tensors to a library says `takes_complex`, and is left as it is.

The cotangent of `x + iy` is `df/dx - i df/dy`. So a holomorphic op has the rule that it has for
real numbers, with transposes and no conjugates.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any, TypeAlias

from attrs import frozen

from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.families import check_dtype, check_same_dtype, shapes_of
from pir.dialects.tensor.shapes import RESHAPE, apply, full_like, may_equal
from pir.errors import ShapeError
from pir.ir import Operation, Value
from pir.ir.definition import always, define, when_static
from pir.ir.dimensions import along
from pir.ir.dtypes import COMPLEXES, complex_dtype, is_complex, real_dtype
from pir.ir.traits import Family
from pir.ir.types import TensorType, Type

# They have no family, so that no pass moves a subscript or the like onto the complex side.
_define = partial(
    define,
    dimensions=lambda op: along((), shapes_of(op.operands), shapes_of(op.results)),
    cheap=True,
    linear=True,
    takes_complex=True,
)


def _split_tensor(re: Value, im: Value) -> Value | None:
    """The tensor that has these parts, if they were taken from one."""
    first, second = re.made_by(REAL), im.made_by(IMAG)
    is_split = first is not None and second is not None and first.operands[0] is second.operands[0]
    return first.operands[0] if first and is_split else None


@_define(
    "tensor.complex",
    operands=2,
    safe=when_static,
    vjp=lambda op, g: (real(g), -imag(g)),
    simplify=_split_tensor,
)
def COMPLEX(op: Operation) -> Sequence[Type]:
    """The complex tensor with these real and imaginary parts, which have one shape."""
    re, im = op.operands
    check_dtype(re, [*map(real_dtype, COMPLEXES)])
    check_same_dtype(re, im)
    if not may_equal(re.shape, im.shape):
        raise ShapeError(f"expected one shape, found {list(re.shape)} and {list(im.shape)}")
    return [TensorType(tuple(map(max, re.shape, im.shape)), complex_dtype(re.dtype))]


def _part_type(op: Operation) -> Sequence[Type]:
    (z,) = op.operands
    check_dtype(z, COMPLEXES)
    return [TensorType(z.shape, real_dtype(z.dtype))]


def _known_part(position: int, z: Value) -> Value | None:
    op = z.made_by(COMPLEX)
    return op.operands[position] if op and op.operands[position].shape == z.shape else None


@_define(
    "tensor.real",
    safe=always,
    vjp=lambda op, g: [Pair.of(g).joined()],
    simplify=partial(_known_part, 0),
)
def REAL(op: Operation) -> Sequence[Type]:
    """The real part of a complex tensor."""
    return _part_type(op)


@_define(
    "tensor.imag",
    safe=always,
    vjp=lambda op, g: [Pair(full_like(g, 0), -g).joined()],
    simplify=partial(_known_part, 1),
)
def IMAG(op: Operation) -> Sequence[Type]:
    """The imaginary part of a complex tensor."""
    return _part_type(op)


def real(z: Value) -> Value:
    """This and the next four functions also take a tensor that is not complex."""
    return apply("real", z) if is_complex(z.dtype) else z


def imag(z: Value) -> Value:
    return apply("imag", z) if is_complex(z.dtype) else full_like(z, 0)


def conj(z: Value) -> Value:
    return Pair.of(z).conj().joined() if is_complex(z.dtype) else z


def parts_of(z: Value) -> Sequence[Value]:
    """The real tensors that it consists of: two, or only itself."""
    return Pair.of(z).parts if is_complex(z.dtype) else [z]


def abs_squared(z: Value) -> Value:
    return reduce(operator.add, (x * x for x in parts_of(z)))


_MAX_DEPTH = 32


def vanishes(part: Value) -> bool:
    """Whether it can only be zero or NaN, as a part of a real or of an imaginary number is.

    Such zeros are still computed, since their signs say on which side of a cut a number lies.
    """

    @cache
    def holds(x: Value, depth: int) -> bool:
        if (op := x.op) is None or not op.operands or depth == _MAX_DEPTH:
            return bool(number_of(x) == 0)
        each = (holds(y, depth + 1) for y in op.operands)
        if op.name in ("tensor.add", "tensor.subtract"):
            return all(each)
        if op.name == "tensor.multiply":
            return any(each)
        moves = op.definition.family is Family.INDEX_MAP or op.definition is RESHAPE
        return (moves or op.name == "tensor.negative") and next(each)

    return holds(part, 0)


Real: TypeAlias = Value | float


@frozen(eq=False)
class Pair:
    """A complex tensor as its two parts. Its operators add real ops.

    A real operand has no imaginary part, not even a zero, so the sign of a zero survives `1 - z`.
    """

    re: Value
    im: Value

    @staticmethod
    def of(z: Value) -> "Pair":
        return Pair(real(z), imag(z))

    def joined(self) -> Value:
        whole = _split_tensor(self.re, self.im)
        return apply("complex", self.re, self.im) if whole is None else whole

    @property
    def parts(self) -> tuple[Value, Value]:
        return self.re, self.im

    def map(self, function: Callable[[Value], Value]) -> "Pair":
        return Pair(function(self.re), function(self.im))

    def conj(self) -> "Pair":
        return Pair(self.re, -self.im)

    def times_i(self) -> "Pair":
        return Pair(-self.im, self.re)

    def over_i(self) -> "Pair":
        return Pair(self.im, -self.re)

    def is_zero(self) -> Value:
        return (self.re == 0) & (self.im == 0)

    def is_nan(self) -> Value:
        return apply("isnan", self.re) | apply("isnan", self.im)

    def is_infinite(self) -> Value:
        return apply("isinf", self.re) | apply("isinf", self.im)

    def product(self, other: "Pair", multiply: Callable[[Value, Value], Value]) -> "Pair":
        """The complex form of any bilinear function."""
        (a, b), (c, d) = self.parts, other.parts
        return Pair(multiply(a, c) - multiply(b, d), multiply(a, d) + multiply(b, c))

    def __abs__(self) -> Value:
        return apply("hypot", self.re, self.im)

    def __neg__(self) -> "Pair":
        return Pair(-self.re, -self.im)

    def __add__(self, other: "Pair | Real") -> "Pair":
        if isinstance(other, Pair):
            return Pair(self.re + other.re, self.im + other.im)
        return Pair(self.re + other, self.im)

    def __sub__(self, other: "Pair | Real") -> "Pair":
        if isinstance(other, Pair):
            return Pair(self.re - other.re, self.im - other.im)
        return Pair(self.re - other, self.im)

    def __rsub__(self, other: float) -> "Pair":
        return Pair(other - self.re, -self.im)

    def __mul__(self, other: "Pair | Real") -> "Pair":
        if other is self:
            half = self.re * self.im
            return Pair(self.re * self.re - self.im * self.im, half + half)
        if isinstance(other, Pair):
            return self.product(other, lambda a, b: a * b)
        return self.map(lambda x: x * other)


def choose(condition: Value, a: Pair | complex, b: Pair | complex) -> Pair:
    """`where`, for pairs and Python's numbers."""
    parts: Any = (x.parts if isinstance(x, Pair) else (x.real, x.imag) for x in (a, b))
    return Pair(*map(partial(where, condition), *parts))
