"""`scipy.linalg`, `eig`, and the complex factorizations, against NumPy and SciPy."""

import mpmath
import numpy as np
import pytest
import scipy.linalg as sl

import pir
from tests.ops.routines import (
    ENGINES,
    assert_same,
    check_transforms,
    check_unknown_sizes,
    check_values,
    each,
    point,
)

X = point((4, 4, 4), 3)


def real(x):
    return x[0], x[1]


def complex_(x):
    return x[0] + 1j * x[2], x[1] + 1j * x[3]


def h(a):
    return np.conj(np.swapaxes(a, -1, -2))


def pd(a):
    return a @ h(a) + np.eye(len(a), dtype=a.dtype)


def skewed(a):
    """Positive definite by either triangle, which differ."""
    return pd(a) + np.triu(a, 1) / 8


def dominant(bands, row):
    return np.where(np.arange(len(bands))[:, None] == row, abs(bands) + 9, bands)


def as_complex(results):
    return [x + 0j for x in results]


def by_size(w, *vectors):
    order = np.argsort(abs(w + 0.1j))
    return [w[order] + 0j, *(abs(v[:, order]) for v in vectors)]


CALLS = [
    lambda a, b: (np.linalg.solve(a, b[0]), np.linalg.inv(np.stack([a, b]))),
    lambda a, b: (np.linalg.det(a), np.linalg.slogdet(b)),
    lambda a, b: [np.linalg.norm(a, ord) for ord in ("fro", "nuc", 2, -2, 1, np.inf)],
    lambda a, b: (np.linalg.cond(a), np.linalg.matrix_rank(a), np.linalg.matrix_power(b, -2)),
    lambda a, b: (np.linalg.cholesky(skewed(a)), np.linalg.cholesky(skewed(a), upper=True)),
    lambda a, b: (np.linalg.qr(a[:3]), np.linalg.qr(b[:, :2])),
    lambda a, b: (np.linalg.eigh(a), np.linalg.eigvalsh(b, "U")),
    lambda a, b: (np.linalg.svd(a[:3], False), np.linalg.svd(b[:, :2], False)),
    lambda a, b: (np.linalg.svd(a), np.linalg.svdvals(b[:2])),
    lambda a, b: (np.linalg.pinv(a[:3]), np.linalg.lstsq(a[:, :2], b)),
    lambda a, b: as_complex([*np.linalg.eig(np.stack([a, pd(b)]))]),
    lambda a, b: as_complex([np.linalg.eigvals(a)]),
    lambda a, b: by_size(*sl.eig(a, left=True)),
    lambda a, b: by_size(*sl.eig(a, b, left=True)),
    lambda a, b: (sl.eigh(a)[1] ** 2, sl.eigvalsh(b, lower=False, subset_by_index=(1, 2))),
    lambda a, b: sl.eigh(a, skewed(b)),
    lambda a, b: [abs(sl.eigh(a, skewed(b), type=type, lower=False)[1]) for type in (2, 3)],
    lambda a, b: sl.eigvalsh(pd(a), subset_by_value=(2, 100)),
    lambda a, b: abs(sl.eigh_tridiagonal(a[0].real, b[0, 1:].real, False, "i", (0, 1))[1]),
    lambda a, b: (sl.svd(a[:3], False), sl.svdvals(b), sl.qr(a[:, :2], mode="economic")),
    lambda a, b: (sl.lstsq(a[:, :3], b[0]), sl.lstsq(a[:2], b[:2])[::2]),
    lambda a, b: (sl.pinv(a[:3], atol=0.9, return_rank=True), sl.pinvh(b, lower=False)),
    lambda a, b: [sl.solve(skewed(a), b, assume_a=kind) for kind in ("pos", "sym", "her")],
    lambda a, b: [sl.solve(a, b[0], assume_a=kind) for kind in ("tridiagonal", "lower triangular")],
    lambda a, b: [sl.solve_triangular(a, b, trans, unit_diagonal=trans == 1) for trans in (1, 2)],
    lambda a, b: [sl.cho_solve(sl.cho_factor(skewed(a), lower), b[0]) for lower in (True, False)],
    lambda a, b: (sl.lu(a[:3]), sl.lu(b[:, :3], True), sl.lu(np.stack([a, b]), p_indices=True)),
    lambda a, b: [sl.lu_solve(sl.lu_factor(a), b[:, :2], trans) for trans in (0, 1, 2)],
    lambda a, b: sl.lu_solve(sl.lu_factor(np.stack([a, b])), b[0]),
    lambda a, b: (sl.solve_banded((1, 1), a[:3], b[0]), sl.solve_banded((1, 2), a, b[:, :2])),
    lambda a, b: sl.solveh_banded(dominant(a[:2], 1), b[0]),
    lambda a, b: sl.solveh_banded(dominant(a[:3], 0), b, lower=True),
    lambda a, b: [sl.cholesky_banded(dominant(a[:3], row), lower=not row) for row in (0, 2)],
    lambda a, b: (sl.expm(a), sl.expm(np.stack([6 * a, b / 100]))),
    lambda a, b: (sl.cosm(a), sl.sinm(a), sl.coshm(b), sl.sinhm(b)),
    lambda a, b: sl.sqrtm(a + 4 * np.eye(4, dtype=a.dtype)),
    lambda a, b: (sl.logm(skewed(a)), sl.fractional_matrix_power(skewed(b), 0.3)),
    lambda a, b: (sl.solve_sylvester(a, b[:2, :2], b[:, 2:]), sl.solve_lyapunov(a, b)),
    lambda a, b: sl.solve_discrete_lyapunov(a / 4, b),
    lambda a, b: (sl.block_diag(a, b[0], 2, b[:, :1]), sl.circulant(a), sl.hankel(a[0], b[0, :2])),
    lambda a, b: (sl.toeplitz(a[0]), sl.toeplitz(a[0], b[0, :3]), sl.solve_toeplitz(a[0], b)),
    lambda a, b: (sl.companion(a[0]), sl.leslie(a[0], b[0, 1:])),
]
OF_KNOWN_SIZES = [
    lambda a, b: [sl.cho_solve_banded((dominant(a[:3], row), not row), b) for row in (0, 2)],
    lambda a, b: sl.solve_discrete_are(a, b[:, :2], pd(b), pd(a[:2])),
    lambda a, b: sl.solve_continuous_are(a, b[:, :2], pd(b), pd(a[:2])),
]
both_kinds = pytest.mark.parametrize("kind", [real, complex_])


