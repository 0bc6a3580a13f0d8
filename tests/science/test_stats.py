"""The distributions of `scipy.stats` on traced values, against SciPy's own results."""

import sys
import warnings
from unittest.mock import Mock

import numpy as np
import pytest
from scipy import stats

import pir
from tests.ops.harness import THOROUGH
from tests.science.checks import check_program
from tests.sources import function_of

# An int is a shape that is not differentiated.
DISTRIBUTIONS = """
    norm; gamma 2.3; poisson 3.4; t 4.5; beta 2.2 0.7; binom 12 0.3; lognorm 0.6; expon; uniform
    cauchy; laplace; logistic; chi2 3.3; chi 3.3; f 5.1 9.2; invgamma 3.1; halfnorm; halfcauchy
    weibull_min 1.7; gumbel_r; gumbel_l; pareto 2.6; lomax 1.9; rayleigh; maxwell; triang 0.3
    genextreme 0.0; genextreme -0.2; genpareto 0.0; genpareto -0.3; truncnorm -0.8 1.7; fisk 3.1
    skewnorm 2.5; invgauss 0.4; exponnorm 1.5; nakagami 2.1; loguniform 0.1 3.0; gennorm 1.3
    gompertz 0.9; vonmises 2.5; bernoulli 0.3; nbinom 4.5 0.4; geom 0.3; betabinom 9 2.3 0.7
    hypergeom 30 12 6; randint 3 9; zipf 3.5; skellam 3.1 1.7; rice 0.8; ncx2 4 1.5
    ncf 3.2 9.1 1.5
"""
SPECS = [x.strip() for x in DISTRIBUTIONS.replace("\n", ";").split(";") if x.strip()]


def quietly(function, *args):
    with warnings.catch_warnings(action="ignore"):
        return function(*args)


def assert_slope(gradients, function, arguments):
    moves = [np.random.default_rng(1).normal(size=np.shape(x)) for x in arguments]
    ahead, behind = (
        quietly(function, *(x + h * d for x, d in zip(arguments, moves, strict=True)))
        for h in (1e-6, -1e-6)
    )
    found = sum(map(np.vdot, gradients, moves))
    assert found == pytest.approx((ahead - behind) / 2e-6, 1e-5, abs=1e-6)


@pytest.mark.filterwarnings("ignore::pir.DerivativeWarning")
@pytest.mark.parametrize("spec", SPECS if THOROUGH else SPECS[1:2])
def test_univariate(spec):
    name, *given = spec.split()
    dist, shapes = getattr(stats, name), list(map(eval, given))
    is_discrete = isinstance(dist, stats.rv_discrete)
    names = ["pmf", "logpmf"] if is_discrete else ["pdf", "logpdf"]
    names, quantiles = [*names, "cdf", "sf", "logcdf", "logsf"], ["ppf", "isf"]
    if name == "vonmises":  # a search through integrals takes the interpreter minutes
        quantiles = []
    free = np.array([x for x in shapes if type(x) is float] + [0.4, 1.3])

    def frozen(p):
        rest = iter(p)
        chosen = [next(rest) if type(x) is float else x for x in shapes]
        return dist(*chosen, loc=2) if is_discrete else dist(*chosen, p[-2], scale=p[-1])

    def values(p, x, q):
        d = frozen(p)
        return [getattr(d, n)(x) for n in names] + [getattr(d, n)(q) for n in quantiles]

    def total(p, x, q):
        found = values(p, inside if is_discrete else x, q)
        return sum(np.sum(np.where(np.isfinite(y), y, 0)) for y in found)

    q = np.array([0.05, 0.45, 0.93])
    inside = frozen(free).ppf(q)
    x = np.array([*inside, inside[1] + (name != "hypergeom") / 4, -9, 15, np.nan])
    edges = np.array([*q, 0, 1, -0.1, np.nan])
    found = pir.jit(values, engine="interpreter")(free, x, edges)
    for n, a, b in zip(names + quantiles, found, quietly(values, free, x, edges), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-14, err_msg=n)
    arguments = free, x[:4], q
    assert_slope(
        pir.jit(pir.grad(total, (0, 1, 2)), engine="interpreter")(*arguments), total, arguments
    )


