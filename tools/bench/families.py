"""More loops of the families that people differentiate, in the form of those in workloads.py.

They have no adjoint by hand. They are here so that a gain must be the compiler's, and not that of
eight programs.
"""

import numpy as np


def conjugate_gradients(lib, n=96):
    """An iterative solver: a product and a few dot products a trip."""
    xp = lib.xp

    def loss(a, b):
        def step(s):
            x, r, p, rr = s
            ap = a @ p
            alpha = rr / xp.sum(p * ap)
            r = r - alpha * ap
            new = xp.sum(r * r)
            return x + alpha * p, r, r + (new / rr) * p, new

        init = (b * 0.0, b * 1.0, b * 1.0, xp.sum(b * b))
        x, *_ = lib.while_loop(lambda s: s[3] > 1e-14, step, init, bound=34)
        return xp.sum(x * x)

    rng = np.random.default_rng(0)
    m = rng.normal(size=(n, n))
    return loss, (m @ m.T / n + 0.25 * np.eye(n), rng.normal(size=n))


def ray_march(lib, n=2048):
    """Rays step by their distance to a sphere blended with a floor, until all have stopped."""
    xp = lib.xp

    def loss(sphere, rays):
        def distance(t):
            points = t[:, None] * rays
            gap = points - sphere[:3]
            ball = xp.sqrt(xp.sum(gap * gap, 1)) - sphere[3]
            return -xp.log(xp.exp(-8 * ball) + xp.exp(-8 * (points[:, 1] + 1))) / 8

        def step(s):
            _, t = s
            d = distance(t)
            return lib.stop_gradient(xp.max(xp.abs(d))), t + d

        init = (lib.scalar(1.0), rays[:, 0] * 0.0)
        _, t = lib.while_loop(lambda s: s[0] > 1e-6, step, init, bound=99)
        return xp.sum(t * t)

    rng = np.random.default_rng(0)
    rays = np.stack([rng.uniform(-1, 1, n), rng.uniform(-1, -0.3, n), np.ones(n)], 1)
    return loss, (np.array([0.0, -0.2, 3.0, 0.8]), rays / np.linalg.norm(rays, axis=1)[:, None])


def gru(lib, steps=300, batch=8, width=48):
    """A gated recurrent cell in float32."""
    xp = lib.xp

    def loss(w, u, h0, xs):
        def sigmoid(x):
            return 1 / (1 + xp.exp(-x))

        def cell(h, x):
            a, b = x @ w, h @ u
            reset = sigmoid(a[:, :width] + b[:, :width])
            keep = sigmoid(a[:, width : 2 * width] + b[:, width : 2 * width])
            new = xp.tanh(a[:, 2 * width :] + reset * b[:, 2 * width :])
            return keep * h + (1 - keep) * new

        h = lib.fold(cell, h0, xs)
        return xp.sum(h * h)

    rng = np.random.default_rng(0)
    w, u = rng.normal(size=(2, width, 3 * width)) / width**0.5
    h0, xs = rng.normal(size=(batch, width)), rng.normal(size=(steps, batch, width))
    return loss, tuple(np.ascontiguousarray(a, np.float32) for a in (w * 0.3, u * 2, h0, xs))


def hidden_markov(lib, steps=400, states=24):
    """A dynamic programme by rows: the forward algorithm, in logarithms."""
    xp = lib.xp

    def loss(moves, emissions):
        def step(scores, emitted):
            top = lib.stop_gradient(xp.max(scores))
            return top + emitted + xp.log(xp.sum(xp.exp(scores[:, None] - top + moves), 0))

        return xp.sum(lib.fold(step, emissions[0], emissions))

    rng = np.random.default_rng(0)
    return loss, (rng.normal(size=(states, states)), rng.normal(size=(steps, states)))


def soft_alignment(lib, n=60):
    """A dynamic programme by cells: time warping with a soft minimum."""
    xp = lib.xp

    def loss(a, b, table):
        def step(s):
            k, d = s
            i, j = k // n, k % n
            at = (i + 1) * (n + 1) + j + 1
            ways = xp.exp(-d[at - 1]) + xp.exp(-d[at - n - 1]) + xp.exp(-d[at - n - 2])
            return k + 1, lib.set_at(d, at, (a[i] - b[j]) ** 2 - xp.log(ways))

        init = (lib.index(0), table * 1.0)
        _, d = lib.while_loop(lambda s: s[0] < n * n, step, init, bound=n * n)
        return d[-1]

    a, b = np.random.default_rng(0).normal(size=(2, n))
    return loss, (a, b, np.linspace(0, 5, (n + 1) ** 2))


def particles(lib, n=48):
    """Softened gravity between all pairs, by leapfrog steps."""
    xp = lib.xp

    def loss(x0, v0, mass):
        def step(s):
            t, x, v = s
            gap = x[None, :, :] - x[:, None, :]
            square = xp.sum(gap * gap, 2) + 0.05
            pull = mass / (square * xp.sqrt(square))
            v = v + 0.005 * xp.sum(gap * pull[:, :, None], 1)
            return t + 0.005, x + 0.005 * v, v

        init = (lib.scalar(0.0), x0, v0)
        _, x, _ = lib.while_loop(lambda s: s[0] < 0.9975, step, init, bound=200)
        return xp.sum(x * x)

    rng = np.random.default_rng(0)
    return loss, (rng.normal(size=(n, 3)), rng.normal(size=(n, 3)) * 0.3, rng.random(n) / n)


WORKLOADS = {
    f.__name__: f
    for f in (conjugate_gradients, ray_march, gru, hidden_markov, soft_alignment, particles)
}
