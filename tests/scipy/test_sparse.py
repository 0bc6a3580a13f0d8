"""Sparse matrices with traced values, against SciPy: classes, dtypes, elements and derivatives."""

import inspect

import numpy as np
import pytest
from scipy import sparse as sp
from scipy.sparse import linalg as spl

import pir
from tests.ops.harness import THOROUGH

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

FORMATS = ["csr", "csc", "coo", "lil", "dia", "dok"]
KINDS = [getattr(sp, f"{format}_{family}") for format in FORMATS for family in ("matrix", "array")]
ROWS = np.array([3, 0, 1, 1, 2, 4, 0, 3, 2, 1, 4, 0])
COLUMNS = np.array([3, 0, 1, 4, 2, 4, 2, 1, 0, 1, 3, 0])
VALUES = np.array([3.0, 2.0, 1.5, -0.5, 4.0, -3.0, 0.25, 0.75, -1.0, 1.25, 0.5, 0.5])
DENSE = np.arange(1.0, 26).reshape(5, 5) % 7 + 1
BAND = sp.diags_array([1.0, -3.0, 0.5], offsets=[-1, 0, 2], shape=(5, 5)).tocsr()
PICKED = np.array([4, 0, 2, 0])
MASK = np.array([True, False, True, True, False])


def assigned(A, key, value):
    A[key] = value
    return A


def after(A, change):
    change(A)
    return A


def scaled_in_place(A, x):
    B = A
    A *= x[0]
    A /= 4
    return B


def added_in_place(A, x):
    B = A
    A += sp.diags(x)
    return A, B


def with_new_data(A, x):
    B = A.tocsr().copy()
    B.data = B.data**2
    B.data[:5] *= x
    B.data += 1
    return A, B


def sharing_data(A, x):
    B = A.tocsc()
    T = B.T
    B.data[0] = x[0]
    return T


