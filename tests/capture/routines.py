"""Ordinary numerical code, with no thought of pir. Each routine is listed with its arguments."""

import math
from collections import namedtuple
from dataclasses import dataclass, replace

import numpy as np
import scipy.special

ROUTINES = {}
_rng = np.random.default_rng(8)


def given(*args):
    def listed(function):
        ROUTINES[function.__name__] = function, args
        return function

    return listed


def noise(*shape):
    return _rng.normal(size=shape)


def positive(*shape):
    return _rng.uniform(0.5, 1.5, shape)


def definite(n):
    a = noise(n, n)
    return a @ a.T + n * np.eye(n)


# Factorisations and solvers


@given(definite(6))
def cholesky_by_scalars(a):
    n = len(a)
    low = np.zeros((n, n))
    for i in range(n):
        for j in range(i + 1):
            s = sum(low[i][k] * low[j][k] for k in range(j))
            low[i][j] = math.sqrt(a[i, i] - s) if i == j else (a[i, j] - s) / low[j, j]
    return low


@given(definite(6))
def cholesky_in_place(a):
    for i in range(a.shape[0]):
        for j in range(i):
            a[i, j] -= np.dot(a[i, :j], a[j, :j])
            a[i, j] /= a[j, j]
        a[i, i] -= a[i, :i] @ a[i, :i]
        a[i, i] = np.sqrt(a[i, i])


@given(noise(6, 6), noise(6))
def eliminate_with_pivots(a, b):
    a, b, n = a.copy(), b.copy(), len(b)
    for k in range(n - 1):
        p = k + np.argmax(np.abs(a[k:, k]))
        if p != k:
            a[[k, p]] = a[[p, k]]
            b[k], b[p] = b[p], b[k]
        for i in range(k + 1, n):
            m = a[i, k] / a[k, k]
            a[i, k:] -= m * a[k, k:]
            b[i] -= m * b[k]
    x = np.empty(n)
    for i in reversed(range(n)):
        x[i] = (b[i] - a[i, i + 1 :] @ x[i + 1 :]) / a[i, i]
    return x


@given(noise(7, 5))
def gram_schmidt(a):
    q, r = np.zeros_like(a), np.zeros((a.shape[1], a.shape[1]), dtype=a.dtype)
    for k in range(a.shape[1]):
        r[k, k] = np.linalg.norm(a[:, k])
        q[:, k] = a[:, k] / r[k, k]
        for j in range(k + 1, a.shape[1]):
            r[k, j] = q[:, k] @ a[:, j]
            a[:, j] -= q[:, k] * r[k, j]
    return q, r


@given(noise(6, 5))
def householder(a):
    r = np.array(a, dtype=float)
    for k in range(r.shape[1]):
        v = r[k:, k].copy()
        v[0] += np.copysign(np.linalg.norm(v), v[0])
        v /= np.linalg.norm(v)
        r[k:, k:] -= 2 * np.outer(v, v @ r[k:, k:])
    return np.triu(r)


@given(noise(8), positive(8) + 3, noise(8), noise(8))
def tridiagonal(lower, middle, upper, d):
    n = len(d)
    c, e = [0.0] * n, [0] * n
    for i in range(n):
        pivot = middle[i] - (lower[i] * c[i - 1] if i else 0)
        c[i] = upper[i] / pivot
        e[i] = (d[i] - (lower[i] * e[i - 1] if i > 0 else 0.0)) / pivot
    for i in range(n - 2, -1, -1):
        e[i] -= c[i] * e[i + 1]
    return np.array(e)


@given(definite(6), noise(6))
def conjugate_gradients(a, b):
    a, x = a + a.T, np.zeros_like(b)
    r = b - a @ x
    p, old = r.copy(), r @ r
    for _ in range(100):
        step = old / (p @ (ap := a @ p))
        x += step * p
        r -= step * ap
        new = r @ r
        if new < 1e-22:
            break
        p, old = r + new / old * p, new
    else:
        raise RuntimeError("no convergence")
    return x


