"""Formulas in place of those that cannot be traced, or that lose a derivative at a special value.

Each takes the point and the shapes, for the distribution in its standard form.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pir.api.control_flow import stop_gradient
from pir.dialects.tensor.routines.gamma import gamma_density
from pir.dialects.tensor.routines.rules import polynomial
from pir.numpy import _functions as xp
from pir.numpy._special import gammaln
from pir.scipy.special._ufuncs import call as special
from pir.scipy.stats._integrals import integral
from pir.tracing.tracer import apply, on_values

_LOG1P_RATIO = [(-1) ** k / (k + 1) for k in range(12)]
_LAGUERRE = np.polynomial.laguerre.laggauss(24)


def _log1p_ratio(c: Any, x: Any) -> Any:
    """`log1p(c * x) / c`, which is smooth at `c` = 0."""
    return xp.where(abs(c * x) < 0.03, x * polynomial(c * x, _LOG1P_RATIO), xp.log1p(c * x) / c)


def _pareto_logpdf(x: Any, c: Any) -> Any:
    return xp.where((c == -1) & (x == 1), 0.0, -(1 + c) * _log1p_ratio(c, x))


def _extreme_logcdf(x: Any, c: Any) -> Any:
    return -xp.exp(-_log1p_ratio(-c, x))


def _extreme_logpdf(x: Any, c: Any) -> Any:
    y = (c - 1) * _log1p_ratio(-c, x) + _extreme_logcdf(x, c)
    return xp.select([xp.isinf(x), c * x == 1], [-math.inf, xp.where(c == 1, 0.0, -math.inf)], y)


def _skewnorm_cdf(x: Any, a: Any) -> Any:
    """In the light tail Owen's formula cancels, and the rest of his integral is summed instead."""
    nodes, weights = _LAGUERRE
    square = (a * a)[..., None] + 2 * nodes / (x * x)[..., None]
    integral = xp.sum(weights / ((1 + square) * xp.sqrt(square)), axis=-1)
    light = xp.exp(-x * x * (1 + a * a) / 2) * integral / (math.pi * x * x)
    plain = special("ndtr", x) - 2 * special("owens_t", x, a)
    return xp.where((x < 0) & (a * x < -3), light, plain)


def _log_mass(a: Any, b: Any) -> Any:
    """Of the normal distribution from `a` to `b`, mirrored if need be to lie in the lower tail."""
    a, b = xp.where(a > 0, -b, a), xp.where(a > 0, -a, b)
    upper = special("log_ndtr", b)
    tail = upper + xp.log(-xp.expm1(special("log_ndtr", a) - upper))
    return xp.where(b > 0, xp.log1p(-special("ndtr", a) - special("ndtr", -b)), tail)


def _truncated_logpdf(x: Any, a: Any, b: Any) -> Any:
    return -(x * x + math.log(2 * math.pi)) / 2 - _log_mass(a, b)


def _truncated_logcdf(x: Any, a: Any, b: Any) -> Any:
    below, above = (_log_mass(*ends) - _log_mass(a, b) for ends in ((a, x), (x, b)))
    return xp.where(below < above, below, xp.log1p(-xp.exp(above)))


def _truncated_quantile(below: Any, above: Any, a: Any, b: Any) -> Any:
    """From the logarithms of the shares on each side, by the smaller of the normal tails."""
    lower = xp.logaddexp(special("log_ndtr", a), below + _log_mass(a, b))
    upper = xp.logaddexp(special("log_ndtr", -b), above + _log_mass(a, b))
    x = special("ndtri_exp", xp.where(lower < upper, lower, upper))
    return xp.where(lower < upper, x, -x)


def _truncated_moments(a: Any, b: Any) -> tuple[Any, Any]:
    at_a, at_b = (xp.exp(_truncated_logpdf(end, a, b)) for end in (a, b))
    mean = at_a - at_b
    return mean, 1 + apply("scale", at_a, a - mean) - apply("scale", at_b, b - mean)


