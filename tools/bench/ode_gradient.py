"""The gradient of a small `solve_ivp` model, against SciPy's value alone and Diffrax's gradient.

    python tools/bench/ode_gradient.py

All use the Dormand-Prince method at one tolerance. Diffrax gets a tight bound on the steps, and a
checkpoint for each, so that it computes no step twice. An error is that of the gradient, relative
to central differences of SciPy at a tight tolerance.
"""

import time

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from measuring import least_seconds
from scipy.integrate import solve_ivp

import pir

jax.config.update("jax_enable_x64", True)


def predators(t, y, p):
    return [p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]]


def epidemic(t, y, p):
    infections = p[0] * y[0] * y[2]
    return [-infections, infections - p[1] * y[1], p[1] * y[1] - p[2] * y[2], p[2] * y[2]]


MODELS = [
    (predators, [1.5, 1.0, 1.0, 3.0], [10.0, 5.0], np.linspace(0, 10, 20)),
    (epidemic, [0.5, 0.25, 0.12], [0.999, 0.0, 0.001, 0.0], np.linspace(0, 150, 50)),
]
TOLERANCES = [(1e-3, 1e-6), (1e-6, 1e-9), (1e-9, 1e-12)]


def with_scipy(f, start, times, rtol, atol):
    def loss(p):
        span = times[0], times[-1]
        return np.sum(
            solve_ivp(f, span, start, t_eval=times, args=(p,), rtol=rtol, atol=atol).y ** 2
        )

    return loss


def with_diffrax(f, start, times, rtol, atol, **options):
    def loss(p):
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(lambda t, y, p: jnp.stack(f(t, y, p))),
            diffrax.Dopri5(),
            times[0],
            times[-1],
            None,
            jnp.array(start),
            p,
            saveat=diffrax.SaveAt(ts=times),
            stepsize_controller=diffrax.PIDController(rtol, atol),
            **options,
        )
        return jnp.sum(solution.ys**2)

    return loss


def measured(gradient, p, exact):
    """The seconds of a call, those of the first, and the error."""
    start = time.perf_counter()
    error = np.linalg.norm(gradient(p) - exact) / np.linalg.norm(exact)
    first = time.perf_counter() - start
    return least_seconds(lambda: np.asarray(gradient(p))), first, error


def row(f, p, start, times, rtol, atol):
    p, problem = np.array(p), (f, start, times, rtol, atol)
    tight, loss = with_scipy(f, start, times, 1e-12, 1e-14), with_scipy(*problem)
    exact = np.array([tight(p + h) - tight(p - h) for h in 1e-5 * np.eye(len(p))]) / 2e-5
    attempts = solve_ivp(f, times[[0, -1]], start, args=(p,), rtol=rtol, atol=atol).nfev // 6
    bound = 2 * attempts
    adjoint = diffrax.RecursiveCheckpointAdjoint(checkpoints=bound)
    peer = jax.jit(jax.grad(with_diffrax(*problem, max_steps=bound, adjoint=adjoint)))
    ours, theirs = measured(pir.jit(pir.grad(loss)), p, exact), measured(peer, jnp.array(p), exact)
    value = least_seconds(lambda: loss(p))
    figures = [1e3 * value, 1e3 * theirs[0], 1e3 * ours[0], value / ours[0], theirs[0] / ours[0]]
    figures += [theirs[1], ours[1], theirs[2], ours[2]]
    return f"| {f.__name__} | {rtol:g} | {' | '.join(f'{x:.3g}' for x in figures)} |"


if __name__ == "__main__":
    print(
        "| model | rtol | SciPy's value ms | Diffrax ms | pir ms | SciPy / pir | Diffrax / pir "
        "| Diffrax first s | pir first s | Diffrax error | pir error |\n" + "|---" * 11 + "|"
    )
    for model in MODELS:
        for tolerances in TOLERANCES:
            print(row(*model, *tolerances), flush=True)
