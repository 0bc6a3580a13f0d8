"""Convolutions in any number of dimensions, by direct sums or by Fourier transforms."""

import math
from collections.abc import Sequence
from typing import Any

from scipy.fft import next_fast_len

from pir import numpy as xp
from pir.dialects.tensor.layout import along
from pir.errors import ShapeError
from pir.ir.dtypes import is_complex
from pir.numpy._arguments import axes_argument, option, static
from pir.scipy import fft
from pir.scipy._stencils import correlated, extended
from pir.tracing.tracer import Tracer, lift

_BOUNDARIES = {
    "fill": "constant", "pad": "constant", "symm": "symmetric", "symmetric": "symmetric",
    "wrap": "wrap", "circular": "wrap",
}  # fmt: skip
_TERMS_PER_STEP = 12
"""How many terms of a direct sum cost as much as one of the `n log2(n)` steps of an FFT."""


def _operands(in1: Any, in2: Any) -> tuple[Tracer, Tracer]:
    a, b = lift(in1), lift(in2)
    if a.ndim != b.ndim:
        raise ShapeError(f"expected arrays of one rank, found shapes {a.shape} and {b.shape}")
    return a, b


def _extents(a: Tracer, b: Tracer, mode: str, axes: Sequence[int]) -> list[tuple[Any, Any]]:
    """Along each axis, where the result starts in the full convolution, and its length."""
    pairs = [(a.shape[axis], b.shape[axis]) for axis in axes]
    if option(mode, "mode", ["full", "same", "valid"]) != "valid":
        return [(0, m + n - 1) if mode == "full" else ((n - 1) // 2, m) for m, n in pairs]
    known = [m - n for m, n in pairs if isinstance(m - n, int)]
    if min(known, default=0) < 0 < max(known, default=0):
        raise ShapeError(
            "for the mode 'valid', expected one array to be at least as large as the other along "
            f"every axis, found shapes {a.shape} and {b.shape}"
        )
    return [((m + n - abs(m - n)) // 2 - 1, abs(m - n) + 1) for m, n in pairs]


def _direct(
    a: Tracer, b: Tracer, extents: Sequence[tuple[Any, Any]], mode: str = "constant", fill: Any = 0
) -> Tracer:
    a, b = (xp.astype(x, xp.result_type(a, b)) for x in (a, b))
    if 0 in (*a.type.shape, *b.type.shape):
        raise ShapeError(
            f"expected arrays that are not empty, found shapes {a.shape} and {b.shape}"
        )
    for axis, (start, length) in enumerate(extents):
        n = b.shape[axis]
        a = extended(a, axis, n - 1, n - 1, mode, fill)
        a = a[along(axis, slice(start, start + length + n - 1))]
    return xp.astype(correlated(a, xp.flip(b)), b.dtype)


def _size(n: Any) -> int:
    return int(static(n, "the size of a convolution", "use method='direct'"))


def fftconvolve(in1: Any, in2: Any, mode: str = "full", axes: Any = None) -> Any:
    a, b = _operands(in1, in2)
    if 0 in (*a.type.shape, *b.type.shape):
        return xp.zeros(0)
    chosen = axes_argument(axes, a.ndim)
    axes = [axis for axis in chosen if 1 not in (a.type.shape[axis], b.type.shape[axis])]
    is_real = not (is_complex(a.dtype) or is_complex(b.dtype))
    lengths = [next_fast_len(_size(a.shape[i] + b.shape[i] - 1), is_real) for i in axes]
    there, back = (fft.rfftn, fft.irfftn) if is_real else (fft.fftn, fft.ifftn)
    full = back(there(a, lengths, axes) * there(b, lengths, axes), lengths, axes) if axes else a * b
    kept = dict(zip(axes, _extents(a, b, mode, axes), strict=True))
    if mode == "same":  # an axis that was broadcast is cropped about its centre too
        kept = {i: ((full.shape[i] - n) // 2, n) for i, n in enumerate(a.shape)} | kept
    window = (slice(kept[i][0], sum(kept[i])) if i in kept else slice(None) for i in range(a.ndim))
    return full[tuple(window)].copy()


oaconvolve = fftconvolve


def convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    a, b = _operands(in1, in2)
    extents, dtype = _extents(a, b, mode, range(a.ndim)), xp.result_type(a, b)
    is_static = a.type.is_static and b.type.is_static
    if option(method, "method", ["auto", "direct", "fft"]) == "auto" and is_static:
        terms = math.prod(n for _, n in extents) * min(a.size, b.size)
        n = math.prod(m + k for m, k in zip(a.shape, b.shape, strict=True))
        method = "fft" if terms > _TERMS_PER_STEP * n * math.log2(n + 1) else "direct"
    if method == "fft" and dtype.kind in "fc":
        return xp.astype(fftconvolve(a, b, mode), dtype)
    return _direct(*((b, a) if is_static and b.size > a.size else (a, b)), extents)


def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    return convolve(in1, xp.flip(in2).conj(), mode, method)


def _in_two_dimensions(
    in1: Any, in2: Any, mode: str, boundary: str, fillvalue: Any, is_correlation: bool
) -> Tracer:
    a, b = _operands(in1, in2)
    if a.ndim != 2:
        raise ShapeError(f"expected arrays of two axes, found shapes {a.shape} and {b.shape}")
    extents = _extents(a, b, mode, (0, 1))
    if is_correlation:
        b = xp.flip(b).conj()
        extents = (
            [(n // 2, m) for m, n in zip(a.shape, b.shape, strict=True)]
            if mode == "same"
            else extents
        )
    margin = _BOUNDARIES[option(boundary, "boundary", list(_BOUNDARIES))]
    if mode == "valid" and a.type.size < b.type.size:
        a, b = (b.conj(), a.conj()) if is_correlation else (b, a)  # SciPy conjugates the smaller
    return _direct(a, b, extents, margin, fillvalue)


def convolve2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Tracer:
    return _in_two_dimensions(in1, in2, mode, boundary, fillvalue, is_correlation=False)


def correlate2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Tracer:
    return _in_two_dimensions(in1, in2, mode, boundary, fillvalue, is_correlation=True)
