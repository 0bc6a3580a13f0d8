"""Routines that Numba and pir both compile as they stand. Each returns one float."""

import math

import numpy as np

ROUTINES = {}
_rng = np.random.default_rng(0)


def given(*args):
    def listed(function):
        ROUTINES[function.__name__] = function, args
        return function

    return listed


def _definite(n):
    a = _rng.normal(size=(n, n))
    return a @ a.T / n + np.eye(n)


@given(1.0, 0.02)
def pendulum_swings(angle, drag):
    t, speed = 0.0, 0.0
    while t < 100:
        speed -= 1e-3 * (math.sin(angle) + drag * speed)
        angle += 1e-3 * speed
        t += 1e-3
    return angle * angle + speed * speed


@given(_rng.uniform(0, 6, 20_000), 0.6)
def kepler(means, eccentricity):
    total = 0.0
    for mean in means:
        angle = mean
        for _ in range(50):
            miss = angle - eccentricity * np.sin(angle) - mean
            step = miss / (1 - eccentricity * np.cos(angle))
            angle -= step
            if abs(step) < 1e-12:
                break
        total += angle
    return total


@given(_rng.normal(size=500), _rng.normal(size=500))
def time_warp(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            best = min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
            cost[i, j] = (a[i - 1] - b[j - 1]) ** 2 + best
    return cost[-1, -1]


@given(_definite(150))
def cholesky(a):
    n = len(a)
    low = np.zeros((n, n))
    for i in range(n):
        for j in range(i + 1):
            s = a[i, j]
            for k in range(j):
                s -= low[i, k] * low[j, k]
            low[i, j] = math.sqrt(s) if i == j else s / low[j, j]
    return low.sum()


@given(_rng.uniform(3, 4, 100_000), _rng.normal(size=100_000))
def tridiagonal(diagonal, right):
    n = len(right)
    c, x = np.zeros(n), np.zeros(n)
    c[0], x[0] = 1 / diagonal[0], right[0] / diagonal[0]
    for i in range(1, n):
        c[i] = 1 / (diagonal[i] - c[i - 1])
        x[i] = (right[i] - x[i - 1]) * c[i]
    for i in range(n - 2, -1, -1):
        x[i] -= c[i] * x[i + 1]
    return (x * x).sum()


@given(_rng.normal(size=(100, 100)), 1.5)
def over_relaxation(source, factor):
    u = np.zeros(source.shape)
    for _ in range(30):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                u[i, j] += factor * ((around - source[i, j]) / 4 - u[i, j])
    return (u * u).sum()


@given(_rng.normal(size=(150, 3)), _rng.uniform(1, 2, 150))
def gravity(start, mass):
    position, speed = start.copy(), np.zeros(start.shape)
    for _ in range(10):
        for i in range(len(mass)):
            for j in range(len(mass)):
                if i == j:
                    continue
                dx = position[j, 0] - position[i, 0]
                dy = position[j, 1] - position[i, 1]
                dz = position[j, 2] - position[i, 2]
                square = dx * dx + dy * dy + dz * dz + 0.1
                pull = 1e-3 * mass[j] / (square * np.sqrt(square))
                speed[i, 0] += pull * dx
                speed[i, 1] += pull * dy
                speed[i, 2] += pull * dz
        position += 1e-3 * speed
    return (speed * speed).sum()


@given(_rng.normal(size=200_000) * 0.1, 0.01, 0.1, 0.8)
def volatility(returns, base, shock, memory):
    variance, likelihood = 0.01, 0.0
    for r in returns:
        likelihood -= math.log(variance) + r * r / variance
        variance = base + shock * r * r + memory * variance
    return likelihood


@given(_rng.normal(size=(128, 128)), 0.2)
def heat(start, rate):
    u = start.copy()
    for _ in range(100):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u[1:-1, 1:-1] += rate * (around - 4 * u[1:-1, 1:-1])
    return (u * u).sum()


@given(_definite(200), _rng.normal(size=200))
def conjugate_gradients(a, b):
    x, r, p = np.zeros_like(b), b.copy(), b.copy()
    old = r @ r
    while old > 1e-20:
        ap = a @ p
        step = old / (p @ ap)
        x += step * p
        r -= step * ap
        new = r @ r
        p, old = r + new / old * p, new
    return x.sum()


@given(_definite(150))
def elimination(start):
    a = start.copy()
    for k in range(len(a)):
        for i in range(k + 1, len(a)):
            a[i, k:] -= a[i, k] / a[k, k] * a[k, k:]
    return np.log(np.diag(a)).sum()
