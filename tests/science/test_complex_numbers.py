"""Programs on complex numbers, as their authors would write them."""

import cmath
import math

import numpy as np
import pytest

from tests.science.checks import check_program


def thin_film_reflectance(thickness):
    """Optics: Fresnel's coefficients through a coating, with an absorbing layer."""
    indices = [1.0, 1.38, 2.1 + 0.05j, 0.2 + 3.4j, 1.52]
    wavelengths, sine = np.linspace(0.4, 0.7, 12), math.sin(0.5)
    normals = [cmath.sqrt(n**2 - sine**2) for n in indices]
    r = (normals[-2] - normals[-1]) / (normals[-2] + normals[-1])
    for layer in (3, 2, 1):
        face = (normals[layer - 1] - normals[layer]) / (normals[layer - 1] + normals[layer])
        phase = np.exp(4j * np.pi * normals[layer] * thickness[layer - 1] / wavelengths)
        r = (face + r * phase) / (1 + face * r * phase)
    return np.mean(np.abs(r) ** 2) + 0.1 * np.std(np.unwrap(np.angle(r)))


def power_flow_losses(loads):
    """Power systems: Gauss-Seidel on the bus voltages, until they settle."""
    lines = [(0, 1, 0.02 + 0.06j), (0, 2, 0.08 + 0.24j), (1, 2, 0.06 + 0.18j), (2, 3, 0.01 + 0.03j)]
    Y = np.zeros((4, 4), dtype=complex)
    for i, j, z in lines:
        Y[i, i] += 1 / z
        Y[j, j] += 1 / z
        Y[i, j] -= 1 / z
        Y[j, i] -= 1 / z
    S = -(loads[:3] + 1j * loads[3:])
    V = np.ones(4, dtype=complex)
    V[0] = 1.05
    change = 1.0
    while change > 1e-13:
        before = V.copy()
        for k in range(1, 4):
            others = Y[k] @ V - Y[k, k] * V[k]
            V[k] = (np.conj(S[k - 1] / V[k]) - others) / Y[k, k]
        change = np.max(np.abs(V - before))
    return np.sum(V * (Y @ V).conj()).real


def gate_infidelity(pulse):
    """Quantum control: a driven qubit, whose state starts as a real vector."""
    sx, sy, sz = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1.0, -1])
    psi = np.array([1.0, 0.0])
    for u, v in pulse:
        H = u * sx + v * sy + 0.3 * sz
        omega = np.sqrt(np.trace(H @ H).real / 2)
        psi = (np.cos(0.2 * omega) * np.eye(2) - 1j * np.sin(0.2 * omega) * H / omega) @ psi
    rho = np.outer(psi, psi.conj())
    target = np.array([1, 1j]) / np.sqrt(2)
    return 1 - abs(np.vdot(target, psi)) ** 2 + np.einsum("ij,ji", rho, sz).real ** 2


def smooth_escape_time(centre):
    """Dynamics: the fractional number of trips before an orbit leaves, over a row of pixels."""
    total = 0.0
    for pixel in range(8):
        c = complex(centre[0] + 0.01 * pixel, centre[1])
        z, n = 0, 0
        while abs(z) <= 100 and n < 500:
            z = z**2 + c
            n += 1
        total += n + 1 - math.log2(math.log(abs(z)))
    return total


def ladder_filter_error(parts):
    """AC circuits: the gain in decibels and the phase of an LC ladder, one frequency at a time."""
    gains, phases = [], []
    for f in np.logspace(-1.5, -0.3, 20):
        s = 2j * math.pi * f
        voltage, current = 1.0, 1 / 1.2
        for L, C in zip(parts[::2], parts[1::2], strict=True):
            current += voltage * s * C
            voltage += current * (s * L + 0.05)
        size, phase = cmath.polar(1 / voltage)
        gains.append(20 * math.log10(size))
        phases.append(phase)
    return np.mean((np.array(gains) + 3) ** 2) + sum(phases)


def impurity_occupation(levels):
    """Solid state: a self-consistent Green's function on the Matsubara axis."""
    omega = 1j * np.pi * (2 * np.arange(32) + 1) / 5
    G = np.zeros(32)
    for _ in range(200):
        new = np.mean(1 / (omega[:, None] - levels - 0.25 * G[:, None]), axis=1)
        done = np.linalg.norm(new - G) < 1e-13
        G = new
        if done:
            break
    weights = np.empty(32, complex)
    weights.real, weights.imag = np.cos(0.1 * omega.imag), np.sin(0.1 * omega.imag)
    return 0.5 + 0.4 * np.real(G @ weights)


def aerofoil_speed(shape):
    """Aerodynamics: Newton's method inverts the Joukowski map at a point in the flow."""
    centre, point = complex(*shape), 0.5 + 1.5j
    radius = abs(1 - centre)
    zeta = point
    while not cmath.isclose(zeta + 1 / zeta, point * (1 + shape[0]), rel_tol=1e-14):
        zeta -= (zeta + 1 / zeta - point * (1 + shape[0])) / (1 - zeta**-2)
    circulation = 4 * math.pi * radius * math.sin(0.1 - cmath.phase(1 - centre))
    w = cmath.rect(1, -0.1) - cmath.rect(radius**2, 0.1) / (zeta - centre) ** 2
    w += 1j * circulation / (2 * math.pi * (zeta - centre))
    return abs(w.conjugate() / (1 - 1 / zeta**2))


PROGRAMS = {
    thin_film_reflectance: [0.1, 0.06, 0.02],
    power_flow_losses: [0.5, 0.3, 0.2, 0.2, 0.1, 0.05],
    gate_infidelity: np.cos(np.arange(40.0)).reshape(20, 2) + 0.5,
    smooth_escape_time: [0.41, 0.01],
    ladder_filter_error: [0.8, 1.1, 1.5, 0.9],
    impurity_occupation: [-0.5, 0.2, 0.9],
    aerofoil_speed: [-0.1, 0.08],
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_program(program, engine):
    check_program(program, PROGRAMS[program], engine)
