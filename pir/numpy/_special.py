"""The functions of `pir.special`."""

from collections.abc import Callable
from typing import Any

from pir.dialects.tensor import special
from pir.numpy._arguments import axes_argument, floating, not_complex, promoted
from pir.numpy._manipulation import broadcast_arrays
from pir.tracing.tracer import Tracer, apply, wrap

__all__ = [
    "erf", "erfc", "erfinv", "expit", "gamma", "gammaln", "log_softmax", "logsumexp", "softmax",
]  # fmt: skip


def _elementwise(name: str) -> Callable[[Any], Tracer]:
    def function(x: Any, /) -> Tracer:
        return apply(name, floating(x))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"As `scipy.special.{name}`."
    return function


erf, erfc, erfinv = map(_elementwise, ["erf", "erfc", "erfinv"])
expit, gamma, gammaln = map(_elementwise, ["expit", "gamma", "gammaln"])
erfinv.__doc__ = "As `scipy.special.erfinv`: infinite at 1 and -1, and NaN beyond them."


def logsumexp(x: Any, /, axis: Any = None, b: Any = None, keepdims: bool = False) -> Tracer:
    """`log(sum(b * exp(x)))`, without overflow."""
    x, b = (not_complex(y, "each term") for y in (x, b))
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
