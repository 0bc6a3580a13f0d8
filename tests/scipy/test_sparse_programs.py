"""Sparse matrices as arguments, results, outside state and loop state, and under transforms."""

import numpy as np
import pytest
from scipy import sparse as sp
from scipy.sparse import linalg as spl

import pir
from pir.errors import NeedsPythonError
from pir.passes.pipeline import Options, prepare_for_engine
from tests.ops.harness import THOROUGH
from tests.science.checks import check_program

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

N = 6
X = np.linspace(0.5, 1.5, N)


def band(format="csr"):
    return sp.diags_array([1.0, -3.0, 0.5], offsets=[-1, 0, 2], shape=(N, N), format=format)


BAND = band()


def jit(function):
    return pir.jit(function, engine="interpreter")


def compliance(A, b):
    return b @ spl.spsolve(A.tocsc(), b)


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "lil"])
def test_the_gradient_by_a_matrix_has_its_pattern(format):
    A, dense = band(format), BAND.toarray()
    wanted = -np.outer(np.linalg.solve(dense.T, X), np.linalg.solve(dense, X)) * (dense != 0)
    for gradient in (pir.grad(compliance), jit(pir.grad(compliance))):
        found = gradient(A, X)
        assert type(found) is type(A)
        np.testing.assert_allclose(found.toarray(), wanted)
    assert pir.jvp(compliance, (A, X), (A, 0 * X))[1] == pytest.approx(-compliance(A, X))


def test_an_argument_compiles_once_for_each_pattern(monkeypatch):
    from pir.api.compilation import Compilation

    stage, count = Compilation._stage, []
    monkeypatch.setattr(Compilation, "_stage", lambda *args: count.append(1) or stage(*args))
    function = jit(lambda A, x: A @ x)
    for A in (band(), 2 * band(), band().T.tocsr(), band()):
        np.testing.assert_allclose(function(A, X), A @ X)
    assert len(count) == 2


@pytest.mark.parametrize("format", ["csr", "coo", "lil"])
def test_a_change_to_an_outside_matrix_is_seen(format):
    A = band(format)
    function = jit(lambda x: A @ x)
    changes = [lambda: A.__imul__(2), lambda: A.setdiag(7.0, 4), lambda: A.setdiag(1.0)]
    for change in [lambda: None, *changes]:
        change()
        np.testing.assert_allclose(function(X), A @ X)


def test_a_write_reaches_the_callers_matrix():
    def double(A):
        A.data *= 2
        return A.sum()

    def clamp(A, x):
        A[0, N - 1] = x[0]
        return A @ x

    A = band()
    assert jit(double)(A) == pytest.approx(2 * BAND.sum())
    assert A.sum() == pytest.approx(2 * BAND.sum())
    with pytest.warns(pir.PerformanceWarning, match="work on a copy"):
        jit(clamp)(A, X)
    assert A[0, N - 1] == X[0]


def test_a_matrix_is_stored_outside():
    class Model:
        def assemble(self, x):
            self.K = BAND + sp.diags_array(x)
            return self.K @ x

    model = Model()
    assemble = jit(model.assemble)
    for x in (X, 2 * X):
        assemble(x)
        np.testing.assert_allclose(model.K.toarray(), BAND.toarray() + np.diag(x))


def with_one_pattern(x):
    A = BAND.copy()
    while abs(A).max() > 0.1:
        A = A * 0.5 - sp.diags_array(A @ x) * 0.01
    return A.multiply(A).sum()


def with_a_growing_pattern(x):
    power, total = sp.eye_array(N), sp.csr_array((N, N))
    while abs(power @ x).max() > 1e-3:
        total = total + power
        power = power @ BAND @ sp.diags_array(x / 30)
    return x @ total @ x


def chosen_by_a_branch(x):
    A = BAND * x[0] if x[1] > x[0] else sp.diags_array(x).tocsr()
    return compliance(A, x)


def on_an_active_set(x):
    u = np.zeros(N)
    for _ in range(5):
        free = np.flatnonzero(u < 0.3)
        step = (sp.diags_array(1.0 * (u < 0.3)) @ BAND) @ x
        u[free] += 0.1 * x[free] - 0.01 * step[free]
    return np.sum(u**2)


