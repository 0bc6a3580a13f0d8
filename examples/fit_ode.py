"""Fits the rates of a predator and its prey to noisy counts, through an adaptive solver.

python examples/fit_ode.py [PLOT.png]        the plot needs matplotlib
"""

import sys

import numpy as np
from scipy.optimize import minimize

import pir


def slope(y, rates):
    meetings = y[0] * y[1]
    return np.stack([rates[0] * y[0] - rates[1] * meetings, rates[3] * meetings - rates[2] * y[1]])


def advance(y, span, rates):
    """Bogacki and Shampine's 3(2) pair. How many steps it takes depends on the rates."""
    t, h = 0.0, 0.05
    while t < span - 1e-12:
        h = min(h, span - t)
        k1 = slope(y, rates)
        k2 = slope(y + 0.5 * h * k1, rates)
        k3 = slope(y + 0.75 * h * k2, rates)
        new = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
        gap = h * (-5 * k1 + 6 * k2 + 8 * k3 - 9 * slope(new, rates)) / 72
        error = pir.stop_gradient(np.abs(gap).max()) / 1e-7 + 1e-12
        if error <= 1:
            t, y = t + h, new
        h = h * min(max(0.9 * error ** (-1 / 3), 0.2), 5.0)
    return y


@pir.jit
def solve(rates, times):
    path = [np.ones(2)]
    for span in times[1:] - times[:-1]:
        path.append(advance(path[-1], span, rates))
    return np.stack(path)


def misfit(log_rates, times, counts):
    return np.mean((np.log(solve(np.exp(log_rates), times)) - np.log(counts)) ** 2)


truth, times = np.array([1.5, 1.0, 3.0, 1.0]), np.linspace(0, 5, 41)
counts = solve(truth, times) * np.exp(np.random.default_rng(0).normal(0, 0.05, (41, 2)))

start = np.log([1.2, 1.2, 2.5, 1.2])
fitted = np.exp(minimize(pir.jit(pir.value_and_grad(misfit)), start, (times, counts), jac=True).x)
print("true rates  ", truth, "\nfitted rates", fitted.round(2))
assert np.allclose(fitted, truth, rtol=0.05)

if len(sys.argv) > 1:
    import matplotlib.pyplot as plt

    fine = np.linspace(0, 5, 300)
    for curve, points, name in zip(
        solve(fitted, fine).T, counts.T, ["prey", "predators"], strict=True
    ):
        (line,) = plt.plot(fine, curve, label=name)
        plt.plot(times, points, ".", color=line.get_color())
    plt.xlabel("time")
    plt.legend()
    plt.savefig(sys.argv[1])