class Quadratic(stats.rv_continuous):
    def _pdf(self, x, a):
        return (a + 3 * x * x) / (a + 1)

    def _cdf(self, x, a):
        return (a * x + x**3) / (a + 1)


COV = np.array([[2.0, 0.3, -0.4], [0.3, 1.0, 0.2], [-0.4, 0.2, 1.5]])
NAMES = {
    **{name: getattr(stats, name) for name in stats.__all__},
    "np": np,
    "COV": COV,
    "prior": stats.lognorm(0.5, scale=np.array([1.0, 2.0, 3.0])),
    "counts": stats.poisson(3.0),
    "cloud": stats.multivariate_normal([0.1, 0.2, 0.3], COV),
    "shares": stats.dirichlet([2.0, 3.0, 0.7]),
    "line": stats.gaussian_kde([0.1, 0.5, 1.7], weights=[1, 2, 3]),
    "plane": stats.gaussian_kde(COV[:2]),
    "own": Quadratic(a=0, b=1),
}
EXPRESSIONS = """
    norm.logpdf(x=v, loc=m, scale=v[0]), norm.cdf(v[0]), norm.logsf(40 * v), prior.logpdf(v)
    multivariate_normal.logpdf(m, v, m @ m.T + COV), cloud.logpdf(v), cloud.pdf(m[None] + v)
    gamma.logpdf(v, a=m), gamma(v[0], scale=2).mean(), beta(*v[:2]).std(), norm(v).entropy()
    norm.logpdf(v, scale=-v[0]), uniform(v[0], 1).logpdf(v + 0.1), expon.logpdf(v - 1)
    t.interval(v[0], 5, v[1]), uniform(*v[:2]).support(), lognorm.median(v), nbinom.var(4, v[0])
    poisson.logpmf([0, 3], v[:2]), counts.cdf(4 * v) * v, binom.logpmf([0, 4, 5], 4, v[0])
    multivariate_normal.cdf(m[:, :2], v[:2], COV[:2, :2] * v[2]), norminvgauss.cdf(v, 2, v[0])
    nct.logpdf(v, 6 * v[0], v[1]), nct.cdf(v[0], 6 * v[1], v[2]), nct.sf(9 * v[0], 40, v[1])
    own.logpdf(v, v[1]), own(v[1], scale=2).ppf(v[0]), own.sf(v, 0.5)
    multivariate_normal(v).logpdf(m), multivariate_normal(v, v).pdf(v), cloud.pdf(v[0])
    multivariate_normal(v[0], v[1]).logpdf(v), multivariate_normal(v, COV * v[0]).entropy()
    multivariate_normal.logpdf([[1, 0, 0], [1, 1, 1]], None, np.diag(v * [1, 1, 0]), True)
    multivariate_t.logpdf(m, v, COV * v[0], df=3 + v[1]), multivariate_t(v, df=np.inf).pdf(m)
    line(v), line.logpdf(v[0]), plane.pdf(v[:2]), plane.logpdf(m[:2])
    dirichlet.logpdf(m / m.sum(0), v), shares.logpdf(v[:2] / 3), dirichlet(v).entropy()
    multinomial.logpmf([[1, 2, 3], [1, 1, 1]], 6, v / v.sum()), dirichlet.var(v)
    wishart.logpdf(m @ m.T + COV, 4 + v[0], COV), invwishart(5, v).logpdf(COV), wishart(3).pdf(v)
"""
LINES = [line.strip() for line in EXPRESSIONS.strip().splitlines()]


@pytest.mark.filterwarnings("ignore::pir.DerivativeWarning")
@pytest.mark.parametrize("line", LINES if THOROUGH else LINES[:2])
def test_ways_to_call(line):
    function = function_of("v, m", f"[{line}]", **NAMES)
    arguments = np.array([0.4, 1.2, 0.9]), np.random.default_rng(0).uniform(0.5, 2, (3, 3))

    def total(v, m):
        return sum(np.sum(np.where(np.isfinite(y), y, 0)) for y in map(np.array, function(v, m)))

    both = pir.jit(lambda *xs: (function(*xs), pir.grad(total, (0, 1))(*xs)), engine="interpreter")
    values, gradients = both(*arguments)
    for found, wanted in zip(values, quietly(function, *arguments), strict=True):
        assert np.shape(found) == np.shape(wanted)
        np.testing.assert_allclose(found, wanted, rtol=1e-9)
    assert_slope(gradients, total, arguments)


