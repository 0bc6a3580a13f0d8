"""The ufuncs: those with a compiled routine of their own, and those that are another's in disguise.

Each gets its operands in the dtypes of the loop that SciPy would choose, and computes in float64.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pir.api.control_flow import while_loop
from pir.dialects.tensor.routines import routines
from pir.dialects.tensor.routines.gamma import beta_density, chi_squared_density
from pir.dialects.tensor.routines.rules import COMPLEX
from pir.errors import UnsupportedError
from pir.ir.dtypes import FLOAT64
from pir.numpy import _functions as xp
from pir.numpy import _special
from pir.tracing.tracer import Tracer, apply, on_values


def call(name: str, *operands: Any, result: int = 0) -> Tracer:
    """A routine, on arrays of any dtype."""
    *leading, last = operands
    if COMPLEX + name in routines() and xp.asarray(last).dtype.kind == "c":
        parts = *leading, xp.real(last), xp.imag(last)
        return apply("complex", *(call(COMPLEX + name, *parts, result=k) for k in range(2)))
    given = []
    for x, dtypes in zip(operands, routines()[name].dtypes, strict=True):
        x = real_only(name, x)
        given.append(xp.astype(x, dtypes[-1] if x.dtype.kind == "f" else dtypes[0]))
    return apply("special", *given, function=name, result=result)


def real_only(name: str, x: Any) -> Tracer:
    array: Tracer = xp.asarray(x)
    if array.dtype.kind == "c":
        raise UnsupportedError(
            f"scipy.special.{name} cannot be traced with complex arguments; use pir.callback"
        )
    return array


def _ufunc(name: str, compute: Callable[..., Any], takes_complex: bool = False) -> Any:
    def function(*operands: Any) -> Any:
        arrays = [xp.asarray(x) if takes_complex else real_only(name, x) for x in operands]
        is_single = all(x.dtype.char in "fF" for x in arrays if x.dtype.kind in "fc")
        made = compute(*(x if x.dtype.kind in "ic" else xp.astype(x, FLOAT64) for x in arrays))

        def narrowed(y: Tracer) -> Any:
            return xp.astype(y, np.dtype("F" if y.dtype.kind == "c" else "f")) if is_single else y

        return tuple(map(narrowed, made)) if isinstance(made, tuple) else narrowed(made)

    function.__name__ = function.__qualname__ = name
    return function


def from_routine(name: str) -> Any:
    """If `pir.special` has the function, its op takes real arguments."""
    count = routines()[name].results if name in routines() else 1

    def compute(*operands: Tracer) -> Any:
        results = tuple(call(name, *operands, result=k) for k in range(count))
        return results if count > 1 else results[0]

    function = _ufunc(name, compute, takes_complex=True)

    def by_dtype(z: Any) -> Any:
        return function(z) if xp.asarray(z).dtype.kind == "c" else getattr(_special, name)(z)

    return by_dtype if name in _special.__all__ else function


def _xlogy(log: Callable[[Any], Any], x: Any, y: Any) -> Any:
    """Zero where `x` is, whatever the logarithm, and still with a derivative by `x`."""
    return xp.where((x == 0) & ~xp.isnan(y), apply("scale", x, log(y)), x * log(y))


def _huber(delta: Any, r: Any) -> Any:
    loss = xp.where(abs(r) <= delta, r * r / 2, delta * (abs(r) - delta / 2))
    return xp.where(delta < 0, math.inf, loss)


def _pseudo_huber(delta: Any, r: Any) -> Any:
    loss = delta * r * (r / (xp.hypot(delta, r) + delta))
    return xp.select([delta < 0, delta == 0], [math.inf, 0.0], loss)


def _voigt_profile(x: Any, sigma: Any, gamma: Any) -> Any:
    width = math.sqrt(2) * sigma
    profile = call(COMPLEX + "wofz", x / width, gamma / width) / (math.sqrt(math.pi) * width)
    spike = xp.where(x == 0, math.inf, 0 * x)
    lorentzian = xp.where(gamma == 0, spike, gamma / (math.pi * (x * x + gamma * gamma)))
    return xp.where(sigma == 0, lorentzian, profile)


def _snedecor(name: str, dfn: Any, dfd: Any, x: Any) -> Any:
    """Each tail is computed from whichever of the ratio and its complement is the smaller."""
    other = "betainc" if name == "betaincc" else "betaincc"
    ratio = dfn * x / dfd
    small = call(name, dfn / 2, dfd / 2, ratio / (1 + ratio))
    large = call(other, dfd / 2, dfn / 2, 1 / (1 + ratio))
    return xp.select([(dfn <= 0) | (dfd <= 0) | (x < 0), ratio < 1], [math.nan, small], large)


def _snedecor_quantile(dfn: Any, dfd: Any, p: Any) -> Any:
    share = call("betaincinv", dfn / 2, dfd / 2, p) / call("betainccinv", dfd / 2, dfn / 2, p)
    return dfd / dfn * share


def _poisson(name: str, k: Any, mean: Any) -> Any:
    return xp.where(k < 0, math.nan, call(name, xp.floor(k) + 1, mean))


def _binomial(is_upper: bool, k: Any, n: Any, p: Any) -> Any:
    k, n = xp.floor(k), xp.trunc(n)
    tail = call("betainc" if is_upper else "betaincc", k + 1, n - k, p)
    cases = [~((p >= 0) & (p <= 1)) | (k > n), k < 0, k == n]
    return xp.select(cases, [math.nan, 1.0 if is_upper else math.nan, float(not is_upper)], tail)


def _negative_binomial(name: str, k: Any, n: Any, p: Any) -> Any:
    return xp.where((k <= -1) | (n < 1), math.nan, call(name, xp.trunc(n), xp.trunc(k) + 1, p))


def _beta_pdf(x: Any, a: Any, b: Any) -> Any:
    return on_values(beta_density, *(xp.astype(y, FLOAT64) for y in (a, b, x)))


def _noncentral(central: Callable[..., Any], x: Any, *shapes: Any) -> Any:
    """Such a distribution is a Poisson mixture of central ones, with more degrees of freedom."""
    df, *others, nc = shapes

    def weight(j: Any) -> Any:
        return xp.exp(_xlogy(xp.log, j, nc / 2) - nc / 2 - _special.gammaln(j + 1))

    def is_open(state: Any) -> Any:
        j, total = state
        return xp.any(xp.isfinite(nc) & ((j < nc / 2 + 4) | (weight(j) > 1e-18 * total)))

    def add(state: Any) -> Any:
        j, total = state
        return j + 1, total + weight(j) * central(x, df + 2 * j, df, *others)

    return while_loop(is_open, add, (0.0, xp.zeros_like(sum(shapes, x))))[1]


def _snedecor_term(name: str, x: Any, raised: Any, dfn: Any, dfd: Any) -> Any:
    return _snedecor(name, raised, dfd, x * dfn / raised)


def _noncentral_snedecor(dfn: Any, dfd: Any, nc: Any, f: Any) -> Any:
    y = _noncentral(partial(_snedecor_term, "betainc"), f, dfn, dfd, nc)
    return xp.where(nc < 0, math.nan, y)


def _snedecor_density_term(x: Any, raised: Any, dfn: Any, dfd: Any) -> Any:
    total = dfn * x + dfd
    return _beta_pdf(dfn * x / total, raised / 2, dfd / 2) * dfn * dfd / total**2


def _cauchy_quantile(p: Any) -> Any:
    tail = -1 / xp.tan(math.pi * (p - xp.rint(p)))
    return xp.where(abs(p - 0.5) < 0.25, xp.tan(math.pi * (p - 0.5)), tail)


def _stretched(name: str, scale: float, shift: float, factor: int = 1) -> Callable[..., Any]:
    return lambda n, x: factor * call(name, n, scale * x + shift)


_REAL: dict[str, Callable[..., Any]] = {
    "cbrt": xp.cbrt,
    "exp2": xp.exp2,
    "exp10": lambda x: 10.0**x,
    "round": xp.rint,
    "log_expit": lambda x: -xp.logaddexp(0.0, -x),
    "xlogy": partial(_xlogy, xp.log),
    "xlog1py": partial(_xlogy, xp.log1p),
    "huber": _huber,
    "pseudo_huber": _pseudo_huber,
    "voigt_profile": _voigt_profile,
    "chdtr": lambda v, x: call("gammainc", v / 2, x / 2),
    "chdtrc": lambda v, x: call("gammaincc", v / 2, x / 2),
    "chdtri": lambda v, p: 2 * call("gammainccinv", v / 2, p),
    "gdtr": lambda a, b, x: xp.where(x < 0, math.nan, call("gammainc", b, a * x)),
    "gdtrc": lambda a, b, x: xp.where(x < 0, math.nan, call("gammaincc", b, a * x)),
    "fdtr": partial(_snedecor, "betainc"),
    "fdtrc": partial(_snedecor, "betaincc"),
    "fdtri": _snedecor_quantile,
    "ncfdtr": _noncentral_snedecor,
    "pdtr": partial(_poisson, "gammaincc"),
    "pdtrc": partial(_poisson, "gammainc"),
    "bdtr": partial(_binomial, False),
    "bdtrc": partial(_binomial, True),
    "nbdtr": partial(_negative_binomial, "betainc"),
    "nbdtrc": partial(_negative_binomial, "betaincc"),
    "eval_chebyc": _stretched("eval_chebyt", 0.5, 0, 2),
    "eval_chebys": _stretched("eval_chebyu", 0.5, 0),
    "eval_sh_chebyt": _stretched("eval_chebyt", 2, -1),
    "eval_sh_chebyu": _stretched("eval_chebyu", 2, -1),
    "eval_sh_legendre": _stretched("eval_legendre", 2, -1),
}
# SciPy's distributions call these, which are private.
_REAL |= {
    "_beta_pdf": _beta_pdf,
    "_beta_ppf": lambda p, a, b: call("betaincinv", a, b, p),
    "_binom_pmf": lambda k, n, p: _beta_pdf(p, k + 1, n - k + 1) / (n + 1),
    "_binom_cdf": partial(_binomial, False),
    "_binom_sf": partial(_binomial, True),
    "_nbinom_pmf": lambda k, n, p: _beta_pdf(p, n, k + 1) * p / (n + k),
    "_nbinom_mean": lambda n, p: n * (1 - p) / p,
    "_nbinom_variance": lambda n, p: n * (1 - p) / (p * p),
    "_nbinom_skewness": lambda n, p: (2 - p) / xp.sqrt(n * (1 - p)),
    "_nbinom_kurtosis_excess": lambda n, p: (6 + p * p / (1 - p)) / n,
    "_nbinom_cdf": lambda k, n, p: call("betainc", n, k + 1, p),
    "_nbinom_sf": lambda k, n, p: call("betaincc", n, k + 1, p),
    "_ncx2_pdf": partial(on_values, chi_squared_density),
    "_ncx2_sf": partial(_noncentral, lambda x, df, _: call("gammaincc", df / 2, x / 2)),
    "_ncf_pdf": partial(_noncentral, _snedecor_density_term),
    "_ncf_sf": partial(_noncentral, partial(_snedecor_term, "betaincc")),
    "_cauchy_ppf": lambda p, loc, scale: loc + scale * _cauchy_quantile(p),
    "_cauchy_isf": lambda p, loc, scale: loc - scale * _cauchy_quantile(p),
    "_log1mexp": lambda x: xp.where(x < -1, xp.log1p(-xp.exp(x)), xp.log(-xp.expm1(x))),
}
_COMPLEX: dict[str, Callable[..., Any]] = {
    "expm1": xp.expm1,
    "log1p": xp.log1p,
    "erfcx": lambda z: call("wofz", 1j * z) if z.dtype.kind == "c" else call("erfcx", z),
}
COMPOSED = {
    name: _ufunc(name, compute, name in _COMPLEX) for name, compute in (_REAL | _COMPLEX).items()
}
