"""A finite-element solve and its gradient in pir, against the solve alone in SciPy.

python -m tools.bench.sparse_solve [elements along a side]

It also times products in a loop, conjugate gradients, and assembly by element.
"""

import sys
import time

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg, spsolve

import pir
from tools.bench.measuring import median_seconds

SIDE = int(sys.argv[1]) if sys.argv[1:] else 317
SQUARE = np.array([[4, -1, -2, -1], [-1, 4, -1, -2], [-2, -1, 4, -1], [-1, -2, -1, 4]]) / 6


def mesh(side):
    """The corners of each bilinear element, and the nodes that are not on the left edge."""
    nodes = np.arange((side + 1) ** 2).reshape(side + 1, -1)
    corners = [nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]]
    return np.stack(corners, -1).reshape(-1, 4), nodes[1:].ravel()


def heat(side, solve):
    elements, free = mesh(side)
    rows, columns = np.repeat(elements, 4, axis=1).ravel(), np.tile(elements, 4).ravel()

    def mean_square(conductivity):
        values = (conductivity[:, None] * SQUARE.ravel()).ravel()
        stiffness = sp.coo_matrix((values, (rows, columns))).tocsc()
        return np.mean(solve(stiffness[free, :][:, free], np.ones(len(free)) / side**2) ** 2)

    return mean_square


def by_element(side):
    elements, free = mesh(side)

    def mean_square(conductivity):
        stiffness = sp.lil_matrix((free[-1] + 1, free[-1] + 1))
        for e, nodes in enumerate(elements):
            for i in range(4):
                for j in range(4):
                    stiffness[nodes[i], nodes[j]] += conductivity[e] * SQUARE[i, j]
        return np.mean(spsolve(stiffness.tocsr()[free][:, free], np.ones(len(free))) ** 2)

    return mean_square


def diffusion(side):
    line = sp.diags([1.0, -2.0, 1.0], [-1, 0, 1], shape=(side, side))
    laplacian = sp.kronsum(line, line, "csr")

    def mean_square(u):
        for _ in range(200):
            u = u + 0.2 * (laplacian @ u)
        return np.mean(u**2)

    return mean_square


def compare(name, function, side):
    x = np.random.default_rng(0).uniform(0.5, 2, side**2)
    value, both = pir.jit(function), pir.jit(pir.value_and_grad(function))
    start = time.perf_counter()
    found = both(x)[0]
    first = time.perf_counter() - start
    np.testing.assert_allclose([found, value(x)], function(x), rtol=1e-6)
    plain, *ours = (median_seconds(lambda f=f: f(x)) for f in (function, value, both))
    ratios = "".join(f"{seconds / plain:10.2f}" for seconds in ours)
    print(f"{name:24}{side * (side + 1):10}{plain:10.3f}{ratios}{first:12.1f}")


if __name__ == "__main__":
    print(f"{'':24}{'unknowns':>10}{'SciPy, s':>10}{'value':>10}{'gradient':>10}{'first, s':>12}")
    compare("spsolve", heat(SIDE, spsolve), SIDE)
    compare("cg", heat(SIDE // 2, lambda A, b: cg(A, b, rtol=1e-8)[0]), SIDE // 2)
    compare("200 products", diffusion(SIDE), SIDE)
    compare("lil_matrix by element", by_element(SIDE // 4), SIDE // 4)
    print("pir's value and its value with the gradient are in units of SciPy's time for the value.")
