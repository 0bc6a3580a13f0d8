import math

import numpy as np
import pytest
from scipy import integrate, optimize

import pir
from tests.solvers.checks import assert_derivatives, assert_options, assert_same, compiled, sampled


def quad(*args, **options):
    return integrate.quad(*args, **options)[0]


def period(energy):
    """The integrand is singular at both ends, and they move."""
    turn = optimize.brentq(lambda x: x**4 - energy, 0, 9)
    return quad(lambda x: 1 / math.sqrt(energy - x**4), -turn, turn)


CLOSED_FORMS = {
    "steep ends": (
        lambda k: quad(lambda x: x**-0.6 * (k - x) ** (k - 1.3), 0, k),
        lambda k: k ** (k - 0.9) * math.gamma(0.4) * math.gamma(k - 0.3) / math.gamma(k + 0.1),
    ),
    "endless wave": (
        lambda k: quad(lambda x: 1 / (1 + x * x), 0, np.inf, weight="cos", wvar=4 * k),
        lambda k: math.pi / 2 * math.exp(-4 * k),
    ),
    "principal value": (
        lambda k: quad(lambda x: x * x, 0, 2, weight="cauchy", wvar=k),
        lambda k: 2 + 2 * k + k * k * math.log(2 / k - 1),
    ),
    "moving jump": (
        lambda k: quad(lambda x: 1.0 if x < k else k * x, 0, 2),
        lambda k: k + k * (4 - k * k) / 2,
    ),
    "reversed limits": (
        lambda k: quad(math.exp, 3 * k, k),
        lambda k: math.exp(k) - math.exp(3 * k),
    ),
    "empty range": (lambda k: quad(math.exp, 0.5, k), lambda k: math.exp(k)),
    "whole line": (
        lambda k: quad(lambda x, k: math.exp(-k * x * x), -np.inf, np.inf, args=k),
        lambda k: math.sqrt(math.pi / k),
    ),
    "lower tail": (lambda k: quad(lambda x: 1 / (1 + x * x), -np.inf, k), math.atan),
    "slow tail": (lambda k: quad(lambda x: x ** (-k - 1), 1, np.inf), lambda k: 1 / k),
    "overflow in the tail": (
        lambda k: quad(lambda z: math.exp(k * z / 4) * math.exp(-z * z / 8), -np.inf, np.inf),
        lambda k: math.sqrt(8 * math.pi) * math.exp(k * k / 8),
    ),
    "gamma": (lambda k: quad(lambda x: x ** (k - 1) * math.exp(-x), 0, np.inf), math.gamma),
    "turning points": (period, lambda k: math.gamma(0.25) ** 2 / math.sqrt(8 * math.pi) / k**0.25),
    "fixed jump": (lambda k: quad(lambda x: x * (x > 0.3), 0, k), lambda k: k * k / 2),
    "break points": (
        lambda k: quad(lambda x: x if x < k else 0.0, 0, 2, points=[5, k, 1, k]),
        lambda k: k * k / 2,
    ),
    "at rest": (
        lambda k: quad(lambda x: k * (k - 0.5) / (1e-4 + x * x), -1, 2),
        lambda k: k * (k - 0.5) * 100 * (math.atan(100) + math.atan(200)),
    ),
    "complex": (
        lambda k: quad(lambda x: np.exp(1j * k * x), 0, 1, complex_func=True).imag,
        lambda k: (1 - math.cos(k)) / k,
    ),
    "nested": (
        lambda k: integrate.dblquad(lambda y, x: k * x * y, 0, k, 0, lambda x: x)[0],
        lambda k: k**5 / 8,
    ),
}


@sampled(CLOSED_FORMS)
def test_derivatives(case):
    assert_same(case[0], 0.5, 1e-8)
    assert_derivatives(*case, 0.5, 1e-6)


X = np.linspace(0, 2, 9) ** 2
SAME_VALUES = {
    "cumulative_trapezoid": lambda k: integrate.cumulative_trapezoid(
        np.exp(k * X), k * X, initial=0
    ),
    "trapezoid": lambda k: integrate.trapezoid(np.outer(X, k * X), dx=k, axis=0),
    "simpson": lambda k: integrate.simpson(np.sin(k * X[1:]), x=k * X[1:]),
    "romb": lambda k: integrate.romb(np.sin(k * X)),
    "limit found to be infinite": lambda k: quad(lambda x: math.exp(-x), 0, np.inf if k > 0 else 1),
    "tplquad": lambda k: integrate.tplquad(
        lambda z, y, x: k * x + y * z * z, 0, 1, 0, k, 0, lambda x, y: x - y
    )[0],
    "nquad": lambda k: integrate.nquad(
        lambda x, y, k: x * y * y + k, [lambda y, k: (0, y), (k, 2)], [k]
    )[0],
}


@sampled(SAME_VALUES, always=2)
def test_values(case):
    assert_same(case, 0.5, 1e-12, engine="native")


def test_failure_warns_at_the_users_line():
    def rough(k):
        return integrate.quad(lambda x: math.sin(900 * k * x), 0, 9, limit=3)

    with pytest.warns(integrate.IntegrationWarning, match="maximum number") as caught:
        found = compiled(rough)(0.5)
    with pytest.warns(integrate.IntegrationWarning, match="maximum number"):
        np.testing.assert_allclose(found, rough(0.5))
    assert caught[0].filename == __file__
    with pytest.warns(integrate.IntegrationWarning):
        pir.jit(lambda k: quad(lambda x: k / x, 0, 1))(0.5)


def test_a_singularity_that_moves_must_be_named():
    def slope(is_named):
        f = lambda k: quad(lambda x: np.log(abs(x - k)), 0, 2, points=[k] if is_named else None)  # noqa: E731
        return pir.jit(pir.grad(f), engine="interpreter")(0.7)

    assert slope(True) == pytest.approx(math.log(0.7 / 1.3))
    with pytest.warns(pir.DerivativeWarning, match="name that place in `points`"):
        slope(False)


def test_options():
    tolerances = {"epsabs": 1e-12, "epsrel": 1e-12}
    assert_options(
        integrate.quad,
        lambda k, **o: integrate.quad(lambda x, *_: abs(x - k), 0, 3, **o)[:1],
        [
            {"args": 1, "full_output": 1, "limit": 99, **tolerances},
            {"points": [0.5], "complex_func": True},
            {"weight": "sin", "wvar": 2, "maxp1": 60, "limlst": 60, **tolerances},
            {"weight": "alg-loga", "wvar": (0.5, -0.7), "limit": 99, **tolerances},
        ],
        [{"wopts": 3}],
        1e-11,
    )
    assert_options(
        integrate.nquad,
        lambda k, **o: integrate.nquad(lambda x, *_: abs(x - k), [(0, 3)], **o)[:1],
        [{"args": (1,), "opts": [{"points": [0.5]}]}],
        [{"full_output": True}],
        1e-11,
    )
    for f, limits in ((integrate.dblquad, (0, 1) * 2), (integrate.tplquad, (0, 1) * 3)):
        call = lambda k, f=f, limits=limits, **o: f(lambda *x: k * x[0] * x[-1], *limits, **o)[:1]  # noqa: E731
        assert_options(f, call, [{"args": (3,), **tolerances}], [], 1e-11)
