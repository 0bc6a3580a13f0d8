"""Gradients and Hessian products go into SciPy's optimisers as they are."""

import numpy as np
import pytest
from scipy.optimize import minimize

import pir
import pir.numpy as xp


def misfit(x):
    """Rosenbrock's function, of square roots that a loop finds. Its least value is at ones."""
    square = xp.exp(x - 1)
    step = lambda y: (y + square / y) / 2  # noqa: E731
    y = pir.while_loop(lambda y: abs(y * y - square).max() > 1e-14, step, square + 1)
    return (100 * (y[1:] - y[:-1] ** 2) ** 2 + (1 - y[:-1]) ** 2).sum()


both = pir.jit(pir.value_and_grad(misfit))
hessp = pir.jit(lambda x, v: pir.jvp(pir.grad(misfit), (x,), (v,))[1])


@pytest.mark.parametrize(
    ("method", "second"),
    [
        ("L-BFGS-B", {}),
        ("BFGS", {}),
        ("Newton-CG", {"hessp": hessp}),
        ("trust-ncg", {"hessp": hessp}),
        ("trust-constr", {"hessp": hessp}),
        ("trust-exact", {"hess": pir.jit(pir.hessian(misfit))}),
    ],
)
def test_minimize(method, second):
    found = minimize(both, np.array([0.3, 1.4, 0.8]), jac=True, method=method, **second)
    np.testing.assert_allclose(found.x, 1, atol=2e-3)
