"""The functions of `scipy.special` and their first two derivatives, against mpmath.

Errors are relative, into the far tails. `docs/science.md` states the bounds.
"""

import itertools
import re

import mpmath as mp
import numpy as np
import pytest
import scipy.special

import pir
from tests.ops.harness import THOROUGH

COUNT = 8 if THOROUGH else 2
BOUNDS = 1e-11, 1e-10, 1e-7
"""Of the value, and of the first and second derivatives."""

# `a..b` is a range, logarithmic if it is positive, and `±` takes both signs. `=` marks an argument
# that is not differentiated, and `#` one that is an integer.
CASES = """
    j0 ±1e-6..200: besselj(0, x)
    j1 ±1e-6..200: besselj(1, x)
    y0 1e-6..200: bessely(0, x)
    y1 1e-6..200: bessely(1, x)
    i0 ±1e-6..600: besseli(0, x)
    i1 ±1e-6..600: besseli(1, x)
    k0 1e-6..600: besselk(0, x)
    k1 1e-6..600: besselk(1, x)
    i0e ±1e-3..1e9: besseli(0, x) * exp(-abs(x))
    i1e ±1e-3..1e9: besseli(1, x) * exp(-abs(x))
    k0e 1e-3..1e9: besselk(0, x) * exp(x)
    k1e 1e-3..1e9: besselk(1, x) * exp(x)
    jv -3..30 1e-4..100: besselj(a, x)
    jve -3..30 1e-4..100: besselj(a, x)
    yv -3..30 1e-4..100: bessely(a, x)
    yve -3..30 1e-4..100: bessely(a, x)
    iv -3..30 1e-4..100: besseli(a, x)
    kv -3..30 1e-4..100: besselk(a, x)
    ive =0..9 1e-2..1e8: besseli(a, x) * exp(-x)
    kve =0..9 1e-2..1e8: besselk(a, x) * exp(x)
    yn #0..6 1e-2..50: bessely(a, x)
    kn #0..6 1e-2..50: besselk(a, x)
    jvp =0..6 1e-2..50: besselj(a, x, 1)
    yvp =0..6 1e-2..50: bessely(a, x, 1)
    ivp =0..6 1e-2..50: besseli(a, x, 1)
    kvp =0..6 1e-2..50: diff(lambda x: besselk(a, x), x)
    spherical_jn #0..6 ±1e-3..50: sign(x) ** a * spherical(besselj, a, abs(x))
    spherical_yn #0..6 ±1e-3..50: sign(x) ** (a + 1) * spherical(bessely, a, abs(x))
    spherical_in #0..6 ±1e-3..50: sign(x) ** a * spherical(besseli, a, abs(x))
    spherical_kn #0..6 1e-3..50: spherical(besselk, a, x)
    airy[0] -20..60: airyai(x)
    airy[3] -20..60: airybi(x, 1)
    struve =0..4 1e-2..15: struveh(a, x)
    modstruve =0..4 1e-2..15: struvel(a, x)
    psi 1e-9..1e12: digamma(x)
    psi -30..2: digamma(x)
    polygamma #1..12 1e-3..1e6: psi(int(a), x)
    polygamma #1..4 -9..0: psi(int(a), x)
    zeta 1.01..40 1e-2..1e3: zeta(a, x)
    zeta -30..30: zeta(x)
    loggamma 1e-9..1e9: loggamma(x)
    rgamma -30..100: rgamma(x)
    factorial 0..100: factorial(x)
    beta 1e-3..100 1e-3..100: beta(a, x)
    betaln 1e-3..1e3 1e-3..1e3: log(beta(a, x))
    poch 1e-2..1e9 -0.01..8: rf(a, x)
    binom -5..30 -3..12: binomial(a, x)
    comb 10..60 0..10: binomial(a, x)
    perm 10..60 0..10: ff(a, x)
    gammainc 1e-3..1e3 1e-6..30: gammainc(a, 0, x, regularized=True)
    gammainc 900..1100 900..1100: gammainc(a, 0, x, regularized=True)
    gammaincc 1e-3..30 1e-2..600: gammainc(a, x, regularized=True)
    betainc 1e-2..100 1e-2..30 1e-6..0.7: betainc(a, b, 0, x, regularized=True)
    betainc 300..400 300..400 0.4..0.55: betainc(a, b, 0, x, regularized=True)
    betaincc 1e-2..30 1e-2..100 0.2..0.9999: betainc(b, a, 0, 1 - x, regularized=True)
    stdtr 0.5..300 -40..3: student(a, x)
    chdtr 0.5..50 1e-3..60: gammainc(a / 2, 0, x / 2, regularized=True)
    chdtrc 0.5..50 1..600: gammainc(a / 2, x / 2, regularized=True)
    gdtr 0.5..2 1..9 1e-3..9: gammainc(b, 0, a * x, regularized=True)
    gdtrc 0.5..2 1..9 1..200: gammainc(b, a * x, regularized=True)
    fdtr 1..20 1..20 1e-6..9: betainc(a / 2, b / 2, 0, a * x / (a * x + b), regularized=True)
    fdtrc 1..20 1..20 0.3..1e6: betainc(b / 2, a / 2, 0, b / (a * x + b), regularized=True)
    pdtr #0..20 1..300: gammainc(a + 1, x, regularized=True)
    pdtrc #0..20 1e-3..20: gammainc(a + 1, 0, x, regularized=True)
    chndtr 0.1..40 =0.5..9 0.1..30: fsum(mixed(j, a, b, x) for j in range(110))
    ndtr -37..9: ncdf(x)
    log_ndtr ±1e-2..30: log1p(-ncdf(-x)) if x > 0 else log(ncdf(x))
    log_ndtr -1e6..0: log(ncdf(x))
    erfcx 1e-3..1e9: exp(x * x) * erfc(x)
    erfcx -20..12: exp(x * x) * erfc(x)
    erfi ±1e-3..25: erfi(x)
    dawsn ±1e-3..1e6: sqrt(pi) / 2 * exp(-x * x) * erfi(x)
    voigt_profile ±0.1..1e3 0.3..10 1e-3..10: re(faddeeva((a + 1j * x) / b)) / b / sqrt(2 * pi)
    owens_t ±0.1..5 ±0.1..2: npdf(a) * quad(lambda t: npdf(a * t) / (1 + t * t), [0, x])
    fresnel[0] ±1e-3..20: fresnels(x)
    fresnel[1] ±1e-3..20: fresnelc(x)
    expi ±1e-6..600: ei(x)
    exp1 1e-6..600: e1(x)
    expn #0..6 1e-3..300: expint(int(a), x)
    sici[0] ±1e-6..100: si(x)
    sici[1] 1e-6..100: ci(x)
    shichi[0] ±1e-6..100: shi(x)
    shichi[1] 1e-6..100: chi(x)
    spence 0.1..1.9: polylog(2, 1 - x)
    wrightomega -100..100: lambertw(exp(x))
    lambertw.real 1e-12..1e12: lambertw(x)
    lambertw.real -0.3678..0: lambertw(x)
    lambertw.imag -9..-0.37: im(lambertw(x))
    exprel ±1e-9..600: expm1(x) / x
    cosm1 ±1e-9..9: -2 * sin(x / 2) ** 2
    logit 1e-30..0.9: log(x / (1 - x))
    log_expit ±1e-3..600: -log1p(exp(-x))
    softplus ±1e-3..600: log1p(exp(x))
    powm1 0.1..9 ±1e-9..9: powm1(a, x)
    boxcox 0.1..99 ±1e-9..9: powm1(a, x) / x
    boxcox1p 1e-6..99 ±1e-9..9: powm1(1 + a, x) / x
    inv_boxcox -1..1 ±1e-9..0.9: exp(log1p(a * x) / x)
    inv_boxcox1p -1..1 ±1e-9..0.9: expm1(log1p(a * x) / x)
    xlogy -5..5 1e-30..1e30: a * log(x)
    xlog1py -5..5 1e-30..1e30: a * log1p(x)
    entr 1e-30..1e30: -x * log(x)
    rel_entr 1e-9..9 1e-9..9: a * log(a / x)
    kl_div 1e-9..9 1e-9..9: a * log(a / x) - a + x
    pseudo_huber 0.1..9 ±0.1..99: a * a * (sqrt(1 + (x / a) ** 2) - 1)
    ellipk ±1e-9..0.999: ellipk(x)
    ellipe ±1e-9..0.999: ellipe(x)
    ellipkm1 1e-12..9: ellipk(1 - x)
    ellipkinc -9..9 ±1e-6..0.99: ellipf(a, x)
    ellipeinc -9..9 ±1e-6..0.99: ellipe(a, x)
    ellipj[0] -9..9 1e-6..0.99: re(ellipfun("sn", a, x))
    ellipj[1] -9..9 1e-6..0.99: re(ellipfun("cn", a, x))
    ellipj[2] -9..9 1e-6..0.99: re(ellipfun("dn", a, x))
    elliprf 0.1..9 0.1..9 0.1..9: elliprf(a, b, x)
    elliprd 0.1..9 0.1..9 0.1..9: elliprd(a, b, x)
    eval_legendre #0..30 -1..1: legendre(a, x)
    eval_legendre =-4..9 -0.9..1: legendre(a, x)
    eval_chebyt #0..30 -2..2: chebyt(a, x)
    eval_chebyu #0..30 -2..2: chebyu(a, x)
    eval_hermite #0..30 -5..5: hermite(a, x)
    eval_hermitenorm #0..30 -5..5: hermite(a, x / sqrt(2)) / sqrt(2) ** a
    eval_laguerre #0..30 0..20: laguerre(a, 0, x)
    eval_genlaguerre #0..30 =0..4 0..20: laguerre(a, b, x)
    eval_gegenbauer #0..30 =0.1..4 -1..1: gegenbauer(a, b, x)
    eval_jacobi #0..30 =0..4 =0..4 -1..1: jacobi(a, b, c, x)
    lpmv #0..3 #3..9 -0.99..0.99: legenp(b, a, x)
    hyp0f1 =0.5..5 -30..30: hyp0f1(a, x)
    hyp1f1 =-3..3 =0.5..5 -30..30: hyp1f1(a, b, x)
    hyperu =0.5..3 =0.5..3 40..900: hyperu(a, b, x)
    hyp2f1 =-2..3 =0..3 =0.5..5 -9..0.9: hyp2f1(a, b, c, x)
"""
INVERSES = """
    ndtri 1e-100..0.9: ncdf(x)
    ndtri_exp -1e4..-0.1: log(ncdf(x))
    erfcinv 1e-100..1.9: erfc(x)
    gammaincinv 0.3..100 1e-20..0.9: gammainc(a, 0, x, regularized=True)
    gammainccinv 0.3..100 1e-20..0.9: gammainc(a, x, regularized=True)
    chdtri 1..100 1e-20..0.9: gammainc(a / 2, x / 2, regularized=True)
    betaincinv 0.5..30 0.5..30 1e-20..0.9: betainc(a, b, 0, x, regularized=True)
    betainccinv 0.5..30 4..30 1e-9..0.9: betainc(a, b, x, 1, regularized=True)
    stdtrit 1..100 1e-12..0.9: student(a, x)
    fdtri 1..20 1..20 1e-9..0.9: betainc(a / 2, b / 2, 0, a * x / (a * x + b), regularized=True)
"""
"""Each with the function that it inverts."""