def refactored_now_and_then(x):
    u, solve = x, spl.splu(sp.csc_array(BAND))
    for step in range(7):
        if step % 3 == 2:
            solve = spl.splu((BAND - sp.diags_array(u**2)).tocsc())
        u = solve.solve(u) + x
    return u @ u


def assembled_by_blocks(x):
    K = sp.dok_matrix((N + 1, N + 1))
    for e in range(N):
        ends = np.array([e, e + 1])
        K[np.ix_(ends, ends)] += x[e] * np.array([[1.0, -1.0], [-1.0, 1.0]])
    K[0, 0] = K[0, 0] + 1
    return compliance(K, np.ones(N + 1))


def assembled_in_a_newton_loop(x):
    u = np.zeros(N)
    while np.abs(residual := BAND @ u - u**3 + x).max() > 1e-12:
        J = BAND.tolil()
        for i in range(N):
            J[i, i] -= 3 * u[i] ** 2
        u -= spl.spsolve(J.tocsr(), residual)
    return u @ x


def by_functional_control(x):
    A = pir.fori_loop(0, 3, lambda i, A: A * x[i], BAND)
    return compliance(pir.cond(x[0] > 0, lambda: A, lambda: 2 * A), x)


def with_data_changed_in_a_loop(x):
    A = BAND.copy()
    for i in range(N):
        for k in range(A.indptr[i], A.indptr[i + 1]):
            A.data[k] *= x[A.indices[k]]
    return compliance(A, x)


def with_rows_cleared_through_data(x):
    A = (sp.diags_array(x) @ BAND).tocsr()
    for i in (0, N - 1):
        A.data[A.indptr[i] : A.indptr[i + 1]] = 0
        A[i, i] = 1
    return compliance(A, x)


def kept_from_the_last_trip(x):
    u = x
    while u @ u > 1:
        J = sp.eye_array(N) - sp.diags_array(u) @ BAND
        u = spl.spsolve(J.tocsc(), u)
    return J.diagonal() @ x


def with_a_handler(x):
    try:
        return spl.splu(sp.diags_array(x * (x > 1)).tocsc()).solve(x).sum()
    except RuntimeError:
        return np.linalg.solve(sp.csr_matrix(BAND * x[0]).todense(), x)[0]


FACTORS = spl.splu(band("csc"))
COMPLEX_FACTORS = spl.factorized((band("csc") * 1j + sp.diags_array(X * 3)).tocsc())


def with_outside_factors(x):
    return x @ FACTORS.solve(x**2, "T") + np.abs(COMPLEX_FACTORS(x + 1j)).sum()


def with_a_function_of_constants(x):
    A = sp.diags_array([np.ones(N - 1), np.arange(N), np.ones(N - 1)], offsets=[-1, 0, 1]) * 2
    return spl.eigsh(A, 1, rng=0)[0][0] * (x @ x) + A.tocsr().argmax() * x[0] ** 3


def by_conjugate_gradients(x):
    A = BAND.T @ sp.diags_array(x) @ BAND
    u, info = spl.cg(A, x, rtol=1e-13, M=sp.diags_array(1 / A.diagonal()))
    return u @ u + info


def by_gmres(x):
    A = (BAND - sp.diags_array(x**2)).tocsc()
    M = spl.LinearOperator(A.shape, spl.spilu(A, drop_tol=0.3).solve)
    return spl.gmres(A, x, rtol=1e-13, M=M, restart=4)[0] @ x


def by_a_complex_operator(x):
    A = spl.LinearOperator((N, N), lambda v: BAND @ v + 1j * x * np.roll(v, 2), dtype=complex)
    return np.abs(spl.bicgstab(A, x + 0j, rtol=1e-13)[0] + spl.gmres(A, x, rtol=1e-13)[0]).sum()


def by_newton_and_krylov(x):
    u = np.zeros(N)
    while np.abs(residual := BAND @ u - u**3 + x).max() > 1e-12:
        jacobian = spl.LinearOperator((N, N), matvec=lambda v: BAND @ v - 3 * u**2 * v)  # noqa: B023
        u = u - spl.bicgstab(jacobian, residual, rtol=1e-12)[0]
    return u @ x


