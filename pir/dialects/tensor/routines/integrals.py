"""The error functions, and the other integrals of elementary functions."""

import math

from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.routines.rules import call, exp, log, polynomial, real, routine
from pir.dialects.tensor.shapes import apply
from pir.ir import Value

_ROOT_PI, _ROOT_TWO = math.sqrt(math.pi), math.sqrt(2)
DOUBLE_FACTORIALS = [0.0, *(float(math.prod(range(1, 2 * k, 2))) for k in range(1, 21))]
ASYMPTOTIC_FROM = 8
"""From here on the equations of `erfcx` and `dawsn` cancel, and their series is exact."""
_EXPREL_SLOPE = [(k + 1) / math.factorial(k + 2) for k in range(18)]


def _normal_density(x: Value) -> Value:
    return exp(-x * x / 2) / (_ROOT_TWO * _ROOT_PI)


def _log_ndtr_slope(x: Value) -> Value:
    left = (_ROOT_TWO / _ROOT_PI) / call("erfcx", -x / _ROOT_TWO)
    return where(x < 0, left, _normal_density(x) / call("ndtr", x))


def _erfcx_slope(y: Value, x: Value) -> Value:
    far = polynomial(-0.5 / (x * x), DOUBLE_FACTORIALS)
    return where(x > ASYMPTOTIC_FROM, 2 / _ROOT_PI * far, 2 * x * y - 2 / _ROOT_PI)


def _dawsn_slope(y: Value, x: Value) -> Value:
    far = polynomial(0.5 / (x * x), DOUBLE_FACTORIALS)
    return where(abs(x) > ASYMPTOTIC_FROM, -far, 1 - 2 * x * y)


def _expn_slope(y: Value, n: Value, x: Value) -> Value:
    return where(real(n) < 1, -y * (1 + 1 / x), -call("expn", abs(n - 1), x))


def _exprel_slope(x: Value) -> Value:
    return where(abs(x) < 1, polynomial(x, _EXPREL_SLOPE), (exp(x) - call("exprel", x)) / x)


def _boxcox_by_power(logarithm: Value, power: Value) -> Value:
    return logarithm * logarithm * _exprel_slope(power * logarithm)


def _phase(x: Value) -> Value:
    return math.pi / 2 * x * x


def _logarithm_of_ratio(x: Value, y: Value) -> Value:
    return where(abs(x - y) < y / 2, apply("log1p", (x - y) / y), log(x) - log(y))


TABLE = {
    "ndtr": routine(x=lambda y, x: _normal_density(x)),
    "log_ndtr": routine(x=lambda y, x: _log_ndtr_slope(x)),
    "ndtri": routine(p=lambda y, p: _ROOT_TWO * _ROOT_PI * exp(y * y / 2)),
    "ndtri_exp": routine(x=lambda y, x: 1 / _log_ndtr_slope(y)),
    "erfcx": routine(x=_erfcx_slope),
    "erfi": routine(x=lambda y, x: 2 / _ROOT_PI * exp(x * x)),
    "erfcinv": routine(x=lambda y, x: -_ROOT_PI / 2 * exp(y * y)),
    "dawsn": routine(x=_dawsn_slope),
    "owens_t": routine(
        h=lambda y, h, a: -_normal_density(h) * apply("erf", a * h / _ROOT_TWO) / 2,
        a=lambda y, h, a: exp(-h * h * (1 + a * a) / 2) / (2 * math.pi * (1 + a * a)),
    ),
    "fresnel": routine(2, x=lambda x: (apply("sin", _phase(x)), apply("cos", _phase(x)))),
    "expi": routine(x=lambda y, x: exp(x) / x),
    "exp1": routine(x=lambda y, x: -exp(-x) / x),
    "expn": routine(degree=None, x=_expn_slope),
    "sici": routine(2, x=lambda x: (call("spherical_jn", 0, x), apply("cos", x) / x)),
    "shichi": routine(2, x=lambda x: (call("spherical_in", 0, x), apply("cosh", x) / x)),
    "spence": routine(x=lambda y, x: -1 / call("exprel", log(x))),
    "wrightomega": routine(x=lambda y, x: y / (1 + y)),
    "exprel": routine(x=lambda y, x: _exprel_slope(x)),
    "cosm1": routine(x=lambda y, x: -apply("sin", x)),
    "logit": routine(p=lambda y, p: 1 / (p * (1 - p))),
    "powm1": routine(x=lambda y, x, p: p * x ** (p - 1), p=lambda y, x, p: x**p * log(x)),
    "boxcox": routine(
        x=lambda y, x, p: x ** (p - 1), lmbda=lambda y, x, p: _boxcox_by_power(log(x), p)
    ),
    "boxcox1p": routine(
        x=lambda y, x, p: exp((p - 1) * apply("log1p", x)),
        lmbda=lambda y, x, p: _boxcox_by_power(apply("log1p", x), p),
    ),
    "inv_boxcox": routine(
        y=lambda x, y, p: x / (1 + p * y),
        lmbda=lambda x, y, p: -_boxcox_by_power(log(x), p) * x / (1 + p * y),
    ),
    "inv_boxcox1p": routine(
        y=lambda x, y, p: (1 + x) / (1 + p * y),
        lmbda=lambda x, y, p: -_boxcox_by_power(apply("log1p", x), p) * (1 + x) / (1 + p * y),
    ),
    "entr": routine(x=lambda y, x: -1 - log(x)),
    "rel_entr": routine(
        x=lambda z, x, y: 1 + _logarithm_of_ratio(x, y), y=lambda z, x, y: -apply("scale", x, 1 / y)
    ),
    "kl_div": routine(
        x=lambda z, x, y: _logarithm_of_ratio(x, y),
        y=lambda z, x, y: where(y == 0, 1 - apply("scale", x, 1 / y), (y - x) / y),
    ),
}
