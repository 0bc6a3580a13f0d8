"""Models of the size that takes seconds to compile, in plain Python. Each returns one float."""

import numpy as np

_TABLEAU = [
    [],
    [1 / 5],
    [3 / 40, 9 / 40],
    [44 / 45, -56 / 15, 32 / 9],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
]


def _pathway(y, k):
    """A ring of enzymes, each of which the next but one inhibits."""
    flux = []
    for i in range(len(y)):
        saturation = y[i] / (k[i, 1] + y[i])
        flux.append(k[i, 0] * saturation * np.exp(-k[i, 2] * y[(i + 2) % len(y)]))
    return np.array([flux[i - 1] - flux[i] for i in range(len(y))])


def kinetics(k, y):
    t, h = 0.0, 0.05
    while t < 2:
        slopes = []
        for row in _TABLEAU:
            stage = y + h * sum(a * slope for a, slope in zip(row, slopes, strict=True))
            slopes.append(_pathway(stage, k))
        error = h * np.max(np.abs(slopes[-1] - slopes[-2])) + 1e-12
        if error < 1e-4:
            t, y = t + h, stage
        h = h * min(2.0, 0.9 * (1e-4 / error) ** 0.25)
    return np.sum(y * y)


def _normalized(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred**2).mean(-1, keepdims=True) + 1e-5)


def transformer(layers, x):
    for query, key, value, up, down in layers:
        h = _normalized(x)
        scores = np.exp(h @ query @ (h @ key).T / 8)
        x = x + scores / scores.sum(-1, keepdims=True) @ (h @ value)
        x = x + np.tanh(_normalized(x) @ up) @ down
    return np.mean(x * x)


def shallow_water(height, drag):
    def across(x, axis):
        return np.roll(x, -1, axis) - np.roll(x, 1, axis)

    def rates(h, u, v):
        speed = np.sqrt(u * u + v * v + 1e-9)
        return (
            -across(h * u, 0) - across(h * v, 1),
            -u * across(u, 0) - v * across(u, 1) - across(h, 0) - drag * speed * u / h,
            -u * across(v, 0) - v * across(v, 1) - across(h, 1) - drag * speed * v / h,
        )

    state, t = (height, 0 * height, 0 * height), 0.0
    while t < 0.2:
        dt = 0.05 / np.max(np.sqrt(state[0]) + np.abs(state[1]))
        stage = state
        for share in (0.25, 1 / 3, 0.5, 1.0):
            stage = tuple(x + share * dt * r for x, r in zip(state, rates(*stage), strict=True))
        state, t = stage, t + dt
    return np.sum(state[0] ** 2)


_rng = np.random.default_rng(0)
MODELS = {
    "kinetics": (kinetics, (_rng.uniform(0.5, 1, (12, 3)), _rng.uniform(1, 2, 12))),
    "transformer": (
        transformer,
        ([list(_rng.normal(size=(5, 32, 32)) / 8) for _ in range(6)], _rng.normal(size=(20, 32))),
    ),
    "shallow_water": (shallow_water, (_rng.uniform(1, 1.1, (50, 50)), 0.1)),
}
