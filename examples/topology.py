"""Find the stiffest cantilever that fills 40% of a rectangle, on sparse finite elements.

The stiffness is assembled and solved by plain SciPy, and pir gives the gradient of all of it, the
smoothing included. With a file name as its argument, it plots the design.
"""

import sys

import numpy as np
from scipy import ndimage, sparse
from scipy.optimize import brentq
from scipy.sparse.linalg import spsolve

import pir

WIDTH, HEIGHT, FILL, POISSON = 60, 24, 0.4, 0.3


def element_stiffness():
    """Of a bilinear square in plane stress, by Gauss's rule."""
    elasticity = np.array([[1, POISSON, 0], [POISSON, 1, 0], [0, 0, (1 - POISSON) / 2]])
    corners, total = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]), np.zeros((8, 8))
    for point in corners / np.sqrt(3):
        dx, dy = (corners * (1 + corners * point)[:, ::-1] / 2).T
        strain = np.zeros((3, 8))
        strain[0, ::2], strain[1, 1::2], strain[2, ::2], strain[2, 1::2] = dx, dy, dy, dx
        total += strain.T @ elasticity @ strain / 4
    return total / (1 - POISSON**2)


nodes = np.arange((WIDTH + 1) * (HEIGHT + 1)).reshape(WIDTH + 1, HEIGHT + 1)
elements = np.stack([nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]], axis=-1)
unknowns = (2 * elements[..., None] + [0, 1]).reshape(-1, 8)
rows, columns = np.repeat(unknowns, 8, axis=1).ravel(), np.tile(unknowns, 8).ravel()
free = np.arange(2 * (HEIGHT + 1), 2 * nodes.size)  # the left edge is clamped
load = np.zeros(2 * nodes.size)
load[2 * nodes[-1, HEIGHT // 2] + 1] = -1
local = element_stiffness()


def density(design):
    return ndimage.gaussian_filter(design, sigma=0.8)


def compliance(design):
    """The work of the load. The cube makes half-filled elements a poor use of material."""
    modulus = 1e-6 + density(design).ravel() ** 3
    stiffness = sparse.coo_array((np.outer(modulus, local).ravel(), (rows, columns))).tocsc()
    return load[free] @ spsolve(stiffness[free][:, free], load[free])


def improved(design, gradient):
    """Move material to where it saves more work than its price, which keeps the total fixed."""

    def at(log_price):
        wanted = design * np.sqrt(np.maximum(-gradient, 0) / np.exp(log_price))
        return np.clip(wanted, np.maximum(design - 0.2, 1e-3), np.minimum(design + 0.2, 1))

    return at(brentq(lambda log_price: at(log_price).mean() - FILL, -30, 30))


evaluate = pir.jit(pir.value_and_grad(compliance))
design = np.full((WIDTH, HEIGHT), FILL)
first = compliance(design)
for _ in range(40):
    design = improved(design, evaluate(design)[1])
last = compliance(design)
print(f"the compliance fell from {first:.0f} to {last:.0f}")
assert last < first / 4

if len(sys.argv) > 1:
    import matplotlib.pyplot as plt

    plt.imshow(density(design).T, cmap="gray_r", origin="lower", vmin=0, vmax=1)
    plt.title(f"compliance {last:.0f}, from {first:.0f} when spread evenly")
    plt.savefig(sys.argv[1])