def test_a_handler_catches_an_indefinite_covariance():
    def function(rho):
        try:
            return stats.multivariate_normal.logpdf([0.1, 0.2], [0, 0], [[1, rho], [rho, 1]])
        except ValueError:
            return -np.inf

    compiled = pir.jit(function, engine="interpreter")
    assert [compiled(0.5), compiled(1.5)] == pytest.approx([function(0.5), -np.inf])


def test_a_draw_between_calls_compiles_nothing(monkeypatch):
    prior, jit = stats.norm(1, 2), sys.modules["pir.api.jit"]
    monkeypatch.setattr(jit, "Compilation", Mock(wraps=jit.Compilation))
    function = pir.jit(lambda x: prior.logpdf(x) + stats.expon.logpdf(x), engine="interpreter")
    for _ in range(2):
        function(abs(prior.rvs()))
    assert jit.Compilation.call_count == 1


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("landau.logpdf(v)", NotImplementedError, r"landau.logpdf cannot be traced.*pir.callback"),
        ("norm(v).expect()", NotImplementedError, r"scipy.stats.norm.expect cannot be traced"),
        ("multivariate_t(v, allow_singular=True)", pir.Error, "with `allow_singular`"),
        ("multivariate_normal.logpdf(v, v, -COV)", ValueError, "positive definite"),
        ("shares.logpdf(v)", ValueError, "simplex"),
        ("gamma.logpdf(v)", TypeError, "'a'"),
    ],
)
def test_errors(expression, error, message):
    with pytest.raises(error, match=message):
        pir.trace(function_of("v", expression, **NAMES), np.ones(3))(np.ones(3))


@pytest.mark.parametrize(
    ("expression", "polynomial"),
    [
        ("stats.binom.pmf(1, 3, p)", [0, 3, -6]),
        ("stats.binom.pmf(2, 3, 1 - p)", [0, 3, -6]),
        ("stats.binom.pmf(2, 3, p)", [0, 0, 3]),
        ("stats.binom.pmf(600, 1200, p)", [0, 0, 0]),
        ("stats.binom.sf(1, 3, p)", [0, 0, 3]),
        ("stats.bernoulli.pmf(1, p)", [0, 1, 0]),
        ("stats.nbinom.pmf(1, 2, 1 - p)", [0, 2, -4]),
        ("stats.poisson.pmf(1, p)", [0, 1, -1]),
        ("stats.poisson.sf(1, p)", [0, 0, 0.5]),
        ("stats.multinomial.pmf([1, 2], 3, [p, 1 - p])", [0, 3, -6]),
    ],
)
def test_derivatives_at_the_end_of_a_parameters_range(expression, polynomial):
    function = function_of("p", expression, stats=stats)

    def everything(p):
        return pir.jvp(pir.value_and_grad(function), (p,), (1.0,))

    (value, slope), (_, curvature) = pir.jit(everything, engine="interpreter")(0.0)
    assert [value, slope, curvature / 2] == pytest.approx(polynomial)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "expression",
    [
        "stats.skew(x)",
        "stats.entropy(x, x[::-1])",
        "np.prod(stats.gamma.stats(x[0], scale=x[1]))",
        "stats.linregress(x, x * x).slope",
        "stats.poisson(x[0]).stats(moments='v')",
        "stats.ttest_1samp(x, 0.0).pvalue",
    ],
)
def test_summaries(expression):
    function = function_of("x", expression, stats=stats, np=np)
    check_program(function, [0.3, 0.9, 0.5, 1.7], "interpreter")


def test_a_class_with_only_a_density_that_has_been_used():
    class Ramp(stats.rv_continuous):
        def _pdf(self, x, a):
            return a * x ** (a - 1)

    ramp = Ramp(a=0, b=1)
    assert ramp.cdf(0.5, 2.0) == pytest.approx(0.25)  # this fills SciPy's caches
    slope = pir.jit(pir.grad(lambda a: ramp.cdf(0.5, a)), engine="interpreter")
    assert slope(2.0) == pytest.approx(0.25 * np.log(0.5))
