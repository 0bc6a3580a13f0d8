"""Derivatives at equal eigenvalues and singular values, against NumPy's finite differences."""

import numpy as np
import pytest
from numpy.linalg import eigh, eigvalsh, lstsq, pinv, svd
from numpy.testing import assert_allclose

import pir


def matrix(rows, columns, values):
    rng = np.random.default_rng(rows * columns)
    u, v = (np.linalg.qr(rng.normal(size=(n, len(values))))[0] for n in (rows, columns))
    return u * values @ v.T


def symmetric(values):
    q = matrix(len(values), len(values), np.ones(len(values)))
    return q * values @ q.T


def along_a_line(f, a):
    """A weighted sum of `f`, as a function of the distance from `a` in a random direction."""
    rng = np.random.default_rng(1)
    push, weights = rng.normal(size=a.shape), rng.normal(size=np.shape(f(a)))
    return lambda t: np.sum(weights * f(a + t * push))


def differences(f, order, h=2e-3):
    steps = np.arange(-3, 4) * h
    return np.polynomial.Polynomial.fit(steps, [f(t) for t in steps], 6).deriv(order)(0)


def polar(a):
    u, _, vt = svd(a, full_matrices=a.shape[-2] == a.shape[-1])
    return u @ vt


def turned_polar(a):
    u, _, vt = svd(a)
    return vt.T @ u.T


def sliced_polar(a):
    u, s, vt = svd(a)
    return u[:, : len(s)] @ vt[: len(s)]


def kabsch(a):
    u, _, vt = svd(a)
    return u @ np.diag(np.array([1.0, 1.0, -1.0])) @ vt


def projector(a):
    v = eigh(a)[1][:, :2]
    return v @ v.T


def exponential(a):
    w, v = eigh(a)
    return v * np.exp(w) @ v.T


def logarithm(a):
    w, v = eigh(a)
    return (v * np.log(w) @ v.T)[0, 1]  # at the identity, every cotangent of this is zero


def leading(a):
    u, s, vt = svd(a, full_matrices=False)
    return u[:, :1] * s[:1] @ vt[:1]


SMOOTH = {
    "pinv, square": (pinv, matrix(3, 3, [1, 1, 1])),
    "pinv, stacked": (pinv, np.stack([matrix(4, 2, [2, 2]), np.eye(4, 2)])),
    "pinv, low rank": (lambda a: pinv(a, 0.2), matrix(5, 4, [1, 1, 0, 0])),
    "pinv, cut": (lambda a: pinv(a, 0.7), matrix(4, 5, [1, 1, 0.4, 0.4])),
    "lstsq, tall": (lambda a: lstsq(a, np.arange(4.0))[0], matrix(4, 3, [2, 2, 2])),
    "lstsq, wide": (lambda a: lstsq(a, np.arange(2.0))[0], np.eye(2, 3)),
    "polar, nearly": (polar, matrix(3, 3, [1, 1 + 1e-10, 1 + 1e-13])),
    "polar, wide": (polar, matrix(2, 4, [3, 3])),
    "polar, sliced": (sliced_polar, matrix(4, 2, [1, 1])),
    "polar, turned": (turned_polar, np.eye(3)),
}
ONCE = {
    "nuclear norm": (lambda a: np.linalg.norm(a, "nuc"), matrix(3, 4, [1, 1, 1])),
    "energy at rest": (lambda a: np.sum((svd(a)[1] - 1) ** 2), matrix(3, 3, [1, 1, 1])),
    "largest value": (lambda a: eigvalsh(a)[::-1][0], symmetric([1, 1, 2])),
    "rank one": (leading, matrix(4, 3, [2, 0, 0])),
    "distinct": (exponential, symmetric([1, 1.001, 2])),
}
IN_REVERSE = {
    "kabsch": (kabsch, matrix(3, 3, [2, 2, 1])),
    "projector": (projector, symmetric([0, 0, 1, 1])),
    "sum by hand": (lambda a: eigvalsh(a)[0] + eigvalsh(a)[1], symmetric([1, 1, 2])),
}
UNDEFINED = {
    "exponential": (exponential, symmetric([1, 1, 2])),
    "logarithm": (logarithm, np.eye(3)),
    "smallest value": (lambda a: eigvalsh(a)[0], symmetric([1, 1, 2])),
    "spectral norm": (lambda a: np.linalg.norm(a, 2), matrix(3, 3, [1, 1, 1])),
    "one vector": (lambda a: eigh(a)[1][:, 0], symmetric([1, 1, 2])),
    "kabsch": (kabsch, matrix(3, 3, [2, 1, 1])),
    "polar": (polar, matrix(3, 3, [1, 0, 0])),
}


