"""Builds a solver for `A x = b` that only applies `A`: restarted GMRES, in its "simpler" form.

It keeps directions whose images under `A` are orthonormal, so the least-squares step is a
projection. The next direction is the residual while that falls, and else the last image, which
cannot stall. A cycle that gains little doubles the length of the next.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, broadcast_to, dim, full_like, least, narrow
from pir.ir import Value

_FIRST_CYCLE = 16
_LONGEST_CYCLE = 1024


def _norm(x: Value) -> Value:
    return apply("sqrt", x @ x)


def largest(x: Value) -> Value:
    """The largest magnitude in a vector, or 0 if it is empty."""
    return apply("max", apply("concat", abs(x), x.builder.constant([0], x.dtype)))


def gmres(
    operator: Callable[[Value], Value], b: Value, is_patient: Value | None = None
) -> tuple[Value, Value]:
    """The best solution found, and its residual as a fraction of `b`.

    If `is_patient` is false, it applies the operator about as often as forming its matrix would.
    """
    builder, n = b.builder, dim(b, 0)
    if isinstance(n, int) and n == 1:
        slope = narrow(operator(full_like(b, 1)), b.tensor)
        is_solved = (slope != 0) | (b == 0)
        return where(b == 0, 0, b / slope), astype(~is_solved[0], b.dtype)
    unit = largest(b)
    b = where(apply("isfinite", unit) & (unit > 0), b / unit, 0)
    size = _norm(b)
    goal = size * float(8 * np.finfo(b.dtype).eps)
    first, longest = least(n, _FIRST_CYCLE), least(n, _LONGEST_CYCLE)
    budget = builder.constant(np.iinfo(np.int64).max)
    if is_patient is not None:
        budget = where(is_patient, budget, n)
        longest = where(is_patient, longest, apply("maximum", builder.value(first), n // 16))
    is_short = isinstance(n, int) and n <= _FIRST_CYCLE

    def apply_to(x: Value) -> Value:
        return narrow(operator(x), b.tensor)

    def restart(x: Value, residual: Value, error: Value, *work: Value) -> Sequence[Value]:
        steps, left = work[0], work[1] - work[0]
        x = x + _cycle(apply_to, residual, first if is_short else steps, goal)
        residual = b - apply_to(x)
        now = _norm(residual)
        gains = now < error / 2
        # Once the error is as small as rounding allows, longer cycles would gain nothing.
        may_grow = (steps < longest) & (now > size * float(np.finfo(b.dtype).eps) ** 0.5)
        steps = where(gains, steps, least(2 * steps, longest))
        return (now > goal) & (gains | may_grow) & (left >= 0), x, residual, now, steps, left

    x, _, error, *_ = builder.loop(size > 0, [full_like(b, 0), b, size, first, budget], restart)
    return x * unit, where(size > 0, error / size, 0)


def _cycle(operator: Callable[[Value], Value], residual: Value, steps: Size, goal: Value) -> Value:
    builder = residual.builder

    def step(*state: Value) -> Sequence[Value]:
        k, x, residual, direction, directions, images = state
        image = operator(direction)
        for _ in range(2):  # once is not enough to stay orthogonal
            overlap = images @ image
            image, direction = image - overlap @ images, direction - overlap @ directions
        length = _norm(image)
        image, direction = image / length, direction / length
        weight = image @ residual
        rest = residual - weight * image
        error = _norm(rest)
        return (
            (k + 1 < steps) & (error > goal),
            k + 1,
            x + weight * direction,
            rest,
            where(error < 0.9 * _norm(residual), rest, image),
            apply("index_set", directions, direction, key=k),
            apply("index_set", images, image, key=k),
        )

    none = broadcast_to(builder.constant(0, residual.dtype), [steps, dim(residual, 0)])
    return builder.loop(True, [0, full_like(residual, 0), residual, residual, none, none], step)[1]