@given(definite(5))
def power_iteration(a):
    v, value = np.ones(len(a)), None
    while True:
        w = a @ v
        estimate = np.linalg.norm(w)
        v = w / estimate
        if value is not None and abs(estimate - value) < 1e-12:
            return estimate, v
        value = estimate


@given(definite(4))
def jacobi_rotations(a):
    a = (a + a.T) / 2
    for _sweep in range(6):
        for p in range(3):
            for q in range(p + 1, 4):
                if abs(a[p, q]) < 1e-9:
                    continue
                angle = 0.5 * math.atan2(2 * a[p, q], a[q, q] - a[p, p])
                turn = np.eye(4)
                turn[p, p] = turn[q, q] = math.cos(angle)
                turn[p, q], turn[q, p] = math.sin(angle), -math.sin(angle)
                a = turn.T @ a @ turn
    return np.sort(np.diag(a))


@given(positive(7) * 0.2)
def levinson(r):
    y = np.empty_like(r)
    alpha, beta, y[0] = -r[0], 1.0, -r[0]
    for k in range(1, r.shape[0]):
        beta *= 1.0 - alpha * alpha
        alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return y


# Stencils and array kernels


@given(7, noise(9, 9), noise(9, 9))
def smooth_back_and_forth(steps, a, b):
    for _ in range(1, steps):
        b[1:-1, 1:-1] = 0.25 * (a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
        a[1:-1, 1:-1] = 0.25 * (b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1])


@given(3, 7, noise(7, 7))
def gauss_seidel(steps, n, a):
    for _ in range(steps):
        for i in range(1, n - 1):
            a[i, 1:-1] += a[i - 1, 1:-1] + a[i + 1, 1:-1] + a[i, 2:]
            for j in range(1, n - 1):
                a[i, j] += a[i, j - 1]
                a[i, j] /= 5.0


@given(noise(12), 0.2, 9)
def heat_with_two_buffers(u, rate, steps):
    new = u.copy()
    for _ in range(steps):
        for i in range(1, len(u) - 1):
            new[i] = u[i] + rate * (u[i - 1] - 2 * u[i] + u[i + 1])
        u, new = new, u
    return u


@given(noise(10), 0.3)
def wave_with_three_buffers(start, c):
    old, now, new = start.copy(), start.copy(), np.zeros(10)
    for _ in range(11):
        new[1:-1] = 2 * now[1:-1] - old[1:-1] + c * np.diff(now, 2)
        new[0] = new[-1] = 0
        old, now, new = now, new, old
    return now


def _relax(p, source):
    before = p.copy()
    inner = p[1:-1, 1:-1]
    inner[:] = (before[1:-1, 2:] + before[1:-1, :-2] + before[2:, 1:-1] + before[:-2, 1:-1]) / 4
    inner -= source[1:-1, 1:-1]
    p[:, -1] = p[:, -2]
    return np.abs(p - before).max()


@given(noise(6, 6) * 0.1)
def poisson(source):
    p, rounds = np.zeros(source.shape), 0
    while _relax(p, source) > 1e-11:
        rounds += 1
    return p, rounds


@given(1.5, 1.2, noise(6, 6), noise(6, 4))
def symmetric_update(alpha, beta, c, a):
    for i in range(a.shape[0]):
        c[i, : i + 1] *= beta
        for k in range(a.shape[1]):
            c[i, : i + 1] += alpha * a[i, k] * a[: i + 1, k]


@given(noise(8, 5))
def correlation(data):
    m = data.shape[1]
    spread = np.std(data, axis=0)
    spread[spread <= 0.1] = 1.0
    data -= np.mean(data, axis=0)
    data /= np.sqrt(8.0) * spread
    made = np.eye(m, dtype=data.dtype)
    for i in range(m - 1):
        made[i + 1 : m, i] = made[i, i + 1 : m] = data[:, i] @ data[:, i + 1 : m]
    return made


