"""The built-in functions that are loops. They are captured like a user's own code."""

from collections.abc import Callable
from typing import Any

import numpy as np

_NO_DEFAULT: Any = object()


def total(items: Any, start: Any = 0) -> Any:
    for x in items:
        start = start + x
    return start


def product(items: Any, *, start: Any = 1) -> Any:
    for x in items:
        start = start * x
    return start


def some(items: Any) -> bool:
    for x in items:  # noqa: SIM110
        if x:
            return True
    return False


def every(items: Any) -> bool:
    for x in items:  # noqa: SIM110
        if not x:
            return False
    return True


def extreme(
    name: str,
    items: Any,
    beats: Callable[[Any, Any], Any],
    key: Any = None,
    default: Any = _NO_DEFAULT,
) -> Any:
    best = None
    for x in items:
        rank = x if key is None else key(x)
        if best is None or beats(rank, best[0]):
            best = rank, x
    if best is not None:
        return best[1]
    if default is _NO_DEFAULT:
        raise ValueError(f"{name}() of an empty sequence")
    return default


def extend(items: Any, more: Any) -> None:
    for x in more:
        items.append(x)


def collect(items: Any) -> Any:
    return [x for x in items]  # noqa: C416


def mapped(function: Callable[[Any], Any], items: Any) -> Any:
    return [function(x) for x in items]


def concatenate(pieces: Any, axis: int = 0) -> Any:
    first, start = np.moveaxis(pieces[0], axis, 0), 0
    made = np.empty((sum(x.shape[axis] for x in pieces), *first.shape[1:]), first.dtype)
    for x in pieces:
        made[start : start + x.shape[axis]] = np.moveaxis(x, axis, 0)
        start += x.shape[axis]
    return np.moveaxis(made, 0, axis)


def factorial(n: Any) -> Any:
    if n < 0:
        raise ValueError("factorial() not defined for negative values")
    made = 1
    for k in range(2, n + 1):
        made *= k
    return made


def gcd(*numbers: Any) -> Any:
    a = 0
    for b in numbers:
        while b:
            a, b = b, a % b
    return abs(a)


def choice(generator: Any, seq: Any) -> Any:
    if not len(seq):
        raise IndexError("Cannot choose from an empty sequence")
    return seq[generator.randrange(len(seq))]


def write(file: Any, text: str, end: str, flush: bool) -> None:
    file.write(text)
    file.write(end)
    if flush:
        file.flush()


def elementwise(function: Callable[..., Any], *args: Any) -> Any:
    if not any(np.ndim(x) for x in args):
        return function(*args)
    arrays = np.broadcast_arrays(*args)
    flat = [x.ravel() for x in arrays]
    made = [function(*[x[i] for x in flat]) for i in range(flat[0].size)]
    return np.array(made).reshape(arrays[0].shape)


def joined(parts: Any) -> Any:
    return np.concatenate([np.atleast_1d(x) for x in parts])


def along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    lines = np.moveaxis(np.asarray(arr), axis, -1)
    made = np.array([func1d(x, *args, **kwargs) for x in lines.reshape(-1, lines.shape[-1])])
    made, first = made.reshape(lines.shape[:-1] + made.shape[1:]), axis % lines.ndim
    new = range(made.ndim - lines.ndim + 1)
    return np.moveaxis(made, [lines.ndim - 1 + k for k in new], [first + k for k in new])


def polynomial_at(polynomial: Any, x: Any) -> Any:
    return np.polyval(polynomial.coeffs, x)
