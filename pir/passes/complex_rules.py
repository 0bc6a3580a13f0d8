"""What each tensor op does to complex tensors, in terms of their parts.

A rule takes the op's operands, with a `Pair` for each complex one, and its attributes by keyword.
As in NumPy, complex numbers are ordered by their real parts, and then by their imaginary parts.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from pir.dialects.cf.control import repeat
from pir.dialects.tensor import shapes
from pir.dialects.tensor.complex import Pair, choose, vanishes
from pir.dialects.tensor.complex_formulas import MAX_MULTIPLIED
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.holomorphic import FUNCTIONS, holomorphic, reciprocal
from pir.dialects.tensor.layout import along, concat, expand_dims, squeeze
from pir.dialects.tensor.ordering import argsort, take_along_axis
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.scans import prepend
from pir.dialects.tensor.shapes import apply, dim, full_like
from pir.ir import Value
from pir.ir.dtypes import BOOL, INT8, DType, is_complex, real_dtype
from pir.ir.types import Shape


def _truth(z: Pair) -> Value:
    return ~z.is_zero()


def _astype(z: Pair | Value, *, dtype: DType) -> Pair | Value:
    if not isinstance(z, Pair):
        return Pair.of(astype(z, real_dtype(dtype)))
    if is_complex(dtype):
        return z.map(partial(astype, dtype=real_dtype(dtype)))
    return _truth(z) if dtype == BOOL else astype(z.re, dtype)


def _power(z: Pair, exponent: Pair) -> Pair:
    n = number_of(exponent.re) if number_of(exponent.im) == 0 else None
    if n == 0.5:
        return holomorphic("sqrt", z)
    if not n or n % 1 or not abs(n) < MAX_MULTIPLIED:
        return holomorphic("pow", z, exponent)
    squares, bits = [z], f"{int(abs(n)):b}"
    for _ in bits[1:]:
        squares.append(squares[-1] * squares[-1])
    w = reduce(operator.mul, (x for x, bit in zip(squares, bits[::-1], strict=True) if bit == "1"))
    return w if n > 0 else reciprocal(w)


def _sign(z: Pair) -> Pair:
    limit = z.map(lambda x: where(apply("isinf", x), apply("sign", x), 0))
    limit = choose(abs(limit) > 1, complex(math.nan, math.nan), limit)
    size = abs(z)
    return choose(z.is_infinite() | z.is_zero(), limit, z.map(lambda x: x / size))


def _turned(function: str, z: Pair) -> Pair:
    """`f(iz) / i`, which makes a circular function of a hyperbolic one, and the other way."""
    return holomorphic(function, z.times_i()).over_i()


def _product(name: str, a: Pair, b: Pair, *others: Value, **attributes: Any) -> Pair:
    def multiply(x: Value, y: Value) -> Value:
        return apply(name, x, y, *others, **attributes)

    if vanishes(a.im):
        return b.map(partial(multiply, a.re))
    return a.map(lambda x: multiply(x, b.re)) if vanishes(b.im) else a.product(b, multiply)


def _equal(a: Pair, b: Pair) -> Value:
    return (a.re == b.re) & (a.im == b.im)


def _precedes(on_ties: Callable[[Value, Value], Value], a: Pair, b: Pair) -> Value:
    is_ordered = (a.im == a.im) & (b.im == b.im)
    return ((a.re < b.re) & is_ordered) | ((a.re == b.re) & on_ties(a.im, b.im))


_less, _less_equal = partial(_precedes, operator.lt), partial(_precedes, operator.le)


def _position(extremum: str, z: Pair, *, axis: Shape, keepdims: bool) -> Value:
    """Of the elements with the best real part, the first with the best imaginary part."""
    best = partial(apply, extremum, axis=axis, keepdims=True)
    is_best = z.re == best(z.re)
    is_best &= z.im == best(where(is_best, z.im, -math.inf if extremum == "max" else math.inf))
    is_best = where(apply("any", z.is_nan(), axis=axis, keepdims=True), z.is_nan(), is_best)
    return apply("argmax", astype(is_best, INT8), axis=axis, keepdims=keepdims)


def _axis_by_axis(
    reduce_one: Callable[[Pair, int], Pair], z: Pair, *, axis: Shape, keepdims: bool
) -> Pair:
    """A reduction, from a function that leaves one axis with a size of 1."""
    z = reduce(reduce_one, reversed(axis), z)
    return z if keepdims else z.map(lambda x: squeeze(x, *axis))


def _extremum(extremum: str, z: Pair, axis: int) -> Pair:
    position = _position(extremum, z, axis=(axis,), keepdims=True)
    return z.map(lambda x: take_along_axis(x, position, axis))


def _cumulative_prod(z: Pair, *, axis: int) -> Pair:
    def step(i: Value, *parts: Value) -> Sequence[Value]:
        before, after = along(axis, i), along(axis, i + 1)
        new = Pair(*(x[before] for x in parts)) * z.map(lambda x: x[after])
        return [apply("index_set", x, y, key=after) for x, y in zip(parts, new.parts, strict=True)]

    return Pair(*repeat(z.re.builder, dim(z.re, axis) - 1, z.parts, step))


def _prod(z: Pair, axis: int) -> Pair:
    def step(i: Value, *parts: Value) -> Sequence[Value]:
        return (Pair(*parts) * z.map(lambda x: x[along(axis, i)])).parts

    one = Pair(prepend(z.re, 1, axis), prepend(z.im, 0, axis)).map(lambda x: x[along(axis, 0)])
    total = Pair(*repeat(z.re.builder, dim(z.re, axis), one.parts, step))
    return total.map(lambda x: expand_dims(x, axis))


def _argsort(z: Pair, *, axis: int) -> Value:
    """Stable sorts, by the least significant key first. A number with any NaN comes last."""
    order = argsort(z.im, axis)
    for key in (z.re, astype(z.is_nan(), INT8)):
        order = take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis)
    return order


def _sort(z: Pair, *, axis: int) -> Pair:
    order = _argsort(z, axis=axis)
    return z.map(lambda x: take_along_axis(x, order, axis))


def _searchsorted(table: Pair, keys: Pair, *, side: str) -> Value:
    """Sort the keys into the table, and count the table's elements before each."""
    flat = keys.map(shapes.ravel)
    pieces = (flat, table) if side == "left" else (table, flat)
    order = _argsort(Pair(*(concat([z.parts[i] for z in pieces]) for i in (0, 1))), axis=0)
    n, m = (dim(z.re, 0) for z in (flat, table))
    is_entry = order >= n if side == "left" else order < m
    before = apply("cumulative_sum", astype(is_entry, order.dtype))
    counts = apply("index_set", full_like(order, 0), before, key=order)
    return shapes.reshape(counts[:n] if side == "left" else counts[m:], shapes.dims(keys.re))


