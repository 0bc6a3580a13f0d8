"""pir's versions of the functions of `scipy.fft`.

A transform runs on one thread and overwrites nothing, whatever `workers` and `overwrite_x` say.
"""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from pir.dialects.tensor.fourier import inverse_type, weigh_ends
from pir.numpy import _fft
from pir.numpy._arguments import option, static
from pir.numpy._elementwise import on_parts
from pir.numpy._fft import TRANSFORMS, fftfreq, fftshift, ifftshift, rfftfreq
from pir.tracing.tracer import Tracer, apply, lift, wrap

__all__ = [
    "dct", "dctn", "dst", "dstn", "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2",
    "hfftn", "idct", "idctn", "idst", "idstn", "ifft", "ifft2", "ifftn", "ifftshift", "ihfft",
    "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "next_fast_len", "prev_fast_len", "rfft",
    "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip


def _along_one(name: str) -> Callable[..., Any]:
    def function(
        x: Any,
        n: Any = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
    ) -> Any:
        return getattr(_fft, name)(x, n, axis, norm)

    return function


def _along_several(default: Any, name: str) -> Callable[..., Any]:
    def function(
        x: Any,
        s: Any = None,
        axes: Any = default,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
    ) -> Any:
        return TRANSFORMS[name](x, s, axes, norm)

    return function


fft, ifft, rfft, irfft, hfft, ihfft = map(_along_one, TRANSFORMS)
fft2, ifft2, rfft2, irfft2, hfft2, ihfft2 = map(partial(_along_several, (-2, -1)), TRANSFORMS)
fftn, ifftn, rfftn, irfftn, hfftn, ihfftn = map(partial(_along_several, None), TRANSFORMS)


def _trigonometric(sine: bool, is_inverse: bool) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """A cosine or sine transform along one axis, and the same along several."""

    def along_several(
        x: Any,
        type: int = 2,
        s: Any = None,
        axes: Any = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
    ) -> Any:
        type = option(type, "type", [1, 2, 3, 4])
        type = inverse_type(type) if is_inverse else type
        if not (sizes := _fft.lengths(_fft.operand(x), s, axes)):
            return lift(x)
        is_orthogonal = norm == "ortho" if orthogonalize is None else orthogonalize
        extra = 0 if type != 1 else 1 if sine else -1

        def weighed(y: Tracer, type: int, weight: float) -> Tracer:
            return wrap(weigh_ends(y.value, [*sizes], type, sine, weight)) if is_orthogonal else y

        def transform(y: Tracer) -> Any:
            y = apply("dct", weighed(y, type, math.sqrt(2)), axis=(*sizes,), type=type, sine=sine)
            y = weighed(y, inverse_type(type), math.sqrt(0.5))
            return _fft.normalized(y, [2 * (y.shape[a] + extra) for a in sizes], norm, is_inverse)

        return on_parts(transform, _fft.resized(_fft.operand(x), sizes))

    def along_one(
        x: Any,
        type: int = 2,
        n: Any = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
    ) -> Any:
        return along_several(x, type, _fft.one_length(n), [axis], norm, False, None, orthogonalize)

    return along_one, along_several


dct, dctn = _trigonometric(sine=False, is_inverse=False)
idct, idctn = _trigonometric(sine=False, is_inverse=True)
dst, dstn = _trigonometric(sine=True, is_inverse=False)
idst, idstn = _trigonometric(sine=True, is_inverse=True)


def _fast_length(name: str) -> Callable[..., int]:
    def function(target: Any, real: bool = False) -> int:
        n = static(target, f"the target of {name}", "find the length outside")
        return int(getattr(import_module("scipy.fft"), name)(n, real))

    return function


next_fast_len, prev_fast_len = map(_fast_length, ("next_fast_len", "prev_fast_len"))