def _normal_pdf(x: Any) -> Any:
    return xp.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def _noncentral_t(given_spread: Callable[..., Any], x: Any, df: Any, nc: Any) -> Any:
    """The mean over the estimated spread, whose logarithm is scaled to have a width of about 1."""

    def term(z: Any, x: Any, df: Any, nc: Any) -> Any:
        w, a = xp.minimum(z / xp.sqrt(df), 99.0), df / 2
        stirling = 1 / (360 * a**3) - 1 / (12 * a) - math.log(math.pi) / 2
        height = xp.where(
            a > 300, stirling, (a - 0.5) * xp.log(a) - a - gammaln(a) + math.log(2) / 2
        )
        return xp.exp(height + a * (2 * w - xp.expm1(2 * w))) * given_spread(xp.exp(w), x, nc)

    x = xp.where(xp.isfinite(x), x, math.nan)
    mean = integral(
        term, -math.inf, math.inf, x, xp.where((df > 0) & (df < 1e10), df, math.nan), nc
    )
    return xp.where(df < 1e10, mean, given_spread(1.0, x, nc))


def _von_mises_cdf(x: Any, kappa: Any) -> Any:
    """It goes on rising, by 1 with each turn."""
    turns, height = xp.rint(x / (2 * math.pi)), 2 * math.pi * special("i0e", kappa)
    angle = x - 2 * math.pi * turns
    density = lambda t, kappa: xp.exp(-2 * kappa * xp.sin(t / 2) ** 2)  # noqa: E731
    reach = xp.minimum(math.pi, abs(angle) + 20 / xp.sqrt(stop_gradient(kappa)))
    lower = xp.where(angle < 0, angle, -angle)
    tail = integral(density, -reach, lower, kappa) / height
    return turns + xp.where(angle < 0, tail, 1 - tail)


def _exp(logarithm: Callable[..., Any], *arguments: Any) -> Any:
    return xp.exp(logarithm(*arguments))


SUBSTITUTES: dict[str, dict[str, Callable[..., Any] | None]] = {
    "genpareto": {
        "pdf": partial(_exp, _pareto_logpdf),
        "logpdf": _pareto_logpdf,
        "logsf": lambda x, c: -_log1p_ratio(c, x),
    },
    "genextreme": {
        "pdf": partial(_exp, _extreme_logpdf),
        "logpdf": _extreme_logpdf,
        "cdf": partial(_exp, _extreme_logcdf),
        "logcdf": _extreme_logcdf,
        "sf": lambda x, c: -xp.expm1(_extreme_logcdf(x, c)),
        "ppf": lambda q, c: -special("boxcox", -xp.log(q), c),
        "isf": lambda q, c: -special("boxcox", -xp.log1p(-q), c),
    },
    "skewnorm": {
        "cdf": _skewnorm_cdf,
        "sf": lambda x, a: _skewnorm_cdf(-x, -a),
        **dict.fromkeys(("ppf", "isf")),
    },
    "truncnorm": {
        "pdf": partial(_exp, _truncated_logpdf),
        "logpdf": _truncated_logpdf,
        "cdf": partial(_exp, _truncated_logcdf),
        "logcdf": _truncated_logcdf,
        "sf": lambda x, a, b: xp.exp(_truncated_logcdf(-x, -b, -a)),
        "logsf": lambda x, a, b: _truncated_logcdf(-x, -b, -a),
        "ppf": lambda q, a, b: _truncated_quantile(xp.log(q), xp.log1p(-q), a, b),
        "isf": lambda q, a, b: _truncated_quantile(xp.log1p(-q), xp.log(q), a, b),
        "stats": _truncated_moments,
    },
    "nct": {
        "pdf": partial(_noncentral_t, lambda s, x, nc: s * _normal_pdf(s * x - nc)),
        "cdf": partial(_noncentral_t, lambda s, x, nc: special("ndtr", s * x - nc)),
        "sf": partial(_noncentral_t, lambda s, x, nc: special("ndtr", nc - s * x)),
        **dict.fromkeys(("ppf", "isf")),
    },
    "vonmises": {"cdf": _von_mises_cdf},
    "cosine": dict.fromkeys(("cdf", "sf", "ppf", "isf")),
    "norminvgauss": dict.fromkeys(("sf", "ppf", "isf")),
    **{name: dict.fromkeys(("ppf", "isf")) for name in ("invgauss", "ncf", "ncx2", "wald")},
    "poisson": {"pmf": lambda k, mu: on_values(gamma_density, k + 1, xp.astype(mu, float))},
    "rice": {"ppf": None},
    "hypergeom": dict.fromkeys(("pmf", "cdf", "sf", "logcdf", "logsf")),
}
"""By the name of the class that has the formula. None stands for the general method."""
