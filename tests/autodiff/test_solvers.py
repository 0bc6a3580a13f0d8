"""Implicit derivatives, against closed forms and NumPy's dense solves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pir
import pir.numpy as xp


def by_iteration(a):
    return pir.fixed_point(lambda y, a: (y + a / y) / 2, 1, a)


def by_newton(a):
    return pir.root(lambda y, a: y * y - a, 1, a)


both = pytest.mark.parametrize("sqrt", [by_iteration, by_newton])


@both
def test_third_order(sqrt):
    for a, b, c in [(pir.grad, pir.jacfwd, pir.grad), (pir.jacfwd, pir.grad, pir.jacfwd)]:
        assert_allclose(pir.jit(a(b(c(sqrt))), engine="interpreter")(3.0), 3 / 8 * 3**-2.5)


@both
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_in_lanes_and_loops(sqrt, dtype, engine):
    def fourth_root(a):
        return pir.fori_loop(0, 2, lambda _, y: sqrt(y), a)

    a = np.array([1, 2, 1e6], dtype)
    found = pir.jit(pir.vmap(pir.grad(fourth_root)), engine=engine)(a)
    assert_allclose(found, a**-0.75 / 4, rtol=30 * np.finfo(dtype).eps, strict=True)


def test_nothing_is_recorded_and_the_rule_survives_text():
    program = pir.parse(str(pir.trace(by_iteration, 4.0)))
    gradient = pir.differentiate(program, "a")
    assert not {"cf.push", "cf.append"} & {op.name for op in gradient.block.walk()}


@pytest.mark.parametrize("n", [5, 60])
def test_system_that_is_no_contraction(n, engine):
    """A cyclic shift, on which restarted GMRES gains nothing until a cycle is as long as it."""
    matrix = np.roll(np.eye(n), 1, 0) * np.linspace(1, 2, n)

    def first(b):
        return pir.root(lambda x: matrix @ x - b, xp.zeros(n))[0]

    value, gradient = pir.jit(pir.value_and_grad(first), engine=engine)(np.arange(n) + 1.0)
    assert_allclose(value, np.linalg.solve(matrix, np.arange(n) + 1.0)[0])
    assert_allclose(gradient, np.linalg.inv(matrix)[0], atol=1e-12)


def test_trees(engine):
    def solve(w, b):
        step = lambda s: {"h": xp.tanh(w @ s["h"] + b * s["c"]), "c": xp.cos(s["h"].mean())}  # noqa: E731
        return pir.fixed_point(step, {"h": xp.zeros(20), "c": 0.0}, tol=1e-15)

    rng = np.random.default_rng(0)
    pir.check_grads(solve, (rng.normal(size=(20, 20)) / 9, rng.normal(size=20)), engine=engine)


def test_newton_is_damped(engine):
    assert_allclose(pir.jit(lambda a: pir.root(lambda x: xp.atan(x - a), 9.0), engine=engine)(1), 1)


@pytest.mark.parametrize(
    ("message", "f"),
    [
        ("fixed_point did not", lambda a: pir.fixed_point(lambda x: 2 * x + a, 1.0)),
        ("fixed_point did not", lambda a: pir.fixed_point(lambda x: a - x, 3.0, max_steps=9)),
        ("root did not", lambda a: pir.root(lambda x: x * x + a, 1.0, max_steps=20)),
        ("root's solver did not", lambda a: pir.root(lambda x: x - a, 0.0, solver=lambda f, x: x)),
        ("singular", pir.grad(lambda a: pir.root(lambda x: x**3 - a + 1, 0.0))),
    ],
)
def test_failure_is_an_error(message, f, engine):
    with pytest.raises(pir.ConvergenceError, match=rf"test_solvers\.py:\d+: .*{message}"):
        pir.jit(f, engine=engine)(1.0)


@pytest.mark.parametrize(
    ("message", "f", "options"),
    [
        (r"a result of shape \[\]", lambda x: x[None], {}),
        ("a result with the structure", lambda x: (x, x), {}),
        ("`tol` to be a number", xp.cos, {"tol": -1}),
        ("`max_steps` to be a number", xp.cos, {"max_steps": None}),
    ],
)
def test_faults(message, f, options):
    with pytest.raises(pir.Error, match=rf"test_solvers\.py:\d+: .*{message}"):
        pir.fixed_point(f, np.float64(1), **options)


DOTTIE = 0.7390851332151607


@pytest.mark.parametrize("scale", [1e-20, 1e12])
def test_each_unknown_is_found_at_its_own_scale(scale, engine):
    def step(x, a):
        return xp.stack([(x[0] + a * scale**2 / x[0]) / 2, xp.cos(x[1]), x[2] / 2])

    def residual(x, a):
        return xp.stack([x[0] ** 2 - a * scale**2, x[1] ** 3 - 4 * x[0] ** 2 / scale**2, x[2] ** 2])

    def both(a):
        start = np.array([scale, 10.0, 1.0])
        return pir.fixed_point(step, start, a), pir.root(residual, start, a)

    fixed, zero = pir.jit(both, engine=engine)(2.0)
    assert_allclose([*fixed[:2], *zero[:2]], [2**0.5 * scale, DOTTIE, 2**0.5 * scale, 2], 1e-11)
    assert abs(fixed[2]) < 1e-20 > abs(zero[2])


@pytest.mark.parametrize("mode", [pir.jacfwd, pir.jacrev])
def test_derivatives_of_mixed_scales(mode):
    units, matrix = np.array([1e15, 1, 1e-15]), np.array([[3.0, 1, 1], [1, 4, 2], [0, 1, 5]])

    def solution(b):
        return pir.root(lambda x: (matrix @ (x / units) - b) * units[::-1], xp.zeros(3))

    found = pir.jit(mode(solution), engine="interpreter")(np.ones(3))
    assert_allclose(found, units[:, None] * np.linalg.inv(matrix), 1e-7)


def test_rounding_is_not_mistaken_for_a_step():
    """The middle unknown is 0 but for the rounding of its neighbours."""
    n, tiny = 41, 1e-10
    matrix = np.eye(n) - (np.eye(n, k=1) + np.eye(n, k=-1)) / 3
    b = np.sin(np.linspace(-1, 1, n)) * 1e11

    def solutions(b):
        zero = pir.root(lambda x: matrix @ x - b, xp.zeros(n), max_steps=8)
        fixed = pir.fixed_point(lambda x: x - matrix @ x + b, xp.ones(n), max_steps=200)
        return zero, fixed, pir.root(lambda x: xp.exp(x) - 1 - tiny, 0.0)

    *found, small = pir.jit(solutions, engine="interpreter")(b)
    assert_allclose(found, [np.linalg.solve(matrix, b)] * 2, 1e-10, 1e-2)
    assert_allclose(small, tiny, 1e-5)


@pytest.mark.parametrize(
    "solve",
    [
        lambda x: pir.fixed_point(lambda x: xp.stack([x[0], 1 - x[1]]), x, max_steps=50),
        lambda x: pir.root(lambda x: xp.stack([x[0] - 1e14, x[1] ** 2 + 1]), x, max_steps=20),
        lambda x: pir.root(lambda x: x - np.array([1e14, 9]), 0 * x, solver=lambda g, _: x),
    ],
)
def test_a_large_unknown_hides_no_failure(solve):
    with pytest.raises(pir.ConvergenceError):
        pir.jit(solve, engine="interpreter")(np.array([1e14, 3.0]))


def test_a_stiff_system_is_factored():
    n = 301
    second = np.eye(n, k=1) + np.eye(n, k=-1) - 2 * np.eye(n)

    def middle(load):
        return pir.root(lambda u: xp.diff(xp.pad(u, 1), 2) + load * xp.exp(u), xp.zeros(n))[n // 2]

    load, u = 1 / (n + 1) ** 2, np.zeros(n)
    for _ in range(6):
        jacobian = second + np.diag(load * np.exp(u))
        u -= np.linalg.solve(jacobian, second @ u + load * np.exp(u))
    wanted = u[n // 2], np.linalg.solve(jacobian, -np.exp(u))[n // 2]
    assert_allclose(pir.jit(pir.value_and_grad(middle))(load), wanted, 1e-9)


def test_redundant_equations():
    def residual(x):
        return xp.stack([x[0] + x[1] - 2] * 2)

    assert_allclose(pir.jit(lambda x: pir.root(residual, x), engine="interpreter")(np.zeros(2)), 1)
