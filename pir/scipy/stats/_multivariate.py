"""Densities of vectors and matrices. Each class is a frozen distribution."""

import inspect
import math
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from scipy.stats import _multivariate as originals

from pir.capture.numerics import check_matrix
from pir.capture.unwinding import fail_if
from pir.dialects.tensor.routines.gamma import split_power
from pir.errors import NeedsPythonError, ShapeError
from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy._arguments import of_rank
from pir.numpy._libraries import public_name
from pir.numpy._signatures import lacking, parameters_of, read_call, untraceable
from pir.numpy._special import gammaln, logsumexp
from pir.scipy._objects import StandIn, as_result, methods
from pir.scipy.special._composed import multigammaln
from pir.scipy.special._ufuncs import COMPOSED
from pir.scipy.special._ufuncs import call as special
from pir.scipy.stats._integrals import integral
from pir.tracing.tracer import value_of, wrap

_xlogy = COMPOSED["xlogy"]
_EPSILON = float(np.finfo(float).eps)


def _squeezed(y: Any) -> Any:
    return as_result(xp.squeeze(y))


def _as_matrix(given: Any, size: Any = None) -> Any:
    """A number stands for a multiple of the identity, and a vector for a diagonal."""
    a = xp.astype(given.covariance if isinstance(given, stats.Covariance) else given, float)
    a = a * xp.eye(size or 1) if a.ndim == 0 else xp.diag(a) if a.ndim == 1 else a
    size = size or a.shape[0]
    if a.shape != (size, size):
        raise ShapeError(f"expected a matrix of shape {(size, size)}, found {a.shape}")
    return a


def _log_determinant(factor: Any) -> Any:
    return 2 * xp.sum(xp.log(linalg.diagonal(factor)), axis=-1)


class _Density(StandIn):
    def logpdf(self, x: Any) -> Any:
        raise NotImplementedError

    def pdf(self, x: Any) -> Any:
        return xp.exp(self.logpdf(x))


class _Ellipse:
    """Squared distances from a centre, as a covariance matrix measures them."""

    def __init__(self, centre: Any, matrix: Any, allow_singular: bool) -> None:
        size = None if centre is None else xp.asarray(centre).size
        self.matrix = _as_matrix(matrix, size)
        self.size = self.matrix.shape[0]
        self.centre = xp.zeros(self.size) if centre is None else xp.ravel(xp.astype(centre, float))
        self.allow_singular = allow_singular

    def offsets(self, x: Any) -> Any:
        x = xp.astype(x, float)
        x = x[..., None] if x.ndim == 0 or (x.ndim == 1 and self.size == 1) else x
        return x - self.centre

    def measure(self, x: Any) -> tuple[Any, Any, Any]:
        """The distances, the log of the determinant, and the rank."""
        offsets = self.offsets(x)
        if self.allow_singular:
            return self._within_span(offsets)
        check_matrix("cholesky", self.matrix)
        factor = linalg.cholesky(self.matrix)
        white = linalg.solve_triangular(factor, offsets.reshape(-1, self.size).T, lower=True)
        distances = xp.sum(white * white, axis=0).reshape(offsets.shape[:-1])
        return distances, _log_determinant(factor), self.size

    def _within_span(self, offsets: Any) -> tuple[Any, Any, Any]:
        """With SciPy's thresholds for an eigenvalue to be zero, and for a point to be outside."""
        values, vectors = linalg.eigh(self.matrix)
        noise = 1e6 * _EPSILON * xp.max(abs(values))
        fail_if(values[0] < -noise, ValueError, "expected a positive semidefinite matrix")
        is_kept, squares = values > noise, (offsets @ vectors) ** 2
        kept = xp.where(is_kept, values, 1.0)
        distances = xp.sum(xp.where(is_kept, squares / kept, 0.0), axis=-1)
        is_outside = xp.sum(xp.where(is_kept, 0.0, squares), axis=-1) > (1e3 * noise) ** 2
        return xp.where(is_outside, math.inf, distances), xp.sum(xp.log(kept)), xp.sum(is_kept)


def _orthant(factor: Any, first: Any, *others: Any) -> Any:
    """The chance that `factor @ z` lies below these limits, for a standard normal `z`."""
    limit = first / factor[0, 0]
    if not others:
        return special("ndtr", limit)

    def given(z: Any, *others: Any) -> Any:
        rest = (x - factor[i, 0] * z for i, x in enumerate(others, 1))
        return xp.exp(-z * z / 2) / math.sqrt(2 * math.pi) * _orthant(factor[1:, 1:], *rest)

    chance = integral(given, xp.minimum(limit, 0) - 9, xp.minimum(limit, 9), *others)
    return xp.where(xp.isnan(limit) | xp.any(xp.isnan(others), axis=0), math.nan, chance)