@given(noise(2, 7, 7, 2), noise(3, 3, 2, 3))
def convolution(image, weights):
    k, size = weights.shape[0], image.shape[1] - weights.shape[0] + 1
    out = np.empty((image.shape[0], size, size, weights.shape[3]))
    for i in range(size):
        for j in range(size):
            patch = image[:, i : i + k, j : j + k, :, np.newaxis]
            out[:, i, j, :] = np.sum(patch * weights[np.newaxis], axis=(1, 2, 3))
    return np.maximum(out, 0, out=out)


@given(3, 2, 4, noise(3, 2, 4), noise(4, 4))
def contract_in_place(r, q, p, a, c):
    a[:] = np.reshape(np.reshape(a, (r, q, 1, p)) @ c, (r, q, p))
    flat = a.reshape(-1)
    flat[::2] *= 2
    a.T[0] += 1


@given(np.array([0, 2, 2, 5, 6, 8, 9]), np.array([0, 3, 1, 2, 4, 0, 1, 4, 2]), noise(9), noise(5))
def sparse_product(starts, columns, values, x):
    y = np.ndarray(starts.size - 1, dtype=values.dtype)
    for i in range(starts.size - 1):
        y[i] = values[starts[i] : starts[i + 1]] @ x[columns[starts[i] : starts[i + 1]]]
    return y


@given(noise(5, 3), positive(5, 1))
def gravity(position, mass):
    velocity, energies = np.zeros((5, 3)), np.ndarray(7)
    for step in range(7):
        gaps = [position[:, k : k + 1].T - position[:, k : k + 1] for k in range(3)]
        pull = gaps[0] ** 2 + gaps[1] ** 2 + gaps[2] ** 2
        pull[pull > 0] = (pull[pull > 0] + 0.1) ** -1.5
        velocity += 0.01 * np.hstack([(gap * pull) @ mass for gap in gaps])
        position += 0.01 * velocity
        energies[step] = 0.5 * np.sum(mass * velocity**2)
    return energies


@given(noise(30), positive(30), 6)
def ring_means(data, radius, rings):
    means, top = np.zeros(rings), radius.max() + 1e-3
    for i in range(rings):
        inside = np.logical_and(top * i / rings <= radius, radius < top * (i + 1) / rings)
        if inside.any():
            means[i] = data[inside].mean()
    return means


# Dynamic programmes


@given(positive(7, 7))
def shortest_paths(path):
    for k in range(path.shape[0]):
        path[:] = np.minimum(path[:], np.add.outer(path[:, k], path[k, :]) * 0.6)


@given(noise(7), noise(6))
def time_warp(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0
    for i, x in enumerate(a, 1):
        for j, y in enumerate(b, 1):
            cost[i, j] = (x - y) ** 2 + min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
    return cost[-1, -1]


@given(positive(6), np.array([3, 1, 4, 2, 5, 2]), 9)
def knapsack(values, weights, capacity):
    best = [0] * (capacity + 1)
    for value, weight in zip(values, weights, strict=True):
        for room in range(capacity, weight - 1, -1):
            best[room] = max(best[room], best[room - weight] + value)
    return best[capacity]


@given(np.array([1, 3, 2, 2, 0, 1, 3]), np.array([3, 2, 0, 0, 1, 2]), 1.3)
def edit_distance(a, b, swap):
    above = list(range(len(b) + 1))
    for i in range(1, len(a) + 1):
        row = [i]
        for j in range(1, len(b) + 1):
            change = 0 if a[i - 1] == b[j - 1] else swap
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + change))
        above = row
    return above[-1]


@given(noise(3, 3), noise(8, 3))
def viterbi(moves, scores):
    best, back = scores[0], np.zeros(scores.shape, dtype=int)
    for t in range(1, len(scores)):
        options = best[:, None] + moves
        back[t] = options.argmax(axis=0)
        best = options.max(axis=0) + scores[t]
    path = [int(best.argmax())]
    for t in range(len(scores) - 1, 0, -1):
        path.append(back[t, path[-1]])
    return best.max(), np.array(path[::-1])


