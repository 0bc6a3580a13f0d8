"""Times loops on complex numbers against the same loops written on real and imaginary parts.

    python -m tools.bench.complex_loops

Both run under pir. Whole-array code is timed against NumPy instead.
"""

import cmath
import math

import numpy as np

import pir
from tools.bench.capture import best_times, check, table


def escape(xs, ys):
    total = 0
    for y in ys:
        for x in xs:
            c, z, n = complex(x, y), 0j, 0
            while abs(z) <= 2 and n < 200:
                z = z * z + c
                n += 1
            total += n
    return total


def escape_by_hand(xs, ys):
    total = 0
    for y in ys:
        for x in xs:
            a, b, n = 0.0, 0.0, 0
            while a * a + b * b <= 4 and n < 200:
                a, b = a * a - b * b + x, 2 * a * b + y
                n += 1
            total += n
    return total


def newton(xs, ys):
    total = 0.0
    for y in ys:
        for x in xs:
            z = complex(x, y)
            while abs(z**3 - 1) > 1e-6:
                z -= (z**3 - 1) / (3 * z**2)
            total += z.real
    return total


def newton_by_hand(xs, ys):
    total = 0.0
    for y in ys:
        for x in xs:
            a, b = x, y
            while True:
                p, q = a * a - b * b, 2 * a * b
                u, v = p * a - q * b - 1, p * b + q * a
                if u * u + v * v <= 1e-12:
                    break
                size = 3 * (p * p + q * q)
                a, b = a - (u * p + v * q) / size, b - (v * p - u * q) / size
            total += a
    return total


def phasors(xs, ys):
    total = 0j
    for y in ys:
        for x in xs:
            total += x * cmath.exp(1j * x * y)
    return abs(total)


def phasors_by_hand(xs, ys):
    a = b = 0.0
    for y in ys:
        for x in xs:
            a += x * math.cos(x * y)
            b += x * math.sin(x * y)
    return math.hypot(a, b)


def kerr_phase(psi):
    for _ in range(20):
        psi = psi * np.exp(0.1j * abs(psi) ** 2)
    return psi


def dispersion(z):
    return np.log(np.sqrt(1 - z * z) / (z + 2j))


def powers(a):
    for _ in range(4):
        a = a @ a.conj().T / len(a)
    return a


def against_reals():
    grid = np.linspace(-2, 0.6, 300), np.linspace(-1.2, 1.2, 200)
    for pair in (escape, escape_by_hand), (newton, newton_by_hand), (phasors, phasors_by_hand):
        for suffix, transform in ("", pir.jit), (", gradient", pir.value_and_grad):
            if pair[0] is phasors or not suffix:
                functions = list(map(transform, pair))
                check(*(f(*grid) for f in functions), 1e-4)
                ours, theirs = best_times(functions, grid, 1)
                yield pair[0].__name__ + suffix, ours * 1e3, theirs * 1e3, ours / theirs


def against_numpy():
    z = np.random.default_rng(0).normal(size=(256, 512)).view(complex) / 2
    for plain in kerr_phase, dispersion, powers:
        compiled = pir.jit(plain)
        check(compiled(z), plain(z), 1e-9)
        ours, theirs = best_times([compiled, plain], [z], 1)
        yield plain.__name__, ours * 1e3, theirs * 1e3, ours / theirs


if __name__ == "__main__":
    table(["Loop", "Complex, ms", "Real, ms", "Ratio"], against_reals(), ["Ratio"])
    table(["Arrays", "pir, ms", "NumPy, ms", "Ratio"], against_numpy(), ["Ratio"])
