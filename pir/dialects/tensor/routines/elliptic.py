"""Elliptic integrals and functions. Carlson's RD gives their slopes without cancellation."""

import math
from typing import Any

from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.routines.rules import call, central_difference, routine
from pir.dialects.tensor.shapes import apply
from pir.ir import Value


def _rd(x: Any, y: Any, z: Any) -> Value:
    return call("elliprd", x, y, z)


def _rd_by_first(d: Value, x: Value, y: Value, z: Value) -> Value:
    """The exact formula is a divided difference, which is no use where `x` is close to `z`."""
    close = central_difference(lambda x: _rd(x, y, z), x, z / 100)
    return where(abs(x - z) < z / 10, close, (_rd(y, z, x) - d) / (2 * (x - z)))


def _rd_by_last(d: Value, x: Value, y: Value, z: Value) -> Value:
    """RD is homogeneous, of degree -3/2."""
    others = scale(x, _rd_by_first(d, x, y, z)) + scale(y, _rd_by_first(d, y, x, z))
    return -(1.5 * d + others) / z


def _delta(phi: Value, m: Value) -> Value:
    return apply("sqrt", 1 - m * apply("sin", phi) ** 2)


def _by_parameter(phi: Value, m: Value, is_first_kind: bool) -> Value:
    """Of an incomplete integral: that of the whole half turns, and that of the remaining angle."""
    turns = apply("round", phi / math.pi)
    sine = apply("sin", phi - math.pi * turns)
    square = apply("cos", phi) ** 2
    order = 1 if is_first_kind else -1
    whole = _rd(0.0, *(1.0, 1 - m)[::order])
    rest = _rd(square, *(1.0, 1 - m * sine * sine)[::order])
    return order * (sine**3 * rest + scale(2 * turns, whole)) / 6


def _jacobi(u: Value, m: Value) -> list[Value]:
    return [call("ellipj", u, m, result=k) for k in range(4)]


def _jacobi_by_argument(u: Value, m: Value) -> tuple[Value, ...]:
    sn, cn, dn, _ = _jacobi(u, m)
    return cn * dn, -sn * dn, -m * sn * cn, dn


def _jacobi_by_parameter(u: Value, m: Value) -> tuple[Value, ...]:
    sn, cn, dn, phi = _jacobi(u, m)
    turning = -dn * _by_parameter(phi, m, is_first_kind=True)
    return cn * turning, -sn * turning, -sn * (sn / 2 + m * cn * turning) / dn, turning


TABLE = {
    "ellipk": routine(m=lambda y, m: _rd(0.0, 1.0, 1 - m) / 6),
    "ellipkm1": routine(p=lambda y, p: -_rd(0.0, 1.0, p) / 6),
    "ellipe": routine(m=lambda y, m: -_rd(0.0, 1 - m, 1.0) / 6),
    "ellipkinc": routine(
        phi=lambda y, phi, m: 1 / _delta(phi, m), m=lambda y, phi, m: _by_parameter(phi, m, True)
    ),
    "ellipeinc": routine(
        phi=lambda y, phi, m: _delta(phi, m), m=lambda y, phi, m: _by_parameter(phi, m, False)
    ),
    "ellipj": routine(4, u=_jacobi_by_argument, m=_jacobi_by_parameter),
    "elliprf": routine(
        x=lambda f, x, y, z: -_rd(y, z, x) / 6,
        y=lambda f, x, y, z: -_rd(z, x, y) / 6,
        z=lambda f, x, y, z: -_rd(x, y, z) / 6,
    ),
    "elliprd": routine(
        x=_rd_by_first, y=lambda d, x, y, z: _rd_by_first(d, y, x, z), z=_rd_by_last
    ),
}