@given(noise(3, 3), noise(9, 3))
def forward_algorithm(moves, scores):
    belief = 0
    for row in scores:
        belief = scipy.special.logsumexp((belief + row)[:, None] + moves, axis=0)
    return scipy.special.expit(belief) + scipy.special.gammaln(3 + np.exp(-belief))


def _pairs_up(a, b):
    if a + b == 3:
        return 1
    return 0


@given(np.array([0, 3, 1, 2, 2, 0, 1, 3], np.int32))
def folding(bases):
    n = len(bases)
    table = np.zeros((n, n), np.int32)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            bonus = _pairs_up(bases[i], bases[j]) if i < j - 1 else 0
            table[i, j] = max(table[i, j - 1], table[i + 1, j - 1] + bonus)
            for k in range(i + 1, j):
                table[i, j] = max(table[i, j], table[i, k] + table[k + 1, j])
    return table


@given(100.0, 0.3)
def american_put(spot, volatility, steps=20):
    up = math.exp(volatility * math.sqrt(1 / steps))
    chance = (1.002 - 1 / up) / (up - 1 / up)
    prices = spot * up ** np.arange(-steps, steps + 1, 2)
    values = np.maximum(103 - prices, 0)
    for _ in range(steps):
        prices = prices[1:] / up
        values = np.maximum(
            (chance * values[1:] + (1 - chance) * values[:-1]) / 1.002, 103 - prices
        )
    return values[0]


# Searches and optimisers


def _bisect(f, low, high, tolerance=1e-6):
    assert f(low) * f(high) < 0, "no sign change"
    while high - low > tolerance:
        middle = (low + high) / 2
        if f(middle) == 0:
            return middle
        elif f(low) * f(middle) < 0:  # noqa: RET505
            high = middle
        else:
            low = middle
    return low - f(low) * (high - low) / (f(high) - f(low))


@given(1.7)
def cube_root(a):
    return _bisect(lambda x: x**3 - a, 0, 4)


@given(0.8, 0.4)
def kepler(mean, eccentricity):
    angle = mean
    for count in range(50):  # noqa: B007
        step = (angle - eccentricity * math.sin(angle) - mean) / (
            1 - eccentricity * math.cos(angle)
        )
        angle -= step
        if not abs(step) > 1e-13:
            break
    return angle, step * 0, count


@given(np.array([-1.2, 1.0]))
def descend_with_backtracking(x):
    def height(p):
        return (1 - p[0]) ** 2 + 5 * (p[1] - p[0] ** 2) ** 2

    def slope(p):
        bend = p[1] - p[0] ** 2
        return np.array([-2 * (1 - p[0]) - 20 * p[0] * bend, 10 * bend])

    heights = []
    for _ in range(18):
        g, t = slope(x), 1
        while height(x - t * g) > height(x) - 0.3 * t * (g @ g):
            t *= 0.5
        x = x - t * g
        heights.append(height(x))
    return x, np.array(heights)


@given(1.3)
def golden_section(shift):
    ratio, a, b = (math.sqrt(5) - 1) / 2, -2, 3 * shift
    while abs(b - a) > 1e-3:
        c, d = b - ratio * (b - a), a + ratio * (b - a)
        a, b = (a, d) if math.cosh(c - shift) < math.cosh(d - shift) else (c, b)
    return (a + b) / 2


@given(noise(8, 3), noise(8))
def adam(features, targets):
    state = {"w": np.zeros(3), "m": 0, "v": 0, "t": 0}
    for _ in range(25):
        g = features.T @ (features @ state["w"] - targets)
        state["t"] += 1
        state["m"] = 0.9 * state["m"] + 0.1 * g
        state["v"] = 0.99 * state["v"] + 0.01 * g * g
        scale = math.sqrt(1 - 0.99 ** state["t"]) / (1 - 0.9 ** state["t"])
        state["w"] -= 0.05 * scale * state["m"] / (np.sqrt(state["v"]) + 1e-8)
    return state["w"]


