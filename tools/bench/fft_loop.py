"""Times loops of Fourier transforms under SciPy and pir: fft_loop.py [NAME...].

The same function runs as plain Python and compiled. pir's times are multiples of SciPy's, which is
for the value alone.
"""

import sys
from functools import partial

import numpy as np
from measuring import least_seconds
from scipy import fft

import pir


def split_step(start, steps):
    """The nonlinear Schrödinger equation, in any number of dimensions."""
    squares = sum(np.ix_(*[fft.fftfreq(n) ** 2 for n in start.shape]))
    drift, wave = np.exp(-1j * squares), start + 0j
    for _ in range(steps):
        wave = fft.ifftn(drift * fft.fftn(wave))
        wave = wave * np.exp(0.01j * (wave.real**2 + wave.imag**2))
    return np.sum(wave.real**2)


def bare(start, steps):
    """Almost nothing but the transforms."""
    wave = start + 0j
    for _ in range(steps):
        wave = fft.fft(wave, norm="ortho")
    return np.sum(wave.real**2)


def burgers(u, steps):
    k = fft.rfftfreq(len(u))
    decay, modes = np.exp(-(k**2)), fft.rfft(u)
    for _ in range(steps):
        modes = decay * (modes - 0.01j * k * fft.rfft(fft.irfft(modes) ** 2))
    return np.sum(fft.irfft(modes) ** 2)


def allen_cahn(u, steps):
    k = np.arange(len(u)) / len(u)
    damping = 1 / (1 + k[:, None] ** 2 + k**2)
    for _ in range(steps):
        u = fft.idctn(damping * fft.dctn(u + 0.1 * u * (1 - u * u)))
    return np.sum(u * u)


WORKLOADS = {
    "bare_256": (bare, (256,), 1000),
    "bare_65536": (bare, (65536,), 10),
    "split_step_1024": (split_step, (1024,), 200),
    "split_step_1009": (split_step, (1009,), 100),
    "split_step_256x256": (split_step, (256, 256), 10),
    "burgers_128": (burgers, (128,), 500),
    "burgers_16384": (burgers, (16384,), 40),
    "allen_cahn_128x128": (allen_cahn, (128, 128), 40),
}


def main():
    print("| Workload | SciPy, ms | Value | Value and gradient |\n|---|---|---|---|")
    for name in sys.argv[1:] or WORKLOADS:
        function, shape, steps = WORKLOADS[name]
        start = np.random.default_rng(0).uniform(-1, 1, shape)
        runs = function, pir.jit(function), pir.jit(pir.value_and_grad(function))
        np.testing.assert_allclose(runs[1](start, steps), function(start, steps), rtol=1e-9)
        peer, value, both = (least_seconds(partial(run, start, steps)) for run in runs)
        print(f"| {name} | {1e3 * peer:.1f} | {value / peer:.2f} | {both / peer:.2f} |", flush=True)


if __name__ == "__main__":
    main()
