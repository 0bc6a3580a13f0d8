"""Programs on sparse matrices, filters and images, as their authors would write them."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy import ndimage, signal
from scipy.sparse.linalg import cg, splu, spsolve

from tests.ops.harness import THOROUGH
from tests.science.checks import check_program


def heat_in_a_plate(log_conductivity):
    """Linear triangles, assembled element by element into a LIL matrix."""
    n = 4
    xy = np.array([(i / n, j / n) for i in range(n + 1) for j in range(n + 1)])
    corners = [i * (n + 1) + j for i in range(n) for j in range(n)]
    triangles = np.array(
        [(c, c + n + 1, c + 1) for c in corners] + [(c + 1, c + n + 1, c + n + 2) for c in corners]
    )
    K = sp.lil_matrix((len(xy), len(xy)))
    f = np.zeros(len(xy))
    for e, nodes in enumerate(triangles):
        x, y = xy[nodes].T
        b, c = np.roll(y, -1) - np.roll(y, 1), np.roll(x, 1) - np.roll(x, -1)
        area = 0.5 * abs(x @ b)
        local = np.exp(log_conductivity[e]) * (np.outer(b, b) + np.outer(c, c)) / (4 * area)
        for p in range(3):
            f[nodes[p]] += area / 3
            for q in range(3):
                K[nodes[p], nodes[q]] += local[p, q]
    for node in np.where(xy[:, 0] == 0)[0]:
        K[node, :] = 0
        K[node, node] = 1
        f[node] = 0
    return spsolve(K.tocsr(), f).mean()


def thermal_runaway(parameters):
    """Bratu's equation of combustion, by Newton's method with a new Jacobian on each trip."""
    rate, drift = parameters
    n = 8
    h = 1 / (n + 1)
    second = sp.diags([1.0, -2.0, 1.0], [-1, 0, 1], shape=(n, n)) / h**2
    first = sp.diags([-1.0, 1.0], [-1, 1], shape=(n, n)) / (2 * h)
    L = sp.kronsum(second, second) - drift * sp.kron(sp.eye(n), first)
    u = np.zeros(n * n)
    while True:
        residual = L @ u + rate * np.exp(u)
        if np.linalg.norm(residual) < 1e-11:
            break
        u -= spsolve((L + sp.diags(rate * np.exp(u))).tocsc(), residual)
    return u.max()


def tunnelling(barrier):
    """A wave packet meets a barrier: Crank and Nicolson's scheme, factored once."""
    x = np.linspace(-10, 10, len(barrier))
    dx, dt = x[1] - x[0], 0.05
    H = sp.diags([1.0, -2.0, 1.0], [-1, 0, 1], shape=(len(x), len(x))) * (-0.5 / dx**2)
    H = H + sp.diags(barrier)
    one = sp.identity(len(x), format="csc")
    implicit, explicit = splu((one + 0.5j * dt * H).tocsc()), one - 0.5j * dt * H
    psi = np.exp(-((x + 3) ** 2) + 2j * x)
    for _ in range(40):
        psi = implicit.solve(explicit * psi)
    return np.sum(np.abs(psi[x > 0.5]) ** 2) * dx


RANDOM = np.random.default_rng(0)
SOURCES, TARGETS = np.repeat(np.arange(20), 3), RANDOM.integers(0, 20, 60)


def rank_of_a_page(weights):
    """PageRank on a weighted graph, by power iteration."""
    links = sp.csr_matrix((weights, (SOURCES, TARGETS)), shape=(20, 20))
    degrees = np.asarray(links.sum(axis=1)).flatten()
    walk = sp.spdiags(1 / degrees, 0, 20, 20) * links
    rank, change = np.full(20, 1 / 20), 1.0
    while change > 1e-13:
        new = 0.85 * (rank * walk) + 0.15 / 20
        change, rank = np.abs(new - rank).sum(), new
    return rank[TARGETS[0]]


def river_pollutant(velocity):
    """Upwind differences, whose pattern follows the flow, from lists of triplets."""
    n = len(velocity)
    rows, columns, values = [], [], []
    for i in range(n):
        upstream = (i - 1) % n if velocity[i] > 0 else (i + 1) % n
        rows.extend([i, i])
        columns.extend([i, upstream])
        values.extend([abs(velocity[i]) + 0.1, -abs(velocity[i])])
    A = sp.coo_matrix((values, (rows, columns)), shape=(n, n)).tocsr()
    c = np.exp(-np.arange(n) / 3)
    for _ in range(10):
        c = spsolve(sp.eye(n) + 0.5 * A, c)
    return c @ np.arange(n)


def seismometer(parameters):
    """A damped resonator records a pulse, which is then smoothed and matched to a template."""
    frequency, damping = parameters
    t = np.arange(200) / 50
    ground = np.exp(-((t - 1) ** 2) * 30)
    pole = np.exp(-damping / 50)
    record = signal.lfilter([0, 0.02], [1, -2 * pole * np.cos(frequency / 50), pole**2], ground)
    smooth = signal.filtfilt(*signal.butter(2, 0.2), record)
    return signal.correlate(smooth, np.sin(9 * t[:60]), mode="valid").max()


def restored_image(parameters):
    """Tikhonov's deblurring, matrix-free, for a width and a weight that are to be tuned."""
    width, weight = parameters
    truth = np.outer(np.arange(12) % 6 < 3, np.arange(12) > 4) * 1.0
    seen = ndimage.gaussian_filter(truth, 1.0, mode="wrap")

    def blur(image):
        return ndimage.gaussian_filter(image, width, mode="wrap", radius=3)

    def normal_equations(v):
        image = v.reshape(12, 12)
        return (blur(blur(image)) - weight * ndimage.laplace(image, mode="wrap")).ravel()

    operator = sp.linalg.LinearOperator((144, 144), normal_equations)
    restored, _ = cg(operator, blur(seen).ravel(), rtol=1e-13)
    return np.sum((restored - truth.ravel()) ** 2)


PROGRAMS = {
    heat_in_a_plate: np.linspace(-1, 1, 32),
    thermal_runaway: [3.0, 1.5],
    tunnelling: 2 * np.exp(-(np.linspace(-10, 10, 60) ** 2)),
    rank_of_a_page: np.linspace(0.5, 2, 60),
    river_pollutant: np.sin(np.arange(24) / 3 + 0.2),
    seismometer: [8.0, 1.5],
    restored_image: [0.95, 0.01],
}
QUICK = [thermal_runaway, tunnelling, rank_of_a_page, river_pollutant, seismometer]


@pytest.mark.parametrize("engine", ["interpreter", "native"] if THOROUGH else ["interpreter"])
@pytest.mark.parametrize("program", PROGRAMS if THOROUGH else QUICK)
def test_program(program, engine):
    check_program(program, PROGRAMS[program], engine)
