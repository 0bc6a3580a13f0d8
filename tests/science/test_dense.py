"""Programs that rest on Fourier transforms and dense linear algebra."""

import numpy as np
import pytest
from numpy.fft import fft, fftfreq, ifft
from scipy import fft as sfft
from scipy import linalg

import pir
from tests.ops.harness import THOROUGH
from tests.science.checks import check_program


def soliton(p):
    """Optics: split steps of the nonlinear Schrödinger equation, as long as the power allows."""
    t = np.linspace(-10, 10, 96, endpoint=False)
    omega = 2 * np.pi * fftfreq(t.size, t[1] - t[0])
    field = (p[0] / np.cosh(t)).astype(complex)
    z = 0.0
    while z < 0.8:
        dz = min(0.05 / np.max(np.abs(field) ** 2), 0.8 - z)
        field = ifft(np.exp(0.5j * p[1] * omega**2 * dz) * fft(field))
        field *= np.exp(1j * dz * np.abs(field) ** 2)
        z += dz
    spectrum = np.abs(np.fft.fftshift(fft(field))) ** 2
    return np.sum(np.fft.fftshift(omega) ** 2 * spectrum) / spectrum.sum()


def vortices(p):
    """Fluids: the enstrophy of a flow in two dimensions, by a pseudo-spectral method."""
    n = 16
    x, y = np.meshgrid(*[np.arange(n) * 2 * np.pi / n] * 2, indexing="ij")
    kx, ky = sfft.fftfreq(n, 1 / n)[:, None], sfft.rfftfreq(n, 1 / n)
    k2 = kx**2 + ky**2
    dealias = (abs(kx) < n / 3) & (ky < n / 3)
    w = sfft.rfft2(np.sin(x) * np.cos(y) + p[0] * np.cos(2 * x + y))
    for _ in range(20):
        psi = w / np.where(k2 == 0, 1, k2)
        u, v = sfft.irfft2(1j * ky * psi), sfft.irfft2(-1j * kx * psi)
        advection = u * sfft.irfft2(1j * kx * w) + v * sfft.irfft2(1j * ky * w)
        w = (w - 0.05 * dealias * sfft.rfft2(advection)) / (1 + 0.05 * p[1] * k2)
    return np.mean(sfft.irfft2(w, s=(n, n)) ** 2)


TRACK = np.cumsum(np.random.default_rng(1).normal(size=(30, 2)), axis=0)


def kalman(p):
    """Navigation: the likelihood of a track under a damped velocity, discretised by Van Loan."""
    drift = np.array([[0, 1], [0, -p[0]]])
    both = linalg.expm(0.5 * np.block([[-drift, np.diag([0, p[1]])], [np.zeros((2, 2)), drift.T]]))
    step = both[2:, 2:].T
    F, Q = linalg.block_diag(step, step), np.kron(np.eye(2), step @ both[:2, 2:])
    H, mean, P, total = np.eye(4)[::2], np.zeros(4), np.eye(4), 0.0
    for seen in TRACK:
        mean, P = F @ mean, F @ P @ F.T + Q
        factor = linalg.cho_factor(H @ P @ H.T + p[2] * np.eye(2))
        gain, error = linalg.cho_solve(factor, H @ P).T, seen - H @ mean
        total += error @ linalg.cho_solve(factor, error) / 2 + np.log(np.diag(factor[0])).sum()
        mean, P = mean + gain @ error, P - gain @ H @ P
    return total


def gaussian_process(p):
    """Statistics: the marginal likelihood on a regular grid, where the covariance is Toeplitz."""
    lags = np.arange(len(TRACK))
    K = linalg.toeplitz(p[0] * np.exp(-0.5 * (lags / p[1]) ** 2))
    K[np.diag_indices_from(K)] += p[2]
    L, lower = linalg.cho_factor(K, lower=True)
    alpha = linalg.cho_solve((L, lower), TRACK[:, 0])
    return 0.5 * TRACK[:, 0] @ alpha + np.sum(np.log(np.diag(L)))


def building(k):
    """Structures: the modes of a shear frame, and its least damping with a dashpot at the top."""
    M = np.diag([2.0, 1.5, 1.5, 1.0])
    K = np.diag(k + np.append(k[1:], 0)) - np.diag(k[1:], 1) - np.diag(k[1:], -1)
    squares, shapes = linalg.eigh(K, M)
    participation = (shapes[:, 0] @ M @ np.ones(4)) ** 2
    C = 0.02 * K + np.diag([0, 0, 0, 0.3])
    A = np.block([[np.zeros((4, 4)), np.eye(4)], [-linalg.solve(M, K), -linalg.solve(M, C)]])
    poles = linalg.eigvals(A)
    return np.sqrt(squares[0]) + participation + np.min(-poles.real / np.abs(poles))


