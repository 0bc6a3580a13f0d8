"""The functions of `pir.numpy.fft`, and the transforms along any axes that SciPy's share."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from pir.dialects.tensor import fourier
from pir.dialects.tensor.complex import conj
from pir.dialects.tensor.layout import along
from pir.errors import ShapeError, TypeMismatchError
from pir.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, complex_dtype, is_complex
from pir.numpy._arguments import (
    axes_argument,
    check_device,
    floating,
    items,
    option,
    require,
    size_argument,
)
from pir.numpy._creation import arange, astype
from pir.numpy._elementwise import on_parts
from pir.numpy._manipulation import pad, roll
from pir.tracing.tracer import Tracer, apply, lift, on_values, size_of, wrap

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

Transform: TypeAlias = Callable[[Any, Any, Any, Any], Tracer]
"""A function of an array, `s`, `axes` and `norm`, as `fftn` is."""


def operand(x: Any) -> Tracer:
    array = floating(x)
    return astype(array, FLOAT32) if array.dtype == FLOAT16 else array


def lengths(x: Tracer, s: Any, axes: Any) -> dict[int, Any]:
    """For each axis to transform, in order, the length that was asked for or else None."""
    if axes is None and s is not None:
        axes = range(-len(items(s)), 0)
    axes = axes_argument(axes, x.ndim)
    sizes = [None] * len(axes) if s is None else items(s)
    if len(sizes) != len(axes):
        raise ShapeError(f"expected as many sizes in s as axes, found {len(sizes)} and {len(axes)}")
    sizes = [n if n is None else size_of(size_argument(n)) for n in sizes]
    pairs = zip(axes, sizes, strict=True)
    return {axis: x.shape[axis] if type(n) is int and n == -1 else n for axis, n in pairs}


def _checked_length(n: Any) -> Any:
    found = f", found {n}" if isinstance(n, int) else ""
    return require(n >= 1, n, f"expected a length n or s of at least 1 for the transform{found}")


def one_length(n: Any) -> list[Any] | None:
    """The `s` for an `n`, where -1 has no meaning."""
    return None if n is None else [_checked_length(n)]


def resized(x: Tracer, sizes: dict[int, Any]) -> Tracer:
    """Cut each of these axes to its length, or pad it with zeros."""
    for axis, n in sizes.items():
        if n is not None and (x.shape[axis] == _checked_length(n)) is not True:
            x = x[along(axis, slice(n))]
            x = pad(x, [(0, n - size if a == axis else 0) for a, size in enumerate(x.shape)])
    return x


def normalized(y: Tracer, sizes: Sequence[Any], norm: Any, is_inverse: bool) -> Any:
    """Scale a transform of these logical sizes."""
    norm = option(norm, "norm", [None, "backward", "ortho", "forward"])
    if norm != "ortho" and (norm == "forward") == is_inverse:
        return y
    factor = math.prod(sizes) ** (-0.5 if norm == "ortho" else -1.0)
    return on_parts(lambda part: part * factor, y)


def _complex(is_inverse: bool, a: Any, s: Any, axes: Any, norm: Any) -> Any:
    x = operand(a)
    if not (sizes := lengths(x, s, axes)):
        return lift(a)
    y = apply("fft", resized(x, sizes), axis=tuple(sizes), inverse=is_inverse)
    return normalized(y, [y.shape[axis] for axis in sizes], norm, is_inverse)


def _split_axes(sizes: dict[int, Any]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The ops halve their highest axis, so any above the last of these needs an op of its own."""
    if not sizes:
        raise ShapeError("expected at least one axis to transform, found none")
    *_, last = sizes
    return tuple(a for a in sizes if a <= last), tuple(a for a in sizes if a > last)


def _from_real(is_inverse: bool, a: Any, s: Any, axes: Any, norm: Any) -> Any:
    x = operand(a)
    if is_complex(x.dtype):
        raise TypeMismatchError(f"expected a real array to transform, found {x.dtype}")
    sizes = lengths(x, s, axes)
    x, (own, others) = resized(x, sizes), _split_axes(sizes)
    y = apply("rfft", x, axis=own)
    y = apply("fft", y, axis=others) if others else y
    y = on_values(conj, y) if is_inverse else y
    return normalized(y, [x.shape[axis] for axis in sizes], norm, is_inverse)


def _to_real(is_inverse: bool, a: Any, s: Any, axes: Any, norm: Any) -> Any:
    x = operand(a)
    sizes = lengths(x, s, axes)
    own, others = _split_axes(sizes)
    last = own[-1]
    n = _checked_length(2 * (x.shape[last] - 1) if sizes[last] is None else sizes[last])
    x = resized(astype(x, complex_dtype(x.dtype)), sizes | {last: n // 2 + 1})
    x = x if is_inverse else on_values(conj, x)
    x = apply("fft", x, axis=others, inverse=True) if others else x
    y = wrap(fourier.irfft(x.value, own, size_argument(n)))
    return normalized(y, [y.shape[axis] for axis in sizes], norm, is_inverse)


TRANSFORMS: dict[str, Transform] = {
    "fft": partial(_complex, False),
    "ifft": partial(_complex, True),
    "rfft": partial(_from_real, False),
    "irfft": partial(_to_real, True),
    "hfft": partial(_to_real, False),
    "ihfft": partial(_from_real, True),
}


def _named(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    return function


def _along_one(name: str) -> Callable[..., Any]:
    def function(a: Any, /, n: Any = None, axis: int = -1, norm: str | None = None) -> Any:
        return TRANSFORMS[name](a, one_length(n), [axis], norm)

    return _named(function, name)


def _along_several(name: str, default: Any) -> Callable[..., Any]:
    def function(a: Any, /, s: Any = None, axes: Any = default, norm: str | None = None) -> Any:
        return TRANSFORMS[name](a, s, axes, norm)

    return _named(function, name + ("2" if default else "n"))


fft, ifft, rfft, irfft, hfft, ihfft = map(_along_one, TRANSFORMS)
fft2, ifft2, rfft2, irfft2 = (_along_several(name, (-2, -1)) for name in [*TRANSFORMS][:4])
fftn, ifftn, rfftn, irfftn = (_along_several(name, None) for name in [*TRANSFORMS][:4])


def _shifted(x: Any, axes: Any, sign: int) -> Any:
    x = lift(x)
    axes = axes_argument(axes, x.ndim)
    return roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes) if axes else x


def fftshift(x: Any, /, axes: Any = None) -> Any:
    return _shifted(x, axes, 1)


def ifftshift(x: Any, /, axes: Any = None) -> Any:
    return _shifted(x, axes, -1)


def _frequencies(steps: Any, n: Any, d: Any, dtype: Any, device: Any) -> Any:
    check_device(device)
    frequencies = astype(steps, FLOAT64) * (1.0 / (_checked_length(n) * d))
    return frequencies if dtype is None else astype(frequencies, dtype)


def fftfreq(n: Any, /, d: Any = 1.0, device: Any = None, *, dtype: Any = None) -> Any:
    n = size_of(size_argument(n))
    steps = arange(n)
    return _frequencies(apply("where", 2 * steps < n, steps, steps - n), n, d, dtype, device)


def rfftfreq(n: Any, /, d: Any = 1.0, device: Any = None, *, dtype: Any = None) -> Any:
    n = size_of(size_argument(n))
    return _frequencies(arange(n // 2 + 1), n, d, dtype, device)
