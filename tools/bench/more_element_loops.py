"""A second set like `element_loops`, written after the loop optimiser to see how far it carries."""

import math

import numpy as np

random = np.random.default_rng(1)


def matrix_product(a, b):
    c = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return (c * c).sum()


def blur(kernel, image):
    rows, columns = image.shape
    total = 0.0
    for i in range(rows - 4):
        for j in range(columns - 4):
            pixel = 0.0
            for p in range(5):
                for q in range(5):
                    pixel += kernel[p, q] * image[i + p, j + q]
            total += pixel * pixel
    return total


def sparse_product(values, starts, columns, x):
    total = 0.0
    for row in range(len(starts) - 1):
        y = 0.0
        for k in range(starts[row], starts[row + 1]):
            y += values[k] * x[columns[k]]
        total += y * y
    return total


def gravity(positions, masses):
    n = len(masses)
    forces = np.zeros((n, 3))
    for i in range(n):
        for j in range(n):
            if i != j:
                dx = positions[j, 0] - positions[i, 0]
                dy = positions[j, 1] - positions[i, 1]
                dz = positions[j, 2] - positions[i, 2]
                square = dx * dx + dy * dy + dz * dz + 0.01
                pull = masses[j] / (square * math.sqrt(square))
                forces[i, 0] += pull * dx
                forces[i, 1] += pull * dy
                forces[i, 2] += pull * dz
    return (forces * forces).sum()


def logistic(weights, features, labels):
    loss = 0.0
    for i in range(len(labels)):
        score = 0.0
        for j in range(len(weights)):
            score += weights[j] * features[i, j]
        loss += math.log(1.0 + math.exp(-labels[i] * score))
    return loss


def warping(a, b):
    """The distance of dynamic time warping."""
    cost = np.full((len(a) + 1, len(b) + 1), 1e30)
    cost[0, 0] = 0.0
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            best = min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
            cost[i, j] = (a[i - 1] - b[j - 1]) ** 2 + best
    return cost[len(a), len(b)]


def elimination(matrix):
    a, n, total = matrix.copy(), len(matrix), 0.0
    for k in range(n):
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= factor * a[k, j]
        total += math.log(abs(a[k, k]))
    return total


def ring(start, n, steps):
    """Burgers' equation with periodic ends. The sizes are arguments, as in C."""
    u, new = start.copy(), np.zeros_like(start)
    for _ in range(steps):
        for i in range(n):
            left, right = u[i - 1], u[(i + 1) % n]
            new[i] = u[i] - 0.05 * u[i] * (right - left) + 0.2 * (left - 2 * u[i] + right)
        for i in range(n):
            u[i] = new[i]
    return (u * u).sum()


def deposit(places, charges):
    grid = np.zeros(257)
    for p in range(len(places)):
        cell = int(places[p] * 256)
        share = places[p] * 256 - cell
        grid[cell] += charges[p] * (1 - share)
        grid[cell + 1] += charges[p] * share
    return (grid * grid).sum()


def _normal(*shape):
    return random.normal(size=shape)


_STARTS = np.concatenate([[0], np.cumsum(random.integers(5, 40, 20_000))])
_COLUMNS = random.integers(0, 20_000, _STARTS[-1])
WORKLOADS = {
    "matrix_product": (matrix_product, (_normal(120, 130), _normal(130, 140))),
    "blur": (blur, (_normal(5, 5), _normal(300, 400))),
    "sparse_product": (
        sparse_product,
        (_normal(len(_COLUMNS)), _STARTS, _COLUMNS, _normal(20_000)),
    ),
    "gravity": (gravity, (_normal(600, 3), random.uniform(0.5, 2, 600))),
    "logistic": (logistic, (_normal(30) / 9, _normal(20_000, 30), np.sign(_normal(20_000)))),
    "warping": (warping, (_normal(500), _normal(600))),
    "elimination": (elimination, (_normal(180, 180) + 60 * np.eye(180),)),
    "ring": (ring, (np.sin(np.linspace(0, 6, 2000)), 2000, 400)),
    "deposit": (deposit, (random.uniform(0, 1, 400_000), _normal(400_000))),
}
