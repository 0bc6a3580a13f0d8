"""Counter-based random numbers: a draw is a function of its key, on every engine and device.

A key is one uint64. The same key gives the same draws, so `split` it for each new use.
"""

import math
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.api.control_flow import while_loop
from pir.debug import check
from pir.errors import DomainError, TypeMismatchError
from pir.ir.dtypes import FLOAT64, INT64, UINT64, DType, as_dtype
from pir.numpy._arguments import items
from pir.numpy._creation import iota
from pir.numpy._eager import traceable
from pir.tracing.tracer import Tracer, apply, lift

__all__ = ["fold_in", "integers", "key", "normal", "split", "uniform"]

# Draws, splits and folds use counters from ranges of their own, so that none repeats another.
_SPLITS, _FOLDS = 1 << 62, 2 << 62
_UNBIASED_SPAN = 1 << 24
"""Up to here, a plain remainder of 64 bits favours no number by more than one part in 2**40."""


def _word(x: Any, role: str) -> Any:
    if type(x) is int:
        return xp.asarray(x % 2**64, UINT64)
    if lift(x).dtype.kind not in "iu":
        raise TypeMismatchError(f"expected {role} as an integer, found {lift(x).value.type}")
    return xp.astype(x, UINT64)


def _checked(key: Any) -> Tracer:
    traced = lift(key)
    if traced.dtype != UINT64 or traced.ndim:
        raise TypeMismatchError(
            f"expected one key, from pir.random.key or split, found {traced.value.type}"
        )
    return traced


def _bits(key: Any, shape: Any, first: int = 0) -> Any:
    counters = xp.astype(iota(math.prod(items(shape))), UINT64) + first
    return apply("threefry", _checked(key), counters.reshape(shape))


def _dtype(given: Any, kinds: str, wanted: str) -> DType:
    dtype = as_dtype(given)
    if dtype.kind not in kinds:
        raise TypeMismatchError(f"expected {wanted} dtype, found {dtype}")
    return dtype


@traceable
def key(seed: Any) -> Any:
    """The key for an integer seed."""
    return _word(seed, "the seed")


@traceable
def split(key: Any, num: Any = 2) -> Any:
    """An array of `num` new keys, which are independent of each other."""
    return _bits(key, num, _SPLITS)


@traceable
def fold_in(key: Any, data: Any) -> Tracer:
    """A new key for each integer, such as the number of a trip."""
    return apply("threefry", _bits(key, (), _FOLDS), _word(data, "the data"))


@traceable
def uniform(
    key: Any, shape: Any = (), dtype: Any = FLOAT64, minval: Any = 0.0, maxval: Any = 1.0
) -> Any:
    """Floats from `minval` up to, but never, `maxval`. It has derivatives by the two bounds."""
    dtype = _dtype(dtype, "f", "a float")
    digits = np.finfo(dtype).nmant + 1
    unit = xp.astype(xp.astype(_bits(key, shape) >> (64 - digits), INT64), dtype) * 2.0**-digits
    if all(isinstance(x, int | float) for x in (minval, maxval)) and (minval, maxval) == (0, 1):
        return unit
    low, high = (xp.broadcast_to(xp.asarray(x, dtype), shape) for x in (minval, maxval))
    drawn = low + unit * (high - low)
    return xp.where(drawn == high, xp.nextafter(high, low), drawn)


@traceable
def normal(key: Any, shape: Any = (), dtype: Any = FLOAT64) -> Any:
    """Floats with mean 0 and variance 1."""
    middle = xp.astype(xp.astype(_bits(key, shape) >> 12, INT64), FLOAT64) + 0.5
    drawn = math.sqrt(2) * apply("erfinv", middle * 2.0**-51 - 1)
    return xp.astype(drawn, _dtype(dtype, "f", "a float"))


@traceable
def integers(key: Any, shape: Any, minval: Any, maxval: Any, dtype: Any = INT64) -> Any:
    """Integers from `minval` up to, but never, `maxval`, each as likely as the others."""
    dtype = _dtype(dtype, "iu", "an integer")
    low, high = (xp.broadcast_to(_word(x, "each bound"), shape) for x in (minval, maxval))
    span, bits, limits = high - low, _bits(key, shape), np.iinfo(dtype)
    is_valid = (minval < maxval) & (limits.min <= minval) & (maxval - 1 <= limits.max)
    problem = f"expected minval < maxval, within the range of {dtype}; found {{}} and {{}}"
    if isinstance(is_valid, Tracer):
        check(is_valid, problem, minval, maxval)
    elif not np.all(is_valid):
        raise DomainError(problem.format(minval, maxval))
    if not (type(minval) is type(maxval) is int and maxval - minval <= _UNBIASED_SPAN):
        # The lowest 2**64 % span patterns would favour some numbers, so they are drawn again.
        least = xp.where(span > _UNBIASED_SPAN, -span % span, 0)

        def again(state: tuple[Any, Any]) -> tuple[Any, Any]:
            bits, key = state[0], split(state[1], 1)[0]
            return xp.where(bits < least, _bits(key, shape), bits), key

        bits, _ = while_loop(
            lambda state: xp.any(state[0] < least), again, (bits, fold_in(key, -1))
        )
    return xp.astype(low + xp.where(span == 0, bits, bits % span), dtype)
