"""Moves a cloud of points onto a ring, down the gradient of an optimal transport cost."""

import numpy as np

import pir


def transport_cost(points, targets, blur=0.05):
    """Sinkhorn's iteration, for as long as it takes."""
    cost = ((points[:, None] - targets[None]) ** 2).sum(axis=-1)
    kernel, share = np.exp(-cost / blur), 1 / len(points)
    u, v, change = np.ones(len(points)), np.ones(len(targets)), 1.0
    while change > 1e-6:
        u = share / (kernel @ v)
        new = share / (u @ kernel)
        change, v = np.abs(new / v - 1).max(), new
    return u @ (kernel * cost) @ v


angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
ring = np.stack([np.cos(angles), np.sin(angles)], axis=1)
points = np.random.default_rng(0).normal(0, 0.3, (64, 2))

cost_and_gradient = pir.jit(pir.value_and_grad(transport_cost))
for step in range(21):
    cost, gradient = cost_and_gradient(points, ring)
    points -= 8 * gradient
    if step % 5 == 0:
        print(f"step {step:2}: cost {cost:.4f}")
assert np.abs(np.linalg.norm(points, axis=1) - 1).max() < 0.1