def slope(f):
    return lambda t: pir.jvp(f, (t,), (1.0,))[1]


def at_zero(f, engine="interpreter"):
    return pir.jit(f, engine=engine)(0.0)


@pytest.mark.parametrize("name", SMOOTH)
def test_smooth_functions_have_every_order(name):
    f = along_a_line(*SMOOTH[name])
    found = at_zero(lambda t: (slope(f)(t), pir.jvp(pir.grad(f), (t,), (1.0,))))
    assert_allclose([found[0], *found[1]], [differences(f, n) for n in (1, 1, 2)], 1e-6)


@pytest.mark.parametrize("name", ["pinv, cut", "polar, wide"])
def test_third_order(name):
    f = along_a_line(*SMOOTH[name])
    assert_allclose(at_zero(pir.grad(pir.grad(pir.grad(f)))), differences(f, 3), 1e-4)


@pytest.mark.parametrize("name", [*ONCE, *IN_REVERSE])
def test_first_derivatives_are_right_and_quiet(name):
    f = along_a_line(*(ONCE | IN_REVERSE)[name])
    for mode in [pir.grad, slope] if name in ONCE else [pir.grad]:
        assert_allclose(at_zero(mode(f)), differences(f, 1, 1e-4), 1e-7, 1e-9)


@pytest.mark.parametrize("mode", [pir.grad, slope])
@pytest.mark.parametrize("name", UNDEFINED)
def test_the_rest_warns(name, mode):
    with pytest.warns(pir.DerivativeWarning) as caught:
        at_zero(mode(along_a_line(*UNDEFINED[name])))
    assert caught[0].filename == __file__


def test_a_second_derivative_of_the_values_warns():
    f = along_a_line(lambda a: np.sum(eigvalsh(a) ** 1.5), np.eye(3))
    with pytest.warns(pir.DerivativeWarning, match="equal eigenvalues"):
        at_zero(pir.grad(pir.grad(f)))


def test_the_warning_depends_on_the_data_of_each_lane(engine):
    gradient = pir.jit(pir.vmap(pir.grad(logarithm)), engine=engine)
    gradient(np.stack([symmetric([1, 2, 3])] * 2))
    with pytest.raises(pir.DerivativeWarning):  # warnings are errors here
        gradient(np.stack([symmetric([1, 2, 3]), np.eye(3)]))


def test_a_polar_factor_in_lanes_and_of_low_rank(engine):
    def size(a):
        q = polar(a)
        return q[0, 1] * np.linalg.det(q)  # whichever sign the last vectors have

    stack = np.stack([matrix(3, 3, [1, 1, 1]), matrix(3, 3, [2, 2, 1e-3])])
    found = pir.jit(pir.vmap(pir.grad(size)), engine=engine)(stack)
    for a, gradient in zip(stack, found, strict=True):
        wanted = [(size(a + h) - size(a - h)) / 2e-6 for h in 1e-6 * np.eye(9).reshape(9, 3, 3)]
        assert_allclose(gradient.ravel(), wanted, atol=1e-7)


def test_sizes_known_only_at_run_time():
    def f(a, rows):
        return np.sum(pinv(a[:rows]) ** 3) + np.sum(polar(a[:rows, :2]) ** 3)

    def polar(a):
        u, _, vt = svd(a, full_matrices=False)
        return u @ vt

    gradient = pir.jit(pir.grad(f), engine="interpreter")
    a, push = np.eye(4, 3), matrix(4, 3, [1, 2, 3])
    for rows in 1, 4:
        wanted = differences(lambda t, rows=rows: f(a + t * push, rows), 1)
        assert_allclose(np.sum(gradient(a, np.int64(rows)) * push), wanted, 1e-7)
