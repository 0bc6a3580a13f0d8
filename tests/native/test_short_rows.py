"""Random functions of small arrays under `vmap`, whose lanes become a loop over scalars."""

import random

import numpy as np
import pytest

import pir

LANES = 523
RNG = np.random.default_rng(0)
V, M, SHARED = RNG.normal(size=(LANES, 3)), RNG.normal(size=(LANES, 2, 3)), RNG.normal(size=(3, 3))


def written(v, m):
    m = m.copy()
    m[1, :2] = v[1:]
    m[0] += v
    return m


VECTORS = [
    lambda v, m, w: v / np.sqrt(1 + np.sum(v * v)),
    lambda v, m, w: np.tanh(w @ v),
    lambda v, m, w: np.sin(v @ w.T) + m[1],
    lambda v, m, w: np.cross(v, m[0]),
    lambda v, m, w: np.stack([v[1] * m[0, 2], np.max(m), -v[0]]),
    lambda v, m, w: np.concatenate([v[::-2], m.min(axis=1)[:1]]),
    lambda v, m, w: np.where(v > m[0], v, w[2]) * np.prod(np.cos(v)),
    lambda v, m, w: (m @ v) @ m / 4,
    lambda v, m, w: v[np.argmax(v)] * np.roll(v, 1),
    lambda v, m, w: v * (m > 0).sum(axis=0),
]
MATRICES = [
    lambda v, m, w: np.outer(v[:2], v) - m,
    lambda v, m, w: m.T.reshape(2, 3) * v,
    lambda v, m, w: np.tanh(m @ w),
    lambda v, m, w: m - m.mean(axis=0, keepdims=True),
    lambda v, m, w: written(v, m),
    lambda v, m, w: (m[:, :2] @ m) / 3 + np.broadcast_to(v, (2, 3)),
]


def random_function(seed):
    steps = random.Random(seed).choices(VECTORS + MATRICES, k=4)

    def f(v, m, w):
        for step in steps:
            v, m = (step(v, m, w), m) if step in VECTORS else (v, step(v, m, w))
        return v * m.sum(axis=0)

    return f


@pytest.mark.sampled(30)
@pytest.mark.parametrize("seed", range(150))
def test_values_are_numpys_and_gradients_the_interpreters(seed):
    f = random_function(seed)
    lanes = pir.vmap(f, (0, 0, None))
    wanted = [f(v, m, SHARED) for v, m in zip(V, M, strict=True)]
    np.testing.assert_allclose(pir.jit(lanes)(V, M, SHARED), wanted, 1e-10, 1e-12)
    slopes = pir.grad(lambda *xs: np.sum(np.sin(lanes(*xs))), (0, 1, 2))
    found, wanted = (pir.jit(slopes, engine=e)(V, M, SHARED) for e in ("native", "interpreter"))
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a, b, 1e-8, 1e-10)


def test_the_lanes_run_in_vectors():
    lanes = pir.vmap(lambda v: np.exp(np.cross(v, SHARED @ v)))
    assert "vectorised" in pir.explain(lanes, V)


@pytest.mark.parametrize("row", [0, -1])
def test_a_write_to_one_row_is_not_a_write_to_each(row):
    def f(v):
        u = np.stack([v[:, 1] * v[:, 2], v.sum(axis=1), v[:, 0]], axis=1)
        u[row] = SHARED[0]
        return np.cross(u, v).sum(axis=1)

    np.testing.assert_allclose(pir.jit(f)(V), f(V), 1e-12, 1e-12)