@given(noise(12, 2))
def k_means(points):
    centres = points[:3].copy()
    for _ in range(8):
        nearest = np.argmin(((points[:, None] - centres) ** 2).sum(-1), axis=1)
        moved = np.array([points[nearest == k].mean(axis=0) for k in range(3)])
        if np.allclose(moved, centres):
            break
        centres = moved
    return centres


@given(np.cumsum(positive(9)), noise(9), 4.4)
def look_up(xs, ys, x):
    if not xs[0] <= x <= xs[-1]:
        raise ValueError(f"{x} is out of range")
    low, high = 0, len(xs) - 1
    while high - low > 1:
        middle = (low + high) // 2
        if xs[middle] > x:
            high = middle
        else:
            low = middle
    return ys[low] + (ys[high] - ys[low]) * (x - xs[low]) / (xs[high] - xs[low])


@given(noise(9, 2), noise(2))
def nearest_point(points, target):
    best, least = None, math.inf
    for point in points:
        if (gap := math.hypot(*(point - target))) < least:
            best, least = point, gap
    return best * least


# Sorting


@given(noise(9))
def insertion_sort(a):
    for i in range(1, len(a)):
        key, j = a[i], i - 1
        while j >= 0 and a[j] > key:
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = key
    return a


@given(noise(12))
def quicksort(a):
    a, pending = a.copy(), [(0, len(a) - 1)]
    while pending:
        low, high = pending.pop()
        if low >= high:
            continue
        edge = low
        for j in range(low, high):
            if a[j] < a[high]:
                a[edge], a[j] = a[j], a[edge]
                edge += 1
        a[edge], a[high] = a[high], a[edge]
        pending.append((low, edge - 1))
        pending.append((edge + 1, high))
    return a


