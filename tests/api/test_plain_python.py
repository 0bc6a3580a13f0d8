"""Whatever takes a user's function takes one in plain Python."""

import numpy as np
import pytest

import pir
import pir.numpy as xp


def power(x):
    y = x
    while y < 10:
        y = y * x
    return np.array([y, x])[0]


def by_jvp(x):
    f = pir.custom_jvp(power)
    f.defjvps(lambda t, y, x: t * 6 * power(x) / x)
    return f(x)


def by_vjp(x):
    f = pir.custom_vjp(power)
    f.defvjp(lambda x: (power(x), x), lambda x, g: (g * 6 * power(x) / x,))
    return f(x)


def by_op(x):
    op = pir.define_op("plain.power")(lambda x: x)
    op.kernel(power)
    op.vjp(lambda g, y, x: g * 6 * power(x) / x)
    return op(x)


def halving(g, y):
    while abs(g(y)) > 1e-12:
        y = y - g(y) / 2
    return y


def residual(y, x):
    return y - power(x)


@pytest.mark.parametrize(
    "f",
    [
        by_jvp,
        by_vjp,
        by_op,
        pir.checkpoint(power),
        pir.no_capture(lambda x: x**6),
        lambda x: pir.fixed_point(lambda y: (y + power(x)) / 2, 0.0),
        lambda x: pir.root(residual, 0.0, x),
        lambda x: pir.root(residual, 0.0, x, solver=halving),
    ],
)
def test_wrapped(f):
    assert float(f(1.5)) == pytest.approx(11.390625)
    assert pir.jit(pir.grad(f), engine="interpreter")(1.5) == pytest.approx(45.5625)


def test_derivatives():
    found = [pir.jit(d(power), engine="interpreter")(1.5) for d in (pir.jacrev, pir.hessian)]
    assert found == [45.5625, 151.875]
    pir.check_grads(power, [1.5], engine="interpreter")


def test_plan_and_view():
    x = pir.distributed.spec([4], pir.Mesh(2), [0])
    assert "all-reduce" in str(pir.distributed.plan(lambda x: power(xp.sum(x)), x))
    assert "cf.while" in pir.view(power, 1.5, wrt="x").html
