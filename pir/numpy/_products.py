"""Products and contractions. Each comes down to `matmul`, or to a product and a sum."""

import math
from functools import partial
from typing import Any

from pir.dialects.tensor.complex import conj
from pir.dialects.tensor.products import total
from pir.errors import ShapeError
from pir.numpy._arguments import (
    axes_argument,
    integer,
    of_rank,
    option,
    promoted,
    require,
    same_size,
)
from pir.numpy._creation import asarray, diagonal, iota, zeros_like
from pir.numpy._elementwise import minimum
from pir.numpy._joining import stack
from pir.numpy._manipulation import atleast_1d, expand_dims, moveaxis, pad, ravel
from pir.numpy._reductions import sum
from pir.tracing.tracer import Tracer, apply, on_values, wrap

__all__ = [
    "convolve", "correlate", "cross", "dot", "inner", "kron", "matmul", "outer", "polyval",
    "tensordot", "trace", "vdot", "vecdot",
]  # fmt: skip


_conj = partial(on_values, conj)


def matmul(a: Any, b: Any, /) -> Tracer:
    return apply("matmul", a, b)


def tensordot(a: Any, b: Any, /, axes: Any = 2) -> Any:
    a, b = promoted(asarray(a), asarray(b))
    if not isinstance(axes, tuple | list):
        axes = range(-integer(axes, "axes"), 0), range(axes)
    of_a, of_b = axes_argument(axes[0], a.ndim), axes_argument(axes[1], b.ndim)
    if len(of_a) != len(of_b):
        raise ShapeError(
            f"expected as many axes of each array, found {list(of_a)} and {list(of_b)}"
        )
    n = len(of_a)
    a, b = moveaxis(a, of_a, range(-n, 0)), moveaxis(b, of_b, range(n))
    left, right = a.shape[: a.ndim - n], b.shape[n:]
    if n == 0:
        return expand_dims(a, range(a.ndim, a.ndim + b.ndim)) * b
    pairs = zip(a.shape[-n:], b.shape[:n], strict=True)
    depth = math.prod(same_size(*pair, "the axes that are summed") for pair in pairs)
    rows = a.reshape([math.prod(left), depth] if left else [depth])
    columns = b.reshape([depth, math.prod(right)] if right else [depth])
    return (rows @ columns).reshape((*left, *right))


def dot(a: Any, b: Any, /) -> Any:
    a, b = asarray(a), asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return a @ b if b.ndim <= 2 else tensordot(a, b, (-1, -2))


def vdot(a: Any, b: Any, /) -> Any:
    return _conj(ravel(a)) @ ravel(b)


def inner(a: Any, b: Any, /) -> Any:
    a, b = asarray(a), asarray(b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def outer(a: Any, b: Any, /) -> Any:
    return ravel(a)[:, None] * ravel(b)


def vecdot(a: Any, b: Any, /, *, axis: int = -1) -> Any:
    a, b = _conj(moveaxis(a, axis, -1)), moveaxis(b, axis, -1)
    depth = same_size(a.shape[-1], b.shape[-1], "the vectors")
    return wrap(total((a.reshape((*a.shape[:-1], depth)) * b).value, -1))


def trace(x: Any, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return sum(diagonal(x, offset, axis1, axis2), -1, dtype)


def kron(a: Any, b: Any, /) -> Any:
    a, b = asarray(a), asarray(b)
    rank = max(a.ndim, b.ndim)
    a, b = (expand_dims(x, range(rank - x.ndim)) for x in (a, b))
    blocks = expand_dims(a, range(1, 2 * rank, 2)) * expand_dims(b, range(0, 2 * rank, 2))
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


def cross(a: Any, b: Any, /, *, axis: int = -1) -> Any:
    a, b = (moveaxis(x, axis, -1) for x in (a, b))
    a, b = (require(x.shape[-1] == 3, x, "expected vectors of 3 elements") for x in (a, b))
    turns = ((1, 2), (2, 0), (0, 1))
    return stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in turns], axis)


def _convolve(a: Any, v: Any, mode: str, is_mirrored: bool) -> Any:
    a, v = promoted(*(of_rank(atleast_1d(x), 1) for x in (a, v)))
    v = _conj(v[::-1]) if is_mirrored else v
    late = (a.shape[0] < v.shape[0]) * is_mirrored  # NumPy then shifts "same" by one
    if 0 < a.value.shape[0] < v.value.shape[0]:
        a, v = v, a
    (m,), (n,) = a.shape, v.shape
    n = require((m > 0) & (n > 0), n, "expected vectors that are not empty")
    short = min(m, n) if isinstance(m, int) and isinstance(n, int) else minimum(m, n)
    modes = {"full": (0, 0), "same": ((short - 1 + late) // 2, 1), "valid": (short - 1, 2)}
    start, lost = modes[option(mode, "mode", list(modes))]
    length = m + n - 1 - lost * (short - 1)
    padded = pad(a, (n - 1, n - 1))[start : start + length + n - 1]
    places = iota(n)[:, None] + iota(length)
    if isinstance(n, int):  # the same elements as the gather below, but vectorised
        shifted = apply("windows", padded, window=n, stride=1, dilation=1)
    else:
        shifted = padded[places]
    is_inside = (places >= n - 1 - start) & (places < m + n - 1 - start)
    return wrap(total(apply("where", is_inside, shifted * v[::-1, None], a.dtype.type(0)).value, 0))


def convolve(a: Any, v: Any, /, mode: str = "full") -> Any:
    return _convolve(a, v, mode, is_mirrored=False)


def correlate(a: Any, v: Any, /, mode: str = "valid") -> Any:
    return _convolve(a, v, mode, is_mirrored=True)


def polyval(coefficients: Any, x: Any, /) -> Any:
    result = zeros_like(x)
    for coefficient in of_rank(coefficients, 1):
        result = result * asarray(x) + coefficient
    return result
