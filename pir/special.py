"""Special functions, as in `scipy.special`. Floats keep their dtype; the rest become float64."""

from typing import Any

from pir.dialects.tensor import special
from pir.numpy import broadcast_arrays
from pir.numpy._arguments import axes_argument, floating, promoted
from pir.tracing.eager import traceable
from pir.tracing.tracer import Tracer, apply, wrap

__all__ = ["erf", "erfc", "erfinv", "expit", "gammaln", "log_softmax", "logsumexp", "softmax"]


@traceable
def erf(x: Any, /) -> Tracer:
    return apply("erf", floating(x))


@traceable
def erfc(x: Any, /) -> Tracer:
    return apply("erfc", floating(x))


@traceable
def erfinv(x: Any, /) -> Tracer:
    """Infinite at 1 and -1, and NaN beyond them."""
    return apply("erfinv", floating(x))


@traceable
def gammaln(x: Any, /) -> Tracer:
    return apply("gammaln", floating(x))


@traceable
def expit(x: Any, /) -> Tracer:
    return apply("expit", floating(x))


@traceable
def logsumexp(x: Any, /, axis: Any = None, b: Any = None, keepdims: bool = False) -> Tracer:
    """`log(sum(b * exp(x)))`, without overflow."""
    if b is None:
        x, weights = floating(x), None
    else:
        x, b = broadcast_arrays(*map(floating, promoted(x, b)))
        weights = b.value
    return wrap(special.logsumexp(x.value, axes_argument(axis, x.ndim), keepdims, weights))


@traceable
def softmax(x: Any, /, axis: Any = None) -> Tracer:
    """Over the whole array unless `axis` is given, as in SciPy."""
    x = floating(x)
    return wrap(special.softmax(x.value, axes_argument(axis, x.ndim)))


@traceable
def log_softmax(x: Any, /, axis: Any = None) -> Tracer:
    """Over the whole array unless `axis` is given, as in SciPy."""
    x = floating(x)
    return wrap(special.log_softmax(x.value, axes_argument(axis, x.ndim)))