def student(df, t):
    tail = mp.betainc(df / 2, 0.5, 0, df / (df + t * t), regularized=True) / 2
    return tail if t < 0 else 1 - tail


def mixed(j, x, df, nc):
    weight = mp.exp(-nc / 2) * (nc / 2) ** j / mp.factorial(j)
    return weight * mp.gammainc(df / 2 + j, 0, x / 2, regularized=True)


NAMES = vars(mp) | {
    "mixed": mixed,
    "student": student,
    "spherical": lambda f, n, x: mp.sqrt(mp.pi / (2 * x)) * f(n + 0.5, x),
    "faddeeva": lambda z: mp.exp(-z * z / 2) * mp.erfc(-1j * z / mp.sqrt(2)),
}


def draw(text, random):
    low, high = map(float, text.lstrip("±=#").split(".."))
    if "#" in text:
        return random.integers(low, high + 1, COUNT)
    # One point in each of COUNT equal parts, so that both tails are met.
    share = random.permutation((np.arange(COUNT) + random.uniform(size=COUNT)) / COUNT)
    x = low * (high / low) ** share if low > 0 else low + (high - low) * share
    return x * random.choice([-1, 1], COUNT) if "±" in text else x


def differences(function, row, free):
    """The value, the gradient and the Hessian, by central differences in 70 digits."""
    steps = {i: abs(row[i]) * mp.mpf(10) ** -14 for i in free}

    def at(*moves):
        return function(
            *(x + sum(s * steps[i] for i, s in moves if i == k) for k, x in enumerate(row))
        )

    y, sides = at(), {i: (at((i, 1)), at((i, -1))) for i in free}
    first = [(sides[i][0] - sides[i][1]) / (2 * steps[i]) for i in free]
    second = {(i, i): (sum(sides[i]) - 2 * y) / steps[i] ** 2 for i in free}
    for i, j in itertools.combinations(free, 2):
        total = at((i, 1), (j, 1)) + at((i, -1), (j, -1)) - sum(sides[i] + sides[j]) + 2 * y
        second[i, j] = second[j, i] = total / (2 * steps[i] * steps[j])
    return [y], first, [second[i, j] for i in free for j in free]


