"""The functions that SciPy writes in Python around routines that it does not export."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pir.capture import functions
from pir.dialects.tensor.routines import routines
from pir.dialects.tensor.routines.zeta import hurwitz, riemann
from pir.errors import InputError
from pir.ir.dtypes import FLOAT64, INT64
from pir.numpy import _functions as xp
from pir.numpy import _special
from pir.numpy._arguments import integer
from pir.numpy._operators import raise_if
from pir.numpy._special import gamma, gammaln
from pir.scipy.special._ufuncs import call, real_only
from pir.tracing.tracer import Tracer, apply, on_values

__all__ = [
    "comb", "factorial", "h1vp", "h2vp", "ivp", "jvp", "kvp", "lambertw", "logsumexp",
    "multigammaln", "perm", "polygamma", "softplus", "sph_harm_y", "spherical_in", "spherical_jn",
    "spherical_kn", "spherical_yn", "yvp", "zeta",
]  # fmt: skip

_HALLEY_STEPS = 5
_BRANCH_SERIES = (-1, 1, -1 / 3, 11 / 72, -43 / 540, 769 / 17280)


def _wide(name: str, x: Any) -> Any:
    return xp.astype(real_only(name, x), FLOAT64)


def _like(y: Any, *given: Any) -> Any:
    """In float32 if that is what the floats among the arguments promote to."""
    is_single = xp.result_type(*given, 1.0) in (np.float16, np.float32, np.complex64)
    return xp.astype(y, "F" if y.dtype.kind == "c" else "f") if is_single else y


def zeta(x: Any, q: Any = None) -> Any:
    s = _wide("zeta", x)
    if q is None:
        return _like(xp.where(s == math.inf, 1.0, on_values(riemann, s)), x)
    total = on_values(hurwitz, s, _wide("zeta", q))
    return _like(xp.select([s == 1, s < 1], [math.inf, math.nan], total), x, q)


def polygamma(n: Any, x: Any) -> Any:
    z = _wide("polygamma", x)
    if type(n) is int:
        if n == 0:
            return call("psi", z)
        if 0 < n < 100:
            return (-1.0) ** (n + 1) * math.factorial(n) * on_values(partial(hurwitz, n + 1), z)
    order = apply("stop_gradient", _wide("polygamma", n)) + 1
    return xp.where(order == 1, call("psi", z), (-1.0) ** order * gamma(order) * zeta(order, z))


def multigammaln(a: Any, d: Any) -> Any:
    d, a = integer(d, "`d`"), _wide("multigammaln", a)
    raise_if(xp.any(a <= (d - 1) / 2), ValueError, f"expected `a` above {(d - 1) / 2}")
    terms = gammaln(a[..., None] - np.arange(d) / 2)
    return d * (d - 1) / 4 * math.log(math.pi) + xp.sum(terms, axis=-1)


def comb(N: Any, k: Any, *, repetition: bool = False) -> Any:
    if repetition:
        return xp.where((xp.asarray(k) == 0) & (xp.asarray(N) >= 0), 1.0, comb(N + k - 1, k))
    N, k = xp.asarray(N), xp.asarray(k)
    return _like(xp.where((k <= N) & (k >= 0), call("binom", N, k), 0.0), N, k)


def perm(N: Any, k: Any) -> Any:
    N, k = xp.asarray(N), xp.asarray(k)
    return _like(xp.where((k <= N) & (k >= 0), call("poch", N - k + 1, k), 0.0), N, k)


def factorial(n: Any) -> Any:
    n = _wide("factorial", n)
    return xp.where(n < 0, 0.0, gamma(n + 1))


def softplus(x: Any) -> Any:
    return xp.logaddexp(0, x)


def _derivative(name: str, below: int, above: int) -> Callable[..., Any]:
    """Each derivative of a Bessel function is half a sum or a difference of its neighbours."""

    def function(v: Any, z: Any, n: int = 1) -> Any:
        if (n := integer(n, "`n`")) < 0:
            raise InputError(f"expected `n` not to be negative, found {n}")
        weights = (math.comb(n, k) * below ** (n - k) * above**k / 2**n for k in range(n + 1))
        order, x = _wide(name, v), z if name in routines() else xp.astype(z, complex)
        terms = [w * call(name, order + (2 * k - n), x) for k, w in enumerate(weights)]
        return _like(sum(terms[1:], terms[0]), v, z)

    return function


jvp, yvp = _derivative("jv", 1, -1), _derivative("yv", 1, -1)
h1vp, h2vp = _derivative("hankel1", 1, -1), _derivative("hankel2", 1, -1)
ivp, kvp = _derivative("iv", 1, 1), _derivative("kv", -1, -1)


def _of_half_order(kind: str, n: Any, z: Any, derivative: bool) -> Any:
    """A spherical function of a complex number."""
    y = call(f"{kind}v", n + 0.5, z)
    if derivative:
        y = n / z * y + (1 if kind == "i" else -1) * call(f"{kind}v", n + 1.5, z)
    y = math.sqrt(math.pi / 2) / xp.sqrt(z) * y
    at_zero = (n == 1) / 3 if derivative else n == 0
    return xp.where(z == 0, at_zero, y) if kind in "ji" else y


def _spherical(name: str) -> Callable[..., Any]:
    def function(n: Any, z: Any, derivative: bool = False) -> Any:
        n = xp.astype(n, INT64)
        if xp.asarray(z).dtype.kind == "c":
            return _of_half_order(name[-2], n, xp.astype(z, complex), derivative)
        y = call(name, n, x := _wide(name, z))
        slope: Any = routines()[name].slopes[1]
        return on_values(slope, y, n, x) if derivative else y

    return function


spherical_jn, spherical_yn = _spherical("spherical_jn"), _spherical("spherical_yn")
spherical_in, spherical_kn = _spherical("spherical_in"), _spherical("spherical_kn")


def sph_harm_y(n: Any, m: Any, theta: Any, phi: Any) -> Any:
    """Through Gegenbauer's polynomials, which are smooth at the poles."""
    n, m, theta = xp.asarray(n), xp.asarray(m), _wide("sph_harm_y", theta)
    order, sine = abs(m), xp.sin(theta)
    odd_product = gammaln(order + 0.5) + order * math.log(2) - math.log(math.pi) / 2
    size = xp.exp(odd_product + (gammaln(n - order + 1) - gammaln(n + order + 1)) / 2)
    size = size * xp.sqrt((2 * n + 1) / (4 * math.pi)) * xp.where(m > 0, 1 - 2 * (m % 2), 1)
    polynomial = call("eval_gegenbauer", n - order, order + 0.5, xp.cos(theta))
    polar = size * xp.where(sine < 0, -sine, sine) ** order * polynomial
    return xp.where(order > n, 0.0, polar) * xp.exp(1j * m * phi)


