"""A third set like `element_loops`, in the manner of code that was ported from C and Fortran."""

import math

import numpy as np

random = np.random.default_rng(2)


def cloth(points, links, rest, steps):
    p = points.copy()
    for _ in range(steps):
        for k in range(links.shape[0]):
            a, b = links[k, 0], links[k, 1]
            dx, dy = p[b, 0] - p[a, 0], p[b, 1] - p[a, 1]
            pull = 0.25 * (1 - rest[k] / math.sqrt(dx * dx + dy * dy))
            p[a, 0] += pull * dx
            p[a, 1] += pull * dy
            p[b, 0] -= pull * dx
            p[b, 1] -= pull * dy
    return (p * p).sum()


def option_tree(market, n):
    spot, sigma = market[0], market[1]
    up = math.exp(sigma * math.sqrt(1 / n))
    chance = (math.exp(0.05 / n) - 1 / up) / (up - 1 / up)
    discount = math.exp(-0.05 / n)
    prices, values = np.empty(n + 1), np.empty(n + 1)
    for j in range(n + 1):
        prices[j] = spot * up ** (2 * j - n)
        values[j] = max(100.0 - prices[j], 0.0)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1):
            prices[j] *= up
            held = discount * (chance * values[j + 1] + (1 - chance) * values[j])
            values[j] = max(held, 100.0 - prices[j])
    return values[0]


def upwind(u0, nx, ny, steps):
    u, new = u0.copy(), u0.copy()
    for _ in range(steps):
        for i in range(1, nx - 1):
            for j in range(1, ny - 1):
                slope = u[i, j] - u[i - 1, j] if u[i, j] > 0 else u[i + 1, j] - u[i, j]
                new[i, j] = u[i, j] - 0.1 * u[i, j] * slope + 0.05 * (u[i, j + 1] - u[i, j - 1])
        u, new = new, u
    return (u * u).sum()


def forward_algorithm(transitions, emissions, seen):
    n = transitions.shape[0]
    alpha, following, total = np.full(n, 1 / n), np.empty(n), 0.0
    for t in range(len(seen)):
        norm = 0.0
        for j in range(n):
            s = 0.0
            for i in range(n):
                s += alpha[i] * transitions[i, j]
            following[j] = s * emissions[j, seen[t]]
            norm += following[j]
        for j in range(n):
            alpha[j] = following[j] / norm
        total += math.log(norm)
    return total


def autocovariance(x, lags):
    mean = 0.0
    for value in x:
        mean += value / len(x)
    total = 0.0
    for lag in range(1, lags):
        s = 0.0
        for t in range(len(x) - lag):
            s += (x[t] - mean) * (x[t + lag] - mean)
        total += s * s
    return total


def density_estimate(samples, grid):
    total = 0.0
    for g in grid:
        s = 0.0
        for x in samples:
            s += math.exp(-0.5 * ((g - x) / 0.3) ** 2)
        total += math.log(s)
    return total


def mesh_area(vertices, faces):
    area = 0.0
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        ux, uy = vertices[b, 0] - vertices[a, 0], vertices[b, 1] - vertices[a, 1]
        vx, vy = vertices[c, 0] - vertices[a, 0], vertices[c, 1] - vertices[a, 1]
        area += 0.5 * abs(ux * vy - uy * vx)
    return area


def dense_layer(weights, inputs, targets):
    loss, hidden = 0.0, np.empty(weights.shape[0])
    for n in range(inputs.shape[0]):
        for h in range(weights.shape[0]):
            hidden[h] = 0.0
            for k in range(weights.shape[1]):
                hidden[h] += weights[h, k] * inputs[n, k]
            hidden[h] = max(hidden[h], 0.0)
        out = 0.0
        for h in range(weights.shape[0]):
            out += hidden[h]
        loss += (out - targets[n]) ** 2
    return loss


def _normal(*shape):
    return random.normal(size=shape)


_NODES = np.arange(3000)
_LINKS = np.stack([np.tile(_NODES, 2), np.concatenate([_NODES + 1, _NODES + 55]) % 3000], axis=1)
_FACES = (np.arange(200_000)[:, None] // 2 + random.integers(0, 50, (200_000, 3))) % 100_000
WORKLOADS = {
    "cloth": (cloth, (_normal(3000, 2), _LINKS, random.uniform(0.5, 1, 6000), 10)),
    "option_tree": (option_tree, (np.array([97.0, 0.3]), 1200)),
    "upwind": (upwind, (_normal(100, 120), 100, 120, 60)),
    "forward_algorithm": (
        forward_algorithm,
        (random.uniform(0.1, 1, (12, 12)), random.uniform(0.1, 1, (12, 5)), _FACES[:8000, 0] % 5),
    ),
    "autocovariance": (autocovariance, (_normal(20_000), 200)),
    "density_estimate": (density_estimate, (_normal(1000), np.linspace(-3, 3, 300))),
    "mesh_area": (mesh_area, (_normal(100_000, 2), _FACES)),
    "dense_layer": (dense_layer, (_normal(32, 20), _normal(4000, 20), _normal(4000))),
}