def inverted(forward, start):
    def inverse(*row):
        *shapes, p = row
        near = mp.mpf(start(*map(float, row)))
        residual = lambda x: forward(*shapes, x) / p - 1  # noqa: E731
        return mp.findroot(residual, (near, near * (1 + mp.mpf(1e-14))), tol=1e-120)

    return inverse


def lines():
    cases = [
        (x, is_inverse) for is_inverse, t in enumerate((CASES, INVERSES)) for x in t.split("\n")
    ]
    found = [pytest.param(x.strip(), y, id=x.split(":")[0].strip()) for x, y in cases if x]
    return found if THOROUGH else found[1::23]


@pytest.mark.parametrize(("line", "is_inverse"), lines())
def test_within_its_bounds(line, is_inverse):
    head, formula = line.split(": ", 1)
    name, *ranges = head.split()
    name, part = re.fullmatch(r"(\w+)(.*)", name).groups()
    real, pick = getattr(scipy.special, name), eval(f"lambda y: y{part}")
    exact = eval(f"lambda {', '.join([*'abc'[: len(ranges) - 1], 'x'])}: {formula}", dict(NAMES))
    exact = inverted(exact, real) if is_inverse else exact
    random = np.random.default_rng(0)
    columns = [draw(text, random) for text in ranges]
    free = [i for i, text in enumerate(ranges) if text[0] not in "=#"]

    def function(moving, *row):
        row = [moving[free.index(i)] if i in free else x for i, x in enumerate(row)]
        return pick(real(*row))

    def everything(*row):
        moving = np.array([row[i] for i in free])
        return [f(moving, *row) for f in (function, pir.grad(function), pir.hessian(function))]

    found = pir.jit(pir.vmap(everything), engine="interpreter")(*columns)
    beyond = []
    for k, row in enumerate(zip(*columns, strict=True)):
        with mp.workdps(70):
            wanted = differences(exact, [mp.mpf(float(x)) for x in row], free)
        # A derivative that is exactly 0 comes out of the differences as their rounding.
        inverses = 1 / np.abs([row[i] for i in free])
        floors = [0], 1e-35 * inverses, np.outer(1e-25 * inverses, inverses).ravel()
        for order, bound in enumerate(BOUNDS):
            for x, y, floor in zip(
                np.ravel(found[order][k]), wanted[order], floors[order], strict=True
            ):
                error = float(abs(x - y) / max(abs(y), floor * abs(wanted[0][0]), 1e-290))
                beyond += [] if error <= bound else [(order, f"{error:.1e}", *map(float, row))]
    assert not beyond, str(beyond[:4])