CASES = [
    lambda A, x: (A, A.T, A.copy(), -A, abs(A), A.conj(), A.real, A.astype("float32")),
    lambda A, x: (A.tocsr(), A.tocsc(), A.tocoo(), A.tolil(), A.todok(), A.todia(), A.tobsr()),
    lambda A, x: (A.toarray(), A.todense(), A.diagonal(), A.diagonal(-2), A.diagonal(9), A.trace()),
    lambda A, x: (A.shape, A.ndim, A.format, sp.issparse(A), sp.isspmatrix(A), type(A).__name__),
    lambda A, x: (isinstance(A, sp.sparray), isinstance(A, np.ndarray), hasattr(A, "getrow")),
    lambda A, x: (A.tocsr().data, A.tocsr().indices, A.tocsr().indptr, A.tocsr().nnz),
    lambda A, x: (A.tocsc().data, A.tocsc().indices, A.tocsc().indptr),
    lambda A, x: (A.tocsr().tocoo().data, A.tocsr().tocoo().row, A.tocsr().tocoo().col),
    lambda A, x: (A @ x, x @ A, A @ DENSE, DENSE[:2] @ A, A.dot(x), A.T @ x[:, None], BAND @ x),
    lambda A, x: (A * x, x * A, A * DENSE, A * 2, x[0] * A, A / x[1]),
    lambda A, x: (A @ A, A @ BAND, BAND @ A.T, A * A, A**2),
    lambda A, x: (A + A, A - A.T, A + BAND, BAND - A, A + 0, sum([A, A.T])),
    lambda A, x: (A + DENSE, DENSE - A, A + x),
    lambda A, x: (A.multiply(A.T), A.multiply(DENSE), A.multiply(x), A.multiply(x[:, None])),
    lambda A, x: (A.multiply(sp.csr_array(DENSE[:1])), A.power(2), A / DENSE),
    lambda A, x: (A.sum(), A.sum(0), A.sum(axis=1), A.sum(-1), np.sum(A), A.mean(), A.mean(1)),
    lambda A, x: (np.asarray(A.sum(1)).ravel(), np.array(1 / A.sum(0)).flatten(), A.sum(1).T),
    lambda A, x: (A.tocsr().max(), A.tocsr().min(), A.count_nonzero(), A.tocsr().nonzero()),
    lambda A, x: (A.tocsr().tanh(), np.abs(A), np.sqrt(abs(A.tocsr())), A.tocsr().maximum(0)),
    lambda A, x: (A > 0, A != 0, (A.tocsr() < -0.7) @ x),
    lambda A, x: (A.reshape(1, 25), A.reshape((25, 1), order="F")),
    lambda A, x: (A[1, 1], A[-1, 3], A[0, 1], A[PICKED, PICKED], A[np.argmax(x), 2]),
    lambda A, x: (A[1], A[:, 2], A[1:4], A[::2, 1:], A[3, 1:], A[::-1, ...], A[:0]),
    lambda A, x: (A[PICKED], A[:, PICKED], A[PICKED, :][:, [1, 2]], A[MASK][:, MASK], A[[1]]),
    lambda A, x: (A[[np.argmax(x), 0]], A[[], :], A[np.argmax(x), :].toarray()),
    lambda A, x: (A[np.ix_(PICKED, [0, 1])], A[PICKED[:, None], PICKED], A[1, PICKED]),
    lambda A, x: (A[np.argmax(x)] @ x, A[np.argsort(x)], A[:, np.argsort(x)[:2]]),
    lambda A, x: assigned(assigned(A, (0, 4), x[0]), (1, 1), 7),
    lambda A, x: assigned(assigned(A, (PICKED[:3], slice(None)), 0), (slice(None), 1), 0.0),
    lambda A, x: assigned(assigned(A, 1, x), (PICKED[:3], PICKED[:3]), x[:3]),
    lambda A, x: assigned(A, (slice(1, 3), slice(2, 5)), x[0] * BAND[:2, :3]),
    lambda A, x: assigned(A, np.ix_([0, 3], [1, 4]), DENSE[:2, :2] * x[1]),
    lambda A, x: assigned(assigned(A, (np.argmax(x), 4), x[0]), (np.argmin(x), slice(None)), 0),
    lambda A, x: (after(A, lambda A: A.setdiag(x)), after(A.copy(), lambda A: A.setdiag(2, k=-1))),
    scaled_in_place,
    added_in_place,
    with_new_data,
    sharing_data,
    lambda A, x: (sp.kron(A, BAND), sp.kron(sp.eye(2), A, "csr"), sp.kron(A, DENSE[:2, :2])),
    lambda A, x: (sp.kronsum(A, BAND[:2, :2]), sp.tril(A), sp.triu(A, 1, "csr"), sp.find(A)),
    lambda A, x: (sp.bmat([[A, None], [BAND, A.T]]), sp.block_array([[A, BAND]], format="csc")),
    lambda A, x: (sp.hstack([A, A]), sp.vstack([A, BAND], "csr"), sp.hstack([A, x[:, None]])),
    lambda A, x: (sp.block_diag([A, BAND]), sp.block_diag((A, DENSE[:2]), "lil", "float32")),
    lambda A, x: (sp.diags(x) @ A, sp.diags([x, x[1:], 2.0], [0, 1, -2], format=A.format)),
    lambda A, x: (sp.diags_array([x[0], x[1]], offsets=[0, 1], shape=(3, 4)), sp.diags(x, 1)),
    lambda A, x: (sp.spdiags([x, x * x], [-1, 2], 5, 5), sp.dia_array((x, 1), shape=(4, 6))),
    lambda A, x: (type(A)(DENSE * x), type(A)(A), sp.csr_matrix(A), sp.csc_array(A, dtype="f4")),
    lambda A, x: (sp.csr_array((x, [2, 0, 1, 1, 0], [0, 2, 5])), sp.coo_array((x, (ROWS[:5],)))),
    lambda A, x: sp.csc_array((x, np.argsort(x), [0, 2, 5]), shape=(5, 2)),
    lambda A, x: sp.csr_array((x, (np.argsort(x) // 2, np.argsort(-x) // 3)), shape=(5, 5)) @ A + A,
    lambda A, x: (spl.spsolve(A, x), spl.spsolve(A, DENSE), spl.spsolve(A, x[:, None], "NATURAL")),
    lambda A, x: (spl.spsolve(A, BAND.tocsc()), spl.spsolve(BAND, x), spl.factorized(A)(x)),
    lambda A, x: (spl.splu(A).solve(x), spl.splu(A).solve(DENSE, "T"), spl.splu(BAND).solve(x)),
    lambda A, x: (spl.spsolve_triangular(sp.tril(A, 0, "csr"), x), spl.matrix_power(A, 3)),
    lambda A, x: spl.spsolve_triangular(sp.triu(A, 0, "csr"), DENSE, False, unit_diagonal=True),
    lambda A, x: (spl.norm(A), spl.norm(A, 1), spl.norm(A, np.inf), spl.norm(A, axis=0)),
    lambda A, x: ((op := spl.aslinearoperator(A)) @ x, (op.T @ op - 2 * op) @ DENSE, x @ op.H),
    lambda A, x: (1j * A @ x, (A + 2j * BAND).conj().T @ (x - 1j), spl.spsolve(A, x * 1j + 1)),
    lambda A, x: (spl.spsolve(A + 1j * BAND, x), spl.splu(A * (1 - 2j) + BAND).solve(x, "T")),
]  # fmt: skip


def name_of(case):
    return " ".join(inspect.getsource(case).split()).removeprefix("lambda A, x: ")[:60]


def dense(x):
    return x.toarray() if sp.issparse(x) else np.asarray(x)


def leaves(x):
    return [y for part in x for y in leaves(part)] if isinstance(x, tuple) else [x]


def assert_same(found, wanted):
    for x, y in zip(leaves(found), leaves(wanted), strict=True):
        if sp.issparse(y) or isinstance(y, np.matrix):
            assert type(x) is type(y)
        x, y = dense(x), dense(y)
        assert (x.shape, x.dtype.kind) == (y.shape, y.dtype.kind)
        if y.dtype.kind in "fc":
            assert x.dtype == y.dtype
            np.testing.assert_allclose(x, y, 100 * np.finfo(y.dtype).eps, 1e-13)
        else:
            np.testing.assert_array_equal(x, y)


def check_case(case, kind, engine):
    """False if SciPy does not take the case in this format."""

    def function(values):
        triplets = sp.coo_array((values, (ROWS, COLUMNS)), shape=(5, 5))
        return case(kind(triplets), values[:5] + 0.125)

    def loss(values):
        total = 0.0
        for x in leaves(function(values)):
            if getattr(x, "dtype", None) in (np.float64, np.complex128):
                flat = np.abs(dense(x).ravel() + 10.3)
                total = total + flat @ np.cos(np.arange(flat.size))
        return total

    try:
        wanted = function(VALUES.copy())
    except (TypeError, NotImplementedError, AttributeError):
        return False
    assert_same(pir.jit(function, engine=engine)(VALUES.copy()), wanted)
    if THOROUGH:
        direction = np.sin(np.arange(VALUES.size) + 1.0)
        slope = (loss(VALUES + 1e-6 * direction) - loss(VALUES - 1e-6 * direction)) / 2e-6
        gradient = pir.jit(pir.grad(loss), engine=engine)(VALUES)
        np.testing.assert_allclose(gradient @ direction, slope, 1e-5, 1e-6)
    return True


@pytest.mark.parametrize(
    "number", range(0, len(CASES), 1 if THOROUGH else 2), ids=lambda i: name_of(CASES[i])
)
def test_against_scipy(number):
    """By default every second case runs, in one format, and between them they meet all."""
    kinds = np.roll(KINDS, number // 2)
    taken = (check_case(CASES[number], kind, "interpreter") for kind in kinds)
    assert sum(taken) if THOROUGH else any(taken)
    if THOROUGH:
        assert check_case(CASES[number], sp.csr_array, "native")


def test_the_storage_of_a_constant_in_another_format_can_be_read():
    band = sp.dia_array((np.arange(10.0).reshape(2, 5), [2, -1]), shape=(5, 5))
    slope = pir.jit(pir.grad(lambda x: np.sum(x * band.data[0]) * band.offsets[0]))
    for _ in range(2):
        np.testing.assert_array_equal(slope(np.ones(5)), 2 * band.data[0])
        band.data[0] += 1