@each(CALLS + OF_KNOWN_SIZES, every=2)
@both_kinds
@pytest.mark.parametrize("engine", ENGINES)
def test_values(function, kind, engine):
    check_values(lambda x: function(*kind(x)), X, engine)


@each(CALLS, every=15)
@pytest.mark.parametrize("engine", ENGINES)
def test_unknown_sizes(function, engine):
    check_unknown_sizes(lambda x: function(*complex_(x)), X, engine)


@each(CALLS + OF_KNOWN_SIZES, every=30)
@both_kinds
def test_transforms(function, kind):
    check_transforms(lambda x: function(*kind(x)), X, "interpreter")


def test_complex_factors_in_native_code_and_single_precision():
    def factors(x):
        a, b = complex_(x)
        bands = sl.solve_banded((1, 1), a[:3], b[0])
        return np.linalg.slogdet(a), np.linalg.eigh(a), np.linalg.svdvals(b), bands

    check_values(factors, X.astype("float32"), "native")


def jit(function):
    return pir.jit(function, engine="interpreter")


@pytest.mark.parametrize(
    "a",
    [
        [[1, 1e8], [0, -1]],
        [[-1e4, 1e4, 0], [1e-3, -2, 1.999], [0, 5, -5]],
        [[0, 40], [-40, 0]],
        [[-49, 24], [-64, 31]],
        [[1e-9, 0], [2e-9, 0]],
    ],
)
def test_the_exponential_and_its_derivative_on_hard_matrices(a):
    a = np.array(a, float)
    change, n = point(a.shape), len(a)
    with mpmath.workdps(60):
        exact = np.array(mpmath.expm(np.block([[a, change], [0 * a, a]]).tolist()).tolist(), float)
    found = exponential(a, change)
    for x, y in zip(found, (exact[:n, :n], exact[:n, n:]), strict=True):
        np.testing.assert_allclose(x, y, 0, 2e-12 * abs(y).max())


exponential = jit(lambda a, change: pir.jvp(lambda a: sl.expm(a), (a,), (change,)))


@pytest.mark.parametrize(
    ("name", "at", "slope"), [("expm", 0, 1), ("sqrtm", 4, 0.25), ("logm", 1, 1)]
)
def test_matrix_functions_are_smooth_at_equal_eigenvalues(name, at, slope):
    gradient = pir.grad(lambda a: np.vdot(X[0], getattr(sl, name)(a)))
    assert_same(jit(gradient)(at * np.eye(4)), slope * X[0])


