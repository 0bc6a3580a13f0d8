"""Krylov iterations in plain Python, for pir to capture. They stop when SciPy's do.

Each takes the action `A`, the preconditioner `M`, a start `x`, the norm of the residual to reach
and a limit on its steps. It returns the solution, and SciPy's `info`, which is 0 for success.
"""

from typing import Any

import numpy as np
from numpy.linalg import norm


def conjugate_gradients(
    A: Any, M: Any, b: Any, x: Any, goal: Any, limit: Any, callback: Any = None
) -> Any:
    """After Hestenes and Stiefel, for a Hermitian matrix that is positive definite."""
    residual, direction = b - A(x), np.zeros_like(b)
    last, steps = b.dtype.type(1), 0
    while steps < limit and not norm(residual) < goal:
        z = M(residual)
        energy = np.vdot(residual, z)
        direction = z + energy / last * direction
        image = A(direction)
        length = energy / np.vdot(direction, image)
        x, residual = x + length * direction, residual - length * image
        last, steps = energy, steps + 1
        if callback is not None:
            callback(x)
    return x, steps if steps == limit else 0


def stabilized_gradients(
    A: Any, M: Any, b: Any, x: Any, goal: Any, limit: Any, callback: Any = None
) -> Any:
    """BiCGSTAB, after van der Vorst. A negative `info` says which quantity has broken down."""
    shadow = b - A(x)
    residual, direction, image = shadow.copy(), np.zeros_like(b), np.zeros_like(b)
    last = length = weight = b.dtype.type(1)
    steps, tiny = 0, np.finfo(b.dtype).eps ** 2
    while steps < limit and not norm(residual) < goal:
        overlap = np.vdot(shadow, residual)
        if abs(overlap) < tiny or abs(weight) < tiny:
            return x, -10 if abs(overlap) < tiny else -11
        direction = residual + overlap / last * (length / weight) * (direction - weight * image)
        first = M(direction)
        image = A(first)
        if np.vdot(shadow, image) == 0:
            return x, -11
        length = overlap / np.vdot(shadow, image)
        x, residual = x + length * first, residual - length * image
        if norm(residual) < goal:
            return x, 0
        second = M(residual)
        smoothed = A(second)
        weight = np.vdot(smoothed, residual) / np.vdot(smoothed, smoothed)
        x, residual = x + weight * second, residual - weight * smoothed
        last, steps = overlap, steps + 1
        if callback is not None:
            callback(x)
    return x, steps if steps == limit else 0


def minimal_residuals(
    A: Any,
    M: Any,
    b: Any,
    x: Any,
    goal: Any,
    limit: Any,
    callback: Any = None,
    restart: int = 20,
    reports: str = "x",
) -> Any:
    """Restarted GMRES, after Saad and Schultz, preconditioned from the left.

    A cycle sees only the preconditioned residual. Its target is tightened whenever reaching that
    was not enough for the true one. `limit` counts cycles, or inner steps if `reports` is "legacy".
    """
    eps, residual = np.finfo(b.dtype).eps, b - A(x)
    caution, steps, is_stuck = 1.0, 0, False
    target = norm(M(b)) * min(1.0, goal / norm(b))
    while steps < limit and not norm(residual) <= goal and not is_stuck:
        start = M(residual)
        basis = np.zeros((restart + 1, len(b)), b.dtype)
        triangle = np.zeros((restart, restart + 1), b.dtype)  # a row for each of its columns
        rotation = np.eye(restart + 1, dtype=b.dtype)
        size = left = norm(start)
        basis[0], k = start / size, 0
        while k < restart and (k == 0 or (left > target and not is_stuck)) and steps < limit:
            w = M(A(basis[k]))
            before, column = norm(w), np.zeros(restart + 1, b.dtype)
            for _ in range(2):  # one sweep of Gram and Schmidt leaves too much
                overlaps = np.conj(basis[: k + 1] @ np.conj(w))
                w = w - overlaps @ basis[: k + 1]
                column[: k + 1] += overlaps
            rest = norm(w)
            is_stuck = rest <= eps * before
            if not is_stuck:
                basis[k + 1], column[k + 1] = w / rest, rest
            column = rotation @ column
            upper, lower = column[k], column[k + 1]
            radius = np.hypot(abs(upper), abs(lower))
            if radius > 0:
                p, q = rotation[k].copy(), rotation[k + 1].copy()
                rotation[k] = (np.conj(upper) * p + np.conj(lower) * q) / radius
                rotation[k + 1] = (upper * q - lower * p) / radius
            column[k], column[k + 1] = radius, 0
            triangle[k], k = column, k + 1
            left = size * abs(rotation[k, 0])
            steps += reports == "legacy"
            if reports != "x":
                callback(left / norm(b))
        wanted = size * rotation[:, 0]
        for j in range(k - 1, -1, -1):
            if triangle[j, j] != 0:
                share = wanted[j] / triangle[j, j]
                wanted, x = wanted - share * triangle[j], x + share * basis[j]
        residual = b - A(x)
        steps += reports != "legacy"
        if callback is not None and reports == "x":
            callback(x)
        caution = max(eps, caution / 4) if left <= target else min(1.0, 1.5 * caution)
        target = left * min(caution, goal / norm(residual))
    return x, 0 if norm(residual) <= goal else limit