def markov(logits):
    """Ecology: a chain's stationary distribution, and its rate of mixing."""
    P = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    values, vectors = np.linalg.eig(P.T)
    stationary = np.real(vectors[:, np.argmax(values.real)])
    stationary = stationary / stationary.sum()
    return -np.sum(stationary * np.log(stationary)) + np.sort(np.abs(values))[-2]


def tunnelling(p):
    """Quantum mechanics: Crank and Nicolson's steps, until a packet has passed a barrier."""
    x, dx = np.linspace(-8, 8, 81, retstep=True)
    psi = np.exp(-((x + 3) ** 2) + 2j * x)
    diagonal = 1 / dx**2 + p[0] * np.exp(-((x / p[1]) ** 2))
    ab = np.zeros((3, x.size), dtype=complex)
    ab[0, 1:] = ab[2, :-1] = -0.025j / dx**2
    ab[1] = 1 + 0.05j * diagonal
    while np.sum(x * abs(psi) ** 2) < 0:
        psi = 2 * linalg.solve_banded((1, 1), ab, psi) - psi
    return np.sum(abs(psi[x > 0]) ** 2) * dx


def qubits(pulses):
    """Quantum control: the entanglement that a sequence of pulses makes of two spins."""
    sx, sy, sz = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
    state = np.array([1, 0, 0, 0], dtype=complex)
    for a, b in pulses:
        H = np.kron(sz, sz) + a * np.kron(sx, np.eye(2)) + b * np.kron(np.eye(2), sy)
        state = linalg.expm(-0.3j * H) @ state
    amplitudes = state.reshape(2, 2)
    weights = np.linalg.eigvalsh(amplitudes @ amplitudes.conj().T)
    return -np.sum(weights * np.log(weights))


def regulator(p):
    """Control: the variance of a pendulum under its optimal feedback."""
    A, B = np.array([[0, 1], [9.81 / p[0], -0.1]]), np.array([[0], [1 / p[0] ** 2]])
    R = np.array([[p[1]]])
    X = linalg.solve_continuous_are(A, B, np.eye(2), R)
    closed = A - B @ linalg.inv(R) @ B.T @ X
    return np.trace(linalg.solve_continuous_lyapunov(closed, -B @ B.T))


def reactor(p):
    """Neutronics: inverse iteration for the multiplication factor, with one factorization."""
    n = 12
    loss = p[0] * (2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)) + np.diag(
        np.linspace(1, p[1], n)
    )
    factors, flux, k, change = linalg.lu_factor(loss), np.ones(n), 1.0, 1.0
    while change > 1e-13:
        new = linalg.lu_solve(factors, 1.3 * flux)
        k = new.sum() / flux.sum()
        change, flux = np.abs(new / k - flux).max(), new / k
    return k


PROGRAMS = {
    soliton: [1.3, -1.0],
    markov: np.random.default_rng(2).normal(size=(4, 4)),
    kalman: [0.4, 2.0, 0.5],
    vortices: [0.7, 0.02],
    gaussian_process: [4.0, 3.0, 0.5],
    building: [40.0, 35.0, 30.0, 20.0],
    tunnelling: [1.5, 0.3],
    qubits: np.random.default_rng(3).normal(size=(6, 2)),
    regulator: [0.8, 0.3],
    reactor: [5.0, 1.6],
}


@pytest.mark.filterwarnings("error::pir.DerivativeWarning", "error::pir.PerformanceWarning")
@pytest.mark.parametrize("program", list(PROGRAMS)[: None if THOROUGH else 2])
@pytest.mark.parametrize("engine", ["interpreter", "native"] if THOROUGH else ["native"])
def test_program(program, engine):
    check_program(program, PROGRAMS[program], engine)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: np.logspace(0, 1, 3, base=a[0]),
        lambda a: np.logspace(a[:, :1], 1, 4, base=a[1]),
        lambda a: np.linalg.norm(a[0], np.int64(1)),
        lambda a: np.linalg.cond(a, -2),
        lambda a: np.linalg.cond(0 * a),
        lambda a: np.linalg.cond(np.stack([a[:, :2], a[[0, 0], :2]]), 1),
    ],
)
def test_unusual_arguments_give_numpys_result(function):
    a = np.array([[2.0, 4.0, 3.0], [0.5, 5.0, 1.5]])
    np.testing.assert_allclose(pir.jit(function, engine="interpreter")(a), function(a), strict=True)
