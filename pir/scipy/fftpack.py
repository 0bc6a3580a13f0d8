"""pir's versions of the functions of `scipy.fftpack`, in terms of those of `scipy.fft`."""

import math
from collections.abc import Callable
from typing import Any

from pir.numpy import _functions as xp
from pir.numpy._arguments import integer, of_rank, option
from pir.numpy._elementwise import on_parts
from pir.numpy._fft import lengths, one_length, operand, resized
from pir.scipy import fft as modern
from pir.scipy.fft import fft, ifft
from pir.tracing.tracer import Tracer, apply

__all__ = [
    "dct", "dctn", "diff", "dst", "dstn", "fft", "fft2", "fftn", "idct", "idctn", "idst", "idstn",
    "ifft", "ifft2", "ifftn", "irfft", "next_fast_len", "rfft",
]  # fmt: skip


def _with_shape(transform: Callable[..., Any], default: Any) -> Callable[..., Any]:
    def function(x: Any, shape: Any = None, axes: Any = default, overwrite_x: bool = False) -> Any:
        return transform(x, shape, axes)

    return function


fft2, ifft2 = (_with_shape(f, (-2, -1)) for f in (modern.fftn, modern.ifftn))
fftn, ifftn = (_with_shape(f, None) for f in (modern.fftn, modern.ifftn))


def _unscaled(
    transform: Callable[..., Any], plain_norm: str
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """With no `norm`, neither direction of these transforms is scaled."""

    def along_several(
        x: Any,
        type: int = 2,
        shape: Any = None,
        axes: Any = None,
        norm: str | None = None,
        overwrite_x: bool = False,
    ) -> Any:
        return transform(x, type, shape, axes, option(norm, "norm", [None, "ortho"]) or plain_norm)

    def along_one(
        x: Any,
        type: int = 2,
        n: Any = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
    ) -> Any:
        return along_several(x, type, one_length(n), [axis], norm)

    return along_one, along_several


dct, dctn = _unscaled(modern.dctn, "backward")
dst, dstn = _unscaled(modern.dstn, "backward")
idct, idctn = _unscaled(modern.idctn, "forward")
idst, idstn = _unscaled(modern.idstn, "forward")


def _last(x: Any, n: Any, axis: int) -> Tracer:
    """The array with this axis last, and of length `n`."""
    moved = operand(xp.moveaxis(x, axis, -1))
    return resized(moved, lengths(moved, one_length(n), [-1]))


def rfft(x: Any, n: Any = None, axis: int = -1, overwrite_x: bool = False) -> Any:
    """The parts of each frequency in turn, without those that are always zero."""
    x = _last(x, n, axis)
    half = modern.rfft(x)
    parts = xp.stack([half.real, half.imag], axis=-1).reshape(*x.shape[:-1], 2 * half.shape[-1])
    return xp.moveaxis(
        xp.concat([parts[..., :1], parts[..., 2 : x.shape[-1] + 1]], axis=-1), -1, axis
    )


def irfft(x: Any, n: Any = None, axis: int = -1, overwrite_x: bool = False) -> Any:
    x = _last(x, n, axis)
    zero, size = xp.zeros_like(x[..., :1]), x.shape[-1] // 2 + 1
    parts = xp.concat([x[..., :1], zero, x[..., 1:], zero], axis=-1)[..., : 2 * size]
    half = apply("complex", parts[..., ::2], parts[..., 1::2])
    return xp.moveaxis(modern.irfft(half, x.shape[-1]), -1, axis)


def diff(x: Any, order: int = 1, period: Any = None) -> Any:
    """The derivative of a periodic sequence, without its mean and its Nyquist frequency."""
    if not (order := integer(order, "the order")):
        return x
    n = of_rank(x, 1).shape[0]
    k = xp.arange(n // 2 + 1)
    rates = xp.maximum(k, 1) * (1.0 if period is None else 2 * math.pi / period)
    factors = xp.where((k > 0) & (2 * k < n), rates**order, 0) * 1j ** (order % 4)
    return on_parts(lambda part: modern.irfft(factors * modern.rfft(part), n), operand(x))


def next_fast_len(target: Any) -> int:
    return modern.next_fast_len(target, real=True)
