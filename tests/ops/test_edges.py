"""Zeros, infinities, kinks and singular matrices, where the plain formulas go wrong."""

import numpy as np
import pytest
import scipy.special

import pir
from executor import Executor
from pir import numpy as xp
from pir.numpy import linalg

RANK_TWO = np.arange(9.0).reshape(3, 3) * [1, 1, 0]


def polar(a):
    u, _, vh = linalg.svd(a)
    return (u @ vh)[0, 1]


GRADIENTS = {
    "prod with a zero": (xp.prod, [2, 0, 3], 0, [0, 6, 0]),
    "prod with two zeros": (xp.prod, [0, 0, 3], 0, [0, 0, 0]),
    "cumprod with a zero": (lambda v: xp.cumprod(v).sum(), [2, 0, 3], 2, [1, 8, 0]),
    "powers of zero": (lambda x: x**0 + x**1 + x**2, 0, 1, 1),
    "traced powers of zero": (lambda x: (x ** xp.arange(3)).sum(), 0, 1, 1),
    "logsumexp": (pir.special.logsumexp, [1000, 1000, -np.inf], 1000.693147, [0.5, 0.5, 0]),
    "logaddexp of equals": (lambda v: xp.logaddexp(*v), [1000, 1000], 1000.693147, [0.5, 0.5]),
    "masked softmax": (lambda v: pir.special.softmax(v)[0], [0, 0, -np.inf], 0.5, [0.25, -0.25, 0]),
    "expit far out": (lambda v: pir.special.expit(v).sum(), [-800, 800], 1, [0, 0]),
    "maximum of itself": (lambda x: xp.maximum(x, x), 2, 2, 1),
    "norm squared at zero": (lambda v: linalg.norm(v) ** 2, [0, 0], 0, [0, 0]),
    "norm at zero": (linalg.norm, [0, 0], 0, [0, 0]),
    "hypot squared at zero": (lambda v: xp.hypot(*v) ** 2, [0, 0], 0, [0, 0]),
    "std of equals": (xp.std, [2, 2], 0, [0, 0]),
    "max with a tie": (xp.max, [3, 3, 1], 3, [0.5, 0.5, 0]),
    "relu at zero": (pir.nn.relu, 0, 0, 0),
    "sinc at zero": (pir.grad(xp.sinc), 0, 0, -(np.pi**2) / 3),
    "interp at a knot": (lambda x: xp.interp(x, [0, 1, 2], [0, 1, 4]), 1, 1, 3),
    "singular det": (linalg.det, RANK_TWO, 0, [[0, 0, -3], [0, 0, 6], [0, 0, -3]]),
    "equal eigenvalues": (lambda a: linalg.eigh(a)[0].sum(), np.eye(2), 2, np.eye(2)),
    "equal singular values": (polar, np.eye(2), 0, [[0, 0.5], [-0.5, 0]]),
}


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradient(name, engine):
    function, x, value, gradient = GRADIENTS[name]
    found = pir.jit(pir.value_and_grad(function), engine=engine)(np.array(x, float))
    np.testing.assert_allclose(found[0], value, atol=1e-6)
    np.testing.assert_allclose(found[1], gradient, atol=1e-12)


def test_second_derivatives_at_zeros():
    hessian = pir.jit(pir.hessian(xp.prod), engine="interpreter")(np.array([0.0, 0, 3]))
    assert hessian.tolist() == [[0, 3, 0], [3, 0, 0], [0, 0, 0]]
    hessian = pir.jit(pir.hessian(linalg.det), engine="interpreter")(np.zeros((2, 2)))
    assert hessian.reshape(4, 4).tolist() == np.diag([1, -1, -1, 1])[::-1].tolist()


@pytest.mark.parametrize("squared", [lambda n: n**2, lambda n: n * n, xp.square])
def test_a_squared_norm_curves_at_zero(squared):
    hessian = pir.hessian(lambda v: squared(linalg.norm(v)))
    assert pir.jit(hessian, engine="interpreter")(np.zeros(2)).tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("square", [lambda n: n**2, lambda n: n * n])
def test_a_squared_norm_is_built_as_written_and_computed_without_the_root(square, optimize, engine):
    builder = pir.Builder()
    v = builder.input("v", (2,))
    norm = builder.op("tensor.sqrt", builder.op("tensor.sum", v * v))
    builder.output("y", y := square(norm))
    assert y.op.operands[0] is norm
    executor = Executor(builder.finish(), engine=engine, optimize=optimize)
    assert executor.run({"v": np.ones(2)})["y"] == 2 != np.sqrt(2.0) ** 2


def test_logsumexp_keeps_a_tiny_term():
    assert pir.special.logsumexp([0, -40]) == pytest.approx(np.exp(-40), rel=1e-14, abs=0)


def test_the_derivatives_of_gammaln_are_polygammas():
    x, function = np.array([1e-3, 0.5, 1, 7.3, 1e4, 1e200, -0.5, -3.2]), pir.special.gammaln
    for order in range(3):
        function = pir.grad(lambda x, inner=function: inner(x).sum())
        found = pir.jit(function, engine="interpreter")(x)
        np.testing.assert_allclose(found, scipy.special.polygamma(order, x), 1e-12, 1e-13)


def test_arithmetic_is_numpys(engine):
    def arithmetic(a, b, nan, single):
        return a // b, a % b, xp.maximum(nan, 1), nan != nan, single * 0.1

    *found, product = pir.jit(arithmetic, engine=engine)(-7, 2, np.nan, np.float32(3))
    np.testing.assert_array_equal(found, [-4, 1, np.nan, True])
    np.testing.assert_array_equal(product, np.float32(3) * 0.1, strict=True)


def test_integer_division_never_traps(engine):
    divide = pir.jit(lambda a, b: (a // b, a % b), engine=engine)
    assert divide(np.int64(7), np.int64(0)) == (0, 0)
    assert divide(np.int64(-(2**63)), np.int64(-1)) == (-(2**63), 0)


def test_a_nan_fails_every_comparison_in_a_loops_condition(engine):
    def trips(error):
        loop = lambda holds: pir.while_loop(lambda n: holds & (n < 3), lambda n: n + 1, 0)  # noqa: E731
        return loop(error > 1e-6), loop(~(error <= 1e-6))

    assert pir.jit(trips, engine=engine)(np.float64("nan")) == (0, 3)


@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky, lambda a: linalg.svd(a / 0)])
def test_a_failed_factorization_is_numpys_error_at_the_users_line(function, engine):
    with pytest.raises(np.linalg.LinAlgError, match=r"test_edges.py:\d+: tensor.\w+: the"):
        pir.jit(function, engine=engine)(RANK_TWO)


def test_the_slopes_of_a_determinant_that_is_out_of_range(engine):
    slope = pir.jit(pir.grad(xp.linalg.det), engine=engine)
    for x in 1e-200, 1e200:
        expected = np.diag([x, x, 0 if x < 1 else np.inf])
        np.testing.assert_allclose(slope(np.diag([x, x, 1.0])), expected, rtol=1e-12)
