"""pir's versions of the functions of `scipy.fftpack` that `scipy.fft` has under other arguments."""

from collections.abc import Callable
from typing import Any

from pir.numpy._arguments import option
from pir.numpy._fft import one_length
from pir.scipy import fft as modern
from pir.scipy.fft import fft, ifft

__all__ = [
    "dct", "dctn", "dst", "dstn", "fft", "fft2", "fftn", "idct", "idctn", "idst", "idstn", "ifft",
    "ifft2", "ifftn", "next_fast_len",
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


def next_fast_len(target: Any) -> int:
    return modern.next_fast_len(target, real=True)