PROGRAMS = [
    by_conjugate_gradients, by_gmres, by_a_complex_operator, by_newton_and_krylov,
    with_one_pattern, with_a_growing_pattern, chosen_by_a_branch, on_an_active_set,
    refactored_now_and_then, assembled_by_blocks, assembled_in_a_newton_loop,
    by_functional_control, with_data_changed_in_a_loop, with_outside_factors,
    with_a_function_of_constants, with_rows_cleared_through_data, kept_from_the_last_trip,
    with_a_handler,
]  # fmt: skip


def check_derivatives(function, engine):
    """To second order in both modes, and under `vmap`."""
    v, h = np.cos(np.arange(N)), 1e-4
    ahead, here, behind = (function(X + t * v) for t in (h, 0, -h))
    gradient, curvature = pir.jit(lambda x: pir.jvp(pir.grad(function), (x,), (v,)), engine=engine)(
        X
    )
    assert gradient @ v == pytest.approx((ahead - behind) / (2 * h), rel=1e-5)
    assert curvature @ v == pytest.approx((ahead - 2 * here + behind) / h**2, rel=1e-3, abs=1e-5)
    again = pir.jit(pir.grad(lambda x: pir.jvp(function, (x,), (v,))[1]), engine=engine)(X)
    np.testing.assert_allclose(again, curvature, 1e-6, 1e-9)
    values, gradients = pir.jit(pir.vmap(pir.value_and_grad(function)), engine=engine)(
        np.array([X, X + h * v])
    )
    np.testing.assert_allclose(values, [here, ahead], 1e-9)
    np.testing.assert_allclose(gradients[0], gradient, 1e-7, 1e-12)


@pytest.mark.parametrize(
    "function",
    PROGRAMS if THOROUGH else [by_conjugate_gradients, with_one_pattern, assembled_by_blocks],
)
def test_programs(function):
    check_program(function, X, "interpreter")


@pytest.mark.parametrize("function", PROGRAMS if THOROUGH else [with_outside_factors])
def test_higher_derivatives(function):
    check_derivatives(function, "native")


LINE = sp.diags_array([-1.0, 2.2, -1.0], offsets=[-1, 0, 1], shape=(40, 40)).tocsr()
SMOOTHER = 0.5 * spl.aslinearoperator(LINE.T @ LINE) + spl.LinearOperator((40, 40), lambda v: v)
OPTIONS = [
    {},
    {"x0": np.ones(40), "rtol": 0.0, "atol": 1e-3},
    {"x0": "Mb", "M": SMOOTHER, "rtol": 1e-2},
    {"maxiter": 2},
    {"restart": 5, "callback_type": "x"},
    {"restart": 5, "callback_type": "pr_norm"},
]


@pytest.mark.parametrize("options", OPTIONS if THOROUGH else OPTIONS[2:3], ids=",".join)
@pytest.mark.parametrize("method", [spl.cg, spl.bicgstab, spl.gmres][: 3 if THOROUGH else 1])
def test_an_iteration_takes_scipys_steps(method, options):
    if method is spl.gmres:
        options = {"callback_type": "legacy"} | options
    else:
        options = {name: x for name, x in options.items() if name not in OPTIONS[-1]}

    def solve(b):
        seen = []
        x, info = method(LINE, b, callback=lambda x: seen.append(np.sum(x)), **options)
        return x, info, len(seen), sum(seen)

    compiled = jit(solve)
    for b in (np.cos(np.arange(40.0) ** 2), np.zeros(40)):
        for found, wanted in zip(compiled(b), solve(b), strict=True):
            np.testing.assert_allclose(found, wanted, 1e-7, 1e-12)


def test_a_preconditioner_may_call_back():
    def solve(x):
        M = spl.LinearOperator((N, N), lambda v: pir.callback(FACTORS.solve, v, v), dtype=float)
        return spl.bicgstab(BAND - sp.diags_array(x), x, rtol=1e-12, M=M)[0].sum()

    wanted = pir.grad(lambda x: spl.spsolve(BAND - sp.diags_array(x), x).sum())(X)
    np.testing.assert_allclose(jit(pir.grad(solve))(X), wanted, 1e-7)


