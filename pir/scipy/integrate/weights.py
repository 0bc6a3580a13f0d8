"""Turns an integral with one of `quad`'s weights into one without."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from pir import special
from pir.api.control_flow import stop_gradient
from pir.numpy import _functions as xp
from pir.scipy._solving.reports import require

_FADE = 12
"""In radians, the scale on which an endless wave fades. The error is `exp(-_FADE**2 / 4)`."""


class Integral(NamedTuple):
    f: Callable[[Any], Any]
    a: Any
    b: Any
    points: Any
    limit: Any
    known: Any = 0.0
    """A part that has a closed form."""


def _wave(name: str, plain: Integral, frequency: Any) -> Integral:
    """Towards infinity, a wave that fades slowly enough cancels just as the endless one does."""
    f, a, b, *_ = plain
    require(xp.isfinite(a) | xp.isfinite(b), "Cannot integrate with this weight from -Inf to +Inf.")
    is_endless, rate = xp.isinf(a) | xp.isinf(b), abs(stop_gradient(xp.astype(frequency, float)))
    start = stop_gradient(xp.where(xp.isinf(a), b, a))

    def weighted(x: Any) -> Any:
        fade = special.erfc(xp.where(is_endless, rate * abs(x - start) / _FADE, 0) - 6) / 2
        return f(x) * getattr(xp, name)(frequency * x) * fade

    def cut(end: Any) -> Any:
        """A slow wave keeps its infinite range, whose panels start at a scale of 1."""
        return xp.where(xp.isinf(end) & (rate > 1), start + xp.sign(end) * 12 * _FADE / rate, end)

    radians = xp.where(is_endless, 12 * _FADE, rate * abs(b - a))
    limit = plain.limit + xp.astype(xp.minimum(radians / math.pi, 1e5), int)
    return Integral(weighted, cut(a), cut(b), None, limit)


def _algebraic(logarithms: str, plain: Integral, powers: Any) -> Integral:
    f, a, b, *_ = plain
    alpha, beta = powers
    require((alpha > -1) & (beta > -1), "wvar parameters (alpha, beta) must both be >= -1.")

    def weighted(x: Any) -> Any:
        distances = {"a": x - xp.minimum(a, b), "b": xp.maximum(a, b) - x}
        logarithm = math.prod(xp.log(distances[end]) for end in logarithms)
        return f(x) * distances["a"] ** alpha * distances["b"] ** beta * logarithm

    return plain._replace(f=weighted, points=None)


def _cauchy(plain: Integral, pole: Any) -> Integral:
    """The principal value. Taking the function's value at the pole away leaves a smooth one."""
    f, a, b, *_ = plain
    require((pole != a) & (pole != b), "Parameter 'wvar' must not equal integration limits.")
    level = f(xp.where((pole - a) * (b - pole) > 0, pole, (a + b) / 2)[()])
    known = level * xp.log(abs((b - pole) / (pole - a)))
    return Integral(lambda x: (f(x) - level) / (x - pole), a, b, [pole], plain.limit, known)


_WEIGHTS: dict[str, Callable[[Integral, Any], Integral]] = {
    "cos": partial(_wave, "cos"),
    "sin": partial(_wave, "sin"),
    "alg": partial(_algebraic, ""),
    "alg-loga": partial(_algebraic, "a"),
    "alg-logb": partial(_algebraic, "b"),
    "alg-log": partial(_algebraic, "ab"),
    "cauchy": _cauchy,
}


def weighted(plain: Integral, weight: Any, wvar: Any) -> Integral:
    require(weight in _WEIGHTS, f"quad: expected a `weight` in {list(_WEIGHTS)}, found {weight!r}")
    require(wvar is not None, "quad: expected `wvar` with `weight`")
    require(plain.points is None, "quad: expected `points` or `weight`, not both")
    if weight not in ("cos", "sin"):
        is_finite = xp.isfinite(plain.a) & xp.isfinite(plain.b)
        require(is_finite, "Cannot integrate with this weight over an infinite interval.")
    return _WEIGHTS[weight](plain, wvar)
