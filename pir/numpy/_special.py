"""The functions of `pir.special`."""

from typing import Any

from pir.dialects.tensor import special
from pir.numpy._arguments import axes_argument, floating, promoted
from pir.numpy._manipulation import broadcast_arrays
from pir.tracing.tracer import Tracer, apply, wrap

__all__ = ["erf", "erfc", "erfinv", "expit", "gammaln", "log_softmax", "logsumexp", "softmax"]


def erf(x: Any, /) -> Tracer:
    return apply("erf", floating(x))


def erfc(x: Any, /) -> Tracer:
    return apply("erfc", floating(x))


def erfinv(x: Any, /) -> Tracer:
    """Infinite at 1 and -1, and NaN beyond them."""
    return apply("erfinv", floating(x))


def gammaln(x: Any, /) -> Tracer:
    return apply("gammaln", floating(x))


def expit(x: Any, /) -> Tracer:
    return apply("expit", floating(x))


def logsumexp(x: Any, /, axis: Any = None, b: Any = None, keepdims: bool = False) -> Tracer:
    """`log(sum(b * exp(x)))`, without overflow."""
    if b is None:
        x, weights = floating(x), None
    else:
        x, b = broadcast_arrays(*map(floating, promoted(x, b)))
        weights = b.value
    return wrap(special.logsumexp(x.value, axes_argument(axis, x.ndim), keepdims, weights))


def softmax(x: Any, /, axis: Any = None) -> Tracer:
    """Over the whole array unless `axis` is given, as in SciPy."""
    x = floating(x)
    return wrap(special.softmax(x.value, axes_argument(axis, x.ndim)))


def log_softmax(x: Any, /, axis: Any = None) -> Tracer:
    """Over the whole array unless `axis` is given, as in SciPy."""
    x = floating(x)
    return wrap(special.log_softmax(x.value, axes_argument(axis, x.ndim)))
