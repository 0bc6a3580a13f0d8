"""The routines of a complex argument, which comes as two operands and gives two results.

Complex numbers have been lowered to their parts by the time that a derivative is taken, so these
rules work on pairs. Each gives the complex derivative, and Cauchy and Riemann give the rest.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from pir.dialects.tensor.complex import Pair, choose
from pir.dialects.tensor.complex_formulas import divide, exp
from pir.dialects.tensor.routines.bessel import order_step
from pir.dialects.tensor.routines.integrals import ASYMPTOTIC_FROM, DOUBLE_FACTORIALS
from pir.dialects.tensor.routines.rules import (
    COMPLEX,
    Routine,
    call,
    central_difference,
    polynomial,
    routine,
)
from pir.dialects.tensor.shapes import apply, full_like
from pir.ir import Value

_ERF_SLOPE = 2 / math.sqrt(math.pi)


def _call(name: str, *operands: Any) -> Pair:
    *leading, z = operands
    return Pair(*(call(COMPLEX + name, *leading, z.re, z.im, result=k) for k in range(2)))


def _differences(function: Callable[[Value], Pair], x: Value, step: Value) -> Pair:
    real = central_difference(lambda x: function(x).re, x, step)
    return Pair(real, central_difference(lambda x: function(x).im, x, step))


def _holomorphic(slope: Callable[..., Pair], **others: Callable[..., Pair]) -> Routine:
    def parts(rule: Callable[..., Pair], is_turned: bool, *operands: Value) -> tuple[Any, Any]:
        w = rule(*operands[:-2], Pair(*operands[-2:]))
        return (w.times_i() if is_turned else w).parts

    leading: dict[str, Any] = {key: partial(parts, rule, False) for key, rule in others.items()}
    return routine(
        2, **leading, real=partial(parts, slope, False), imag=partial(parts, slope, True)
    )


def _cylinder(name: str, below: float, above: float) -> Routine:
    return _holomorphic(
        lambda v, z: _call(name, v - 1, z) * below + _call(name, v + 1, z) * above,
        v=lambda v, z: _differences(lambda v: _call(name, v, z), v, order_step(v, abs(z))),
    )


def _scaled(name: str, below: float, above: float, rate: Callable[[Pair], Any]) -> Routine:
    """Times `exp(s)`, which need not be holomorphic. `rate` has the slopes of `s` by both parts."""
    plain = _cylinder(name, below, above)

    def by_part(k: int, v: Value, *parts: Value) -> Any:
        z, slope = Pair(*parts), plain.slopes[1 + k]
        assert slope is not None
        return (Pair(*slope(v, *parts)) + _call(name, v, z) * rate(z)[k]).parts

    return plain._replace(slopes=[plain.slopes[0], partial(by_part, 0), partial(by_part, 1)])


def _faddeeva_slope(z: Pair) -> Pair:
    near = ((z * _call("wofz", z)).times_i() * 2 + _ERF_SLOPE).times_i()
    step = (z * z).conj() * (0.5 / abs(z) ** 4)
    far = (polynomial(step, DOUBLE_FACTORIALS) * _ERF_SLOPE).over_i()
    is_far = (abs(z) > ASYMPTOTIC_FROM) & (z.im * abs(z) ** 2 > 1e-3)  # it lacks `exp(-z^2)`
    return choose(is_far, far, near)


def _trigamma(z: Pair) -> Pair:
    """Left of the origin, digamma varies on the scale of the distance to the nearest pole."""
    pole = apply("minimum", apply("round", z.re), 0.0)
    return _differences(lambda x: _call("psi", Pair(x, z.im)), z.re, abs(z - pole) / 100)


_ROUTINES = {
    **{name: _cylinder(name, 0.5, -0.5) for name in ("jv", "yv", "hankel1", "hankel2")},
    "iv": _cylinder("iv", 0.5, 0.5),
    "kv": _cylinder("kv", -0.5, -0.5),
    **{
        name: _scaled(name, 0.5, -0.5, lambda z: (0.0, -apply("sign", z.im)))
        for name in ("jve", "yve")
    },
    "ive": _scaled("ive", 0.5, 0.5, lambda z: (-apply("sign", z.re), 0.0)),
    "kve": _scaled(
        "kve", -0.5, -0.5, lambda z: (1.0, Pair(full_like(z.re, 0), full_like(z.re, 1)))
    ),
    "wofz": _holomorphic(_faddeeva_slope),
    "erf": _holomorphic(lambda z: exp(-(z * z)) * _ERF_SLOPE),
    "erfc": _holomorphic(lambda z: exp(-(z * z)) * -_ERF_SLOPE),
    "erfi": _holomorphic(lambda z: exp(z * z) * _ERF_SLOPE),
    "gamma": _holomorphic(lambda z: _call("gamma", z) * _call("psi", z)),
    "loggamma": _holomorphic(partial(_call, "psi")),
    "psi": _holomorphic(_trigamma),
    "expi": _holomorphic(lambda z: divide(exp(z), z)),
    "exp1": _holomorphic(lambda z: -divide(exp(-z), z)),
}
TABLE = {COMPLEX + name: row for name, row in _ROUTINES.items()}
