"""Runs a distribution's own formulas, and has others where those cannot be traced."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from attrs import evolve, frozen
from scipy import stats

from pir.api.control_flow import stop_gradient, while_loop
from pir.capture.functions import call
from pir.capture.numerics import from_source
from pir.capture.variables import load
from pir.errors import UnsupportedError
from pir.numpy import _functions as xp
from pir.numpy._libraries import no_version
from pir.numpy._signatures import parameters_of
from pir.scipy.stats._integrals import integral
from pir.scipy.stats._substitutes import SUBSTITUTES

_PRECISION = 2.0**-40


@frozen
class Formulas:
    """Those of a distribution in its standard form, by their names without the underscore."""

    dist: Any
    shapes: Sequence[Any]
    subject: str
    """What the user called, for an error."""

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.dist, stats.rv_discrete)

    def _owner(self, name: str) -> str:
        return next(x.__name__ for x in type(self.dist).__mro__ if f"_{name}" in vars(x))

    def has(self, name: str) -> bool:
        return self._owner(name) not in ("rv_generic", "rv_continuous", "rv_discrete")

    def own(self, name: str, *point: Any, **options: Any) -> Any:
        if name == "entropy" and not self.has(name):
            raise UnsupportedError(no_version(self.subject, f"there is no formula for `{name}`"))
        method = getattr(self.dist, f"_{name}")
        return from_source(self.subject, call, method, *point, *self.shapes, **options)

    def _substitutes(self, name: str) -> dict[str, Any]:
        return SUBSTITUTES.get(self._owner(name).removesuffix("_gen"), {})

    def at(self, name: str, x: Any) -> Any:
        substitutes = self._substitutes(name)
        if formula := substitutes.get(name):
            return formula(x, *self.shapes)
        is_search = self.is_discrete and name in ("ppf", "isf")
        if name in substitutes or is_search or (name in _GENERAL and not self.has(name)):
            return _GENERAL[name](self, x)
        return self.own(name, x)

    def contains(self, x: Any) -> Any:
        if not self.is_discrete:
            return self.own("support_mask", x)
        low, high = self.own("get_support")
        return (low <= x) & (x <= high) & self.own("nonzero", x)

    def moment(self, position: int) -> Any:
        """The mean or the variance."""
        if formula := self._substitutes("stats").get("stats"):
            return formula(*self.shapes)[position]
        options = {"moments": "mv"} if "moments" in parameters_of(self.dist._stats) else {}
        if (found := load(self.own("stats", **options)[position])) is None:
            raise UnsupportedError(no_version(self.subject, "there is no formula for it"))
        return found


def _log_of_tail(f: Formulas, name: str, other: str, x: Any) -> Any:
    tail = f.at(name, x := xp.floor(x) if f.is_discrete else x)
    return xp.where(tail < 0.5, xp.log(tail), xp.log1p(-f.at(other, x)))


def _from_logarithm(f: Formulas, name: str, x: Any) -> Any:
    return xp.exp(f.own(f"log{name}", x)) if f.has(f"log{name}") else f.own(name, x)


def _summed(f: Formulas, k: Any, is_upper: bool) -> Any:
    """A tail, from the masses, starting at the end of the support."""
    low, high = f.own("get_support")
    start, step, last = (high, -1, xp.floor(k) + 1) if is_upper else (low, 1, xp.floor(k))

    def is_counted(j: Any) -> Any:
        return (step * (last - j) >= 0) & (low <= k) & (k < high)

    def add(state: Any) -> Any:
        j, total = state
        return j + step, total + xp.where(is_counted(j), f.at("pmf", j), 0.0)

    zeros = xp.zeros_like(k)
    return while_loop(lambda state: xp.any(is_counted(state[0])), add, (zeros + start, zeros))[1]


def _quantile(f: Formulas, q: Any, is_upper: bool) -> Any:
    """The least point at which `q` is reached: steps double until they pass it, and then halve."""
    low, high = f.own("get_support")

    def excess(x: Any) -> Any:
        return q - f.at("sf", x) if is_upper else f.at("cdf", x) - q

    def probe(below: Any, above: Any) -> Any:
        middle = xp.floor((below + above) / 2) if f.is_discrete else (below + above) / 2
        outward = [0.0, above - 1 - abs(above), below + 1 + abs(below)]
        return xp.select([xp.isnan(middle), xp.isinf(below), xp.isinf(above)], outward, middle)

    def is_open(bracket: Any) -> Any:
        (below, above), x = bracket, probe(*bracket)
        is_wide = f.is_discrete | (above - below > _PRECISION * abs(x))
        return xp.any((below < x) & (x < above) & is_wide & (q > 0) & (q < 1))

    def narrow(bracket: Any) -> Any:
        (below, above), x = bracket, probe(*bracket)
        is_short = excess(x) < 0
        is_inside = (below < x) & (x < above)
        return xp.where(is_inside & is_short, x, below), xp.where(is_inside & ~is_short, x, above)

    zeros = xp.zeros_like(q)
    x = stop_gradient(while_loop(is_open, narrow, (zeros + low - f.is_discrete, zeros + high))[1])
    for _ in range(0 if f.is_discrete else 2):  # Newton's steps bring three orders of derivatives
        step = excess(x) / f.at("pdf", x)
        x = xp.where(xp.isfinite(step), x - step, x)
    return x


def _integrated(f: Formulas, x: Any, is_upper: bool) -> Any:
    """A tail, from the density."""
    if not (f.has("pdf") or f.has("logpdf")):
        raise UnsupportedError(no_version(f.subject, "there is no formula for the density"))
    low, high = f.own("get_support")
    x = xp.where((low < x) & (x < high) & xp.astype(f.own("argcheck"), bool), x, math.nan)
    ends = (x, high) if is_upper else (low, x)
    return integral(lambda t, *shapes: evolve(f, shapes=shapes).at("pdf", t), *ends, *f.shapes)


def _tail(f: Formulas, x: Any, is_upper: bool = False) -> Any:
    return (_summed if f.is_discrete else _integrated)(f, x, is_upper)


def _sf(f: Formulas, x: Any) -> Any:
    """Where SciPy has a formula that cannot be traced, the tail is added up to be as accurate."""
    return _tail(f, x, is_upper=True) if f.has("sf") else 1 - f.at("cdf", x)


def _isf(f: Formulas, q: Any) -> Any:
    is_searched = f.is_discrete or f.has("isf") or not f.has("ppf")
    return _quantile(f, q, is_upper=True) if is_searched else f.at("ppf", 1 - q)


_GENERAL: dict[str, Callable[[Formulas, Any], Any]] = {
    "pdf": lambda f, x: _from_logarithm(f, "pdf", x),
    "pmf": lambda f, k: _from_logarithm(f, "pmf", k),
    "logpdf": lambda f, x: xp.log(f.at("pdf", x)),
    "logpmf": lambda f, k: xp.log(f.at("pmf", k)),
    "cdf": _tail,
    "sf": _sf,
    "logcdf": lambda f, x: _log_of_tail(f, "cdf", "sf", x),
    "logsf": lambda f, x: _log_of_tail(f, "sf", "cdf", x),
    "ppf": lambda f, q: _quantile(f, q, is_upper=False),
    "isf": _isf,
}
"""For a class that lacks a formula, in terms of those that it has."""
