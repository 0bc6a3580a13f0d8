"""Distributions of one variable. Their formulas are SciPy's own `_logpdf`, `_cdf` and so on.

SciPy calls a formula on just the elements that lie in the support. Here it is captured on all of
them, and the others are replaced afterwards.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from scipy import stats

from pir.capture.functions import call
from pir.capture.unwinding import fail_if
from pir.errors import TypeMismatchError, UnsupportedError
from pir.numpy import _functions as xp
from pir.numpy._libraries import no_version
from pir.numpy._signatures import parameters_of
from pir.scipy._objects import StandIn, as_result, methods
from pir.scipy.stats._formulas import Formulas

_OF_A_POINT = "cdf sf logcdf logsf ppf isf interval"
_OF_THE_WHOLE = "support median mean var std stats entropy"


def _floats(x: Any) -> Any:
    return xp.astype(x, float)


class Frozen(StandIn):
    kind = stats.distributions.rv_frozen

    def __init__(self, dist: Any, /, *args: Any, **kwds: Any) -> None:
        self.dist, self.args, self.kwds = dist, args, kwds
        shapes, loc, scale = dist._parse_args(*args, **kwds)
        self._shapes, self._loc, self._scale = (
            (*map(xp.asarray, shapes),),
            *map(_floats, (loc, scale)),
        )

    @property
    def name(self) -> str:
        return f"scipy.stats.{self.dist.name}"

    def _formulas(self, method: str) -> Formulas:
        return Formulas(self.dist, self._shapes, f"{self.name}.{method}")

    def _checked(self, formulas: Formulas, y: Any, x: Any = 0.0) -> Any:
        is_valid = xp.astype(formulas.own("argcheck"), bool) & (self._scale > 0) & (x == x)
        return as_result(xp.where(is_valid, y, math.nan))

    def _standard(self, x: Any) -> Any:
        return xp.broadcast_arrays((_floats(x) - self._loc) / self._scale, *self._shapes)[0]

    def _density(self, method: str, x: Any) -> Any:
        formulas, z = self._formulas(method), self._standard(x)
        y, is_inside = formulas.at(method, z), formulas.contains(z)
        if method.startswith("log"):
            return self._checked(
                formulas, xp.where(is_inside, y - xp.log(self._scale), -math.inf), z
            )
        return self._checked(formulas, xp.where(is_inside, y / self._scale, 0.0), z)

    def _tail(self, method: str, below: float, above: float, x: Any) -> Any:
        formulas, z = self._formulas(method), self._standard(x)
        low, high = formulas.own("get_support")
        is_below = (z < low) | (z == -math.inf) if formulas.is_discrete else z <= low
        y = xp.select([z >= high, is_below], [above, below], formulas.at(method, z))
        return self._checked(formulas, y, z)

    def _quantile(self, method: str, q: Any) -> Any:
        formulas, q = self._formulas(method), xp.broadcast_arrays(_floats(q), *self._shapes)[0]
        low, high = formulas.own("get_support")
        ends = [low - formulas.is_discrete, high][:: 1 if method == "ppf" else -1]
        cases = [q == 0, q == 1, (q > 0) & (q < 1)]
        z = xp.select(cases, [*ends, formulas.at(method, q)], math.nan)
        return self._checked(formulas, self._loc + self._scale * z)

    def pdf(self, x: Any) -> Any:
        return self._density("pdf", x)

    def logpdf(self, x: Any) -> Any:
        return self._density("logpdf", x)

    def pmf(self, k: Any) -> Any:
        return self._density("pmf", k)

    def logpmf(self, k: Any) -> Any:
        return self._density("logpmf", k)

    def cdf(self, x: Any) -> Any:
        return self._tail("cdf", 0.0, 1.0, x)

    def sf(self, x: Any) -> Any:
        return self._tail("sf", 1.0, 0.0, x)

    def logcdf(self, x: Any) -> Any:
        return self._tail("logcdf", -math.inf, 0.0, x)

    def logsf(self, x: Any) -> Any:
        return self._tail("logsf", 0.0, -math.inf, x)

    def ppf(self, q: Any) -> Any:
        return self._quantile("ppf", q)

    def isf(self, q: Any) -> Any:
        return self._quantile("isf", q)

    def interval(self, confidence: Any) -> Any:
        share = _floats(confidence)
        fail_if(xp.any(abs(share - 0.5) > 0.5), ValueError, "expected a confidence from 0 to 1")
        return self.ppf((1 - share) / 2), self.ppf((1 + share) / 2)

    def median(self) -> Any:
        return self.ppf(0.5)

    def support(self) -> Any:
        formulas = self._formulas("support")
        ends = formulas.own("get_support")
        return (*(self._checked(formulas, self._loc + self._scale * end) for end in ends),)

    def mean(self) -> Any:
        formulas = self._formulas("mean")
        return self._checked(formulas, self._loc + self._scale * formulas.moment(0))

    def var(self) -> Any:
        formulas = self._formulas("var")
        return self._checked(formulas, self._scale**2 * formulas.moment(1), self._loc)

    def std(self) -> Any:
        return xp.sqrt(self.var())

    def stats(self, moments: str = "mv") -> Any:
        if set(moments) - {"m", "v"}:
            raise UnsupportedError(no_version(f"{self.name}.stats with `moments={moments!r}`"))
        found = [method() for key, method in (("m", self.mean), ("v", self.var)) if key in moments]
        return found[0] if len(found) == 1 else tuple(found)

    def entropy(self) -> Any:
        formulas = self._formulas("entropy")
        return self._checked(formulas, formulas.own("entropy") + xp.log(self._scale), self._loc)

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        return call(self.dist.rvs, *self.args, **self.kwds, size=size, random_state=random_state)


def _of_a_point(method: str, dist: Any, /, *args: Any, **kwds: Any) -> Any:
    """A method whose first argument is a point, and whose others are the parameters."""
    if not args:
        keyword = [*parameters_of(getattr(type(dist), method))][1]
        if keyword not in kwds:
            raise TypeMismatchError(f"expected the argument `{keyword}`")
        args = (kwds.pop(keyword),)
    return getattr(Frozen(dist, *args[1:], **kwds), method)(args[0])


def _of_the_whole(method: str, dist: Any, /, *args: Any, **kwds: Any) -> Any:
    options = {"moments": kwds.pop("moments")} if method == "stats" and "moments" in kwds else {}
    return getattr(Frozen(dist, *args, **kwds), method)(**options)


def _of_class(kind: str, densities: str) -> dict[str, Callable[..., Any]]:
    of_a_point = f"{densities} {_OF_A_POINT}"
    return {
        **dict.fromkeys((f"{kind}.__call__", f"{kind}.freeze"), Frozen),
        **{f"{kind}.{name}": partial(_of_a_point, name) for name in of_a_point.split()},
        **{f"{kind}.{name}": partial(_of_the_whole, name) for name in _OF_THE_WHOLE.split()},
        **methods(f"{kind}_frozen", lambda x: Frozen(x.dist, *x.args, **x.kwds), of_a_point),
    }


METHODS = _of_class("rv_continuous", "pdf logpdf") | _of_class("rv_discrete", "pmf logpmf")
