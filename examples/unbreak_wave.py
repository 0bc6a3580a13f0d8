"""Finds the shape that a wave had at the start, from a noisy record of it after it has broken.

The wave follows Burgers' equation, which a spectral method solves with steps that shrink as the
speed grows. SciPy fits the first Fourier modes, with gradients through all of those steps.

python examples/unbreak_wave.py [PLOT.png]        the plot needs matplotlib
"""

import sys

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq
from scipy.optimize import minimize

import pir

POINTS, MODES, VISCOSITY, DURATION = 128, 6, 0.04, 0.8
x = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
k = rfftfreq(POINTS, 1 / POINTS)


def advection(modes):
    return -0.5j * k * rfft(irfft(modes) ** 2) * (k < POINTS / 3)


def evolve(u):
    """Heun's method, with the viscosity integrated exactly."""
    modes, t = rfft(u), 0.0
    while t < DURATION:
        dt = min(0.3 * x[1] / (np.abs(irfft(modes)).max() + 0.1), DURATION - t)
        decay, slope = np.exp(-VISCOSITY * k**2 * dt), advection(modes)
        guess = decay * (modes + dt * slope)
        modes = decay * (modes + dt / 2 * slope) + dt / 2 * advection(guess)
        t += dt
    return irfft(modes)


def wave(amplitudes):
    modes = np.zeros(len(k), complex)
    modes[1 : MODES + 1] = amplitudes[:MODES] + 1j * amplitudes[MODES:]
    return irfft(modes, norm="forward")


def misfit(amplitudes, record):
    return np.sum((evolve(wave(amplitudes)) - record) ** 2)


truth = np.sin(x) + 0.5 * np.cos(2 * x + 1) - 0.25 * np.sin(4 * x)
record = evolve(truth) + np.random.default_rng(0).normal(0, 0.02, POINTS)

fit = minimize(pir.jit(pir.value_and_grad(misfit)), np.zeros(2 * MODES), (record,), jac=True)
found = wave(fit.x)
print(f"largest error {np.abs(found - truth).max():.3f}, after {fit.nfev} gradients")
assert np.abs(found - truth).max() < 0.1

if len(sys.argv) > 1:
    import matplotlib.pyplot as plt

    plt.plot(x, truth, "k--", label="true start")
    plt.plot(x, found, label="recovered start")
    (line,) = plt.plot(x, evolve(found), label="what becomes of it")
    plt.plot(x, record, ".", color=line.get_color(), label="record")
    plt.xlabel("position")
    plt.legend()
    plt.savefig(sys.argv[1])
