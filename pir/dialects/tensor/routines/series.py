"""Hypergeometric series, and the orthogonal polynomials, which are those that terminate."""

from typing import Any

from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.routines.rules import call, real, routine
from pir.dialects.tensor.shapes import apply
from pir.ir import Value


def _lowered(name: str, factor: Any, n: Value, *operands: Any) -> Value:
    """A multiple of a polynomial whose degree is one less, and zero if the degree is 0."""
    return where(n == 0, 0.0, factor * call(name, n - 1, *operands))


def _legendre_slope(n: Value, x: Value) -> Value:
    return _lowered("eval_gegenbauer", 1, where(n < 0, -n - 1, n), 1.5, x)


def _chebyu_slope(y: Value, n: Value, x: Value) -> Value:
    return _lowered("eval_gegenbauer", 2 * apply("sign", n + 1), abs(n + 1) - 1, 2.0, x)


def _associated_slope(y: Value, m: Value, v: Value, x: Value) -> Value:
    above = (v + 1) * x * y - (v - m + 1) * call("lpmv", m, v + 1, x)
    return where(m == 0, _legendre_slope(v, x), above / ((1 - x) * (1 + x)))


def _shifted(name: str, factor: Any, *operands: Value) -> Value:
    *parameters, x = operands
    return apply("scale", factor, call(name, *(p + 1 for p in parameters), x))


TABLE = {
    "eval_legendre": routine(degree=None, x=lambda y, n, x: _legendre_slope(n, x)),
    "eval_chebyt": routine(degree=None, x=lambda y, n, x: _lowered("eval_chebyu", n, n, x)),
    "eval_chebyu": routine(degree=None, x=_chebyu_slope),
    "eval_hermite": routine(integer=None, x=lambda y, n, x: _lowered("eval_hermite", 2 * n, n, x)),
    "eval_hermitenorm": routine(
        integer=None, x=lambda y, n, x: _lowered("eval_hermitenorm", real(n), n, x)
    ),
    "eval_laguerre": routine(
        degree=None, x=lambda y, n, x: _lowered("eval_genlaguerre", -1, n, 1.0, x)
    ),
    "eval_genlaguerre": routine(
        degree=None, alpha=None, x=lambda y, n, a, x: _lowered("eval_genlaguerre", -1, n, a + 1, x)
    ),
    "eval_gegenbauer": routine(
        degree=None,
        alpha=None,
        x=lambda y, n, a, x: _lowered("eval_gegenbauer", 2 * a, n, a + 1, x),
    ),
    "eval_jacobi": routine(
        degree=None,
        alpha=None,
        beta=None,
        x=lambda y, n, a, b, x: _lowered("eval_jacobi", (n + a + b + 1) / 2, n, a + 1, b + 1, x),
    ),
    "lpmv": routine(m=None, v=None, x=_associated_slope),
    "hyp0f1": routine(v=None, z=lambda y, v, z: _shifted("hyp0f1", 1 / v, v, z)),
    "hyp1f1": routine(a=None, b=None, x=lambda y, a, b, x: _shifted("hyp1f1", a / b, a, b, x)),
    "hyperu": routine(a=None, b=None, x=lambda y, a, b, x: _shifted("hyperu", -a, a, b, x)),
    "hyp2f1": routine(
        a=None, b=None, c=None, z=lambda y, a, b, c, z: _shifted("hyp2f1", a * b / c, a, b, c, z)
    ),
}