@given(noise(5))
def merge_sort(a):
    if len(a) < 2:
        return a
    left, right = merge_sort(a[: len(a) // 2]), merge_sort(a[len(a) // 2 :])
    made, i, j = np.empty(len(a)), 0, 0
    while i < len(left) or j < len(right):
        if j == len(right) or (i < len(left) and left[i] <= right[j]):
            made[i + j] = left[i]
            i += 1
        else:
            made[i + j] = right[j]
            j += 1
    return made


# Simulations


@dataclass
class Ball:
    height: float
    speed: float = 0
    bounces: int = 0

    @property
    def is_under(self):
        return self.height < 0 and self.speed < 0

    def advance(self, dt, keep):
        self.speed -= 9.8 * dt
        self.height += self.speed * dt
        if self.is_under:
            self.height, self.speed = -self.height, -keep * self.speed
            self.bounces += 1


@given(1.0, 0.8)
def bouncing(height, keep):
    ball, t = Ball(height), 0
    while ball.bounces < 3:
        ball.advance(0.01, keep)
        t += 0.01
    return ball.height, ball.speed, t


@dataclass(frozen=True)
class Epidemic:
    well: float
    ill: float


@given(0.5, 0.2)
def epidemic(spread, cure):
    now, history = Epidemic(0.99, 0.01), []
    while now.ill > 0.009:
        cases = spread * now.well * now.ill
        now = replace(now, well=now.well - cases, ill=now.ill + cases - cure * now.ill)
        history.append((now.well, now.ill))
    return np.array(history), max(ill for _, ill in history)


Neuron = namedtuple("Neuron", "voltage rest")


@given(positive(60))
def spikes(current):
    cell, times = Neuron(0, 0), []
    for t, drive in enumerate(current):
        if cell.rest > 0:
            cell = cell._replace(rest=cell.rest - 1)
            continue
        voltage = 0.9 * cell.voltage + 0.3 * drive
        if voltage > 1:
            times.append(t - (voltage - 1) / (voltage - cell.voltage))
            cell = Neuron(0.0, 2)
        else:
            cell = Neuron(voltage, 0)
    return np.diff(times).mean(), len(times)


@given(np.array([1.0, 0.0]), 0.7)
def adaptive_steps(y, friction):
    def f(y):
        q, v = y
        return np.array([v, -np.sin(q) - friction * v])

    t, h, states = 0, 0.5, [y]
    while t < 3:
        h = min(h, 3 - t)
        euler = y + h * f(y)
        heun = y + h / 2 * (f(y) + f(euler))
        if np.max(np.abs(heun - euler)) > 1e-2:
            h /= 2
        else:
            t, y, h = t + h, heun, h * 1.25
            states.append(y)
    return np.stack(states)


@given(noise(10), 0.1, 0.5)
def kalman(readings, drift, error):
    x, p, likelihood = np.zeros((2, 1)), np.eye(2), 0
    move, see = np.array([[1, 1], [0, 1]]), np.array([[1.0, 0.0]])
    for z in readings:
        x, p = move @ x, move @ p @ move.T + drift * np.eye(2)
        s = (see @ p @ see.T).item() + error
        gain, surprise = p @ see.T / s, z - x[0, 0]
        x += gain * surprise
        p -= gain @ see @ p
        likelihood -= 0.5 * (math.log(2 * math.pi * s) + surprise**2 / s)
    return likelihood


@given([(noise(3, 4), noise(4)), (noise(4, 4), noise(4)), (noise(4, 2), noise(2))] * 1, noise(3))
def layers(parameters, x):
    for i in range(len(parameters)):
        w, b = parameters[i]
        x = x @ w + b
        if i < len(parameters) - 1:
            x = np.tanh(x)
    return x


@given(2.0)
def settle(k):
    x, steps = np.ones(3), 0
    while np.abs(x).max() > 1e-3:
        x[1:] -= 0.1 * k * np.sin(x[:-1] + x[1:])
        x[0] *= 0.9
        steps += 1
        if steps > 10_000:
            break
    return x.sum()


# Series and counting


@given(2.5)
def exponential_series(x):
    total, term, n = 0, 1, 0
    while abs(term) > 1e-16:
        total += term
        n += 1
        term *= x / n
    return total


@given(1.2)
def bessel_series(x):
    return sum((-1) ** m / math.factorial(m) ** 2 * (x / 2) ** (2 * m) for m in range(15))


@given(noise(7), 0.3)
def clenshaw(coefficients, x):
    b1 = b2 = 0
    for c in coefficients[:0:-1]:
        b1, b2 = 2 * x * b1 - b2 + c, b1
    return x * b1 - b2 + coefficients[0]


@given(0.2, 1.9)
def romberg(a, b):
    table = np.zeros((5, 5))
    table[0, 0] = (b - a) * (math.erf(a) + math.erf(b)) / 2
    for n in range(1, 5):
        h = (b - a) / 2**n
        table[n, 0] = table[n - 1, 0] / 2
        table[n, 0] += h * sum([math.erf(a + (2 * k + 1) * h) for k in range(2 ** (n - 1))])
        for m in range(1, n + 1):
            table[n, m] = table[n, m - 1] + (table[n, m - 1] - table[n - 1, m - 1]) / (4**m - 1)
    return table[-1, -1]


@given(noise(9))
def total_variation(xs):
    total = 0
    for i, x in enumerate(xs):
        if i > 0:
            total += abs(x - previous)  # noqa: F821
        previous = x  # noqa: F841
    return total


@given(40)
def primes(n):
    is_prime = np.ones(n, dtype=bool)
    is_prime[:2] = False
    for p in range(2, int(n**0.5) + 1):
        if is_prime[p]:
            is_prime[p * p :: p] = False
    return np.array([p for p in range(n) if is_prime[p]])


@given(27)
def collatz(n):
    steps = peak = 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        steps, peak = steps + 1, max(peak, n)
    return steps, peak


@given(np.arange(9, dtype=np.uint8) * 29)
def checksum(data, polynomial=0x8408):
    crc = 0xFFFF
    for byte in data:
        bits = 0xFF & int(byte)
        for _ in range(8):
            crc = (crc >> 1) ^ polynomial if (crc & 1) ^ (bits & 1) else crc >> 1
            bits >>= 1
    return ~crc & 0xFFFF