def test_a_derivative_that_does_not_converge():
    singular = sp.diags_array([1.0, 2.0, 3.0, 4.0, 5.0, 0.0])
    with pytest.raises(pir.ConvergenceError, match="derivative"):
        pir.grad(lambda x: spl.cg(singular, singular @ x)[0].sum())(X)


def factorizations(function):
    """For each factorization that the gradient runs, whether it is in a loop."""
    program = prepare_for_engine(pir.trace(pir.grad(function), X), "native", Options())
    inner = {x for op in program.walk() if op.is_loop for x in op.walk()}
    return [op in inner for op in program.walk() if op.name == "tensor.sparse_lu"]


def test_a_constant_matrix_is_factored_once():
    def stepped(x):
        u = x
        while u @ u > 1e-3:
            u = spl.spsolve(sp.eye(N) - x[0] * BAND, u)
        return u.sum()

    def with_a_break(x):
        u = x
        for _ in range(100):
            if u @ u < 1e-3:
                break
            u = spl.spsolve((sp.eye(N) - x[0] * BAND).tocsc()[1:, 1:], u[1:])[[0, 0, 1, 2, 3, 4]]
        return u.sum()

    def assembled_by_elements(x):
        A, u = sp.lil_matrix((N, N)), x
        for i in range(N):
            A[i, i], A[i, i - 1] = 2 + x[i], 1
        for _ in range(50):
            u = spl.spsolve(A.tocsr(), u)
        return u.sum()

    for function in (stepped, with_a_break, assembled_by_elements):
        assert factorizations(function) == [False], function


def test_a_singular_matrix(engine):
    singular = lambda x: sp.diags_array(x * (x > 1)).tocsc()  # noqa: E731
    assert np.isnan(pir.jit(lambda x: spl.spsolve(singular(x), x), engine=engine)(X)).all()
    with pytest.raises(RuntimeError, match="singular"):
        pir.jit(lambda x: spl.splu(singular(x)).solve(x), engine=engine)(X)


def test_text_round_trip(engine):
    parsed = pir.parse(str(pir.trace(pir.grad(lambda x: compliance(BAND * x, x)), X)))
    found = pir.jit(lambda x: parsed(x), engine=engine)(X)
    np.testing.assert_allclose(found, pir.grad(lambda x: compliance(BAND * x, x))(X))


def in_a_loop_out_of_range(x):
    A = sp.lil_array((N, N))
    for i in range(N):
        A[i, i + 1] = x[i]
    return A.sum()


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: BAND @ x[1:], ValueError, "dimension mismatch"),
        (lambda x: BAND * x[0] + BAND[1:], ValueError, "shapes"),
        (lambda x: BAND * x[0] + 1, NotImplementedError, "nonzero scalar"),
        (lambda x: (BAND * x[0])[N, 0], IndexError, "out of range"),
        (in_a_loop_out_of_range, IndexError, "out of range"),
        (lambda x: sp.csr_array((x, (np.argsort(x), np.argsort(x))), (N, 2)), ValueError, "axis 1"),
        (lambda x: sp.csr_array((x, (np.argsort(x), np.argsort(x)))), pir.Error, "needs a `shape`"),
        (lambda x: sp.csr_array((x, ([0], [0]))), pir.Error, "one length"),
        (lambda x: sp.csr_array(np.outer(x, x > 1)).data, pir.Error, "dropped a zero"),
        (lambda x: spl.spsolve(BAND[1:] * x[0], x), pir.Error, "square"),
        (lambda x: spl.spilu(BAND * x[0]).solve(x), pir.Error, "incomplete factors"),
        (lambda x: spl.splu(BAND * x[0]).U, pir.Error, "SuperLU.U"),
        (lambda x: spl.splu(BAND * x[0], relax=3), NeedsPythonError, "`relax`"),
        (lambda x: spl.eigsh(BAND * x[0], 1, rng=0), pir.Error, "eigsh cannot be traced"),
        (lambda x: (BAND * x[0]).argmax(), pir.Error, "csr_array.argmax"),
        (lambda x: pir.vmap(lambda row: row.sum())(BAND), pir.Error, "mapped over"),
        (lambda x: np.exp(BAND * x[0]), pir.Error, "`exp`"),
    ],
)
def test_errors(function, error, message):
    with pytest.raises(error, match=message):
        pir.grad(lambda x: function(x).sum())(X)