def orthogonal_polynomial(p: Any, v: Any) -> Any:
    """Calls an object such as `legendre(3)`, which may hold a formula beside its coefficients."""
    return functions.call(p._eval_func, v) if p._eval_func else xp.polyval(p.coeffs, v)


def _lambert_guess(z: Tracer, k: Tracer) -> tuple[Any, Any]:
    """Close enough for Halley's method to stay on branch `k`, and whether it is exact already."""
    is_above = ~xp.signbit(xp.imag(z))
    meets_principal = k == xp.where(is_above, -1, 1)
    root = xp.sqrt(2 * (math.e * z + 1)) * xp.where(k == 0, 1, -1)
    at_branch = sum(c * root**power for power, c in enumerate(_BRANCH_SERIES))
    first = xp.log(z) + 2j * math.pi * k
    guess = first - xp.log(first)
    on_cut = meets_principal & (xp.imag(z) == 0) & (xp.real(z) < 0) & (xp.real(z) > -1 / math.e)
    guess = xp.where(on_cut, xp.log(abs(z)) - xp.log(-xp.log(abs(z))), guess)
    is_small = (k == 0) & (abs(z - 1) < 2.5) & (xp.real(z) > -0.2 - 0.4 * abs(xp.imag(z)))
    guess = xp.where(is_small, xp.log1p(z), guess)
    is_near = abs(z + 1 / math.e) < xp.where(k == 0, 0.6, xp.where(meets_principal, 0.25, 0))
    return xp.where(is_near, at_branch, guess), is_near & (abs(root) < 1e-3)


def lambertw(z: Any, k: Any = 0, tol: Any = 1e-8) -> Any:
    """It always converges fully, which meets any `tol`."""
    given, z, k = z, xp.astype(z, complex), xp.asarray(k)

    def step(w: Any, z: Any) -> Any:
        error = w - xp.where(xp.real(w) < -700, -xp.exp(xp.log(-z) - w), z * xp.exp(-w))
        return w - error / (w + 1 - (w + 2) * error / (2 * w + 2))

    fixed = apply("stop_gradient", z)
    guess, is_exact = _lambert_guess(z, k)
    w = apply("stop_gradient", guess)
    for _ in range(_HALLEY_STEPS):
        w = step(w, fixed)
    # At the root, a step of a method of the third order triples the derivatives that are right.
    w = xp.where(is_exact, guess, step(step(w, z), z))
    ends = [(z == 0) & (k != 0), xp.isinf(z)]
    return _like(xp.select(ends, [-math.inf, xp.log(z) + 2j * math.pi * k], w), given)


def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    if not return_sign:
        return _special.logsumexp(a, axis, b, keepdims)
    a = real_only("logsumexp", a)
    weights = xp.ones_like(a) if b is None else real_only("logsumexp", b)
    up, down = (_special.logsumexp(a, axis, w, keepdims) for w in (weights, -weights))
    size = xp.where(xp.isnan(up), down, up)  # of a negative sum, the logarithm is NaN
    sign = xp.select([xp.isnan(size), size == -math.inf, xp.isnan(up)], [size, 0, -1], 1)
    return size, sign