@pytest.mark.filterwarnings("ignore:Matrix is singular")
@pytest.mark.parametrize(
    ("function", "a", "message"),
    [
        (lambda a: np.linalg.eigvals(a)[0].real, np.eye(2), "equal eigenvalues"),
        (lambda a: np.sum(np.linalg.eigvals(a) ** 2).real, np.tri(2), "lacks a full set"),
        (lambda a: np.linalg.eigvals(a).real.sum(), [[3.0, 1], [-1, 1]], "lacks a full set"),
        (lambda a: abs(np.linalg.eigh(a + 0j)[1][1, 0] + 1), np.eye(2), "equal eigenvalues"),
        (lambda a: np.linalg.svdvals(a * 1j)[0], np.eye(2), "equal singular values"),
        (lambda a: sl.sqrtm(a).sum(), np.diag([1.0, 0]), "square root of a singular matrix"),
    ],
)
def test_a_derivative_that_does_not_exist_warns(function, a, message):
    for derivative in (pir.grad(function), lambda a: pir.jvp(function, (a,), (X[0, :2, :2],))):
        with pytest.warns(pir.DerivativeWarning, match=message):
            jit(derivative)(np.array(a))


@pytest.mark.filterwarnings("error::pir.DerivativeWarning")
def test_equal_eigenvalues_that_are_treated_alike_or_not_read_are_harmless():
    def function(a):
        alike = np.sum(np.linalg.eigvals(a) ** 2).real + np.sum(np.linalg.eigvalsh(a + 0j) ** 2)
        return alike + np.linalg.eigvals(2 * a)[0].real

    for derivative in (pir.grad, pir.jacfwd):
        assert_same(jit(derivative(function))(np.diag([1.0, 3, 3])), np.diag([6.0, 12, 12]))


def test_a_gradient_takes_eigenvalues_that_turn_out_to_be_real():
    def lowest(k):
        return np.sqrt(np.min(np.linalg.eigvals(np.array([[5, 1], [k, 5]]))))

    both = jit(pir.value_and_grad(lowest))
    assert_same(both(1.0), (2.0, -0.125))
    with pytest.raises(TypeError, match="expected the result to be real"):
        both(-1.0)


def test_a_vector_whose_first_element_vanishes_has_a_phase_and_a_derivative():
    def vectors(x):
        return np.linalg.eigh(sl.block_diag(x[0, 0, 0], complex_(x)[0][:2, :2]))[1]

    check_transforms(vectors, X, "interpreter")


def test_a_complex_determinant_has_a_derivative_where_it_is_zero():
    gradient = pir.grad(lambda z: np.linalg.det(z).real)
    assert_same(jit(gradient)(np.array([[1, 2j], [2, 4j]])), np.array([[4j, -2], [-2j, 1]]))


def test_the_gradient_of_a_banded_solve_makes_no_square_matrix():
    def compliance(bands):
        return np.sum(
            sl.solve_banded((1, 2), bands, np.ones(n)) + sl.solveh_banded(bands[:3], bands[0])
        )

    n = 300_000
    gradient = jit(pir.grad(compliance))(np.array([[1.0], [1], [7], [1]]) * np.ones(n))
    # Far from the ends the two solutions are 1 / 10 and 1 / 11.
    np.testing.assert_allclose(gradient[2:, n // 2], [-1 / 100 - 1 / 121, -1 / 100])


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda a: sl.sqrtm(-a), ValueError, r"pass a complex matrix, such as `a \+ 0j`"),
        (lambda a: np.linalg.eigvals(a * np.inf), np.linalg.LinAlgError, "infinity or a NaN"),
        (lambda a: sl.solve_banded((1, 1), 0 * a, a[0]), np.linalg.LinAlgError, "singular"),
        (lambda a: sl.solveh_banded(-a, a[0]), np.linalg.LinAlgError, "not positive definite"),
        (lambda a: sl.solve_banded((1, 2), a, a[0]), ValueError, "= 4 diagonals, found 3"),
        (lambda a: sl.solve_sylvester(a, a, a[:2]), ValueError, r"\[3, 3\] and \[2, 3\]"),
        (lambda a: sl.lu_solve(sl.lu_factor(a), a[:2]), ValueError, "one size, found 3 and 2"),
        (lambda a: sl.expm(a[:2]), ValueError, "expected square matrices"),
        (lambda a: sl.eigh(a, subset_by_index=(1, 3)), ValueError, "0 <= low <= high < n"),
    ],
)
@pytest.mark.parametrize("engine", ENGINES)
def test_bad_input(function, error, message, engine):
    with pytest.raises(error, match=message):
        pir.jit(function, engine=engine)(np.eye(3))


@pytest.mark.parametrize("unit", [1, 1j])
def test_lu_has_a_derivative_where_its_last_pivot_is_zero(unit, engine):
    def null_vector(rates):
        a, b = unit * rates[0], unit * rates[1]
        packed, _ = sl.lu_factor(np.array([[-a, b], [a, -b]]))
        return np.real(-packed[0, 1] / packed[0, 0] + packed[1, 1])

    found = pir.jit(pir.grad(null_vector), engine=engine)(np.array([2.0, 1.0]))
    np.testing.assert_allclose(found, [-0.25, 0.5])