def _logical(name: str, *operands: Pair) -> Value:
    return apply(name, *map(_truth, operands))


_RULES: Mapping[str, Callable[..., Pair | Value]] = {
    "complex": Pair,
    "real": lambda z: z.re,
    "imag": lambda z: z.im,
    "astype": _astype,
    "dim": lambda z, axis: apply("dim", z.re, axis=axis),
    "size": lambda z: apply("size", z.re),
    "where": choose,
    "add": operator.add,
    "subtract": operator.sub,
    "negative": operator.neg,
    "multiply": operator.mul,
    "scale": lambda g, factor: g.product(factor, scale),
    "matmul": partial(_product, "matmul"),
    "sparse_product": partial(_product, "sparse_product"),
    "abs": abs,
    "sign": _sign,
    **{name: partial(holomorphic, name) for name in FUNCTIONS},
    "pow": _power,
    "log2": lambda z: holomorphic("log", z) * (1 / math.log(2)),
    "log10": lambda z: holomorphic("log", z) * (1 / math.log(10)),
    "cos": lambda z: holomorphic("cosh", z.times_i()),
    "sin": partial(_turned, "sinh"),
    "tan": partial(_turned, "tanh"),
    "asinh": partial(_turned, "asin"),
    "atan": partial(_turned, "atanh"),
    "isnan": Pair.is_nan,
    "isinf": Pair.is_infinite,
    "isfinite": lambda z: apply("isfinite", z.re) & apply("isfinite", z.im),
    "equal": _equal,
    "not_equal": lambda a, b: ~_equal(a, b),
    "less": _less,
    "less_equal": _less_equal,
    "greater": lambda a, b: _less(b, a),
    "greater_equal": lambda a, b: _less_equal(b, a),
    "maximum": lambda a, b: choose(a.is_nan() | _less_equal(b, a), a, b),
    "minimum": lambda a, b: choose(a.is_nan() | _less_equal(a, b), a, b),
    **{f"logical_{x}": partial(_logical, f"logical_{x}") for x in ("and", "or", "xor", "not")},
    "argmax": partial(_position, "max"),
    "argmin": partial(_position, "min"),
    "max": partial(_axis_by_axis, partial(_extremum, "max")),
    "min": partial(_axis_by_axis, partial(_extremum, "min")),
    "prod": partial(_axis_by_axis, _prod),
    "cumulative_prod": _cumulative_prod,
    "argsort": _argsort,
    "sort": _sort,
    "searchsorted": _searchsorted,
}
RULES = {f"tensor.{name}": rule for name, rule in _RULES.items()}

BY_PARTS = {"tensor.positive", "tensor.round", "tensor.stop_gradient"}
"""The ops that act on each part alone, besides those that are linear or only move elements."""
