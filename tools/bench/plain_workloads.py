"""The benchmark's eight workloads, as one would write them with no thought of pir.

Only where the functional form stops a gradient is pir named, so that both compute the same.
"""

import numpy as np

from pir import stop_gradient

__all__ = [
    "adaptive_ode", "diffusion", "nested_newton", "pendulum", "recurrence", "rnn_large",
    "rnn_small", "sinkhorn",
]  # fmt: skip


def pendulum(angle, drag):
    t, q, v = 0, angle, 0
    while t < 100 - 5e-4:
        v -= 1e-3 * (np.sin(q) + drag * v)
        q = q + 1e-3 * v
        t += 1e-3
    return q * q + v * v


def adaptive_ode(y, p):
    def f(y):
        meet = y[0] * y[1]
        return np.array([p[0] * y[0] - p[1] * meet, p[3] * meet - p[2] * y[1]])

    t, h = 0, 0.1
    while t < 30 - 1e-9:
        h = min(h, 30 - t)
        k1 = f(y)
        k2 = f(y + 0.5 * h * k1)
        k3 = f(y + 0.75 * h * k2)
        new = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
        gap = h * (-5 * k1 + 6 * k2 + 8 * k3 - 9 * f(new)) / 72
        error = stop_gradient(np.sqrt(np.sum(gap * gap)) * 1e6 + 1e-12)
        if error <= 1:
            t, y = t + h, new
        h *= np.clip(0.9 * error ** (-1 / 3), 0.2, 5.0)
    return np.sum(y * y)


def nested_newton(y, k):
    def residual(z):
        return z - y + 0.0078125 * (k * z * z * z - np.sin(t))

    t = 0
    while t < 3.9:
        z = y
        while np.max(np.abs(residual(z))) > 1e-12:
            z = z - residual(z) / (1 + 0.0234375 * k * z * z)
        t, y = t + 0.0078125, z
    return np.sum(y * y)


def recurrence(x):
    values = np.zeros_like(x)
    for i in range(1, len(x)):
        values[i] = np.tanh(0.5 * values[i - 1] + 0.25 * values[i // 2] + x[i])
    return np.sum(values * values)


def rnn_small(w, h, xs):
    for x in xs:
        h = np.tanh(h @ w + x)
    return np.sum(h * h)


rnn_large = rnn_small


def sinkhorn(cost):
    kernel = np.exp(cost * -200.0)
    change, u, v = 1.0, np.ones(128), np.ones(128)
    while change > 1e-9:
        u = (1 / 128) / (kernel @ v)
        new = (1 / 128) / (u @ kernel)
        change, v = np.max(np.abs(new / v - 1)), new
    return np.sum(u * ((kernel * cost) @ v))


def diffusion(u, rate):
    while np.max(u) > 0.2:
        around = np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1)
        u = u + rate * (around - 4 * u) - 0.01 * u * u
    return np.sum(u * u)