class Normal(_Density):
    kind = originals.multivariate_normal_frozen

    def __init__(self, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> None:
        self._ellipse = ellipse = _Ellipse(mean, cov, allow_singular)
        self.mean, self.cov, self.dim = ellipse.centre, ellipse.matrix, ellipse.size

    def logpdf(self, x: Any) -> Any:
        distances, log_determinant, rank = self._ellipse.measure(x)
        return _squeezed(-(rank * math.log(2 * math.pi) + log_determinant + distances) / 2)

    def cdf(self, x: Any) -> Any:
        if self.dim > 3 or self._ellipse.allow_singular:
            found = "`allow_singular`" if self.dim <= 3 else "more than 3 variables"
            raise NeedsPythonError(f"{self.name}.cdf cannot be traced with {found}")
        offsets, factor = self._ellipse.offsets(x), linalg.cholesky(self.cov)
        return _squeezed(_orthant(factor, *xp.unstack(offsets, axis=-1)))

    def logcdf(self, x: Any) -> Any:
        return xp.log(self.cdf(x))

    def entropy(self) -> Any:
        _, log_determinant, rank = self._ellipse.measure(self.mean)
        return (rank * math.log(2 * math.pi * math.e) + log_determinant) / 2


class Student(_Density):
    kind = originals.multivariate_t_frozen

    def __init__(self, loc: Any = None, shape: Any = 1, df: Any = 1) -> None:
        self._ellipse, self.df = _Ellipse(loc, shape, False), xp.astype(df, float)
        self.loc, self.shape = self._ellipse.centre, self._ellipse.matrix
        fail_if(~(self.df > 0), ValueError, "expected `df` to be positive")

    def logpdf(self, x: Any) -> Any:
        (distances, log_determinant, size), df = self._ellipse.measure(x), self.df
        height = math.lgamma(size / 2) - special("betaln", df / 2, size / 2)
        y = height - size / 2 * xp.log(df / 2) - (df + size) / 2 * xp.log1p(distances / df)
        y = xp.where(df == math.inf, -distances / 2, y)
        return _squeezed(y - (size * math.log(2 * math.pi) + log_determinant) / 2)


class Dirichlet(_Density):
    kind = originals.dirichlet_frozen

    def __init__(self, alpha: Any) -> None:
        self.alpha = of_rank(xp.astype(alpha, float), 1)
        fail_if(xp.any(self.alpha <= 0), ValueError, "expected each `alpha` to be positive")

    def logpdf(self, x: Any) -> Any:
        """The components are along the first axis, and the last of them may be left out."""
        x, size = of_rank(xp.astype(x, float), 1, 2), len(self.alpha)
        if len(x) == size - 1:
            x = xp.concat([x, 1 - xp.sum(x, axis=0, keepdims=True)])
        if len(x) != size:
            raise ShapeError(f"expected {size} or {size - 1} components in `x`, found {len(x)}")
        is_outside = xp.any((x < 0) | (x > 1)) | xp.any(abs(xp.sum(x, axis=0) - 1) > 1e-9)
        fail_if(is_outside, ValueError, "expected `x` to lie in the simplex")
        is_pole = xp.any((x.T == 0) & (self.alpha < 1))
        fail_if(is_pole, ValueError, "expected `x` to be positive where `alpha` is below 1")
        return _squeezed(xp.sum(_xlogy(self.alpha - 1, x.T), axis=-1) - self._log_beta())

    def _log_beta(self) -> Any:
        return xp.sum(gammaln(self.alpha)) - gammaln(xp.sum(self.alpha))

    def mean(self) -> Any:
        return _squeezed(self.alpha / xp.sum(self.alpha))

    def var(self) -> Any:
        return self.mean() * (1 - self.mean()) / (xp.sum(self.alpha) + 1)

    def entropy(self) -> Any:
        gaps = special("psi", xp.sum(self.alpha)) - special("psi", self.alpha)
        return self._log_beta() + xp.sum((self.alpha - 1) * gaps)


class Multinomial(StandIn):
    kind = originals.multinomial_frozen

    def __init__(self, n: Any, p: Any) -> None:
        """The last probability is what the others leave."""
        p = xp.astype(p, float)
        rest = 1 - xp.sum(p[..., :-1], axis=-1, keepdims=True)
        last = xp.where(abs(p[..., -1:] - rest) > 10 * _EPSILON, rest, p[..., -1:])
        self.n, self.p = xp.asarray(n), xp.concat([p[..., :-1], last], axis=-1)

    def _counts(self, x: Any) -> Any:
        x = xp.astype(x, float)
        if x.shape[-1:] != self.p.shape[-1:]:
            raise ShapeError(f"expected {self.p.shape[-1]} counts in `x`, found shape {x.shape}")
        return x

    def _logarithm(self, x: Any, log_powers: Any) -> Any:
        y = gammaln(self.n + 1) + xp.sum(log_powers - gammaln(x + 1), axis=-1)
        is_invalid = (self.n < 0) | xp.any((self.p < 0) | (self.p > 1), axis=-1)
        is_outside = xp.any((x < 0) | (x % 1 != 0), axis=-1) | (xp.sum(x, axis=-1) != self.n)
        return xp.select([is_invalid, is_outside], [math.nan, -math.inf], y)

    def logpmf(self, x: Any) -> Any:
        x = self._counts(x)
        return as_result(self._logarithm(x, _xlogy(x, self.p)))

    def pmf(self, x: Any) -> Any:
        x = self._counts(x)
        factors, log_powers = map(wrap, split_power(*map(value_of, (self.p, x, xp.log(self.p)))))
        return as_result(xp.prod(factors, axis=-1) * xp.exp(self._logarithm(x, log_powers)))


class Wishart(_Density):
    kind = originals.wishart_frozen
    _is_inverse = False

    def __init__(self, df: Any = None, scale: Any = None) -> None:
        self.scale = _as_matrix(1.0 if scale is None else scale)
        self.df = xp.astype(len(self.scale) if df is None else df, float)

    def logpdf(self, x: Any) -> Any:
        """Several matrices are stacked along the last axis."""
        x, size, df = xp.astype(x, float), len(self.scale), self.df
        if size == 1:
            x = x.reshape(-1, 1, 1)
        else:
            x = xp.moveaxis(x, 2, 0) if x.ndim == 3 else _as_matrix(x, size)[None]
        factor, own = linalg.cholesky(x), linalg.cholesky(self.scale)
        above, below = xp.broadcast_arrays(*(factor, own)[:: -1 if self._is_inverse else 1])
        trace = xp.sum(linalg.solve_triangular(below, above, lower=True) ** 2, axis=(1, 2))
        ratio = _log_determinant(above) - _log_determinant(below) - size * math.log(2)
        y = df * ratio - (size + 1) * _log_determinant(factor) - trace
        return _squeezed(y / 2 - multigammaln(df / 2, size))


class InverseWishart(Wishart):
    kind = originals.invwishart_frozen
    _is_inverse = True


class KernelEstimate(_Density):
    """One that SciPy has made, from data that is not traced."""

    kind = stats.gaussian_kde

    def __init__(self, original: Any) -> None:
        self._original = original

    def logpdf(self, x: Any) -> Any:
        kde, points = self._original, xp.atleast_2d(xp.astype(x, float))
        points = points.T if points.shape == (1, kde.d) else points
        if len(points) != kde.d:
            raise ShapeError(f"expected points of dimension {kde.d}, found {len(points)}")
        whiten = linalg.inv(linalg.cholesky(kde.covariance))
        offsets = (whiten @ points)[:, :, None] - (whiten @ kde.dataset)[:, None]
        total = logsumexp(-xp.sum(offsets * offsets, axis=0) / 2, axis=1, b=kde.weights)
        return as_result(total + (_log_determinant(whiten) - kde.d * math.log(2 * math.pi)) / 2)

    def evaluate(self, points: Any) -> Any:
        return self.pdf(points)

    __call__ = evaluate


def _freeze(kind: Any, dist: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The arguments are read by SciPy's signature, so that one which `kind` lacks is refused."""
    theirs, ours = parameters_of(dist.__call__), parameters_of(kind)
    given, options = read_call(theirs, ours, args, kwargs)
    options.pop("seed", None)  # it serves only `rvs`
    if names := lacking(theirs, ours, options):
        return untraceable(
            dist, public_name(kind.kind).removesuffix("_frozen"), names, args, kwargs
        )
    return kind(*given, **options)


def _unfrozen(kind: Any, method: str, dist: Any, /, *args: Any, **kwargs: Any) -> Any:
    options = inspect.signature(getattr(dist, method)).bind(*args, **kwargs).arguments
    point = [options.pop("x")] if "x" in options else []
    return getattr(_freeze(kind, dist, **options), method)(*point)


def _of_class(kind: Any, parameters: str, of_a_point: str, others: str = "") -> dict[str, Any]:
    name = kind.kind.__name__.removesuffix("_frozen")

    def convert(frozen: Any) -> Any:
        return kind(*(getattr(frozen, parameter) for parameter in parameters.split()))

    unfrozen = f"{of_a_point} {others}".split()
    return {
        f"{name}_gen.__call__": partial(_freeze, kind),
        **{f"{name}_gen.{method}": partial(_unfrozen, kind, method) for method in unfrozen},
        **methods(f"{name}_frozen", convert, of_a_point),
    }


METHODS = {
    **methods("gaussian_kde", KernelEstimate, "__call__ evaluate pdf logpdf"),
    **_of_class(Normal, "mean cov allow_singular", "pdf logpdf cdf logcdf", "entropy"),
    **_of_class(Student, "loc shape df", "pdf logpdf"),
    **_of_class(Dirichlet, "alpha", "pdf logpdf", "mean var entropy"),
    **_of_class(Multinomial, "n p", "pmf logpmf"),
    **_of_class(Wishart, "df scale", "pdf logpdf"),
    **_of_class(InverseWishart, "df scale", "pdf logpdf"),
}
